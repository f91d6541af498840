//! A file as its opener holds it, which any thread may close while others use it.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, Weak};

use super::Descriptor;
use crate::error::{Error, Result, refuse};

/// An open file, shared by any threads and rings.
///
/// The kernel looks a request's descriptor up late, when its number could name another file. So
/// each request holds the [`Descriptor`], and the last holder closes it.
#[derive(Debug)]
pub struct File {
    name: String,
    descriptor: Weak<Descriptor>,
    /// The opener's own hold, until it closes the file.
    open: Mutex<Option<Arc<Descriptor>>>,
    closed: AtomicBool,
}

impl File {
    pub(super) fn new(descriptor: Descriptor) -> File {
        let descriptor = Arc::new(descriptor);
        File {
            name: descriptor.name().into(),
            descriptor: Arc::downgrade(&descriptor),
            open: Mutex::new(Some(descriptor)),
            closed: AtomicBool::new(false),
        }
    }

    /// Whether it has yet to be closed.
    pub fn is_open(&self) -> bool {
        !self.closed.load(Relaxed)
    }

    /// Keeps the descriptor open for as long as the result lives.
    #[inline]
    pub fn hold(&self) -> Result<Arc<Descriptor>> {
        match self.descriptor.upgrade() {
            Some(descriptor) if self.is_open() => Ok(descriptor),
            _ => refuse!(State, "{} is closed", self.name),
        }
    }

    /// As [`File::close`], for a caller whose rings must not wait for the descriptor to close
    /// either. That takes long when it frees the space of a deleted file.
    pub fn close_in_background(&self) -> Result<()> {
        if let Some(descriptor) = self.descriptor.upgrade() {
            descriptor.close_in_background.store(true, Relaxed);
        }
        self.close()
    }

    /// Refuses new requests, and closes the descriptor as soon as no request holds it.
    pub fn close(&self) -> Result<()> {
        self.closed.store(true, Relaxed);
        let hold = self.open.lock().unwrap().take();
        let closed = hold.and_then(Arc::into_inner).map_or(Ok(()), Descriptor::close);
        closed.map_err(|errno| Error::file(errno, &self.name))
    }
}
