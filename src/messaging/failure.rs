//! Why a request or a session came to nothing.

use std::fmt;
use std::sync::Arc;

/// What kind of thing went wrong. Java's `MessagingException.Reason` is in the same order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    /// No connection could be made.
    Unreachable,
    /// The server turned the session down.
    Rejected,
    /// The connection broke, or the peer fell silent.
    Lost,
    /// One side sent what the protocol does not allow.
    Protocol,
    /// A deadline passed.
    TimedOut,
    /// The request was cancelled.
    Cancelled,
    /// The receiver has no room for a message of that size.
    TooLarge,
    /// The server answered with an error.
    Failed,
    /// The session was closed first.
    Closed,
}

/// A [`Reason`] and a message that names the cause. All of a session's requests can share one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure(Arc<(Reason, String)>);

impl Failure {
    /// A failure of any kind.
    #[cold]
    pub fn new(reason: Reason, message: impl fmt::Display) -> Failure {
        Failure(Arc::new((reason, message.to_string())))
    }

    /// Its kind.
    pub fn reason(&self) -> Reason {
        self.0.0
    }

    /// Its cause, in words.
    pub fn message(&self) -> &str {
        &self.0.1
    }
}

/// A [`Failure`] for the given [`Reason`], with a formatted message.
macro_rules! failure {
    ($reason:ident, $($message:tt)+) => {
        $crate::messaging::Failure::new(
            $crate::messaging::Reason::$reason,
            format_args!($($message)+),
        )
    };
}
pub(super) use failure;
