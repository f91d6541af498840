//! Message pools, and all the ways of sending a message.

use std::sync::Arc;

use jni::jni_mangle;
use jni::objects::{JByteArray, JClass, JString};
use jni::sys::jbyteArray;

use super::call::Call;
use super::event_loop::Loop;
use super::ring::timeout_of;
use crate::memory::Pool;
use crate::messaging::{MessageId, Outgoing, PoolId, SessionId};

const RESPOND: i64 = -1;
const RELEASE: i64 = -2;
const TOO_LATE: i64 = -2;

/// Reads what `Bridge.outgoing` packs.
#[inline]
fn outgoing_of(packed: u64) -> Outgoing {
    Outgoing {
        message: MessageId(packed as u32 >> 1),
        swapped: packed & 1 != 0,
        length: (packed >> 32) as u32,
    }
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn messages_add(
    call: Call,
    _: JClass,
    it: &mut Loop,
    input: &Arc<Pool>,
    input_bytes: u32,
    output: &Arc<Pool>,
    output_bytes: u32,
    count: u32,
) -> u64 {
    let halves = [(input, input_bytes), (output, output_bytes)];
    call.run(|_| {
        let halves = halves.map(|(pool, bytes)| (pool.clone(), bytes as usize));
        Ok(it.inner.add_pool(halves, count as usize)?.0.into())
    })
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn messages_close(call: Call, _: JClass, it: &mut Loop, pool: u32) {
    call.act(|| it.inner.close_pool(PoolId(pool)))
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn messages_available(call: Call, _: JClass, it: &Loop, pool: u32) -> usize {
    call.run(|_| Ok(it.inner.available(PoolId(pool))))
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn message_acquire(call: Call, _: JClass, it: &mut Loop, pool: u32) -> i64 {
    call.run(|_| Ok(it.inner.acquire(PoolId(pool)).map_or(-1, |message| message.index().into())))
}

/// Carries out commands of three words each: a session or a `Bridge.COMMAND_*`, an outgoing
/// message, and a timeout.
#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn messages_command(
    call: Call,
    _: JClass,
    it: &mut Loop,
    commands: *const [i64; 3],
    count: u32,
) {
    call.act(|| {
        for number in 0..count as usize {
            // SAFETY: Java passes a buffer of its own that has so many commands.
            let [command, outgoing, timeout_ns] = unsafe { commands.add(number).read_unaligned() };
            let outgoing = outgoing_of(outgoing as u64);
            match command {
                RESPOND => it.inner.respond(outgoing),
                RELEASE => it
                    .inner
                    .release(outgoing.message, "the server released the request without an answer"),
                session if timeout_ns == TOO_LATE => {
                    it.inner.turn_away(SessionId(session as u32), outgoing.message)
                }
                session => {
                    it.inner.request(SessionId(session as u32), outgoing, timeout_of(timeout_ns))
                }
            }
        }
    })
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn message_fail(call: Call, _: JClass, it: &mut Loop, message: u32, reason: JString) {
    call.run(|call| call.text(&reason).map(|reason| it.inner.release(MessageId(message), &reason)))
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn message_send(call: Call, _: JClass, it: &mut Loop, session: u32, outgoing: u64) -> bool {
    call.run(|_| it.inner.send(SessionId(session), outgoing_of(outgoing)))
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn message_cancel(call: Call, _: JClass, it: &mut Loop, message: u32) -> bool {
    call.run(|_| Ok(it.inner.cancel(MessageId(message))))
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn call_start(
    call: Call,
    _: JClass,
    it: &mut Loop,
    session: u32,
    request: JByteArray,
    timeout_ns: i64,
) -> i64 {
    call.run(|call| {
        let request = call.jvm(|env| env.convert_byte_array(&request))?;
        let message = it.inner.call(SessionId(session), request, timeout_of(timeout_ns))?;
        Ok(message.0.into())
    })
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn call_finish(
    call: Call,
    _: JClass,
    it: &mut Loop,
    message: u32,
    answered: bool,
) -> jbyteArray {
    call.run(|call| {
        let response = it.inner.finish_call(MessageId(message));
        if !answered {
            return Ok(std::ptr::null_mut());
        }
        call.jvm(|env| Ok(env.byte_array_from_slice(&response)?.into_raw()))
    })
}
