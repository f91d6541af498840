//! Reads that need no device, which cost far less than handing them to another thread.

use std::fs;

use super::pages::{Pages, known_size};
use crate::sys::fs::FileSystem;
use crate::sys::{self, Direction, Manner, Span};

/// How to tell that a read of one file will not wait.
#[derive(Debug)]
pub(super) enum CachedReads {
    /// There is no telling, or the file is direct.
    Never,
    /// The kernel gives up in place of waiting, if the file system lets it.
    NoWait,
    /// No read waits.
    Always,
    /// Ask first, because the file system does not let the kernel give up.
    Ask,
}

impl CachedReads {
    pub fn on(file_system: FileSystem) -> CachedReads {
        match file_system {
            FileSystem::Memory => CachedReads::Always,
            FileSystem::Overlay => CachedReads::Ask,
            FileSystem::Fuse => CachedReads::Never,
            FileSystem::Disk | FileSystem::Settings | FileSystem::Other => CachedReads::NoWait,
        }
    }

    /// Reads into `spans`, which total `length`, if the whole read needs no device.
    ///
    /// # Safety
    ///
    /// As for [`sys::transfer`].
    pub unsafe fn read(
        &self,
        (file, pages): (&fs::File, &Pages),
        spans: &[Span],
        length: usize,
        offset: i64,
    ) -> Option<usize> {
        // SAFETY: the caller's duty.
        let read =
            |manner| unsafe { sys::transfer(file, Direction::Read, spans, offset, manner) }.ok();
        let before_end = || known_size(file).map(|size| size.saturating_sub(offset as usize));
        match self {
            CachedReads::Never => None,
            CachedReads::Always => read(Manner::Plain),
            // A short count means the end of the file, or only the end of what is cached.
            CachedReads::NoWait => {
                read(Manner::NoWait).filter(|&count| count == length || before_end() == Some(count))
            }
            CachedReads::Ask => {
                let are_cached = |length| pages.are_cached(file, offset as usize, length);
                // The range may pass the end of the file.
                let cached = are_cached(length)?
                    || before_end().is_some_and(|rest| {
                        rest == 0 || rest < length && are_cached(rest) == Some(true)
                    });
                cached.then(|| read(Manner::Plain))?
            }
        }
    }
}
