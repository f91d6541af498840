//! What the sessions of one loop have in common.

use std::collections::VecDeque;

use super::messages::Messages;
use super::timers::Timers;
use super::transport::Link;
use super::{Event, SessionId};
use crate::memory::Budget;
use crate::sys::Span;

pub(super) struct Shared {
    pub messages: Messages,
    pub timers: Timers,
    pub events: Vec<Event>,
    /// The sessions that may have something to read, and those that may have something to send.
    pub to_read: VecDeque<SessionId>,
    pub to_flush: VecDeque<SessionId>,
    /// Links that no session has any more, which must leave the ring before they are dropped.
    pub discarded: Vec<Box<dyn Link>>,
    /// Room for the parts of one send.
    pub parts: Vec<Span>,
}

impl Shared {
    pub fn new(budget: &'static Budget) -> Shared {
        Shared {
            messages: Messages::new(budget),
            timers: Timers::new(),
            events: Vec::new(),
            to_read: VecDeque::new(),
            to_flush: VecDeque::new(),
            discarded: Vec::new(),
            parts: Vec::new(),
        }
    }

    /// Adds a frequent event. Made once there is room, it is written in place; a copy by way of
    /// the stack would stall the processor for as long as parsing the frame takes.
    #[inline(always)]
    pub fn tell(&mut self, event: impl FnOnce() -> Event) {
        self.events.extend(std::iter::once_with(event));
    }
}
