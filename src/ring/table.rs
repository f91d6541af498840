//! The requests of one ring from prepare to reap, and what each keeps alive.

use std::collections::{BTreeSet, VecDeque};
use std::mem;
use std::sync::Arc;
use std::time::Instant;

use super::{Op, Opened};
use crate::error::{Result, refuse};
use crate::file::Descriptor;
use crate::memory::{Hold, Locator};
use crate::sys::{Errno, Span};

const SLOT_BITS: u32 = 16;
/// The most requests that one ring holds from prepare to reap.
pub const MAX_REQUESTS: usize = 1 << SLOT_BITS;

/// Names one request for good: its serial number, above its slot in the table.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Ticket(pub u64);

impl Ticket {
    /// A small number that no other unreaped request has, by which a caller can keep what belongs
    /// to each request in an array.
    pub fn slot(self) -> usize {
        self.0 as usize % MAX_REQUESTS
    }
}

/// How a request ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Completion {
    /// Which request.
    pub ticket: Ticket,
    /// A count, or minus an error number.
    pub result: i32,
}

#[derive(Debug, Default)]
struct Entry {
    ticket: Ticket,
    unfinished: bool,
    /// Here until the request finishes, unless a worker has taken it.
    op: Option<Op>,
    /// For a request that stores something, the result of full success.
    owed: Option<i32>,
    hold: Option<Hold>,
    /// What few requests need. It sits apart so that the rest stay small.
    extras: Option<Box<Extras>>,
}

#[derive(Debug, Default)]
struct Extras {
    /// For a vectored transfer, in place of the entry's one.
    holds: Vec<Hold>,
    opened: Option<Arc<Opened>>,
    conditions: Conditions,
}

/// What may keep a request from running.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Conditions {
    pub deadline: Option<Instant>,
    /// What to report if the request gives way to cancelling.
    pub stopped: Option<Errno>,
}

#[derive(Debug, Default)]
pub(super) struct Table {
    entries: Vec<Entry>,
    free_slots: Vec<u16>,
    serial: u64,
    locator: Locator,
    ready: VecDeque<Completion>,
    deadlines: BTreeSet<(Instant, Ticket)>,
    /// Closed files whose last request has ended, for the workers.
    pub to_close: Vec<Descriptor>,
}

impl Table {
    /// Takes a request in, and holds its pooled buffers.
    #[inline(always)] // So that the operation is built in its entry, not copied there.
    pub fn insert(&mut self, op: Op) -> Result<Ticket> {
        if self.unreaped() == MAX_REQUESTS {
            refuse!(
                State,
                "the ring has {MAX_REQUESTS} unreaped requests, its limit; poll or drain some first"
            );
        }
        let (hold, extras) = match &op {
            Op::Transfer(transfer) if !transfer.planned => match transfer.spans() {
                &[span] => (self.hold(span)?, None),
                spans => (None, Some(self.hold_each(spans)?)),
            },
            Op::Open(_, opened) => {
                (None, Some(Box::new(Extras { opened: Some(opened.clone()), ..Extras::default() })))
            }
            _ => (None, None),
        };
        let slot = self.next_slot();
        if self.free_slots.pop().is_none() {
            self.entries.push(Entry::default());
        }
        self.serial += 1;
        let entry = &mut self.entries[slot];
        entry.ticket = Ticket(self.serial << SLOT_BITS | slot as u64);
        entry.unfinished = true;
        entry.owed = op.stores().then(|| op.full_result());
        // A free entry holds nothing, and these spare the checks for something to drop.
        mem::forget((
            entry.op.replace(op),
            mem::replace(&mut entry.hold, hold),
            mem::replace(&mut entry.extras, extras),
        ));
        Ok(entry.ticket)
    }

    #[inline(always)]
    fn hold(&mut self, span: Span) -> Result<Option<Hold>> {
        // An empty span touches nothing, and its address may be the next buffer's.
        if span.length == 0 { Ok(None) } else { self.locator.hold(span.address) }
    }

    fn hold_each(&mut self, spans: &[Span]) -> Result<Box<Extras>> {
        let holds =
            spans.iter().filter_map(|&span| self.hold(span).transpose()).collect::<Result<_>>()?;
        Ok(Box::new(Extras { holds, ..Extras::default() }))
    }

    /// The slot that the next request will get, unless another is removed first.
    #[inline]
    pub fn next_slot(&self) -> usize {
        self.free_slots.last().map_or(self.entries.len(), |&slot| slot.into())
    }

    /// Forgets a request that was never queued or has finished. Tells whether that freed a buffer.
    #[inline]
    pub fn remove(&mut self, ticket: Ticket) -> bool {
        self.end(ticket);
        let entry = &mut self.entries[ticket.slot()];
        let mut freed = entry.hold.take().is_some_and(Hold::end);
        if let Some(extras) = entry.extras.take() {
            extras.holds.into_iter().for_each(|hold| freed |= hold.end());
        }
        self.free_slots.push(ticket.slot() as u16);
        freed
    }

    /// The operation of a request that no worker has taken.
    #[inline]
    pub fn op(&self, ticket: Ticket) -> &Op {
        self.entries[ticket.slot()].op.as_ref().expect("the request has its operation")
    }

    /// Gives an operation up to a worker, with the conditions on starting it.
    pub fn take_op(&mut self, ticket: Ticket) -> (Op, Conditions) {
        let op = self.entries[ticket.slot()].op.take().expect("the request has its operation");
        (op, self.conditions(ticket))
    }

    #[inline]
    pub fn conditions(&self, ticket: Ticket) -> Conditions {
        self.entries[ticket.slot()]
            .extras
            .as_ref()
            .map_or_else(Conditions::default, |extras| extras.conditions)
    }

    /// Records a request's own last completion, after which nothing touches its memory.
    #[inline]
    pub fn finish(&mut self, ticket: Ticket, mut result: i32) {
        assert!(self.is_unfinished(ticket), "{ticket:?} finished twice");
        // A kernel worker is cancelled by a signal, which its call reports as EINTR.
        if let Some(errno) = self.conditions(ticket).stopped
            && matches!(Errno::of(result), Some(Errno::ECANCELED | Errno::EINTR))
        {
            result = errno.result();
        }
        self.end(ticket);
        self.ready.push_back(Completion { ticket, result });
    }

    /// Lets go of the file and the deadline.
    #[inline]
    fn end(&mut self, ticket: Ticket) {
        let entry = &mut self.entries[ticket.slot()];
        entry.unfinished = false;
        if let Some(descriptor) =
            entry.op.take().and_then(Op::let_go).filter(Descriptor::closes_in_background)
        {
            self.to_close.push(descriptor);
        }
        if let Some(deadline) =
            entry.extras.as_mut().and_then(|extras| extras.conditions.deadline.take())
        {
            self.deadlines.remove(&(deadline, ticket));
        }
    }

    /// Whether `ticket`, which may be stale or made up, names a request that has yet to finish.
    #[inline]
    pub fn is_unfinished(&self, ticket: Ticket) -> bool {
        self.entries
            .get(ticket.slot())
            .is_some_and(|entry| entry.ticket == ticket && entry.unfinished)
    }

    /// Notes why an unfinished request is being cancelled.
    pub fn stop(&mut self, ticket: Ticket, reason: Errno) {
        self.entries[ticket.slot()]
            .extras
            .get_or_insert_default()
            .conditions
            .stopped
            .get_or_insert(reason);
    }

    /// Gives an unfinished request a deadline, in place of any that it has.
    pub fn set_deadline(&mut self, ticket: Ticket, deadline: Instant) {
        let extras = self.entries[ticket.slot()].extras.get_or_insert_default();
        if let Some(earlier) = extras.conditions.deadline.replace(deadline) {
            self.deadlines.remove(&(earlier, ticket));
        }
        self.deadlines.insert((deadline, ticket));
    }

    #[inline]
    pub fn next_deadline(&self) -> Option<Instant> {
        self.deadlines.first().map(|&(deadline, _)| deadline)
    }

    /// Gives a request whose deadline has passed, once.
    #[inline]
    pub fn pop_overdue(&mut self) -> Option<Ticket> {
        self.next_deadline().filter(|&deadline| deadline <= Instant::now())?;
        self.deadlines.pop_first().map(|(_, ticket)| ticket)
    }

    /// The oldest completion that has yet to be reaped.
    #[inline]
    pub fn first_ready(&self) -> Option<Completion> {
        self.ready.front().copied()
    }

    /// Reaps the oldest completion. Tells whether that freed a buffer.
    #[inline]
    pub fn reap(&mut self) -> bool {
        let completion = self.ready.pop_front().expect("a completion is ready");
        self.remove(completion.ticket)
    }

    /// Whether a completion means that something was not stored, though nobody cancelled it.
    pub fn is_loss(&self, Completion { ticket, result }: Completion) -> bool {
        let entry = &self.entries[ticket.slot()];
        let stopped = self.conditions(ticket).stopped;
        let cancelled = stopped == Some(Errno::ECANCELED) && Errno::of(result) == stopped;
        !cancelled && entry.owed.is_some_and(|owed| result != owed)
    }

    /// Where an open request leaves its outcome.
    pub fn opened(&self, ticket: Ticket) -> Option<&Opened> {
        self.entries[ticket.slot()].extras.as_ref()?.opened.as_deref()
    }

    #[inline]
    pub fn ready(&self) -> usize {
        self.ready.len()
    }

    #[inline]
    pub fn unreaped(&self) -> usize {
        self.entries.len() - self.free_slots.len()
    }

    pub fn unfinished(&self) -> usize {
        self.unreaped() - self.ready()
    }
}
