//! Reads and writes of any buffer at any offset, for any thread.
//!
//! A [`Job`] cuts such a transfer into steps that the kernel accepts. A [`Channel`] runs one on the
//! calling thread if that thread can afford it. Otherwise an [`Engine`] runs it on a shared ring.

mod channel;
mod job;
mod lanes;
mod memory;
mod pacing;
pub mod ranges;
mod runner;
mod task;

pub use channel::{Channel, Patience};
pub use job::Job;
pub use lanes::Lane;
pub use memory::{Copier, Memory, Part};
pub use runner::{Engine, Finished};
pub use task::Work;
