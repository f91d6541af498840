//! Notices a peer that is dead or does not read, and shows the peer that this end is alive.
//!
//! It counts ticks, not time. So a pause of this process, however long, counts once.

use std::mem;
use std::time::Duration;

use super::{Phase, Session};
use crate::messaging::failure::failure;
use crate::messaging::frame::Kind;
use crate::messaging::shared::Shared;
use crate::messaging::timers::Timer;

/// How many ticks a keep-alive time has.
const TICKS: u32 = 4;
/// A peer cannot ask for pings more often than this.
const MIN_TICK: Duration = Duration::from_millis(25);

#[derive(Debug, Default)]
pub(super) struct Liveness {
    /// Since the last watch.
    pub heard: bool,
    pub sent: bool,
    /// Watches in a row that found nothing heard, and that found nothing taken from the outbox.
    silent_ticks: u32,
    blocked_ticks: u32,
}

impl Session {
    pub(super) fn start_keep_alive(&mut self, shared: &mut Shared) {
        self.liveness.heard = true;
        tick_again(Timer::Ping(self.id), self.outbound.terms.keep_alive, shared);
        tick_again(Timer::Watch(self.id), self.options.keep_alive, shared);
    }

    pub(in crate::messaging) fn on_ping_timer(&mut self, shared: &mut Shared) {
        if self.phase != Phase::Open {
            return;
        }
        if self.outbox.is_empty() {
            // A session need not keep the room of its largest burst.
            self.outbox.clear(&mut shared.messages);
            self.outbox.push_frame(Kind::Ping, 0, &[]);
            self.flush_later(shared);
        }
        tick_again(Timer::Ping(self.id), self.outbound.terms.keep_alive, shared);
    }

    pub(in crate::messaging) fn on_watch_timer(&mut self, shared: &mut Shared) {
        let Some(limit) = self.options.keep_alive.filter(|_| self.phase == Phase::Open) else {
            return;
        };
        let it = &mut self.liveness;
        let listening = self.reader.stall.is_none() && !self.in_to_read && !self.heard_end;
        let silent = !mem::take(&mut it.heard) && listening;
        // A server may leave its socket unread while it waits for its pool.
        let blocked = !mem::take(&mut it.sent) && !self.outbox.is_empty() && self.is_server;
        it.silent_ticks = if silent { it.silent_ticks + 1 } else { 0 };
        it.blocked_ticks = if blocked { it.blocked_ticks + 1 } else { 0 };
        if it.blocked_ticks >= TICKS {
            self.abort(failure!(Lost, "the peer has read nothing for {limit:?}"), shared);
        } else if it.silent_ticks >= TICKS {
            self.abort(failure!(Lost, "the peer has sent nothing for {limit:?}"), shared);
        } else {
            tick_again(Timer::Watch(self.id), Some(limit), shared);
        }
    }
}

fn tick_again(timer: Timer, keep_alive: Option<Duration>, shared: &mut Shared) {
    if let Some(keep_alive) = keep_alive {
        shared.timers.set_roughly(timer, (keep_alive / TICKS).max(MIN_TICK));
    }
}
