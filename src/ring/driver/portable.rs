//! The driver for systems without io_uring. It leaves all real work to the ring's workers.

use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;
use std::time::Duration;

use super::{Driver, Feature};
use crate::error::Result;
use crate::file::Descriptor;
use crate::ring::table::Table;
use crate::ring::{Backend, Op, Remote, Ticket};
use crate::sys::Doorbell;

pub(super) struct Portable {
    doorbell: Arc<Doorbell>,
    remote: Arc<Remote>,
}

impl Portable {
    pub fn new(doorbell: Arc<Doorbell>, remote: Arc<Remote>) -> Portable {
        Portable { doorbell, remote }
    }
}

impl Driver for Portable {
    fn backend(&self) -> Backend {
        Backend::Portable
    }

    fn features(&self) -> Vec<Feature> {
        Vec::new()
    }

    fn runs_direct_transfers(&self) -> bool {
        false
    }

    fn serves_cached_reads(&self, _: &Descriptor, _batch: usize) -> bool {
        false
    }

    fn accept(&mut self, chain: &[Ticket], table: &mut Table) -> bool {
        let is_nop = matches!(chain, &[ticket] if matches!(table.op(ticket), Op::Nop));
        if is_nop {
            table.finish(chain[0], 0);
        }
        is_nop
    }

    // What it accepts is finished at once, so there is nothing to start, collect or cancel.
    fn flush(&mut self, _: &mut Table) -> Result<()> {
        Ok(())
    }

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
