//! The requests and one-way messages that this end starts, and the credit that they use up.

use std::collections::BTreeMap;
use std::mem;

use slab::Slab;

use super::read::Body;
use super::{Outcome, Phase, Session};
use crate::error::{Result, refuse};
use crate::messaging::failure::failure;
use crate::messaging::frame::{Header, Kind, Terms, decode_text};
use crate::messaging::parser::Target;
use crate::messaging::shared::Shared;
use crate::messaging::slots::Place;
use crate::messaging::timers::Timer;
use crate::messaging::{Event, Failure, MessageId};
use crate::sys::Span;

#[derive(Clone, Copy, Debug)]
struct Parcel {
    kind: Kind,
    message: MessageId,
    span: Span,
}

#[derive(Debug, Default)]
pub(super) struct Outbound {
    /// The peer's.
    pub terms: Terms,
    pub credits: u32,
    /// What waits for the session to open or for credit, by a number that counts up.
    waiting: BTreeMap<u64, Parcel>,
    next_number: u64,
    /// The requests that have been sent, by id. One that was given up on has no message, but keeps
    /// its id and its credit until the server answers.
    asked: Slab<Option<MessageId>>,
    /// How many of those have a message.
    awaited: usize,
    /// The owner may have found it unwritable.
    owes_writable: bool,
    /// The requests made since the session ended.
    late: Vec<MessageId>,
}

impl Outbound {
    pub fn any_waiting(&self) -> bool {
        !self.waiting.is_empty()
    }

    pub fn any_awaited(&self) -> bool {
        self.awaited > 0
    }
}

impl Session {
    /// Whether a message would be sent, or queued for the handshake, within the bounds.
    #[inline]
    pub(in crate::messaging) fn is_writable(&mut self) -> bool {
        let writable = !self.closing
            && match self.phase {
                Phase::Dialling | Phase::Greeting => {
                    self.outbound.waiting.len() < self.options.credits as usize
                }
                Phase::Open => self.has_credit() && !self.outbound.any_waiting(),
                _ => false,
            };
        self.outbound.owes_writable |= !writable;
        writable
    }

    /// Starts a request, whose bytes are missing if a file request is using them.
    #[inline(always)]
    pub(in crate::messaging) fn request(
        &mut self,
        message: MessageId,
        span: Option<Span>,
        shared: &mut Shared,
    ) {
        match span {
            _ if self.closing || self.phase == Phase::Ended => self.turn_away(message, shared),
            Some(span) => self.start(Parcel { kind: Kind::Request, message, span }, shared),
            None => {
                let failure = failure!(Cancelled, "a file request was still using the message");
                self.fail(message, failure, shared);
            }
        }
    }

    #[cold]
    pub(in crate::messaging) fn turn_away(&mut self, message: MessageId, shared: &mut Shared) {
        match self.phase {
            Phase::Ended => self.outbound.late.push(message),
            _ => self.fail(message, failure!(Closed, "the session is closing"), shared),
        }
    }

    pub(in crate::messaging) fn into_late_requests(self) -> Vec<MessageId> {
        assert_eq!(self.phase, Phase::Ended);
        self.outbound.late
    }

    /// Checks that the peer takes one-way messages of some size, if it has said.
    pub(in crate::messaging) fn check_one_way(&self, length: usize) -> Result<()> {
        if self.phase == Phase::Open {
            if self.outbound.terms.window == 0 {
                refuse!(
                    State,
                    "the client takes no one-way messages; connect it with an inbox pool"
                );
            }
            if let Some(failure) = self.too_large(length) {
                refuse!(Argument, "{}", failure.message());
            }
        }
        Ok(())
    }

    /// Starts a one-way message, on a session that is writable.
    #[inline]
    pub(in crate::messaging) fn send(
        &mut self,
        message: MessageId,
        span: Span,
        shared: &mut Shared,
    ) {
        self.start(Parcel { kind: Kind::OneWay, message, span }, shared);
    }

    /// Ends a message that is waiting or has been asked, and tells the server if it knows of it.
    pub(in crate::messaging) fn give_up(
        &mut self,
        message: MessageId,
        failure: Failure,
        shared: &mut Shared,
    ) {
        match shared.messages[message].place {
            Place::Waiting(_, number) => drop(self.outbound.waiting.remove(&number)),
            Place::Asked(_, id) => {
                if matches!(self.reader.body, Body::Filling { message: it, .. } if it == message) {
                    self.reader.parser.divert(false);
                    self.reader.body = Body::Other;
                }
                self.disown(id, shared);
                self.outbox.push_frame(Kind::Cancel, id, &[]);
            }
            place => unreachable!("a message that is {place:?} has no session"),
        }
        self.fail(message, failure, shared);
        self.flush_later(shared);
    }

    /// Whether a device has a request's message, which then cannot be given up just yet.
    pub(in crate::messaging) fn is_with_device(&self, message: MessageId) -> bool {
        let filling =
            matches!(self.reader.body, Body::Filling { message: it, .. } if it == message);
        self.link.as_ref().is_some_and(|link| {
            filling && link.is_filling_message()
                || self.outbox.first_message() == Some(message) && link.is_reading_message()
        })
    }

    /// Whether an answer has overtaken the news that its request has been sent.
    #[inline]
    pub(super) fn is_early(&self, id: u32) -> bool {
        self.outbox.first_message().is_some_and(|message| {
            self.outbound.asked.get(id as usize) == Some(&Some(message))
                && self.is_with_device(message)
        })
    }

    pub(super) fn fail_all(&mut self, failure: &Failure, shared: &mut Shared) {
        let Outbound { asked, waiting, .. } = mem::take(&mut self.outbound);
        let asked = asked.into_iter().filter_map(|(_, message)| message);
        for message in asked.chain(waiting.into_values().map(|parcel| parcel.message)) {
            self.fail(message, failure.clone(), shared);
        }
    }

    pub(super) fn dispatch_waiting(&mut self, shared: &mut Shared) {
        while self.has_credit()
            && let Some((_, parcel)) = self.outbound.waiting.pop_first()
        {
            self.dispatch(parcel, shared);
        }
    }

    /// After a write, which may have made room.
    pub(super) fn check_writable(&mut self, shared: &mut Shared) {
        if self.outbound.any_waiting() && self.has_credit() {
            self.flush_later(shared);
        } else if self.outbound.owes_writable && self.is_writable() {
            self.outbound.owes_writable = false;
            shared.events.push(Event::Writable(self.id));
        }
    }

    #[inline]
    pub(super) fn begin_response(
        &mut self,
        header: Header,
        shared: &mut Shared,
    ) -> Outcome<Target> {
        let Some(message) = self.asked(header.number)? else { return Ok(Target::Skipped) };
        if shared.messages[message].queued {
            self.outbox.let_go(message, &mut shared.messages);
        }
        let (length, limit) = (header.length as usize, self.options.max_held_bytes);
        match shared.messages.room_for_response(message, length, limit) {
            Ok(address) => {
                self.reader.body = Body::Filling { message, aged: false };
                Ok(Target::Memory(address))
            }
            Err(failure) => {
                self.disown(header.number, shared);
                self.fail(message, failure, shared);
                Ok(Target::Skipped)
            }
        }
    }

    #[inline]
    pub(super) fn end_response(&mut self, header: Header, shared: &mut Shared) {
        self.reader.body = Body::Other;
        if let Some(message) = self.outbound.asked.remove(header.number as usize) {
            self.outbound.awaited -= 1;
            hand_back(message, shared);
            shared.tell(|| Event::Response(self.id, message, header.length));
        }
        self.regain(1, shared);
    }

    pub(super) fn on_error(&mut self, id: u32, reason: &[u8], shared: &mut Shared) -> Outcome {
        if let Some(message) = self.asked(id)? {
            self.disown(id, shared);
            self.fail(message, failure!(Failed, "{}", decode_text(reason)), shared);
        }
        self.outbound.asked.remove(id as usize);
        self.regain(1, shared);
        Ok(())
    }

    pub(super) fn on_credit(&mut self, count: u32, shared: &mut Shared) -> Outcome {
        let Outbound { terms, credits, asked, .. } = &self.outbound;
        let used = terms.window - credits - asked.len() as u32;
        if count > used {
            return Err(failure!(Protocol, "{count} credits are returned, of {used} in use"));
        }
        self.regain(count, shared);
        Ok(())
    }

    #[inline]
    fn has_credit(&self) -> bool {
        self.outbound.credits > 0 && self.outbox.len() < self.options.max_held_bytes
    }

    #[inline]
    fn regain(&mut self, credits: u32, shared: &mut Shared) {
        self.outbound.credits += credits;
        self.flush_later(shared);
    }

    #[inline(always)]
    fn start(&mut self, parcel: Parcel, shared: &mut Shared) {
        if self.has_credit() && !self.outbound.any_waiting() {
            self.dispatch(parcel, shared);
        } else {
            self.queue(parcel, shared);
        }
        self.flush_later(shared);
    }

    #[inline(never)]
    fn queue(&mut self, parcel: Parcel, shared: &mut Shared) {
        let number = self.outbound.next_number;
        self.outbound.next_number += 1;
        self.outbound.waiting.insert(number, parcel);
        shared.messages[parcel.message].place = Place::Waiting(self.id, number);
    }

    #[inline(always)]
    fn dispatch(&mut self, Parcel { kind, message, span }: Parcel, shared: &mut Shared) {
        if let Some(failure) = self.too_large(span.length) {
            return self.fail(message, failure, shared);
        }
        self.outbound.credits -= 1;
        let (id, place) = if kind == Kind::Request {
            self.outbound.awaited += 1;
            let id = self.outbound.asked.insert(Some(message)) as u32;
            (id, Place::Asked(self.id, id))
        } else {
            (0, Place::Leaving)
        };
        shared.messages[message].place = place;
        self.outbox.push_message((kind, id), message, span, &mut shared.messages);
    }

    #[inline(always)]
    fn too_large(&self, length: usize) -> Option<Failure> {
        let most = self.outbound.terms.max_message;
        (length > most as usize).then(move || {
            failure!(TooLarge, "the message has {length} bytes, and the peer's pool takes {most}")
        })
    }

    #[inline]
    fn asked(&self, id: u32) -> Outcome<Option<MessageId>> {
        let unknown = move || failure!(Protocol, "request {id} is answered, and was not made");
        self.outbound.asked.get(id as usize).copied().ok_or_else(unknown)
    }

    /// Parts a request from its message.
    fn disown(&mut self, id: u32, shared: &mut Shared) {
        if let Some(message) = self.outbound.asked[id as usize].take() {
            self.outbound.awaited -= 1;
            if shared.messages[message].queued {
                self.outbox.let_go(message, &mut shared.messages);
            }
        }
    }

    #[cold]
    fn fail(&self, message: MessageId, failure: Failure, shared: &mut Shared) {
        hand_back(message, shared);
        shared.events.push(Event::Failed(self.id, message, failure));
    }
}

#[inline]
fn hand_back(message: MessageId, shared: &mut Shared) {
    let slot = &mut shared.messages[message];
    slot.place = Place::Held;
    if slot.alarm.take().is_some() {
        shared.timers.clear(Timer::Deadline(message));
    }
}
