//! One wait for a ring's requests, and for descriptors that its owner uses without blocking.
//!
//! It is epoll or kqueue on both drivers, with io_uring's own descriptor among the rest. io_uring's
//! multishot polls cost a small message 7% more.

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, RawFd};
use std::time::Duration;

use mio::unix::SourceFd;
use mio::{Events, Interest, Poll, Token};

use crate::error::{Error, Result};
use crate::sys::Doorbell;

const DOORBELL: Token = Token(usize::MAX);
const COMPLETIONS: Token = Token(usize::MAX - 1);

/// A subscribed descriptor may have become readable or writable.
///
/// It comes once for each change, so the owner goes on until a call falls short.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Signal {
    /// The key that the descriptor was subscribed under.
    pub key: u32,
    /// The peer has left or the connection has failed, which a short read does not show.
    pub hung_up: bool,
}

/// A descriptor's place in a ring, which should be given up before the descriptor is closed.
#[derive(Debug)]
#[must_use]
pub struct Subscription(RawFd);

pub(super) struct Sockets {
    poll: Poll,
    events: Events,
    /// Those that the owner has yet to take.
    pub signals: Vec<Signal>,
}

impl Sockets {
    /// The wait also ends at the doorbell, and when `completions` becomes readable.
    pub fn new(doorbell: &Doorbell, completions: Option<BorrowedFd>) -> Result<Sockets> {
        let poll = Poll::new().map_err(failed)?;
        for (descriptor, token) in [(Some(doorbell.as_fd()), DOORBELL), (completions, COMPLETIONS)]
        {
            if let Some(descriptor) = descriptor {
                let source = &mut SourceFd(&descriptor.as_raw_fd());
                poll.registry().register(source, token, Interest::READABLE).map_err(failed)?;
            }
        }
        Ok(Sockets { poll, events: Events::with_capacity(1024), signals: Vec::new() })
    }

    pub fn subscribe(&self, descriptor: BorrowedFd, key: u32) -> Result<Subscription> {
        let (descriptor, both) = (descriptor.as_raw_fd(), Interest::READABLE | Interest::WRITABLE);
        let registry = self.poll.registry();
        registry.register(&mut SourceFd(&descriptor), Token(key as usize), both).map_err(failed)?;
        Ok(Subscription(descriptor))
    }

    pub fn unsubscribe(&self, subscription: Subscription) {
        // This fails only if the descriptor has been closed, which ends a subscription too.
        let _ = self.poll.registry().deregister(&mut SourceFd(&subscription.0));
    }

    /// Gathers signals. The timeout is rounded up to a millisecond.
    #[inline]
    pub fn wait(&mut self, timeout: Option<Duration>, doorbell: &Doorbell) -> Result<()> {
        match self.poll.poll(&mut self.events, timeout) {
            // io_uring interrupts the wait to finish a request on this thread.
            Err(error) if error.kind() == io::ErrorKind::Interrupted => return Ok(()),
            outcome => outcome.map_err(failed)?,
        }
        for event in &self.events {
            match event.token() {
                DOORBELL => doorbell.silence(),
                COMPLETIONS => {}
                Token(key) => self.signals.push(Signal {
                    key: key as u32,
                    hung_up: event.is_read_closed() || event.is_error(),
                }),
            }
        }
        Ok(())
    }
}

fn failed(error: io::Error) -> Error {
    Error::os(error.into(), "cannot watch sockets")
}
