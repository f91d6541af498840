//! Open files.

use std::path::PathBuf;
use std::sync::Arc;

use jni::jni_mangle;
use jni::objects::{JByteArray, JClass, JObject, JString};

use super::call::Call;
use crate::error::refuse;
use crate::file::{Creation, Descriptor, DirectIo, File, Opening, SyncScope};
use crate::sys::{self, Direction};

// The bits of `Bridge.OPEN_*`.
const READ: i32 = 1;
const WRITE: i32 = 1 << 1;
const CREATE: i32 = 1 << 2;
const CREATE_NEW: i32 = 1 << 3;
const TRUNCATE: i32 = 1 << 4;
const NO_FOLLOW: i32 = 1 << 5;
const DELETE_ON_CLOSE: i32 = 1 << 6;
const SYNC: i32 = 1 << 7;
const DSYNC: i32 = 1 << 8;
const DIRECT: i32 = 1 << 9;
const PREFER_DIRECT: i32 = 1 << 10;
const APPEND: i32 = 1 << 11;
const DIRECT_UNLESS_CACHED: i32 = 1 << 12;
/// The bits from `MODE_SHIFT` on are the permissions of a new file.
const HAS_MODE: i32 = 1 << 13;
const MODE_SHIFT: i32 = 14;

/// Reads the flags as `FileChannel.open` reads its options.
pub(super) fn opening(path: PathBuf, name: String, flags: i32) -> Opening {
    let has = |flag| flags & flag != 0;
    let write = has(WRITE | APPEND);
    Opening {
        path,
        name,
        read: has(READ) || !write,
        write,
        append: has(APPEND),
        mode: has(HAS_MODE).then_some((flags >> MODE_SHIFT) as u32),
        creation: match (write, has(CREATE_NEW), has(CREATE)) {
            (true, true, _) => Creation::New,
            (true, _, true) => Creation::IfMissing,
            _ => Creation::Never,
        },
        truncate: write && has(TRUNCATE),
        no_follow: has(NO_FOLLOW),
        delete_on_close: has(DELETE_ON_CLOSE),
        sync: has(SYNC).then_some(SyncScope::All).or(has(DSYNC).then_some(SyncScope::Data)),
        direct: match (has(DIRECT), has(PREFER_DIRECT), has(DIRECT_UNLESS_CACHED)) {
            (true, _, _) => DirectIo::Required,
            (_, true, _) => DirectIo::Preferred,
            (_, _, true) => DirectIo::UnlessCached,
            _ => DirectIo::Off,
        },
    }
}

/// Those of the flags that still describe an open file. `DSYNC` stands for `SYNC` too.
pub(super) fn flags_of(file: &Descriptor) -> i32 {
    let flags = [
        (READ, file.allows(Direction::Read)),
        (WRITE, file.allows(Direction::Write)),
        (APPEND, file.appends()),
        (DSYNC, file.is_synchronous()),
        (DIRECT, file.is_direct()),
    ];
    flags.iter().filter(|flag| flag.1).map(|flag| flag.0).sum()
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn file_open(
    call: Call,
    _: JClass,
    path: JByteArray,
    name: JString,
    flags: i32,
) -> Option<Box<Arc<File>>> {
    call.run(|call| {
        Ok(Some(Box::new(Arc::new(opening(call.path(&path)?, call.text(&name)?, flags).open()?))))
    })
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn file_reopen(
    call: Call,
    _: JClass,
    descriptor: JObject,
    name: JString,
    flags: i32,
) -> Option<Box<Arc<File>>> {
    call.run(|call| {
        let opening =
            opening(sys::fs::path_of(call.descriptor(&descriptor)?), call.text(&name)?, flags);
        let file = opening.open();
        // Once it is closed, its number may name another file.
        if call.descriptor(&descriptor)? < 0 {
            refuse!(State, "the descriptor of {} is closed", opening.name);
        }
        Ok(Some(Box::new(Arc::new(file?))))
    })
}

/// 1 for yes, 0 for no, and -1 if there is no telling.
#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn file_is_cached(call: Call, _: JClass, file: &Arc<File>, offset: i64, length: i64) -> i64 {
    call.run(|_| Ok(file.hold()?.is_cached(offset, length)?.map_or(-1, i64::from)))
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn file_is_direct(call: Call, _: JClass, file: &Arc<File>) -> bool {
    call.run(|_| Ok(file.hold()?.is_direct()))
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn file_memory_alignment(call: Call, _: JClass, file: &Arc<File>) -> i64 {
    call.run(|_| Ok(file.hold()?.alignment().memory.into()))
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn file_offset_alignment(call: Call, _: JClass, file: &Arc<File>) -> i64 {
    call.run(|_| Ok(file.hold()?.alignment().offset.into()))
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn file_size(call: Call, _: JClass, file: &Arc<File>) -> u64 {
    call.run(|_| file.hold()?.size())
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn file_truncate(call: Call, _: JClass, file: &Arc<File>, size: i64) {
    call.run(|_| file.hold()?.truncate(size))
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn file_is_open(call: Call, _: JClass, file: &Arc<File>) -> bool {
    call.run(|_| Ok(file.is_open()))
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn file_close(call: Call, _: JClass, file: &Arc<File>) {
    call.run(|_| file.close())
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn file_free(call: Call, _: JClass, file: Box<Arc<File>>) {
    call.free(file)
}
