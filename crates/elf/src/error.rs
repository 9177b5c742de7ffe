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
}

impl From<object::Error> for Error {
    fn from(error: object::Error) -> Self {
        Self::Corrupt(error.to_string())
    }
}
