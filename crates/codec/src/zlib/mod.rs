//! The zlib container (RFC 1950) around independent deflate shards.

mod read;
mod shards;
mod write;

pub(crate) use read::{capacity, decompress, decompress_to};
pub(crate) use write::compress;

const HEADER_LEN: usize = 2;
/// The Adler-32 sum of no bytes.
const EMPTY_SUM: u32 = 1;
