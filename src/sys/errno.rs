//! Error numbers, whose values differ between systems and processors.

use std::{fmt, io};

/// An operating-system error number, which is positive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Errno(pub i32);

macro_rules! named {
    ($($name:ident)+) => {
        impl Errno {
            $(
                #[doc = concat!("This system's `", stringify!($name), "`.")]
                pub const $name: Errno = Errno(libc::$name);
            )+
        }
        const NAMES: &[(Errno, &str)] = &[$((Errno::$name, stringify!($name))),+];
    };
}

named! {
    EPERM ENOENT EINTR EIO ENXIO EBADF EAGAIN ENOMEM EACCES EFAULT EBUSY EEXIST EXDEV ENODEV ENOTDIR
    EISDIR EINVAL ENFILE EMFILE ETXTBSY EFBIG ENOSPC ESPIPE EROFS EMLINK EPIPE ERANGE ENAMETOOLONG
    ENOSYS ENOTEMPTY ELOOP ENODATA ETIME EBADMSG EOVERFLOW EILSEQ EOPNOTSUPP ECONNABORTED ECONNRESET
    ENOTCONN ETIMEDOUT EALREADY ESTALE EDQUOT ECANCELED EINPROGRESS ECONNREFUSED EADDRINUSE
    EADDRNOTAVAIL EAFNOSUPPORT ENETDOWN ENETUNREACH EHOSTUNREACH ENOBUFS EPROTO EHOSTDOWN
}

impl Errno {
    /// The error behind a completion's result, if it is one.
    pub fn of(result: i32) -> Option<Errno> {
        (result < 0).then(|| Errno(result.saturating_neg()))
    }

    /// This error as a completion's result.
    pub const fn result(self) -> i32 {
        -self.0
    }

    /// The error that C calls `name`.
    pub fn named(name: &str) -> Option<Errno> {
        NAMES.iter().find(|known| known.1 == name).map(|known| known.0)
    }

    /// What C calls this error, or its number if files and sockets are not known to give it.
    pub fn name(self) -> String {
        let known = NAMES.iter().find(|known| known.0 == self);
        known.map_or_else(|| format!("errno {}", self.0), |known| known.1.into())
    }
}

impl fmt::Display for Errno {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = io::Error::from_raw_os_error(self.0).to_string();
        let description = text.split(" (os error").next().unwrap_or_default();
        write!(f, "{description} ({})", self.name())
    }
}

impl From<io::Error> for Errno {
    fn from(error: io::Error) -> Errno {
        error.raw_os_error().map_or(Errno::EINVAL, Errno)
    }
}

/// Makes a call that reports failure as -1, again for as long as signals interrupt it.
pub(super) fn retry<T: PartialEq + From<i8>>(mut call: impl FnMut() -> T) -> Result<T, Errno> {
    loop {
        let returned = call();
        if returned != T::from(-1) {
            return Ok(returned);
        }
        let errno = Errno::from(io::Error::last_os_error());
        if errno != Errno::EINTR {
            return Err(errno);
        }
    }
}
