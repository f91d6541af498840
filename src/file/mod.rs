//! Open files: who keeps them open, their rules for direct I/O, and what their syncs promise.

mod alignment;
mod cached;
mod descriptor;
mod durability;
mod handle;
mod open;
#[cfg(target_os = "linux")]
mod registrations;

pub use alignment::Alignment;
pub use descriptor::Descriptor;
pub use handle::File;
pub use open::{Creation, DirectIo, Opening, SyncScope};
