//! What a session needs from a network: an ordered stream of bytes that never blocks.

#[cfg_attr(not(rdma), path = "no_rdma.rs")]
mod rdma;
mod tcp;

use std::net::SocketAddr;
use std::os::fd::BorrowedFd;
use std::thread;
use std::time::{Duration, Instant};

#[cfg(rdma)]
pub use self::rdma::Counts;
pub use self::rdma::devices as rdma_devices;
pub(super) use self::rdma::forget_pool;
use crate::error::Result;
use crate::ring::{Ring, Subscription};
use crate::sys::Span;

/// From this size on, the rest of a body is received straight into its message.
pub(super) const LARGE_BYTES: usize = 16 << 10;

/// A kind of network, as a URI's scheme names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transport {
    /// `tcp://`
    Tcp,
    /// `rdma://`
    Rdma,
}

impl Transport {
    /// Starts to connect.
    pub(super) fn dial(self, address: SocketAddr) -> Result<Box<dyn Link>> {
        match self {
            Transport::Tcp => Ok(Box::new(tcp::Connection::dial(address)?)),
            Transport::Rdma => rdma::dial(address),
        }
    }

    pub(super) fn listen(self, address: SocketAddr) -> Result<Box<dyn Listener>> {
        match self {
            Transport::Tcp => Ok(Box::new(tcp::Acceptor::bind(address)?)),
            Transport::Rdma => rdma::listen(address),
        }
    }
}

/// What a ring can wait for. It must be unsubscribed before it is dropped, unless the ring goes too.
pub(super) trait Source: Send {
    /// Each of these two may be repeated.
    fn subscribe(&mut self, ring: &mut Ring, key: u32) -> Result<()>;

    fn unsubscribe(&mut self, ring: &mut Ring);
}

/// A [`Source`]'s place in a ring, if it has one.
#[derive(Default)]
struct Subscriber(Option<Subscription>);

impl Subscriber {
    fn subscribe(&mut self, ring: &mut Ring, descriptor: BorrowedFd, key: u32) -> Result<()> {
        if self.0.is_none() {
            self.0 = Some(ring.subscribe(descriptor, key)?);
        }
        Ok(())
    }

    fn unsubscribe(&mut self, ring: &mut Ring) {
        if let Some(subscription) = self.0.take() {
            ring.unsubscribe(subscription);
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Received {
    /// So many, which may be none. There may be more.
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
    /// The parts must be readable, and stay so while [`Link::is_reading_message`].
    unsafe fn send(&mut self, parts: &[Span]) -> Result<usize>;

    /// Fills `parts` in turn.
    ///
    /// # Safety
    ///
    /// The parts must be writable, and stay so while [`Link::is_filling_message`].
    unsafe fn receive(&mut self, parts: &[Span]) -> Result<Received>;

    /// Has the peer find the end after what has been sent.
    fn finish(&mut self) -> Result<()>;

    /// Whether a device has the first part of the last send, until a later one counts it.
    fn is_reading_message(&self) -> bool {
        false
    }

    /// Whether a device has the first part of the last receive, until a later one counts it.
    fn is_filling_message(&self) -> bool {
        false
    }

    /// Makes both of those false, and breaks the connection if that is what it takes.
    fn let_go(&mut self) {}

    /// Whether dropping it would lose nothing that has been sent.
    fn is_spent(&mut self) -> bool {
        true
    }

    /// Why it is slower than it could be, once.
    fn take_warning(&mut self) -> Option<String> {
        None
    }
}

/// Drops links that no loop will look at again, after a brief wait for their last words to leave.
pub(super) fn see_off(mut links: Vec<Box<dyn Link>>) {
    let end = Instant::now() + Duration::from_secs(1);
    loop {
        links.retain_mut(|link| !link.is_spent());
        if links.is_empty() || Instant::now() >= end {
            return;
        }
        thread::sleep(Duration::from_micros(200));
    }
}

/// An address that takes connections.
pub(super) trait Listener: Source {
    fn address(&self) -> SocketAddr;

    /// The next connection. After `None`, a signal tells of more.
    fn accept(&mut self) -> Result<Option<Box<dyn Link>>>;
}
