//! The ring without a JVM, on both drivers, against plain system calls.

use std::io::Write;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};
use std::{fs, thread};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use ringbridge::error::Kind;
use ringbridge::file::{DirectIo, File, Opening, SyncScope};
use ringbridge::memory::{Budget, Pool};
use ringbridge::ring::{
    Backend, Config, MAX_REQUESTS, Notifier, Op, Owner, Ring, Ticket, Transfer, TransferOptions,
    Wake,
};
use ringbridge::sys::{Direction, Errno, Span};

const BLOCK: usize = 4096;
static AMPLE: Budget = Budget::new(usize::MAX);

/// A ring on each driver that works here.
fn rings(depth: i32) -> impl Iterator<Item = Ring> {
    [None, Some(Backend::Portable)].into_iter().filter_map(move |backend| {
        let ring =
            Ring::open(&Config { depth, max_workers: 4, backend, owner: Owner::Any }).unwrap();
        if let Some(cause) = ring.fallback_cause() {
            // Straight to the descriptor, which the test harness does not capture.
            let _ = writeln!(std::io::stderr(), "SKIPPED on io_uring: {cause}");
            return None;
        }
        Some(ring)
    })
}

/// A file of known bytes, and one pooled buffer to move them through.
struct Fixture {
    path: PathBuf,
    bytes: Vec<u8>,
    file: Arc<File>,
    pool: Arc<Pool>,
    _directory: tempfile::TempDir,
}

impl Fixture {
    fn new(length: usize, direct: DirectIo) -> Fixture {
        let directory = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let path = directory.path().join("data");
        let bytes: Vec<u8> = (0..length).map(|at| (at % 251 + at / 251) as u8).collect();
        fs::write(&path, &bytes).unwrap();
        let opening =
            Opening { path: path.clone(), read: true, write: true, direct, ..Opening::default() };
        let pool = Pool::new(64 * BLOCK as i64, 1, &AMPLE).unwrap();
        pool.acquire().unwrap();
        Fixture {
            path,
            bytes,
            file: Arc::new(opening.open().unwrap()),
            pool,
            _directory: directory,
        }
    }

    /// A transfer at `offset` of the buffer's parts, each an index and a length.
    fn op(&self, direction: Direction, parts: &[(usize, usize)], offset: usize) -> Op {
        let span = |&(index, length)| Span { address: self.pool.range().start + index, length };
        let spans: Vec<Span> = parts.iter().map(span).collect();
        let options = TransferOptions::default();
        // SAFETY: the spans lie in a pool's buffer, and `memory` is used only between requests.
        Op::Transfer(
            unsafe { Transfer::new(&self.file, direction, &spans, offset as i64, options) }
                .unwrap(),
        )
    }

    fn memory(&mut self) -> &mut [u8] {
        let range = self.pool.range();
        // SAFETY: the pool is mapped, and no request is using it.
        unsafe { std::slice::from_raw_parts_mut(range.start as *mut u8, range.len()) }
    }
}

fn reap_all(ring: &mut Ring) -> Vec<(Ticket, i32)> {
    ring.submit_and_wait(usize::MAX, None).unwrap();
    let reap = || {
        let completion = ring.peek()?;
        ring.reap();
        assert_eq!(ring.next_slot(), completion.ticket.slot());
        Some((completion.ticket, completion.result))
    };
    std::iter::from_fn(reap).collect()
}

fn run_chain(ring: &mut Ring, ops: impl IntoIterator<Item = Op>) -> Vec<i32> {
    ring.begin_chain().unwrap();
    let tickets: Vec<Ticket> = ops.into_iter().map(|op| ring.prepare(op).unwrap()).collect();
    ring.commit_chain().unwrap();
    let (reaped, results): (Vec<Ticket>, Vec<i32>) = reap_all(ring).into_iter().unzip();
    assert_eq!(reaped, tickets);
    results
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 32, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_scattered_read_gives_what_pread_gives(
        file_length in 0..3 * BLOCK,
        offset in 0..3 * BLOCK,
        lengths in prop::collection::vec(0..BLOCK, 0..4),
    ) {
        for mut ring in rings(4) {
            let mut fixture = Fixture::new(file_length, DirectIo::Off);
            let parts: Vec<_> = lengths.iter().enumerate().map(|(n, &length)| (n * BLOCK, length)).collect();
            let mut expected = vec![0; lengths.iter().sum()];
            let count = fs::File::open(&fixture.path).unwrap().read_at(&mut expected, offset as u64).unwrap();

            let results = run_chain(&mut ring, [fixture.op(Direction::Read, &parts, offset)]);

            prop_assert_eq!(results, [count as i32]);
            let memory = fixture.memory();
            let read: Vec<u8> = parts.iter().flat_map(|&(at, length)| memory[at..at + length].to_vec()).collect();
            prop_assert_eq!(read, expected);
        }
    }
}

#[test]
fn a_full_queue_is_submitted_and_no_request_is_lost() {
    for mut ring in rings(2) {
        let mut fixture = Fixture::new(64 * BLOCK, DirectIo::Required);
        let read = |block| fixture.op(Direction::Read, &[(block * BLOCK, BLOCK)], block * BLOCK);
        let expected: Vec<_> =
            (0..64).map(|block| (ring.prepare(read(block)).unwrap(), BLOCK as i32)).collect();

        let mut reaped = reap_all(&mut ring);
        reaped.sort();
        assert_eq!(reaped, expected);
        assert_eq!(fixture.memory().to_vec(), fixture.bytes);
    }
}

#[test]
fn a_request_past_the_limit_is_refused_until_one_is_reaped() {
    for mut ring in rings(256) {
        (0..MAX_REQUESTS).for_each(|_| _ = ring.prepare(Op::Nop).unwrap());
        assert_eq!(ring.prepare(Op::Nop).unwrap_err().kind(), &Kind::State);
        ring.reap();
        ring.prepare(Op::Nop).unwrap();
        assert_eq!(reap_all(&mut ring).len(), MAX_REQUESTS);
    }
}

#[test]
fn dropping_a_ring_finishes_its_writes_though_file_and_pool_are_closed() {
    for mut ring in rings(8) {
        let mut fixture = Fixture::new(0, DirectIo::Required);
        fixture.memory().fill(7);
        ring.prepare(fixture.op(Direction::Write, &[(0, 64 * BLOCK)], 0)).unwrap();
        fixture.file.close().unwrap();
        fixture.pool.close();
        drop(ring);
        assert_eq!(fs::read(&fixture.path).unwrap(), [7; 64 * BLOCK]);
    }
}

#[test]
fn a_chain_ends_at_the_first_step_that_falls_short() {
    let cancelled = Errno::ECANCELED.result();
    for mut ring in rings(4) {
        let fixture = Fixture::new(100, DirectIo::Off);
        let short_read = fixture.op(Direction::Read, &[(0, 200)], 0);
        assert_eq!(run_chain(&mut ring, [Op::Nop, short_read, Op::Nop]), [0, 100, cancelled]);

        // The kernel's own links would carry on after a failed rename or sync.
        let rename = Op::Rename(fixture.path.with_extension("missing"), fixture.path.clone());
        let sync = Op::Sync(fixture.file.hold().unwrap(), SyncScope::Data);
        let results = run_chain(&mut ring, [sync, rename, Op::Delete(fixture.path.clone())]);
        assert_eq!(results, [0, Errno::ENOENT.result(), cancelled]);
        assert!(fixture.path.exists());
    }
}

#[test]
fn a_chain_is_never_split_by_the_end_of_the_queue() {
    for mut ring in rings(4) {
        let fixture = Fixture::new(100, DirectIo::Off);
        for (queued, steps) in (0..5).flat_map(|queued| (1..10).map(move |steps| (queued, steps))) {
            (0..queued).for_each(|_| _ = ring.prepare(Op::Nop).unwrap());
            ring.begin_chain().unwrap();
            ring.prepare(fixture.op(Direction::Read, &[(0, 200)], 0)).unwrap();
            (0..steps).for_each(|_| _ = ring.prepare(Op::Nop).unwrap());
            ring.commit_chain().unwrap();
            let results = reap_all(&mut ring);
            let cancelled = results.iter().filter(|done| done.1 == Errno::ECANCELED.result());
            assert_eq!(cancelled.count(), steps);
        }
    }
}

#[test]
fn another_thread_ends_a_wait_for_many_completions() {
    for mut ring in rings(4) {
        let (remote, start) = (ring.remote().clone(), Instant::now());
        let waker = thread::spawn(move || {
            thread::sleep(Duration::from_millis(20));
            remote.wake(Wake::Asked);
        });
        assert_eq!(ring.submit_and_wait(8, Some(Duration::from_secs(60))).unwrap(), Some(0));
        assert!(start.elapsed() < Duration::from_secs(60));
        waker.join().unwrap();
    }
}

#[test]
fn the_notifier_reports_a_ring_whose_request_finishes_later() {
    static NOTIFIER: LazyLock<Notifier> = LazyLock::new(|| Notifier::new().unwrap());
    for (key, mut ring) in rings(4).enumerate() {
        let fixture = Fixture::new(BLOCK, DirectIo::Required);
        let sync = Op::Sync(fixture.file.hold().unwrap(), SyncScope::All);
        for op in [fixture.op(Direction::Read, &[(0, BLOCK)], 0), sync] {
            ring.prepare(op).unwrap();
            while ring.poll().unwrap() == 0 {
                ring.watch(&NOTIFIER, key).unwrap();
                assert_eq!(NOTIFIER.wait().unwrap(), [key]);
            }
            assert!(reap_all(&mut ring)[0].1 >= 0);
        }
    }
}
