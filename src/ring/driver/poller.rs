//! The portable driver's wait, once it has descriptors to watch beside its doorbell.

use std::io;
use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::time::Duration;

use mio::unix::SourceFd;
use mio::{Events, Interest, Poll, Token};

use crate::ring::Signal;
use crate::sys::Doorbell;

const DOORBELL: Token = Token(usize::MAX);

pub(super) struct Poller {
    poll: Poll,
    events: Events,
}

impl Poller {
    pub fn new(doorbell: &Doorbell) -> io::Result<Poller> {
        let poll = Poll::new()?;
        let bell = doorbell.as_fd().as_raw_fd();
        poll.registry().register(&mut SourceFd(&bell), DOORBELL, Interest::READABLE)?;
        Ok(Poller { poll, events: Events::with_capacity(1024) })
    }

    pub fn add(&self, descriptor: RawFd, key: u32) -> io::Result<()> {
        let interest = Interest::READABLE | Interest::WRITABLE;
        self.poll.registry().register(&mut SourceFd(&descriptor), Token(key as usize), interest)
    }

    pub fn remove(&self, descriptor: RawFd) -> io::Result<()> {
        self.poll.registry().deregister(&mut SourceFd(&descriptor))
    }

    /// Tells whether the doorbell rang. The timeout is rounded up to a millisecond.
    pub fn wait(
        &mut self,
        timeout: Option<Duration>,
        signals: &mut Vec<Signal>,
    ) -> io::Result<bool> {
        match self.poll.poll(&mut self.events, timeout) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => return Ok(false),
            outcome => outcome?,
        }
        let mut rang = false;
        for event in &self.events {
            match event.token() {
                DOORBELL => rang = true,
                Token(key) => signals.push(Signal {
                    key: key as u32,
                    hung_up: event.is_read_closed() || event.is_error(),
                }),
            }
        }
        Ok(rang)
    }
}
