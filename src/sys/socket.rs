//! Sending and receiving memory that Rust does not own, on a socket that does not block.

use std::mem;
use std::os::fd::{AsRawFd, BorrowedFd, RawFd};

use super::errno::retry;
use super::{Errno, Span};

// Elsewhere, socket2 sets SO_NOSIGPIPE on each socket.
const SEND_FLAGS: i32 = if cfg!(target_os = "linux") { libc::MSG_NOSIGNAL } else { 0 };

/// Sends as much of `spans` as there is room for, and gives the count.
///
/// # Safety
///
/// The spans must be readable for the length of the call.
#[inline]
pub unsafe fn send(socket: BorrowedFd, spans: &[Span]) -> Result<usize, Errno> {
    // SAFETY: the caller vouches for the spans, and the header outlives the call.
    let sent = retry(|| unsafe {
        match spans {
            [span] => send_one(socket.as_raw_fd(), *span),
            _ => libc::sendmsg(socket.as_raw_fd(), &header(spans), SEND_FLAGS),
        }
    });
    sent.map(|count| count as usize)
}

/// Fills `spans` in turn with what has arrived, and gives the count, which is 0 at the end.
///
/// # Safety
///
/// The spans must be writable for the length of the call.
#[inline]
pub unsafe fn receive(socket: BorrowedFd, spans: &[Span]) -> Result<usize, Errno> {
    let socket = socket.as_raw_fd();
    // SAFETY: the caller vouches for the spans, and the header outlives the call.
    let received = retry(|| unsafe {
        match spans {
            [span] => receive_one(socket, *span),
            _ => libc::recvmsg(socket, &mut header(spans), 0),
        }
    });
    received.map(|count| count as usize)
}

// The C library's wrappers are cancellation points, which costs a small message 3%.
#[inline]
unsafe fn send_one(socket: RawFd, Span { address, length }: Span) -> isize {
    // SAFETY: as for `send`.
    #[cfg(target_os = "linux")]
    return unsafe {
        libc::syscall(libc::SYS_sendto, socket, address, length, SEND_FLAGS, 0usize, 0) as _
    };
    // SAFETY: as for `send`.
    #[cfg(not(target_os = "linux"))]
    return unsafe { libc::send(socket, address as _, length, SEND_FLAGS) };
}

#[inline]
unsafe fn receive_one(socket: RawFd, Span { address, length }: Span) -> isize {
    // SAFETY: as for `receive`.
    #[cfg(target_os = "linux")]
    return unsafe {
        libc::syscall(libc::SYS_recvfrom, socket, address, length, 0, 0usize, 0usize) as _
    };
    // SAFETY: as for `receive`.
    #[cfg(not(target_os = "linux"))]
    return unsafe { libc::recv(socket, address as _, length, 0) };
}

fn header(spans: &[Span]) -> libc::msghdr {
    // SAFETY: zeros make a valid header, whose padding differs between C libraries.
    let mut header: libc::msghdr = unsafe { mem::zeroed() };
    header.msg_iov = spans.as_ptr().cast_mut().cast();
    header.msg_iovlen = spans.len() as _;
    header
}
