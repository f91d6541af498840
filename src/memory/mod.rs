//! Aligned buffers carved from mapped slabs, and the budget that they count against.

mod budget;
mod free_list;
mod locator;
mod pool;
mod scratch;

pub use budget::Budget;
pub use locator::Locator;
pub use pool::{Hold, MAX_BUFFER_BYTES, MAX_BUFFERS, Pool};
pub use scratch::Scratch;
