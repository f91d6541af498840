//! Aligned memory for bytes that the kernel cannot move where they are.

use std::cell::Cell;
use std::sync::Mutex;

use crate::sys::{Errno, HUGE_PAGE, Mapping};

/// No system has larger pages, so every size is a whole number of them.
const MIN_BYTES: usize = 64 << 10;
/// The most that waits for reuse, apart from one of the smallest for each thread.
const MAX_SPARE_BYTES: usize = 64 << 20;

/// Oldest first. Fresh pages cost several times as much as the copy that they are for.
static SPARE: Mutex<Spare> = Mutex::new(Spare { mappings: Vec::new(), bytes: 0 });

thread_local! {
    static NEAREST: Cell<Option<Mapping>> = const { Cell::new(None) };
}

struct Spare {
    mappings: Vec<Mapping>,
    bytes: usize,
}

/// Page-aligned memory, holding whatever bytes it last held. Dropping it leaves it for reuse.
#[derive(Debug)]
pub struct Scratch(Option<Mapping>);

impl Scratch {
    /// The bytes that are mapped to hold `length`.
    pub fn size_for(length: usize) -> usize {
        match length.max(MIN_BYTES).next_power_of_two() {
            // In small pages, it would reach a device as hundreds of pieces.
            size if size == HUGE_PAGE / 2 => HUGE_PAGE,
            size => size,
        }
    }

    /// Memory for at least `length` bytes.
    #[inline]
    pub fn new(length: usize) -> Result<Scratch, Errno> {
        let size = Scratch::size_for(length);
        let nearest = if size == MIN_BYTES { NEAREST.take() } else { None };
        let reused = nearest.or_else(|| SPARE.lock().unwrap().take(size));
        Ok(Scratch(Some(reused.map_or_else(|| Mapping::new(size), Ok)?)))
    }

    /// Where it starts.
    #[inline]
    pub fn address(&self) -> usize {
        self.0.as_ref().map_or(0, |mapping| mapping.range().start)
    }
}

impl Drop for Scratch {
    #[inline]
    fn drop(&mut self) {
        let mut mapping = self.0.take();
        if mapping.as_ref().is_some_and(|mapping| mapping.range().len() == MIN_BYTES) {
            mapping = NEAREST.replace(mapping);
        }
        if let Some(mapping) = mapping.filter(|mapping| mapping.range().len() < MAX_SPARE_BYTES) {
            SPARE.lock().unwrap().keep(mapping);
        }
    }
}

impl Spare {
    fn take(&mut self, size: usize) -> Option<Mapping> {
        let newest = self.mappings.iter().rposition(|mapping| mapping.range().len() == size)?;
        self.bytes -= size;
        Some(self.mappings.remove(newest))
    }

    fn keep(&mut self, mapping: Mapping) {
        self.bytes += mapping.range().len();
        self.mappings.push(mapping);
        while self.bytes > MAX_SPARE_BYTES {
            self.bytes -= self.mappings.remove(0).range().len();
        }
    }
}
