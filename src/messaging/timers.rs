//! What a loop has to do at some later time.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use super::{MessageId, PortalId, SessionId};

/// Each is set at most once at a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Timer {
    /// A handshake, one of its attempts to connect, or a close has run out of time.
    Phase(SessionId),
    /// The peer should hear something.
    Ping(SessionId),
    /// The peer should have been heard from.
    Watch(SessionId),
    /// A request has run out of time.
    Deadline(MessageId),
    /// A portal that could not accept tries again.
    Accept(PortalId),
    /// Messages that stuck sessions hold are got back for those that wait.
    Relief,
    /// File requests may have let go of released messages.
    Returns,
    /// Discarded links may have sent their last words.
    Linger,
}

#[derive(Debug)]
pub(super) struct Timers {
    queue: BTreeSet<(Instant, Timer)>,
    due: BTreeMap<Timer, Instant>,
    epoch: Instant,
}

impl Timers {
    pub fn new() -> Timers {
        Timers { queue: BTreeSet::new(), due: BTreeMap::new(), epoch: Instant::now() }
    }

    pub fn set(&mut self, timer: Timer, due: Instant) {
        if let Some(earlier) = self.due.insert(timer, due) {
            self.queue.remove(&(earlier, timer));
        }
        self.queue.insert((due, timer));
    }

    pub fn set_unless_set(&mut self, timer: Timer, after: Duration) {
        if !self.due.contains_key(&timer) {
            self.set(timer, Instant::now() + after);
        }
    }

    /// Sets a timer up to a sixteenth late, so that many idle sessions share a wake-up.
    pub fn set_roughly(&mut self, timer: Timer, after: Duration) {
        let grain = (after.as_nanos() / 16).max(1);
        let since_epoch = (self.epoch.elapsed() + after).as_nanos().next_multiple_of(grain);
        self.set(timer, self.epoch + Duration::from_nanos(since_epoch as u64));
    }

    pub fn clear(&mut self, timer: Timer) {
        if let Some(due) = self.due.remove(&timer) {
            self.queue.remove(&(due, timer));
        }
    }

    #[inline]
    pub fn next(&self) -> Option<Instant> {
        self.queue.first().map(|&(due, _)| due)
    }

    /// Takes a timer that is due at `now`.
    #[inline]
    pub fn pop(&mut self, now: Instant) -> Option<Timer> {
        self.next().filter(|&due| due <= now)?;
        let (_, timer) = self.queue.pop_first()?;
        self.due.remove(&timer);
        Some(timer)
    }
}
