//! The JVM's one budget.

use std::sync::OnceLock;

use jni::jni_mangle;
use jni::objects::JClass;

use super::call::Call;
use crate::memory::Budget;

static BUDGET: OnceLock<Budget> = OnceLock::new();

/// The first call fixes the limit for all.
pub(super) fn shared_budget(limit: usize) -> &'static Budget {
    BUDGET.get_or_init(|| Budget::new(limit))
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn budget_used(call: Call, _: JClass) -> usize {
    call.run(|_| Ok(BUDGET.get().map_or(0, Budget::used)))
}

#[jni_mangle("dev.ringbridge.internal.Bridge")]
pub fn budget_pools(call: Call, _: JClass) -> usize {
    call.run(|_| Ok(BUDGET.get().map_or(0, Budget::pools)))
}
