//! All the pools of one loop.

use std::ops::{Index, IndexMut};
use std::sync::Arc;

use slab::Slab;

use super::failure::failure;
use super::slots::MAX_MESSAGES;
use super::slots::{Half, Place, Slot, Slots};
use super::{Failure, MessageId, SessionId};
use crate::error::{Result, refuse};
use crate::memory::{Budget, Pool};
use crate::sys::Span;

/// Names a pool within its loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PoolId(pub u32);

/// The pool whose messages stand for calls.
const CALLS: PoolId = PoolId(0);

/// A message that its holder wants sent.
#[derive(Clone, Copy, Debug)]
pub struct Outgoing {
    /// Which.
    pub message: MessageId,
    /// Whether its halves have changed places since it left its pool.
    pub swapped: bool,
    /// How many bytes to send.
    pub length: u32,
}

#[derive(Debug)]
pub(super) struct Messages {
    pools: Slab<Slots>,
    /// The pools that have waiters.
    wanted: Vec<PoolId>,
    /// Released messages that a file request still uses.
    lent: Vec<MessageId>,
    pub budget: &'static Budget,
}

impl Messages {
    pub fn new(budget: &'static Budget) -> Messages {
        let mut pools = Slab::new();
        pools.insert(Slots::new(None, MAX_MESSAGES));
        Messages { pools, wanted: Vec::new(), lent: Vec::new(), budget }
    }

    /// Takes over two unused pools of buffers, for the halves that come in and go out.
    pub fn add_pool(&mut self, halves: [(Arc<Pool>, usize); 2], count: usize) -> Result<PoolId> {
        if self.pools.len() == MessageId::POOLS {
            refuse!(State, "the loop has {} message pools, its limit", MessageId::POOLS - 1);
        }
        for (buffers, capacity) in &halves {
            assert!(count <= MAX_MESSAGES && *capacity <= buffers.stride());
            for _ in 0..count {
                buffers.acquire()?.expect("there is a buffer for each message");
            }
        }
        let halves = halves.map(|(buffers, capacity)| Half { buffers, capacity });
        Ok(PoolId(self.pools.insert(Slots::new(Some(halves), count)) as u32))
    }

    /// Has a pool's memory returned once nothing uses it.
    pub fn close_pool(&mut self, pool: PoolId) {
        self.pool_mut(pool).closing = true;
        self.retire_if_unused(pool);
    }

    /// Notes that a session receives into a pool, until it leaves.
    pub fn join(&mut self, pool: PoolId) {
        self.pool_mut(pool).sessions += 1;
    }

    pub fn leave(&mut self, pool: PoolId) {
        self.pool_mut(pool).sessions -= 1;
        self.retire_if_unused(pool);
    }

    #[inline]
    pub fn pool(&self, pool: PoolId) -> &Slots {
        &self.pools[pool.0 as usize]
    }

    #[inline(always)]
    pub fn take(&mut self, pool: PoolId) -> Option<MessageId> {
        self.pool_mut(pool).take().map(|index| MessageId::new(pool, index))
    }

    #[inline(always)]
    pub fn free(&mut self, message: MessageId) {
        let (pool, index) = (&mut self.pools[message.pool().0 as usize], message.index());
        let slot = &mut pool.slots[index as usize];
        (slot.place, slot.swapped, slot.heap) = (Place::Free, false, None);
        if pool.is_lent(index, 0) || pool.is_lent(index, 1) {
            self.lent.push(message);
            return;
        }
        pool.put_back(index);
        if pool.closing {
            self.retire_if_unused(message.pool());
        }
    }

    pub fn any_lent(&self) -> bool {
        !self.lent.is_empty()
    }

    /// Frees the released messages that file requests have let go of.
    pub fn collect_lent(&mut self) {
        std::mem::take(&mut self.lent).into_iter().for_each(|message| self.free(message));
    }

    /// The bytes of a held message that is to be sent, and perhaps `answered` in place. `None` if a
    /// file request is still using them.
    #[inline(always)]
    pub fn prepare(&mut self, outgoing: Outgoing, answered: bool) -> Option<Span> {
        let Outgoing { message, swapped, length } = outgoing;
        let (pool, index) = (self.pool_mut(message.pool()), message.index());
        let [input, output] = [swapped, !swapped].map(usize::from);
        let lent = pool.is_lent(index, output) || answered && pool.is_lent(index, input);
        let slot = &mut pool.slots[index as usize];
        slot.swapped = swapped;
        assert!(slot.place == Place::Held && length as usize <= slot.output().length);
        (!lent).then_some(Span { length: length as usize, ..slot.output() })
    }

    /// Makes a message of a call's request.
    pub fn start_call(&mut self, request: Vec<u8>) -> Result<Outgoing> {
        let charge = self.budget.charge(request.len(), "a call")?;
        let Some(message) = self.take(CALLS) else {
            refuse!(State, "the loop has {MAX_MESSAGES} unfinished calls, its limit");
        };
        let length = request.len() as u32;
        self[message].halves[1] = Span::of(&request);
        self[message].heap = Some(Box::new((request, charge)));
        Ok(Outgoing { message, swapped: false, length })
    }

    /// Frees a call's message, and gives its response if it had one.
    pub fn finish_call(&mut self, message: MessageId) -> Vec<u8> {
        assert!(self[message].place == Place::Held && message.pool() == CALLS);
        let response = self[message].heap.take().map(|heap| heap.0);
        self.free(message);
        response.unwrap_or_default()
    }

    /// The address at which a request that has been sent can take a response of `length` bytes.
    /// A call takes up to `limit`.
    #[inline(always)]
    pub fn room_for_response(
        &mut self,
        message: MessageId,
        length: usize,
        limit: usize,
    ) -> std::result::Result<usize, Failure> {
        if message.pool() == CALLS {
            return self.room_for_call(message, length, limit);
        }
        match self[message].input() {
            room if length <= room.length => Ok(room.address),
            Span { length: room, .. } => Err(failure!(
                TooLarge,
                "the response has {length} bytes, and the message's in buffer holds {room}"
            )),
        }
    }

    fn room_for_call(
        &mut self,
        message: MessageId,
        length: usize,
        limit: usize,
    ) -> std::result::Result<usize, Failure> {
        if length > limit {
            return Err(failure!(
                TooLarge,
                "the response has {length} bytes, and the session's maxHeldBytes is {limit}"
            ));
        }
        self[message].heap = None;
        let charge = self
            .budget
            .charge(length, "a response")
            .map_err(|error| failure!(TooLarge, "{error}"))?;
        let heap = self[message].heap.insert(Box::new((vec![0; length], charge)));
        Ok(Span::of_mut(&mut heap.0).address)
    }

    /// Puts a session in line for a pool's next free message.
    pub fn wait(&mut self, pool: PoolId, session: SessionId) {
        self.pool_mut(pool).waiters.push_back(session);
        if !self.wanted.contains(&pool) {
            self.wanted.push(pool);
        }
    }

    pub fn any_waiter(&self) -> bool {
        !self.wanted.is_empty()
    }

    /// A pool that has both a free message and a waiter.
    #[inline]
    pub fn replenished(&self) -> Option<PoolId> {
        self.wanted.iter().copied().find(|&pool| self.pool(pool).available() > 0)
    }

    /// Takes the first waiter of a pool that has a free message.
    #[inline]
    pub fn next_waiter(&mut self) -> Option<SessionId> {
        let pool = self.replenished()?;
        let waiters = &mut self.pools[pool.0 as usize].waiters;
        if waiters.len() == 1 {
            self.wanted.retain(|&wanted| wanted != pool);
        }
        waiters.pop_front()
    }

    #[inline]
    fn pool_mut(&mut self, pool: PoolId) -> &mut Slots {
        &mut self.pools[pool.0 as usize]
    }

    #[cold]
    fn retire_if_unused(&mut self, id: PoolId) {
        let pool = self.pool(id);
        if pool.closing && pool.sessions == 0 && pool.available() == pool.count() {
            self.pools.remove(id.0 as usize);
            self.wanted.retain(|&wanted| wanted != id);
        }
    }
}

impl Index<MessageId> for Messages {
    type Output = Slot;

    #[inline]
    fn index(&self, message: MessageId) -> &Slot {
        &self.pool(message.pool()).slots[message.index() as usize]
    }
}

impl IndexMut<MessageId> for Messages {
    #[inline]
    fn index_mut(&mut self, message: MessageId) -> &mut Slot {
        &mut self.pool_mut(message.pool()).slots[message.index() as usize]
    }
}
