//! The driver for systems without io_uring. It serves cached reads, and the workers do the rest.

use std::mem;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;
use std::time::Duration;

use super::{Driver, Feature};
use crate::error::Result;
use crate::ring::table::Table;
use crate::ring::{Backend, Op, Remote, Ticket};
use crate::sys::{Direction, Doorbell};

pub(super) struct Portable {
    uncounted_reads: usize,
    doorbell: Arc<Doorbell>,
    remote: Arc<Remote>,
}

impl Portable {
    pub fn new(doorbell: Arc<Doorbell>, remote: Arc<Remote>) -> Portable {
        Portable { uncounted_reads: 0, doorbell, remote }
    }
}

impl Driver for Portable {
    fn backend(&self) -> Backend {
        Backend::Portable
    }

    fn features(&self) -> Vec<Feature> {
        Vec::new()
    }

    fn accept(&mut self, chain: &[Ticket], table: &mut Table) -> bool {
        let &[ticket] = chain else { return false };
        let count = match table.op(ticket) {
            Op::Nop => Some(0),
            Op::Transfer(read)
                if read.direction == Direction::Read && !read.options.force_async =>
            {
                read.perform_cached().inspect(|_| self.uncounted_reads += 1)
            }
            _ => None,
        };
        count.inspect(|&count| table.finish(ticket, count as i32)).is_some()
    }

    fn flush(&mut self, _: &mut Table) -> Result<()> {
        self.remote.count_system_calls(mem::take(&mut self.uncounted_reads));
        Ok(())
    }

    // What it accepts is finished at once, so there is nothing to collect or cancel.
    fn collect(&mut self, _: &mut Table) {}

    fn cancel(&mut self, _: Ticket, _: &mut Table) -> Result<()> {
        Ok(())
    }

    fn sleep(&mut self, timeout: Option<Duration>, _: &mut Table) -> Result<()> {
        let rang = self.doorbell.wait(timeout);
        if rang {
            self.doorbell.silence();
        }
        self.remote.count_system_calls(1 + usize::from(rang));
        Ok(())
    }

    fn descriptor(&mut self, _: &mut Table) -> Result<BorrowedFd<'_>> {
        self.doorbell.silence();
        Ok(self.doorbell.as_fd())
    }
}
