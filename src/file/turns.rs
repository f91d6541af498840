//! Keeps a file's direct writes and its writes through the page cache from running at once.
//!
//! A cached write reads the rest of its page first. Beside a direct write to that page it could
//! read the old bytes, and later write them back over the new ones.

use std::collections::BTreeMap;
use std::mem;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, Weak};

/// By device and inode, since a file may be open many times.
static FILES: Mutex<BTreeMap<(u64, u64), Weak<Turns>>> = Mutex::new(BTreeMap::new());

/// The way that a write takes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Way {
    #[default]
    Direct,
    Cached,
}

/// Lets in any number of writes that take one way. When both ways are wanted, they alternate.
#[derive(Debug)]
pub(super) struct Turns {
    key: (u64, u64),
    state: Mutex<State>,
    changed: Condvar,
    exclusive: Mutex<()>,
}

#[derive(Debug, Default)]
struct State {
    open: Way,
    running: usize,
    /// For each way, how many wait, and how often its waiters have been let in.
    waiting: [usize; 2],
    rounds: [u64; 2],
}

/// Leave to write in one way, until it is dropped.
#[derive(Debug)]
pub struct Turn(Arc<Turns>);

impl Turns {
    pub fn of(key: (u64, u64)) -> Arc<Turns> {
        let mut files = FILES.lock().unwrap();
        files.get(&key).and_then(Weak::upgrade).unwrap_or_else(|| {
            let (state, changed, exclusive) = Default::default();
            let turns = Arc::new(Turns { key, state, changed, exclusive });
            files.insert(key, Arc::downgrade(&turns));
            turns
        })
    }

    pub fn try_take(self: &Arc<Turns>, way: Way) -> Option<Turn> {
        self.state.lock().unwrap().enter(way).then(|| Turn(self.clone()))
    }

    pub fn take(self: &Arc<Turns>, way: Way) -> Turn {
        let mut state = self.state.lock().unwrap();
        if !state.enter(way) {
            state.waiting[way as usize] += 1;
            let round = state.rounds[way as usize];
            drop(self.changed.wait_while(state, |state| state.rounds[way as usize] == round));
        }
        Turn(self.clone())
    }

    /// For the few writes that must not run beside others of their kind.
    pub fn exclusive(&self) -> MutexGuard<'_, ()> {
        self.exclusive.lock().unwrap()
    }
}

impl Drop for Turns {
    fn drop(&mut self) {
        let mut files = FILES.lock().unwrap();
        if files.get(&self.key).is_some_and(|turns| turns.strong_count() == 0) {
            files.remove(&self.key);
        }
    }
}

impl State {
    fn enter(&mut self, way: Way) -> bool {
        let free = self.running == 0 || (self.open == way && self.waiting == [0, 0]);
        if free {
            self.open = way;
            self.running += 1;
        }
        free
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        let mut state = self.0.state.lock().unwrap();
        state.running -= 1;
        if state.running == 0 && state.waiting != [0, 0] {
            let other = if state.open == Way::Direct { Way::Cached } else { Way::Direct };
            let next = if state.waiting[other as usize] > 0 { other } else { state.open };
            state.open = next;
            state.running = mem::take(&mut state.waiting[next as usize]);
            state.rounds[next as usize] += 1;
            self.0.changed.notify_all();
        }
    }
}
