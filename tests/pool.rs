//! Buffer pools and their budget.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{ptr, thread};

use ringbridge::error::Kind;
use ringbridge::memory::{Budget, Locator, Pool};
use ringbridge::sys::page_size;

static AMPLE: Budget = Budget::new(usize::MAX);

fn resident_pages(pool: &Pool) -> usize {
    let range = pool.range();
    let mut pages = vec![0u8; range.len().div_ceil(page_size())];
    // SAFETY: the range is mapped, and `pages` has a byte for each of its pages.
    let status = unsafe { libc::mincore(range.start as _, range.len(), pages.as_mut_ptr().cast()) };
    assert_eq!(status, 0);
    pages.iter().filter(|&&page| page & 1 == 1).count()
}

fn touch(pool: &Pool) {
    // SAFETY: the range is mapped and writable, and nothing else uses it.
    unsafe { ptr::write_bytes(pool.range().start as *mut u8, 1, pool.range().len()) };
}

#[test]
fn whole_sectors_get_no_padding_and_other_sizes_little() {
    for (size, stride) in
        [(1, 64), (100, 128), (512, 512), (4096, 4096), (4608, 4608), (5000, 5120)]
    {
        let pool = Pool::new(size, 3, &AMPLE).unwrap();
        assert_eq!(pool.stride(), stride);
        assert_eq!(pool.range().start % page_size(), 0);
    }
}

#[test]
fn a_new_pool_takes_no_memory_until_it_is_touched() {
    let pool = Pool::new(4096, 4096, &AMPLE).unwrap();
    assert_eq!(resident_pages(&pool), 0);
    touch(&pool);
    assert_eq!(resident_pages(&pool), (16 << 20) / page_size());
}

#[test]
fn the_budget_counts_whole_pages_and_is_enforced() {
    static BUDGET: Budget = Budget::new(1 << 20);
    let small = Pool::new(100, 1, &BUDGET).unwrap();
    assert_eq!((BUDGET.used(), BUDGET.pools()), (page_size(), 1));
    assert_eq!(Pool::new(1 << 20, 1, &BUDGET).unwrap_err().kind(), &Kind::OutOfMemory);
    drop(small);
    let _whole = Pool::new(1 << 20, 1, &BUDGET).unwrap();
    assert_eq!((BUDGET.used(), BUDGET.pools()), (1 << 20, 1));
}

#[test]
fn a_released_buffer_stays_out_of_the_pool_while_a_request_holds_it() {
    let pool = Pool::new(4096, 1, &AMPLE).unwrap();
    let mut locator = Locator::default();
    let index = pool.acquire().unwrap().unwrap();
    let first = locator.hold(pool.range().start).unwrap().unwrap();
    let second = locator.hold(pool.range().end - 1).unwrap().unwrap();
    pool.release(index).unwrap();

    assert_eq!(pool.release(index).unwrap_err().kind(), &Kind::State);
    assert_eq!(locator.hold(pool.range().start).unwrap_err().kind(), &Kind::State);
    assert!(!first.end());
    assert_eq!(pool.acquire().unwrap(), None);
    assert!(second.end());
    assert_eq!(pool.acquire().unwrap(), Some(index));
}

#[test]
fn closing_returns_pages_and_budget_when_the_last_request_lets_go() {
    static BUDGET: Budget = Budget::new(1 << 20);
    let pool = Pool::new(65536, 4, &BUDGET).unwrap();
    touch(&pool);
    pool.acquire().unwrap();
    let hold = Locator::default().hold(pool.range().start).unwrap();
    pool.close();
    assert_eq!((resident_pages(&pool) * page_size(), BUDGET.used()), (262144, 262144));
    drop(hold);
    assert_eq!((resident_pages(&pool), BUDGET.used()), (0, 0));
}

#[test]
fn closing_returns_pages_that_were_locked() {
    let pool = Pool::new(4096, 1, &AMPLE).unwrap();
    // SAFETY: the range is mapped.
    assert_eq!(unsafe { libc::mlock(pool.range().start as _, 4096) }, 0);
    touch(&pool);
    assert_eq!(resident_pages(&pool), 1);
    pool.close();
    assert_eq!(resident_pages(&pool), 0);
}

#[test]
fn the_locator_tells_many_pools_and_other_memory_apart() {
    let mut locator = Locator::default();
    let other = Box::new(0u8);
    let mut pools = Vec::new();
    for _ in 0..20 {
        pools.push(Pool::new(512, 3, &AMPLE).unwrap());
        for pool in &pools {
            assert_eq!(locator.pool_at(pool.range().end - 1).unwrap().range(), pool.range());
            assert!(locator.pool_at(pool.range().end).is_none());
            assert!(locator.pool_at(&raw const *other as usize).is_none());
        }
    }
}

#[test]
fn racing_threads_never_share_or_lose_a_buffer() {
    let pool = Pool::new(512, 3, &AMPLE).unwrap();
    let taken: [AtomicBool; 3] = Default::default();
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                for _ in 0..50_000 {
                    let Some(index) = pool.acquire().unwrap() else { continue };
                    assert!(!taken[index as usize].swap(true, Ordering::Relaxed));
                    taken[index as usize].store(false, Ordering::Relaxed);
                    pool.release(index).unwrap();
                }
            });
        }
    });
    let free: HashSet<u32> = std::iter::from_fn(|| pool.acquire().unwrap()).collect();
    assert_eq!(free, HashSet::from([0, 1, 2]));
}
