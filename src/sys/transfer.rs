//! Positioned reads and writes of memory that Rust does not own.

use std::fs::File;
use std::os::fd::AsRawFd;

use super::Errno;
use super::errno::retry;

/// Bytes in someone else's memory, laid out as C's `iovec`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Span {
    /// Where they start.
    pub address: usize,
    /// How many there are.
    pub length: usize,
}

impl Span {
    /// The span of some bytes, for reading them.
    #[inline]
    pub fn of(bytes: &[u8]) -> Span {
        Span { address: bytes.as_ptr() as usize, length: bytes.len() }
    }

    /// The span of some bytes, for changing them.
    #[inline]
    pub fn of_mut(bytes: &mut [u8]) -> Span {
        Span { address: bytes.as_mut_ptr() as usize, length: bytes.len() }
    }

    /// What follows its first `count` bytes.
    #[inline]
    pub fn after(self, count: usize) -> Span {
        Span { address: self.address + count, length: self.length - count }
    }
}

const _: () = {
    assert!(size_of::<Span>() == size_of::<libc::iovec>());
    assert!(std::mem::offset_of!(Span, length) == std::mem::offset_of!(libc::iovec, iov_len));
};

/// Which way bytes go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// From a file into memory.
    Read,
    /// From memory into a file.
    Write,
}

/// How a transfer is made. A system that lacks one of these gives `ENOSYS` or `EOPNOTSUPP`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Manner {
    /// As by `pread` or `pwrite`.
    Plain,
    /// Only as far as it can go without waiting for the device (`RWF_NOWAIT`, Linux 4.14).
    NoWait,
    /// Returning once the bytes are durable (`RWF_DSYNC`, Linux 4.7).
    Durable,
}

/// Moves bytes between `spans` and `file` at `offset`, and gives their count.
///
/// # Safety
///
/// The spans must be mapped, and for a read writable and free of Rust references.
#[inline(always)]
pub unsafe fn transfer(
    file: &File,
    direction: Direction,
    spans: &[Span],
    offset: i64,
    manner: Manner,
) -> Result<usize, Errno> {
    let fd = file.as_raw_fd();
    let (vector, count) = (spans.as_ptr().cast::<libc::iovec>(), spans.len() as i32);
    let moved = match manner {
        // One span is spared the kernel's copying and checking of a vector.
        // The C library's wrappers would make the call cancellable, which costs 40 ns more.
        #[cfg(target_os = "linux")]
        Manner::Plain if spans.len() == 1 => {
            let Span { address, length } = spans[0];
            let call = match direction {
                Direction::Read => libc::SYS_pread64,
                Direction::Write => libc::SYS_pwrite64,
            };
            // SAFETY: the caller vouches for the span.
            retry(|| unsafe { libc::syscall(call, fd, address, length, offset) as isize })
        }
        Manner::Plain => {
            let call = if direction == Direction::Read { libc::preadv } else { libc::pwritev };
            // SAFETY: a Span is an iovec, and the caller vouches for its memory.
            retry(|| unsafe { call(fd, vector, count, offset) })
        }
        #[cfg(target_os = "linux")]
        _ => {
            let call = match direction {
                Direction::Read => libc::SYS_preadv2,
                Direction::Write => libc::SYS_pwritev2,
            };
            let flags = if manner == Manner::NoWait { libc::RWF_NOWAIT } else { libc::RWF_DSYNC };
            // SAFETY: as above. Old C libraries lack the wrapper. The offset's second half, here
            // zero, is for 32-bit systems.
            retry(|| unsafe {
                libc::syscall(call, fd, vector, spans.len(), offset, 0usize, flags) as isize
            })
        }
        #[cfg(not(target_os = "linux"))]
        _ => Err(Errno::ENOSYS),
    };
    moved.map(|count| count as usize)
}
