//! Reads that need no device, which cost far less than handing them to another thread.

use std::fs;
use std::sync::OnceLock;

use crate::sys::fs::FileSystem;
use crate::sys::{self, Direction, Manner, Residency, Span};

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
    Ask(OnceLock<Option<Residency>>),
}

impl CachedReads {
    pub fn of(file: &fs::File) -> CachedReads {
        match sys::fs::file_system(file) {
            FileSystem::Memory => CachedReads::Always,
            FileSystem::Overlay => CachedReads::Ask(OnceLock::new()),
            FileSystem::Other => CachedReads::NoWait,
        }
    }

    /// Reads into `spans`, which total `length`, if the whole read needs no device.
    ///
    /// # Safety
    ///
    /// As for [`sys::transfer`].
    pub unsafe fn read(
        &self,
        file: &fs::File,
        spans: &[Span],
        length: usize,
        offset: i64,
    ) -> Option<usize> {
        // SAFETY: the caller's duty.
        let read =
            |manner| unsafe { sys::transfer(file, Direction::Read, spans, offset, manner) }.ok();
        // Files such as those in /proc have bytes, and a size of 0.
        let before_end = || {
            let size = file
                .metadata()
                .ok()
                .map(|metadata| metadata.len() as usize)
                .filter(|&size| size > 0)?;
            Some(size.saturating_sub(offset as usize))
        };
        match self {
            CachedReads::Never => None,
            CachedReads::Always => read(Manner::Plain),
            // A short count means the end of the file, or only the end of what is cached.
            CachedReads::NoWait => {
                read(Manner::NoWait).filter(|&count| count == length || before_end() == Some(count))
            }
            CachedReads::Ask(residency) => {
                let residency = residency.get_or_init(|| Residency::new(file)).as_ref()?;
                let is_cached = |length| residency.is_cached(offset as usize, length);
                let cached = is_cached(length)
                    || before_end().is_some_and(|left| left < length && is_cached(left));
                cached.then(|| read(Manner::Plain))?
            }
        }
    }
}
