//! Why a file failed.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;

use crate::Skip;

pub(crate) type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    File(#[from] dwindle_elf::Error),
    #[error("no debug info")]
    NoDebugInfo,
    #[error("its debug info is compressed: run dwindle shrink on it")]
    Compressed,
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
    #[error("-o leads to this input itself: leave -o out to rewrite it in place")]
    OutputIsInput,
    #[error("-o would copy this symlink over what it leads to")]
    SymlinkToOutput,
    #[error("-o must make a folder here, and does not follow this symlink: remove it")]
    SymlinkInOutput,
    #[error(transparent)]
    NotFound(#[from] dwindle_elf::NotFound),
    #[error("this is no common file, and -m would write over it")]
    NoCommonFile,
    #[error("other files may point into this common file, so it stays: give -m another name")]
    OtherCommonFile,
    #[error("cannot split it: {0}")]
    NotSplit(&'static str),
    #[error("cannot split it: {0}")]
    SkippedNotSplit(Skip),
    #[error("a different debug file has this name ({0}): remove it, or split into another folder")]
    OtherDebugFile(String),
}

impl Error {
    pub fn is_not_elf(&self) -> bool {
        matches!(self, Self::File(dwindle_elf::Error::NotElf))
    }

    pub(crate) fn is_lost(&self) -> bool {
        matches!(self, Self::Lost(_)) || matches!(self, Self::In { cause, .. } if cause.is_lost())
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

pub(crate) fn catch_panic<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or(panic.downcast_ref::<&str>().copied());
        Err(Error::Panic(text.unwrap_or("a panic").into()))
    })
}
