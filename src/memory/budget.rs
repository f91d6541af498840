//! The bound on how many bytes pools, range readers and streams may map.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use crate::error::{Result, refuse};

/// A number of bytes that their memory shares.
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

    /// Takes a share for `what`, which an error names.
    pub fn charge(&'static self, bytes: usize, what: &str) -> Result<Charge> {
        let limit = self.limit;
        let add = |used: usize| used.checked_add(bytes).filter(|&total| total <= limit);
        if let Err(used) = self.used.fetch_update(Relaxed, Relaxed, add) {
            refuse!(
                OutOfMemory,
                "{what} of {bytes} bytes does not fit the budget of {limit} bytes, of which {used} \
                 are in use; close other pools, or raise -Dringbridge.maxMemory, which defaults to \
                 -XX:MaxDirectMemorySize"
            );
        }
        Ok(Charge { budget: self, bytes, pools: 0 })
    }

    pub(super) fn charge_pool(&'static self, bytes: usize) -> Result<Charge> {
        let mut charge = self.charge(bytes, "a pool")?;
        charge.pools = 1;
        self.pools.fetch_add(1, Relaxed);
        Ok(charge)
    }
}

/// A share of a budget, given back when dropped.
#[derive(Debug)]
pub struct Charge {
    budget: &'static Budget,
    bytes: usize,
    pools: usize,
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.budget.pools.fetch_sub(self.pools, Relaxed);
        self.budget.used.fetch_sub(self.bytes, Relaxed);
    }
}
