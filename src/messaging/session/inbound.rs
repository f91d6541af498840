//! The requests and one-way messages that the peer starts: finding each a message, holding the peer
//! to its credit, and answering.

use std::{mem, ptr};

use super::read::{Body, Stall};
use super::{Outcome, Phase, Session};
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
    Request(MessageId),
    Cancelled,
}

#[derive(Debug, Default)]
pub(super) struct Inbound {
    pub pool: Option<PoolId>,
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
            let mut window = self.options.max_held_bytes / (input + output).max(1);
            if !self.is_server {
                // A client that stopped reading for want of a message would miss its responses.
                window = window.min(pool.count());
            }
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
        let Some(message) = self.admit(shared) else { return Ok(None) };
        self.reader.body = Body::Filling { message, aged: false };
        Ok(Some(Target::Memory(shared.messages[message].input().address)))
    }

    /// Hands a message that has arrived to the owner, unless it stalls for want of one.
    #[inline]
    pub(super) fn end_arrival(&mut self, header: Header, shared: &mut Shared) {
        let message = match self.reader.body {
            Body::Filling { message, .. } => message,
            _ => match self.unpark_body(shared) {
                Some(message) => message,
                None => return,
            },
        };
        self.reader.body = Body::Other;
        self.inbound.in_use += 1;
        let request = (header.kind == Kind::Request).then_some(header.number);
        shared.messages[message].origin =
            Some(Origin { session: self.id, serial: self.serial, request });
        let Some(id) = request else {
            return shared.tell(|| Event::OneWay(self.id, message, header.length));
        };
        let Inbound { requests, awaited, .. } = &mut self.inbound;
        if requests.len() <= id as usize {
            requests.resize(id as usize + 1, Serving::Nothing);
        }
        requests[id as usize] = Serving::Request(message);
        *awaited += 1;
        shared.tell(|| Event::Request(self.id, message, header.length));
    }

    pub(super) fn on_cancel(&mut self, id: u32, shared: &mut Shared) {
        // It may have crossed the answer.
        if let Some(serving) = self.inbound.requests.get_mut(id as usize)
            && let Serving::Request(message) = *serving
        {
            *serving = Serving::Cancelled;
            self.inbound.awaited -= 1;
            shared.events.push(Event::Cancelled(self.id, message));
            self.flush_later(shared);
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
            Serving::Nothing => {}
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

    /// After a write, which may have cleared a backlog.
    pub(super) fn check_backlog(&mut self, shared: &mut Shared) {
        if self.reader.stall == Some(Stall::Backlogged) && self.outbox.len() <= MAX_BACKLOG_BYTES {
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

    /// Takes its message back from a body that has been arriving since the last call.
    pub(super) fn park_body(&mut self, shared: &mut Shared) {
        let header = self.reader.parser.header();
        if let Body::Filling { message, aged } = &mut self.reader.body
            && header.kind != Kind::Response
            && mem::replace(aged, true)
            && let Ok(charge) = shared.messages.budget.charge(header.length as usize, "a copy")
        {
            self.reader.parser.divert(true);
            shared.messages.free(*message);
            self.reader.body = Body::Parked { _charge: charge };
        }
    }

    #[cold]
    fn unpark_body(&mut self, shared: &mut Shared) -> Option<MessageId> {
        let message = self.admit(shared)?;
        let (body, room) = (self.reader.parser.take_kept(), shared.messages[message].input());
        assert!(body.len() <= room.length, "the frame's length was checked");
        // SAFETY: the message has just left its pool, and has the room.
        unsafe { ptr::copy_nonoverlapping(body.as_ptr(), room.address as *mut u8, body.len()) };
        Some(message)
    }

    /// Takes a message for the peer's next one, or else stalls.
    #[inline(always)]
    fn admit(&mut self, shared: &mut Shared) -> Option<MessageId> {
        if self.is_server && self.outbox.len() > MAX_BACKLOG_BYTES {
            self.reader.stall = Some(Stall::Backlogged);
            return None;
        }
        let pool = self.inbound.pool.expect("credit was granted for a pool");
        let message = shared.messages.take(pool);
        if message.is_none() {
            self.reader.stall = Some(Stall::Starved);
            shared.messages.wait(pool, self.id);
        }
        message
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
