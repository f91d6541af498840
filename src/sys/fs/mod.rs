//! The calls on an open file that `std::fs` lacks.

use std::fs::File;
use std::os::fd::{AsRawFd, IntoRawFd, RawFd};
use std::path::PathBuf;

use super::Errno;
use super::errno::retry;

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
mod system;

pub use system::{
    advise, allocate, copy, direct_alignment, file_system, is_cached, set_direct, write_back,
};

/// The kinds of file system that need reading or writing in a way of their own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileSystem {
    /// tmpfs.
    Memory,
    /// overlayfs, which holds a container's own files.
    Overlay,
    /// ext4, XFS, btrfs or F2FS, where a write to the page cache asks no server.
    Disk,
    /// FUSE, which virtiofs and the mounts of object stores are built on.
    Fuse,
    /// procfs, sysfs and their like, whose files are the kernel's settings.
    Settings,
    /// Any other.
    Other,
}

/// What to do to a range of a file's space.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Allocation {
    /// Reserve it, and grow the file to cover it.
    Extend,
    /// Reserve it, and leave the file's size alone.
    KeepSize,
    /// Free it, so that it reads as zeros.
    PunchHole,
}

/// How a range of a file is going to be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Advice {
    /// In no particular way.
    Normal,
    /// From start to end.
    Sequential,
    /// At scattered places.
    Random,
    /// Soon.
    WillNeed,
    /// Not soon.
    DontNeed,
    /// Only once.
    NoReuse,
}

/// Closes `file`. Unlike dropping it, this reports a write error that was kept until now.
pub fn close(file: File) -> Result<(), Errno> {
    // SAFETY: the descriptor is ours, and is never used again.
    if unsafe { libc::close(file.into_raw_fd()) } == 0 {
        return Ok(());
    }
    match std::io::Error::last_os_error().into() {
        // The descriptor is closed all the same.
        Errno::EINTR => Ok(()),
        errno => Err(errno),
    }
}

/// A path that opens the same file, even once that is renamed or deleted.
pub fn path_of(descriptor: RawFd) -> PathBuf {
    let directory = if cfg!(target_os = "linux") { "/proc/self/fd" } else { "/dev/fd" };
    format!("{directory}/{descriptor}").into()
}

/// Makes the descriptor `target` a duplicate of `file`, in place of what it names.
///
/// # Safety
///
/// `target` must be open, and its owner must want this.
pub unsafe fn duplicate_onto(file: &File, target: RawFd) -> Result<(), Errno> {
    // SAFETY: no memory is touched, and the caller vouches for the target.
    unsafe {
        #[cfg(target_os = "linux")]
        retry(|| libc::dup3(file.as_raw_fd(), target, libc::O_CLOEXEC))?;
        #[cfg(not(target_os = "linux"))]
        retry(|| libc::dup2(file.as_raw_fd(), target))?;
    }
    Ok(())
}

/// The block size of the file system that `file` is on, or zero if that does not say.
pub fn block_size(file: &File) -> usize {
    // SAFETY: all zeros are a valid statvfs, which outlives the call, and stays so if that fails.
    unsafe {
        let mut answer: libc::statvfs = std::mem::zeroed();
        libc::fstatvfs(file.as_raw_fd(), &mut answer);
        answer.f_frsize as usize
    }
}
