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
    #[error("offset {offset:#x} is outside the {size} decompressed bytes")]
    OutOfRange { offset: u64, size: u64 },
    /// The source or the sink failed.
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

impl Clone for Error {
    fn clone(&self) -> Self {
        use Error::*;
        match *self {
            ImpossibleSize { stated, compressed } => ImpossibleSize { stated, compressed },
            OutOfMemory { size } => OutOfMemory { size },
            Corrupt(cause) => Corrupt(cause),
            Truncated => Truncated,
            Checksum => Checksum,
            TooShort { stated, actual } => TooShort { stated, actual },
            TooLong { stated } => TooLong { stated },
            OutOfRange { offset, size } => OutOfRange { offset, size },
            Io(ref error) => Io(std::io::Error::new(error.kind(), error.to_string())),
        }
    }
}

pub type Result<T> = std::result::Result<T, Error>;
