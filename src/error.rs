//! Every way in which a call can be refused or fail.

use std::fmt;

use crate::sys::Errno;

/// The result of a call that can be refused or fail.
pub type Result<T> = std::result::Result<T, Error>;

/// What went wrong. The bridge picks the Java exception by it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Kind {
    /// An argument is out of range.
    Argument,
    /// An offset, address or length breaks a file's rules for direct I/O.
    Alignment,
    /// The object is closed, full or otherwise not ready for the call.
    State,
    /// The file was not opened for reading.
    NotReadable,
    /// The file was not opened for writing.
    NotWritable,
    /// The byte budget or the address space has run out.
    OutOfMemory,
    /// The file cannot be opened for direct I/O.
    NoDirectIo {
        /// The file, as its opener named it.
        file: String,
    },
    /// The operating system refused.
    Os {
        /// Its reason.
        errno: Errno,
        /// The file concerned, if any, as its opener named it.
        file: Option<String>,
    },
}

/// A [`Kind`], and a message that names the cause and, where there is one, the cure.
///
/// It is one pointer wide, which keeps the results of hot calls in registers.
#[derive(Clone, Debug)]
pub struct Error(Box<(Kind, String)>);

impl Error {
    /// An error of any kind.
    #[cold]
    pub fn new(kind: Kind, message: impl fmt::Display) -> Error {
        Error(Box::new((kind, message.to_string())))
    }

    /// A system call failed while `doing` something that concerns no file.
    pub fn os(errno: Errno, doing: &str) -> Error {
        Error::new(Kind::Os { errno, file: None }, format_args!("{doing}: {errno}"))
    }

    /// A system call on `file` failed.
    pub fn file(errno: Errno, file: &str) -> Error {
        Error::file_because(errno, file, errno)
    }

    /// A call on `file` failed, for a reason that says more than its error number.
    pub fn file_because(errno: Errno, file: &str, reason: impl fmt::Display) -> Error {
        Error::new(Kind::Os { errno, file: Some(file.into()) }, reason)
    }

    /// What went wrong.
    pub fn kind(&self) -> &Kind {
        &self.0.0
    }

    /// The message, without the file that the kind names.
    pub fn message(&self) -> &str {
        &self.0.1
    }

    /// The nearest error number, for a completion, which has room for nothing else.
    pub fn errno(&self) -> Errno {
        match self.kind() {
            Kind::Os { errno, .. } => *errno,
            _ => Errno::EINVAL,
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Kind::NoDirectIo { file } | Kind::Os { file: Some(file), .. } = self.kind() {
            write!(f, "{file}: ")?;
        }
        f.write_str(self.message())
    }
}

impl std::error::Error for Error {}

/// Returns an error of the given [`Kind`], with a formatted message.
macro_rules! refuse {
    ($kind:ident, $($message:tt)+) => {
        return Err($crate::error::Error::new(
            $crate::error::Kind::$kind,
            format_args!($($message)+),
        ))
    };
}
pub(crate) use refuse;
