//! A descriptor that any thread can make readable, to end another thread's sleep.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::time::Duration;

use super::Errno;

/// Readable from [`ring`](Doorbell::ring) until [`silence`](Doorbell::silence).
#[derive(Debug)]
pub struct Doorbell {
    bell: File,
    /// The other end, on systems that have no eventfd.
    button: Option<File>,
}

impl Doorbell {
    /// A silent doorbell.
    #[cfg(target_os = "linux")]
    pub fn new() -> Result<Doorbell, Errno> {
        use std::os::fd::FromRawFd;
        let flags = libc::EFD_CLOEXEC | libc::EFD_NONBLOCK;
        // SAFETY: eventfd touches no memory, and its new descriptor has no other owner.
        let bell =
            unsafe { OwnedFd::from_raw_fd(super::errno::retry(|| libc::eventfd(0, flags))?) };
        Ok(Doorbell { bell: bell.into(), button: None })
    }

    /// A silent doorbell.
    #[cfg(not(target_os = "linux"))]
    pub fn new() -> Result<Doorbell, Errno> {
        let (bell, button) = std::os::unix::net::UnixStream::pair()?;
        bell.set_nonblocking(true)?;
        button.set_nonblocking(true)?;
        Ok(Doorbell {
            bell: OwnedFd::from(bell).into(),
            button: Some(OwnedFd::from(button).into()),
        })
    }

    /// Makes the descriptor readable.
    pub fn ring(&self) {
        // This fails only when full, and then the descriptor is readable already.
        let _ = self.button.as_ref().unwrap_or(&self.bell).write(&1u64.to_ne_bytes());
    }

    /// Forgets the rings so far.
    pub fn silence(&self) {
        // This fails only when silent already.
        let _ = (&self.bell).read(&mut [0; 512]);
    }

    /// Sleeps until the bell rings, the timeout passes or a signal arrives. Tells whether it rang.
    pub fn wait(&self, timeout: Option<Duration>) -> bool {
        let mut poll = libc::pollfd { fd: self.bell.as_raw_fd(), events: libc::POLLIN, revents: 0 };
        #[cfg(target_os = "linux")]
        let ready = {
            let timeout = timeout.map(|timeout| libc::timespec {
                tv_sec: timeout.as_secs().min(i32::MAX as u64) as _,
                tv_nsec: timeout.subsec_nanos().into(),
            });
            let timeout = timeout.as_ref().map_or(std::ptr::null(), std::ptr::from_ref);
            // SAFETY: both pointers outlive the call.
            unsafe { libc::ppoll(&mut poll, 1, timeout, std::ptr::null()) }
        };
        #[cfg(not(target_os = "linux"))]
        let ready = {
            let millis = |timeout: Duration| timeout.as_nanos().div_ceil(1_000_000);
            let timeout_ms = timeout.map_or(-1, |timeout| millis(timeout).min(1 << 30) as i32);
            // SAFETY: the pointer outlives the call.
            unsafe { libc::poll(&mut poll, 1, timeout_ms) }
        };
        ready > 0
    }
}

impl AsFd for Doorbell {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.bell.as_fd()
    }
}
