//! Registers a message pool with a device once, when a large payload first needs it.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock};

use super::cannot_pin;
use crate::error::Result;
use crate::memory::{Locator, Pool};
use crate::sys::Span;
use crate::sys::verbs::{Domain, Local, Registration};

/// Pinning a large pool takes long, so it is done outside the lock. A failure is kept too.
type Attempt = Arc<OnceLock<Result<Registration>>>;

/// By a pool's first address, and the device.
static REGISTERED: Mutex<BTreeMap<(usize, Domain), Attempt>> = Mutex::new(BTreeMap::new());

/// Gives `None` for memory that is in no pool. The registration lasts until its pool is forgotten.
pub(super) fn registered(
    span: Span,
    domain: Domain,
    locator: &mut Locator,
) -> Result<Option<Local>> {
    let Some(pool) = locator.pool_at(span.address) else { return Ok(None) };
    let range = pool.range();
    let attempt = REGISTERED.lock().unwrap().entry((range.start, domain)).or_default().clone();
    let registration = attempt.get_or_init(|| {
        let what = format!("a message pool's {} KiB", range.len().div_ceil(1024));
        Registration::new(domain, range, true).map_err(|errno| cannot_pin(errno, what))
    });
    registration
        .as_ref()
        .map(|registration| Some(Local::new(span, registration)))
        .map_err(Clone::clone)
}

/// Unpins a pool that no session is using.
pub fn forget_pool(pool: &Pool) {
    REGISTERED.lock().unwrap().retain(|&(start, _), _| start != pool.range().start);
}
