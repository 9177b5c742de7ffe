//! Cuts the input into equal shards, deflates them in parallel and joins them into one zlib stream.

use std::io::{self, Write};

use zlib_rs::adler32::{adler32, adler32_combine};

use super::{EMPTY_SUM, LARGE_SHARD, SMALL_SHARD};
use crate::{Level, deflate::deflate, ordered, source::Source};

/// Every shard starts with an empty window, and a reader inflates a whole one to get at any byte.
/// Against a mebibyte, a quarter costs 0.3% in size.
fn shard_size(level: Level) -> usize {
    if level == Level::Best { LARGE_SHARD } else { SMALL_SHARD }
}

pub(crate) fn compress(source: Source, level: Level, sink: &mut dyn Write) -> io::Result<u64> {
    let header = header(level);
    sink.write_all(&header)?;
    let mut written = header.len() as u64;
    let mut sum = EMPTY_SUM;
    let shard_size = shard_size(level);
    let count = source.piece_count(shard_size);
    let produce = |input: &mut Vec<u8>, index, output: &mut Vec<u8>| {
        let shard = source.piece(index, shard_size, input)?;
        deflate(shard, level, index + 1 == count, output);
        io::Result::Ok((adler32(EMPTY_SUM, shard), shard.len() as u64))
    };
    ordered::with_results(count, produce, |next| {
        let mut output = Vec::new();
        (0..count).try_for_each(|_| {
            let (shard_sum, len) = next(&mut output)?;
            sum = adler32_combine(sum, shard_sum, len);
            written += output.len() as u64;
            sink.write_all(&output)
        })
    })?;
    let trailer = sum.to_be_bytes();
    sink.write_all(&trailer)?;
    Ok(written + trailer.len() as u64)
}

/// Deflate with a 32 KiB window, then the level hint and its check bits.
fn header(level: Level) -> [u8; 2] {
    match level {
        Level::Fast => [0x78, 0x01],
        Level::Default => [0x78, 0x9c],
        Level::Best => [0x78, 0xda],
    }
}
