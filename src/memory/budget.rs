//! The bound on how many bytes pools may map.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use crate::error::{Result, refuse};

/// A number of bytes that pools share.
#[derive(Debug)]
pub struct Budget {
    limit: usize,
    used: AtomicUsize,
    pools: AtomicUsize,
}

impl Budget {
    /// A budget of `limit` bytes, none of them used.
    pub const fn new(limit: usize) -> Budget {
        Budget { limit, used: AtomicUsize::new(0), pools: AtomicUsize::new(0) }
    }

    /// The most bytes that may be used.
    pub fn limit(&self) -> usize {
        self.limit
    }

    /// The bytes in use.
    pub fn used(&self) -> usize {
        self.used.load(Relaxed)
    }

    /// The number of pools that use them.
    pub fn pools(&self) -> usize {
        self.pools.load(Relaxed)
    }

    pub(super) fn charge(&'static self, bytes: usize) -> Result<Charge> {
        let limit = self.limit;
        let add = |used: usize| used.checked_add(bytes).filter(|&total| total <= limit);
        if let Err(used) = self.used.fetch_update(Relaxed, Relaxed, add) {
            refuse!(
                OutOfMemory,
                "a pool of {bytes} bytes does not fit the budget of {limit} bytes, of which {used} \
                 are in use; close other pools, or raise -Dringbridge.maxMemory, which defaults to \
                 -XX:MaxDirectMemorySize"
            );
        }
        self.pools.fetch_add(1, Relaxed);
        Ok(Charge { budget: self, bytes })
    }
}

/// One pool's share of a budget, given back when dropped.
#[derive(Debug)]
pub(super) struct Charge {
    budget: &'static Budget,
    bytes: usize,
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.budget.pools.fetch_sub(1, Relaxed);
        self.budget.used.fetch_sub(self.bytes, Relaxed);
    }
}
