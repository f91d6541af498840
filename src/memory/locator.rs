//! Finds the pool, if any, that an address lies in.
//!
//! A request may use any slice or duplicate of a pooled buffer, so only its address can tell.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, RwLock, Weak};

use super::{Hold, Pool};
use crate::error::Result;

/// Every pool that is still mapped, by its first address.
static POOLS: RwLock<BTreeMap<usize, Region>> = RwLock::new(BTreeMap::new());
/// Goes up whenever `POOLS` changes.
static VERSION: AtomicU64 = AtomicU64::new(0);

/// The addresses of one pool, or the gap between two.
#[derive(Clone, Debug, Default)]
struct Region {
    range: Range<usize>,
    pool: Weak<Pool>,
}

pub(super) fn register(pool: &Arc<Pool>) {
    let region = Region { range: pool.range(), pool: Arc::downgrade(pool) };
    POOLS.write().unwrap().insert(region.range.start, region);
    VERSION.fetch_add(1, Release);
}

pub(super) fn unregister(pool: &Pool) {
    POOLS.write().unwrap().remove(&pool.range().start);
    VERSION.fetch_add(1, Release);
}

fn region_of(address: usize) -> Region {
    let pools = POOLS.read().unwrap();
    let below = pools.range(..=address).next_back().map(|(_, region)| region);
    if let Some(region) = below.filter(|region| region.range.contains(&address)) {
        return region.clone();
    }
    let start = below.map_or(0, |region| region.range.end);
    let end = pools.range(address..).next().map_or(usize::MAX, |(&start, _)| start);
    Region { range: start..end, pool: Weak::new() }
}

/// One thread's memory of the regions that it used last, which spares it the shared lock.
#[derive(Debug, Default)]
pub struct Locator {
    version: u64,
    recent: [Region; 4],
}

impl Locator {
    /// Holds the pooled buffer that `address` lies in, or gives `None` if it lies in no pool.
    #[inline(always)]
    pub fn hold(&mut self, address: usize) -> Result<Option<Hold>> {
        self.pool_at(address).map(|pool| pool.hold(address)).transpose()
    }

    /// The pool that `address` lies in.
    #[inline]
    pub fn pool_at(&mut self, address: usize) -> Option<Arc<Pool>> {
        self.region(address).pool.upgrade()
    }

    /// As [`Locator::pool_at`], without a count that all threads would contend for.
    ///
    /// # Safety
    ///
    /// If `address` lies in a pool, something must keep that alive for `'a`.
    #[inline]
    pub unsafe fn borrow_pool_at<'a>(&mut self, address: usize) -> Option<&'a Pool> {
        let pool = &self.region(address).pool;
        // SAFETY: the caller's duty. The region of a gap has no pool, and so no count.
        (pool.strong_count() > 0).then(|| unsafe { &*pool.as_ptr() })
    }

    #[inline]
    fn region(&mut self, address: usize) -> &Region {
        let version = VERSION.load(Acquire);
        if version != self.version {
            *self = Locator { version, ..Locator::default() };
        }
        let place = self.recent.iter().position(|region| region.range.contains(&address));
        if place.is_none() {
            self.recent.rotate_right(1);
            self.recent[0] = region_of(address);
        }
        &self.recent[place.unwrap_or(0)]
    }
}
