//! What other threads can do with a ring.

use std::sync::Arc;

use jni::jni_mangle;
use jni::objects::JClass;
use jni::sys::jlongArray;

use super::call::Call;
use crate::ring::{Counters, Remote, Ring, Wake};

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn remote(call: Call, _: JClass, ring: &Ring) -> Option<Box<Arc<Remote>>> {
    call.run(|_| Ok(Some(Box::new(ring.remote().clone()))))
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn remote_wake(call: Call, _: JClass, remote: &Arc<Remote>, by_interrupt: bool) {
    call.act(|| remote.wake(if by_interrupt { Wake::Interrupted } else { Wake::Asked }))
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn remote_counters(call: Call, _: JClass, remote: &Arc<Remote>) -> jlongArray {
    call.run(|call| {
        let Counters { submitted, completed, system_calls } = remote.counters();
        call.longs(&[submitted, completed, system_calls].map(|count| count as i64))
    })
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn remote_free(call: Call, _: JClass, remote: Box<Arc<Remote>>) {
    call.free(remote)
}
