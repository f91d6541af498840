//! An event loop as the messaging tests drive it. `RINGBRIDGE_TEST_URI` picks the transport.

#![allow(dead_code, reason = "each test program uses a part")]

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ringbridge::memory::{Budget, Pool};
use ringbridge::messaging::{
    Event, EventLoop, Failure, MessageId, Options, Outgoing, PoolId, Portal, SessionId, Transport,
};
use ringbridge::ring::{Backend, Config, Owner, Ring};

pub const BACKENDS: [Option<Backend>; 2] = [None, Some(Backend::Portable)];
pub const OPTIONS: Options = Options {
    keep_alive: None,
    handshake_timeout: Duration::from_secs(60),
    close_timeout: Duration::from_secs(60),
    credits: 64,
    max_held_bytes: 1 << 30,
};
static AMPLE: Budget = Budget::new(usize::MAX);

pub fn place() -> (Transport, SocketAddr) {
    let uri = std::env::var("RINGBRIDGE_TEST_URI").unwrap_or("tcp://127.0.0.1:0".into());
    let (scheme, address) = uri.split_once("://").unwrap();
    (if scheme == "rdma" { Transport::Rdma } else { Transport::Tcp }, address.parse().unwrap())
}

pub fn pattern(length: usize) -> Vec<u8> {
    (0..length).map(|at| (at % 251 + at / 251 + length) as u8).collect()
}

/// A loop with one pool, which echoes what comes to its portals and notes all else.
pub struct Node {
    pub inner: EventLoop,
    pub ring: Ring,
    pub pool: PoolId,
    halves: [Arc<Pool>; 2],
    pub events: Vec<Event>,
    /// It leaves offers and requests in `events` too.
    pub passive: bool,
}

impl Node {
    pub fn new(backend: Option<Backend>, bytes: usize, count: usize) -> Node {
        let config = Config { depth: 8, max_workers: 1, backend, owner: Owner::Any };
        let mut inner = EventLoop::new(&AMPLE);
        let halves = [(); 2].map(|()| Pool::new(bytes as i64, count as i64, &AMPLE).unwrap());
        let pool = inner.add_pool(halves.clone().map(|half| (half, bytes)), count).unwrap();
        let ring = Ring::open(&config).unwrap();
        Node { inner, ring, pool, halves, events: Vec::new(), passive: false }
    }

    pub fn listen(&mut self, (transport, address): (Transport, SocketAddr)) -> SocketAddr {
        let portal = Portal::bind(transport, address, OPTIONS, 1000).unwrap();
        let address = portal.address();
        self.inner.listen(portal, &mut self.ring).unwrap();
        address
    }

    pub fn connect(&mut self, address: SocketAddr) -> SessionId {
        let session = self.inner.connect("any://uri", OPTIONS, None);
        self.inner.dial(session, place().0, vec![address]);
        session
    }

    pub fn half(&self, message: MessageId, half: usize) -> *mut u8 {
        let pool = &self.halves[half];
        (pool.range().start + message.index() as usize * pool.stride()) as *mut u8
    }

    pub fn request(
        &mut self,
        session: SessionId,
        bytes: &[u8],
        timeout: Option<Duration>,
    ) -> MessageId {
        let message = self.inner.acquire(self.pool).unwrap();
        // SAFETY: the test holds the message, and asks for no more than fits.
        unsafe { self.half(message, 1).copy_from(bytes.as_ptr(), bytes.len()) };
        let outgoing = Outgoing { message, swapped: false, length: bytes.len() as u32 };
        self.inner.request(session, outgoing, timeout);
        message
    }

    pub fn received(&self, message: MessageId, length: u32) -> &[u8] {
        // SAFETY: an event has handed the message over, with so many bytes.
        unsafe { std::slice::from_raw_parts(self.half(message, 0), length as usize) }
    }

    pub fn turn(&mut self, patience: Duration) {
        let sleep = self.inner.flush(&mut self.ring).map_or(patience, |sleep| sleep.min(patience));
        self.inner.stop_polling(&mut self.ring);
        self.ring.await_news(Some(sleep)).unwrap();
        self.inner.receive(&mut self.ring);
        for event in self.inner.take_events(usize::MAX).collect::<Vec<_>>() {
            match event {
                Event::Offered(session, _) if !self.passive => {
                    self.inner.accept(session, self.pool)
                }
                Event::Request(_, message, length) if !self.passive => {
                    self.inner.respond(Outgoing { message, swapped: true, length });
                }
                Event::OneWay(_, message, _) => self.inner.release(message, ""),
                Event::Arrived(..) | Event::Established(_) | Event::Warning(_) => {}
                event => self.events.push(event),
            }
        }
    }

    pub fn closed(&self) -> Vec<Option<Failure>> {
        let failure = |event: &Event| match event {
            Event::Closed(_, failure) => Some(failure.clone()),
            _ => None,
        };
        self.events.iter().filter_map(failure).collect()
    }
}

pub fn run_until<const N: usize>(
    mut nodes: [&mut Node; N],
    done: impl Fn(&[&mut Node; N]) -> bool,
) {
    let end = Instant::now() + Duration::from_secs(120);
    while !done(&nodes) {
        assert!(Instant::now() < end, "it never happened: {:?}", nodes.map(|node| &node.events));
        nodes.iter_mut().for_each(|node| node.turn(Duration::from_micros(100)));
    }
}
