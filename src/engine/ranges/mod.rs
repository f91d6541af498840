//! Batches of ranges, read into bounded memory.
//!
//! The planner turns a batch's ranges into windows: aligned, merged stretches of a file. A
//! [`Reader`] gives windows memory in order of need, and hands out the reads that fill them. It does
//! no I/O itself: its caller starts each [`Action`], and reports back.

mod action;
mod batch;
mod plan;
mod reader;
mod schedule;
mod space;
mod waiters;

pub use action::{Action, Read};
pub use batch::{Answer, Batch, Want};
pub use plan::{Range, Source};
pub use reader::Reader;
