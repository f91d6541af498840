//! Open files: who keeps them open, their rules for direct I/O, and what their syncs promise.

mod alignment;
mod cached;
mod descriptor;
mod durability;
mod edges;
mod handle;
mod open;
mod pages;
mod plan;
#[cfg(target_os = "linux")]
mod registrations;
mod turns;
mod writes;

pub use alignment::Alignment;
pub use descriptor::Descriptor;
pub use handle::File;
pub use open::{Creation, DirectIo, Opening, SyncScope};
pub use plan::{MAX_PIECE_BYTES, Piece, Remainder};
pub use turns::Turn;
