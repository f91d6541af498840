//! Linux's older asynchronous I/O, which container runtimes allow where they block io_uring.

use std::os::fd::{AsRawFd, BorrowedFd, RawFd};
use std::ptr;

use super::errno::retry;
use super::{Direction, Errno, Span};

const PREADV: u16 = 7;
const PWRITEV: u16 = 8;
const SIGNAL_DESCRIPTOR: u32 = 1;

/// The kernel's `struct iocb`, which not every C library declares.
#[derive(Debug, Default)]
#[repr(C)]
pub struct Request {
    data: u64,
    #[cfg(target_endian = "little")]
    key: u32,
    rw_flags: i32,
    #[cfg(target_endian = "big")]
    key: u32,
    opcode: u16,
    priority: i16,
    descriptor: RawFd,
    spans: u64,
    span_count: u64,
    offset: i64,
    reserved: u64,
    flags: u32,
    signalled: RawFd,
}

/// The kernel's `struct io_event`.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Event {
    /// The request's own.
    pub data: u64,
    _request: u64,
    /// A count, or minus an error number.
    pub result: i64,
    _more: i64,
}

const _: () = assert!(size_of::<Request>() == 64 && size_of::<Event>() == 32);

impl Request {
    /// A transfer that fails with `EAGAIN` in place of blocking, and rings an eventfd at its end.
    pub fn new(
        data: u64,
        (file, offset): (RawFd, i64),
        direction: Direction,
        spans: &[Span],
        durable: bool,
        doorbell: BorrowedFd,
    ) -> Request {
        Request {
            data,
            rw_flags: libc::RWF_NOWAIT | if durable { libc::RWF_DSYNC } else { 0 },
            opcode: if direction == Direction::Read { PREADV } else { PWRITEV },
            descriptor: file,
            spans: spans.as_ptr() as u64,
            span_count: spans.len() as u64,
            offset,
            flags: SIGNAL_DESCRIPTOR,
            signalled: doorbell.as_raw_fd(),
            ..Request::default()
        }
    }
}

/// A queue in the kernel. Dropping it waits for its requests, and takes tens of milliseconds.
#[derive(Debug)]
pub struct Context(libc::c_ulong);

impl Context {
    /// A queue for `depth` requests, which count against the system's `fs.aio-max-nr`.
    pub fn new(depth: usize) -> Result<Context, Errno> {
        let mut id: libc::c_ulong = 0;
        // SAFETY: `id` outlives the call.
        retry(|| unsafe { libc::syscall(libc::SYS_io_setup, depth, &raw mut id) })?;
        Ok(Context(id))
    }

    /// Starts the first so many requests. An error means that it refused the first.
    ///
    /// # Safety
    ///
    /// Each request's list of spans and descriptors must be valid for the call. Its spans must be
    /// as [`super::transfer`] requires until its event has been collected.
    pub unsafe fn submit(&self, requests: &mut [Request]) -> Result<usize, Errno> {
        let list: Vec<*mut Request> = requests.iter_mut().map(ptr::from_mut).collect();
        // SAFETY: the caller's duty.
        let started = retry(|| unsafe {
            libc::syscall(libc::SYS_io_submit, self.0, list.len(), list.as_ptr())
        });
        started.map(|count| count as usize)
    }

    /// Gives the events of requests that have ended, as far as there is room, without waiting.
    pub fn collect<'a>(&self, room: &'a mut [Event]) -> Result<&'a [Event], Errno> {
        let at_once = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: the room and the timeout outlive the call.
        let count = retry(|| unsafe {
            let (most, events) = (room.len(), room.as_mut_ptr());
            libc::syscall(libc::SYS_io_getevents, self.0, 0usize, most, events, &at_once)
        })?;
        Ok(&room[..count as usize])
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: the queue is ours, and is never used again.
        unsafe { libc::syscall(libc::SYS_io_destroy, self.0) };
    }
}
