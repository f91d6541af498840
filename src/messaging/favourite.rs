//! Picks the one session that a polling loop tries directly.
//!
//! The ring's signals add a tenth to a round trip. So a session that has had many in a row, with no
//! sleep between them, leaves the ring and is tried at every turn instead.

use super::SessionId;
use crate::ring::Signal;

const STREAK: u32 = 32;

#[derive(Debug, Default)]
pub(super) struct Favourite {
    pub session: Option<SessionId>,
    /// The key of the last signal, and how many before it had that key too.
    key: u32,
    streak: u32,
}

impl Favourite {
    /// Takes a turn's signals, and gives the key that should now be the favourite's.
    #[inline]
    pub fn note(&mut self, signals: &[Signal]) -> Option<SessionId> {
        for signal in signals {
            self.streak = if signal.key == self.key { self.streak + 1 } else { 0 };
            self.key = signal.key;
        }
        (self.streak >= STREAK).then_some(SessionId(self.key))
    }
}
