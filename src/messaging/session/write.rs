//! Sends what a session has gathered during a turn.

use super::read::lost;
use super::{Outcome, Phase, Session};
use crate::messaging::Event;
use crate::messaging::shared::Shared;
use crate::ring::Ring;

impl Session {
    /// Takes its turn in the loop's list of sessions to flush.
    pub(in crate::messaging) fn flush(&mut self, ring: &mut Ring, shared: &mut Shared) {
        self.in_to_flush = false;
        match self.phase {
            Phase::Dialling => {
                if let Err(failure) = self.keep_dialling(ring, shared) {
                    self.abort(failure, shared);
                }
            }
            Phase::Open if self.mute.is_none() => {
                self.dispatch_waiting(shared);
                self.return_credits();
                self.take_leave(shared);
                self.write(shared);
                if self.phase == Phase::Open {
                    self.check_backlog(shared);
                    self.check_writable(shared);
                    let warning = self.link.as_mut().and_then(|link| link.take_warning());
                    shared.events.extend(warning.map(|text| Event::Warning(text.into())));
                }
            }
            _ => self.write(shared),
        }
    }

    pub(super) fn write(&mut self, shared: &mut Shared) {
        if self.mute.is_none()
            && let Err(failure) = self.try_write(shared)
        {
            // The peer may have sent answers, or its reason, before it went.
            self.mute = Some(Some(failure));
            self.signal(true, shared);
        }
        self.check_left(shared);
    }

    fn try_write(&mut self, shared: &mut Shared) -> Outcome {
        let Some(link) = &mut self.link else { return Ok(()) };
        while !self.outbox.is_empty() {
            self.outbox.gather(&mut shared.parts);
            // SAFETY: the outbox keeps its parts until it is advanced.
            let sent = unsafe { link.send(&shared.parts) }.map_err(lost)?;
            if sent == 0 {
                return Ok(());
            }
            self.liveness.sent = true;
            self.inbound.credit_is_stuck = false;
            self.outbox.advance(sent, &mut shared.messages);
        }
        if self.phase == Phase::Leaving {
            link.finish().map_err(lost)?;
            self.mute = Some(None);
        }
        Ok(())
    }
}
