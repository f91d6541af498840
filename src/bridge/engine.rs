//! An engine, as its one Java thread drives it.

use std::ptr;
use std::sync::Arc;

use jni::jni_mangle;
use jni::objects::{JClass, JLongArray, JObject};
use jni::sys::{jlongArray, jstring};

use super::call::Call;
use super::channel::{Asked, WORK, parts, result};
use super::copier::JvmCopier;
use super::ring::backend_of;
use crate::engine::{Channel, Engine, Finished, Job, Lane, Work};
use crate::ring::{Backend, Remote};

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn engine_open(call: Call, _: JClass, backend: i32) -> Option<Box<Engine>> {
    call.run(|_| Ok(Some(Box::new(Engine::open(backend_of(backend))?))))
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn engine_is_portable(call: Call, _: JClass, engine: &Engine) -> bool {
    call.run(|_| Ok(engine.ring().backend() == Backend::Portable))
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn engine_fallback_cause(call: Call, _: JClass, engine: &Engine) -> jstring {
    call.run(|call| {
        let cause = engine.ring().fallback_cause();
        cause.map_or(Ok(ptr::null_mut()), |cause| call.string(cause.message()))
    })
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn engine_remote(call: Call, _: JClass, engine: &Engine) -> Option<Box<Arc<Remote>>> {
    call.run(|_| Ok(Some(Box::new(engine.ring().remote().clone()))))
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn engine_widths(call: Call, _: JClass, engine: &Engine) -> jlongArray {
    call.run(|call| call.longs(&Lane::ALL.map(|lane| lane.width(engine.ring().backend()) as i64)))
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn engine_start(
    call: Call,
    _: JClass,
    engine: &mut Engine,
    id: u32,
    channel: &Arc<Channel>,
    work: u32,
    offset: i64,
    memory: i64,
    start: i64,
    length: i64,
    list: JLongArray,
) {
    call.run(|call| {
        let work = match WORK[work as usize] {
            Asked::Sync(scope) => Work::Sync(scope),
            Asked::Transfer(direction) => {
                let parts = parts(call, [memory, start, length], &list)?;
                // SAFETY: Java passes parts of buffers that it keeps valid until the task has ended.
                Work::Transfer(unsafe { Job::new(id as usize, direction, parts, offset) })
            }
        };
        engine.start(id as usize, channel.clone(), work);
        Ok(())
    })
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn engine_cancel(call: Call, _: JClass, engine: &mut Engine, id: u32) {
    call.run(|_| engine.cancel(id as usize))
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn engine_turn<'local>(
    call: Call<'local>,
    _: JClass,
    engine: &mut Engine,
    patient: bool,
    arrays: JObject<'local>,
    events: *mut [i64; 2],
) -> usize {
    call.run(|call| {
        let mut copier = JvmCopier { call, arrays: &arrays, by_id: true };
        let mut count = 0;
        for Finished { id, outcome } in engine.turn(patient, &mut copier)? {
            // SAFETY: Java passes room for an event from every task that it can have started.
            unsafe { events.add(count).write_unaligned([id as i64, result(outcome)]) };
            count += 1;
        }
        Ok(count)
    })
}
