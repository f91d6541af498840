//! Turns a batch's ranges into windows.
//!
//! With blocks of 4,096 bytes, the 3,000 bytes at 2,000 widen to the 8,192 at 0. The 100 bytes at
//! 17,000 are close enough to join them, and the window is then the 20,480 bytes at 0.

use super::space::UNIT;
use crate::error::{Result, refuse};
use crate::file::{Alignment, Descriptor};

/// A request costs a device about as much as reading this many more bytes does.
const MAX_GAP_BYTES: usize = 16 << 10;
/// Ranges are merged up to this size. Beyond it there is little to save, and the first would wait.
const MAX_MERGED_BYTES: usize = 1 << 20;
/// Where memory is tight, a merged window takes no more than one part in so many, so that it finds
/// room between the ranges that callers keep.
const TIGHT_SHARE: usize = 256;

#[derive(Clone, Copy)]
struct Limits {
    gap: usize,
    merged: usize,
}

/// A file that ranges lie in.
#[derive(Clone, Copy, Debug)]
pub struct Source {
    /// What reads of it are widened to multiples of.
    pub block: usize,
    /// Its size, when the batch was made.
    pub size: u64,
}

/// Bytes that a caller asks for.
#[derive(Clone, Copy, Debug)]
pub struct Range {
    /// Which of the batch's sources they lie in.
    pub source: usize,
    /// Where they start.
    pub offset: u64,
    /// How many there are.
    pub length: usize,
    /// Whether they go into a buffer of the caller's, and so need no memory and no alignment here.
    pub has_buffer: bool,
}

impl Source {
    /// Describes an open file, as it is now.
    pub fn of(file: &Descriptor) -> Result<Source> {
        Ok(Source { block: file.direct().map_or(1, Alignment::block), size: file.size()? })
    }
}

impl Range {
    pub(super) fn end(&self) -> u64 {
        self.offset + self.length as u64
    }

    /// The memory that it takes as a window.
    pub(super) fn bytes(&self) -> usize {
        if self.has_buffer { 0 } else { self.length.next_multiple_of(UNIT) }
    }

    fn widened(&self, source: Source) -> Range {
        let block = if self.has_buffer { 1 } else { source.block as u64 };
        let offset = self.offset - self.offset % block;
        Range { offset, length: (self.end().next_multiple_of(block) - offset) as usize, ..*self }
    }
}

#[derive(Debug, Default)]
pub(super) struct Plan {
    /// In the order of their first ranges, each with its part of `members`.
    pub windows: Vec<(Range, std::ops::Range<usize>)>,
    /// The numbers of the ranges, grouped by window. Those that need no read are left out.
    pub members: Vec<usize>,
}

impl Plan {
    /// Plans for memory of `capacity` bytes.
    ///
    /// A window is held while any of its ranges is. So that a caller who goes through a long
    /// batch in order never holds much, only ranges of one wave are merged: a run of them that
    /// takes at most half of the memory.
    pub fn new(sources: &[Source], ranges: &[Range], capacity: usize) -> Result<Plan> {
        let mut plan = Plan::default();
        // Gaps take memory too, and must not be what keeps a batch from fitting.
        let most = |range: &Range| range.bytes() + 2 * UNIT + MAX_GAP_BYTES;
        let roomy =
            ranges.iter().filter(|range| !range.has_buffer).map(most).sum::<usize>() <= capacity;
        let limits = match roomy {
            true => Limits { gap: MAX_GAP_BYTES, merged: MAX_MERGED_BYTES },
            false => Limits { gap: 0, merged: MAX_MERGED_BYTES.min(capacity / TIGHT_SHARE) },
        };
        let (mut wave, mut wave_bytes) = (Vec::new(), 0);
        for (number, range) in ranges.iter().enumerate() {
            if range.length == 0 || range.end() > sources[range.source].size {
                continue;
            }
            let window = range.widened(sources[range.source]);
            if window.bytes() > capacity {
                refuse!(
                    Argument,
                    "range {number} needs {} bytes of memory, and the reader has {capacity}; give \
                     the reader more, or the range a buffer",
                    window.bytes()
                );
            }
            let bytes = window.bytes();
            if !roomy && wave_bytes + bytes > capacity / 2 {
                plan.merge(&mut wave, limits);
                wave_bytes = 0;
            }
            wave_bytes += bytes;
            wave.push((window, number));
        }
        plan.merge(&mut wave, limits);
        let mut by_first = vec![None; ranges.len()];
        for (window, part) in plan.windows.drain(..) {
            let first = plan.members[part.clone()].iter().min().expect("a window has a range");
            by_first[*first] = Some((window, part));
        }
        plan.windows.extend(by_first.into_iter().flatten());
        Ok(plan)
    }

    /// Adds a wave's windows, and empties it.
    fn merge(&mut self, wave: &mut Vec<(Range, usize)>, limits: Limits) {
        wave.sort_unstable_by_key(|(range, _)| (range.has_buffer, range.source, range.offset));
        let first = self.windows.len();
        for (range, number) in wave.drain(..) {
            self.members.push(number);
            match self.windows[first..].last_mut() {
                Some((window, part)) if joins(window, &range, limits) => {
                    window.length = (window.end().max(range.end()) - window.offset) as usize;
                    part.end += 1;
                }
                _ => self.windows.push((range, self.members.len() - 1..self.members.len())),
            }
        }
    }
}

/// Whether a range that starts no earlier than a window is best read as a part of it.
fn joins(window: &Range, range: &Range, limits: Limits) -> bool {
    let alike = window.source == range.source && !window.has_buffer && !range.has_buffer;
    alike
        && range.offset <= window.end() + limits.gap as u64
        && range.end() <= window.end().max(window.offset + limits.merged as u64)
}
