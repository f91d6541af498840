//! Operating-system calls and capability probes, behind safe interfaces.

mod doorbell;
mod errno;
pub mod fs;
mod mapping;
mod transfer;

pub use doorbell::Doorbell;
pub use errno::Errno;
pub use mapping::{Mapping, page_size};
pub use transfer::{Direction, Manner, Span, transfer};
