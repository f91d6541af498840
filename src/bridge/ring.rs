//! A ring's life: set-up, submitting, waiting, watching, reaping and close.

use std::ptr;
use std::sync::Arc;
use std::time::Duration;

use jni::jni_mangle;
use jni::objects::JClass;
use jni::sys::{jlongArray, jstring};
use once_cell::sync::OnceCell;

use super::call::Call;
use crate::error::Result;
use crate::file::File;
use crate::ring::{Backend, Completion, Config, Notifier, Owner, Ring, Ticket};

// A completion crosses as one long: these bits, the slot in bits 32 to 47, and the result below.
const PRESENT: u64 = 1 << 48;
const FREED_BUFFER: u64 = 1 << 49;

fn pack(completion: Option<Completion>) -> u64 {
    completion.map_or(0, |Completion { ticket, result }| {
        PRESENT | (ticket.slot() as u64) << 32 | u64::from(result as u32)
    })
}

/// Reads a `Bridge.BACKEND_*`.
pub(super) fn backend_of(code: i32) -> Option<Backend> {
    [None, Some(Backend::IoUring), Some(Backend::Portable)][code as usize]
}

/// Reads a timeout that may be `Bridge.FOREVER`.
#[inline]
pub(super) fn timeout_of(nanos: i64) -> Option<Duration> {
    u64::try_from(nanos).ok().map(Duration::from_nanos)
}

fn notifier() -> Result<&'static Notifier> {
    static NOTIFIER: OnceCell<Notifier> = OnceCell::new();
    NOTIFIER.get_or_try_init(Notifier::new)
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn init(
    call: Call,
    _: JClass,
    depth: i32,
    max_workers: i32,
    backend: i32,
) -> Option<Box<Ring>> {
    call.run(|_| {
        Ok(Some(Box::new(Ring::open(&Config {
            depth,
            max_workers,
            backend: backend_of(backend),
            owner: Owner::Any,
        })?)))
    })
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn is_portable(call: Call, _: JClass, ring: &Ring) -> bool {
    call.run(|_| Ok(ring.backend() == Backend::Portable))
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn fallback_cause(call: Call, _: JClass, ring: &Ring) -> jstring {
    call.run(|call| {
        ring.fallback_cause().map_or(Ok(ptr::null_mut()), |cause| call.string(cause.message()))
    })
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn unreaped(call: Call, _: JClass, ring: &Ring) -> usize {
    call.run(|_| Ok(ring.unreaped()))
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn next_slot(call: Call, _: JClass, ring: &Ring) -> usize {
    call.run(|_| Ok(ring.next_slot()))
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn begin_chain(call: Call, _: JClass, ring: &mut Ring) {
    call.run(|_| ring.begin_chain())
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn commit_chain(call: Call, _: JClass, ring: &mut Ring) {
    call.run(|_| ring.commit_chain())
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn abort_chain(call: Call, _: JClass, ring: &mut Ring) -> bool {
    call.run(|_| Ok(ring.abort_chain()))
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn submit(call: Call, _: JClass, ring: &mut Ring) -> i64 {
    call.run(|_| Ok(ring.submit()? as i64))
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn submit_and_wait(call: Call, _: JClass, ring: &mut Ring, count: u32, timeout_ns: i64) -> i64 {
    call.run(|_| {
        let ready = ring.submit_and_wait(count as usize, timeout_of(timeout_ns))?;
        Ok(ready.map_or(-1, |ready| ready as i64))
    })
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn await_news(call: Call, _: JClass, ring: &mut Ring, timeout_ns: i64) -> usize {
    call.run(|_| ring.await_news(timeout_of(timeout_ns)))
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn gather(call: Call, _: JClass, ring: &mut Ring) -> i64 {
    call.run(|_| Ok(ring.poll()? as i64))
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn peek(call: Call, _: JClass, ring: &mut Ring) -> u64 {
    call.run(|_| {
        if ring.peek().is_none() {
            ring.poll()?;
        }
        Ok(pack(ring.peek()))
    })
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn reap(call: Call, _: JClass, ring: &mut Ring) -> u64 {
    call.run(|_| {
        let freed = if ring.reap() { FREED_BUFFER } else { 0 };
        Ok(freed | pack(ring.peek()))
    })
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn peek_is_loss(call: Call, _: JClass, ring: &Ring) -> bool {
    call.run(|_| Ok(ring.peek_is_loss()))
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn take_opened(call: Call, _: JClass, ring: &mut Ring) -> Option<Box<Arc<File>>> {
    call.run(|_| Ok(ring.take_opened().transpose()?.map(|file| Box::new(Arc::new(file)))))
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn cancel(call: Call, _: JClass, ring: &mut Ring, ticket: u64) -> bool {
    call.run(|_| ring.cancel(Ticket(ticket)))
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn set_deadline(call: Call, _: JClass, ring: &mut Ring, ticket: u64, timeout_ns: u64) -> bool {
    call.run(|_| ring.set_deadline(Ticket(ticket), Duration::from_nanos(timeout_ns)))
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn watch(call: Call, _: JClass, ring: &mut Ring, key: usize) {
    call.run(|_| ring.watch(notifier()?, key))
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn await_watched(call: Call, _: JClass) -> jlongArray {
    call.run(|call| {
        let keys: Vec<i64> = notifier()?.wait()?.into_iter().map(|key| key as i64).collect();
        call.longs(&keys)
    })
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn close(call: Call, _: JClass, ring: Box<Ring>) {
    call.free(ring)
}
