//! One pool's messages: the memory of each, and where it is.

use std::collections::VecDeque;
use std::sync::Arc;

use super::transport::forget_pool;
use super::{PoolId, Reason, SessionId};
use crate::memory::{Charge, Pool};
use crate::sys::Span;

const INDEX_BITS: u32 = 20;
/// The most messages in one pool, and the most unfinished calls on one loop.
pub(super) const MAX_MESSAGES: usize = 1 << INDEX_BITS;

/// Names a message within its loop: its pool, above its number in the pool.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct MessageId(pub u32);

impl MessageId {
    pub(super) const POOLS: usize = 1 << (31 - INDEX_BITS);

    #[inline]
    pub(super) fn new(pool: PoolId, index: u32) -> MessageId {
        MessageId(pool.0 << INDEX_BITS | index)
    }

    /// Its pool.
    #[inline]
    pub fn pool(self) -> PoolId {
        PoolId(self.0 >> INDEX_BITS)
    }

    /// Its number in its pool.
    #[inline]
    pub fn index(self) -> u32 {
        self.0 % MAX_MESSAGES as u32
    }
}

/// Who has a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Place {
    /// Its pool, or soon will.
    Free,
    /// The loop's owner, or a session that is receiving into it.
    Held,
    /// A session, in which it waits for credit under this number.
    Waiting(SessionId, u64),
    /// A session, as the request with this id.
    Asked(SessionId, u32),
    /// An outbox, which frees it once it is sent.
    Leaving,
}

/// The session that a message came from, which is owed an answer or a credit for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Origin {
    pub session: SessionId,
    /// Tells the session from a later one with its id.
    pub serial: u32,
    /// The request's id, or `None` for a one-way message.
    pub request: Option<u32>,
}

#[derive(Debug)]
pub(super) struct Slot {
    /// The memory for what comes in and what goes out, unless they are swapped.
    pub halves: [Span; 2],
    pub swapped: bool,
    pub place: Place,
    pub origin: Option<Origin>,
    /// An outbox refers to its memory.
    pub queued: bool,
    /// Why its request is given up when its timer fires, if that is set.
    pub alarm: Option<Reason>,
    /// A call's request, and then its response.
    pub heap: Option<Box<(Vec<u8>, Charge)>>,
}

impl Slot {
    #[inline]
    pub fn input(&self) -> Span {
        self.halves[usize::from(self.swapped)]
    }

    #[inline]
    pub fn output(&self) -> Span {
        self.halves[usize::from(!self.swapped)]
    }
}

/// The buffers behind one half of every message.
#[derive(Debug)]
pub(super) struct Half {
    pub buffers: Arc<Pool>,
    pub capacity: usize,
}

#[derive(Debug)]
pub(super) struct Slots {
    /// In and out. Calls have none, since each brings its own memory.
    pub halves: Option<[Half; 2]>,
    /// As many as have been needed at once.
    pub slots: Vec<Slot>,
    free: Vec<u32>,
    count: usize,
    /// The sessions that stopped reading for want of a message, longest first. Some may have ended.
    pub waiters: VecDeque<SessionId>,
    /// How many sessions receive into it.
    pub sessions: usize,
    pub closing: bool,
}

impl Slots {
    pub fn new(halves: Option<[Half; 2]>, count: usize) -> Slots {
        let (slots, free, waiters) = Default::default();
        Slots { halves, slots, free, count, waiters, sessions: 0, closing: false }
    }

    #[inline]
    pub fn count(&self) -> usize {
        self.count
    }

    #[inline]
    pub fn available(&self) -> usize {
        self.count - self.slots.len() + self.free.len()
    }

    /// The capacities of a message's halves.
    #[inline]
    pub fn capacities(&self) -> [usize; 2] {
        self.halves.as_ref().map_or([0; 2], |halves| halves.each_ref().map(|half| half.capacity))
    }

    /// Whether a file request is using one half of a message.
    #[inline]
    pub fn is_lent(&self, index: u32, half: usize) -> bool {
        self.halves.as_ref().is_some_and(|halves| halves[half].buffers.is_held(index))
    }

    #[inline]
    pub fn take(&mut self) -> Option<u32> {
        let index = self.free.pop().or_else(|| self.grow())?;
        self.slots[index as usize].place = Place::Held;
        Some(index)
    }

    #[inline]
    pub fn put_back(&mut self, index: u32) {
        self.free.push(index);
    }

    #[cold]
    fn grow(&mut self) -> Option<u32> {
        let index = Some(self.slots.len()).filter(|&index| index < self.count)?;
        let span = |half: &Half| Span {
            address: half.buffers.range().start + index * half.buffers.stride(),
            length: half.capacity,
        };
        self.slots.push(Slot {
            halves: self
                .halves
                .as_ref()
                .map_or([Span::of(&[]); 2], |both| both.each_ref().map(span)),
            swapped: false,
            place: Place::Free,
            origin: None,
            queued: false,
            alarm: None,
            heap: None,
        });
        Some(index as u32)
    }
}

impl Drop for Slots {
    fn drop(&mut self) {
        for half in self.halves.iter().flatten() {
            forget_pool(&half.buffers);
            half.buffers.close();
        }
    }
}
