//! Buffers that a stream can do without.

use super::{Budget, Charge, Scratch};
use crate::sys::Span;

/// One buffer of a stream's, which counts against a budget.
#[derive(Debug)]
pub struct Chunk {
    scratch: Scratch,
    length: usize,
    _charge: Charge,
}

impl Chunk {
    /// One of `length` bytes, unless there is no room. The last quarter of the budget is for pools
    /// and range readers, which cannot do without.
    pub fn if_affordable(length: usize, budget: &'static Budget) -> Option<Chunk> {
        let size = Scratch::size_for(length);
        if budget.used() + size > budget.limit() / 4 * 3 {
            return None;
        }
        let charge = budget.charge(size, "a stream's buffer").ok()?;
        Some(Chunk { scratch: Scratch::new(length).ok()?, length, _charge: charge })
    }

    /// Its memory.
    pub fn span(&self) -> Span {
        Span { address: self.scratch.address(), length: self.length }
    }
}
