//! Tells one thread which of many rings have completions, on behalf of foreign event loops.

use std::collections::HashMap;
use std::os::fd::{AsRawFd, BorrowedFd, RawFd};
use std::sync::Mutex;
use std::time::Instant;

use polling::{Event, Events, Poller};

use crate::error::{Error, Result};

/// Watches rings, each under a key of the caller's, and reports each watch once.
#[derive(Debug)]
pub struct Notifier {
    poller: Poller,
    /// The keys yet to be reported, each with the time at which it is due regardless.
    armed: Mutex<HashMap<usize, Option<Instant>>>,
}

impl Notifier {
    /// A notifier that watches nothing.
    pub fn new() -> Result<Notifier> {
        Ok(Notifier { poller: Poller::new().map_err(failed)?, armed: Mutex::default() })
    }

    /// Sleeps until some watched rings may have completions, and gives their keys.
    pub fn wait(&self) -> Result<Vec<usize>> {
        let mut events = Events::new();
        loop {
            let next_due = self.armed.lock().unwrap().values().flatten().min().copied();
            let timeout = next_due.map(|due| due.saturating_duration_since(Instant::now()));
            events.clear();
            self.poller.wait(&mut events, timeout).map_err(failed)?;

            let (mut armed, now) = (self.armed.lock().unwrap(), Instant::now());
            let due = armed.iter().filter(|(_, due)| due.is_some_and(|due| due <= now));
            let mut keys: Vec<usize> = due.map(|(&key, _)| key).collect();
            keys.extend(events.iter().map(|event| event.key));
            keys.retain(|key| armed.remove(key).is_some());
            if !keys.is_empty() {
                return Ok(keys);
            }
        }
    }
}

/// One ring's place at a notifier. It must be dropped before the descriptor is closed.
#[derive(Debug)]
pub(super) struct Watch {
    notifier: &'static Notifier,
    key: usize,
    descriptor: RawFd,
}

impl Watch {
    /// # Safety
    ///
    /// `descriptor` must stay open until the watch is dropped.
    pub unsafe fn new(
        notifier: &'static Notifier,
        key: usize,
        descriptor: BorrowedFd,
    ) -> Result<Watch> {
        let descriptor = descriptor.as_raw_fd();
        // SAFETY: dropping the watch deletes the descriptor from the poller.
        unsafe { notifier.poller.add(descriptor, Event::none(key)) }.map_err(failed)?;
        Ok(Watch { notifier, key, descriptor })
    }

    /// Has the key reported when the descriptor is readable, or at `due` if that comes first.
    pub fn arm(&self, due: Option<Instant>) -> Result<()> {
        let poller = &self.notifier.poller;
        self.notifier.armed.lock().unwrap().insert(self.key, due);
        poller.modify(self.descriptor(), Event::readable(self.key)).map_err(failed)?;
        due.map_or(Ok(()), |_| poller.notify().map_err(failed))
    }

    /// Whether the key has yet to be reported.
    pub fn is_armed(&self) -> bool {
        self.notifier.armed.lock().unwrap().contains_key(&self.key)
    }

    fn descriptor(&self) -> BorrowedFd<'_> {
        // SAFETY: whoever made the watch keeps the descriptor open.
        unsafe { BorrowedFd::borrow_raw(self.descriptor) }
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.notifier.armed.lock().unwrap().remove(&self.key);
        let _ = self.notifier.poller.delete(self.descriptor());
    }
}

fn failed(error: std::io::Error) -> Error {
    Error::os(error.into(), "cannot watch a ring")
}
