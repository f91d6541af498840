//! Operating-system calls and capability probes, behind safe interfaces.

mod errno;
mod mapping;

pub use errno::Errno;
pub use mapping::{Mapping, page_size};
