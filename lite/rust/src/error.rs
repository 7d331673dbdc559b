use std::ffi::CString;
use std::fmt;

use crate::sys;

/// What a fallible call gives. Every object stays usable after an error.
pub type Result<T> = std::result::Result<T, Error>;

/// Whose fault an [`Error`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An option, an input or a buffer is wrong.
    InvalidArgument,
    /// The file is damaged or foreign.
    InvalidModel,
    /// Valid, but this build or device cannot run it.
    Unsupported,
    /// A file could not be read.
    Io,
    /// Memory ran out, or a limit was reached.
    OutOfMemory,
    /// A GPU, its driver or one of its libraries is missing or failed.
    Device,
    /// A fault in Tiercel.
    Internal,
    /// A [`Canceller`](crate::Canceller) ended the run.
    Cancelled,
    /// The session's timeout ended the run.
    TimedOut,
}

/// A failure. It displays as a message that names the cause.
#[derive(Clone, Debug)]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

impl Error {
    /// Whose fault it is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub(crate) fn invalid(message: String) -> Self {
        Self { kind: ErrorKind::InvalidArgument, message }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// Takes over what a fallible C function has just returned.
pub(crate) unsafe fn check(error: sys::Fallible) -> Result<()> {
    if error.is_null() {
        return Ok(());
    }
    // SAFETY: The error is ours, and is freed last.
    let (code, message) = unsafe {
        let found =
            (sys::tiercel_error_code(error), sys::string(sys::tiercel_error_message(error)));
        sys::tiercel_error_free(error);
        found
    };
    let kind = match code {
        1 => ErrorKind::InvalidArgument,
        2 => ErrorKind::InvalidModel,
        3 => ErrorKind::Unsupported,
        4 => ErrorKind::Io,
        5 => ErrorKind::OutOfMemory,
        6 => ErrorKind::Device,
        8 => ErrorKind::Cancelled,
        9 => ErrorKind::TimedOut,
        _ => ErrorKind::Internal,
    };
    Err(Error { kind, message })
}

pub(crate) fn c_string(text: impl AsRef<[u8]>) -> Result<CString> {
    CString::new(text.as_ref()).map_err(|_| {
        let found = String::from_utf8_lossy(text.as_ref());
        Error::invalid(format!("expected no null character, found {found:?}"))
    })
}
