//! Shares bounded memory and a bounded number of reads among batches.
//!
//! What a caller waits for comes first, then demand batches and then prefetch batches, each in the
//! order of their ranges. If memory that nobody holds stands in a waiting caller's way, it is taken
//! back, and those windows are read again later. So only what callers hold can make one wait for long.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;

use super::batch::{Answer, Batch, Want};
use super::plan::{Range, Source};
use super::space::{Space, UNIT};
use crate::error::{Result, refuse};
use crate::sys::Errno;

/// A longer window is split, so that its parts are read at the same time.
const READ_BYTES: usize = 1 << 20;
/// Enough to keep a device busy. With more in flight, every range would land near the end.
const MAX_BYTES_IN_FLIGHT: usize = 16 << 20;
const MAX_READS_IN_FLIGHT: usize = 1024;
/// The device starts on this many reads while the rest are being prepared.
const ACTIONS_AT_ONCE: usize = 32;
/// How many callers are tried behind one who must wait for memory.
const MAX_OVERTAKERS: usize = 64;

/// One read for the caller to start, and then to report through [`Reader::read_ended`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Read {
    /// The batch that it is for.
    pub batch: u64,
    /// The window that it is a part of.
    pub window: usize,
    /// Where it starts in the file.
    pub offset: u64,
    /// Its bytes.
    pub length: usize,
    /// Whether it should yield to other work.
    pub background: bool,
}

/// What a reader needs done.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// Read from a source into a place in the reader's memory.
    ReadToMemory {
        /// What to read.
        read: Read,
        /// Which of the batch's sources.
        source: usize,
        /// Where its first byte goes.
        place: usize,
    },
    /// Read a part of a range into that part of its own buffer.
    ReadToBuffer {
        /// What to read.
        read: Read,
        /// The range's number.
        range: usize,
    },
    /// Have the callers who wait for this batch ask again.
    Wake(u64),
}

/// Names a window, and sorts as windows are served.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    prefetch: bool,
    batch: u64,
    window: usize,
}

#[derive(Clone, Copy, Debug, Default)]
struct InFlight {
    reads: usize,
    bytes: usize,
}

/// The state of all batches that share some memory. After each call, its [`Reader::actions`] are due.
#[derive(Debug)]
pub struct Reader {
    capacity: usize,
    space: Space,
    used: usize,
    batches: BTreeMap<u64, Batch>,
    /// Windows that have reads still to hand out.
    unissued: BTreeSet<Key>,
    /// Windows whose memory neither a read nor a caller is using.
    evictable: BTreeSet<Key>,
    /// By ticket, the waiting callers who may need a window that is unissued.
    needy: BTreeMap<u64, (u64, Want)>,
    /// In the foreground and the background.
    in_flight: [InFlight; 2],
    actions: Vec<Action>,
    /// More reads may be due than `actions` had room for.
    paused: bool,
}

impl Reader {
    /// A reader for memory of `capacity` bytes, which starts on a page.
    pub fn new(capacity: usize) -> Reader {
        let capacity = capacity - capacity % UNIT;
        Reader {
            capacity,
            space: Space::new(capacity),
            used: 0,
            batches: BTreeMap::new(),
            unissued: BTreeSet::new(),
            evictable: BTreeSet::new(),
            needy: BTreeMap::new(),
            in_flight: Default::default(),
            actions: Vec::new(),
            paused: false,
        }
    }

    /// The bytes of memory that windows have.
    pub fn used(&self) -> usize {
        self.used
    }

    /// Takes some of the actions that are due. It gives none only when none is left.
    pub fn actions(&mut self) -> Vec<Action> {
        if self.actions.is_empty() && mem::take(&mut self.paused) {
            self.advance();
        }
        self.paused |= self.actions.len() >= ACTIONS_AT_ONCE;
        mem::take(&mut self.actions)
    }

    /// Adds a batch, under a number that no other has. Lower numbers are served first.
    pub fn submit(
        &mut self,
        id: u64,
        sources: &[Source],
        ranges: &[Range],
        prefetch: bool,
    ) -> Result<()> {
        let batch = Batch::new(sources, ranges, self.capacity, prefetch)?;
        self.unissued.extend((0..batch.windows.len()).map(|window| Key {
            prefetch,
            batch: id,
            window,
        }));
        self.batches.insert(id, batch);
        self.advance();
        Ok(())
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
                if !batch.wants.contains(&(ticket, want)) {
                    batch.wants.push((ticket, want));
                }
                self.needy.insert(ticket, (id, want));
                self.advance();
                return Ok(None);
            }
            (Some(_), Want::One(number), _) | (Some(Answer::Ended(number)), ..) => {
                batch.give(number);
                self.refresh_range(id, number);
            }
            (Some(_), ..) => batch.pinned |= want == Want::All,
        }
        if let Some(ticket) = ticket {
            self.give_up(id, ticket);
        }
        Ok(answer)
    }

    /// Forgets a waiting caller.
    pub fn give_up(&mut self, id: u64, ticket: u64) {
        self.needy.remove(&ticket);
        if let Some(batch) = self.batches.get_mut(&id) {
            batch.wants.retain(|&(waiter, _)| waiter != ticket);
        }
        self.advance();
    }

    /// Lets go of a range, whether it has been read or not.
    pub fn release(&mut self, id: u64, number: usize) {
        if let Some(batch) = self.batches.get_mut(&id) {
            batch.seal(number, Answer::Released);
            self.refresh_range(id, number);
            self.wake_if_answered(id);
            self.advance();
        }
    }

    /// Ends the ranges that still have reads to start, and if `release` lets go of all.
    pub fn cancel(&mut self, id: u64, release: bool) {
        let Some(batch) = self.batches.get_mut(&id) else { return };
        if release {
            (0..batch.len()).for_each(|number| batch.seal(number, Answer::Released));
        }
        for window in batch.windows.iter_mut().filter(|window| window.issued < window.extent.length)
        {
            window.failure.get_or_insert(Answer::Cancelled);
        }
        let prefetch = batch.prefetch;
        (0..batch.windows.len())
            .for_each(|window| self.refresh(Key { prefetch, batch: id, window }));
        self.wake_if_answered(id);
        self.advance();
    }

    /// Forgets a batch that has been released, and has no read in flight.
    pub fn remove(&mut self, id: u64) {
        if let Some(batch) = self.batches.remove(&id) {
            assert!(batch.reads == 0 && batch.bytes == 0, "the batch has ended");
        }
    }

    /// Takes in the bytes that a read gave, which are too few only at the end of its file.
    pub fn read_ended(&mut self, read: Read, outcome: std::result::Result<usize, Errno>) {
        let in_flight = &mut self.in_flight[usize::from(read.background)];
        in_flight.reads -= 1;
        in_flight.bytes -= read.length;
        let batch = self.batches.get_mut(&read.batch).expect("a batch outlives its reads");
        let window = &mut batch.windows[read.window];
        window.reads -= 1;
        batch.reads -= 1;
        match outcome {
            Ok(count) if count == read.length => {}
            Ok(count) => window.file_end = window.file_end.min(read.offset + count as u64),
            Err(errno) => window.failure = Some(Answer::Failed(errno)),
        }
        let key = Key { prefetch: batch.prefetch, batch: read.batch, window: read.window };
        self.refresh(key);
        self.wake_if_answered(read.batch);
        self.advance();
    }

    fn batch(&mut self, id: u64) -> &mut Batch {
        self.batches.get_mut(&id).expect("a batch outlives its keys")
    }

    fn refresh_range(&mut self, id: u64, number: usize) {
        let batch = self.batch(id);
        if let Some(window) = batch.window_of(number) {
            let prefetch = batch.prefetch;
            self.refresh(Key { prefetch, batch: id, window });
        }
    }

    /// Draws what follows from a change to a window.
    fn refresh(&mut self, key: Key) {
        let batch = self.batches.get_mut(&key.batch).expect("a batch outlives its keys");
        let window = &batch.windows[key.window];
        let abandoned = window.live == 0 || window.failure.is_some();
        if abandoned && !window.settled {
            self.unissued.remove(&key);
        }
        if !window.settled
            && window.reads == 0
            && (abandoned || window.issued == window.extent.length)
        {
            batch.settle(key.window);
        }
        let window = &batch.windows[key.window];
        match (window.place, window.reads, window.live, window.held) {
            (None, ..) => {}
            (_, 0, 0, _) => self.unplace(key),
            (_, 0, _, 0) => drop(self.evictable.insert(key)),
            _ => drop(self.evictable.remove(&key)),
        }
    }

    /// With no read in flight, those who are not answered must state their needs again.
    fn wake_if_answered(&mut self, id: u64) {
        let batch = self.batch(id);
        let answered = (0..batch.wants.len())
            .any(|at| batch.reads == 0 || batch.answer(batch.wants[at].1).is_some());
        if answered {
            self.actions.push(Action::Wake(id));
        }
    }

    /// Hands out every read that may start.
    fn advance(&mut self) {
        let (mut from, mut passed) = (0, 0);
        while let Some((&ticket, &(id, want))) = self.needy.range(from..).next() {
            let Some(key) = self.needed_by(id, want) else {
                self.needy.remove(&ticket);
                continue;
            };
            if self.is_full(false) || passed == MAX_OVERTAKERS {
                return;
            }
            let placed = match (passed, want) {
                (0, _) => self.place(key) || self.make_room(key, ticket, want),
                // The one ahead would only take that memory back.
                (_, Want::All) => !self.needs_place(key),
                _ => self.place(key),
            };
            if placed {
                self.issue(key, false);
            } else {
                (from, passed) = (ticket + 1, passed + 1);
            }
        }
        while let Some(&key) = self.unissued.first()
            && passed == 0
            && !self.is_full(key.prefetch)
            && self.place(key)
        {
            self.issue(key, key.prefetch);
        }
    }

    /// The window whose reads a caller needs handed out.
    fn needed_by(&mut self, id: u64, want: Want) -> Option<Key> {
        let batch = self.batches.get_mut(&id)?;
        let key = |window| Key { prefetch: batch.prefetch, batch: id, window };
        let first = match want {
            Want::One(number) => {
                return batch.window_of(number).map(key).filter(|key| self.unissued.contains(key));
            }
            _ => *self.unissued.range(key(0)..key(usize::MAX)).next()?,
        };
        let is_served = batch.reads > 0 && batch.windows[first.window].issued == 0;
        (batch.answer(want).is_none() && !(want == Want::Next && is_served)).then_some(first)
    }

    fn is_full(&self, background: bool) -> bool {
        let InFlight { reads, bytes } = self.in_flight[usize::from(background)];
        reads >= MAX_READS_IN_FLIGHT
            || bytes >= MAX_BYTES_IN_FLIGHT
            || self.actions.len() >= ACTIONS_AT_ONCE
    }

    fn needs_place(&mut self, key: Key) -> bool {
        let window = &self.batch(key.batch).windows[key.window];
        window.place.is_none() && !window.extent.has_buffer
    }

    /// Tells whether a window has all the memory that it needs, after giving it any that is free.
    fn place(&mut self, key: Key) -> bool {
        if !self.needs_place(key) {
            return true;
        }
        let bytes = self.batch(key.batch).windows[key.window].extent.bytes();
        let place = self.space.take(bytes);
        self.used += place.map_or(0, |_| bytes);
        self.batch(key.batch).windows[key.window].place = place;
        place.is_some()
    }

    fn unplace(&mut self, key: Key) {
        let window = &mut self.batch(key.batch).windows[key.window];
        let (place, bytes) = (window.place.take(), window.extent.bytes());
        self.space.give_back(place.expect("the window has memory"), bytes);
        self.used -= bytes;
        self.evictable.remove(&key);
    }

    /// Evicts the windows that would be served last, until the caller's has a place.
    fn make_room(&mut self, needed: Key, ticket: u64, want: Want) -> bool {
        let mut below = Key { prefetch: true, batch: u64::MAX, window: 0 };
        while let Some(&key) = self.evictable.range(..below).next_back() {
            let batch = &self.batches[&key.batch];
            below = if batch.protects_all(ticket) { Key { window: 0, ..key } } else { key };
            if !batch.protects(key.window, ticket) {
                self.evict(key);
                if self.place(needed) {
                    return true;
                }
            }
        }
        // A whole batch fits only if it is packed. So once it is alone in memory, it starts again.
        if want != Want::All || self.batches[&needed.batch].reads > 0 {
            return false;
        }
        let own = Key { window: 0, ..needed }..Key { window: usize::MAX, ..needed };
        let bytes = |key: &Key| self.batches[&key.batch].windows[key.window].extent.bytes();
        let is_alone = self.evictable.range(own.clone()).map(bytes).sum::<usize>() == self.used;
        while is_alone && let Some(&key) = self.evictable.range(own.clone()).next() {
            self.evict(key);
        }
        self.place(needed)
    }

    fn evict(&mut self, key: Key) {
        self.unplace(key);
        self.unissued.insert(key);
        let batch = self.batch(key.batch);
        let window = &mut batch.windows[key.window];
        window.issued = 0;
        batch.unsettled += usize::from(mem::take(&mut window.settled));
        if !batch.wants.is_empty() {
            self.actions.push(Action::Wake(key.batch));
        }
    }

    fn issue(&mut self, key: Key, background: bool) {
        let batch = self.batches.get_mut(&key.batch).expect("a batch outlives its keys");
        let range = batch.first_member(key.window);
        let window = &mut batch.windows[key.window];
        let (skip, left) = (window.issued, window.extent.length - window.issued);
        let offset = window.extent.offset + skip as u64;
        // Cuts fall on pages of the file, which spares a caller's buffer a copy if it is aligned.
        let length =
            if left <= READ_BYTES { left } else { READ_BYTES - offset as usize % (64 << 10) };
        window.issued += length;
        window.reads += 1;
        batch.reads += 1;
        if length == left {
            self.unissued.remove(&key);
        }
        if skip > 0 {
            self.evictable.remove(&key);
        }
        let in_flight = &mut self.in_flight[usize::from(background)];
        in_flight.reads += 1;
        in_flight.bytes += length;
        let read = Read { batch: key.batch, window: key.window, offset, length, background };
        self.actions.push(match window.place {
            Some(place) => {
                Action::ReadToMemory { read, source: window.extent.source, place: place + skip }
            }
            None => Action::ReadToBuffer { read, range },
        });
    }
}
