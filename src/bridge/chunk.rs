//! A stream's buffers.

use jni::jni_mangle;
use jni::objects::JClass;
use jni::sys::jobject;

use super::budget::shared_budget;
use super::call::Call;
use crate::memory::Chunk;

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn chunk_create(call: Call, _: JClass, length: usize, budget: usize) -> Option<Box<Chunk>> {
    call.run(|_| Ok(Chunk::if_affordable(length, shared_budget(budget)).map(Box::new)))
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn chunk_view(call: Call, _: JClass, chunk: &Chunk) -> jobject {
    // SAFETY: Java keeps the view to itself, and never uses it after freeing the chunk.
    call.run(|call| unsafe { call.view(chunk.span().address, chunk.span().length) })
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn chunk_free(call: Call, _: JClass, chunk: Box<Chunk>) {
    call.free(chunk)
}
