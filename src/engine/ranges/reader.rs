//! The batches that share some memory, and what callers and reads do to them.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;

use super::batch::{Answer, Batch, Want};
use super::space::Space;
use super::{Action, Read};
use crate::error::{Result, refuse};
use crate::sys::Errno;

/// The device starts on this many reads while the rest are being prepared.
pub(super) const ACTIONS_AT_ONCE: usize = 32;

/// Names a window, and sorts as windows are served.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Key {
    pub prefetch: bool,
    pub batch: u64,
    pub window: usize,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct InFlight {
    pub reads: usize,
    pub bytes: usize,
}

/// The state of all batches that share some memory. After each call, its [`Reader::actions`] are due.
#[derive(Debug, Default)]
pub struct Reader {
    capacity: usize,
    pub(super) space: Space,
    pub(super) batches: BTreeMap<u64, Batch>,
    /// Windows that have reads still to hand out, and those of them that need no more memory.
    pub(super) unissued: BTreeSet<Key>,
    pub(super) roomy: BTreeSet<Key>,
    /// Windows whose memory neither a read nor a caller is using.
    pub(super) evictable: BTreeSet<Key>,
    /// By ticket, the waiting callers who may need a window that is unissued.
    pub(super) needy: BTreeMap<u64, (u64, Want)>,
    /// None of those could use a shorter stretch of memory, so then none need be looked at.
    pub(super) least_need: usize,
    /// In the foreground and the background.
    pub(super) in_flight: [InFlight; 2],
    pub(super) actions: Vec<Action>,
    /// More reads may be due than `actions` had room for.
    paused: bool,
}

impl Reader {
    /// A reader for memory of `capacity` bytes, which is whole pages.
    pub fn new(capacity: usize) -> Reader {
        Reader { capacity, space: Space::new(capacity), ..Reader::default() }
    }

    /// The bytes of memory that windows have.
    pub fn used(&self) -> usize {
        self.capacity - self.space.free()
    }

    /// Takes some of the actions that are due. It gives none only when none is left.
    pub fn actions(&mut self) -> Vec<Action> {
        if self.actions.is_empty() && mem::take(&mut self.paused) {
            self.advance();
        }
        self.paused |= self.actions.len() >= ACTIONS_AT_ONCE;
        mem::take(&mut self.actions)
    }

    /// Takes back actions that could not be carried out yet.
    pub fn postpone(&mut self, actions: Vec<Action>) {
        self.actions.extend(actions);
    }

    /// Adds a batch, under a number that no other has. Lower numbers are served first.
    pub fn submit(&mut self, id: u64, batch: Batch) {
        let key = |window| Key { prefetch: batch.prefetch, batch: id, window };
        let windows = 0..batch.windows.len();
        self.unissued.extend(windows.clone().map(key));
        self.roomy.extend(windows.filter(|&at| batch.windows[at].extent.has_buffer).map(key));
        self.batches.insert(id, batch);
        self.advance();
    }

    /// Gives a caller what it wants, if that is ready. If not, a caller with a `ticket` waits, ahead
    /// of those with higher ones, until it is answered or [gives up](Reader::give_up).
    pub fn ask(&mut self, id: u64, want: Want, ticket: Option<u64>) -> Result<Option<Answer>> {
        let Some(batch) = self.batches.get_mut(&id) else { return Ok(Some(Answer::Released)) };
        if want == Want::All && batch.bytes > self.capacity {
            refuse!(
                State,
                "the batch needs {} bytes of memory, and the reader has {}; take its ranges one by \
                 one and release each, or give the reader more",
                batch.bytes,
                self.capacity
            );
        }
        let answer = batch.answer(want);
        match (answer, want, ticket) {
            (None, _, None) => return Ok(None),
            (None, _, Some(ticket)) => {
                batch.set_waiting(ticket, want, true);
                self.add_needy(ticket, id, want);
                self.advance();
                return Ok(None);
            }
            (Some(_), Want::One(number), _) | (Some(Answer::Ended(number)), ..) => {
                batch.give(number);
                if let Some(window) = batch.window_of(number) {
                    self.refresh(id, window);
                }
            }
            (Some(_), ..) => batch.pinned |= want == Want::All,
        }
        match ticket {
            Some(ticket) => self.give_up(id, want, ticket),
            // It may have taken the range that another was woken for, or the last.
            None if !self.batches[&id].waiters.is_empty() => self.changed(id, None),
            None => {}
        }
        Ok(answer)
    }

    /// Forgets a waiting caller.
    pub fn give_up(&mut self, id: u64, want: Want, ticket: u64) {
        self.needy.remove(&ticket);
        if let Some(batch) = self.batches.get_mut(&id) {
            batch.set_waiting(ticket, want, false);
            self.changed(id, None);
        }
    }

    /// Lets go of a range, whether it has been read or not.
    pub fn release(&mut self, id: u64, number: usize) {
        let Some(batch) = self.batches.get_mut(&id) else { return };
        batch.seal(number, Answer::Released);
        let window = batch.window_of(number);
        window.inspect(|&window| self.refresh(id, window));
        self.changed(id, window);
    }

    /// Ends the ranges that still have reads to start, and if `release` lets go of all.
    pub fn cancel(&mut self, id: u64, release: bool) {
        let Some(batch) = self.batches.get_mut(&id) else { return };
        batch.cancel(release);
        self.actions.extend(batch.waiters.tickets().map(Action::Wake));
        (0..batch.windows.len()).for_each(|window| self.refresh(id, window));
        self.advance();
    }

    /// Forgets a batch that has been released, and has no read in flight.
    pub fn remove(&mut self, id: u64) {
        if let Some(batch) = self.batches.remove(&id) {
            assert!(batch.reads == 0 && batch.placed_bytes == 0, "the batch has ended");
            self.actions.extend(batch.waiters.tickets().map(Action::Wake));
        }
    }

    /// Takes in the bytes that a read gave, which are too few only at the end of its file.
    pub fn read_ended(&mut self, read: Read, outcome: std::result::Result<usize, Errno>) {
        let in_flight = &mut self.in_flight[usize::from(read.background)];
        in_flight.reads -= 1;
        in_flight.bytes -= read.length;
        let batch = self.batch(read.batch);
        let window = &mut batch.windows[read.window];
        window.reads -= 1;
        batch.reads -= 1;
        match outcome {
            Ok(count) if count == read.length => {}
            Ok(count) => window.file_end = window.file_end.min(read.offset + count as u64),
            Err(errno) => window.failure = Some(Answer::Failed(errno)),
        }
        self.refresh(read.batch, read.window);
        self.changed(read.batch, Some(read.window));
    }

    pub(super) fn batch(&mut self, id: u64) -> &mut Batch {
        self.batches.get_mut(&id).expect("a batch outlives its keys and reads")
    }

    fn changed(&mut self, id: u64, window: Option<usize>) {
        self.notify(id, window);
        self.advance();
    }

    /// Wakes a batch's callers whose wait may be over, and renews the needs of the others. Of those
    /// who want the same, only the first is seen to, and the next when that one leaves.
    pub(super) fn notify(&mut self, id: u64, window: Option<usize>) {
        let batch = self.batches.get_mut(&id).expect("the batch exists");
        if let Some(window) = window {
            self.actions.extend(batch.waiters.for_window(window).map(Action::Wake));
        }
        let first = [
            (batch.waiters.first_for_next(), Want::Next),
            (batch.waiters.first_for_all(), Want::All),
        ];
        for (ticket, want) in first {
            let Some(ticket) = ticket else { continue };
            match self.batch(id).answer(want) {
                Some(_) => self.actions.push(Action::Wake(ticket)),
                None => self.add_needy(ticket, id, want),
            }
        }
    }

    fn add_needy(&mut self, ticket: u64, id: u64, want: Want) {
        if let Some(key) = self.needed_by(id, want) {
            self.needy.insert(ticket, (id, want));
            self.least_need = self.least_need.min(self.need(key, want));
        }
    }

    /// Draws what follows from a change to a window.
    fn refresh(&mut self, id: u64, at: usize) {
        let batch = self.batches.get_mut(&id).expect("the batch exists");
        let key = Key { prefetch: batch.prefetch, batch: id, window: at };
        let window = &batch.windows[at];
        let abandoned = window.live == 0 || window.failure.is_some();
        if abandoned && !window.settled {
            self.unissued.remove(&key);
            self.roomy.remove(&key);
        }
        let complete = window.issued == window.extent.length;
        if !window.settled && window.reads == 0 && (abandoned || complete) {
            batch.settle(at);
        }
        for (place, bytes) in batch.trim(at) {
            self.space.give_back(place, bytes);
        }
        let window = &batch.windows[at];
        match (window.place, window.reads, window.live, window.held) {
            (None, ..) => {}
            (_, 0, 0, _) => self.unplace(key),
            (_, 0, _, 0) => drop(self.evictable.insert(key)),
            _ => drop(self.evictable.remove(&key)),
        }
    }

    pub(super) fn unplace(&mut self, key: Key) {
        let batch = self.batch(key.batch);
        let window = &mut batch.windows[key.window];
        let (place, bytes) = (window.place.take(), window.extent.bytes());
        batch.placed_bytes -= bytes;
        self.space.give_back(place.expect("the window has memory"), bytes);
        self.evictable.remove(&key);
        self.roomy.remove(&key);
    }
}
