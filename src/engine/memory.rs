//! A caller's buffers, some of which only the caller can touch.

use std::ptr;

use crate::sys::{Direction, Errno, Span};

/// Who can reach a buffer's bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Memory {
    /// Anyone, by their address.
    Native,
    /// The kernel, by their address, and a [`Copier`]. They map a file, so touching them can fault.
    Mapped,
    /// Only a [`Copier`], by their index in an array.
    Array,
}

/// Bytes of one buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Part {
    /// Who can reach them.
    pub memory: Memory,
    /// Their address or index.
    pub start: usize,
    /// How many there are.
    pub length: usize,
    /// Which of its job's buffers it is, if the job has a list of them.
    pub place: Option<u16>,
}

/// Copies the bytes that native code cannot.
pub trait Copier {
    /// Copies a part of the job `id` from the address `scratch` for a read, or to it for a write.
    fn copy(
        &mut self,
        id: usize,
        part: Part,
        scratch: usize,
        direction: Direction,
    ) -> Result<(), Errno>;
}

impl Part {
    /// Its bytes as the kernel takes them, if it can.
    #[inline]
    pub(super) fn span(self) -> Option<Span> {
        matches!(self.memory, Memory::Native | Memory::Mapped)
            .then_some(Span { address: self.start, length: self.length })
    }

    /// As [`Copier::copy`], for any memory.
    ///
    /// # Safety
    ///
    /// Native memory must be valid, and `scratch` must be other memory of the part's length.
    #[inline]
    pub(super) unsafe fn copy(
        self,
        id: usize,
        scratch: usize,
        direction: Direction,
        copier: &mut impl Copier,
    ) -> Result<(), Errno> {
        let (from, to) = match (self.memory, direction) {
            (Memory::Native, Direction::Read) => (scratch, self.start),
            (Memory::Native, Direction::Write) => (self.start, scratch),
            _ => return copier.copy(id, self, scratch, direction),
        };
        // SAFETY: the caller's duty.
        unsafe { ptr::copy_nonoverlapping(from as *const u8, to as *mut u8, self.length) };
        Ok(())
    }
}

/// The `length` bytes that follow the first `skip` of `parts`.
#[inline]
pub(super) fn slice(
    parts: &[Part],
    mut skip: usize,
    mut length: usize,
) -> impl Iterator<Item = Part> {
    parts.iter().filter_map(move |part| {
        let skipped = skip.min(part.length);
        let taken = length.min(part.length - skipped);
        skip -= skipped;
        length -= taken;
        (taken > 0).then_some(Part { start: part.start + skipped, length: taken, ..*part })
    })
}
