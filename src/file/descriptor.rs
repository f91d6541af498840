//! An open descriptor: what it allows, and the blocking calls on it.

use std::fs;
use std::io::{Seek, SeekFrom};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::fs::FileTypeExt;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use super::cached::CachedReads;
use super::durability::Durability;
use super::{Alignment, Opening, SyncScope};
use crate::error::{self, Error, refuse};
use crate::sys::fs::{Advice, Allocation};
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
    /// Every write is durable by itself.
    synchronous: bool,
    direct: Option<Alignment>,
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
        file_type: fs::FileType,
        direct: Option<Alignment>,
    ) -> Descriptor {
        // A device is listed on tmpfs, whatever its reads wait for.
        let cached_reads = match direct {
            None if !file_type.is_file() => CachedReads::NoWait,
            None if opening.read => CachedReads::of(&file),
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
            synchronous: opening.sync.is_some(),
            direct,
            durability: Durability::default(),
            truncating: Mutex::default(),
            close_in_background: AtomicBool::new(false),
            cached_reads,
        }
    }

    pub(super) fn close(self) -> Result<(), Errno> {
        #[cfg(target_os = "linux")]
        drop(self.registrations);
        sys::fs::close(self.file)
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

    /// Whether it is a device such as `/dev/zero`.
    pub fn is_character_device(&self) -> bool {
        self.character_device
    }

    /// Whether every write is durable by itself.
    pub fn is_synchronous(&self) -> bool {
        self.synchronous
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

    /// Counts such a write as a failed sync, unless it was only stopped before it began.
    pub fn durable_direct_write_failed(&self, errno: Errno) {
        if !matches!(errno, Errno::ECANCELED | Errno::EINTR | Errno::EAGAIN) {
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

    /// Whether io_uring would hand even a cached read of it to one of the kernel's workers.
    #[inline]
    pub fn hides_its_cache(&self) -> bool {
        matches!(self.cached_reads, CachedReads::Always | CachedReads::Ask(_))
    }

    /// Writes `spans`, and if `durable` returns only once they would survive a power cut.
    ///
    /// # Safety
    ///
    /// As for [`sys::transfer`].
    pub unsafe fn write(&self, spans: &[Span], offset: i64, durable: bool) -> Result<usize, Errno> {
        // SAFETY: the caller's duty.
        let write =
            |manner| unsafe { sys::transfer(&self.file, Direction::Write, spans, offset, manner) };
        let write_durably = || match write(Manner::Durable) {
            Err(Errno::EOPNOTSUPP | Errno::ENOSYS) => {
                let count = write(Manner::Plain)?;
                Ok(self.file.sync_data().map(|()| count)?)
            }
            outcome => outcome,
        };
        self.durability.check()?;
        match (durable, self.is_direct()) {
            (false, _) => write(Manner::Plain),
            (true, true) => {
                write_durably().inspect_err(|&errno| self.durable_direct_write_failed(errno))
            }
            // This is a sync too, and can be handed the error of any earlier write.
            (true, false) => self.durability.run(write_durably),
        }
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
