//! The io_uring driver, for Linux 5.15 and later.

mod entry;
mod hot_files;
mod set_up;

use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::sync::Arc;
use std::time::Duration;
use std::{io, mem, thread};

use io_uring::types::{Fd, SubmitArgs, Timespec};
use io_uring::{IoUring, cqueue, opcode, squeue};

use self::hot_files::HotFiles;
use self::set_up::{TaskWork, set_up};
use super::{Driver, Feature};
use crate::error::{Error, Result};
use crate::file::Descriptor;
use crate::ring::table::Table;
use crate::ring::{Backend, Config, Op, Remote, Ticket};
use crate::sys::{Doorbell, Errno};

// The user data of the driver's own entries, which no ticket reaches.
const DOORBELL: u64 = u64::MAX;
const CANCEL: u64 = u64::MAX - 1;

/// Entering the kernel's ring costs about 400 ns more than a plain read, which a batch must share.
const MIN_CACHED_BATCH: usize = 5;
/// A device that has run dry is given this many direct requests at once, and not kept waiting
/// while the kernel prepares a large batch. Each later part doubles what it has.
const FIRST_PART: usize = 4;
/// How often to wait a millisecond for a kernel that has no memory for a request.
const MAX_PAUSES: usize = 100;

pub(super) struct Uring {
    ring: IoUring,
    task_work: TaskWork,
    /// The cap on the kernel's workers, until the first request. It belongs to threads, not rings,
    /// so a ring that is only opened must not set it.
    unset_cap: Option<u32>,
    hot_files: HotFiles,
    /// Direct transfers in the submission queue, and submitted but unfinished.
    direct_queued: usize,
    direct_running: usize,
    /// The places in the submission queue of steps that follow another, and how many places the
    /// kernel has taken since the queue was last empty.
    later_steps: Vec<usize>,
    taken: usize,
    doorbell: Arc<Doorbell>,
    /// Whether the kernel turns the doorbell's rings into completions.
    listening: bool,
    remote: Arc<Remote>,
}

impl Uring {
    /// Sets a ring up. It makes each of the three system calls, as a filter may block any one.
    pub fn new(
        config: &Config,
        doorbell: Arc<Doorbell>,
        remote: Arc<Remote>,
    ) -> std::result::Result<Uring, Errno> {
        let (ring, task_work) = set_up(config)?;
        // This is the newest feature (5.15) that the driver cannot do without. Zeros only ask.
        ring.submitter().register_iowq_max_workers(&mut [0; 2])?;
        ring.submit()?;
        Ok(Uring {
            ring,
            task_work,
            unset_cap: Some(config.max_workers as u32),
            hot_files: HotFiles::default(),
            direct_queued: 0,
            direct_running: 0,
            later_steps: Vec::new(),
            taken: 0,
            doorbell,
            listening: false,
            remote,
        })
    }

    /// Counts a call to `io_uring_enter`, and gives its error if that may last.
    fn entered(&self, outcome: io::Result<usize>) -> Result<()> {
        self.remote.count_system_calls(1);
        match outcome.map_err(Errno::from) {
            // EBUSY asks for completions to be collected, which every caller does next.
            Ok(_) | Err(Errno::EINTR | Errno::ETIME | Errno::EBUSY) => Ok(()),
            Err(errno) => Err(Error::os(errno, "io_uring_enter")),
        }
    }

    /// A kernel that runs out of memory may stop within a chain, and would start the rest as if
    /// nothing came before it. Entries cannot be taken back, so then none is ever submitted again.
    fn check_chain_is_whole(&self) -> Result<()> {
        if self.later_steps.contains(&self.taken) {
            return Err(Error::os(Errno::ENOMEM, "the kernel took only part of a chain"));
        }
        Ok(())
    }

    /// Submits one of the driver's own entries, which point to no memory.
    fn submit_own(&mut self, entry: squeue::Entry, table: &mut Table) -> Result<()> {
        self.flush(table)?;
        // SAFETY: the entry points to no memory.
        unsafe { self.ring.submission().push(&entry) }.expect("the queue is empty");
        self.flush(table)
    }

    /// Makes sure that the doorbell ends a sleep. False if that took a call, which may have
    /// gathered what the caller would sleep for.
    fn listen(&mut self, table: &mut Table) -> Result<bool> {
        if self.listening {
            return Ok(true);
        }
        self.flush(table)?;
        self.listening = true;
        let bell = Fd(self.doorbell.as_fd().as_raw_fd());
        let poll = opcode::PollAdd::new(bell, libc::POLLIN as u32).multi(true);
        self.submit_own(poll.build().user_data(DOORBELL), table)?;
        Ok(false)
    }

    fn empty_completion_queue(&mut self, table: &mut Table) {
        for completion in self.ring.completion() {
            match completion.user_data() {
                DOORBELL => self.listening = cqueue::more(completion.flags()),
                CANCEL => {}
                ticket => {
                    let ticket = Ticket(ticket);
                    if let Op::Transfer(transfer) = table.op(ticket) {
                        self.direct_running -= usize::from(transfer.file.is_direct());
                        transfer.conclude(completion.result());
                    }
                    table.finish(ticket, completion.result());
                }
            }
        }
    }

    /// Whether the kernel has completions that it will post only when entered.
    fn is_holding_back(&mut self) -> bool {
        let queue = self.ring.submission();
        queue.taskrun() || queue.cq_overflow()
    }
}

impl Driver for Uring {
    fn backend(&self) -> Backend {
        Backend::IoUring
    }

    fn features(&self) -> Vec<Feature> {
        let feature = |name, since, present| Feature { name, since, present };
        vec![
            feature(
                "completions kept on overflow (NODROP)",
                "5.5",
                self.ring.params().is_feature_nodrop(),
            ),
            feature(
                "waits with a timeout (EXT_ARG)",
                "5.11",
                self.ring.params().is_feature_ext_arg(),
            ),
            feature(
                "completions without interrupts (COOP_TASKRUN)",
                "5.19",
                self.task_work != TaskWork::Interrupting,
            ),
        ]
    }

    fn runs_direct_transfers(&self) -> bool {
        true
    }

    fn serves_cached_reads(&self, file: &Descriptor, batch: usize) -> bool {
        batch >= MIN_CACHED_BATCH && !file.hides_its_cache()
    }

    fn accept(&mut self, chain: &[Ticket], table: &mut Table) -> bool {
        // SAFETY: no other view of the queue exists while the driver is borrowed mutably.
        let mut queue = unsafe { self.ring.submission_shared() };
        // The kernel would end a chain where a submission ends.
        let fits = chain.len() <= queue.capacity() - queue.len();
        if !fits || !chain.iter().all(|&ticket| entry::suits_kernel(table.op(ticket))) {
            return false;
        }
        if let Some(cap) = self.unset_cap.take() {
            // The same call worked at set-up.
            let _ = self.ring.submitter().register_iowq_max_workers(&mut [cap; 2]);
        }
        for (step, &ticket) in chain.iter().enumerate() {
            let mut entry = match table.op(ticket) {
                Op::Transfer(transfer) => {
                    self.direct_queued += usize::from(transfer.file.is_direct());
                    // Whoever closes a registered file takes it out, which only the owner of a
                    // deferring ring may do.
                    let registered = self.task_work != TaskWork::Deferred
                        && self.hot_files.is_registered(&transfer.file, &self.ring);
                    entry::for_transfer(transfer, registered)
                }
                _ => opcode::Nop::new().build(),
            };
            if step + 1 < chain.len() {
                entry = entry.flags(squeue::Flags::IO_LINK);
            }
            if step > 0 {
                self.later_steps.push(self.taken + queue.len());
            }
            // SAFETY: the table keeps the descriptor and the list of spans until this entry's
            // completion, and the transfer's maker vouched for the spans until then.
            unsafe { queue.push(&entry.user_data(ticket.0)) }.expect("the chain fits");
        }
        drop(queue);
        if self.direct_queued >= self.direct_running.max(FIRST_PART) {
            // The flush that ends the batch will meet a lasting error again.
            let _ = self.flush(table);
        }
        true
    }

    fn flush(&mut self, table: &mut Table) -> Result<()> {
        self.direct_running += mem::take(&mut self.direct_queued);
        let mut pauses = 0;
        while !self.ring.submission().is_empty() {
            self.check_chain_is_whole()?;
            let outcome = self.ring.submit();
            self.taken += outcome.as_ref().unwrap_or(&0);
            match self.entered(outcome) {
                Err(error) if error.errno() == Errno::EAGAIN && pauses < MAX_PAUSES => {
                    pauses += 1;
                    thread::sleep(Duration::from_millis(1));
                }
                entered => entered?,
            }
            self.empty_completion_queue(table);
        }
        self.later_steps.clear();
        self.taken = 0;
        Ok(())
    }

    fn collect(&mut self, table: &mut Table) {
        self.empty_completion_queue(table);
        while self.is_holding_back() {
            let flags = io_uring::EnterFlags::GETEVENTS.bits();
            // SAFETY: this submits nothing and passes no argument.
            let outcome = unsafe { self.ring.submitter().enter::<()>(0, 0, flags, None) };
            // The next call that can fail will meet a lasting error again.
            if self.entered(outcome).is_err() || self.ring.completion().is_empty() {
                return;
            }
            self.empty_completion_queue(table);
        }
    }

    fn cancel(&mut self, ticket: Ticket, table: &mut Table) -> Result<()> {
        self.submit_own(opcode::AsyncCancel::new(ticket.0).build().user_data(CANCEL), table)
    }

    fn sleep(&mut self, timeout: Option<Duration>, table: &mut Table) -> Result<()> {
        if !self.listen(table)? {
            return Ok(());
        }
        // Only a flush that failed leaves entries, and only a flush may submit them.
        if !self.ring.submission().is_empty() {
            return self.flush(table);
        }
        // Asking for more than one completion would sleep through the doorbell's.
        let outcome = match timeout.map(Timespec::from) {
            Some(timeout) => {
                self.ring.submitter().submit_with_args(1, &SubmitArgs::new().timespec(&timeout))
            }
            None => self.ring.submit_and_wait(1),
        };
        self.entered(outcome)
    }

    fn descriptor(&mut self, table: &mut Table) -> Result<BorrowedFd<'_>> {
        self.listen(table)?;
        // SAFETY: the descriptor is open for as long as the driver lives.
        Ok(unsafe { BorrowedFd::borrow_raw(self.ring.as_raw_fd()) })
    }
}

impl Drop for Uring {
    fn drop(&mut self) {
        self.hot_files.close(&self.ring);
    }
}
