//! Asks which pages of a file are in the page cache, without reading any.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::ptr;

use super::{Mapping, page_size};

/// The most pages that one question covers.
const MAX_PAGES: usize = 1024;
/// A file gets this much room to grow at the least, and twice its size at the most.
const MIN_MAPPED_BYTES: usize = 64 << 20;

/// A mapping of a file that is never touched, only shown to `mincore`.
#[derive(Debug)]
pub struct Residency(Mapping);

impl Residency {
    /// `None` if the file cannot be mapped, or the kernel will not tell this user about it.
    pub fn new(file: &File) -> Option<Residency> {
        let page = page_size();
        let size = file.metadata().ok()?.len() as usize;
        let length = (size + 2 * page).next_power_of_two().max(MIN_MAPPED_BYTES);
        let (protection, flags) = (libc::PROT_NONE, libc::MAP_PRIVATE);
        // SAFETY: with no address given, the kernel picks one that nothing else uses.
        let start =
            unsafe { libc::mmap(ptr::null_mut(), length, protection, flags, file.as_raw_fd(), 0) };
        if start == libc::MAP_FAILED {
            return None;
        }
        // SAFETY: the range has just been mapped.
        let residency =
            Residency(unsafe { Mapping::adopt(start as usize..start as usize + length) });
        // To a user who could not write the file, Linux calls every page cached, even past its end.
        (!residency.is_cached(length - page, 1)).then_some(residency)
    }

    /// Whether all of the `length` bytes at `offset` are known to be cached.
    pub fn is_cached(&self, offset: usize, length: usize) -> bool {
        let (page, mapped) = (page_size(), self.0.range());
        let (first, end) = (offset / page, (offset + length).div_ceil(page));
        if end - first > MAX_PAGES || end * page > mapped.len() {
            return false;
        }
        let mut answers = [0u8; MAX_PAGES];
        let answers = &mut answers[..end - first];
        let start = (mapped.start + first * page) as *mut _;
        // SAFETY: the pages lie in the mapping, and `answers` has a byte for each.
        let status =
            unsafe { libc::mincore(start, answers.len() * page, answers.as_mut_ptr().cast()) };
        status == 0 && answers.iter().all(|answer| answer & 1 == 1)
    }
}
