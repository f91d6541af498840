//! One batch: how far each of its windows has got, and what has become of each range.

use std::collections::VecDeque;
use std::ops;

use super::plan::{Plan, Range, Source};
use super::space::UNIT;
use super::waiters::Waiters;
use crate::error::Result;
use crate::sys::Errno;

/// What a caller waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Want {
    /// The range of this number, to hold until it is released.
    One(usize),
    /// Any range that it has not been given yet, likewise.
    Next,
    /// The end of every read, after which all ranges are held.
    All,
}

/// What a caller gets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer {
    /// The range is at this place in the reader's memory, or in its own buffer.
    At(usize),
    /// The range of this number has ended.
    Ended(usize),
    /// Every range has ended, or for [`Want::Next`] has been given.
    Done,
    /// The range passes the end of its file.
    PastEnd,
    /// Its read failed.
    Failed(Errno),
    /// It was cancelled before it was read.
    Cancelled,
    /// It has been released.
    Released,
}

#[derive(Debug)]
pub(super) struct Window {
    pub extent: Range,
    /// What its memory is given back in multiples of.
    unit: usize,
    members: ops::Range<usize>,
    /// Its start in the reader's memory, while it has any.
    pub place: Option<usize>,
    /// The bytes that reads have been handed out for, and how many of those reads are in flight.
    pub issued: usize,
    pub reads: usize,
    /// Where a read found the file to end.
    pub file_end: u64,
    /// What its ranges get in place of their bytes.
    pub failure: Option<Answer>,
    /// Its ranges have their answers.
    pub settled: bool,
    /// How many of its ranges need its bytes, and how many of those a caller has been given.
    pub live: usize,
    pub held: usize,
}

#[derive(Debug)]
struct Slot {
    range: Range,
    window: Option<usize>,
    /// Its answer, unless that depends on its window.
    fate: Option<Answer>,
    /// The furthest end among it and the members before it in its window.
    reach: u64,
    given: bool,
}

/// Ranges that are planned together.
#[derive(Debug)]
pub struct Batch {
    pub(super) prefetch: bool,
    pub(super) windows: Vec<Window>,
    members: Vec<usize>,
    slots: Vec<Slot>,
    /// Ranges in the order in which they ended. Some may have been given or evicted since.
    ended: VecDeque<usize>,
    ungiven: usize,
    pub(super) unsettled: usize,
    pub(super) reads: usize,
    /// The memory that the windows with live ranges take, all told.
    pub(super) bytes: usize,
    /// A wait for all has ended, so none of its memory may be taken away.
    pub(super) pinned: bool,
    /// A wait for all has gone past another, and none of its memory may be taken away meanwhile.
    pub(super) reserved: bool,
    pub(super) placed_bytes: usize,
    /// How many of its ranges callers hold in the reader's memory.
    pub(super) held_in_memory: usize,
    pub(super) waiters: Waiters,
}

impl Batch {
    /// Plans ranges for a reader of `capacity` bytes. A prefetch yields to other batches.
    pub fn new(
        sources: &[Source],
        ranges: &[Range],
        capacity: usize,
        prefetch: bool,
    ) -> Result<Batch> {
        let Plan { windows, members } = Plan::new(sources, ranges, capacity)?;
        let slot = |&range: &Range| {
            let past_end = range.end() > sources[range.source].size;
            let fate = if past_end { Answer::PastEnd } else { Answer::At(0) };
            Slot { range, window: None, fate: Some(fate), reach: 0, given: false }
        };
        let mut slots: Vec<Slot> = ranges.iter().map(slot).collect();
        for (window, (_, part)) in windows.iter().enumerate() {
            let mut reach = 0;
            for &number in &members[part.clone()] {
                reach = ranges[number].end().max(reach);
                slots[number] = Slot { window: Some(window), fate: None, reach, ..slots[number] };
            }
        }
        let window = |(extent, members): (Range, ops::Range<usize>)| Window {
            extent,
            unit: sources[extent.source].block.max(UNIT),
            live: members.len(),
            members,
            place: None,
            issued: 0,
            reads: 0,
            file_end: u64::MAX,
            failure: None,
            settled: false,
            held: 0,
        };
        Ok(Batch {
            prefetch,
            unsettled: windows.len(),
            bytes: windows.iter().map(|(extent, _)| extent.bytes()).sum(),
            windows: windows.into_iter().map(window).collect(),
            members,
            ended: (0..slots.len()).filter(|&number| slots[number].fate.is_some()).collect(),
            ungiven: slots.len(),
            slots,
            reads: 0,
            pinned: false,
            reserved: false,
            placed_bytes: 0,
            held_in_memory: 0,
            waiters: Waiters::default(),
        })
    }

    pub(super) fn set_waiting(&mut self, ticket: u64, want: Want, waits: bool) {
        let window = if let Want::One(number) = want { self.window_of(number) } else { None };
        self.waiters.set(ticket, want, window, waits);
        self.reserved &= self.waiters.first_for_all().is_some();
    }

    /// Fails the windows that have reads still to hand out, and if `release` lets go of every range.
    pub(super) fn cancel(&mut self, release: bool) {
        if release {
            (0..self.slots.len()).for_each(|number| self.seal(number, Answer::Released));
        }
        for window in self.windows.iter_mut().filter(|window| window.issued < window.extent.length)
        {
            window.failure.get_or_insert(Answer::Cancelled);
        }
    }

    pub(super) fn window_of(&self, number: usize) -> Option<usize> {
        self.slots[number].window
    }

    /// The range that a window with a buffer of its own stands for.
    pub(super) fn first_member(&self, window: usize) -> usize {
        self.members[self.windows[window].members.start]
    }

    /// What the caller would get now. `None` means that it must wait.
    pub(super) fn answer(&mut self, want: Want) -> Option<Answer> {
        match want {
            Want::One(number) => self.answer_for(number),
            Want::All => (self.unsettled == 0).then_some(Answer::Done),
            Want::Next => loop {
                let Some(&number) = self.ended.front() else {
                    return (self.ungiven == 0).then_some(Answer::Done);
                };
                if !self.slots[number].given && self.answer_for(number).is_some() {
                    return Some(Answer::Ended(number));
                }
                self.ended.pop_front();
            },
        }
    }

    fn answer_for(&self, number: usize) -> Option<Answer> {
        let Slot { range, window, fate, .. } = self.slots[number];
        fate.or_else(|| {
            let window = Some(&self.windows[window?]).filter(|window| window.settled)?;
            let skip = (range.offset - window.extent.offset) as usize;
            Some(Answer::At(window.place.unwrap_or(0) + skip))
        })
    }

    /// Notes that a caller has the answer for a range, and so holds its bytes if it has any.
    pub(super) fn give(&mut self, number: usize) {
        let slot = &mut self.slots[number];
        if !slot.given {
            slot.given = true;
            self.ungiven -= 1;
            if let (Some(window), None) = (slot.window, slot.fate) {
                self.windows[window].held += 1;
                self.held_in_memory += usize::from(!slot.range.has_buffer);
            }
        }
    }

    /// Gives a range an answer that needs no bytes, in place of any that it has.
    pub(super) fn seal(&mut self, number: usize, fate: Answer) {
        if matches!(fate, Answer::Released | Answer::Cancelled) {
            self.give(number);
        }
        let slot = &mut self.slots[number];
        if let (Some(window), None) = (slot.window, slot.fate.replace(fate)) {
            let window = &mut self.windows[window];
            window.held -= usize::from(slot.given);
            self.held_in_memory -= usize::from(slot.given && !slot.range.has_buffer);
            window.live -= 1;
            self.bytes -= if window.live == 0 { window.extent.bytes() } else { 0 };
        }
    }

    /// Gives the ranges of a window that has no more reads to come their answers.
    pub(super) fn settle(&mut self, window: usize) {
        self.windows[window].settled = true;
        self.unsettled -= 1;
        let Window { failure, file_end, .. } = self.windows[window];
        for member in self.windows[window].members.clone() {
            let number = self.members[member];
            let Slot { range, fate, .. } = self.slots[number];
            if fate.is_none() {
                if let Some(fate) = failure.or((range.end() > file_end).then_some(Answer::PastEnd))
                {
                    self.seal(number, fate);
                }
                self.ended.push_back(number);
            }
        }
    }

    /// Cuts a window that has been read down to its live ranges, and gives the memory that this frees.
    pub(super) fn trim(&mut self, window: usize) -> impl Iterator<Item = (usize, usize)> + use<> {
        let window = &mut self.windows[window];
        let mut freed = [(0, 0); 2];
        if let (Some(place), true, 1..) = (window.place, window.settled, window.live) {
            let slot = |member: usize| &self.slots[self.members[member]];
            while slot(window.members.start).fate.is_some() {
                window.members.start += 1;
            }
            while slot(window.members.end - 1).fate.is_some() {
                window.members.end -= 1;
            }
            // Members are in the order of their blocks, so none starts in an earlier unit.
            let Range { offset, length, .. } = window.extent;
            let start = (slot(window.members.start).range.offset - offset) as usize / window.unit
                * window.unit;
            let end = ((slot(window.members.end - 1).reach - offset) as usize)
                .next_multiple_of(window.unit)
                .min(length);
            let before = window.extent.bytes();
            window.extent =
                Range { offset: offset + start as u64, length: end - start, ..window.extent };
            (window.place, window.issued) = (Some(place + start), end - start);
            let after = window.extent.bytes();
            freed = [(place, start), (place + start + after, before - start - after)];
            self.bytes -= before - after;
            self.placed_bytes -= before - after;
        }
        freed.into_iter().filter(|&(_, bytes)| bytes > 0)
    }

    /// Whether the caller with `ticket` must leave all its memory alone, for those who wait for it.
    pub(super) fn is_protected_from(&self, ticket: u64) -> bool {
        let has_ended = self.unsettled == 0;
        self.pinned
            || self.reserved
            || self.waiters.first_for_next().is_some_and(|waiter| waiter != ticket)
            || self.waiters.first_for_all().is_some_and(|waiter| waiter <= ticket || has_ended)
    }
}
