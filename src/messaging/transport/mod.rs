//! What a session needs from a network: an ordered stream of bytes that never blocks.

mod tcp;

use std::net::SocketAddr;

use crate::error::Result;
use crate::ring::Ring;
use crate::sys::Span;

/// A kind of network, as a URI's scheme names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transport {
    /// `tcp://`
    Tcp,
}

impl Transport {
    /// Starts to connect.
    pub(super) fn dial(self, address: SocketAddr) -> Result<Box<dyn Link>> {
        match self {
            Transport::Tcp => Ok(Box::new(tcp::Connection::dial(address)?)),
        }
    }

    pub(super) fn listen(self, address: SocketAddr) -> Result<Box<dyn Listener>> {
        match self {
            Transport::Tcp => Ok(Box::new(tcp::Acceptor::bind(address)?)),
        }
    }
}

/// What a ring can wait for. It must be unsubscribed before it is dropped, unless the ring goes too.
pub(super) trait Source: Send {
    /// Each of these two may be repeated.
    fn subscribe(&mut self, ring: &mut Ring, key: u32) -> Result<()>;

    fn unsubscribe(&mut self, ring: &mut Ring);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Received {
    Bytes(usize),
    /// Nothing until the next signal.
    Nothing,
    /// The peer has sent its last byte.
    End,
}

/// One connection.
pub(super) trait Link: Source {
    fn peer(&self) -> SocketAddr;

    /// Takes a signal from the ring.
    fn signal(&mut self, hung_up: bool);

    /// Whether a link that was dialled has connected.
    fn is_connected(&mut self) -> Result<bool>;

    /// Sends the start of `parts`, and gives the count. After a 0, a signal tells of more room.
    ///
    /// # Safety
    ///
    /// The parts must be readable.
    unsafe fn send(&mut self, parts: &[Span]) -> Result<usize>;

    /// Fills `parts` in turn.
    ///
    /// # Safety
    ///
    /// The parts must be writable.
    unsafe fn receive(&mut self, parts: &[Span]) -> Result<Received>;

    /// Has the peer find the end after what has been sent.
    fn finish(&mut self) -> Result<()>;
}

/// An address that takes connections.
pub(super) trait Listener: Source {
    fn address(&self) -> SocketAddr;

    /// The next connection. After `None`, a signal tells of more.
    fn accept(&mut self) -> Result<Option<Box<dyn Link>>>;
}
