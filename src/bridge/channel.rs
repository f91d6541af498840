//! A channel's file, and the work that its callers do on their own threads.

use std::sync::Arc;

use jni::jni_mangle;
use jni::objects::{JByteArray, JClass, JLongArray, JObject, JString};

use super::call::Call;
use super::copier::JvmCopier;
use super::file::opening;
use super::prepare::direction_of;
use crate::engine::{Channel, Job, Lane, Memory, Part, Patience};
use crate::error::{Error, Result};
use crate::file::{File, SyncScope};
use crate::ring::Few;
use crate::sys::fs::Advice;
use crate::sys::{Direction, Errno};

// By the numbers of `Bridge.PATIENCE_*`, `MEMORY_*` and `WORK_*`.
const PATIENCE: [Patience; 4] = [Patience::None, Patience::Brief, Patience::Cached, Patience::Full];
const MEMORY: [Memory; 3] = [Memory::Native, Memory::Mapped, Memory::Array];
pub(super) const WORK: [Asked; 4] = [
    Asked::Transfer(Direction::Read),
    Asked::Transfer(Direction::Write),
    Asked::Sync(SyncScope::Data),
    Asked::Sync(SyncScope::All),
];

/// `Bridge.FOR_ENGINE`.
const FOR_ENGINE: i64 = i64::MIN;

#[derive(Clone, Copy)]
pub(super) enum Asked {
    Transfer(Direction),
    Sync(SyncScope),
}

/// Reads the description of one buffer or, if there is a `list`, the three numbers of each of many.
#[inline(always)]
pub(super) fn parts(call: &mut Call, one: [i64; 3], list: &JLongArray) -> Result<Few<Part>> {
    let part = |numbers: &[i64], place| Part {
        memory: MEMORY[numbers[0] as usize],
        start: numbers[1] as usize,
        length: numbers[2] as usize,
        place,
    };
    if list.is_null() {
        return Ok(Few::One(part(&one, None)));
    }
    let numbers = call.numbers(list)?;
    let placed =
        numbers.chunks_exact(3).zip(0..).map(|(numbers, place)| part(numbers, Some(place)));
    Ok(Few::Many(placed.collect()))
}

/// A count, or minus an error number.
pub(super) fn result(outcome: std::result::Result<usize, Errno>) -> i64 {
    outcome.map_or_else(|errno| errno.result().into(), |count| count as i64)
}

#[inline(always)]
fn attempt<'local>(
    call: &mut Call<'local>,
    channel: &Channel,
    direction: Direction,
    patience: Patience,
    offset: i64,
    parts: Few<Part>,
    arrays: &JObject<'local>,
) -> i64 {
    // SAFETY: Java passes parts of buffers that it keeps valid for the whole call.
    let job = unsafe { Job::new(0, direction, parts, offset) };
    channel
        .attempt(job, patience, &mut JvmCopier { call, arrays, by_id: false })
        .map_or(FOR_ENGINE, result)
}

fn handle(file: &File, background: bool) -> Result<Option<Box<Arc<Channel>>>> {
    Ok(Some(Box::new(Arc::new(Channel::new(file.hold()?, background)))))
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn channel_open(
    call: Call,
    _: JClass,
    path: JByteArray,
    name: JString,
    flags: i32,
    background: bool,
) -> Option<Box<Arc<Channel>>> {
    call.run(|call| {
        let file = opening(call.path(&path)?, call.text(&name)?, flags).open_unless_special()?;
        file.map_or(Ok(None), |file| handle(&file, background))
    })
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn channel_share(
    call: Call,
    _: JClass,
    file: &Arc<File>,
    background: bool,
) -> Option<Box<Arc<Channel>>> {
    call.run(|_| handle(file, background))
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn channel_flags(call: Call, _: JClass, channel: &Arc<Channel>) -> i64 {
    call.run(|_| Ok(super::file::flags_of(channel.file()).into()))
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn channel_is_plain(call: Call, _: JClass, channel: &Arc<Channel>) -> bool {
    call.run(|_| Ok(channel.is_plain()))
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn channel_lane(call: Call, _: JClass, channel: &Arc<Channel>, work: u32) -> i64 {
    call.run(|_| {
        let direction = match WORK[work as usize] {
            Asked::Transfer(direction) => Some(direction),
            Asked::Sync(_) => None,
        };
        Ok(Lane::of(channel, direction) as i64)
    })
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn channel_attempt<'local>(
    call: Call<'local>,
    _: JClass,
    channel: &Arc<Channel>,
    write: bool,
    patience: u32,
    offset: i64,
    memory: i64,
    start: i64,
    length: i64,
    list: JLongArray,
    arrays: JObject<'local>,
) -> i64 {
    call.run(|call| {
        let direction = direction_of(write);
        let patience = PATIENCE[patience as usize];
        // Each arm is compiled for its own kind of list, which halves what one buffer costs.
        Ok(match parts(call, [memory, start, length], &list)? {
            Few::One(part) => {
                attempt(call, channel, direction, patience, offset, Few::One(part), &arrays)
            }
            many => attempt(call, channel, direction, patience, offset, many, &arrays),
        })
    })
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn channel_sync(call: Call, _: JClass, channel: &Arc<Channel>, data_only: bool) -> i64 {
    let scope = if data_only { SyncScope::Data } else { SyncScope::All };
    call.run(|_| Ok(result(channel.file().sync(scope).map(|()| 0))))
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn channel_size(call: Call, _: JClass, channel: &Arc<Channel>) -> u64 {
    call.run(|_| channel.file().size())
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn channel_truncate(call: Call, _: JClass, channel: &Arc<Channel>, size: i64) {
    call.run(|_| channel.file().truncate(size))
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn channel_drop_cached(
    call: Call,
    _: JClass,
    channel: &Arc<Channel>,
    offset: i64,
    length: i64,
) {
    call.run(|_| {
        // It is only advice.
        let _ = channel.file().advise(Advice::DontNeed, offset, length);
        Ok(())
    })
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn channel_copy(
    call: Call,
    _: JClass,
    source: &Arc<Channel>,
    offset: i64,
    target: &Arc<Channel>,
    target_offset: i64,
    length: usize,
) -> i64 {
    call.run(|_| Ok(result(source.file().copy_to(offset, target.file(), target_offset, length))))
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn channel_duplicate_onto(call: Call, _: JClass, channel: &Arc<Channel>, target: JObject) {
    call.run(|call| {
        let target = call.descriptor(&target)?;
        // SAFETY: Java has opened the target for this, and keeps it open.
        let duplicated = unsafe { channel.file().duplicate_onto(target) };
        duplicated.map_err(|errno| Error::file(errno, channel.file().name()))
    })
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn channel_close(call: Call, _: JClass, channel: Box<Arc<Channel>>) {
    call.run(|_| Arc::into_inner(*channel).map_or(Ok(()), Channel::close))
}
