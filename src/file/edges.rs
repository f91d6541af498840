//! Writes the parts of a range that direct I/O cannot, through the page cache.

use std::fs;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::sync::Arc;

use once_cell::sync::OnceCell;

use super::turns::{Turns, Way};
use crate::sys::{self, Errno};

/// What a direct file sets up, on first need, to take writes of any alignment.
#[derive(Debug)]
pub(super) struct Edges {
    device_and_inode: (u64, u64),
    turns: OnceCell<Arc<Turns>>,
    /// The same inode, opened without `O_DIRECT`. Inside is `None` if that was refused.
    cached: OnceCell<Option<fs::File>>,
}

impl Edges {
    pub fn new(file: &fs::Metadata) -> Edges {
        let (turns, cached) = Default::default();
        Edges { device_and_inode: (file.dev(), file.ino()), turns, cached }
    }

    pub fn turns(&self) -> &Arc<Turns> {
        self.turns.get_or_init(|| Turns::of(self.device_and_inode))
    }

    /// Waits for the direct writes in flight, and gives `write` a descriptor that uses the cache.
    /// `flags` are the direct one's other flags. The caller may hold [`Turns::exclusive`] only if
    /// they include `O_APPEND`, and then must.
    pub fn write(
        &self,
        direct: &fs::File,
        flags: i32,
        write: impl FnOnce(&fs::File) -> Result<usize, Errno>,
    ) -> Result<usize, Errno> {
        let reopen = || {
            let mut options = fs::OpenOptions::new();
            options.write(true).custom_flags(flags).open(sys::fs::path_of(direct.as_raw_fd())).ok()
        };
        let turns = self.turns();
        if let Some(cached) = self.cached.get_or_init(reopen) {
            let _turn = turns.take(Way::Cached);
            return write(cached);
        }
        // A file that is open for writing may have a mode that forbids opening it so again. Reads
        // that run meanwhile go through the cache too, which costs them only time.
        let _exclusive = (flags & libc::O_APPEND == 0).then(|| turns.exclusive());
        let _turn = turns.take(Way::Cached);
        sys::fs::set_direct(direct, false)?;
        let written = write(direct);
        sys::fs::set_direct(direct, true).and(written)
    }

    #[inline]
    pub fn have_been_written(&self) -> bool {
        self.cached.get().is_some()
    }

    pub fn close(self) -> Result<(), Errno> {
        self.cached.into_inner().flatten().map_or(Ok(()), sys::fs::close)
    }
}
