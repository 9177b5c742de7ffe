//! What can go wrong with a file. Messages leave the path to the caller.

use std::io;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("not an ELF file")]
    NotElf,
    #[error("truncated or corrupt: {0}")]
    Corrupt(String),
    /// A well-formed file that we cannot rewrite safely.
    #[error("{0}")]
    Unsupported(String),
    #[error("cannot {action}: {cause}")]
    Write { action: &'static str, cause: io::Error },
    #[error("another program changed the file in the meantime")]
    ChangedMeanwhile,
}

impl Error {
    pub(crate) fn too_large_for_32_bits() -> Self {
        Self::Unsupported(
            "the result would pass 4 GiB, the limit of this file's 32-bit offsets".into(),
        )
    }

    /// For `map_err`: says what we were doing to a file when it failed.
    pub(crate) fn cannot<E: Into<io::Error>>(action: &'static str) -> impl Fn(E) -> Self {
        move |cause| Self::Write { action, cause: cause.into() }
    }
}

impl From<object::Error> for Error {
    fn from(error: object::Error) -> Self {
        Self::Corrupt(error.to_string())
    }
}
