//! A range reader against a model, with reads that end in any order and callers that do anything.

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;
use ringbridge::engine::ranges::{Action, Answer, Batch, Range, Read, Reader, Source, Want};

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
    fn new(batches: &[(Vec<Range>, bool)]) -> Model {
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
            model
                .reader
                .submit(id as u64, Batch::new(&SOURCES, ranges, CAPACITY, *prefetch).unwrap());
            model.act();
        }
        model
    }

    /// Checks the bytes of a range that a caller has been given, and releases it.
    fn use_up(&mut self, batch: u64, number: usize) {
        let range = self.batches[batch as usize][number];
        let answer = self.reader.ask(batch, Want::One(number), None).unwrap();
        if let (Answer::At(place), false, 1..) =
            (answer.expect("it has ended"), range.has_buffer, range.length)
        {
            self.held = vec![(batch, number, place)];
            self.check_held();
        }
        self.reader.release(batch, number);
    }

    fn act(&mut self) {
        let due = std::iter::from_fn(|| Some(self.reader.actions()).filter(|due| !due.is_empty()));
        for action in due.flatten().collect::<Vec<_>>() {
            match action {
                Action::Wake(ticket) => self.woken.push(ticket),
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
            while !self.woken.contains(&self.tickets) {
                if self.in_flight.is_empty() {
                    self.reader.give_up(batch, want, self.tickets);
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
    #![proptest_config(ProptestConfig { cases: 1000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn held_ranges_keep_their_bytes_and_only_they_make_a_caller_wait(
        batches in prop::collection::vec((prop::collection::vec(range(), 1..30), any::<bool>()), 1..5),
        calls in prop::collection::vec((0..12, any::<Index>(), any::<Index>()), 0..120),
    ) {
        let mut model = Model::new(&batches);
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

    #[test]
    fn callers_who_wait_side_by_side_and_hold_nothing_are_all_answered(
        batches in prop::collection::vec((prop::collection::vec(range(), 1..30), any::<bool>()), 1..5),
        callers in prop::collection::vec((0..8, any::<Index>(), any::<Index>()), 1..100),
        luck in prop::collection::vec(any::<Index>(), 50),
    ) {
        let mut model = Model::new(&batches);
        let caller = |&(kind, batch, number): &(i32, Index, Index)| {
            let batch = batch.index(batches.len());
            let one = Want::One(number.index(batches[batch].0.len()));
            Some((batch as u64, [Want::All, Want::Next, Want::Next].get(kind as usize).copied().unwrap_or(one)))
        };
        let mut waiting: Vec<_> = callers.iter().map(caller).collect();
        model.woken = (0..waiting.len() as u64).collect();
        for (step, luck) in luck.iter().cycle().enumerate() {
            prop_assert!(step < 20_000, "they take each other's memory for ever");
            let choices = model.woken.len() + model.in_flight.len();
            if choices == 0 {
                break;
            }
            let choice = luck.index(choices);
            if choice >= model.woken.len() {
                model.end_read(choice - model.woken.len());
                continue;
            }
            let ticket = model.woken.swap_remove(choice);
            let Some((batch, want)) = waiting[ticket as usize] else { continue };
            let answer = model.reader.ask(batch, want, Some(ticket));
            match (&answer, want) {
                (Ok(None), _) if step % 23 == 0 => model.reader.give_up(batch, want, ticket),
                (Ok(None), _) => {
                    model.act();
                    continue;
                }
                (Err(_), _) => model.reader.give_up(batch, want, ticket),
                (&Ok(Some(Answer::Ended(number))), _) | (_, Want::One(number)) => model.use_up(batch, number),
                (_, Want::All) => (0..batches[batch as usize].0.len()).for_each(|number| model.use_up(batch, number)),
                (_, Want::Next) => {}
            }
            waiting[ticket as usize] = None;
            model.act();
        }
        prop_assert_eq!(waiting.into_iter().flatten().collect::<Vec<_>>(), []);
    }
}
