//! One end of a session: its state, and the phases that it goes through.
//!
//! | File | Job |
//! |---|---|
//! | `dial`, `handshake` | Getting to the open phase |
//! | `read`, `write` | Moving bytes between the link and the parser or outbox |
//! | `outbound` | This end's requests and one-way messages, and its credit |
//! | `inbound` | The peer's |
//! | `parking` | Those of the peer's that cannot have a message for now |
//! | `liveness` | Keep-alive |
//! | `ending` | Closing, gracefully or not |

mod dial;
mod ending;
mod handshake;
mod inbound;
mod liveness;
mod outbound;
mod parking;
mod read;
mod write;

use std::net::SocketAddr;
use std::time::Instant;

use self::dial::Dial;
use self::inbound::Inbound;
use self::liveness::Liveness;
use self::outbound::Outbound;
use self::parking::Parking;
use self::read::Reader;
pub(super) use self::read::STAGING_BYTES;
use super::outbox::Outbox;
use super::portal::Seat;
use super::shared::Shared;
use super::timers::Timer;
use super::transport::Link;
use super::{Failure, Options};
use crate::error::Result;
use crate::ring::Ring;

/// Names a session within its loop, until it is forgotten.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SessionId(pub u32);

/// What goes on unless it ends the session.
type Outcome<T = ()> = std::result::Result<T, Failure>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Phase {
    /// A client has no connection yet.
    Dialling,
    /// The peer's terms have yet to come.
    Greeting,
    /// A server's owner has yet to decide.
    Offered,
    Open,
    /// All has been said. This end sends what is left, and waits for the peer to hang up.
    Leaving,
    Ended,
}

/// One end of a session. Outside its loop, it is on its way to another.
pub struct Session {
    id: SessionId,
    serial: u32,
    is_server: bool,
    phase: Phase,
    options: Options,
    handshake_ends: Instant,
    link: Option<Box<dyn Link>>,
    peer: Option<SocketAddr>,
    dial: Option<Box<Dial>>,
    seat: Option<Seat>,
    reader: Reader,
    outbox: Outbox,
    outbound: Outbound,
    inbound: Inbound,
    parking: Parking,
    liveness: Liveness,
    /// Either end has asked to close, so nothing new is started.
    closing: bool,
    said_goodbye: bool,
    heard_goodbye: bool,
    heard_end: bool,
    /// Nothing more can be sent: the link has been finished or, with a failure, has broken.
    mute: Option<Option<Failure>>,
    /// It is in the loop's list of that name.
    in_to_read: bool,
    in_to_flush: bool,
}

impl Session {
    fn new(is_server: bool, phase: Phase, options: Options) -> Session {
        Session {
            id: SessionId(0),
            serial: 0,
            is_server,
            phase,
            options,
            handshake_ends: Instant::now() + options.handshake_timeout,
            link: None,
            peer: None,
            dial: None,
            seat: None,
            reader: Reader::default(),
            outbox: Outbox::default(),
            outbound: Outbound::default(),
            inbound: Inbound::default(),
            parking: Parking::default(),
            liveness: Liveness::default(),
            closing: false,
            said_goodbye: false,
            heard_goodbye: false,
            heard_end: false,
            mute: None,
            in_to_read: false,
            in_to_flush: false,
        }
    }

    /// Takes its place in a loop, during its handshake.
    pub(super) fn enter(&mut self, id: SessionId, serial: u32, shared: &mut Shared) {
        (self.id, self.serial) = (id, serial);
        (self.in_to_read, self.in_to_flush) = (false, false);
        shared.timers.set(Timer::Phase(id), self.handshake_ends);
    }

    pub(super) fn subscribe(&mut self, ring: &mut Ring) -> Result<()> {
        self.link.as_mut().map_or(Ok(()), |link| link.subscribe(ring, self.id.0))
    }

    pub(super) fn unsubscribe(&mut self, ring: &mut Ring) {
        self.link.iter_mut().for_each(|link| link.unsubscribe(ring));
    }

    /// Leaves its loop for another. False if it is no longer on offer.
    pub(super) fn leave(&mut self, ring: &mut Ring, shared: &mut Shared) -> bool {
        if self.phase == Phase::Offered {
            self.unsubscribe(ring);
            shared.timers.clear(Timer::Phase(self.id));
        }
        self.phase == Phase::Offered
    }

    #[inline]
    pub(super) fn serial(&self) -> u32 {
        self.serial
    }

    pub(super) fn peer(&self) -> Option<SocketAddr> {
        self.peer
    }

    /// Takes a signal from the ring.
    #[inline]
    pub(super) fn signal(&mut self, hung_up: bool, shared: &mut Shared) {
        if let Some(link) = &mut self.link {
            link.signal(hung_up);
            self.read_later(shared);
            if !self.outbox.is_empty() {
                self.flush_later(shared);
            }
        }
    }

    /// Gets back the messages that it has been stuck with since the last call.
    pub(super) fn relieve(&mut self, shared: &mut Shared) {
        let with_device = self.link.as_ref().is_some_and(|link| link.is_reading_message());
        self.outbox.relieve(with_device, &mut shared.messages);
        self.relieve_reader(shared);
    }

    #[inline]
    fn read_later(&mut self, shared: &mut Shared) {
        if !self.in_to_read {
            self.in_to_read = true;
            shared.to_read.push_back(self.id);
        }
    }

    #[inline]
    fn flush_later(&mut self, shared: &mut Shared) {
        if !self.in_to_flush {
            self.in_to_flush = true;
            shared.to_flush.push_back(self.id);
        }
    }
}
