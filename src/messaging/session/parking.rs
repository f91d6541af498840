//! Keeps the peer's messages outside the pool, for as long as that helps others.
//!
//! A body that arrives slowly gives its message up. And a session that has long been starved reads
//! on without messages, since a cancel or a credit that would free one may be further down its stream.

use std::collections::VecDeque;
use std::{mem, ptr};

use super::Session;
use super::read::{Body, STAGING_BYTES, Stall};
use crate::messaging::aside::Aside;
use crate::messaging::frame::{Header, Kind};
use crate::messaging::shared::Shared;

#[derive(Debug)]
struct Parked {
    header: Header,
    body: Vec<u8>,
    _count: Aside,
}

#[derive(Debug, Default)]
pub(super) struct Parking {
    /// What has come whole, and waits for a message.
    queue: VecDeque<Parked>,
    /// How many reliefs have found it starved since it last got a message.
    reliefs: u32,
}

impl Parking {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.queue.is_empty()
    }

    #[inline]
    pub fn note_fed(&mut self) {
        self.reliefs = 0;
    }

    pub fn remove_request(&mut self, id: u32) {
        let is_it = |it: &Parked| it.header.kind == Kind::Request && it.header.number == id;
        if let Some(place) = self.queue.iter().position(is_it) {
            self.queue.remove(place);
        }
    }
}

impl Session {
    /// Acts on what has not changed since the last call.
    pub(super) fn relieve_reader(&mut self, shared: &mut Shared) {
        let parser = &mut self.reader.parser;
        if let Body::Filling { message, aged } = &mut self.reader.body
            && parser.header().kind != Kind::Response
            && !self.link.as_ref().is_some_and(|link| link.is_filling_message())
            && mem::replace(aged, true)
            && Aside::fits(parser.received(), shared.messages.budget)
        {
            parser.divert(true);
            shared.messages.free(*message);
            self.reader.body = Body::Parked(Aside::new(parser.received()));
        }
        if self.reader.stall == Some(Stall::Starved) {
            self.parking.reliefs += 1;
            if self.may_park(shared) {
                self.reader.stall = None;
                self.read_later(shared);
            }
        }
    }

    /// Whether it should read on without a message.
    pub(super) fn may_park(&self, shared: &Shared) -> bool {
        (self.parking.reliefs >= 2 || !self.parking.is_empty())
            && Aside::fits(STAGING_BYTES, shared.messages.budget)
    }

    /// Before a read that goes to a parked body. False, and it has stalled, if there is no room.
    #[cold]
    pub(super) fn make_room_for_parked(&mut self, shared: &mut Shared) -> bool {
        self.reader.body = Body::Parked(Aside::new(self.reader.parser.received()));
        if Aside::fits(STAGING_BYTES, shared.messages.budget) {
            return true;
        }
        match self.admit_in_turn(shared) {
            Ok(message) => {
                // SAFETY: as where a frame begins.
                unsafe { self.reader.parser.resume_at(shared.messages[message].input().address) };
                self.reader.body = Body::Filling { message, aged: false };
            }
            Err(stall) => self.reader.stall = Some(stall),
        }
        self.reader.stall.is_none()
    }

    /// Queues a parked body that has come whole.
    #[cold]
    pub(super) fn park(&mut self, header: Header, shared: &mut Shared) {
        let body = self.reader.parser.take_kept();
        let _count = Aside::new(size_of::<Parked>() + body.len());
        self.parking.queue.push_back(Parked { header, body, _count });
        self.unpark(shared);
    }

    /// Gives messages to as much of the queue as it can.
    #[cold]
    pub(super) fn unpark(&mut self, shared: &mut Shared) {
        while !self.parking.is_empty() {
            let message = match self.admit(shared) {
                Ok(message) => message,
                Err(stall) => {
                    self.reader.stall = Some(stall).filter(|&stall| stall != Stall::Starved);
                    return;
                }
            };
            let Parked { header, body, .. } = self.parking.queue.pop_front().expect("it has one");
            let room = shared.messages[message].input();
            assert!(body.len() <= room.length, "the frame's length was checked");
            // SAFETY: the message has just left its pool, and has the room.
            unsafe { ptr::copy_nonoverlapping(body.as_ptr(), room.address as *mut u8, body.len()) };
            self.hand_over(header, message, shared);
        }
        // A close may have been waiting for this.
        self.flush_later(shared);
    }
}
