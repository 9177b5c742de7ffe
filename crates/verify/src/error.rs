//! Why a pair of files could not be checked.

use std::fmt;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// One of the files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Before,
    After,
    /// A file that either of them links by `.gnu_debugaltlink`.
    Common,
}

impl fmt::Display for Side {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::Before => "the original",
            Self::After => "the rewritten file",
            Self::Common => "the common file",
        })
    }
}

/// The check reached no verdict.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read the unit at {offset:#x} of {side}: {cause}")]
    Unit { side: Side, offset: u64, cause: Fault },
    #[error("cannot read {section} of {side}: {cause}")]
    Section { side: Side, section: &'static str, cause: Fault },
    #[error("the files link different common files, and that of {side} is not at hand")]
    NeedsCommonFile { side: Side },
}

/// What is wrong with some DWARF.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum Fault {
    #[error(transparent)]
    Malformed(#[from] gimli::Error),
    #[error("{0}")]
    Invalid(&'static str),
    #[error("{0} points into an unknown section")]
    UnknownOffset(gimli::DwAt),
}
