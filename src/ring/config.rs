//! The choices made when a ring is opened.

use crate::error::{Result, refuse};

/// The longest submission queue that io_uring has.
const MAX_DEPTH: i32 = 32_768;
/// The highest cap on a ring's workers.
const MAX_WORKERS: i32 = 4096;

/// Which driver a ring runs on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Backend {
    /// Linux 5.15 or later.
    IoUring,
    /// Worker threads.
    Portable,
}

/// What a ring may expect of the thread that drives it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    /// Nothing. It may compute for long, or end and leave the ring to another.
    Any,
    /// It opens the ring, alone uses it, and always soon comes back to it. It retries a planned
    /// transfer that ends with `EAGAIN`.
    Loop,
}

/// How to set a ring up.
#[derive(Clone, Copy, Debug)]
pub struct Config {
    /// How many prepared requests wait before they are submitted unasked.
    pub depth: i32,
    /// The most threads that the ring starts, and the most that the kernel starts for it.
    pub max_workers: i32,
    /// The driver to use, or `None` for the best one that works here.
    pub backend: Option<Backend>,
    /// Who drives it.
    pub owner: Owner,
}

impl Config {
    pub(super) fn check(&self) -> Result<()> {
        if !(1..=MAX_DEPTH).contains(&self.depth) {
            refuse!(Argument, "depth {} is not between 1 and {MAX_DEPTH}", self.depth);
        }
        if !(1..=MAX_WORKERS).contains(&self.max_workers) {
            refuse!(Argument, "maxWorkers {} is not between 1 and {MAX_WORKERS}", self.max_workers);
        }
        Ok(())
    }
}
