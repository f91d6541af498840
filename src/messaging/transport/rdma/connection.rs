//! One connection, from finding its route to draining its queue pair.

use std::net::SocketAddr;
use std::os::fd::{AsRawFd, BorrowedFd, RawFd};
use std::time::Duration;
use std::{io, mem};

use mio::unix::SourceFd;
use mio::{Events, Interest, Poll, Token};

use super::packets::Packets;
use super::stream::Stream;
use super::{endpoint_for, failed, no_device_has, refuse_iwarp, verbs_failed};
use crate::error::{Error, Result};
use crate::messaging::transport::{Link, Received, Source, Subscriber};
use crate::ring::Ring;
use crate::sys::verbs::{Endpoint, News};
use crate::sys::{Errno, Span};

const MANAGER: Token = Token(0);
const COMPLETIONS: Token = Token(1);

enum State {
    /// Its device is not yet known.
    Resolving(Endpoint),
    Ready(Box<Stream>),
    Failed,
}

pub struct Connection {
    state: State,
    peer: SocketAddr,
    established: bool,
    warned: bool,
    /// What it reports once all that came before has been received.
    failure: Option<Error>,
    /// Joins its two descriptors, of which the second comes late, into one for the ring.
    poll: Poll,
    events: Events,
    subscriber: Subscriber,
}

impl Connection {
    pub fn dial(peer: SocketAddr) -> Result<Connection> {
        let mut endpoint = endpoint_for(peer)?;
        endpoint.resolve_address(peer).map_err(|errno| match errno {
            Errno::ENODEV | Errno::EADDRNOTAVAIL | Errno::ENETUNREACH => no_device_has(peer),
            errno => verbs_failed(errno),
        })?;
        Connection::new(endpoint, peer)
    }

    pub(super) fn accept(endpoint: Endpoint) -> Result<Connection> {
        let peer = endpoint.addresses()[1].ok_or_else(|| verbs_failed(Errno::EAFNOSUPPORT))?;
        let mut connection = Connection::new(endpoint, peer)?;
        connection.make_stream()?.connect(true).map_err(verbs_failed)?;
        Ok(connection)
    }

    fn new(endpoint: Endpoint, peer: SocketAddr) -> Result<Connection> {
        let poll = Poll::new().map_err(verbs_failed)?;
        watch(&poll, endpoint.descriptor(), MANAGER)?;
        Ok(Connection {
            state: State::Resolving(endpoint),
            peer,
            established: false,
            warned: false,
            failure: None,
            poll,
            events: Events::with_capacity(2),
            subscriber: Subscriber::default(),
        })
    }

    fn make_stream(&mut self) -> Result<&mut Endpoint> {
        if let State::Resolving(endpoint) = mem::replace(&mut self.state, State::Failed) {
            refuse_iwarp(&endpoint)?;
            let packets = Packets::new(endpoint)?;
            watch(&self.poll, packets.queue_pair.descriptor(), COMPLETIONS)?;
            self.state = State::Ready(Box::new(Stream::new(packets)));
        }
        self.endpoint()
    }

    fn endpoint(&mut self) -> Result<&mut Endpoint> {
        match &mut self.state {
            State::Resolving(endpoint) => Ok(endpoint),
            State::Ready(stream) => Ok(stream.packets.queue_pair.endpoint()),
            State::Failed => Err(verbs_failed(Errno::ENOTCONN)),
        }
    }

    fn stream(&mut self) -> Option<&mut Stream> {
        match &mut self.state {
            State::Ready(stream) => Some(stream),
            _ => None,
        }
    }

    fn catch_up(&mut self) -> Result<()> {
        while let Err(error) = self.poll.poll(&mut self.events, Some(Duration::ZERO)) {
            if error.kind() != io::ErrorKind::Interrupted {
                return Err(verbs_failed(error));
            }
        }
        let ready = |token| self.events.iter().any(|event| event.token() == token);
        let (has_news, has_completions) = (ready(MANAGER), ready(COMPLETIONS));
        let news = if has_news { self.follow_news() } else { Ok(()) };
        // What the peer sent before it hung up still counts.
        if let Some(stream) = self.stream() {
            if has_completions {
                stream.packets.queue_pair.listen_again().map_err(verbs_failed)?;
            }
            news.and(stream.poll())
        } else {
            news
        }
    }

    fn follow_news(&mut self) -> Result<()> {
        while let Some(news) = self.endpoint()?.news().map_err(verbs_failed)? {
            match news {
                News::AddressResolved => {
                    self.make_stream()?.resolve_route().map_err(verbs_failed)?
                }
                News::RouteResolved => self.endpoint()?.connect(false).map_err(verbs_failed)?,
                News::Established => self.established = true,
                News::Request(_) => {}
                News::NoAddress => return Err(no_device_has(self.peer)),
                News::Rejected => return Err(failed(Errno::ECONNREFUSED, Errno::ECONNREFUSED)),
                News::Disconnected => {
                    return Err(failed(Errno::ECONNRESET, "the peer has disconnected"));
                }
                News::Failed(cause) => return Err(failed(Errno::ECONNABORTED, cause)),
            }
        }
        Ok(())
    }

    /// Hands the device what is ready, and gives any failure so far.
    fn post(&mut self) -> Result<()> {
        if self.failure.is_none() && self.established {
            self.failure = self.stream().and_then(|stream| stream.post().err());
        }
        self.failure.clone().map_or(Ok(()), Err)
    }
}

impl Source for Connection {
    fn subscribe(&mut self, ring: &mut Ring, key: u32) -> Result<()> {
        // SAFETY: the descriptor is open for as long as the poll lives.
        self.subscriber.subscribe(
            ring,
            unsafe { BorrowedFd::borrow_raw(self.poll.as_raw_fd()) },
            key,
        )
    }

    fn unsubscribe(&mut self, ring: &mut Ring) {
        self.subscriber.unsubscribe(ring);
    }
}

impl Link for Connection {
    fn peer(&self) -> SocketAddr {
        self.peer
    }

    // Nothing else polls, so the session hears of every change.
    fn signal(&mut self, _hung_up: bool) {
        if self.failure.is_none() {
            self.failure = self.catch_up().err();
            let _ = self.post();
        }
    }

    fn is_connected(&mut self) -> Result<bool> {
        if self.established { Ok(true) } else { self.post().map(|()| false) }
    }

    unsafe fn send(&mut self, parts: &[Span]) -> Result<usize> {
        // SAFETY: the caller's duty.
        let count = self.stream().map_or(0, |stream| unsafe { stream.send(parts) });
        // A write may have been delivered just before a failure, and have an answer.
        self.post().map(|()| count).or_else(|error| if count > 0 { Ok(count) } else { Err(error) })
    }

    unsafe fn receive(&mut self, parts: &[Span]) -> Result<Received> {
        // SAFETY: the caller's duty.
        match self.stream().map_or(Received::Nothing, |stream| unsafe { stream.receive(parts) }) {
            Received::Nothing => self.post().map(|()| Received::Nothing),
            received => Ok(received),
        }
    }

    fn finish(&mut self) -> Result<()> {
        self.stream().into_iter().for_each(Stream::finish);
        // A peer that has had all it needs may be gone already.
        let _ = self.post();
        Ok(())
    }

    fn is_reading_message(&self) -> bool {
        matches!(&self.state, State::Ready(stream) if stream.is_writing())
    }

    fn is_filling_message(&self) -> bool {
        matches!(&self.state, State::Ready(stream) if stream.has_window_open())
    }

    fn let_go(&mut self) {
        if self.is_reading_message() || self.is_filling_message() {
            self.stream().into_iter().for_each(Stream::stop);
            self.failure.get_or_insert_with(|| verbs_failed(Errno::ECONNABORTED));
        }
    }

    fn is_spent(&mut self) -> bool {
        self.signal(false);
        self.failure.is_some() || self.stream().is_none_or(|stream| stream.is_idle())
    }

    fn take_warning(&mut self) -> Option<String> {
        let warning = self.stream()?.warning.take();
        warning.filter(|_| !mem::replace(&mut self.warned, true))
    }
}

fn watch(poll: &Poll, descriptor: RawFd, token: Token) -> Result<()> {
    poll.registry()
        .register(&mut SourceFd(&descriptor), token, Interest::READABLE)
        .map_err(verbs_failed)
}
