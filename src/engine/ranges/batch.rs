//! One batch: how far each of its windows has got, and what has become of each range.

use std::collections::VecDeque;
use std::ops;

use super::plan::{Plan, Range, Source};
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
    given: bool,
}

#[derive(Debug)]
pub(super) struct Batch {
    pub prefetch: bool,
    pub windows: Vec<Window>,
    members: Vec<usize>,
    slots: Vec<Slot>,
    /// Ranges in the order in which they ended. Some may have been given or evicted since.
    ended: VecDeque<usize>,
    ungiven: usize,
    pub unsettled: usize,
    pub reads: usize,
    /// The memory that the windows with live ranges take, all told.
    pub bytes: usize,
    /// A wait for all has ended, so none of its memory may be taken away.
    pub pinned: bool,
    /// What its callers wait for, by their tickets.
    pub wants: Vec<(u64, Want)>,
}

impl Batch {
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
            Slot { range, window: None, fate: Some(fate), given: false }
        };
        let mut slots: Vec<Slot> = ranges.iter().map(slot).collect();
        for (window, (_, part)) in windows.iter().enumerate() {
            for &number in &members[part.clone()] {
                slots[number] = Slot { window: Some(window), fate: None, ..slots[number] };
            }
        }
        let window = |(extent, members): (Range, ops::Range<usize>)| Window {
            extent,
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
            wants: Vec::new(),
        })
    }

    pub fn len(&self) -> usize {
        self.slots.len()
    }

    pub fn window_of(&self, number: usize) -> Option<usize> {
        self.slots[number].window
    }

    /// The range that a window with a buffer of its own stands for.
    pub fn first_member(&self, window: usize) -> usize {
        self.members[self.windows[window].members.start]
    }

    /// What the caller would get now. `None` means that it must wait.
    pub fn answer(&mut self, want: Want) -> Option<Answer> {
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
    pub fn give(&mut self, number: usize) {
        let slot = &mut self.slots[number];
        if !slot.given {
            slot.given = true;
            self.ungiven -= 1;
            if let (Some(window), None) = (slot.window, slot.fate) {
                self.windows[window].held += 1;
            }
        }
    }

    /// Gives a range an answer that needs no bytes, in place of any that it has.
    pub fn seal(&mut self, number: usize, fate: Answer) {
        if matches!(fate, Answer::Released | Answer::Cancelled) {
            self.give(number);
        }
        let slot = &mut self.slots[number];
        if let (Some(window), None) = (slot.window, slot.fate.replace(fate)) {
            let window = &mut self.windows[window];
            window.held -= usize::from(slot.given);
            window.live -= 1;
            self.bytes -= if window.live == 0 { window.extent.bytes() } else { 0 };
        }
    }

    /// Gives the ranges of a window that has no more reads to come their answers.
    pub fn settle(&mut self, window: usize) {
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

    /// Whether a waiting caller, other than one who came after `ticket` for all, needs a window.
    pub fn protects(&self, window: usize, ticket: u64) -> bool {
        self.protects_all(ticket)
            || self.wants.iter().any(|&(_, want)| matches!(want, Want::One(number) if self.window_of(number) == Some(window)))
    }

    pub fn protects_all(&self, ticket: u64) -> bool {
        let whole = |&(waiter, want): &(u64, Want)| match want {
            Want::One(_) => false,
            Want::Next => waiter != ticket,
            Want::All => waiter <= ticket || self.unsettled == 0,
        };
        self.pinned || self.wants.iter().any(whole)
    }
}
