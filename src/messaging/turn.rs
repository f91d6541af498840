//! One turn of a loop: flush, and after the owner's wait on the ring, receive.

use std::mem;
use std::time::{Duration, Instant};

use super::event_loop::PORTAL_KEY;
use super::failure::failure;
use super::timers::Timer;
use super::{Event, EventLoop, PortalId, Session, SessionId};
use crate::ring::{Ring, Signal};

/// No further session is read once a turn has this many events.
const TURN_EVENTS: usize = 256;
/// The most connections that a portal takes in one turn.
const TURN_ACCEPTS: usize = 64;
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);
/// While sessions wait for a message, one that is stuck in another for this long is taken back.
const RELIEF_PERIOD: Duration = Duration::from_millis(50);
const RETURNS_PERIOD: Duration = Duration::from_millis(5);
/// How long a link outlives its session if its last words have yet to leave, and how many may.
const LINGER: Duration = Duration::from_secs(5);
const MAX_LINGERING: usize = 256;

impl EventLoop {
    /// Sends what has gathered, and tells how long the owner may sleep on the ring.
    pub fn flush(&mut self, ring: &mut Ring) -> Option<Duration> {
        let shared = &mut self.shared;
        for _ in 0..shared.to_flush.len() {
            let id = shared.to_flush.pop_front().expect("it was counted");
            if let Some(session) = self.sessions.get_mut(id.0 as usize) {
                session.flush(ring, shared);
            }
        }
        self.drop_discarded(ring);

        let shared = &mut self.shared;
        if shared.messages.any_lent() {
            shared.timers.set_unless_set(Timer::Returns, RETURNS_PERIOD);
        }
        if shared.messages.any_waiter() {
            shared.timers.set_unless_set(Timer::Relief, RELIEF_PERIOD);
        }
        let idle = shared.events.is_empty()
            && shared.to_read.is_empty()
            && shared.to_flush.is_empty()
            && shared.messages.replenished().is_none();
        if !idle {
            return Some(Duration::ZERO);
        }
        shared.timers.next().map(|due| due.saturating_duration_since(Instant::now()))
    }

    /// Acts on the ring's signals, and on the timers that are due.
    pub fn receive(&mut self, ring: &mut Ring) {
        let mut signals = mem::take(&mut self.signals);
        ring.take_signals(&mut signals);
        if let Some(favourite) = self.favourite.note(&signals) {
            self.prefer(favourite, ring);
        }
        signals.extend(self.favourite.session.map(|id| Signal { key: id.0, hung_up: false }));
        for Signal { key, hung_up } in signals.drain(..) {
            if key & PORTAL_KEY != 0 {
                self.take_connections(PortalId(key & !PORTAL_KEY), ring);
            } else if let Some(session) = self.sessions.get_mut(key as usize) {
                session.signal(hung_up, &mut self.shared);
            }
        }
        self.signals = signals;

        let shared = &mut self.shared;
        while let Some(id) = shared.messages.next_waiter() {
            if let Some(session) = self.sessions.get_mut(id.0 as usize) {
                session.feed(&mut self.staging, shared);
            }
        }
        let enough = shared.events.len() + TURN_EVENTS;
        for _ in 0..shared.to_read.len() {
            let id = shared.to_read.pop_front().expect("it was counted");
            if let Some(session) = self.sessions.get_mut(id.0 as usize) {
                session.read(&mut self.staging, shared);
            }
            if shared.events.len() >= enough {
                break;
            }
        }

        let now = Instant::now();
        while let Some(timer) = self.shared.timers.pop(now) {
            self.fire(timer, ring);
        }
        self.drop_discarded(ring);
    }

    /// Must come before the owner sleeps on the ring.
    pub fn stop_polling(&mut self, ring: &mut Ring) {
        if let Some(id) = mem::take(&mut self.favourite).session
            && self.sessions.contains(id.0 as usize)
        {
            self.subscribe(id, ring);
        }
    }

    /// How many events have yet to be taken.
    pub fn events(&self) -> usize {
        self.shared.events.len()
    }

    /// Takes the oldest events, up to a limit.
    #[inline]
    pub fn take_events(&mut self, limit: usize) -> impl Iterator<Item = Event> {
        self.shared.events.drain(..limit.min(self.shared.events.len()))
    }

    #[cold]
    fn prefer(&mut self, id: SessionId, ring: &mut Ring) {
        self.stop_polling(ring);
        if let Some(session) = self.sessions.get_mut(id.0 as usize) {
            session.unsubscribe(ring);
            self.favourite.session = Some(id);
        }
    }

    fn fire(&mut self, timer: Timer, ring: &mut Ring) {
        let shared = &mut self.shared;
        match timer {
            Timer::Phase(SessionId(id)) => self.sessions[id as usize].on_timeout(shared),
            Timer::Ping(SessionId(id)) => self.sessions[id as usize].on_ping_timer(shared),
            Timer::Watch(SessionId(id)) => self.sessions[id as usize].on_watch_timer(shared),
            Timer::Deadline(message) => {
                let reason = shared.messages[message].alarm.expect("its timer was set");
                self.give_up(message, reason);
            }
            Timer::Accept(portal) => self.take_connections(portal, ring),
            Timer::Relief if shared.messages.any_waiter() => {
                self.sessions.iter_mut().for_each(|(_, session)| session.relieve(shared));
            }
            Timer::Relief => {}
            Timer::Linger => {
                let now = Instant::now();
                self.lingering.retain_mut(|(link, until)| now < *until && !link.is_spent());
            }
            Timer::Returns => shared.messages.collect_lent(),
        }
    }

    #[cold]
    fn take_connections(&mut self, id: PortalId, ring: &mut Ring) {
        for _ in 0..TURN_ACCEPTS {
            let Some(portal) = self.portals.get_mut(&id) else { return };
            let link = match portal.listener.accept() {
                Ok(Some(link)) => link,
                Ok(None) => return,
                Err(error) => {
                    if !mem::replace(&mut portal.failing, true) {
                        let failure = failure!(Unreachable, "cannot take a connection: {error}");
                        self.shared.events.push(Event::PortalFailed(id, failure));
                    }
                    return self.shared.timers.set_unless_set(Timer::Accept(id), ACCEPT_PAUSE);
                }
            };
            portal.failing = false;
            let (seat, limit) = (portal.take_seat(), portal.max_sessions);
            let full = seat.is_none();
            let session = Session::server(link, portal.options, seat);
            let session = self.insert(Box::new(session));
            self.shared.events.push(Event::Arrived(session, id));
            if full {
                self.abort(
                    session,
                    failure!(Rejected, "the portal has {limit} sessions, its limit"),
                );
            } else {
                self.subscribe(session, ring);
            }
        }
        self.shared.timers.set(Timer::Accept(id), Instant::now());
    }

    #[inline]
    fn drop_discarded(&mut self, ring: &mut Ring) {
        while let Some(mut link) = self.shared.discarded.pop() {
            link.unsubscribe(ring);
            if !link.is_spent() && self.lingering.len() < MAX_LINGERING {
                self.lingering.push((link, Instant::now() + LINGER));
            }
        }
        if !self.lingering.is_empty() {
            self.shared.timers.set_unless_set(Timer::Linger, RETURNS_PERIOD);
        }
    }
}
