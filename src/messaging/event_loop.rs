//! The sessions, portals and pools of one thread, and what its owner can ask of them.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use slab::Slab;

use super::failure::failure;
use super::favourite::Favourite;
use super::session::STAGING_BYTES;
use super::shared::Shared;
use super::slots::{Origin, Place};
use super::timers::Timer;
use super::transport::{Link, see_off};
use super::{
    Event, Failure, MessageId, Options, Outgoing, PoolId, Portal, PortalId, Reason, Session,
    SessionId, Transport,
};
use crate::error::{Result, refuse};
use crate::memory::{Budget, Pool};
use crate::ring::{Ring, Signal};

/// Sets a portal's key in the ring apart from a session's.
pub(super) const PORTAL_KEY: u32 = 1 << 31;

/// How long a request that is to be given up waits, each time that a device has its message.
const DEVICE_PAUSE: Duration = Duration::from_millis(5);

/// Each method that takes a ring must be given the same one.
///
/// A message is *held* from when [`EventLoop::acquire`] or an event gives it until it is sent or
/// released. Ids that name nothing, and messages that are not held, cause a panic.
pub struct EventLoop {
    /// Declared before the messages, whose memory their links may be using.
    pub(super) sessions: Slab<Box<Session>>,
    pub(super) portals: BTreeMap<PortalId, Portal>,
    pub(super) shared: Shared,
    pub(super) staging: Box<[u8]>,
    pub(super) signals: Vec<Signal>,
    pub(super) favourite: Favourite,
    /// Discarded links that have last words to send, each until a time.
    pub(super) lingering: Vec<(Box<dyn Link>, Instant)>,
    serial: u32,
}

impl EventLoop {
    /// A loop whose calls, and copies for stuck sessions, count against `budget`.
    pub fn new(budget: &'static Budget) -> EventLoop {
        EventLoop {
            sessions: Slab::new(),
            portals: BTreeMap::new(),
            shared: Shared::new(budget),
            staging: vec![0; STAGING_BYTES].into(),
            signals: Vec::new(),
            favourite: Favourite::default(),
            lingering: Vec::new(),
            serial: 0,
        }
    }

    /// Makes `count` messages of two unused pools of buffers, each given with its buffers' size:
    /// the first for what comes in, and the second for what goes out.
    pub fn add_pool(&mut self, halves: [(Arc<Pool>, usize); 2], count: usize) -> Result<PoolId> {
        self.shared.messages.add_pool(halves, count)
    }

    /// Has a pool closed as soon as no session receives into it and all its messages are free.
    pub fn close_pool(&mut self, pool: PoolId) {
        self.shared.messages.close_pool(pool);
    }

    /// How many of a pool's messages are free.
    pub fn available(&self, pool: PoolId) -> usize {
        self.shared.messages.pool(pool).available()
    }

    /// Takes a free message.
    #[inline]
    pub fn acquire(&mut self, pool: PoolId) -> Option<MessageId> {
        self.shared.messages.take(pool)
    }

    /// Frees a held message. If it is a request that has no answer, it gets `reason` as its error.
    #[inline]
    pub fn release(&mut self, message: MessageId, reason: &str) {
        assert_eq!(self.shared.messages[message].place, Place::Held);
        self.settle(message, reason);
        self.shared.messages.free(message);
    }

    /// Starts to take a portal's connections.
    pub fn listen(&mut self, mut portal: Portal, ring: &mut Ring) -> Result<PortalId> {
        let id = PortalId(self.next_serial() % PORTAL_KEY);
        portal.listener.subscribe(ring, PORTAL_KEY | id.0)?;
        self.portals.insert(id, portal);
        Ok(id)
    }

    /// Frees a portal's address. Its sessions go on.
    pub fn close_portal(&mut self, id: PortalId, ring: &mut Ring) {
        if let Some(mut portal) = self.portals.remove(&id) {
            portal.listener.unsubscribe(ring);
            self.shared.timers.clear(Timer::Accept(id));
            self.shared.events.push(Event::PortalClosed(id));
        }
    }

    /// Starts a client's session, whose time runs while it waits for [`EventLoop::dial`].
    pub fn connect(&mut self, uri: &str, options: Options, inbox: Option<PoolId>) -> SessionId {
        let session = Session::client(uri, options, inbox, &mut self.shared);
        self.insert(Box::new(session))
    }

    /// Gives a client's session the addresses to try.
    pub fn dial(&mut self, session: SessionId, transport: Transport, addresses: Vec<SocketAddr>) {
        self.sessions[session.0 as usize].dial(transport, addresses, &mut self.shared);
    }

    /// Opens a session that was offered, unless it has ended since.
    pub fn accept(&mut self, session: SessionId, inbox: PoolId) {
        self.sessions[session.0 as usize].accept(inbox, &mut self.shared);
    }

    /// Turns down a session that was offered, unless it has ended since.
    pub fn reject(&mut self, session: SessionId, reason: &str) {
        self.sessions[session.0 as usize].reject(reason, &mut self.shared);
    }

    /// Takes out a session that was offered, for another loop to adopt, unless it has ended since.
    pub fn detach(&mut self, session: SessionId, ring: &mut Ring) -> Option<Box<Session>> {
        let left = self.sessions[session.0 as usize].leave(ring, &mut self.shared);
        left.then(|| self.sessions.remove(session.0 as usize))
    }

    /// Takes in a server's session that has yet to be accepted.
    pub fn adopt(&mut self, session: Box<Session>, ring: &mut Ring) -> SessionId {
        let id = self.insert(session);
        self.subscribe(id, ring);
        id
    }

    /// The address that a session is connected, or is connecting, to.
    pub fn peer(&self, session: SessionId) -> Option<SocketAddr> {
        self.sessions[session.0 as usize].peer()
    }

    /// Whether a session has credit. After false, [`Event::Writable`] tells when it has.
    pub fn is_writable(&mut self, session: SessionId) -> bool {
        self.sessions[session.0 as usize].is_writable()
    }

    /// Starts a request, which waits for credit if it must. It ends in one event or, if the session's
    /// last event has been queued, is given back by [`EventLoop::forget`].
    #[inline(always)]
    pub fn request(&mut self, session: SessionId, outgoing: Outgoing, timeout: Option<Duration>) {
        let (shared, message) = (&mut self.shared, outgoing.message);
        let span = shared.messages.prepare(outgoing, true);
        self.sessions[session.0 as usize].request(message, span, shared);
        if let Some(due) = timeout.and_then(|timeout| Instant::now().checked_add(timeout))
            && shared.messages[message].place != Place::Held
        {
            shared.messages[message].alarm = Some(Reason::TimedOut);
            shared.timers.set(Timer::Deadline(message), due);
        }
    }

    /// As [`EventLoop::request`] on a session that is closing, for one that is about to.
    pub fn turn_away(&mut self, session: SessionId, message: MessageId) {
        self.sessions[session.0 as usize].turn_away(message, &mut self.shared);
    }

    /// As [`EventLoop::request`], in a message of its own that takes a response of any size. Its
    /// event is followed by [`EventLoop::finish_call`].
    pub fn call(
        &mut self,
        session: SessionId,
        request: Vec<u8>,
        timeout: Option<Duration>,
    ) -> Result<MessageId> {
        let outgoing = self.shared.messages.start_call(request)?;
        self.request(session, outgoing, timeout);
        Ok(outgoing.message)
    }

    /// Frees a call's message, and gives its response if it had one.
    pub fn finish_call(&mut self, message: MessageId) -> Vec<u8> {
        self.shared.messages.finish_call(message)
    }

    /// Ends a request with an event, unless it has had one.
    pub fn cancel(&mut self, message: MessageId) -> bool {
        self.give_up(message, Reason::Cancelled)
    }

    /// Sends a held message one way, and frees it. False, with it still held, without credit.
    #[inline]
    pub fn send(&mut self, session: SessionId, outgoing: Outgoing) -> Result<bool> {
        let (key, message) = (session.0 as usize, outgoing.message);
        let Some(span) = self.shared.messages.prepare(outgoing, false) else {
            refuse!(
                State,
                "a file request is still using the message; send it once that has ended"
            );
        };
        if let Some(Origin { request: Some(_), .. }) = self.shared.messages[message].origin {
            refuse!(State, "the message is a request that has no answer yet; respond with it");
        }
        self.sessions[key].check_one_way(span.length)?;
        let writable = self.sessions[key].is_writable();
        if writable {
            self.settle(message, "");
            self.sessions[key].send(message, span, &mut self.shared);
        }
        Ok(writable)
    }

    /// Answers the request that a held message came with, and frees it.
    #[inline(always)]
    pub fn respond(&mut self, outgoing: Outgoing) {
        let (shared, message) = (&mut self.shared, outgoing.message);
        let Some(span) = shared.messages.prepare(outgoing, false) else {
            return self.release(
                message,
                "the server responded while a file request was using the message",
            );
        };
        let origin = shared.messages[message].origin.take().expect("the message was received");
        let id = origin.request.expect("the message is a request");
        match session_of(&mut self.sessions, origin) {
            Some(session) => session.respond(id, message, span, shared),
            None => shared.messages.free(message),
        }
    }

    /// Closes a session once all that it has started has ended.
    pub fn close(&mut self, session: SessionId) {
        self.sessions[session.0 as usize].close(&mut self.shared);
    }

    /// Ends a session at once.
    pub fn abort(&mut self, session: SessionId, failure: Failure) {
        self.sessions[session.0 as usize].abort(failure, &mut self.shared);
    }

    /// Frees the id of a session whose [`Event::Closed`] has been taken. Gives the requests that were
    /// made too late for an event, which are held again.
    pub fn forget(&mut self, session: SessionId) -> Vec<MessageId> {
        self.sessions.remove(session.0 as usize).into_late_requests()
    }

    pub(super) fn insert(&mut self, mut session: Box<Session>) -> SessionId {
        let id = SessionId(self.sessions.vacant_key() as u32);
        session.enter(id, self.next_serial(), &mut self.shared);
        self.sessions.insert(session);
        id
    }

    pub(super) fn subscribe(&mut self, session: SessionId, ring: &mut Ring) {
        if let Err(error) = self.sessions[session.0 as usize].subscribe(ring) {
            self.abort(session, failure!(Lost, "{error}"));
        }
    }

    pub(super) fn give_up(&mut self, message: MessageId, reason: Reason) -> bool {
        let (Place::Waiting(session, _) | Place::Asked(session, _)) =
            self.shared.messages[message].place
        else {
            return false;
        };
        let (session, shared) = (&mut self.sessions[session.0 as usize], &mut self.shared);
        if session.is_with_device(message) {
            shared.messages[message].alarm = Some(reason);
            shared.timers.set(Timer::Deadline(message), Instant::now() + DEVICE_PAUSE);
        } else if reason == Reason::TimedOut {
            session.give_up(
                message,
                failure!(TimedOut, "the request's deadline has passed"),
                shared,
            );
        } else {
            session.give_up(message, failure!(Cancelled, "the request was cancelled"), shared);
        }
        true
    }

    /// Gives the session that a message came from its credit back.
    #[inline]
    fn settle(&mut self, message: MessageId, reason: &str) {
        if let Some(origin) = self.shared.messages[message].origin.take()
            && let Some(session) = session_of(&mut self.sessions, origin)
        {
            match origin.request {
                Some(id) => session.decline(id, reason, &mut self.shared),
                None => session.acknowledge(&mut self.shared),
            }
        }
    }

    fn next_serial(&mut self) -> u32 {
        self.serial = self.serial.wrapping_add(1);
        self.serial
    }
}

impl Drop for EventLoop {
    fn drop(&mut self) {
        let lingering = self.lingering.drain(..).map(|(link, _)| link);
        see_off(lingering.chain(self.shared.discarded.drain(..)).collect());
    }
}

#[inline]
fn session_of(sessions: &mut Slab<Box<Session>>, origin: Origin) -> Option<&mut Box<Session>> {
    sessions.get_mut(origin.session.0 as usize).filter(|session| session.serial() == origin.serial)
}
