//! A ring's own threads, which perform requests by blocking calls.

use std::mem;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::thread::{self, JoinHandle};
use std::time::Instant;

use super::table::{Conditions, Table};
use super::task_queue::TaskQueue;
use super::{Completion, Op, Remote, Ticket};
use crate::file::Descriptor;
use crate::sys::{Doorbell, Errno};

const STACK_BYTES: usize = 256 << 10;

/// A request that has yet to start.
struct Task {
    ticket: Ticket,
    op: Op,
    conditions: Conditions,
    /// The next step of its chain.
    next: Option<Ticket>,
}

#[derive(Default)]
struct State {
    /// Lone requests and the first steps of chains, oldest first.
    startable: TaskQueue<Task>,
    /// Later steps, each waiting for the one before it.
    linked: TaskQueue<Task>,
    to_close: Vec<Descriptor>,
    done: Vec<Completion>,
    /// How many of those were performed, not cancelled.
    performed: usize,
    /// The owner wants the doorbell rung when this many are done.
    wanted: Option<usize>,
    /// That many are, and whoever next lets go of the lock rings it.
    must_ring: bool,
    /// Threads that will look for a task before they block on anything else.
    idle: usize,
    stopping: bool,
}

struct Shared {
    state: Mutex<State>,
    work: Condvar,
    /// Lets a polling owner skip the lock.
    any_done: AtomicBool,
    doorbell: Arc<Doorbell>,
    remote: Arc<Remote>,
}

/// Threads that start when there is work for them, up to a cap, and end with the ring.
pub(super) struct Workers {
    shared: Arc<Shared>,
    threads: Vec<JoinHandle<()>>,
    max_threads: usize,
    /// The requests not yet submitted, each with the next step of its chain.
    queued: Vec<(Ticket, Option<Ticket>)>,
    outstanding: usize,
}

impl Workers {
    pub fn new(max_threads: usize, doorbell: Arc<Doorbell>, remote: Arc<Remote>) -> Workers {
        let (state, work, any_done) = Default::default();
        let shared = Arc::new(Shared { state, work, any_done, doorbell, remote });
        Workers { shared, threads: Vec::new(), max_threads, queued: Vec::new(), outstanding: 0 }
    }

    /// How many submitted requests have yet to be collected.
    pub fn outstanding(&self) -> usize {
        self.outstanding
    }

    /// How many submitted requests have no thread to take them yet.
    pub fn backlog(&self) -> usize {
        if self.outstanding <= self.max_threads {
            return 0;
        }
        let state = self.shared.lock();
        state.startable.len().saturating_sub(state.idle)
    }

    pub fn queue(&mut self, chain: &[Ticket]) {
        let next = |step: usize| chain.get(step + 1).copied();
        self.queued.extend(chain.iter().enumerate().map(|(step, &ticket)| (ticket, next(step))));
    }

    /// Hands over what is queued, and the files that the table has left to close.
    #[inline]
    pub fn submit(&mut self, table: &mut Table) {
        if self.queued.is_empty() && table.to_close.is_empty() {
            return;
        }
        self.outstanding += self.queued.len();
        let mut state = self.shared.lock();
        let waiting_before = state.jobs();
        state.to_close.append(&mut table.to_close);
        let mut follows = false;
        for (ticket, next) in self.queued.drain(..) {
            let (op, conditions) = table.take_op(ticket);
            let tasks = if follows { &mut state.linked } else { &mut state.startable };
            tasks.push(ticket, Task { ticket, op, conditions, next });
            follows = next.is_some();
        }
        let to_wake = state.idle.min(state.jobs() - waiting_before);
        let unattended = state.jobs().saturating_sub(state.idle);
        let to_start = unattended.min(self.max_threads - self.threads.len());
        state.idle += to_start;
        drop(state);

        (0..to_wake).for_each(|_| self.shared.work.notify_one());
        (0..to_start).for_each(|_| self.start_thread());
    }

    fn start_thread(&mut self) {
        let shared = self.shared.clone();
        let builder = thread::Builder::new().name("ringbridge-work".into()).stack_size(STACK_BYTES);
        match builder.spawn(move || shared.work()) {
            Ok(thread) => self.threads.push(thread),
            Err(error) => {
                let result = Errno::from(error).result();
                let mut state = self.shared.lock();
                state.idle -= 1;
                // Fewer threads will do, but with none the requests would never end.
                while self.threads.is_empty()
                    && let Some(task) = state.startable.pop()
                {
                    self.shared.end_chain(&mut state, task, result);
                }
                self.shared.unlock(state);
            }
        }
    }

    /// Cancels a submitted request, if it is here and has yet to start.
    pub fn cancel(&mut self, ticket: Ticket) -> bool {
        let mut state = self.shared.lock();
        if let Some(task) = state.startable.remove(ticket) {
            self.shared.end_chain(&mut state, task, Errno::ECANCELED.result());
            self.shared.unlock(state);
            return true;
        }
        // A later step stays in place, so that a chain's completions keep their order.
        state
            .linked
            .get_mut(ticket)
            .map(|task| task.conditions.stopped = Some(Errno::ECANCELED))
            .is_some()
    }

    /// Keeps a submitted request from starting after `deadline`, whatever the owner is doing then.
    pub fn set_deadline(&mut self, ticket: Ticket, deadline: Instant) {
        let State { startable, linked, .. } = &mut *self.shared.lock();
        if let Some(task) = startable.get_mut(ticket).or_else(|| linked.get_mut(ticket)) {
            task.conditions.deadline = Some(deadline);
        }
    }

    /// Has the doorbell rung once `count` requests are done. False if that many are done already.
    pub fn ring_when_done(&mut self, count: usize) -> bool {
        if self.outstanding == 0 {
            return true;
        }
        let mut state = self.shared.lock();
        state.wanted = (state.done.len() < count).then_some(count);
        state.wanted.is_some()
    }

    /// Records the requests that are done.
    #[inline]
    pub fn collect(&mut self, table: &mut Table) {
        if self.shared.any_done.load(Relaxed) {
            let mut state = self.shared.lock();
            self.shared.any_done.store(false, Relaxed);
            self.shared.remote.count_system_calls(mem::take(&mut state.performed));
            state.wanted = None;
            self.outstanding -= state.done.len();
            state.done.drain(..).for_each(|done| table.finish(done.ticket, done.result));
        }
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        self.shared.lock().stopping = true;
        self.shared.work.notify_all();
        self.threads.drain(..).for_each(|thread| drop(thread.join()));
    }
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// Rings the doorbell only after unlocking, since the owner wants the lock when it wakes.
    fn unlock(&self, mut state: MutexGuard<'_, State>) {
        let must_ring = mem::take(&mut state.must_ring);
        drop(state);
        if must_ring {
            self.doorbell.ring();
        }
    }

    /// The life of a worker thread.
    fn work(&self) {
        let mut state = self.lock();
        loop {
            if let Some(descriptor) = state.to_close.pop() {
                state.idle -= 1;
                self.unlock(state);
                drop(descriptor);
                state = self.lock();
                state.idle += 1;
            } else if let Some(task) = state.startable.pop() {
                state.idle -= 1;
                state = self.run_chain(state, task);
                state.idle += 1;
            } else if state.must_ring {
                self.unlock(state);
                state = self.lock();
            } else if state.stopping {
                return;
            } else {
                state = self.work.wait(state).unwrap();
            }
        }
    }

    fn run_chain<'a>(
        &'a self,
        mut state: MutexGuard<'a, State>,
        mut task: Task,
    ) -> MutexGuard<'a, State> {
        loop {
            let Conditions { deadline, stopped } = task.conditions;
            let overdue = deadline.is_some_and(|deadline| deadline <= Instant::now());
            if let Some(reason) = stopped.or(overdue.then_some(Errno::ETIMEDOUT)) {
                self.end_chain(&mut state, task, reason.result());
                return state;
            }
            self.unlock(state);
            let full_result = task.op.full_result();
            // This drops the operation, so a close that was waiting for it happens here too.
            let result = task.op.perform();

            state = self.lock();
            state.performed += 1;
            self.report(&mut state, task.ticket, result);
            match state.take_linked(task.next) {
                Some(next) if result == full_result => task = next,
                Some(next) => {
                    self.end_chain(&mut state, next, Errno::ECANCELED.result());
                    return state;
                }
                None => return state,
            }
        }
    }

    /// Ends `task` with `result` without starting it, and cancels the steps after it.
    fn end_chain(&self, state: &mut State, task: Task, mut result: i32) {
        let mut step = Some(task);
        while let Some(task) = step {
            self.report(state, task.ticket, result);
            result = Errno::ECANCELED.result();
            step = state.take_linked(task.next);
            if let Some(descriptor) = task.op.let_go() {
                state.to_close.push(descriptor);
                self.work.notify_one();
            }
        }
    }

    fn report(&self, state: &mut State, ticket: Ticket, result: i32) {
        state.done.push(Completion { ticket, result });
        if state.done.len() == 1 {
            self.any_done.store(true, Relaxed);
        }
        if state.wanted.is_some_and(|wanted| state.done.len() >= wanted) {
            state.wanted = None;
            state.must_ring = true;
        }
    }
}

impl State {
    /// How many things a thread could start on now.
    fn jobs(&self) -> usize {
        self.startable.len() + self.to_close.len()
    }

    fn take_linked(&mut self, ticket: Option<Ticket>) -> Option<Task> {
        self.linked.remove(ticket?)
    }
}
