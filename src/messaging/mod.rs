//! Requests, responses and one-way messages between sessions, over any transport.
//!
//! An [`EventLoop`] never sleeps and never calls back. Its owner flushes it, waits on the ring,
//! has it receive, and then takes its [`Event`]s. `docs/wire-format.md` has the protocol.

mod aside;
mod event;
mod event_loop;
mod failure;
mod favourite;
pub mod frame;
mod messages;
mod options;
mod outbox;
pub mod parser;
mod portal;
mod session;
mod shared;
mod slots;
mod timers;
mod transport;
mod turn;

pub use event::Event;
pub use event_loop::EventLoop;
pub use failure::{Failure, Reason};
pub use messages::{Outgoing, PoolId};
pub use options::Options;
pub use portal::{Portal, PortalId};
pub use session::{Session, SessionId};
pub use slots::MessageId;
#[cfg(rdma)]
pub use transport::Counts;
pub use transport::{Transport, rdma_devices};
