//! The single-owner ring, its table of requests in flight, and its two drivers.
//!
//! A request is prepared, submitted, finished and reaped, in that order. Reads and writes go to
//! the driver. What io_uring could only pass to a blocking thread goes to the ring's own workers
//! instead, on both drivers: `docs/architecture.md` says why.

mod config;
mod driver;
mod notifier;
mod op;
mod owner;
mod remote;
mod route;
mod sockets;
mod table;
mod task_queue;
mod transfer;
mod workers;

pub use config::{Backend, Config, Owner};
pub use driver::Feature;
pub use notifier::Notifier;
pub use op::{Blocking, Op, Opened};
pub use owner::Ring;
pub use remote::{Counters, Remote, Wake};
pub use sockets::{Signal, Subscription};
pub use table::{Completion, MAX_REQUESTS, Ticket};
pub use transfer::{Few, MAX_SPANS, Transfer, TransferOptions};
