//! An open descriptor: what it allows, and the blocking calls on it.

use std::fs;
use std::io::{Seek, SeekFrom};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::fs::FileTypeExt;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use super::cached::CachedReads;
use super::durability::{Durability, Harm};
use super::edges::Edges;
use super::turns::Way;
use super::{Alignment, Opening, SyncScope, Turn};
use crate::error::{self, Error, refuse};
use crate::sys::fs::{Advice, Allocation, FileSystem};
use crate::sys::{self, Direction, Errno, Manner, Span};

/// A descriptor, which closes when dropped.
#[derive(Debug)]
pub struct Descriptor {
    /// Declared before the file, so that it is dropped first.
    #[cfg(target_os = "linux")]
    registrations: super::registrations::Registrations,
    file: fs::File,
    serial: u64,
    name: String,
    character_device: bool,
    readable: bool,
    writable: bool,
    /// Any of `O_APPEND`, `O_DSYNC` and `O_SYNC`.
    write_flags: i32,
    file_system: FileSystem,
    direct: Option<Alignment>,
    edges: Edges,
    durability: Durability,
    /// Keeps one truncation from growing what another has just cut.
    truncating: Mutex<()>,
    pub(super) close_in_background: AtomicBool,
    cached_reads: CachedReads,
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
    pub fn is_setting(&self) -> bool {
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

    /// Fails once a sync has failed, since what was written before it may be gone.
    pub fn check_durability(&self) -> Result<(), Errno> {
        self.durability.check()
    }

    /// Counts such a write as a failed sync, unless it can have cost no other write its bytes.
    pub fn durable_direct_write_failed(&self, errno: Errno, by_channel: bool) {
        if Harm::of_write(errno, by_channel) == Harm::Lasting {
            self.durability.record(errno);
        }
    }

    /// Whether the last request to let go of it should leave the closing to a worker.
    pub fn closes_in_background(&self) -> bool {
        self.close_in_background.load(Relaxed)
    }

    /// The size in bytes of the file or block device.
    pub fn size(&self) -> error::Result<u64> {
        let size = self.file.metadata().and_then(|metadata| {
            if metadata.file_type().is_block_device() {
                (&self.file).seek(SeekFrom::End(0))
            } else {
                Ok(metadata.len())
            }
        });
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
        unsafe { self.cached_reads.read(&self.file, spans, length, offset) }
    }

    /// Whether a read at `offset` is known to need the device. Unlike trying it, this starts nothing.
    pub fn is_uncached(&self, offset: i64) -> bool {
        self.file_system == FileSystem::Disk
            && sys::fs::is_cached(&self.file, offset) == Some(false)
    }

    /// Whether io_uring would hand even a cached read of it to one of the kernel's workers.
    #[inline]
    pub fn hides_its_cache(&self) -> bool {
        matches!(self.cached_reads, CachedReads::Always | CachedReads::Ask(_))
    }

    /// Whether io_uring would wait for it inside submit. It takes a file that can be polled for one
    /// that never blocks.
    #[inline]
    pub fn stalls_submit(&self) -> bool {
        self.file_system == FileSystem::Fuse
    }

    /// Writes `spans`, and if `durable` returns only once they would survive a power cut.
    ///
    /// # Safety
    ///
    /// As for [`sys::transfer`].
    pub unsafe fn write(&self, spans: &[Span], offset: i64, durable: bool) -> Result<usize, Errno> {
        // SAFETY: the caller's duty.
        unsafe { self.write_to(&self.file, self.is_direct(), spans, offset, durable, false) }
    }

    /// Writes `spans`, through the page cache if they break the rules of direct I/O.
    ///
    /// # Safety
    ///
    /// As for [`sys::transfer`].
    #[inline(always)]
    pub unsafe fn write_anywhere(&self, spans: &[Span], offset: i64) -> Result<usize, Errno> {
        // SAFETY: the caller's duty.
        unsafe {
            match self.direct {
                None => {
                    self.write_to(&self.file, false, spans, offset, self.is_synchronous(), true)
                }
                Some(alignment) => self.write_either_way(alignment, spans, offset),
            }
        }
    }

    /// # Safety
    ///
    /// As for [`sys::transfer`].
    unsafe fn write_either_way(
        &self,
        alignment: Alignment,
        spans: &[Span],
        offset: i64,
    ) -> Result<usize, Errno> {
        // SAFETY: the caller's duty.
        let write = |file: &fs::File, direct| unsafe {
            self.write_to(file, direct, spans, offset, self.is_synchronous(), true)
        };
        let turns = self.edges.turns();
        // The end must stay where it is between the check and the write.
        let exclusive = self.appends().then(|| turns.exclusive());
        let start = match exclusive {
            Some(_) => self.size().map_err(|error| error.errno())? as i64,
            None => offset,
        };
        if alignment.admits_all(start, spans) {
            let _turn = turns.take(Way::Direct);
            match write(&self.file, true) {
                // Another process has moved the end.
                Err(Errno::EINVAL) if self.appends() => {}
                outcome => return outcome,
            }
        }
        self.edges.write(&self.file, self.write_flags, |cached| write(cached, false))
    }

    /// Leave to give the kernel a direct write, if [`Descriptor::write_anywhere`] would make the
    /// same one, and at once.
    pub fn try_direct_write(&self, spans: &[Span], offset: i64) -> Option<Turn> {
        if self.appends() || !self.direct?.admits_all(offset, spans) {
            return None;
        }
        self.check_durability().ok()?;
        self.edges.turns().try_take(Way::Direct)
    }

    /// # Safety
    ///
    /// As for [`sys::transfer`].
    #[inline(always)]
    unsafe fn write_to(
        &self,
        file: &fs::File,
        direct: bool,
        spans: &[Span],
        offset: i64,
        durable: bool,
        by_channel: bool,
    ) -> Result<usize, Errno> {
        // SAFETY: the caller's duty.
        let write =
            |manner| unsafe { sys::transfer(file, Direction::Write, spans, offset, manner) };
        let write_durably = || match write(Manner::Durable) {
            Err(Errno::EOPNOTSUPP | Errno::ENOSYS) => {
                let count = write(Manner::Plain)?;
                Ok(file.sync_data().map(|()| count)?)
            }
            outcome => outcome,
        };
        self.durability.check()?;
        match (durable, direct) {
            (false, _) => write(Manner::Plain),
            (true, true) => write_durably()
                .inspect_err(|&errno| self.durable_direct_write_failed(errno, by_channel)),
            // This is a sync too, and can be handed the error of any earlier write.
            (true, false) => {
                self.durability.run_judged(write_durably, |errno| Harm::of_write(errno, by_channel))
            }
        }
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

    /// Sends the dirty pages to the device. Like a sync, it can be handed any earlier write's error.
    pub fn write_back(&self) -> Result<(), Errno> {
        self.durability.run(|| sys::fs::write_back(&self.file))
    }

    /// Makes the writes that have completed durable.
    pub fn sync(&self, scope: SyncScope) -> Result<(), Errno> {
        self.durability.run(|| match scope {
            SyncScope::Data => Ok(self.file.sync_data()?),
            SyncScope::All => Ok(self.file.sync_all()?),
        })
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
