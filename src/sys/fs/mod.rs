//! The calls on an open file that `std::fs` lacks.

use std::fs::File;
use std::os::fd::IntoRawFd;

use super::Errno;

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
mod system;

pub use system::{advise, allocate, direct_alignment, file_system, set_direct};

/// The file systems that need reading in a way of their own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileSystem {
    /// tmpfs.
    Memory,
    /// overlayfs, which holds a container's own files.
    Overlay,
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
