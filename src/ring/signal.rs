//! News of descriptors, such as sockets, whose owner reads and writes them without blocking.

use std::os::fd::RawFd;

/// A subscribed descriptor may have become readable or writable.
///
/// It comes once for each change, so the owner goes on until a call falls short. It may also come
/// for no reason, and after its subscription has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Signal {
    /// The key that the descriptor was subscribed under.
    pub key: u32,
    /// The peer has left or the connection has failed, which a short read does not show.
    pub hung_up: bool,
}

/// A descriptor's place in a ring, which must be given up before the descriptor is closed.
#[derive(Debug)]
#[must_use]
pub struct Subscription {
    pub(super) descriptor: RawFd,
}
