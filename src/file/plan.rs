//! Cuts any range of a file into pieces that the kernel accepts.
//!
//! With sectors of 512 bytes and pages of 4,096, take the 10,000 bytes at offset 1,000:
//!
//! - A direct read widens to the 12,288 bytes at 0, and skips the first 1,000.
//! - A direct write cannot widen without racing its neighbours. So the 3,096 bytes up to the first
//!   page boundary go through the page cache, the next 4,096 go direct, and the last 2,808 go
//!   through the cache again.

use super::Alignment;
use crate::sys::{Direction, page_size};

/// The most that one piece moves, which is well below the kernel's limit.
pub const MAX_PIECE_BYTES: usize = 1 << 30;
/// The most that is copied at once through the page cache. It fits a processor's own cache.
const CACHED_COPY_BYTES: usize = 256 << 10;
/// The most that is copied at once past the page cache. One such request keeps a device busy.
const DIRECT_COPY_BYTES: usize = 4 << 20;

/// One call to the kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Piece {
    /// Where the call starts in the file.
    pub offset: i64,
    /// How many bytes the call asks for.
    pub length: usize,
    /// How many of those come before the wanted ones.
    pub skip: usize,
    /// How many are wanted.
    pub wanted: usize,
    /// Whether they go through scratch memory, in place of the caller's.
    pub copied: bool,
}

/// What is left of a transfer.
#[derive(Clone, Copy, Debug)]
pub struct Remainder {
    /// Which way it goes.
    pub direction: Direction,
    /// Where it starts in the file.
    pub offset: i64,
    /// Its bytes, of which there is at least one.
    pub length: usize,
}

impl Remainder {
    /// Plans its first piece, of at most `limit` wanted bytes, which is a multiple of any page.
    ///
    /// `usable` tells whether the kernel can be given so many bytes of the caller's memory, under
    /// an alignment.
    #[inline(always)]
    pub fn first_piece(
        self,
        direct: Option<Alignment>,
        limit: usize,
        usable: impl Fn(usize, Alignment) -> bool,
    ) -> Piece {
        let Some(alignment) = direct else {
            let length = self.length.min(limit);
            return if usable(length, Alignment::ANY) {
                self.exactly(length, false)
            } else {
                self.exactly(length.min(CACHED_COPY_BYTES), true)
            };
        };
        let sector = alignment.offset as usize;
        let skip = self.offset as usize % sector;
        let mut length = self.length.min(limit.max(sector) - skip);
        if self.direction == Direction::Write && (skip != 0 || !length.is_multiple_of(sector)) {
            // A direct write to a part of a page would evict the rest, which its edge has cached.
            let page = page_size().max(sector);
            let head = (self.offset as usize).next_multiple_of(page) - self.offset as usize;
            if head > 0 || length < page {
                let edge = if length < head + page { length } else { head };
                return self.exactly(edge, !usable(edge, Alignment::ANY));
            }
            length -= length % page;
        }
        // Below that size, copying costs less than a second trip to the device for the tail.
        let whole = length - length % sector;
        if skip == 0 && (whole == length || whole >= DIRECT_COPY_BYTES) && usable(whole, alignment)
        {
            return self.exactly(whole, false);
        }
        let unit = if self.direction == Direction::Read { alignment.block() } else { sector };
        let skip = self.offset as usize % unit;
        let wanted = length.min(DIRECT_COPY_BYTES - skip);
        let length = (skip + wanted).next_multiple_of(unit);
        Piece { offset: self.offset - skip as i64, length, skip, wanted, copied: true }
    }

    /// A piece of its first `length` bytes, neither widened nor cut.
    #[inline]
    pub fn exactly(self, length: usize, copied: bool) -> Piece {
        Piece { offset: self.offset, length, skip: 0, wanted: length, copied }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECTORS: Option<Alignment> = Some(Alignment { memory: 512, offset: 512, reported: true });

    /// The offset, length and need for a copy of each piece, where memory is aligned as the file.
    fn pieces(direction: Direction, offset: i64, length: usize) -> Vec<(i64, usize, bool)> {
        let (mut rest, mut pieces) = (Remainder { direction, offset, length }, Vec::new());
        while rest.length > 0 {
            let piece = rest.first_piece(SECTORS, MAX_PIECE_BYTES, |_, _| true);
            pieces.push((piece.offset, piece.length, piece.copied));
            rest.offset += piece.wanted as i64;
            rest.length -= piece.wanted;
        }
        pieces
    }

    #[test]
    fn an_aligned_range_is_one_piece_with_no_copy() {
        for direction in [Direction::Read, Direction::Write] {
            assert_eq!(pieces(direction, 512, 1536), [(512, 1536, false)]);
        }
    }

    #[test]
    fn a_read_widens_to_whole_blocks() {
        assert_eq!(pieces(Direction::Read, 1000, 10_000), [(0, 12_288, true)]);
    }

    #[test]
    fn a_long_read_copies_only_near_its_ends() {
        let (copy, end) = (DIRECT_COPY_BYTES, 32 << 20);
        assert_eq!(
            pieces(Direction::Read, 1, end),
            [(0, copy, true), (copy as i64, end - copy, false), (end as i64, 4096, true)]
        );
    }

    #[test]
    fn a_write_is_cut_at_its_outer_page_boundaries() {
        let page = page_size();
        assert_eq!(
            pieces(Direction::Write, 1000, 3 * page),
            [
                (1000, page - 1000, false),
                (page as i64, 2 * page, false),
                (3 * page as i64, 1000, false)
            ]
        );
        assert_eq!(pieces(Direction::Write, 1000, page), [(1000, page, false)]);
    }
}
