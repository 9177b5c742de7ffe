//! Why a question could not be answered. Errors are remembered and shared, so they are cheap to clone.

use std::sync::Arc;

use dwindle_elf::NotFound;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Damaged(Arc<Damage>),
    /// A section could not be read or decompressed.
    #[error(transparent)]
    Unreadable(Arc<dwindle_elf::Error>),
    /// The debug info goes on in another file, which is missing.
    #[error(transparent)]
    NotFound(Arc<NotFound>),
}

#[derive(Debug, thiserror::Error)]
#[error("{section} is damaged at {offset:#x}: {what}")]
pub struct Damage {
    pub section: &'static str,
    pub offset: u64,
    pub what: &'static str,
}

impl From<dwindle_elf::Error> for Error {
    fn from(error: dwindle_elf::Error) -> Self {
        Self::Unreadable(error.into())
    }
}

impl From<NotFound> for Error {
    fn from(error: NotFound) -> Self {
        Self::NotFound(error.into())
    }
}
