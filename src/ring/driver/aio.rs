//! The portable driver, with direct transfers on Linux's older asynchronous I/O.
//!
//! A worker for each of them reaches half the rate. This is only for a ring whose owner is a loop:
//! queues are scarce and slow to close, and the owner must retry what ends with `EAGAIN`.

use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::sync::Arc;
use std::time::Duration;

use super::portable::Portable;
use super::{Driver, Feature};
use crate::error::Result;
use crate::file::Descriptor;
use crate::ring::table::Table;
use crate::ring::{Backend, Op, Remote, Ticket};
use crate::sys::aio::{Context, Event, Request};
use crate::sys::{Doorbell, Errno};

/// The device starts on this many requests while the kernel prepares the next.
const PART: usize = 16;

pub(super) struct Aio {
    context: Context,
    portable: Portable,
    doorbell: Arc<Doorbell>,
    remote: Arc<Remote>,
    queued: Vec<Ticket>,
    running: usize,
    events: Box<[Event]>,
}

impl Aio {
    /// Sets a queue up. It makes each of the system calls, as a filter may block any one.
    pub fn new(depth: usize, doorbell: &Arc<Doorbell>, remote: &Arc<Remote>) -> Option<Aio> {
        let context = Context::new(depth).ok()?;
        // SAFETY: there is no request.
        unsafe { context.submit(&mut []) }.and(context.collect(&mut [])).ok()?;
        Some(Aio {
            context,
            portable: Portable::new(doorbell.clone(), remote.clone()),
            doorbell: doorbell.clone(),
            remote: remote.clone(),
            queued: Vec::new(),
            running: 0,
            events: vec![Event::default(); depth].into(),
        })
    }

    fn request(&self, ticket: Ticket, table: &Table) -> Request {
        let Op::Transfer(transfer) = table.op(ticket) else { unreachable!("it takes no other") };
        let place = (transfer.file.as_raw_fd(), transfer.offset);
        let (durable, doorbell) = (transfer.options.durable, self.doorbell.as_fd());
        Request::new(ticket.0, place, transfer.direction, transfer.spans(), durable, doorbell)
    }
}

impl Driver for Aio {
    fn backend(&self) -> Backend {
        Backend::Portable
    }

    fn features(&self) -> Vec<Feature> {
        Vec::new()
    }

    fn runs_direct_transfers(&self) -> bool {
        true
    }

    fn serves_cached_reads(&self, _: &Descriptor, _batch: usize) -> bool {
        false
    }

    fn accept(&mut self, chain: &[Ticket], table: &mut Table) -> bool {
        let suits = |op: &Op| matches!(op, Op::Transfer(it) if it.planned && it.file.is_direct());
        match chain {
            &[ticket] if suits(table.op(ticket)) => self.queued.push(ticket),
            _ => return self.portable.accept(chain, table),
        }
        true
    }

    fn flush(&mut self, table: &mut Table) -> Result<()> {
        let mut rest = self.queued.as_slice();
        while let [first, ..] = *rest {
            let part = rest.iter().take(PART).map(|&ticket| self.request(ticket, table));
            // SAFETY: the table keeps each descriptor and list of spans until its request ends,
            // and the transfer's maker vouched for the spans until then.
            let started =
                unsafe { self.context.submit(&mut part.collect::<Vec<_>>()) }.unwrap_or(0);
            self.remote.count_system_calls(1);
            if started == 0 {
                // Its file system cannot promise not to block, say. A worker finds any true cause.
                table.finish(first, Errno::EAGAIN.result());
            }
            self.running += started;
            rest = &rest[started.max(1)..];
        }
        self.queued.clear();
        Ok(())
    }

    fn collect(&mut self, table: &mut Table) {
        if self.running == 0 {
            return;
        }
        self.remote.count_system_calls(1);
        // The same call worked at set-up.
        for event in self.context.collect(&mut self.events).unwrap_or_default() {
            let ticket = Ticket(event.data);
            let result = match Errno::of(event.result as i32) {
                Some(Errno::EOPNOTSUPP) => Errno::EAGAIN.result(),
                _ => event.result as i32,
            };
            if let Op::Transfer(transfer) = table.op(ticket) {
                transfer.conclude(result);
            }
            self.running -= 1;
            table.finish(ticket, result);
        }
    }

    // No file system can cancel a direct transfer.
    fn cancel(&mut self, _: Ticket, _: &mut Table) -> Result<()> {
        Ok(())
    }

    fn sleep(&mut self, timeout: Option<Duration>, table: &mut Table) -> Result<()> {
        self.portable.sleep(timeout, table)
    }

    fn descriptor(&mut self, table: &mut Table) -> Result<BorrowedFd<'_>> {
        self.portable.descriptor(table)
    }
}
