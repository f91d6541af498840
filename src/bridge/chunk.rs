//! A stream's buffers.

use jni::jni_mangle;
use jni::objects::JClass;
use jni::sys::jobject;

use super::call::Call;
use super::pool::shared_budget;
use crate::error::refuse;
use crate::memory::{Charge, Scratch};

pub struct Chunk {
    scratch: Scratch,
    length: usize,
    _charge: Charge,
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn chunk_create(call: Call, _: JClass, length: usize, budget: usize) -> Option<Box<Chunk>> {
    call.run(|_| {
        let charge =
            shared_budget(budget).charge(Scratch::size_for(length), "a stream's buffer")?;
        match Scratch::new(length) {
            Ok(scratch) => Ok(Some(Box::new(Chunk { scratch, length, _charge: charge }))),
            Err(errno) => {
                refuse!(OutOfMemory, "cannot map a stream's buffer of {length} bytes: {errno}")
            }
        }
    })
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn chunk_view(call: Call, _: JClass, chunk: &Chunk) -> jobject {
    // SAFETY: Java keeps the view to itself, and never uses it after freeing the chunk.
    call.run(|call| unsafe { call.view(chunk.scratch.address(), chunk.length) })
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn chunk_free(call: Call, _: JClass, chunk: Box<Chunk>) {
    call.free(chunk)
}
