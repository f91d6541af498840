//! What RDMA sessions cost, in units that mean the same on any device.

use std::cell::Cell;

/// What one thread's sessions have done.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// Calls to `ibv_post_send`, each with one signalled send.
    pub send_posts: u64,
    /// Calls to `ibv_post_recv`.
    pub receive_posts: u64,
    /// Completions polled.
    pub completions: u64,
    /// Bytes copied into packets, and out of them.
    pub copied_bytes: u64,
    /// Bytes sent by RDMA WRITE, from one message straight to another.
    pub written_bytes: u64,
}

thread_local! {
    static COUNTS: Cell<Counts> = Cell::default();
}

impl Counts {
    /// This thread's, since it last took them.
    pub fn take() -> Counts {
        COUNTS.take()
    }

    pub(super) fn add(change: impl FnOnce(&mut Counts)) {
        let mut counts = COUNTS.get();
        change(&mut counts);
        COUNTS.set(counts);
    }
}
