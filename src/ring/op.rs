//! The operations that a ring offers, and how a worker performs each.

use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::{fmt, fs};

use super::Transfer;
use crate::error::{self, refuse};
use crate::file::{Descriptor, File, Opening, SyncScope};
use crate::sys::fs::{Advice, Allocation};
use crate::sys::{Direction, Errno};

/// Where an open request leaves its file, or the error, which says more than a result can.
pub type Opened = Mutex<Option<error::Result<File>>>;

/// Blocking work that gives a count, below 2 GiB.
pub struct Blocking(pub Box<dyn FnOnce() -> Result<usize, Errno> + Send>);

impl fmt::Debug for Blocking {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Blocking")
    }
}

/// One operation. It keeps its file open until it is dropped.
#[derive(Debug)]
pub enum Op {
    /// Does nothing.
    Nop,
    /// Reads or writes.
    Transfer(Transfer),
    /// Makes the writes that have completed durable.
    Sync(Arc<Descriptor>, SyncScope),
    /// Reserves or frees the range at an offset, of a length.
    Allocate(Arc<Descriptor>, Allocation, i64, i64),
    /// Tells the page cache about the range at an offset, of a length.
    Advise(Arc<Descriptor>, Advice, i64, i64),
    /// Opens a file.
    Open(Box<Opening>, Arc<Opened>),
    /// Closes a file.
    Close(Arc<File>),
    /// Moves the file at the first path to the second, replacing any that is there.
    Rename(PathBuf, PathBuf),
    /// Removes a file or an empty directory.
    Delete(PathBuf),
    /// Makes the names in a directory durable.
    SyncDirectory(PathBuf),
    /// Has a worker do what no other operation does.
    Blocking(Blocking),
}

impl Op {
    /// A checked [`Op::Allocate`].
    pub fn allocate(file: &File, how: Allocation, offset: i64, length: i64) -> error::Result<Op> {
        let file = file.hold()?;
        file.check_access(Direction::Write)?;
        file.check_range(offset, length)?;
        if length == 0 {
            refuse!(Argument, "{}: cannot allocate or free a length of 0", file.name());
        }
        Ok(Op::Allocate(file, how, offset, length))
    }

    /// A checked [`Op::Advise`].
    pub fn advise(file: &File, advice: Advice, offset: i64, length: i64) -> error::Result<Op> {
        let file = file.hold()?;
        file.check_range(offset, length)?;
        Ok(Op::Advise(file, advice, offset, length))
    }

    /// The result of full success. Any other cancels the rest of a chain.
    #[inline]
    pub(super) fn full_result(&self) -> i32 {
        match self {
            Op::Transfer(transfer) => transfer.length as i32,
            _ => 0,
        }
    }

    /// Whether its failure could mean that something the user meant to store is not stored.
    #[inline]
    pub(super) fn stores(&self) -> bool {
        match self {
            Op::Transfer(transfer) => transfer.direction == Direction::Write,
            Op::Nop | Op::Advise(..) | Op::Open(..) => false,
            _ => true,
        }
    }

    /// Drops it. If it was the last to hold a closed file, this gives the file.
    #[inline]
    pub(super) fn let_go(self) -> Option<Descriptor> {
        match self {
            Op::Transfer(Transfer { file, .. })
            | Op::Sync(file, _)
            | Op::Allocate(file, ..)
            | Op::Advise(file, ..) => Arc::into_inner(file),
            _ => None,
        }
    }

    /// Does it, blocking, and gives its result.
    pub(super) fn perform(self) -> i32 {
        let counted = |count: Result<usize, Errno>| count.map_or_else(Errno::result, |n| n as i32);
        let outcome = match self {
            Op::Nop => Ok(()),
            Op::Transfer(transfer) => return counted(transfer.perform()),
            Op::Blocking(Blocking(work)) => return counted(work()),
            Op::Sync(file, scope) => file.sync(scope),
            Op::Allocate(file, how, offset, length) => file.allocate(how, offset, length),
            Op::Advise(file, advice, offset, length) => file.advise(advice, offset, length),
            Op::Open(opening, opened) => {
                let mut opened = opened.lock().unwrap();
                opened.insert(opening.open()).as_ref().map(drop).map_err(error::Error::errno)
            }
            Op::Close(file) => file.close_in_background().map_err(|error| error.errno()),
            Op::Rename(from, to) => fs::rename(from, to).map_err(Errno::from),
            Op::Delete(path) => delete(&path),
            Op::SyncDirectory(path) => sync_directory(&path),
        };
        outcome.map_or_else(Errno::result, |()| 0)
    }
}

fn delete(path: &Path) -> Result<(), Errno> {
    let is_directory = fs::symlink_metadata(path)?.is_dir();
    Ok(if is_directory { fs::remove_dir(path) } else { fs::remove_file(path) }?)
}

fn sync_directory(path: &Path) -> Result<(), Errno> {
    let directory = fs::OpenOptions::new().read(true).custom_flags(libc::O_DIRECTORY).open(path)?;
    Ok(directory.sync_all()?)
}
