//! The requests and one-way messages that the peer starts: finding each a message, holding the peer
//! to its credit, and answering.

use std::mem;

use super::read::{Body, Stall};
use super::{Outcome, Phase, Session};
use crate::messaging::aside::Aside;
use crate::messaging::failure::failure;
use crate::messaging::frame::{Header, Kind, Terms, encode_text};
use crate::messaging::parser::Target;
use crate::messaging::shared::Shared;
use crate::messaging::slots::{Origin, Place};
use crate::messaging::{Event, Failure, MessageId, PoolId};
use crate::sys::Span;

/// A server takes on nothing more while this many bytes wait for its client to read them.
const MAX_BACKLOG_BYTES: usize = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Serving {
    Nothing,
    Parked,
    Request(MessageId),
    Cancelled,
}

#[derive(Debug, Default)]
pub(super) struct Inbound {
    pub pool: Option<PoolId>,
    /// It is among that pool's waiters.
    pub in_line: bool,
    /// This end's.
    terms: Terms,
    /// The peer's credits that it has not been given back.
    in_use: u32,
    /// Those of one-way messages that have been dealt with.
    to_return: u32,
    /// Nothing has been sent since credit was last returned, so more would only pile up.
    pub credit_is_stuck: bool,
    /// By the request's id.
    requests: Vec<Serving>,
    /// How many requests the client still waits for.
    awaited: usize,
}

impl Inbound {
    pub fn any_awaited(&self) -> bool {
        self.awaited > 0
    }
}

impl Session {
    /// Takes a pool to receive into, and gives the terms that follow from it.
    pub(super) fn grant(&mut self, pool: Option<PoolId>, shared: &mut Shared) -> Terms {
        let mut terms = Terms { keep_alive: self.options.keep_alive, ..Terms::default() };
        if let Some(id) = pool {
            shared.messages.join(id);
            let pool = shared.messages.pool(id);
            let [input, output] = pool.capacities();
            let window = pool.count().min(self.options.max_held_bytes / (input + output).max(1));
            terms.window = window.clamp(1, self.options.credits as usize) as u32;
            terms.max_message = input as u32;
        }
        (self.inbound.pool, self.inbound.terms) = (pool, terms);
        terms
    }

    #[inline]
    pub(super) fn begin_arrival(
        &mut self,
        header: Header,
        shared: &mut Shared,
    ) -> Outcome<Option<Target>> {
        let Inbound { terms, in_use, requests, .. } = &self.inbound;
        let id_is_free = header.number < terms.window
            && matches!(requests.get(header.number as usize), None | Some(Serving::Nothing));
        if header.length > terms.max_message
            || *in_use >= terms.window
            || self.heard_goodbye
            || header.kind == Kind::Request && !id_is_free
        {
            return Err(self.explain_refusal(header));
        }
        match self.admit_in_turn(shared) {
            Ok(message) => {
                self.reader.body = Body::Filling { message, aged: false };
                Ok(Some(Target::Memory(shared.messages[message].input().address)))
            }
            Err(Stall::Starved) if self.may_park(shared) => {
                self.reader.body = Body::Parked(Aside::default());
                Ok(Some(Target::Kept))
            }
            Err(stall) => {
                self.reader.stall = Some(stall);
                Ok(None)
            }
        }
    }

    #[inline]
    pub(super) fn end_arrival(&mut self, header: Header, shared: &mut Shared) {
        let Inbound { in_use, requests, awaited, .. } = &mut self.inbound;
        *in_use += 1;
        if header.kind == Kind::Request {
            let id = header.number as usize;
            if requests.len() <= id {
                requests.resize(id + 1, Serving::Nothing);
            }
            requests[id] = Serving::Parked;
            *awaited += 1;
        }
        match mem::take(&mut self.reader.body) {
            Body::Filling { message, .. } => self.hand_over(header, message, shared),
            _ => self.park(header, shared),
        }
    }

    /// Gives the owner a message that has arrived.
    #[inline(always)]
    pub(super) fn hand_over(&mut self, header: Header, message: MessageId, shared: &mut Shared) {
        let request = (header.kind == Kind::Request).then_some(header.number);
        shared.messages[message].origin =
            Some(Origin { session: self.id, serial: self.serial, request });
        if let Some(id) = request {
            self.inbound.requests[id as usize] = Serving::Request(message);
            shared.tell(|| Event::Request(self.id, message, header.length));
        } else {
            shared.tell(|| Event::OneWay(self.id, message, header.length));
        }
    }

    pub(super) fn on_cancel(&mut self, id: u32, shared: &mut Shared) {
        match self.inbound.requests.get(id as usize) {
            Some(&Serving::Request(message)) => {
                self.inbound.requests[id as usize] = Serving::Cancelled;
                self.inbound.awaited -= 1;
                shared.events.push(Event::Cancelled(self.id, message));
                self.flush_later(shared);
            }
            Some(Serving::Parked) => {
                self.parking.remove_request(id);
                self.decline(id, "", shared);
            }
            // It has crossed the answer.
            _ => {}
        }
    }

    /// Answers a request with the bytes of a message, which is then freed.
    #[inline(always)]
    pub(in crate::messaging) fn respond(
        &mut self,
        id: u32,
        message: MessageId,
        span: Span,
        shared: &mut Shared,
    ) {
        match self.conclude(id, shared) {
            Serving::Request(_) => {
                shared.messages[message].place = Place::Leaving;
                return self.outbox.push_message(
                    (Kind::Response, id),
                    message,
                    span,
                    &mut shared.messages,
                );
            }
            Serving::Cancelled => self.outbox.push_frame(Kind::Error, id, &[]),
            Serving::Nothing | Serving::Parked => {}
        }
        shared.messages.free(message);
    }

    /// Answers a request with an error.
    pub(in crate::messaging) fn decline(&mut self, id: u32, reason: &str, shared: &mut Shared) {
        if self.conclude(id, shared) != Serving::Nothing {
            self.outbox.push_frame(Kind::Error, id, encode_text(reason));
        }
    }

    /// The owner has dealt with a one-way message.
    #[inline]
    pub(in crate::messaging) fn acknowledge(&mut self, shared: &mut Shared) {
        self.inbound.to_return += 1;
        self.flush_later(shared);
    }

    pub(super) fn return_credits(&mut self) {
        if self.has_credit_to_return() {
            self.inbound.credit_is_stuck = true;
            let count = mem::take(&mut self.inbound.to_return);
            self.inbound.in_use -= count;
            self.outbox.push_frame(Kind::Credit, count, &[]);
        }
    }

    /// After a write, which may have ended a stall.
    pub(super) fn check_backlog(&mut self, shared: &mut Shared) {
        let over = match self.reader.stall {
            Some(Stall::Backlogged) => !self.is_backlogged(),
            Some(Stall::Early) => !self.is_early(self.reader.parser.header().number),
            Some(Stall::Starved) | None => false,
        };
        if over {
            self.reader.stall = None;
            self.read_later(shared);
        }
        if self.has_credit_to_return() {
            self.flush_later(shared);
        }
    }

    fn has_credit_to_return(&self) -> bool {
        self.inbound.to_return > 0 && !self.inbound.credit_is_stuck
    }

    /// As [`Session::admit`], for what must not overtake the parked messages.
    #[inline(always)]
    pub(super) fn admit_in_turn(&mut self, shared: &mut Shared) -> Result<MessageId, Stall> {
        if self.parking.is_empty() || self.is_backlogged() {
            self.admit(shared)
        } else {
            Err(Stall::Starved)
        }
    }

    /// Takes a message for the peer's next one, or else waits in line.
    #[inline(always)]
    pub(super) fn admit(&mut self, shared: &mut Shared) -> Result<MessageId, Stall> {
        if self.is_backlogged() {
            return Err(Stall::Backlogged);
        }
        let pool = self.inbound.pool.expect("credit was granted for a pool");
        let Some(message) = shared.messages.take(pool) else {
            if !mem::replace(&mut self.inbound.in_line, true) {
                shared.messages.wait(pool, self.id);
            }
            return Err(Stall::Starved);
        };
        self.parking.note_fed();
        Ok(message)
    }

    #[inline]
    fn is_backlogged(&self) -> bool {
        self.is_server && self.outbox.len() > MAX_BACKLOG_BYTES
    }

    /// Forgets a request, and tells what kind of answer it should get.
    #[inline(always)]
    fn conclude(&mut self, id: u32, shared: &mut Shared) -> Serving {
        if self.phase != Phase::Open {
            return Serving::Nothing;
        }
        let serving = mem::replace(&mut self.inbound.requests[id as usize], Serving::Nothing);
        self.inbound.in_use -= 1;
        self.inbound.awaited -= usize::from(serving != Serving::Cancelled);
        self.flush_later(shared);
        serving
    }

    #[cold]
    fn explain_refusal(&self, Header { kind, number, length }: Header) -> Failure {
        let Terms { window, max_message, .. } = self.inbound.terms;
        if self.heard_goodbye {
            failure!(Protocol, "a {kind:?} frame follows a Goodbye")
        } else if self.inbound.in_use >= window {
            failure!(Protocol, "a {kind:?} frame is past the {window} credits that were granted")
        } else if length > max_message {
            failure!(
                Protocol,
                "a {kind:?} frame has {length} bytes, and the pool takes {max_message}"
            )
        } else {
            failure!(Protocol, "request id {number} is in use, or is not below {window}")
        }
    }
}
