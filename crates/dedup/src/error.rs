//! Why debug sections could not be rewritten.

/// Why [`deduplicate`](crate::deduplicate) gave up. The input is never changed.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// The input breaks the DWARF specification.
    #[error("{0}")]
    Corrupt(String),
    /// The input may be valid, but holds something that cannot be rewritten safely.
    #[error("{0}")]
    Unsupported(String),
}

pub(crate) type Result<T> = std::result::Result<T, Error>;

macro_rules! corrupt {
    ($($message:tt)*) => { $crate::Error::Corrupt(format!($($message)*)) };
}

macro_rules! unsupported {
    ($($message:tt)*) => { $crate::Error::Unsupported(format!($($message)*)) };
}

pub(crate) use {corrupt, unsupported};
