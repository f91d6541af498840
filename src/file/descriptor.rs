//! An open descriptor: what it allows, and the blocking calls on it, apart from writes and syncs.

use std::fs;
use std::io::{Seek, SeekFrom};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::fs::FileTypeExt;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use super::cached::CachedReads;
use super::durability::Durability;
use super::edges::Edges;
use super::pages::Pages;
use super::{Alignment, Opening};
use crate::error::{self, Error, refuse};
use crate::sys::fs::{Advice, Allocation, FileSystem};
use crate::sys::{self, Direction, Errno, Manner, Span};

/// A descriptor, which closes when dropped.
#[derive(Debug)]
pub struct Descriptor {
    /// Declared before the file, so that it is dropped first.
    #[cfg(target_os = "linux")]
    registrations: super::registrations::Registrations,
    pub(super) file: fs::File,
    serial: u64,
    name: String,
    character_device: bool,
    readable: bool,
    writable: bool,
    /// Any of `O_APPEND`, `O_DSYNC` and `O_SYNC`.
    pub(super) write_flags: i32,
    file_system: FileSystem,
    direct: Option<Alignment>,
    pub(super) edges: Edges,
    pub(super) durability: Durability,
    /// Keeps one truncation from growing what another has just cut.
    truncating: Mutex<()>,
    pub(super) close_in_background: AtomicBool,
    cached_reads: CachedReads,
    pages: Pages,
}

impl Descriptor {
    pub(super) fn new(
        file: fs::File,
        opening: &Opening,
        metadata: &fs::Metadata,
        direct: Option<Alignment>,
    ) -> Descriptor {
        let file_type = metadata.file_type();
        // A device is listed on tmpfs, whatever its reads and writes wait for.
        let file_system =
            if file_type.is_file() { sys::fs::file_system(&file) } else { FileSystem::Other };
        let cached_reads = match direct {
            None if opening.read => CachedReads::on(file_system),
            _ => CachedReads::Never,
        };
        static NEXT_SERIAL: AtomicU64 = AtomicU64::new(1);
        Descriptor {
            #[cfg(target_os = "linux")]
            registrations: super::registrations::Registrations::new(&file),
            file,
            serial: NEXT_SERIAL.fetch_add(1, Relaxed),
            name: opening.name.clone(),
            character_device: file_type.is_char_device(),
            readable: opening.read,
            writable: opening.write,
            write_flags: opening.write_flags(),
            file_system,
            direct,
            edges: Edges::new(metadata),
            durability: Durability::default(),
            truncating: Mutex::default(),
            close_in_background: AtomicBool::new(false),
            cached_reads,
            pages: Pages::default(),
        }
    }

    /// Closes it. Unlike dropping it, this reports a write error that was kept until now.
    pub fn close(self) -> Result<(), Errno> {
        #[cfg(target_os = "linux")]
        drop(self.registrations);
        self.edges.close().and(sys::fs::close(self.file))
    }

    /// Tells it from earlier descriptors of the same number. It is never 0.
    pub fn serial(&self) -> u64 {
        self.serial
    }

    /// Puts the file in a ring's table until the descriptor closes. False if the kernel refused.
    #[cfg(target_os = "linux")]
    pub fn register_with(&self, table: &std::sync::Arc<sys::FileTable>) -> bool {
        self.registrations.add(table)
    }

    /// What errors call the file.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether it bypasses the page cache.
    pub fn is_direct(&self) -> bool {
        self.direct.is_some()
    }

    /// Whether it was opened for a direction.
    #[inline]
    pub fn allows(&self, direction: Direction) -> bool {
        if direction == Direction::Read { self.readable } else { self.writable }
    }

    /// Whether it is one of the kernel's settings, some of which refuse writes at an offset.
    pub(super) fn is_setting(&self) -> bool {
        self.file_system == FileSystem::Settings
    }

    /// Whether it is a device such as `/dev/zero`.
    pub fn is_character_device(&self) -> bool {
        self.character_device
    }

    /// Whether every write is durable by itself.
    pub fn is_synchronous(&self) -> bool {
        self.write_flags & (libc::O_SYNC | libc::O_DSYNC) != 0
    }

    /// Whether every write goes to the end.
    pub fn appends(&self) -> bool {
        self.write_flags & libc::O_APPEND != 0
    }

    /// Whether a write is as a rule no more than a copy into the page cache.
    pub fn absorbs_writes(&self) -> bool {
        let local =
            matches!(self.file_system, FileSystem::Disk | FileSystem::Memory | FileSystem::Overlay);
        local && !self.is_direct() && !self.is_synchronous()
    }

    /// What it needs aligned, if it bypasses the page cache.
    #[inline]
    pub fn direct(&self) -> Option<Alignment> {
        self.direct
    }

    /// The multiples that its requests must keep to.
    pub fn alignment(&self) -> Alignment {
        self.direct.unwrap_or(Alignment::ANY)
    }

    /// Refuses a direction that the file was not opened for.
    #[inline]
    pub fn check_access(&self, direction: Direction) -> error::Result<()> {
        match direction {
            Direction::Read if !self.readable => {
                refuse!(NotReadable, "{} was opened without READ", self.name)
            }
            Direction::Write if !self.writable => {
                refuse!(NotWritable, "{} was opened without WRITE", self.name)
            }
            _ => Ok(()),
        }
    }

    /// Refuses a range that no file has. To the kernel, offset -1 means the file position.
    #[inline]
    pub fn check_range(&self, offset: i64, length: i64) -> error::Result<()> {
        if offset < 0 {
            refuse!(Argument, "{}: offset {offset} is negative", self.name);
        }
        if length < 0 {
            refuse!(Argument, "{}: length {length} is negative", self.name);
        }
        if offset.checked_add(length).is_none() {
            refuse!(
                Argument,
                "{}: {length} bytes at offset {offset} pass the largest offset",
                self.name
            );
        }
        Ok(())
    }

    /// Refuses a transfer that breaks the rules of direct I/O.
    #[inline]
    pub fn check_alignment(
        &self,
        direction: Direction,
        spans: &[Span],
        offset: i64,
    ) -> error::Result<()> {
        let Some(alignment) = self.direct else { return Ok(()) };
        alignment.check(offset, spans, || match direction {
            Direction::Read => format!("direct read of {}", self.name),
            Direction::Write => format!("direct write to {}", self.name),
        })
    }

    /// Whether the last request to let go of it should leave the closing to a worker.
    pub fn closes_in_background(&self) -> bool {
        self.close_in_background.load(Relaxed)
    }

    /// The size in bytes of the file or block device.
    pub fn size(&self) -> error::Result<u64> {
        let end = || (&self.file).seek(SeekFrom::End(0));
        let size = match self.file_system {
            // This is quicker, and nothing uses the descriptor's position.
            FileSystem::Disk => end(),
            _ => self.file.metadata().and_then(|metadata| {
                if metadata.file_type().is_block_device() { end() } else { Ok(metadata.len()) }
            }),
        };
        size.map_err(|error| Error::file(error.into(), &self.name))
    }

    /// Cuts the file to `size` bytes, if it is longer.
    pub fn truncate(&self, size: i64) -> error::Result<()> {
        if size < 0 {
            refuse!(Argument, "{}: size {size} is negative", self.name);
        }
        self.check_access(Direction::Write)?;
        let _alone = self.truncating.lock().unwrap();
        if self.size()? > size as u64 {
            self.file
                .set_len(size as u64)
                .map_err(|error| Error::file(error.into(), &self.name))?;
        }
        Ok(())
    }

    /// Reads into `spans`.
    ///
    /// # Safety
    ///
    /// As for [`sys::transfer`].
    #[inline]
    pub unsafe fn read(&self, spans: &[Span], offset: i64) -> Result<usize, Errno> {
        // SAFETY: the caller's duty.
        unsafe { sys::transfer(&self.file, Direction::Read, spans, offset, Manner::Plain) }
    }

    /// Reads into `spans`, which total `length`, if the whole read needs no device.
    ///
    /// # Safety
    ///
    /// As for [`sys::transfer`].
    pub unsafe fn read_cached(&self, spans: &[Span], length: usize, offset: i64) -> Option<usize> {
        // SAFETY: the caller's duty.
        unsafe { self.cached_reads.read((&self.file, &self.pages), spans, length, offset) }
    }

    /// Whether a read at `offset` is known to need the device. Unlike trying it, this starts nothing.
    pub fn is_uncached(&self, offset: i64) -> bool {
        self.file_system == FileSystem::Disk
            && sys::fs::is_cached(&self.file, offset as usize, 1) == Some(false)
    }

    /// Whether all of a range is in the page cache, if the kernel tells this user.
    pub fn is_cached(&self, offset: i64, length: i64) -> error::Result<Option<bool>> {
        self.check_range(offset, length)?;
        let (offset, length) = (offset as usize, length as usize);
        let quick = match self.file_system {
            _ if length == 0 => Some(true),
            // Its pages belong to a file in one of its layers, which only a mapping reaches.
            FileSystem::Overlay => None,
            _ => sys::fs::is_cached(&self.file, offset, length),
        };
        Ok(quick.or_else(|| self.pages.are_cached(&self.file, offset, length)))
    }

    /// Whether io_uring would hand even a cached read of it to one of the kernel's workers.
    #[inline]
    pub fn hides_its_cache(&self) -> bool {
        matches!(self.cached_reads, CachedReads::Always | CachedReads::Ask)
    }

    /// Whether io_uring would wait for it inside submit. It takes a file that can be polled for one
    /// that never blocks.
    #[inline]
    pub fn stalls_submit(&self) -> bool {
        self.file_system == FileSystem::Fuse
    }

    /// Copies up to `length` bytes at `offset` to another file, inside the kernel.
    pub fn copy_to(
        &self,
        offset: i64,
        target: &Descriptor,
        target_offset: i64,
        length: usize,
    ) -> Result<usize, Errno> {
        sys::fs::copy((&self.file, offset), (&target.file, target_offset), length)
    }

    /// Makes the descriptor `target` name this file.
    ///
    /// # Safety
    ///
    /// As for [`sys::fs::duplicate_onto`].
    pub unsafe fn duplicate_onto(&self, target: RawFd) -> Result<(), Errno> {
        // SAFETY: the caller's duty.
        unsafe { sys::fs::duplicate_onto(&self.file, target) }
    }

    /// Reserves or frees a range.
    pub fn allocate(&self, how: Allocation, offset: i64, length: i64) -> Result<(), Errno> {
        sys::fs::allocate(&self.file, how, offset, length)
    }

    /// Tells the page cache about a range.
    pub fn advise(&self, advice: Advice, offset: i64, length: i64) -> Result<(), Errno> {
        sys::fs::advise(&self.file, advice, offset, length)
    }
}

impl AsRawFd for Descriptor {
    fn as_raw_fd(&self) -> RawFd {
        self.file.as_raw_fd()
    }
}
