//! Asks which pages of a file are in the page cache, without reading any.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::ptr;
use std::sync::Mutex;

use super::{Mapping, page_size};

/// The pages that one call asks about.
const PAGES_PER_CALL: usize = 1024;

// The JVM dies if it runs out of mappings or addresses, so all files together get few of them.
const MAX_MAPPINGS: usize = 1024;
const MAX_MAPPED_BYTES: usize = 1 << 40;
static MAPPINGS_AND_BYTES: Mutex<(usize, usize)> = Mutex::new((0, 0));

/// A mapping of a file that is never touched, only shown to `mincore`.
#[derive(Debug)]
pub struct Residency(Mapping);

impl Residency {
    /// Covers a file of `size` bytes, with room to grow. `None` if it cannot be mapped, too many
    /// are, or the kernel will not tell this user about it.
    pub fn new(file: &File, size: usize) -> Option<Residency> {
        let page = page_size();
        let length = (size + 2 * page).checked_next_power_of_two()?;
        let residency = Residency::map(file, length)?;
        // To a user who could not write the file, Linux calls every page cached, even past its end.
        (!residency.is_cached(length - page, 1)).then_some(residency)
    }

    fn map(file: &File, length: usize) -> Option<Residency> {
        let (mappings, bytes) = &mut *MAPPINGS_AND_BYTES.lock().unwrap();
        if *mappings == MAX_MAPPINGS || length > MAX_MAPPED_BYTES - *bytes {
            return None;
        }
        let (protection, flags, fd) = (libc::PROT_NONE, libc::MAP_PRIVATE, file.as_raw_fd());
        // SAFETY: with no address given, the kernel picks one that nothing else uses.
        let start = unsafe { libc::mmap(ptr::null_mut(), length, protection, flags, fd, 0) };
        if start == libc::MAP_FAILED {
            return None;
        }
        *mappings += 1;
        *bytes += length;
        // SAFETY: the range has just been mapped.
        Some(Residency(unsafe { Mapping::adopt(start as usize..start as usize + length) }))
    }

    /// Itself, if it can answer for the first `size` bytes of its file.
    pub fn covering(&self, size: usize) -> Option<&Residency> {
        (size <= self.0.range().len()).then_some(self)
    }

    /// Whether all of the `length` bytes at `offset` are known to be cached.
    pub fn is_cached(&self, offset: usize, length: usize) -> bool {
        let page = page_size();
        let end = (offset + length).div_ceil(page);
        let part_is_cached = |first: usize| {
            let mut answers = [0u8; PAGES_PER_CALL];
            let answers = &mut answers[..PAGES_PER_CALL.min(end - first)];
            let start = (self.0.range().start + first * page) as *mut _;
            // SAFETY: the pages lie in the mapping, and `answers` has a byte for each.
            let status =
                unsafe { libc::mincore(start, answers.len() * page, answers.as_mut_ptr().cast()) };
            status == 0 && answers.iter().all(|answer| answer & 1 == 1)
        };
        self.covering(offset + length).is_some()
            && (offset / page..end).step_by(PAGES_PER_CALL).all(part_is_cached)
    }
}

impl Drop for Residency {
    fn drop(&mut self) {
        let (mappings, bytes) = &mut *MAPPINGS_AND_BYTES.lock().unwrap();
        *mappings -= 1;
        *bytes -= self.0.range().len();
    }
}
