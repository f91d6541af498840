//! The bound on bytes that are copied aside, so that a stuck session or an empty pool holds up no
//! other.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use crate::memory::Budget;

/// Peers decide how much this is, so it is kept apart from the budget that pools need.
static TOTAL: AtomicUsize = AtomicUsize::new(0);

/// Counts some such bytes, until it is dropped.
#[derive(Debug, Default)]
pub(super) struct Aside(usize);

impl Aside {
    /// Whether so many more stay within a quarter as much as the budget.
    pub fn fits(bytes: usize, budget: &Budget) -> bool {
        TOTAL.load(Relaxed) + bytes <= budget.limit() / 4
    }

    pub fn new(bytes: usize) -> Aside {
        TOTAL.fetch_add(bytes, Relaxed);
        Aside(bytes)
    }
}

impl Drop for Aside {
    fn drop(&mut self) {
        TOTAL.fetch_sub(self.0, Relaxed);
    }
}
