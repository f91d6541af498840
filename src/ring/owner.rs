//! The ring as its owner drives it: prepare, submit, wait, reap.

use std::mem;
use std::os::fd::BorrowedFd;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::driver::{self, Driver};
use super::notifier::Watch;
use super::route::{Route, route};
use super::sockets::Sockets;
use super::table::Table;
use super::workers::Workers;
use super::{
    Backend, Completion, Config, Feature, Notifier, Op, Remote, Signal, Subscription, Ticket, Wake,
};
use crate::error::{Error, Kind, Result, refuse};
use crate::file::File;
use crate::sys::{Doorbell, Errno};

/// The longest that a completion waits for others to share its wake-up.
const LINGER: Duration = Duration::from_micros(200);

/// A queue of requests and their completions, for one thread at a time.
///
/// The thread that submits a request must live until it finishes, or the kernel may fail it.
/// Dropping a ring waits for its requests.
pub struct Ring {
    /// Declared before the driver, so that it is dropped before the descriptor that it watches.
    watch: Option<Watch>,
    driver: Box<dyn Driver>,
    workers: Workers,
    doorbell: Arc<Doorbell>,
    /// From the first subscription on.
    sockets: Option<Sockets>,
    table: Table,
    remote: Arc<Remote>,
    fallback_cause: Option<Error>,
    depth: usize,
    /// The requests that wait to be submitted, and how many of them each chain has in turn.
    queued: Vec<Ticket>,
    chain_lengths: Vec<usize>,
    /// The steps so far of a chain that is being built.
    chain: Option<Vec<Ticket>>,
}

impl Ring {
    /// Sets a ring up.
    pub fn open(config: &Config) -> Result<Ring> {
        config.check()?;
        let doorbell = Doorbell::new().map_err(|errno| Error::os(errno, "cannot open a ring"))?;
        let doorbell = Arc::new(doorbell);
        let remote = Arc::new(Remote::new(&doorbell));
        let (driver, fallback_cause) = driver::open(config, &doorbell, &remote)?;
        Ok(Ring {
            watch: None,
            driver,
            workers: Workers::new(config.max_workers as usize, doorbell.clone(), remote.clone()),
            doorbell,
            sockets: None,
            table: Table::default(),
            remote,
            fallback_cause,
            depth: config.depth as usize,
            queued: Vec::new(),
            chain_lengths: Vec::new(),
            chain: None,
        })
    }

    /// The driver in use.
    pub fn backend(&self) -> Backend {
        self.driver.backend()
    }

    /// Whether planned direct transfers go to the kernel, and so never wait for a worker.
    pub fn runs_direct_transfers(&self) -> bool {
        self.driver.runs_direct_transfers()
    }

    /// The kernel features that its driver looks for.
    pub fn features(&self) -> Vec<Feature> {
        self.driver.features()
    }

    /// Why the ring is not on io_uring, if it would have been.
    pub fn fallback_cause(&self) -> Option<&Error> {
        self.fallback_cause.as_ref()
    }

    /// The part that other threads may use.
    pub fn remote(&self) -> &Arc<Remote> {
        &self.remote
    }

    /// How many requests have been prepared and not reaped.
    pub fn unreaped(&self) -> usize {
        self.table.unreaped()
    }

    /// The [`Ticket::slot`] that the next request would get. Just after a reap, it is the reaped
    /// one's.
    #[inline]
    pub fn next_slot(&self) -> usize {
        self.table.next_slot()
    }

    /// Queues a request, or adds it to the open chain. After an error nothing is queued.
    #[inline(always)]
    pub fn prepare(&mut self, op: Op) -> Result<Ticket> {
        if self.chain.is_none() {
            self.make_room(1)?;
        }
        let ticket = self.table.insert(op)?;
        match &mut self.chain {
            Some(chain) => chain.push(ticket),
            None => self.queue(&[ticket]),
        }
        Ok(ticket)
    }

    /// Opens a chain: each request prepared from now on starts once the one before it has fully
    /// succeeded, and is cancelled otherwise.
    pub fn begin_chain(&mut self) -> Result<()> {
        self.check_no_chain()?;
        self.chain = Some(Vec::new());
        Ok(())
    }

    /// Queues the open chain. After an error it is still open.
    pub fn commit_chain(&mut self) -> Result<()> {
        self.make_room(self.chain.as_ref().map_or(0, Vec::len))?;
        let chain = self.chain.take().unwrap_or_default();
        self.queue(&chain);
        Ok(())
    }

    /// Forgets the open chain and its requests. Tells whether that freed a pooled buffer.
    pub fn abort_chain(&mut self) -> bool {
        let chain = self.chain.take().unwrap_or_default();
        chain.into_iter().fold(false, |freed, ticket| self.table.remove(ticket) | freed)
    }

    /// Starts the queued requests and gives their number. It never waits for one.
    pub fn submit(&mut self) -> Result<usize> {
        self.check_no_chain()?;
        let submitted = self.start_queued()?;
        self.renew_watch()?;
        Ok(submitted)
    }

    /// Submits, and waits until `count` completions are ready, the timeout passes or another
    /// thread wakes the ring. Gives the number that are ready, or `None` if it ended for no other
    /// reason than [`Wake::Interrupted`].
    ///
    /// With no timeout it waits for no more completions than can come.
    pub fn submit_and_wait(
        &mut self,
        count: usize,
        timeout: Option<Duration>,
    ) -> Result<Option<usize>> {
        self.check_no_chain()?;
        let count = if timeout.is_some() { count } else { count.min(self.table.unreaped()) };
        let until = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        self.start_queued()?;
        let mut may_linger = true;
        let interrupted = loop {
            self.collect()?;
            let missing = count.saturating_sub(self.table.ready());
            let wake = self.remote.take_wake();
            if missing == 0 || until.is_some_and(|until| until <= Instant::now()) {
                break false;
            }
            match wake {
                Some(wake) => break wake == Wake::Interrupted,
                None => self.sleep(missing, until, mem::take(&mut may_linger))?,
            }
        };
        self.renew_watch()?;
        Ok((!interrupted).then_some(self.table.ready()))
    }

    /// Submits, and sleeps until there is a completion or a signal, the timeout passes or another
    /// thread wakes the ring, or for less. Gives the number of completions that are ready.
    pub fn await_news(&mut self, timeout: Option<Duration>) -> Result<usize> {
        self.check_no_chain()?;
        if !self.queued.is_empty() {
            self.start_queued()?;
        }
        self.collect()?;
        let idle = self.remote.take_wake().is_none()
            && timeout != Some(Duration::ZERO)
            && self.table.ready() == 0;
        let until =
            timeout.filter(|_| idle).and_then(|timeout| Instant::now().checked_add(timeout));
        if let Some(sockets) = &mut self.sockets {
            let sleeps = idle && sockets.signals.is_empty() && self.workers.ring_when_done(1);
            let timeout = if sleeps { time_left(until, &self.table) } else { Some(Duration::ZERO) };
            sockets.wait(timeout, &self.doorbell)?;
        } else if idle {
            self.sleep(1, until, false)?;
        }
        if idle {
            self.remote.take_wake();
            self.collect()?;
        }
        self.renew_watch()?;
        Ok(self.table.ready())
    }

    /// Has [`Ring::await_news`] gather a [`Signal`] under `key` whenever `descriptor` changes, and
    /// one now if it is ready.
    pub fn subscribe(&mut self, descriptor: BorrowedFd, key: u32) -> Result<Subscription> {
        let sockets = match &self.sockets {
            Some(sockets) => sockets,
            None => {
                let has_queue = self.backend() == Backend::IoUring;
                let queue =
                    has_queue.then(|| self.driver.descriptor(&mut self.table)).transpose()?;
                self.sockets.insert(Sockets::new(&self.doorbell, queue)?)
            }
        };
        sockets.subscribe(descriptor, key)
    }

    /// Ends a subscription.
    pub fn unsubscribe(&mut self, subscription: Subscription) {
        if let Some(sockets) = &self.sockets {
            sockets.unsubscribe(subscription);
        }
    }

    /// Moves the signals gathered so far to the end of a list.
    #[inline]
    pub fn take_signals(&mut self, into: &mut Vec<Signal>) {
        if let Some(sockets) = &mut self.sockets {
            into.append(&mut sockets.signals);
        }
    }

    /// Gathers the requests that have finished, and gives the number of completions now ready.
    #[inline]
    pub fn poll(&mut self) -> Result<usize> {
        self.collect()?;
        self.renew_watch()?;
        Ok(self.table.ready())
    }

    /// The oldest completion gathered so far, whose buffers are still held.
    #[inline]
    pub fn peek(&self) -> Option<Completion> {
        self.table.first_ready()
    }

    /// Drops the completion that `peek` shows, and lets go of its buffers. Tells whether that
    /// freed a pooled one.
    ///
    /// # Panics
    ///
    /// If there is none.
    #[inline]
    pub fn reap(&mut self) -> bool {
        let freed = self.table.reap();
        self.remote.count_completed();
        freed
    }

    /// Whether the completion that `peek` shows means that something was not stored.
    pub fn peek_is_loss(&self) -> bool {
        self.peek().is_some_and(|completion| self.table.is_loss(completion))
    }

    /// The outcome of the open request that `peek` shows, unless it never started.
    pub fn take_opened(&mut self) -> Option<Result<File>> {
        self.table.opened(self.peek()?.ticket)?.lock().unwrap().take()
    }

    /// Submits, and asks a request to end early. False if it is known to have finished.
    pub fn cancel(&mut self, ticket: Ticket) -> Result<bool> {
        self.check_no_chain()?;
        let unfinished = self.table.is_unfinished(ticket);
        if unfinished {
            self.table.stop(ticket, Errno::ECANCELED);
        }
        self.start_queued()?;
        if unfinished {
            self.recall(ticket)?;
        }
        self.renew_watch()?;
        Ok(unfinished)
    }

    /// Cancels a request after `timeout`, with `ETIMEDOUT`. False if it is known to have finished.
    pub fn set_deadline(&mut self, ticket: Ticket, timeout: Duration) -> Result<bool> {
        let unfinished = self.table.is_unfinished(ticket);
        if unfinished && let Some(deadline) = Instant::now().checked_add(timeout) {
            self.table.set_deadline(ticket, deadline);
            self.workers.set_deadline(ticket, deadline);
            self.renew_watch()?;
        }
        Ok(unfinished)
    }

    /// Submits, and has `notifier` report `key` once, when a completion may be ready. A ring keeps
    /// the notifier and key that it is first given.
    pub fn watch(&mut self, notifier: &'static Notifier, key: usize) -> Result<()> {
        self.check_no_chain()?;
        self.start_queued()?;
        if self.watch.is_none() {
            let descriptor = self.driver.descriptor(&mut self.table)?;
            self.watch = Some(Watch::new(notifier, key, descriptor));
        }
        self.arm_watch()
    }

    #[inline]
    fn check_no_chain(&self) -> Result<()> {
        if self.chain.is_some() {
            refuse!(
                State,
                "a chain is being built; submit, wait, cancel or begin another once it has ended"
            );
        }
        Ok(())
    }

    #[inline]
    fn make_room(&mut self, requests: usize) -> Result<()> {
        if self.queued.len() + requests <= self.depth {
            return Ok(());
        }
        let submitted = self.start_queued().and_then(|_| self.renew_watch());
        submitted.map_err(|error| {
            Error::new(Kind::State, format_args!("the full queue cannot be submitted: {error}"))
        })
    }

    #[inline]
    fn queue(&mut self, chain: &[Ticket]) {
        self.queued.extend_from_slice(chain);
        self.chain_lengths.push(chain.len());
    }

    fn start_queued(&mut self) -> Result<usize> {
        let requests = self.queued.len();
        self.remote.count_submitted(requests);
        let mut rest = self.queued.as_slice();
        let mut reads_served = 0;
        for length in self.chain_lengths.drain(..) {
            let chain;
            (chain, rest) = rest.split_at(length);
            match route(chain, requests, &mut self.table, &mut *self.driver) {
                Route::Served => reads_served += 1,
                Route::Driver => {}
                Route::Workers => self.workers.queue(chain),
            }
        }
        self.remote.count_system_calls(reads_served);
        self.queued.clear();
        let started = self.driver.flush(&mut self.table);
        self.workers.submit(&mut self.table);
        started.map(|()| requests)
    }

    #[inline]
    fn collect(&mut self) -> Result<()> {
        while let Some(ticket) = self.table.pop_overdue() {
            self.table.stop(ticket, Errno::ETIMEDOUT);
            self.recall(ticket)?;
        }
        self.driver.collect(&mut self.table);
        self.workers.collect(&mut self.table);
        self.workers.submit(&mut self.table);
        Ok(())
    }

    /// Sleeps until `missing` more requests may have finished, or for less.
    ///
    /// Waking the owner costs more than a read. So the workers do it once for all that they owe
    /// and, while requests are queuing for them anyway, may briefly gather more than that.
    fn sleep(&mut self, missing: usize, until: Option<Instant>, may_linger: bool) -> Result<()> {
        let with_driver = self.table.unfinished() - self.workers.outstanding();
        let owed = missing.saturating_sub(with_driver).max(1);
        let batch = if may_linger { self.workers.backlog() / 2 } else { 0 };
        if !self.workers.ring_when_done(owed.max(batch)) {
            return Ok(());
        }
        let left = time_left(until, &self.table);
        let timeout = left.into_iter().chain((batch > owed).then_some(LINGER)).min();
        self.driver.sleep(timeout, &mut self.table)
    }

    /// Asks a request that the table has marked as stopped to end. If it has yet to be submitted,
    /// the mark keeps it from starting.
    fn recall(&mut self, ticket: Ticket) -> Result<()> {
        if self.workers.cancel(ticket) {
            Ok(())
        } else {
            self.driver.cancel(ticket, &mut self.table)
        }
    }

    /// The notifier cannot see completions that the owner has gathered, nor new deadlines.
    #[inline]
    fn renew_watch(&mut self) -> Result<()> {
        if self.watch.as_ref().is_some_and(Watch::is_armed) { self.arm_watch() } else { Ok(()) }
    }

    fn arm_watch(&mut self) -> Result<()> {
        self.driver.descriptor(&mut self.table)?;
        self.driver.collect(&mut self.table);
        let ready = self.table.ready() > 0 || !self.workers.ring_when_done(1);
        let due = if ready { Some(Instant::now()) } else { self.table.next_deadline() };
        self.watch.as_ref().map_or(Ok(()), |watch| watch.arm(due))
    }
}

/// The time until the owner's wait ends, or a request's deadline passes.
fn time_left(until: Option<Instant>, table: &Table) -> Option<Duration> {
    let wake_at = until.into_iter().chain(table.next_deadline()).min();
    wake_at.map(|at| at.saturating_duration_since(Instant::now()))
}

impl Drop for Ring {
    fn drop(&mut self) {
        self.abort_chain();
        while self.table.unfinished() > 0 {
            if self.submit_and_wait(usize::MAX, None).is_err() {
                // The kernel may yet write to these requests' buffers.
                mem::forget(mem::take(&mut self.table));
            }
        }
    }
}
