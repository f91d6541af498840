//! Jobs without a JVM: on the calling thread and on both drivers, against a model in memory.

use std::collections::HashMap;
use std::fs;
use std::sync::Arc;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use ringbridge::engine::{Channel, Copier, Engine, Job, Memory, Part, Patience, Work};
use ringbridge::file::{DirectIo, Opening, SyncScope};
use ringbridge::ring::{Backend, Few};
use ringbridge::sys::{Direction, Errno};

const UNTOUCHED: u8 = 0xee;

/// Stands in for the JVM's heap, where an index is as good as an address.
struct Heap;

impl Copier for Heap {
    fn copy(
        &mut self,
        _: usize,
        part: Part,
        scratch: usize,
        direction: Direction,
    ) -> Result<(), Errno> {
        let (from, to) = match direction {
            Direction::Read => (scratch, part.start),
            Direction::Write => (part.start, scratch),
        };
        // SAFETY: the test's buffers outlive their jobs, and scratch memory has room for the part.
        unsafe { std::ptr::copy_nonoverlapping(from as *const u8, to as *mut u8, part.length) };
        Ok(())
    }
}

/// A buffer of `length` bytes that starts `misalignment` bytes into a page.
#[derive(Clone, Copy, Debug)]
struct Shape {
    memory: Memory,
    misalignment: usize,
    length: usize,
}

struct Buffer {
    room: Vec<u8>,
    start: usize,
    shape: Shape,
}

impl Buffer {
    fn new(shape: Shape) -> Buffer {
        let room = vec![UNTOUCHED; shape.length + 3 * 4096];
        Buffer { start: room.as_ptr().align_offset(4096) + shape.misalignment, room, shape }
    }

    fn bytes(&mut self) -> &mut [u8] {
        &mut self.room[self.start..][..self.shape.length]
    }

    fn part(&mut self) -> Part {
        let Shape { memory, length, .. } = self.shape;
        Part { memory, start: self.bytes().as_mut_ptr() as usize, length, place: None }
    }

    fn surroundings_are_untouched(&self) -> bool {
        let after = &self.room[self.start + self.shape.length..];
        self.room[..self.start].iter().chain(after).all(|&byte| byte == UNTOUCHED)
    }
}

fn near_boundary(sectors: usize) -> impl Strategy<Value = usize> {
    let off = prop_oneof![3 => Just(0), 1 => Just(1), 1 => Just(511), 1 => 0..512usize];
    (0..sectors, off).prop_map(|(sector, off)| sector * 512 + off)
}

fn shape() -> impl Strategy<Value = Shape> {
    let memory = prop_oneof![3 => Just(Memory::Native), 1 => Just(Memory::Array)];
    let length = prop_oneof![9 => near_boundary(30), 1 => near_boundary(1500)];
    (memory, near_boundary(2), length).prop_map(|(memory, misalignment, length)| Shape {
        memory,
        misalignment,
        length: length.max(1),
    })
}

fn open(direct: bool, background: bool) -> (tempfile::NamedTempFile, Arc<Channel>) {
    let file = tempfile::NamedTempFile::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let direct = if direct { DirectIo::Required } else { DirectIo::Off };
    let opening =
        Opening { path: file.path().into(), read: true, write: true, direct, ..Opening::default() };
    (file, Arc::new(Channel::new(opening.open().unwrap().hold().unwrap(), background)))
}

fn finish(engine: &mut Engine, tasks: usize) -> HashMap<usize, Result<usize, Errno>> {
    let mut outcomes = HashMap::new();
    while outcomes.len() < tasks {
        for finished in engine.turn(true, &mut Heap).unwrap() {
            assert_eq!(outcomes.insert(finished.id, finished.outcome), None, "it ends once");
        }
    }
    outcomes
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 96, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_buffers_at_any_offset_move_exactly_their_bytes(
        direct: bool,
        background: bool,
        backend in prop_oneof![Just(None), Just(Some(Backend::Portable))],
        calls in prop::collection::vec(
            (any::<bool>(), any::<bool>(), near_boundary(40), prop::collection::vec(shape(), 1..4)),
            1..12,
        ),
    ) {
        let (file, channel) = open(direct, background);
        let mut engine = Engine::open(backend).unwrap();
        let mut model: Vec<u8> = Vec::new();
        for (call, (write, on_engine, offset, shapes)) in calls.into_iter().enumerate() {
            let mut buffers: Vec<Buffer> = shapes.into_iter().map(Buffer::new).collect();
            let mut bytes = buffers.iter_mut().flat_map(Buffer::bytes).enumerate();
            let direction = if write { Direction::Write } else { Direction::Read };
            let mut length = 0;
            for (at, byte) in &mut bytes {
                *byte = (at % 251 + call) as u8;
                length += 1;
            }
            let parts = Few::Many(buffers.iter_mut().map(Buffer::part).collect());
            // SAFETY: the buffers are left alone until the job has ended.
            let job = || unsafe { Job::new(0, direction, parts.clone(), offset as i64) };
            let patience = if on_engine { Patience::None } else { Patience::Full };
            let count = channel.attempt(job(), patience, &mut Heap).unwrap_or_else(|| {
                engine.start(0, channel.clone(), Work::Transfer(job()));
                finish(&mut engine, 1)[&0]
            });

            prop_assert!(buffers.iter().all(Buffer::surroundings_are_untouched));
            let moved: Vec<u8> = buffers.iter_mut().flat_map(|buffer| buffer.bytes().to_vec()).collect();
            if write {
                model.resize(model.len().max(offset + length), 0);
                model[offset..offset + length].copy_from_slice(&moved);
            }
            let expected = &model[offset.min(model.len())..(offset + length).min(model.len())];
            prop_assert_eq!(count, Ok(expected.len()));
            prop_assert!(moved.starts_with(expected));
        }
        prop_assert!(fs::read(file.path()).unwrap() == model);
    }
}

#[test]
fn a_cancelled_task_ends_once_and_lets_go_of_its_file() {
    for backend in [None, Some(Backend::Portable)] {
        let (_file, channel) = open(true, false);
        let mut engine = Engine::open(backend).unwrap();
        (0..3).for_each(|id| engine.start(id, channel.clone(), Work::Sync(SyncScope::Data)));
        engine.cancel(1).unwrap();
        engine.cancel(1).unwrap();
        let outcomes = finish(&mut engine, 3);
        assert_eq!([0, 1, 2].map(|id| outcomes[&id]), [Ok(0), Err(Errno::ECANCELED), Ok(0)]);
        assert_eq!(Arc::strong_count(&channel), 1);
    }
}
