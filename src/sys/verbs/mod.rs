//! libibverbs and librdmacm, behind types that own what they name.
//!
//! Both are looked for when this library loads, and nothing else needs them.

mod device;
mod manager;
mod queue_pair;
mod windows;

use std::ffi::{CStr, c_char};
use std::io;
use std::ptr::NonNull;

pub use device::{Absence, Domain, Registration, devices};
pub use manager::{Endpoint, News};
pub use queue_pair::{Completion, Done, Local, QueuePair, Remote, Work};

use super::Errno;

type Result<T> = std::result::Result<T, Errno>;

/// Checks a call that gives null and sets `errno`.
fn made<T>(pointer: *mut T) -> Result<NonNull<T>> {
    NonNull::new(pointer).ok_or_else(|| io::Error::last_os_error().into())
}

/// Checks a call that gives -1 and sets `errno`, or gives the error's number.
fn succeeded(returned: i32) -> Result<()> {
    match returned {
        0 => Ok(()),
        -1 => Err(io::Error::last_os_error().into()),
        errno => Err(Errno(errno.abs())),
    }
}

fn set_nonblocking(descriptor: i32) -> Result<()> {
    // SAFETY: fcntl touches no memory.
    succeeded(unsafe { libc::fcntl(descriptor, libc::F_SETFL, libc::O_NONBLOCK) })
}

/// # Safety
///
/// `text` must be a C string.
unsafe fn text_of(text: *const c_char) -> String {
    // SAFETY: the caller's duty.
    unsafe { CStr::from_ptr(text) }.to_string_lossy().into()
}
