//! Tells background work when there is other work to yield to.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

use crate::sys::coarse_time;

/// A request waits at the device behind all that came before it. So beside other work, this is all
/// that background work has there.
pub(super) const YIELDING_BYTES: usize = 512 << 10;
/// What one of its steps moves then.
pub(super) const YIELDING_STEP_BYTES: usize = 256 << 10;
/// How much it then puts in the page cache before it sends that to the device.
pub(super) const WRITE_BACK_BYTES: usize = 1 << 20;
/// What one of its steps moves otherwise, which is how much newly begun work can find ahead of it.
pub(super) const STEP_BYTES: usize = 4 << 20;
/// How long it goes on yielding after it last saw other work.
const MEMORY: Duration = Duration::from_millis(100);

static SEEN: AtomicBool = AtomicBool::new(false);
static FOREGROUND: Timer = Timer::new();

/// Notes a request that is not in the background. It writes nothing shared unless that is news.
#[inline]
pub(super) fn note_foreground() {
    if !SEEN.load(Relaxed) {
        SEEN.store(true, Relaxed);
    }
}

pub(super) fn must_yield() -> bool {
    if SEEN.swap(false, Relaxed) {
        FOREGROUND.start(MEMORY);
    }
    FOREGROUND.is_running()
}

/// A period that any thread may start or look at.
#[derive(Debug, Default)]
pub(super) struct Timer {
    end_ns: AtomicU64,
}

impl Timer {
    const fn new() -> Timer {
        Timer { end_ns: AtomicU64::new(0) }
    }

    pub fn start(&self, period: Duration) {
        self.end_ns.store(now_ns() + period.as_nanos() as u64, Relaxed);
    }

    pub fn is_running(&self) -> bool {
        let end_ns = self.end_ns.load(Relaxed);
        end_ns != 0 && now_ns() < end_ns
    }
}

fn now_ns() -> u64 {
    coarse_time().as_nanos() as u64
}
