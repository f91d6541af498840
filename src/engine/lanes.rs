//! The kinds of work that an engine bounds apart, so that no kind can crowd another out.

use super::{Channel, Work};
use crate::ring::Backend;
use crate::sys::Direction;

/// The most scratch memory that one lane's steps hold, unless a single step needs more.
pub(super) const LANE_BYTES: usize = 16 << 20;

/// A kind of work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lane {
    /// Reads.
    Read,
    /// Writes that do not sync.
    Write,
    /// Syncs, and writes that do.
    Sync,
    /// Reads and writes that yield to the rest.
    Background,
}

impl Lane {
    /// Every lane, each at the index of its number.
    pub const ALL: [Lane; 4] = [Lane::Read, Lane::Write, Lane::Sync, Lane::Background];

    /// The lane for a channel's transfers in a direction, or for its syncs if there is none.
    pub fn of(channel: &Channel, direction: Option<Direction>) -> Lane {
        match direction {
            None => Lane::Sync,
            Some(_) if channel.background => Lane::Background,
            Some(Direction::Read) => Lane::Read,
            Some(Direction::Write) if channel.file.is_synchronous() => Lane::Sync,
            Some(Direction::Write) => Lane::Write,
        }
    }

    pub(super) fn for_work(channel: &Channel, work: &Work) -> Lane {
        match work {
            Work::Sync(_) => Lane::of(channel, None),
            Work::Transfer(job) => Lane::of(channel, Some(job.rest.direction)),
        }
    }

    /// The most tasks that an engine has in it. On the portable driver each may take a thread.
    pub fn width(self, backend: Backend) -> usize {
        match (self, backend) {
            (Lane::Read | Lane::Write, Backend::IoUring) => 256,
            (Lane::Read | Lane::Write, Backend::Portable) => 128,
            (Lane::Sync, _) => 64,
            (Lane::Background, _) => 32,
        }
    }

    /// The most tasks that any engine has.
    pub(super) fn total_width() -> usize {
        Lane::ALL.iter().map(|lane| lane.width(Backend::IoUring)).sum()
    }
}
