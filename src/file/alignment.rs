//! The three things that direct I/O needs aligned: offset, address and length.

use std::fs;

use crate::error::{Result, refuse};
use crate::sys::{self, Span};

/// The multiples that a file's requests must keep to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Alignment {
    /// For the address of each buffer.
    pub memory: u32,
    /// For the file offset and the length of each buffer.
    pub offset: u32,
    /// Whether the kernel gave these, or they are a cautious guess.
    pub reported: bool,
}

impl Alignment {
    /// What a file needs when it goes through the page cache.
    pub(super) const ANY: Alignment = Alignment { memory: 1, offset: 1, reported: true };

    /// What direct I/O on `file` needs, or `None` if the kernel says that it has none.
    pub(super) fn of(file: &fs::File) -> Option<Alignment> {
        // Where the kernel does not say, no sector is larger than a page, or than a block.
        let guess =
            || sys::fs::block_size(file).next_power_of_two().clamp(4096, sys::page_size()) as u32;
        let answer = sys::fs::direct_alignment(file);
        let (memory, offset) = answer.unwrap_or_else(|| [guess(); 2].into());
        (memory != 0 && offset != 0).then_some(Alignment {
            memory,
            offset,
            reported: answer.is_some(),
        })
    }

    /// What a direct read is best widened to. Devices that accept smaller sectors mostly emulate them.
    pub fn block(self) -> usize {
        (self.offset as usize).max(4096)
    }

    /// Whether a buffer keeps to it.
    #[inline]
    pub fn admits(self, span: Span) -> bool {
        self == Alignment::ANY
            || (span.address.is_multiple_of(self.memory as usize)
                && span.length.is_multiple_of(self.offset as usize))
    }

    /// Whether a whole transfer keeps to it.
    pub(super) fn admits_all(self, offset: i64, spans: &[Span]) -> bool {
        (offset as u64).is_multiple_of(self.offset.into())
            && spans.iter().all(|&span| self.admits(span))
    }

    /// Checks a transfer, which `what` describes if it is refused.
    ///
    /// The kernel would answer a bare `EINVAL`, or quietly go through the page cache.
    pub(super) fn check(
        self,
        offset: i64,
        spans: &[Span],
        what: impl Fn() -> String,
    ) -> Result<()> {
        let require = |quantity: &str, value: u64, multiple: u32, cure: &str| {
            if !value.is_multiple_of(multiple.into()) {
                refuse!(
                    Alignment,
                    "{}: {quantity} {value} is not a multiple of {multiple}; {cure}, or use \
                     RingFileChannel, which accepts any {quantity}",
                    what()
                );
            }
            Ok(())
        };
        require("offset", offset as u64, self.offset, "align it")?;
        spans.iter().try_for_each(|span| {
            require("length", span.length as u64, self.offset, "round it up")?;
            require(
                "address",
                span.address as u64,
                self.memory,
                "start at an aligned position of a BufferPool's buffer",
            )
        })
    }
}
