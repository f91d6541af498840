//! What a loop tells its owner.

use super::{Failure, MessageId, PortalId, SessionId};

/// Something that happened. An event with a message hands that to the owner, unless it is
/// [`Event::Cancelled`]. A number is the length of what the message received.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    /// A request came.
    Request(SessionId, MessageId, u32),
    /// The response to a request came.
    Response(SessionId, MessageId, u32),
    /// A one-way message came.
    OneWay(SessionId, MessageId, u32),
    /// A request has ended without a response, or a one-way message was never sent.
    Failed(SessionId, MessageId, Failure),
    /// The client no longer wants the answer to a request, which may have had one since.
    Cancelled(SessionId, MessageId),
    /// A session that had run out of credit has some again.
    Writable(SessionId),
    /// A portal has a new connection.
    Arrived(SessionId, PortalId),
    /// That connection's client has named its URI, and waits to be accepted.
    Offered(SessionId, Box<str>),
    /// The server has accepted a client's session.
    Established(SessionId),
    /// A session's last event. Its id stays taken until it is forgotten.
    Closed(SessionId, Option<Failure>),
    /// A portal cannot take connections for now.
    PortalFailed(PortalId, Failure),
    /// A portal's last event.
    PortalClosed(PortalId),
    /// A session works, but is slower than it could be.
    Warning(Box<str>),
}
