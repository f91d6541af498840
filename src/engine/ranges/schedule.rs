//! Decides which window gets memory and reads next.
//!
//! What a caller waits for comes first, then demand batches and then prefetch batches, each in the
//! order of their ranges. The first caller who lacks memory takes it back from windows that nobody
//! holds, and those are read again later. While it still lacks memory, only work that fits as things
//! are goes past it. So only what callers hold can make one wait for long.

use std::mem;
use std::ops::Range;

use super::reader::{ACTIONS_AT_ONCE, InFlight, Key, Reader};
use super::space::UNIT;
use super::{Action, Read, Want};

/// A longer window is split, so that its parts are read at the same time.
const READ_BYTES: usize = 1 << 20;
/// Cuts fall on multiples of this in the file, which spares an aligned buffer a copy.
const CUT_BYTES: usize = 64 << 10;
/// Enough to keep a device busy. With more in flight, every range would land near the end, and
/// leave no time to use the first while the rest are read.
const MAX_BYTES_IN_FLIGHT: usize = 6 << 20;
const MAX_READS_IN_FLIGHT: usize = 1024;

impl Reader {
    /// Hands out every read that may start.
    pub(super) fn advance(&mut self) {
        let Some(blocked) = self.serve_callers() else { return };
        while let Some(&key) = self.unissued.first()
            && !blocked
            && !self.is_full(key.prefetch)
            && self.place(key)
        {
            self.issue(key, key.prefetch);
        }
        // A window that stayed half read could stand in a caller's way, with no use to any other.
        while let Some(&key) = self.roomy.first()
            && !self.is_full(key.prefetch)
        {
            self.issue(key, key.prefetch);
        }
    }

    /// Tells whether a caller lacks memory, or gives `None` if no more reads may start.
    fn serve_callers(&mut self) -> Option<bool> {
        let (mut from, mut least_need) = (0, None::<usize>);
        while let Some((&ticket, &(id, want))) = self.needy.range(from..).next() {
            let Some(key) = self.needed_by(id, want) else {
                self.needy.remove(&ticket);
                continue;
            };
            if self.is_full(false) {
                return None;
            }
            let placed = match least_need {
                None => self.place(key) || self.make_room(key, ticket, want),
                Some(_) => self.overtake(key, want),
            };
            if placed {
                self.issue(key, false);
                continue;
            }
            if self.space.largest() < self.least_need.max(UNIT) {
                return Some(true);
            }
            least_need = Some(self.need(key, want).min(least_need.unwrap_or(usize::MAX)));
            from = ticket + 1;
        }
        self.least_need = least_need.unwrap_or(usize::MAX);
        Some(least_need.is_some())
    }

    /// The window whose reads a caller needs handed out.
    pub(super) fn needed_by(&mut self, id: u64, want: Want) -> Option<Key> {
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

    /// The stretch of memory with which a caller could go past another.
    pub(super) fn need(&self, key: Key, want: Want) -> usize {
        let batch = &self.batches[&key.batch];
        match want {
            Want::All => batch.bytes.saturating_sub(batch.placed_bytes),
            _ => batch.windows[key.window].extent.bytes(),
        }
    }

    /// A caller who wants all gets all of its memory or none, lest the one ahead take a part back.
    fn overtake(&mut self, key: Key, want: Want) -> bool {
        if want == Want::All && !self.roomy.contains(&key) {
            if self.need(key, want) > self.space.largest() {
                return false;
            }
            let rest: Vec<Key> = self.unissued.range(batch_of(key)).copied().collect();
            self.batch(key.batch).reserved = rest.into_iter().all(|key| self.place(key));
        }
        self.place(key)
    }

    fn is_full(&self, background: bool) -> bool {
        let InFlight { reads, bytes } = self.in_flight[usize::from(background)];
        reads >= MAX_READS_IN_FLIGHT
            || bytes >= MAX_BYTES_IN_FLIGHT
            || self.actions.len() >= ACTIONS_AT_ONCE
    }

    /// Tells whether a window has all the memory that it needs, after giving it any that is free.
    fn place(&mut self, key: Key) -> bool {
        let batch = self.batches.get_mut(&key.batch).expect("a batch outlives its keys");
        let window = &mut batch.windows[key.window];
        if window.place.is_none() && !window.extent.has_buffer {
            window.place = self.space.take(window.extent.bytes());
            if window.place.is_none() {
                return false;
            }
            batch.placed_bytes += window.extent.bytes();
            self.roomy.insert(key);
        }
        true
    }

    /// Evicts the windows that would be served last, until the caller's has a place.
    fn make_room(&mut self, needed: Key, ticket: u64, want: Want) -> bool {
        let mut below = Key { prefetch: true, batch: u64::MAX, window: 0 };
        while let Some(&key) = self.evictable.range(..below).next_back() {
            let batch = &self.batches[&key.batch];
            if batch.is_protected_from(ticket) {
                below = batch_of(key).start;
                continue;
            }
            below = key;
            if batch.waiters.for_window(key.window).next().is_none() {
                self.evict(key);
                if self.place(needed) {
                    return true;
                }
            }
        }
        // A whole batch fits only if it is packed. So once it is alone in memory, it starts again.
        let (used, batch) = (self.used(), self.batch(needed.batch));
        let is_alone = want == Want::All && batch.reads == 0 && batch.placed_bytes == used;
        if is_alone && batch.held_in_memory == 0 {
            let own: Vec<Key> = self.evictable.range(batch_of(needed)).copied().collect();
            own.into_iter().for_each(|key| self.evict(key));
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
        self.notify(key.batch, Some(key.window));
    }

    fn issue(&mut self, key: Key, background: bool) {
        let batch = self.batches.get_mut(&key.batch).expect("a batch outlives its keys");
        let range = batch.first_member(key.window);
        let window = &mut batch.windows[key.window];
        let (skip, left) = (window.issued, window.extent.length - window.issued);
        let offset = window.extent.offset + skip as u64;
        let length =
            if left <= READ_BYTES { left } else { READ_BYTES - offset as usize % CUT_BYTES };
        window.issued += length;
        window.reads += 1;
        batch.reads += 1;
        if length == left {
            self.unissued.remove(&key);
            self.roomy.remove(&key);
        }
        self.evictable.remove(&key);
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

/// The keys of all windows in the same batch.
fn batch_of(key: Key) -> Range<Key> {
    Key { window: 0, ..key }..Key { window: usize::MAX, ..key }
}
