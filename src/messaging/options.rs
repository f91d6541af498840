//! The limits and times that one end of a session keeps to.

use std::time::Duration;

/// What one end of a session allows. Java's `SessionOptions` has the defaults and the ranges.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// How long the peer may be silent, or leave its socket unread.
    pub keep_alive: Option<Duration>,
    /// How long it may take to look the peer up, connect, and be accepted.
    pub handshake_timeout: Duration,
    /// How long a graceful close may take.
    pub close_timeout: Duration,
    /// The most messages of the peer's that this end has at once.
    pub credits: u32,
    /// The most memory that those may take up, and the most that waits to be sent.
    pub max_held_bytes: usize,
}
