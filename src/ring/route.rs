//! Decides who runs a chain. That waits until it is submitted, since its file may fail a sync and
//! its steps may be cancelled until then.

use std::time::Instant;

use super::driver::Driver;
use super::table::Table;
use super::{Op, Ticket};
use crate::sys::Direction;

pub(super) enum Route {
    /// It was a cached read, and has finished.
    Served,
    /// The driver has taken it on.
    Driver,
    /// It is for the ring's workers.
    Workers,
}

/// Routes a chain, which may be a lone request, among `batch` requests submitted together.
#[inline]
pub(super) fn route(
    chain: &[Ticket],
    batch: usize,
    table: &mut Table,
    driver: &mut dyn Driver,
) -> Route {
    // The kernel cannot hold back a step that is waiting its turn, but a worker can.
    let may_not_start = |(step, &ticket): (usize, &Ticket)| {
        let conditions = table.conditions(ticket);
        let too_late = |deadline| step > 0 || deadline <= Instant::now();
        conditions.stopped.is_some() || conditions.deadline.is_some_and(too_late)
    };
    if chain.iter().enumerate().any(may_not_start) {
        return Route::Workers;
    }
    if let &[ticket] = chain
        && let Op::Transfer(read) = table.op(ticket)
        && read.direction == Direction::Read
        && !(read.options.force_async || read.planned)
        && !driver.serves_cached_reads(&read.file, batch)
        && let Some(count) = read.perform_cached()
    {
        table.finish(ticket, count as i32);
        return Route::Served;
    }
    if driver.accept(chain, table) { Route::Driver } else { Route::Workers }
}
