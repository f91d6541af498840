//! Buffer pools.

use std::cell::RefCell;
use std::sync::Arc;

use jni::jni_mangle;
use jni::objects::{JClass, JLongArray};
use jni::sys::jobject;

use super::budget::shared_budget;
use super::call::Call;
use crate::memory::{Locator, Pool};

thread_local! {
    static LOCATOR: RefCell<Locator> = RefCell::default();
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn pool_create(
    call: Call,
    _: JClass,
    size: i32,
    count: i32,
    budget: usize,
) -> Option<Box<Arc<Pool>>> {
    call.run(|_| {
        let budget = shared_budget(budget);
        Ok(Some(Box::new(Pool::new(size.into(), count.into(), budget)?)))
    })
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn pool_stride(call: Call, _: JClass, pool: &Arc<Pool>) -> i64 {
    call.run(|_| Ok(pool.stride() as i64))
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn pool_slab(call: Call, _: JClass, pool: &Arc<Pool>, first: u32, count: u32) -> jobject {
    call.run(|call| {
        let start = pool.range().start + first as usize * pool.stride();
        let length = count as usize * pool.stride();
        assert!(start + length <= pool.range().end, "the slab lies in the pool");
        // SAFETY: the range is mapped, and Java frees the pool once its slabs are unreachable.
        unsafe { call.view(start, length) }
    })
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn pool_acquire(call: Call, _: JClass, pool: &Arc<Pool>) -> i64 {
    call.run(|_| Ok(pool.acquire()?.map_or(-1, i64::from)))
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn pool_release(call: Call, _: JClass, pool: &Arc<Pool>, index: u32) {
    call.run(|_| pool.release(index))
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn pool_close(call: Call, _: JClass, pool: &Arc<Pool>) {
    call.act(|| pool.close())
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn pool_free(call: Call, _: JClass, pool: Box<Arc<Pool>>) {
    call.free(pool)
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn is_pooled(call: Call, _: JClass, address: usize) -> bool {
    call.run(|_| Ok(LOCATOR.with_borrow_mut(|locator| locator.pool_at(address)).is_some()))
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn is_any_pooled(call: Call, _: JClass, addresses: JLongArray) -> bool {
    call.run(|call| {
        let addresses = call.numbers(&addresses)?;
        Ok(LOCATOR.with_borrow_mut(|locator| {
            addresses.iter().any(|&address| locator.pool_at(address as usize).is_some())
        }))
    })
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn hold_pooled(call: Call, _: JClass, address: usize) -> Option<&'static Pool> {
    call.run(|_| {
        // SAFETY: Java keeps the buffer, and so its pool, alive until it has let go.
        let pool = LOCATOR.with_borrow_mut(|locator| unsafe { locator.borrow_pool_at(address) });
        pool.map(|pool| pool.claim(address).map(|_| pool)).transpose()
    })
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn let_go_pooled(call: Call, _: JClass, pool: &Pool, address: usize) -> bool {
    call.run(|_| Ok(pool.let_go(pool.index_of(address))))
}
