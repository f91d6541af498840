//! The two ways in which a session ends: with a goodbye from each side, or at once.

use std::mem;

use super::parking::Parking;
use super::read::Body;
use super::{Outcome, Phase, Session};
use crate::messaging::failure::failure;
use crate::messaging::frame::{Kind, decode_text, encode_text};
use crate::messaging::shared::Shared;
use crate::messaging::timers::Timer;
use crate::messaging::transport::see_off;
use crate::messaging::{Event, Failure, Reason};

impl Session {
    /// Starts nothing more, and ends once all that was started has.
    pub(in crate::messaging) fn close(&mut self, shared: &mut Shared) {
        match self.phase {
            Phase::Dialling if !self.outbound.any_waiting() => self.end(None, shared),
            Phase::Greeting | Phase::Offered if self.is_server => {
                self.abort(failure!(Closed, "the server is closing"), shared);
            }
            Phase::Dialling | Phase::Greeting => self.closing = true,
            Phase::Open => {
                self.closing = true;
                self.limit_close(shared);
                self.flush_later(shared);
            }
            Phase::Offered | Phase::Leaving | Phase::Ended => {}
        }
    }

    /// Ends at once, and tells the peer why if the link takes that without waiting.
    pub(in crate::messaging) fn abort(&mut self, failure: Failure, shared: &mut Shared) {
        if matches!(self.phase, Phase::Greeting | Phase::Offered | Phase::Open) {
            self.outbox.push_frame(Kind::Refusal, 0, encode_text(failure.message()));
            self.write(shared);
        }
        self.end(Some(failure), shared);
    }

    /// As [`Session::abort`], for a session that is on offer and has no loop.
    pub fn refuse(mut self, reason: &str) {
        self.outbox.push_frame(Kind::Refusal, 0, encode_text(reason));
        let mut parts = Vec::new();
        self.outbox.gather(&mut parts);
        // SAFETY: the outbox keeps its parts.
        let _ = self.link.as_mut().map(|link| unsafe { link.send(&parts) });
        see_off(self.link.take().into_iter().collect());
    }

    pub(super) fn limit_close(&self, shared: &mut Shared) {
        shared.timers.set_unless_set(Timer::Phase(self.id), self.options.close_timeout);
    }

    pub(super) fn on_goodbye(&mut self, shared: &mut Shared) {
        (self.closing, self.heard_goodbye) = (true, true);
        self.flush_later(shared);
    }

    pub(super) fn on_refusal(&mut self, reason: &[u8]) -> Failure {
        self.mute = Some(None);
        let reason = decode_text(reason);
        if self.phase == Phase::Greeting && !self.is_server {
            Failure::new(Reason::Rejected, reason)
        } else {
            failure!(Lost, "the peer ended the session: {reason}")
        }
    }

    /// Takes the next step of a graceful close, if its time has come.
    #[inline]
    pub(super) fn take_leave(&mut self, shared: &mut Shared) {
        if self.closing && !self.outbound.any_waiting() {
            if !mem::replace(&mut self.said_goodbye, true) {
                self.outbox.push_frame(Kind::Goodbye, 0, &[]);
            }
            if self.has_said_all() && self.parking.is_empty() {
                self.phase = Phase::Leaving;
                self.limit_close(shared);
            }
        }
    }

    pub(super) fn on_end_of_stream(&mut self, shared: &mut Shared) -> Outcome {
        let cause = match self.phase {
            _ if !self.reader.parser.is_between_frames() => "in the middle of a frame",
            Phase::Open if !self.has_said_all() => "without closing the session",
            Phase::Open | Phase::Leaving => {
                self.heard_end = true;
                self.flush_later(shared);
                return Ok(());
            }
            _ => "during the handshake",
        };
        Err(failure!(Lost, "the peer hung up {cause}"))
    }

    /// After a write, which may have been the last.
    #[inline]
    pub(super) fn check_left(&mut self, shared: &mut Shared) {
        if self.heard_end
            && self.mute == Some(None)
            && self.link.as_mut().is_none_or(|link| link.is_spent())
        {
            self.end(None, shared);
        }
    }

    fn has_said_all(&self) -> bool {
        self.said_goodbye
            && self.heard_goodbye
            && !self.outbound.any_awaited()
            && !self.inbound.any_awaited()
    }

    /// Gives back all that it has, and reports each request and then itself.
    fn end(&mut self, failure: Option<Failure>, shared: &mut Shared) {
        if mem::replace(&mut self.phase, Phase::Ended) == Phase::Ended {
            return;
        }
        self.link.iter_mut().for_each(|link| link.let_go());
        shared.discarded.extend(self.link.take());
        (self.seat, self.dial) = (None, None);
        for timer in [Timer::Phase, Timer::Ping, Timer::Watch] {
            shared.timers.clear(timer(self.id));
        }
        let mut reader = mem::take(&mut self.reader);
        reader.parser.divert(false);
        if let Body::Filling { message, .. } = reader.body
            && reader.parser.header().kind != Kind::Response
        {
            shared.messages.free(message);
        }
        self.parking = Parking::default();
        self.outbox.clear(&mut shared.messages);
        if let Some(pool) = self.inbound.pool.take() {
            shared.messages.leave(pool);
        }
        if let Some(failure) = &failure {
            self.fail_all(failure, shared);
        }
        shared.events.push(Event::Closed(self.id, failure));
    }
}
