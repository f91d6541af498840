//! An address that takes sessions, up to a limit.

use std::net::SocketAddr;
use std::sync::Arc;

use super::transport::Listener;
use super::{Options, Transport};
use crate::error::Result;

/// Names a portal within its loop, for good.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PortalId(pub u32);

/// Counts a session against its portal's limit, on whichever loop it is, until it is dropped.
pub(super) type Seat = Arc<()>;

/// A bound address, which any thread may make and hand to a loop.
pub struct Portal {
    pub(super) listener: Box<dyn Listener>,
    pub(super) options: Options,
    pub(super) max_sessions: usize,
    /// It has reported a failure, and has accepted nothing since.
    pub(super) failing: bool,
    seats: Seat,
}

impl Portal {
    /// Listens on `address` alone. Its sessions get `options`.
    pub fn bind(
        transport: Transport,
        address: SocketAddr,
        options: Options,
        max_sessions: usize,
    ) -> Result<Portal> {
        let listener = transport.listen(address)?;
        Ok(Portal { listener, options, max_sessions, failing: false, seats: Seat::default() })
    }

    /// Where it listens, with the port that the system chose if it was asked to.
    pub fn address(&self) -> SocketAddr {
        self.listener.address()
    }

    pub(super) fn take_seat(&self) -> Option<Seat> {
        (Arc::strong_count(&self.seats) <= self.max_sessions).then(|| self.seats.clone())
    }
}
