//! Range readers, which any thread may call.

use std::ptr;
use std::sync::{Arc, Mutex, MutexGuard};

use jni::jni_mangle;
use jni::objects::{JClass, JLongArray};
use jni::sys::{jlongArray, jobject};

use super::budget::shared_budget;
use super::call::Call;
use crate::engine::Channel;
use crate::engine::ranges::{Action, Answer, Batch, Range, Read, Reader, Source, Want};
use crate::memory::Region;
use crate::sys::Errno;

// `Bridge.WANT_*`, which no range's number is.
const WANT_NEXT: i32 = -1;
const WANT_ALL: i32 = -2;

// `Bridge.ANSWER_*`, which lie below every error number.
const WAIT: i64 = -5000;
const DONE: i64 = -5001;
const PAST_END: i64 = -5002;
const CANCELLED: i64 = -5003;
const RELEASED: i64 = -5004;

// `Bridge.ACTION_*`.
const TO_MEMORY: i64 = 0;
const TO_BUFFER: i64 = 1;
const WAKE: i64 = 2;

pub struct Ranges {
    region: Region,
    reader: Mutex<Reader>,
}

impl Ranges {
    fn lock(&self) -> MutexGuard<'_, Reader> {
        self.reader.lock().unwrap()
    }

    fn encode(&self, action: Action) -> [i64; 8] {
        let (kind, read, which, address) = match action {
            Action::ReadToMemory { read, source, place } => {
                (TO_MEMORY, read, source, self.region.range().start + place)
            }
            Action::ReadToBuffer { read, range } => (TO_BUFFER, read, range, 0),
            Action::Wake(ticket) => return [WAKE, ticket as i64, 0, 0, 0, 0, 0, 0],
        };
        let Read { batch, window, offset, length, background } = read;
        [
            kind,
            batch as i64,
            window as i64,
            offset as i64,
            length as i64,
            background.into(),
            which as i64,
            address as i64,
        ]
    }
}

fn want_of(code: i32) -> Want {
    match code {
        WANT_NEXT => Want::Next,
        WANT_ALL => Want::All,
        number => Want::One(number as usize),
    }
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn ranges_create(call: Call, _: JClass, bytes: usize, budget: usize) -> Option<Box<Ranges>> {
    call.run(|_| {
        let region = Region::new(bytes, shared_budget(budget), "a range reader")?;
        let reader = Mutex::new(Reader::new(region.range().len()));
        Ok(Some(Box::new(Ranges { region, reader })))
    })
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn ranges_view(call: Call, _: JClass, ranges: &Ranges, place: usize) -> jobject {
    call.run(|call| {
        let memory = ranges.region.range();
        let length = memory.len().checked_sub(place).expect("the place lies in the memory");
        // SAFETY: the range is mapped, and Java frees the reader once its views are unreachable.
        unsafe { call.view(memory.start + place, length.min(i32::MAX as usize)) }
    })
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn ranges_source(call: Call, _: JClass, channel: &Arc<Channel>) -> jlongArray {
    call.run(|call| {
        let Source { block, size } = Source::of(channel.file())?;
        call.longs(&[block as i64, size as i64])
    })
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn ranges_submit(
    call: Call,
    _: JClass,
    ranges: &Ranges,
    batch: u64,
    prefetch: bool,
    sources: JLongArray,
    list: JLongArray,
) {
    call.run(|call| {
        let source = |pair: &[i64]| Source { block: pair[0] as usize, size: pair[1] as u64 };
        let range = |numbers: &[i64]| Range {
            source: numbers[0] as usize,
            offset: numbers[1] as u64,
            length: numbers[2] as usize,
            has_buffer: numbers[3] != 0,
        };
        let sources: Vec<Source> = call.numbers(&sources)?.chunks_exact(2).map(source).collect();
        let list: Vec<Range> = call.numbers(&list)?.chunks_exact(4).map(range).collect();
        // Planned before the lock is taken, which an engine's thread may be waiting for.
        let planned = Batch::new(&sources, &list, ranges.region.range().len(), prefetch)?;
        ranges.lock().submit(batch, planned);
        Ok(())
    })
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn ranges_ask(
    call: Call,
    _: JClass,
    ranges: &Ranges,
    batch: u64,
    want: i32,
    ticket: u64,
) -> i64 {
    let want = want_of(want);
    call.run(|_| {
        Ok(match ranges.lock().ask(batch, want, Some(ticket).filter(|&ticket| ticket != 0))? {
            None => WAIT,
            Some(Answer::At(number) | Answer::Ended(number)) => number as i64,
            Some(Answer::Failed(errno)) => errno.result().into(),
            Some(Answer::Done) => DONE,
            Some(Answer::PastEnd) => PAST_END,
            Some(Answer::Cancelled) => CANCELLED,
            Some(Answer::Released) => RELEASED,
        })
    })
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn ranges_give_up(call: Call, _: JClass, ranges: &Ranges, batch: u64, want: i32, ticket: u64) {
    call.act(|| ranges.lock().give_up(batch, want_of(want), ticket))
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn ranges_release(call: Call, _: JClass, ranges: &Ranges, batch: u64, number: u32) {
    call.act(|| ranges.lock().release(batch, number as usize))
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn ranges_cancel(call: Call, _: JClass, ranges: &Ranges, batch: u64, release: bool) {
    call.act(|| ranges.lock().cancel(batch, release))
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn ranges_remove(call: Call, _: JClass, ranges: &Ranges, batch: u64) {
    call.act(|| ranges.lock().remove(batch))
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn ranges_read_ended(
    call: Call,
    _: JClass,
    ranges: &Ranges,
    batch: u64,
    window: usize,
    offset: u64,
    length: usize,
    background: bool,
    result: i64,
) {
    let outcome = Errno::of(result as i32).map_or(Ok(result as usize), Err);
    call.act(|| {
        ranges.lock().read_ended(Read { batch, window, offset, length, background }, outcome)
    })
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn ranges_actions(call: Call, _: JClass, ranges: &Ranges) -> jlongArray {
    call.run(|call| {
        let actions = ranges.lock().actions();
        let numbers: Vec<i64> = actions.iter().flat_map(|&action| ranges.encode(action)).collect();
        if numbers.is_empty() {
            Ok(ptr::null_mut())
        } else {
            call.longs(&numbers).inspect_err(|_| ranges.lock().postpone(actions))
        }
    })
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn ranges_used(call: Call, _: JClass, ranges: &Ranges) -> usize {
    call.run(|_| Ok(ranges.lock().used()))
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn ranges_discard(call: Call, _: JClass, ranges: &Ranges) {
    call.act(|| ranges.region.discard())
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn ranges_free(call: Call, _: JClass, ranges: Box<Ranges>) {
    call.free(ranges)
}
