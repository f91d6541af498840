//! Equal buffers in one mapping, and who is using each.

use std::ops::Range;
use std::sync::atomic::Ordering::{Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Arc, Mutex};

use super::budget::{Budget, Charge};
use super::free_list::FreeList;
use super::locator;
use crate::error::{Result, refuse};
use crate::sys::{Mapping, page_size};

/// The size of the largest buffer.
const MAX_BUFFER_BYTES: usize = 1 << 30;
/// The most buffers in one pool.
const MAX_BUFFERS: usize = 1 << 26;

const CACHE_LINE: usize = 64;
const SECTOR: usize = 512;
/// Among so few, threads would often share a cache line of states. So each state gets its own.
const FEW_BUFFERS: usize = 4096;

/// Set in a buffer's state from acquire to release. The other bits count the requests that hold
/// the buffer, so it is free exactly when its state is zero.
const ACQUIRED: u32 = 1 << 31;

/// Aligned buffers of one size, shared by any threads and rings.
///
/// Closing a pool returns its pages and its share of the budget, once no request holds a buffer.
/// Its addresses stay mapped until it is dropped, because Java may still have views of them.
#[derive(Debug)]
pub struct Pool {
    mapping: Mapping,
    stride: usize,
    count: usize,
    /// A buffer's is at its number times `spacing`.
    states: Box<[AtomicU32]>,
    spacing: usize,
    free: FreeList,
    closed: AtomicBool,
    ever_held: AtomicBool,
    /// Gone once the pages have been returned.
    pages: Mutex<Option<Pages>>,
}

#[derive(Debug)]
struct Pages {
    _charge: Charge,
    /// After closing, no state below this place counts a request.
    idle_below: usize,
}

impl Pool {
    /// Maps `count` buffers of `size` bytes, and charges them to `budget`.
    pub fn new(size: i64, count: i64, budget: &'static Budget) -> Result<Arc<Pool>> {
        if !(1..=MAX_BUFFER_BYTES as i64).contains(&size) {
            refuse!(Argument, "buffer size {size} is not between 1 and {MAX_BUFFER_BYTES}");
        }
        if !(1..=MAX_BUFFERS as i64).contains(&count) {
            refuse!(Argument, "buffer count {count} is not between 1 and {MAX_BUFFERS}");
        }
        let (size, count) = (size as usize, count as usize);
        // Whole sectors need no padding. Of the rest, 100 bytes take 128, and 5,000 take 5,120.
        let stride = size.next_multiple_of(size.next_power_of_two().clamp(CACHE_LINE, SECTOR));
        let length = (stride * count).next_multiple_of(page_size());
        let charge = budget.charge_pool(length)?;
        let mapping = match Mapping::new(length) {
            Ok(mapping) => mapping,
            Err(errno) => refuse!(OutOfMemory, "cannot map a pool of {length} bytes: {errno}"),
        };
        let spacing = if count <= FEW_BUFFERS { CACHE_LINE / size_of::<AtomicU32>() } else { 1 };
        let pool = Arc::new(Pool {
            mapping,
            stride,
            count,
            states: (0..count * spacing).map(|_| AtomicU32::new(0)).collect(),
            spacing,
            free: FreeList::full(count as u32),
            closed: AtomicBool::new(false),
            ever_held: AtomicBool::new(false),
            pages: Mutex::new(Some(Pages { _charge: charge, idle_below: 0 })),
        });
        locator::register(&pool);
        Ok(pool)
    }

    /// The addresses of all buffers. Buffer `n` starts `n` strides into them.
    pub fn range(&self) -> Range<usize> {
        let start = self.mapping.range().start;
        start..start + self.stride * self.count
    }

    /// The distance from one buffer to the next.
    pub fn stride(&self) -> usize {
        self.stride
    }

    /// Takes a free buffer and gives its number, or `None` if there is none.
    pub fn acquire(&self) -> Result<Option<u32>> {
        if self.closed.load(SeqCst) {
            refuse!(State, "the buffer pool is closed");
        }
        Ok(self.free.pop().inspect(|&index| self.state(index).store(ACQUIRED, Release)))
    }

    /// Gives a buffer back. It becomes free as soon as no request holds it.
    pub fn release(&self, index: u32) -> Result<()> {
        let before = self.state(index).fetch_and(!ACQUIRED, SeqCst);
        if before & ACQUIRED == 0 {
            refuse!(State, "the buffer has already been released; release it once per acquire");
        }
        if before == ACQUIRED {
            self.free.push(index);
        }
        Ok(())
    }

    /// Refuses further use, and returns the pages as soon as no request holds a buffer.
    pub fn close(&self) {
        self.closed.store(true, SeqCst);
        self.return_pages_if_idle();
    }

    /// Holds the buffer that `address` lies in, for a request.
    #[inline]
    pub(super) fn hold(self: Arc<Pool>, address: usize) -> Result<Hold> {
        let index = self.claim(address)?;
        Ok(Hold { pool: Some(self), index })
    }

    /// As a [`Hold`] does, for a caller that keeps the pool alive itself, and then calls
    /// [`Pool::let_go`] once. Gives the buffer's number.
    #[inline]
    pub fn claim(&self, address: usize) -> Result<u32> {
        let index = self.index_of(address);
        if !self.ever_held.load(Relaxed) {
            self.ever_held.store(true, Relaxed);
        }
        let add_holder = |state| (state & ACQUIRED != 0).then_some(state + 1);
        let held = self.state(index).fetch_update(SeqCst, SeqCst, add_holder).is_ok();
        // Holding comes before this check, and closing before its scan, so one sees the other.
        if self.closed.load(SeqCst) {
            if held {
                self.let_go(index);
            }
            refuse!(State, "the buffer's pool is closed");
        }
        if !held {
            refuse!(State, "the buffer has been released to its pool; acquire another");
        }
        Ok(index)
    }

    /// Whether a request holds a buffer. For a pool that none has used, it reads no state.
    #[inline]
    pub fn is_held(&self, index: u32) -> bool {
        self.ever_held.load(Relaxed) && self.state(index).load(SeqCst) & !ACQUIRED != 0
    }

    /// The number of the buffer that `address` lies in.
    #[inline]
    pub fn index_of(&self, address: usize) -> u32 {
        ((address - self.mapping.range().start) / self.stride) as u32
    }

    /// Ends a claim, and tells whether that freed the buffer.
    #[inline]
    pub fn let_go(&self, index: u32) -> bool {
        let freed = self.state(index).fetch_sub(1, SeqCst) == 1;
        if freed {
            self.free.push(index);
        }
        if self.closed.load(SeqCst) {
            self.return_pages_if_idle();
        }
        freed
    }

    #[inline]
    fn state(&self, index: u32) -> &AtomicU32 {
        &self.states[index as usize * self.spacing]
    }

    #[cold]
    fn return_pages_if_idle(&self) {
        let mut guard = self.pages.lock().unwrap();
        let Some(pages) = guard.as_mut() else { return };
        let idle = |state: &&AtomicU32| state.load(SeqCst) & !ACQUIRED == 0;
        pages.idle_below += self.states[pages.idle_below..].iter().take_while(idle).count();
        // Pages that cannot be discarded stay charged until they are unmapped.
        if pages.idle_below == self.states.len() && self.mapping.discard().is_ok() {
            *guard = None;
        }
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        locator::unregister(self);
    }
}

/// A request's claim on a pooled buffer, which keeps it from being handed out or discarded.
#[derive(Debug)]
pub struct Hold {
    pool: Option<Arc<Pool>>,
    index: u32,
}

impl Hold {
    /// Lets go, and tells whether that freed the buffer, which someone may be waiting for.
    pub fn end(mut self) -> bool {
        self.let_go()
    }

    fn let_go(&mut self) -> bool {
        self.pool.take().is_some_and(|pool| pool.let_go(self.index))
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        self.let_go();
    }
}
