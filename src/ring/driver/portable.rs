//! The driver for systems without io_uring. It serves cached reads, and the workers do the rest.

use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;
use std::time::Duration;

use super::{Driver, Feature};
use crate::error::Result;
use crate::ring::table::Table;
use crate::ring::workers::Workers;
use crate::ring::{Backend, Op, Remote, Ticket};
use crate::sys::{Direction, Doorbell};

pub(super) struct Portable {
    queued: Vec<Ticket>,
    doorbell: Arc<Doorbell>,
    remote: Arc<Remote>,
}

impl Portable {
    pub fn new(doorbell: Arc<Doorbell>, remote: Arc<Remote>) -> Portable {
        Portable { queued: Vec::new(), doorbell, remote }
    }
}

impl Driver for Portable {
    fn backend(&self) -> Backend {
        Backend::Portable
    }

    fn features(&self) -> Vec<Feature> {
        Vec::new()
    }

    fn try_queue(&mut self, chain: &[Ticket], table: &Table) -> bool {
        let &[ticket] = chain else { return false };
        let may_need_no_device = match table.op(ticket) {
            Op::Nop => true,
            Op::Transfer(read) if read.direction == Direction::Read => {
                !read.options.force_async && !read.file.is_direct()
            }
            _ => false,
        };
        if may_need_no_device {
            self.queued.push(ticket);
        }
        may_need_no_device
    }

    fn submit(&mut self, table: &mut Table, workers: &mut Workers) -> Result<()> {
        let mut served = 0;
        for ticket in self.queued.drain(..) {
            let count = match table.op(ticket) {
                Op::Transfer(read) => read.perform_cached().inspect(|_| served += 1),
                _ => Some(0),
            };
            match count {
                Some(count) => table.finish(ticket, count as i32),
                None => workers.queue(&[ticket]),
            }
        }
        self.remote.count_system_calls(served);
        Ok(())
    }

    // Whatever `submit` did not finish is with the workers.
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
