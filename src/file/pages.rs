//! Which pages of a file are in the page cache, where the kernel has no call that tells.

use std::fs;
use std::sync::{OnceLock, RwLock};

use crate::sys::Residency;

/// Asks through a mapping, which is made on first need and grows with the file.
#[derive(Debug, Default)]
pub(super) struct Pages(OnceLock<RwLock<Option<Residency>>>);

impl Pages {
    /// Whether all of a range is cached, if the kernel tells this user.
    pub fn are_cached(&self, file: &fs::File, offset: usize, length: usize) -> Option<bool> {
        let first = || RwLock::new(Residency::new(file, known_size(file).unwrap_or(0)));
        let residency = self.0.get_or_init(first);
        if let Some(known) = residency.read().unwrap().as_ref()?.covering(offset + length) {
            return Some(known.is_cached(offset, length));
        }
        let size = known_size(file)?;
        let mut residency = residency.write().unwrap();
        if residency.take_if(|known| known.covering(size).is_none()).is_some() {
            *residency = Residency::new(file, size);
        }
        Some(residency.as_ref()?.is_cached(offset, length))
    }
}

/// Files such as those in /proc have bytes, and a size of 0. So that is no answer.
pub(super) fn known_size(file: &fs::File) -> Option<usize> {
    file.metadata().ok().map(|metadata| metadata.len() as usize).filter(|&size| size > 0)
}
