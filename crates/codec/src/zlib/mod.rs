//! The zlib container (RFC 1950) around independent deflate shards.

mod read;
pub(crate) mod shards;
mod write;

pub(crate) use read::{MAX_RATIO, Reader, decompress, decompress_serially, is_header};
pub(crate) use write::compress;

pub(crate) const HEADER_LEN: usize = 2;
/// The Adler-32 sum of no bytes.
pub(crate) const EMPTY_SUM: u32 = 1;
/// The shard sizes of our levels. The second is also lld's and mold's.
const SMALL_SHARD: usize = 256 << 10;
const LARGE_SHARD: usize = 1 << 20;
