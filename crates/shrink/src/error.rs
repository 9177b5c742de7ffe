//! Why a file failed.

use std::any::Any;
use std::io;
use std::path::PathBuf;

pub(crate) type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    File(#[from] dwindle_elf::Error),
    #[error("corrupt debug info: {0}")]
    CorruptDebugInfo(String),
    #[error("the result failed verification, which is a fault in dwindle: {0}")]
    Lost(String),
    #[error("cannot verify: {0}")]
    Unverified(#[from] dwindle_verify::Error),
    #[error("internal error: {0}")]
    Panic(String),
    #[error("{}: {cause}", path.display())]
    In { path: PathBuf, cause: Box<Error> },
    #[error("-o would write two files here, or write over another input")]
    OutputClash,
}

impl Error {
    pub fn is_not_elf(&self) -> bool {
        matches!(self, Self::File(dwindle_elf::Error::NotElf))
    }

    pub(crate) fn from_panic(panic: &dyn Any) -> Self {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        Self::Panic(text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("a panic").into())
    }

    pub(crate) fn in_file(self, path: impl Into<PathBuf>) -> Self {
        Self::In { path: path.into(), cause: self.into() }
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::File(error.into())
    }
}
