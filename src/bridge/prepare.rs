//! One method for each operation that a ring can prepare. Each returns the request's ticket.

use std::sync::Arc;

use jni::jni_mangle;
use jni::objects::{JByteArray, JClass, JLongArray, JString};

use super::call::Call;
use super::file::opening;
use crate::error::Result;
use crate::file::{File, SyncScope};
use crate::ring::{Op, Ring, Transfer, TransferOptions};
use crate::sys::fs::{Advice, Allocation};
use crate::sys::{Direction, Span};

// The bits of `Bridge.REQUEST_*`.
const ASYNC: i32 = 1;
const DSYNC: i32 = 1 << 1;

// By the codes of Java's enums.
const ALLOCATIONS: [Allocation; 3] =
    [Allocation::Extend, Allocation::KeepSize, Allocation::PunchHole];
const ADVICE: [Advice; 6] = [
    Advice::Normal,
    Advice::Sequential,
    Advice::Random,
    Advice::WillNeed,
    Advice::DontNeed,
    Advice::NoReuse,
];

#[inline(always)]
fn prepare(call: Call, ring: &mut Ring, op: impl FnOnce(&mut Call) -> Result<Op>) -> u64 {
    call.run(|call| Ok(ring.prepare(op(call)?)?.0))
}

#[inline(always)]
fn transfer(
    file: &File,
    direction: Direction,
    spans: &[Span],
    offset: i64,
    flags: i32,
) -> Result<Op> {
    let options = TransferOptions { force_async: flags & ASYNC != 0, durable: flags & DSYNC != 0 };
    // SAFETY: Java passes parts of direct buffers, and keeps them alive until it reaps the request.
    unsafe { Transfer::new(file, direction, spans, offset, options) }.map(Op::Transfer)
}

/// Reads the flag by which Java tells a write from a read.
#[inline]
pub(super) fn direction_of(write: bool) -> Direction {
    if write { Direction::Write } else { Direction::Read }
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn prep_read(
    call: Call,
    _: JClass,
    ring: &mut Ring,
    file: &Arc<File>,
    address: usize,
    length: usize,
    offset: i64,
    flags: i32,
) -> u64 {
    prepare(call, ring, |_| {
        transfer(file, Direction::Read, &[Span { address, length }], offset, flags)
    })
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn prep_write(
    call: Call,
    _: JClass,
    ring: &mut Ring,
    file: &Arc<File>,
    address: usize,
    length: usize,
    offset: i64,
    flags: i32,
) -> u64 {
    prepare(call, ring, |_| {
        transfer(file, Direction::Write, &[Span { address, length }], offset, flags)
    })
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn prep_vectored(
    call: Call,
    _: JClass,
    ring: &mut Ring,
    file: &Arc<File>,
    write: bool,
    pairs: JLongArray,
    offset: i64,
    flags: i32,
) -> u64 {
    prepare(call, ring, |call| {
        let pairs = call.numbers(&pairs)?;
        let span = |pair: &[i64]| Span { address: pair[0] as usize, length: pair[1] as usize };
        let spans: Vec<Span> = pairs.chunks_exact(2).map(span).collect();
        transfer(file, direction_of(write), &spans, offset, flags)
    })
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn prep_sync(call: Call, _: JClass, ring: &mut Ring, file: &Arc<File>, data_only: bool) -> u64 {
    let scope = if data_only { SyncScope::Data } else { SyncScope::All };
    prepare(call, ring, |_| Ok(Op::Sync(file.hold()?, scope)))
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn prep_allocate(
    call: Call,
    _: JClass,
    ring: &mut Ring,
    file: &Arc<File>,
    how: u32,
    offset: i64,
    length: i64,
) -> u64 {
    prepare(call, ring, |_| Op::allocate(file, ALLOCATIONS[how as usize], offset, length))
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn prep_advise(
    call: Call,
    _: JClass,
    ring: &mut Ring,
    file: &Arc<File>,
    advice: u32,
    offset: i64,
    length: i64,
) -> u64 {
    prepare(call, ring, |_| Op::advise(file, ADVICE[advice as usize], offset, length))
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn prep_open(
    call: Call,
    _: JClass,
    ring: &mut Ring,
    path: JByteArray,
    name: JString,
    flags: i32,
) -> u64 {
    prepare(call, ring, |call| {
        Ok(Op::Open(opening(call.path(&path)?, call.text(&name)?, flags).into(), Arc::default()))
    })
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn prep_close(call: Call, _: JClass, ring: &mut Ring, file: &Arc<File>) -> u64 {
    prepare(call, ring, |_| file.hold().map(|_| Op::Close(file.clone())))
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn prep_rename(
    call: Call,
    _: JClass,
    ring: &mut Ring,
    from: JByteArray,
    to: JByteArray,
) -> u64 {
    prepare(call, ring, |call| Ok(Op::Rename(call.path(&from)?, call.path(&to)?)))
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn prep_delete(call: Call, _: JClass, ring: &mut Ring, path: JByteArray) -> u64 {
    prepare(call, ring, |call| Ok(Op::Delete(call.path(&path)?)))
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn prep_sync_directory(call: Call, _: JClass, ring: &mut Ring, path: JByteArray) -> u64 {
    prepare(call, ring, |call| Ok(Op::SyncDirectory(call.path(&path)?)))
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn prep_nop(call: Call, _: JClass, ring: &mut Ring) -> u64 {
    prepare(call, ring, |_| Ok(Op::Nop))
}
