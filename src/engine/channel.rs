//! A file as a channel uses it, and what of its work the calling thread does itself.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::job::Outcome;
use super::pacing::{self, Timer};
use super::{Copier, Job};
use crate::error::{Error, Result};
use crate::file::{Descriptor, MAX_PIECE_BYTES};
use crate::sys::{Direction, Errno, coarse_time};

/// A larger copy into the page cache takes longer than handing it over.
const BRIEF_WRITE_BYTES: usize = 1 << 20;
/// A write that takes this long was held up, as when too many pages are dirty, or just preempted.
const SLOW_WRITE: Duration = Duration::from_millis(12);
/// After two in close succession, writes are handed over for this many times as long.
const WARY_FACTOR: u32 = 20;
/// Each request in flight holds the file, and so many share their trips to the device.
const MANY_REQUESTS: usize = 8;

/// What the calling thread can afford.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Patience {
    /// Reads that need no device.
    None,
    /// Also writes that as a rule only copy into the page cache, for as long as they stay quick.
    Brief,
    /// Also such writes that are held up.
    Cached,
    /// Anything.
    Full,
}

/// Keeps a file open for a channel, which any threads may use.
#[derive(Debug)]
pub struct Channel {
    pub(super) file: Arc<Descriptor>,
    pub(super) background: bool,
    /// What it has put in the page cache while yielding, and not yet sent to the device.
    dirty_bytes: AtomicUsize,
    /// Runs for a while after a brief write that was slow, and `wary` after a second.
    suspicious: Timer,
    wary: Timer,
}

impl Channel {
    /// A channel, whose work yields to all other work if it is in the `background`.
    pub fn new(file: Arc<Descriptor>, background: bool) -> Channel {
        let (dirty_bytes, suspicious, wary) = Default::default();
        Channel { file, background, dirty_bytes, suspicious, wary }
    }

    /// Its file.
    pub fn file(&self) -> &Descriptor {
        &self.file
    }

    /// Whether the kernel may copy to and from it by itself, as it needs nothing of ours.
    pub fn is_plain(&self) -> bool {
        let file = &self.file;
        let special =
            self.background || file.is_direct() || file.appends() || file.is_synchronous();
        !special && file.check_durability().is_ok()
    }

    /// Closes the file, unless something else still holds it.
    pub fn close(self) -> Result<()> {
        let Some(file) = Arc::into_inner(self.file) else { return Ok(()) };
        let name = file.name().to_owned();
        file.close().map_err(|errno| Error::file(errno, &name))
    }

    /// Runs a job on this thread. `None` means that it is one for an engine, and nothing is written.
    #[inline(always)]
    pub fn attempt(
        &self,
        job: Job,
        mut patience: Patience,
        copier: &mut impl Copier,
    ) -> Option<Outcome> {
        let (direction, length) = (job.rest.direction, job.rest.length);
        if !self.background {
            pacing::note_foreground();
        } else if length > pacing::STEP_BYTES || pacing::must_yield() {
            patience = patience.min(Patience::Cached);
        }
        let (may_wait, timed) = match (patience, direction) {
            (Patience::Full, _) => (true, false),
            (_, Direction::Read) if self.may_have_cached(job.rest.offset) => (false, false),
            (Patience::Cached, Direction::Write) if self.absorbs(length) => (true, false),
            (Patience::Brief, Direction::Write)
                if !self.wary.is_running() && self.absorbs(length) =>
            {
                (true, true)
            }
            _ => return None,
        };
        let start = timed.then(|| (coarse_time(), self.suspicious.is_running()));
        let outcome = self.run(job, may_wait, copier);
        if let Some((start, suspicious)) = start {
            match coarse_time() - start {
                taken if taken < SLOW_WRITE => {}
                taken if suspicious => {
                    self.wary.start(WARY_FACTOR * taken);
                    self.suspicious.start((WARY_FACTOR + 1) * taken);
                }
                taken => self.suspicious.start(taken),
            }
        }
        outcome
    }

    /// A read that misses starts the device all the same. For a lone one that is a head start, but
    /// among many it forgoes the engine's batching, which is worth far more than asking first costs.
    #[inline]
    fn may_have_cached(&self, offset: i64) -> bool {
        let busy = || Arc::strong_count(&self.file) > MANY_REQUESTS;
        !(self.file.is_direct() || busy() && self.file.is_uncached(offset))
    }

    fn absorbs(&self, length: usize) -> bool {
        self.file.absorbs_writes()
            && length <= BRIEF_WRITE_BYTES
            && !(self.background && pacing::must_yield() && self.dirties(length))
    }

    /// Counts bytes that are written while yielding, and tells whether a write-back is due.
    ///
    /// Left to the kernel, they would reach the device in bursts that everything else waits behind.
    pub(super) fn dirties(&self, length: usize) -> bool {
        self.dirty_bytes.fetch_add(length, Relaxed) + length >= pacing::WRITE_BACK_BYTES
    }

    pub(super) fn write_back(&self) -> std::result::Result<(), Errno> {
        self.dirty_bytes.store(0, Relaxed);
        self.file.write_back()
    }

    #[inline(always)] // So that the job is not copied, which stalls on the stores that built it.
    fn run(&self, mut job: Job, may_wait: bool, copier: &mut impl Copier) -> Option<Outcome> {
        let file = &*self.file;
        loop {
            let planned = job.plan(file, MAX_PIECE_BYTES);
            let step = match planned.and_then(|piece| job.begin(piece, copier).map_err(Err)) {
                Ok(step) => step,
                Err(outcome) => return Some(outcome),
            };
            let (spans, piece) = (&step.spans, step.piece);
            // SAFETY: a step's memory is valid until it is dropped.
            let result = unsafe {
                match job.rest.direction {
                    Direction::Read if may_wait => file.read(spans, piece.offset),
                    Direction::Read => Ok(file.read_cached(spans, piece.length, piece.offset)?),
                    Direction::Write => file.write_anywhere(spans, piece.offset),
                }
            };
            if let Some(outcome) = job.end(step, result, None, copier) {
                return Some(outcome);
            }
        }
    }
}
