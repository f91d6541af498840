//! A range reader against a model, with reads that end in any order and callers that do anything.

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;
use ringbridge::engine::ranges::{Action, Answer, Range, Read, Reader, Source, Want};

const CAPACITY: usize = 4 << 20;
/// The model's memory has one cell for so many bytes, which names the file's sector that it holds.
const CELL: usize = 512;
const SOURCES: [Source; 2] =
    [Source { block: 512, size: 9_000_001 }, Source { block: 4096, size: 70_000 }];

struct Model {
    reader: Reader,
    memory: Vec<Option<(usize, u64)>>,
    in_flight: Vec<(Read, usize, Option<usize>)>,
    batches: Vec<Vec<Range>>,
    /// The batch, number and place of each range that is held.
    held: Vec<(u64, usize, usize)>,
    woken: Vec<u64>,
    tickets: u64,
}

impl Model {
    fn act(&mut self) {
        let due = std::iter::from_fn(|| Some(self.reader.actions()).filter(|due| !due.is_empty()));
        for action in due.flatten().collect::<Vec<_>>() {
            match action {
                Action::Wake(batch) => self.woken.push(batch),
                Action::ReadToBuffer { read, range } => {
                    self.in_flight.push((
                        read,
                        self.batches[read.batch as usize][range].source,
                        None,
                    ));
                }
                Action::ReadToMemory { read, source, place } => {
                    let sector = SOURCES[source].block;
                    assert!(
                        [read.offset as usize, read.length, place].iter().all(|n| n % sector == 0)
                    );
                    self.memory[place / CELL..(place + read.length) / CELL].fill(None);
                    self.in_flight.push((read, source, Some(place)));
                }
            }
        }
        assert!(self.reader.used() <= CAPACITY);
    }

    fn end_read(&mut self, which: usize) {
        let (read, source, place) = self.in_flight.swap_remove(which);
        for cell in place.map_or(0..0, |_| 0..read.length / CELL) {
            self.memory[place.unwrap() / CELL + cell] =
                Some((source, read.offset / CELL as u64 + cell as u64));
        }
        let count = SOURCES[source].size.saturating_sub(read.offset).min(read.length as u64);
        self.reader.read_ended(read, Ok(count as usize));
        self.act();
    }

    /// Waits as a caller does, asking again only when woken. `None` means that it would wait for ever.
    fn wait(&mut self, batch: u64, want: Want, luck: Index) -> Option<Answer> {
        self.tickets += 1;
        loop {
            self.woken.clear();
            let answer = self.reader.ask(batch, want, Some(self.tickets));
            self.act();
            match answer {
                Err(_) => return Some(Answer::Done),
                Ok(Some(answer)) => return Some(answer),
                Ok(None) => {}
            }
            while !self.woken.contains(&batch) {
                if self.in_flight.is_empty() {
                    self.reader.give_up(batch, self.tickets);
                    self.act();
                    return None;
                }
                self.end_read(luck.index(self.in_flight.len()));
            }
        }
    }

    fn check_held(&self) {
        for &(batch, number, place) in &self.held {
            let range = self.batches[batch as usize][number];
            assert_eq!(place % CELL, range.offset as usize % CELL);
            for (cell, at) in (place / CELL..(place + range.length).div_ceil(CELL)).zip(0..) {
                assert_eq!(
                    self.memory[cell],
                    Some((range.source, range.offset / CELL as u64 + at))
                );
            }
        }
    }
}

fn range() -> impl Strategy<Value = Range> {
    let length = prop_oneof![6 => 0..9000usize, 1 => 0..3_000_000usize];
    let offset = prop_oneof![0..80_000u64, 0..9_000_000u64];
    (0..2usize, offset, length, prop::bool::weighted(0.1)).prop_map(
        |(source, offset, length, has_buffer)| Range { source, offset, length, has_buffer },
    )
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 300, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn held_ranges_keep_their_bytes_and_only_they_make_a_caller_wait(
        batches in prop::collection::vec((prop::collection::vec(range(), 1..30), any::<bool>()), 1..5),
        calls in prop::collection::vec((0..12, any::<Index>(), any::<Index>()), 0..120),
    ) {
        let mut model = Model {
            reader: Reader::new(CAPACITY),
            memory: vec![None; CAPACITY / CELL],
            in_flight: Vec::new(),
            batches: batches.iter().map(|batch| batch.0.clone()).collect(),
            held: Vec::new(),
            woken: Vec::new(),
            tickets: 0,
        };
        for (id, (ranges, prefetch)) in batches.iter().enumerate() {
            model.reader.submit(id as u64, &SOURCES, ranges, *prefetch).unwrap();
            model.act();
        }
        for (call, first, second) in calls {
            let batch = first.index(batches.len()) as u64;
            let ranges = &batches[batch as usize].0;
            let mut number = second.index(ranges.len());
            match call {
                0 if !model.in_flight.is_empty() => model.end_read(second.index(model.in_flight.len())),
                1 if number == 0 => model.reader.cancel(batch, false),
                0..=2 => {
                    model.reader.release(batch, number);
                    model.held.retain(|held| (held.0, held.1) != (batch, number));
                }
                3..=5 => model.held.drain(..).for_each(|held| model.reader.release(held.0, held.1)),
                6 if model.held.is_empty() => {
                    prop_assert_eq!(model.wait(batch, Want::All, second), Some(Answer::Done));
                    (0..ranges.len()).for_each(|number| model.reader.release(batch, number));
                }
                _ => {
                    let mut answer = model.wait(batch, if call > 8 { Want::Next } else { Want::One(number) }, second);
                    if let Some(Answer::Ended(next)) = answer {
                        number = next;
                        answer = model.reader.ask(batch, Want::One(number), None).unwrap();
                        prop_assert!(answer.is_some());
                    }
                    let range = ranges[number];
                    let past_end = range.offset + range.length as u64 > SOURCES[range.source].size;
                    match answer {
                        None => prop_assert!(!model.held.is_empty(), "nothing is held, yet it waits"),
                        Some(Answer::PastEnd) => prop_assert!(past_end),
                        Some(Answer::At(place)) => {
                            prop_assert!(!past_end);
                            if !range.has_buffer && range.length > 0 {
                                model.held.push((batch, number, place));
                            }
                        }
                        Some(_) => {}
                    }
                }
            }
            model.act();
            model.check_held();
        }
        for batch in 0..batches.len() as u64 {
            model.reader.cancel(batch, true);
            model.act();
        }
        while !model.in_flight.is_empty() {
            model.end_read(0);
        }
        prop_assert_eq!(model.reader.used(), 0);
        (0..batches.len() as u64).for_each(|batch| model.reader.remove(batch));
    }
}
