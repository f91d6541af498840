//! The bytes that a session has yet to send, in order.
//!
//! Headers and small payloads are copied end to end. A large payload stays in its message, and is
//! sent from there.

use std::collections::VecDeque;
use std::{mem, slice};

use super::MessageId;
use super::aside::Aside;
use super::frame::{Header, Kind};
use super::messages::Messages;
use super::slots::Place;
use crate::sys::Span;

/// Up to here, copying costs less than another part in a gathered send.
const MAX_COPIED_BYTES: usize = 2048;
/// The kernel's limit on parts is 1,024.
const MAX_PARTS: usize = 512;

#[derive(Debug)]
enum Owner {
    Message(MessageId),
    /// The message was needed back.
    Copy {
        _bytes: Vec<u8>,
        _count: Aside,
    },
}

#[derive(Debug)]
struct Payload {
    /// How many of the copied bytes go before it.
    after: usize,
    /// What is left of it.
    span: Span,
    owner: Owner,
    /// It was here at the last [`Outbox::relieve`] too.
    aged: bool,
}

#[derive(Debug, Default)]
pub(super) struct Outbox {
    copied: Vec<u8>,
    /// How many of those have been sent.
    start: usize,
    payloads: VecDeque<Payload>,
    payload_bytes: usize,
}

impl Outbox {
    #[inline]
    pub fn len(&self) -> usize {
        self.copied.len() - self.start + self.payload_bytes
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The message that the oldest payload is in.
    #[inline]
    pub fn first_message(&self) -> Option<MessageId> {
        match self.payloads.front()?.owner {
            Owner::Message(message) => Some(message),
            Owner::Copy { .. } => None,
        }
    }

    pub fn push_bytes(&mut self, bytes: &[u8]) {
        self.copied.extend_from_slice(bytes);
    }

    #[inline(always)]
    pub fn push_frame(&mut self, kind: Kind, number: u32, body: &[u8]) {
        self.copied.extend_from_slice(&Header { kind, number, length: body.len() as u32 }.encode());
        self.copied.extend_from_slice(body);
    }

    /// Adds a frame whose body is in a message, which has been put in its next place.
    #[inline(always)]
    pub fn push_message(
        &mut self,
        (kind, number): (Kind, u32),
        message: MessageId,
        span: Span,
        messages: &mut Messages,
    ) {
        if span.length <= MAX_COPIED_BYTES {
            // SAFETY: the message's memory lasts while it is out of its pool.
            self.push_frame(kind, number, unsafe { bytes_of(span) });
            return done_with(message, messages);
        }
        self.push_bytes(&Header { kind, number, length: span.length as u32 }.encode());
        messages[message].queued = true;
        self.payload_bytes += span.length;
        let owner = Owner::Message(message);
        self.payloads.push_back(Payload { after: self.copied.len(), span, owner, aged: false });
    }

    /// Lists what is next to be sent. The parts are valid until the outbox is next changed.
    #[inline]
    pub fn gather(&self, parts: &mut Vec<Span>) {
        parts.clear();
        let mut start = self.start;
        for payload in self.payloads.iter().take(MAX_PARTS / 2) {
            if start < payload.after {
                parts.push(Span::of(&self.copied[start..payload.after]));
            }
            parts.push(payload.span);
            start = payload.after;
        }
        if self.payloads.len() <= MAX_PARTS / 2 && start < self.copied.len() {
            parts.push(Span::of(&self.copied[start..]));
        }
    }

    /// Drops the first `count` bytes, which have been sent.
    pub fn advance(&mut self, mut count: usize, messages: &mut Messages) {
        while let Some(payload) = self.payloads.front_mut() {
            let before = count.min(payload.after - self.start);
            let within = (count - before).min(payload.span.length);
            self.start += before;
            self.payload_bytes -= within;
            payload.span = payload.span.after(within);
            count -= before + within;
            if payload.span.length > 0 {
                break;
            }
            if let Some(Payload { owner: Owner::Message(message), .. }) = self.payloads.pop_front()
            {
                done_with(message, messages);
            }
        }
        self.start += count;
        if self.start >= self.copied.len() - self.start {
            self.copied.drain(..self.start);
            self.payloads.iter_mut().for_each(|payload| payload.after -= self.start);
            self.start = 0;
        }
    }

    /// Stops referring to a message, by copying what is left of it.
    #[cold]
    pub fn let_go(&mut self, message: MessageId, messages: &mut Messages) {
        let refers =
            |payload: &&mut Payload| matches!(payload.owner, Owner::Message(it) if it == message);
        if let Some(payload) = self.payloads.iter_mut().find(refers) {
            payload.copy(messages);
        }
    }

    /// Frees the messages that have been here since the last call, as far as there is room
    /// for their copies.
    pub fn relieve(&mut self, spare_first: bool, messages: &mut Messages) {
        for payload in self.payloads.iter_mut().skip(spare_first.into()) {
            if mem::replace(&mut payload.aged, true)
                && matches!(payload.owner, Owner::Message(it) if messages[it].place == Place::Leaving)
                && Aside::fits(payload.span.length, messages.budget)
            {
                payload.copy(messages);
            }
        }
    }

    /// Drops everything, and returns its memory.
    pub fn clear(&mut self, messages: &mut Messages) {
        for payload in mem::take(self).payloads {
            if let Owner::Message(message) = payload.owner {
                done_with(message, messages);
            }
        }
    }
}

impl Payload {
    fn copy(&mut self, messages: &mut Messages) {
        // SAFETY: the payload's owner keeps its memory.
        let bytes = unsafe { bytes_of(self.span) }.to_vec();
        self.span = Span::of(&bytes);
        let copy = Owner::Copy { _count: Aside::new(bytes.len()), _bytes: bytes };
        if let Owner::Message(message) = mem::replace(&mut self.owner, copy) {
            done_with(message, messages);
        }
    }
}

#[inline(always)]
fn done_with(message: MessageId, messages: &mut Messages) {
    let slot = &mut messages[message];
    slot.queued = false;
    if slot.place == Place::Leaving {
        messages.free(message);
    }
}

/// # Safety
///
/// The span must stay mapped for `'a`. Its holder has given it up, so nothing writes to it.
#[inline]
unsafe fn bytes_of<'a>(span: Span) -> &'a [u8] {
    // SAFETY: the caller's duty.
    unsafe { slice::from_raw_parts(span.address as *const u8, span.length) }
}
