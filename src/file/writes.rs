//! The blocking writes and syncs of a descriptor.

use std::fs;

use super::durability::Harm;
use super::turns::Way;
use super::{Alignment, Descriptor, SyncScope, Turn};
use crate::sys::{self, Direction, Errno, Manner, Span};

impl Descriptor {
    /// Fails once a sync has failed, since what was written before it may be gone.
    pub fn check_durability(&self) -> Result<(), Errno> {
        self.durability.check()
    }

    /// Whether a durable write could be handed the error of an earlier one, as a sync can.
    #[inline]
    pub fn may_have_dirty_pages(&self) -> bool {
        !self.is_direct() || (self.edges.have_been_written() && !self.is_synchronous())
    }

    /// Counts such a write as a failed sync, unless it can have cost no other write its bytes.
    pub fn durable_direct_write_failed(&self, errno: Errno, by_channel: bool) {
        if Harm::of_write(errno, by_channel) == Harm::Lasting {
            self.durability.record(errno);
        }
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
            match self.direct() {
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
        if self.appends() || !self.direct()?.admits_all(offset, spans) {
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
        match (durable, direct && !self.may_have_dirty_pages()) {
            (false, _) => write(Manner::Plain),
            (true, true) => write_durably()
                .inspect_err(|&errno| self.durable_direct_write_failed(errno, by_channel)),
            // This is a sync too, and can be handed the error of any earlier write.
            (true, false) => {
                self.durability.run_judged(write_durably, |errno| Harm::of_write(errno, by_channel))
            }
        }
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
}
