//! File calls on macOS.

use std::fs::File;
use std::os::fd::AsRawFd;

use super::{Advice, Allocation, FileSystem};
use crate::sys::Errno;
use crate::sys::errno::retry;

/// Makes `file` bypass the page cache.
pub fn set_direct(file: &File) -> Result<(), Errno> {
    // SAFETY: the command touches no memory.
    retry(|| unsafe { libc::fcntl(file.as_raw_fd(), libc::F_NOCACHE, 1) }).map(drop)
}

/// macOS does not say what direct I/O needs.
pub fn direct_alignment(_: &File) -> Option<(u32, u32)> {
    None
}

/// Neither of the special ones is known here.
pub fn file_system(_: &File) -> FileSystem {
    FileSystem::Other
}

/// macOS cannot reserve a range by its offset, and so answers as a file system without the call.
pub fn allocate(_: &File, _: Allocation, _offset: i64, _length: i64) -> Result<(), Errno> {
    Err(Errno::EOPNOTSUPP)
}

/// Advice binds no one, and macOS has no call to pass it on.
pub fn advise(_: &File, _: Advice, _offset: i64, _length: i64) -> Result<(), Errno> {
    Ok(())
}
