//! Aligned buffers carved from mapped slabs, and the budget that they count against.

mod budget;
mod chunk;
mod free_list;
mod locator;
mod pool;
mod region;
mod scratch;

pub use budget::{Budget, Charge};
pub use chunk::Chunk;
pub use locator::Locator;
pub use pool::{Hold, Pool};
pub use region::Region;
pub use scratch::Scratch;
