//! The free parts of a reader's memory.

use std::collections::{BTreeMap, BTreeSet};

/// Memory is given out in multiples of this, so that it suits direct I/O on any common device.
pub(super) const UNIT: usize = 4096;

/// Gives out stretches by best fit, and joins them when they come back.
#[derive(Debug, Default)]
pub(super) struct Space {
    /// Each free stretch's length by its start, and then each as its length and start.
    by_start: BTreeMap<usize, usize>,
    by_length: BTreeSet<(usize, usize)>,
    free: usize,
}

impl Space {
    pub fn new(length: usize) -> Space {
        let mut space = Space::default();
        space.insert(0, length);
        space
    }

    pub fn free(&self) -> usize {
        self.free
    }

    pub fn largest(&self) -> usize {
        self.by_length.last().map_or(0, |&(length, _)| length)
    }

    pub fn take(&mut self, length: usize) -> Option<usize> {
        let &(free, start) = self.by_length.range((length, 0)..).next()?;
        self.remove(start, free);
        self.insert(start + length, free - length);
        Some(start)
    }

    pub fn give_back(&mut self, mut start: usize, length: usize) {
        let mut end = start + length;
        if let Some(&after) = self.by_start.get(&end) {
            self.remove(end, after);
            end += after;
        }
        if let Some((&before, &length)) = self.by_start.range(..start).next_back()
            && before + length == start
        {
            self.remove(before, length);
            start = before;
        }
        self.insert(start, end - start);
    }

    fn insert(&mut self, start: usize, length: usize) {
        if length > 0 {
            self.free += length;
            self.by_start.insert(start, length);
            self.by_length.insert((length, start));
        }
    }

    fn remove(&mut self, start: usize, length: usize) {
        self.free -= length;
        self.by_start.remove(&start);
        self.by_length.remove(&(length, start));
    }
}
