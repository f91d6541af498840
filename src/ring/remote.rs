//! What other threads may do to a ring: wake it, and read its counters.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicU8, AtomicU64};
use std::sync::{Arc, Weak};

use crate::sys::Doorbell;

/// What a ring has done since it was opened.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Counters {
    /// Requests submitted.
    pub submitted: u64,
    /// Requests reaped.
    pub completed: u64,
    /// Calls to submit, wait and collect, and one for each request that a plain call performed.
    pub system_calls: u64,
}

/// Why another thread ends the owner's wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wake {
    /// The user asked.
    Asked = 1,
    /// The owner's Java thread has been interrupted, or was earlier.
    Interrupted = 2,
}

/// The part of a ring that any thread may use, even once the ring is closed.
#[derive(Debug)]
pub struct Remote {
    doorbell: Weak<Doorbell>,
    /// A bit for each [`Wake`] that the owner has yet to see.
    woken: AtomicU8,
    submitted: AtomicU64,
    completed: AtomicU64,
    system_calls: AtomicU64,
}

impl Remote {
    pub(super) fn new(doorbell: &Arc<Doorbell>) -> Remote {
        Remote {
            doorbell: Arc::downgrade(doorbell),
            woken: AtomicU8::new(0),
            submitted: AtomicU64::new(0),
            completed: AtomicU64::new(0),
            system_calls: AtomicU64::new(0),
        }
    }

    /// Ends the owner's wait, or its next one.
    pub fn wake(&self, reason: Wake) {
        if self.woken.fetch_or(reason as u8, SeqCst) == 0
            && let Some(doorbell) = self.doorbell.upgrade()
        {
            doorbell.ring();
        }
    }

    /// The counters, of which `completed` is never above `submitted`.
    pub fn counters(&self) -> Counters {
        let completed = self.completed.load(Acquire);
        let submitted = self.submitted.load(Acquire);
        Counters { submitted, completed, system_calls: self.system_calls.load(Relaxed) }
    }

    #[inline]
    pub(super) fn take_wake(&self) -> Option<Wake> {
        if self.woken.load(SeqCst) == 0 {
            return None;
        }
        let asked = self.woken.swap(0, SeqCst) & Wake::Asked as u8 != 0;
        Some(if asked { Wake::Asked } else { Wake::Interrupted })
    }

    pub(super) fn count_submitted(&self, requests: usize) {
        add_as_owner(&self.submitted, requests as u64);
    }

    pub(super) fn count_completed(&self) {
        add_as_owner(&self.completed, 1);
    }

    pub(super) fn count_system_calls(&self, calls: usize) {
        add_as_owner(&self.system_calls, calls as u64);
    }
}

/// Only the ring's owner writes these counters, so they need no locked instruction.
fn add_as_owner(counter: &AtomicU64, amount: u64) {
    counter.store(counter.load(Relaxed) + amount, Release);
}
