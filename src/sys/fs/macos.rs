//! File calls on macOS.

use std::fs::File;
use std::os::fd::AsRawFd;

use super::{Advice, Allocation, FileSystem};
use crate::sys::Errno;
use crate::sys::errno::retry;

/// Sets whether `file` bypasses the page cache.
pub fn set_direct(file: &File, direct: bool) -> Result<(), Errno> {
    // SAFETY: the command touches no memory.
    retry(|| unsafe { libc::fcntl(file.as_raw_fd(), libc::F_NOCACHE, i32::from(direct)) }).map(drop)
}

/// macOS does not say what direct I/O needs.
pub fn direct_alignment(_: &File) -> Option<(u32, u32)> {
    None
}

/// None of the special kinds is known here.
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

/// Sends the dirty pages of `file` to the device, which is all that `fsync` does on macOS.
pub fn write_back(file: &File) -> Result<(), Errno> {
    // SAFETY: fsync touches no memory.
    retry(|| unsafe { libc::fsync(file.as_raw_fd()) }).map(drop)
}

/// macOS cannot copy a range inside the kernel.
pub fn copy(_from: (&File, i64), _to: (&File, i64), _length: usize) -> Result<usize, Errno> {
    Err(Errno::ENOSYS)
}

/// macOS does not tell.
pub fn is_cached(_: &File, _offset: usize, _length: usize) -> Option<bool> {
    None
}
