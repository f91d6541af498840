//! Anonymous memory, straight from the kernel.

use std::ops::Range;
use std::{io, ptr};

use super::Errno;

/// A mapping of at least this size asks for huge pages.
pub const HUGE_PAGE: usize = 2 << 20;

/// The size of the system's ordinary pages.
pub fn page_size() -> usize {
    // SAFETY: sysconf touches no memory of ours.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// Page-aligned memory that takes no room until it is touched.
///
/// Rust never reads or writes it: only its addresses are handed out, to the JVM and the kernel.
#[derive(Debug)]
pub struct Mapping {
    range: Range<usize>,
}

impl Mapping {
    /// Maps `length` bytes, a multiple of the page size, on huge pages if they fill one.
    pub fn new(length: usize) -> Result<Mapping, Errno> {
        let alignment = if length >= HUGE_PAGE { HUGE_PAGE } else { page_size() };
        let padded = length + alignment - page_size();
        let protection = libc::PROT_READ | libc::PROT_WRITE;
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        // SAFETY: with no address given, the kernel picks one that nothing else uses.
        let base = unsafe { libc::mmap(ptr::null_mut(), padded, protection, flags, -1, 0) };
        if base == libc::MAP_FAILED {
            return Err(io::Error::last_os_error().into());
        }
        let base = base as usize;
        let start = base.next_multiple_of(alignment);
        drop(Mapping { range: base..start });
        drop(Mapping { range: start + length..base + padded });
        let mapping = Mapping { range: start..start + length };

        #[cfg(target_os = "linux")]
        {
            // Copy-on-write after a fork could part a direct read from the page that it fills.
            mapping.advise(libc::MADV_DONTFORK)?;
            // Where pages are larger, one touch of a huge page would take up to 512 MiB.
            if alignment == HUGE_PAGE && page_size() == 4096 {
                // Only a hint, which a kernel without huge pages refuses.
                let _ = mapping.advise(libc::MADV_HUGEPAGE);
            }
        }
        Ok(mapping)
    }

    /// Takes over the unmapping of `range`.
    ///
    /// # Safety
    ///
    /// The range must be mapped, and belong to nothing else.
    pub(super) unsafe fn adopt(range: Range<usize>) -> Mapping {
        Mapping { range }
    }

    /// The addresses mapped.
    pub fn range(&self) -> Range<usize> {
        self.range.clone()
    }

    /// Gives the pages back to the system. The addresses stay valid, and their bytes are lost.
    pub fn discard(&self) -> Result<(), Errno> {
        // Databases often call mlockall, and locked pages cannot be discarded.
        // SAFETY: the range is this mapping's own.
        unsafe { libc::munlock(self.range.start as *const _, self.range.len()) };
        self.advise(libc::MADV_DONTNEED)
    }

    fn advise(&self, advice: i32) -> Result<(), Errno> {
        let Range { start, end } = self.range;
        // SAFETY: the range is this mapping's own, and no Rust reference points into it.
        super::errno::retry(|| unsafe { libc::madvise(start as *mut _, end - start, advice) })?;
        Ok(())
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        if !self.range.is_empty() {
            // SAFETY: the range is this mapping's own, and whoever uses it holds the mapping.
            unsafe { libc::munmap(self.range.start as *mut _, self.range.len()) };
        }
    }
}
