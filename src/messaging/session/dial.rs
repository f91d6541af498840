//! A client's attempts to connect, to each of its server's addresses in turn.

use std::collections::VecDeque;
use std::fmt::Display;
use std::net::SocketAddr;
use std::time::Instant;

use super::{Outcome, Phase, Session};
use crate::messaging::Transport;
use crate::messaging::failure::failure;
use crate::messaging::shared::Shared;
use crate::messaging::timers::Timer;
use crate::ring::Ring;

pub(super) struct Dial {
    transport: Transport,
    untried: VecDeque<SocketAddr>,
    /// What became of the others.
    failures: Vec<String>,
}

impl Session {
    /// Takes the server's addresses, once they have been looked up.
    pub(in crate::messaging) fn dial(
        &mut self,
        transport: Transport,
        addresses: Vec<SocketAddr>,
        shared: &mut Shared,
    ) {
        if self.phase == Phase::Dialling && self.dial.is_none() {
            let untried = addresses.into();
            self.dial = Some(Box::new(Dial { transport, untried, failures: Vec::new() }));
            self.flush_later(shared);
        }
    }

    /// Starts an attempt, unless one is under way or the addresses have yet to come.
    pub(super) fn keep_dialling(&mut self, ring: &mut Ring, shared: &mut Shared) -> Outcome {
        while let (None, Some(dial)) = (&self.link, &mut self.dial) {
            let Some(address) = dial.untried.pop_front() else {
                return Err(failure!(
                    Unreachable,
                    "cannot connect to {}",
                    dial.failures.join(", or to ")
                ));
            };
            // An address that drops packets must leave time for the rest.
            let (now, shares) = (Instant::now(), dial.untried.len() as u32 + 1);
            let share = self.handshake_ends.saturating_duration_since(now) / shares;
            shared.timers.set(Timer::Phase(self.id), now + share);
            self.peer = Some(address);
            let started = dial.transport.dial(address).and_then(|link| {
                self.link = Some(link);
                self.subscribe(ring)
            });
            if let Err(error) = started {
                self.give_up_attempt(error, shared);
            }
        }
        Ok(())
    }

    pub(super) fn check_attempt(&mut self, shared: &mut Shared) {
        match self.link.as_mut().map(|link| link.is_connected()) {
            None | Some(Ok(false)) => {}
            Some(Ok(true)) => {
                (self.phase, self.dial) = (Phase::Greeting, None);
                shared.timers.set(Timer::Phase(self.id), self.handshake_ends);
                self.flush_later(shared);
            }
            Some(Err(error)) => self.give_up_attempt(error, shared),
        }
    }

    pub(super) fn give_up_attempt(&mut self, cause: impl Display, shared: &mut Shared) {
        if let (Some(dial), Some(address)) = (&mut self.dial, self.peer.take()) {
            dial.failures.push(format!("{address}: {cause}"));
        }
        shared.discarded.extend(self.link.take());
        self.flush_later(shared);
    }
}
