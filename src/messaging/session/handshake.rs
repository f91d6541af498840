//! The exchange of terms that opens a session.

use super::{Outcome, Phase, Session};
use crate::messaging::failure::failure;
use crate::messaging::frame::{Kind, PREAMBLE, Terms, decode_text, encode_text};
use crate::messaging::portal::Seat;
use crate::messaging::shared::Shared;
use crate::messaging::timers::Timer;
use crate::messaging::transport::Link;
use crate::messaging::{Event, Options, PoolId};

impl Session {
    /// A client's end, which takes one-way messages if it has an `inbox`.
    pub(in crate::messaging) fn client(
        uri: &str,
        options: Options,
        inbox: Option<PoolId>,
        shared: &mut Shared,
    ) -> Session {
        let mut session = Session::new(false, Phase::Dialling, options);
        let terms = session.grant(inbox, shared);
        session.outbox.push_bytes(&PREAMBLE);
        session.outbox.push_frame(Kind::Hello, 0, &[&terms.encode(), encode_text(uri)].concat());
        session
    }

    /// A server's end, which has no seat if its portal is full.
    pub(in crate::messaging) fn server(
        link: Box<dyn Link>,
        options: Options,
        seat: Option<Seat>,
    ) -> Session {
        let mut session = Session::new(true, Phase::Greeting, options);
        (session.peer, session.link, session.seat) = (Some(link.peer()), Some(link), seat);
        session.outbox.push_bytes(&PREAMBLE);
        session
    }

    pub(super) fn on_hello(&mut self, body: &[u8], shared: &mut Shared) -> Outcome {
        let (terms, uri) = Terms::decode(body)?;
        self.outbound.terms = terms;
        self.phase = Phase::Offered;
        shared.events.push(Event::Offered(self.id, decode_text(uri).into()));
        Ok(())
    }

    pub(super) fn on_welcome(&mut self, body: &[u8], shared: &mut Shared) -> Outcome {
        (self.outbound.terms, _) = Terms::decode(body)?;
        if self.outbound.terms.window == 0 {
            return Err(failure!(Protocol, "the server grants no credit"));
        }
        shared.events.push(Event::Established(self.id));
        self.open(shared);
        Ok(())
    }

    /// Opens a session that is on offer, whose messages go into `inbox`.
    pub(in crate::messaging) fn accept(&mut self, inbox: PoolId, shared: &mut Shared) {
        if self.phase == Phase::Offered {
            let terms = self.grant(Some(inbox), shared);
            self.outbox.push_frame(Kind::Welcome, 0, &terms.encode());
            self.open(shared);
        }
    }

    /// Turns down a session that is on offer.
    pub(in crate::messaging) fn reject(&mut self, reason: &str, shared: &mut Shared) {
        if self.phase == Phase::Offered {
            self.outbox.push_frame(Kind::Refusal, 0, encode_text(reason));
            self.phase = Phase::Leaving;
            shared.timers.clear(Timer::Phase(self.id));
            self.limit_close(shared);
            self.flush_later(shared);
        }
    }

    /// The phase's timer has fired.
    pub(in crate::messaging) fn on_timeout(&mut self, shared: &mut Shared) {
        let limit = self.options.handshake_timeout;
        let failure = match self.phase {
            Phase::Dialling if self.dial.is_some() => {
                return self.give_up_attempt("no answer in time", shared);
            }
            Phase::Dialling => failure!(Unreachable, "the host was not looked up within {limit:?}"),
            Phase::Greeting => failure!(TimedOut, "the handshake did not end within {limit:?}"),
            Phase::Offered => {
                failure!(TimedOut, "the session was neither accepted nor rejected within {limit:?}")
            }
            _ => failure!(
                TimedOut,
                "the session did not close within {:?}",
                self.options.close_timeout
            ),
        };
        self.abort(failure, shared);
    }

    fn open(&mut self, shared: &mut Shared) {
        self.phase = Phase::Open;
        self.outbound.credits = self.outbound.terms.window;
        shared.timers.clear(Timer::Phase(self.id));
        if self.closing {
            self.limit_close(shared);
        }
        self.start_keep_alive(shared);
        self.flush_later(shared);
    }
}
