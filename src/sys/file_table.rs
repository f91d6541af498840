//! An io_uring's table of registered files, which any thread may take a file out of.

use std::os::fd::RawFd;
use std::sync::Mutex;

use super::Errno;
use super::errno::retry;

const IORING_REGISTER_FILES_UPDATE: u32 = 6;

/// C's `io_uring_files_update`.
#[repr(C)]
struct Update {
    index: u32,
    reserved: u32,
    descriptors: *const RawFd,
}

/// A table in which each file sits at the number of its descriptor.
///
/// A file is taken out before its descriptor is closed, so no two files ever want one place.
#[derive(Debug)]
pub struct FileTable {
    /// The ring's descriptor, until the ring is about to close it.
    ring: Mutex<Option<RawFd>>,
}

impl FileTable {
    /// The table that `ring` has registered.
    ///
    /// # Safety
    ///
    /// `ring` must stay open until [`FileTable::retire`].
    pub unsafe fn new(ring: RawFd) -> FileTable {
        FileTable { ring: Mutex::new(Some(ring)) }
    }

    /// Puts a file in. The kernel keeps it open until it is taken out.
    pub fn insert(&self, descriptor: RawFd) -> Result<(), Errno> {
        self.update(descriptor, descriptor)
    }

    /// Takes a file out.
    pub fn remove(&self, descriptor: RawFd) {
        // If this fails, the file stays open until the place is reused or the ring closes.
        let _ = self.update(descriptor, -1);
    }

    /// Stops using the ring.
    pub fn retire(&self) {
        *self.ring.lock().unwrap() = None;
    }

    /// Whether its ring has gone.
    pub fn is_retired(&self) -> bool {
        self.ring.lock().unwrap().is_none()
    }

    fn update(&self, index: RawFd, descriptor: RawFd) -> Result<(), Errno> {
        let guard = self.ring.lock().unwrap();
        let ring = guard.ok_or(Errno::EBADF)?;
        let update = Update { index: index as u32, reserved: 0, descriptors: &descriptor };
        let (call, command) = (libc::SYS_io_uring_register, IORING_REGISTER_FILES_UPDATE);
        // SAFETY: the lock keeps the ring open, and the kernel only reads the update.
        retry(|| unsafe { libc::syscall(call, ring, command, &raw const update, 1u32) }).map(drop)
    }
}
