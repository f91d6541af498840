//! Operating-system calls and capability probes, behind safe interfaces.

#[cfg(target_os = "linux")]
pub mod aio;
mod clock;
mod doorbell;
mod errno;
#[cfg(target_os = "linux")]
mod file_table;
pub mod fs;
mod limits;
mod mapping;
mod residency;
pub mod socket;
mod stack;
mod transfer;
#[cfg(rdma)]
pub mod verbs;

pub use clock::coarse_time;
pub use doorbell::Doorbell;
pub use errno::Errno;
#[cfg(target_os = "linux")]
pub use file_table::FileTable;
pub use limits::locked_memory_limit;
pub use mapping::{HUGE_PAGE, Mapping, page_size};
pub use residency::Residency;
pub use stack::is_deep_in_stack;
pub use transfer::{Direction, Manner, Span, transfer};
