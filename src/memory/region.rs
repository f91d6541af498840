//! One stretch of memory that counts against the budget, for an owner that divides it itself.

use std::ops::Range;
use std::sync::Mutex;

use super::{Budget, Charge};
use crate::error::{Result, refuse};
use crate::sys::{Mapping, page_size};

/// Page-aligned memory. Its addresses stay mapped until it is dropped, as Java may have views.
#[derive(Debug)]
pub struct Region {
    mapping: Mapping,
    charge: Mutex<Option<Charge>>,
}

impl Region {
    /// Maps at least `length` bytes for `what`, which an error names.
    pub fn new(length: usize, budget: &'static Budget, what: &str) -> Result<Region> {
        let length = length.next_multiple_of(page_size());
        let charge = budget.charge(length, what)?;
        match Mapping::new(length) {
            Ok(mapping) => Ok(Region { mapping, charge: Mutex::new(Some(charge)) }),
            Err(errno) => refuse!(OutOfMemory, "cannot map {what} of {length} bytes: {errno}"),
        }
    }

    /// Its addresses.
    pub fn range(&self) -> Range<usize> {
        self.mapping.range()
    }

    /// Returns its pages and its share of the budget. No request may be using it.
    pub fn discard(&self) {
        // Pages that cannot be discarded stay charged until they are unmapped.
        if self.mapping.discard().is_ok() {
            *self.charge.lock().unwrap() = None;
        }
    }
}
