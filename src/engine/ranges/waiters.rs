//! The callers who wait for one batch, each known by a ticket. A lower one came first.

use std::collections::BTreeSet;

use super::Want;

#[derive(Debug, Default)]
pub(super) struct Waiters {
    /// Each as the window of the range that it wants, and its ticket.
    one: BTreeSet<(usize, u64)>,
    next: BTreeSet<u64>,
    all: BTreeSet<u64>,
}

impl Waiters {
    /// Adds or removes a caller, whose range, if it wants one, lies in `window`.
    pub fn set(&mut self, ticket: u64, want: Want, window: Option<usize>, waits: bool) {
        match (want, window) {
            (Want::One(_), None) => {}
            (Want::One(_), Some(window)) => set(&mut self.one, (window, ticket), waits),
            (Want::Next, _) => set(&mut self.next, ticket, waits),
            (Want::All, _) => set(&mut self.all, ticket, waits),
        }
    }

    pub fn for_window(&self, window: usize) -> impl Iterator<Item = u64> {
        self.one.range((window, 0)..=(window, u64::MAX)).map(|&(_, ticket)| ticket)
    }

    pub fn first_for_next(&self) -> Option<u64> {
        self.next.first().copied()
    }

    pub fn first_for_all(&self) -> Option<u64> {
        self.all.first().copied()
    }

    pub fn is_empty(&self) -> bool {
        self.tickets().next().is_none()
    }

    pub fn tickets(&self) -> impl Iterator<Item = u64> {
        self.one.iter().map(|(_, ticket)| ticket).chain(&self.next).chain(&self.all).copied()
    }
}

fn set<T: Ord>(set: &mut BTreeSet<T>, item: T, present: bool) {
    if present {
        set.insert(item);
    } else {
        set.remove(&item);
    }
}
