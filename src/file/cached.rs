//! Reads that need no device, which cost far less than handing them to another thread.

use std::fs;
use std::sync::{OnceLock, RwLock};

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
    Ask(OnceLock<RwLock<Option<Residency>>>),
}

impl CachedReads {
    pub fn on(file_system: FileSystem) -> CachedReads {
        match file_system {
            FileSystem::Memory => CachedReads::Always,
            FileSystem::Overlay => CachedReads::Ask(OnceLock::new()),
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
        file: &fs::File,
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
            CachedReads::Ask(residency) => {
                let first = || RwLock::new(Residency::new(file, known_size(file).unwrap_or(0)));
                is_cached(residency.get_or_init(first), file, offset as usize, length)
                    .then(|| read(Manner::Plain))?
            }
        }
    }
}

/// Files such as those in /proc have bytes, and a size of 0. So that is no answer.
fn known_size(file: &fs::File) -> Option<usize> {
    file.metadata().ok().map(|metadata| metadata.len() as usize).filter(|&size| size > 0)
}

/// Whether as much of a range as lies in the file is cached.
fn is_cached(
    residency: &RwLock<Option<Residency>>,
    file: &fs::File,
    offset: usize,
    length: usize,
) -> bool {
    match &*residency.read().unwrap() {
        None => return false,
        Some(known) if known.is_cached(offset, length) => return true,
        Some(_) => {}
    }
    // The range may pass the end of the file, or the file may have outgrown its mapping.
    let Some(size) = known_size(file) else { return false };
    let mut residency = residency.write().unwrap();
    if residency.take_if(|known| !known.covers(size)).is_some() {
        *residency = Residency::new(file, size);
    }
    let length = length.min(size.saturating_sub(offset));
    length == 0 || residency.as_ref().is_some_and(|known| known.is_cached(offset, length))
}
