//! One read or write of any shape, as a series of steps that the kernel accepts.

use super::memory::{Copier, Memory, Part, slice};
use crate::file::{Alignment, Descriptor, Piece, Remainder};
use crate::memory::Scratch;
use crate::ring::{Few, MAX_SPANS};
use crate::sys::{Direction, Errno, Span};

const CRUMB_BYTES: usize = 256;

/// A transfer between a caller's buffers and a range of a file, and how far it has got.
#[derive(Debug)]
pub struct Job {
    /// What a [`Copier`] knows it by.
    id: usize,
    parts: Few<Part>,
    pub(super) rest: Remainder,
    done: usize,
    /// The last step moved less than it asked for.
    fell_short: bool,
}

/// One call to the kernel, whose memory is valid until the step is dropped.
#[derive(Debug)]
pub(super) struct Step {
    pub piece: Piece,
    pub spans: Few<Span>,
    scratch: Option<Scratch>,
}

/// How a job ended: the bytes that it moved, or why it stopped.
pub(super) type Outcome = Result<usize, Errno>;

impl Job {
    /// A transfer at `offset`. There are at most [`MAX_SPANS`] parts, and at least one byte.
    ///
    /// # Safety
    ///
    /// The parts that have an address must be as [`crate::sys::transfer`] requires, until the job
    /// has ended.
    #[inline(always)]
    pub unsafe fn new(id: usize, direction: Direction, parts: Few<Part>, offset: i64) -> Job {
        let length = parts.iter().map(|part| part.length).sum();
        assert!(offset >= 0 && length > 0 && parts.len() <= MAX_SPANS, "the job is well formed");
        Job { id, parts, rest: Remainder { direction, offset, length }, done: 0, fell_short: false }
    }

    /// Plans the next step, of at most `limit` bytes. If there can be none, gives the job's end.
    #[inline(always)]
    pub(super) fn plan(&self, file: &Descriptor, limit: usize) -> Result<Piece, Outcome> {
        if self.rest.offset.checked_add(self.rest.length as i64).is_none() {
            return Err(Err(Errno::EINVAL));
        }
        let usable = |length, alignment: Alignment| {
            !self.has_crumbs(length)
                && self
                    .next(length)
                    .all(|part| part.span().is_some_and(|span| alignment.admits(span)))
        };
        if file.appends() {
            // In several steps, it could be parted by another writer's.
            let length = self.rest.length.min(crate::file::MAX_PIECE_BYTES);
            return Ok(self.rest.exactly(length, !usable(length, file.alignment())));
        }
        let piece = self.rest.first_piece(file.direct(), limit, usable);
        // A read that widens past the largest offset starts past the end of any file.
        piece.offset.checked_add(piece.length as i64).map(|_| piece).ok_or(Ok(self.done))
    }

    /// Whether the kernel would take longer over so many small parts than copying them does.
    #[inline(always)]
    fn has_crumbs(&self, length: usize) -> bool {
        let Few::Many(parts) = &self.parts else { return false };
        length <= parts.len() * CRUMB_BYTES && !self.may_fault()
    }

    /// Gets the memory for a planned step ready.
    #[inline(always)]
    pub(super) fn begin(&self, piece: Piece, copier: &mut impl Copier) -> Result<Step, Errno> {
        if !piece.copied {
            let mut spans = self.next(piece.wanted).filter_map(Part::span);
            let spans = match self.parts {
                Few::One(_) => Few::One(spans.next().expect("the plan found the part usable")),
                Few::Many(_) => Few::Many(spans.collect()),
            };
            return Ok(Step { piece, spans, scratch: None });
        }
        let scratch = Scratch::new(piece.length)?;
        if self.rest.direction == Direction::Write {
            self.copy(piece.wanted, &scratch, 0, copier)?;
        }
        let spans = Few::One(Span { address: scratch.address(), length: piece.length });
        Ok(Step { piece, spans, scratch: Some(scratch) })
    }

    /// Takes in a step's result, and gives the job's end if that was its last.
    ///
    /// A blocking read is short only at the end of the file, but a ring's may be so anywhere. So a
    /// read goes on after a short count only if it is a multiple of `resume_at`.
    #[inline(always)]
    pub(super) fn end(
        &mut self,
        step: Step,
        result: Result<usize, Errno>,
        resume_at: Option<usize>,
        copier: &mut impl Copier,
    ) -> Option<Outcome> {
        let count = match result {
            Ok(count) => count,
            Err(errno) if self.done > 0 && self.would_be_short(errno) => {
                return Some(Ok(self.done));
            }
            Err(errno) => return Some(Err(errno)),
        };
        let reading = self.rest.direction == Direction::Read;
        let moved = count.saturating_sub(step.piece.skip).min(step.piece.wanted);
        if reading
            && let Some(scratch) = &step.scratch
            && let Err(errno) = self.copy(moved, scratch, step.piece.skip, copier)
        {
            return Some(Err(errno));
        }
        self.done += moved;
        self.rest.offset += moved as i64;
        self.rest.length -= moved;
        self.fell_short = moved < step.piece.wanted;
        let resumes = || !reading || resume_at.is_some_and(|unit| count.is_multiple_of(unit));
        let goes_on = self.rest.length > 0 && moved > 0 && (!self.fell_short || resumes());
        (!goes_on).then_some(Ok(self.done))
    }

    /// Whether one call to the kernel would have given the count so far, and left the error to the next.
    fn would_be_short(&self, errno: Errno) -> bool {
        let no_room = matches!(errno, Errno::ENOSPC | Errno::EDQUOT | Errno::EFBIG);
        no_room || (self.fell_short && errno != Errno::ECANCELED)
    }

    /// Whether touching its memory can wait for a device.
    pub(super) fn may_fault(&self) -> bool {
        self.parts.iter().any(|part| part.memory == Memory::Mapped)
    }

    #[inline(always)]
    fn next(&self, length: usize) -> impl Iterator<Item = Part> {
        slice(&self.parts, self.done, length)
    }

    /// Copies the next `length` bytes, which have room in `scratch` after its first `skip`.
    #[inline(always)]
    fn copy(
        &self,
        length: usize,
        scratch: &Scratch,
        skip: usize,
        copier: &mut impl Copier,
    ) -> Result<(), Errno> {
        let mut address = scratch.address() + skip;
        self.next(length).try_for_each(|part| {
            // SAFETY: the job's maker vouched for the part, and the piece's plan made the room.
            unsafe { part.copy(self.id, address, self.rest.direction, copier) }?;
            address += part.length;
            Ok(())
        })
    }
}
