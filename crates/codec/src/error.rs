//! Why a stream could not be decompressed.

/// Why a stream could not be decompressed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error(
        "the stated size of {stated} bytes is more than these {compressed} compressed bytes can hold"
    )]
    ImpossibleSize { stated: u64, compressed: u64 },
    #[error("not enough memory for {size} decompressed bytes")]
    OutOfMemory { size: u64 },
    #[error("the compressed data is corrupt: {0}")]
    Corrupt(&'static str),
    #[error("the compressed data is cut short")]
    Truncated,
    #[error("the checksum of the compressed data is wrong")]
    Checksum,
    #[error("the compressed data holds {actual} bytes, not the stated {stated}")]
    TooShort { stated: u64, actual: u64 },
    #[error("the compressed data holds more than the stated {stated} bytes")]
    TooLong { stated: u64 },
    /// The sink failed.
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

pub type Result<T> = std::result::Result<T, Error>;
