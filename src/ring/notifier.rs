//! Tells one thread which of many rings have completions, on behalf of foreign event loops.

use std::collections::HashMap;
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, RawFd};
use std::sync::Mutex;
use std::time::Instant;

use mio::unix::SourceFd;
use mio::{Events, Interest, Poll, Registry, Token, Waker};

use crate::error::{Error, Result};

const WAKER: Token = Token(usize::MAX);

/// Watches rings, each under a key of the caller's, and reports each watch once.
#[derive(Debug)]
pub struct Notifier {
    poll: Mutex<Poll>,
    registry: Registry,
    waker: Waker,
    /// The keys yet to be reported, whose descriptors alone are in the registry.
    armed: Mutex<HashMap<usize, Armed>>,
}

#[derive(Debug)]
struct Armed {
    descriptor: RawFd,
    /// When the key is reported regardless.
    due: Option<Instant>,
}

impl Notifier {
    /// A notifier that watches nothing.
    pub fn new() -> Result<Notifier> {
        let poll = Poll::new().map_err(failed)?;
        Ok(Notifier {
            registry: poll.registry().try_clone().map_err(failed)?,
            waker: Waker::new(poll.registry(), WAKER).map_err(failed)?,
            poll: Mutex::new(poll),
            armed: Mutex::default(),
        })
    }

    /// Sleeps until some watched rings may have completions, and gives their keys.
    pub fn wait(&self) -> Result<Vec<usize>> {
        let mut events = Events::with_capacity(256);
        loop {
            let next_due = self.armed.lock().unwrap().values().filter_map(|armed| armed.due).min();
            let timeout = next_due.map(|due| due.saturating_duration_since(Instant::now()));
            match self.poll.lock().unwrap().poll(&mut events, timeout) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                outcome => outcome.map_err(failed)?,
            }

            let (mut armed, now) = (self.armed.lock().unwrap(), Instant::now());
            let due = armed.iter().filter(|(_, armed)| armed.due.is_some_and(|due| due <= now));
            let mut keys: Vec<usize> = due.map(|(&key, _)| key).collect();
            keys.extend(events.iter().map(|event| event.token().0));
            keys.retain(|&key| self.disarm(&mut armed, key));
            if !keys.is_empty() {
                return Ok(keys);
            }
        }
    }

    /// Tells whether the key was armed.
    fn disarm(&self, armed: &mut HashMap<usize, Armed>, key: usize) -> bool {
        let deregister = |armed: Armed| self.registry.deregister(&mut SourceFd(&armed.descriptor));
        armed.remove(&key).map(deregister).is_some()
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
    pub fn new(notifier: &'static Notifier, key: usize, descriptor: BorrowedFd) -> Watch {
        Watch { notifier, key, descriptor: descriptor.as_raw_fd() }
    }

    /// Has the key reported when the descriptor is readable, or at `due` if that comes first.
    pub fn arm(&self, due: Option<Instant>) -> Result<()> {
        let Watch { notifier, key, descriptor } = *self;
        let mut armed = notifier.armed.lock().unwrap();
        if !armed.contains_key(&key) {
            let source = &mut SourceFd(&descriptor);
            notifier.registry.register(source, Token(key), Interest::READABLE).map_err(failed)?;
        }
        armed.insert(key, Armed { descriptor, due });
        drop(armed);
        due.map_or(Ok(()), |_| notifier.waker.wake().map_err(failed))
    }

    /// Whether the key has yet to be reported.
    pub fn is_armed(&self) -> bool {
        self.notifier.armed.lock().unwrap().contains_key(&self.key)
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.notifier.disarm(&mut self.notifier.armed.lock().unwrap(), self.key);
    }
}

fn failed(error: io::Error) -> Error {
    Error::os(error.into(), "cannot watch a ring")
}
