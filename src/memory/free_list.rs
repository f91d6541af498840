//! A lock-free stack of buffer numbers.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU32, AtomicU64};

/// The free buffers of a pool. Last in, first out, so a pool touches no more pages than its
/// busiest moment needs.
///
/// The low half of `head` is the top of the stack. The high half counts changes, so that a `pop`
/// notices when its top has been taken and put back meanwhile.
#[derive(Debug)]
pub(super) struct FreeList {
    head: AtomicU64,
    below: Box<[AtomicU32]>,
}

impl FreeList {
    /// A stack of `0..count`, with 0 on top. The number `count` marks the bottom.
    pub fn full(count: u32) -> FreeList {
        FreeList { head: AtomicU64::new(0), below: (1..=count).map(AtomicU32::new).collect() }
    }

    pub fn pop(&self) -> Option<u32> {
        let popped = self.head.fetch_update(SeqCst, SeqCst, |head| {
            let below = self.below.get(head as u32 as usize)?;
            Some(with_top(head, below.load(Relaxed)))
        });
        popped.ok().map(|head| head as u32)
    }

    /// Puts back a number that `pop` gave.
    pub fn push(&self, index: u32) {
        let _ = self.head.fetch_update(SeqCst, SeqCst, |head| {
            self.below[index as usize].store(head as u32, Relaxed);
            Some(with_top(head, index))
        });
    }
}

fn with_top(head: u64, top: u32) -> u64 {
    (head >> 32).wrapping_add(1) << 32 | u64::from(top)
}
