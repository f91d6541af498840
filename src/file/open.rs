//! Opening a file, so that a refusal never costs the file its contents.

use std::fs::{self, FileType};
use std::io::Seek;
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
use std::path::PathBuf;

use super::{Alignment, Descriptor, File};
use crate::error::{Error, Kind, Result};
use crate::sys::{self, Errno};

/// The kernel takes time for each page to tell whether it is cached.
const MAX_ASKED_BYTES: u64 = 64 << 20;

/// Whether to create the file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Creation {
    /// It must exist.
    #[default]
    Never,
    /// Create it if it does not exist.
    IfMissing,
    /// It must not exist.
    New,
}

/// Whether to bypass the page cache.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum DirectIo {
    /// Go through it.
    #[default]
    Off,
    /// As `Preferred`, unless it already has all of a file of modest size.
    UnlessCached,
    /// Bypass it where the file system can.
    Preferred,
    /// Bypass it, or fail.
    Required,
}

/// What a sync makes durable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SyncScope {
    /// The bytes, and what is needed to read them back.
    Data,
    /// The bytes and all metadata.
    All,
}

/// Which file to open, and how.
#[derive(Clone, Debug, Default)]
pub struct Opening {
    /// Where the file is.
    pub path: PathBuf,
    /// What errors call it.
    pub name: String,
    /// Allow reads.
    pub read: bool,
    /// Allow writes.
    pub write: bool,
    /// Make every write go to the end, whatever its offset. Needs `write`.
    pub append: bool,
    /// Whether to create it. Needs `write`.
    pub creation: Creation,
    /// The permissions to create it with, before the umask. By default anyone may read and write.
    pub mode: Option<u32>,
    /// Empty it. Needs `write`.
    pub truncate: bool,
    /// Refuse a symbolic link.
    pub no_follow: bool,
    /// Remove its name, so that it goes when it is closed.
    pub delete_on_close: bool,
    /// Make each write durable by itself.
    pub sync: Option<SyncScope>,
    /// Whether to bypass the page cache.
    pub direct: DirectIo,
}

impl Opening {
    /// Opens the file.
    pub fn open(&self) -> Result<File> {
        let seen = self.look();
        if let Some(metadata) = &seen {
            self.check_type(metadata.file_type())?;
        }
        self.open_seen(seen)
    }

    /// Opens the file, unless it is something other than a regular file or a block device, or a
    /// setting of the kernel's that is to be written.
    pub fn open_unless_special(&self) -> Result<Option<File>> {
        let is_special = |file_type: FileType| !file_type.is_file() && !file_type.is_block_device();
        let seen = self.look();
        let special = seen.as_ref().is_some_and(|found| is_special(found.file_type()));
        let file = (!special).then(|| self.open_seen(seen)).transpose()?;
        Ok(file.filter(|file| !(self.write && file.hold().is_ok_and(|file| file.is_setting()))))
    }

    /// Opening a pipe would wait for its other end, or disturb it. So this comes first.
    fn look(&self) -> Option<fs::Metadata> {
        (self.creation != Creation::New).then(|| fs::metadata(&self.path).ok())?
    }

    fn open_seen(&self, seen: Option<fs::Metadata>) -> Result<File> {
        let file = fs::OpenOptions::new()
            .read(self.read)
            .write(self.write)
            .create(self.creation == Creation::IfMissing)
            .create_new(self.creation == Creation::New)
            .mode(self.mode.unwrap_or(0o666))
            .custom_flags(self.flags())
            .open(&self.path)
            .map_err(|error| self.failed(error))?;
        self.set_up(file, seen).map(File::new).inspect_err(|_| {
            if self.creation == Creation::New {
                // Left behind, it would make the caller's next attempt fail.
                let _ = fs::remove_file(&self.path);
            }
        })
    }

    /// The flags that change what a write does.
    pub(super) fn write_flags(&self) -> i32 {
        let sync = match self.sync {
            None => 0,
            Some(SyncScope::Data) => libc::O_DSYNC,
            Some(SyncScope::All) => libc::O_SYNC,
        };
        if self.append { sync | libc::O_APPEND } else { sync }
    }

    fn flags(&self) -> i32 {
        // As in the JDK, deleting on close refuses a link, whose target would stay.
        let no_follow = if self.no_follow || self.delete_on_close { libc::O_NOFOLLOW } else { 0 };
        self.write_flags() | no_follow | libc::O_NOCTTY
    }

    /// Does the steps that can be refused before those that destroy anything.
    fn set_up(&self, mut file: fs::File, seen: Option<fs::Metadata>) -> Result<Descriptor> {
        let existed = seen.is_some();
        // The name may be another file's by now. To one that is only read, that costs only time.
        let metadata = match seen.filter(|seen| seen.is_file() && !self.write) {
            Some(seen) => seen,
            None => file.metadata().map_err(|error| self.failed(error))?,
        };
        self.check_type(metadata.file_type())?;
        if metadata.file_type().is_char_device() {
            file.rewind().map_err(|_| self.has_no_offsets())?;
        }
        let direct = self.go_direct(&file, metadata.len())?;
        // ext4 sends a file that was truncated to the device as it closes, even if it is new.
        if self.truncate && metadata.is_file() && (existed || metadata.len() > 0) {
            file.set_len(0).map_err(|error| self.failed(error))?;
        }
        if self.delete_on_close {
            fs::remove_file(&self.path).map_err(|error| self.failed(error))?;
        }
        Ok(Descriptor::new(file, self, &metadata, direct))
    }

    fn go_direct(&self, file: &fs::File, size: u64) -> Result<Option<Alignment>> {
        let is_cached = || {
            (1..=MAX_ASKED_BYTES).contains(&size)
                && sys::fs::is_cached(file, 0, size as usize) == Some(true)
        };
        if self.direct == DirectIo::Off || self.direct == DirectIo::UnlessCached && is_cached() {
            return Ok(None);
        }
        if let Some(alignment) = Alignment::of(file) {
            match sys::fs::set_direct(file, true) {
                Ok(()) => return Ok(Some(alignment)),
                Err(Errno::EINVAL) => {}
                Err(errno) => return Err(self.failed(errno)),
            }
        }
        if self.direct != DirectIo::Required {
            return Ok(None);
        }
        Err(Error::new(
            Kind::NoDirectIo { file: self.name.clone() },
            "its file system has no direct I/O for it; RingOption.PREFER_DIRECT falls back to the \
             page cache",
        ))
    }

    fn check_type(&self, file_type: FileType) -> Result<()> {
        if file_type.is_dir() {
            Err(self.failed(Errno::EISDIR))
        } else if file_type.is_fifo() || file_type.is_socket() {
            Err(self.has_no_offsets())
        } else {
            Ok(())
        }
    }

    fn has_no_offsets(&self) -> Error {
        let reason = "a pipe, socket or terminal has no offsets to read or write at";
        Error::file_because(Errno::ESPIPE, &self.name, reason)
    }

    fn failed(&self, error: impl Into<Errno>) -> Error {
        Error::file(error.into(), &self.name)
    }
}
