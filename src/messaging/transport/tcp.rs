//! TCP, on sockets that do not block.
//!
//! The ring only says when to try. So the kernel never has a message's memory between calls, and an
//! idle connection has no buffer.

use std::io;
use std::net::{Shutdown, SocketAddr};
use std::os::fd::AsFd;

use socket2::{Domain, Socket, Type};

use super::{Link, Listener, Received, Source, Subscriber};
use crate::error::{Error, Kind, Result};
use crate::ring::Ring;
use crate::sys::{Errno, Span, socket};

/// A socket, and what it is for.
pub(super) struct Tcp<Role> {
    socket: Socket,
    subscriber: Subscriber,
    role: Role,
}

pub(super) struct Connected {
    peer: SocketAddr,
    /// A call is worth trying.
    readable: bool,
    writable: bool,
    hung_up: bool,
}

pub(super) struct Listening(SocketAddr);

pub(super) type Connection = Tcp<Connected>;
pub(super) type Acceptor = Tcp<Listening>;

impl<Role: Send> Source for Tcp<Role> {
    fn subscribe(&mut self, ring: &mut Ring, key: u32) -> Result<()> {
        self.subscriber.subscribe(ring, self.socket.as_fd(), key)
    }

    fn unsubscribe(&mut self, ring: &mut Ring) {
        self.subscriber.unsubscribe(ring);
    }
}

impl Connection {
    pub fn dial(peer: SocketAddr) -> Result<Connection> {
        let connection = Connection::new(open(peer).map_err(failed)?, peer).map_err(failed)?;
        match connection.socket.connect(&peer.into()).map_err(Errno::from) {
            Ok(()) | Err(Errno::EINPROGRESS | Errno::EINTR) => Ok(connection),
            Err(errno) => Err(failed(errno)),
        }
    }

    fn new(socket: Socket, peer: SocketAddr) -> io::Result<Connection> {
        socket.set_nonblocking(true)?;
        // A turn's messages are gathered here, so the kernel has nothing to wait for.
        socket.set_tcp_nodelay(true)?;
        let role = Connected { peer, readable: false, writable: true, hung_up: false };
        Ok(Tcp { socket, subscriber: Subscriber::default(), role })
    }
}

impl Link for Connection {
    fn peer(&self) -> SocketAddr {
        self.role.peer
    }

    fn signal(&mut self, hung_up: bool) {
        (self.role.readable, self.role.writable) = (true, true);
        self.role.hung_up |= hung_up;
    }

    fn is_connected(&mut self) -> Result<bool> {
        match self.socket.take_error() {
            Ok(None) => Ok(self.socket.peer_addr().is_ok()),
            Ok(Some(error)) | Err(error) => Err(failed(error)),
        }
    }

    unsafe fn send(&mut self, parts: &[Span]) -> Result<usize> {
        if !self.role.writable {
            return Ok(0);
        }
        // SAFETY: the caller's duty.
        match unsafe { socket::send(self.socket.as_fd(), parts) } {
            Err(Errno::EAGAIN) => {
                self.role.writable = false;
                Ok(0)
            }
            sent => sent.map_err(failed),
        }
    }

    unsafe fn receive(&mut self, parts: &[Span]) -> Result<Received> {
        if !self.role.readable {
            return Ok(Received::Nothing);
        }
        // SAFETY: the caller's duty.
        match unsafe { socket::receive(self.socket.as_fd(), parts) } {
            Ok(0) => Ok(Received::End),
            Ok(count) => {
                // A short read has emptied the socket, but leaves its end unseen.
                let room: usize = parts.iter().map(|part| part.length).sum();
                self.role.readable = count == room || self.role.hung_up;
                Ok(Received::Bytes(count))
            }
            Err(Errno::EAGAIN) => {
                (self.role.readable, self.role.hung_up) = (false, false);
                Ok(Received::Nothing)
            }
            Err(errno) => Err(failed(errno)),
        }
    }

    fn finish(&mut self) -> Result<()> {
        self.socket.shutdown(Shutdown::Write).map_err(failed)
    }
}

impl Acceptor {
    pub fn bind(address: SocketAddr) -> Result<Acceptor> {
        let bind = || -> io::Result<Acceptor> {
            let socket = open(address)?;
            if address.is_ipv6() {
                socket.set_only_v6(true)?;
            }
            // A restarted server need not wait for its old connections to time out.
            socket.set_reuse_address(true)?;
            socket.set_nonblocking(true)?;
            socket.bind(&address.into())?;
            // The system cuts this to its own limit.
            socket.listen(i32::MAX)?;
            let bound = socket.local_addr()?.as_socket().unwrap_or(address);
            Ok(Tcp { socket, subscriber: Subscriber::default(), role: Listening(bound) })
        };
        bind().map_err(|error| Error::os(error.into(), &format!("cannot listen on {address}")))
    }
}

impl Listener for Acceptor {
    fn address(&self) -> SocketAddr {
        self.role.0
    }

    fn accept(&mut self) -> Result<Option<Box<dyn Link>>> {
        loop {
            let accepted = self.socket.accept().and_then(|(socket, peer)| {
                Connection::new(socket, peer.as_socket().expect("the peer has an IP address"))
            });
            match accepted.map_err(Errno::from) {
                Ok(connection) => return Ok(Some(Box::new(connection))),
                Err(Errno::EAGAIN) => return Ok(None),
                // Linux passes on what has already gone wrong with the new connection.
                Err(Errno::EINTR | Errno::ECONNABORTED | Errno::EPROTO | Errno::ENETDOWN) => {}
                Err(Errno::ENETUNREACH | Errno::EHOSTDOWN | Errno::EHOSTUNREACH) => {}
                Err(errno) => return Err(failed(errno)),
            }
        }
    }
}

fn open(address: SocketAddr) -> io::Result<Socket> {
    Socket::new(Domain::for_address(address), Type::STREAM, None)
}

fn failed(error: impl Into<Errno>) -> Error {
    let errno = error.into();
    Error::new(Kind::Os { errno, file: None }, errno)
}
