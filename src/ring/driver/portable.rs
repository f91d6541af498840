//! The driver for systems without io_uring. It leaves all real work to the ring's workers.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, RawFd};
use std::sync::Arc;
use std::time::Duration;

use super::poller::Poller;
use super::{Driver, Feature};
use crate::error::{Error, Result};
use crate::file::Descriptor;
use crate::ring::table::Table;
use crate::ring::{Backend, Op, Remote, Ticket};
use crate::sys::Doorbell;

pub(super) struct Portable {
    doorbell: Arc<Doorbell>,
    remote: Arc<Remote>,
    /// From the first subscription on.
    poller: Option<Poller>,
}

impl Portable {
    pub fn new(doorbell: Arc<Doorbell>, remote: Arc<Remote>) -> Portable {
        Portable { doorbell, remote, poller: None }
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

    fn subscribe(&mut self, descriptor: RawFd, key: u32) -> Result<()> {
        let poller = match &self.poller {
            Some(poller) => poller,
            None => self.poller.insert(Poller::new(&self.doorbell).map_err(failed)?),
        };
        poller.add(descriptor, key).map_err(failed)
    }

    fn unsubscribe(&mut self, descriptor: RawFd, _: &mut Table) -> Result<()> {
        self.poller.as_ref().map_or(Ok(()), |poller| poller.remove(descriptor).map_err(failed))
    }

    fn look_for_signals(&mut self, about_to_sleep: bool, table: &mut Table) -> Result<()> {
        if about_to_sleep || self.poller.is_none() {
            return Ok(());
        }
        self.sleep(Some(Duration::ZERO), table)
    }

    fn sleep(&mut self, timeout: Option<Duration>, table: &mut Table) -> Result<()> {
        let rang = match &mut self.poller {
            Some(poller) => poller.wait(timeout, &mut table.signals).map_err(failed)?,
            None => self.doorbell.wait(timeout),
        };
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

fn failed(error: io::Error) -> Error {
    Error::os(error.into(), "cannot watch sockets")
}
