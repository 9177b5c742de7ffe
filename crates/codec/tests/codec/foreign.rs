//! Streams as other tools write them.

use dwindle_codec::Format;
use zlib_rs::DeflateFlush;

use crate::inputs::{mixed, noise};
use crate::peers::{flushed, ours_decompress};

/// Each is a name, a stream, and what it holds.
pub fn streams() -> Vec<(&'static str, Vec<u8>, Vec<u8>)> {
    use DeflateFlush::{FullFlush, SyncFlush};
    const SHARD: usize = 64 << 10;
    let input = mixed(7, 9 * SHARD + 100);
    let even = input[..8 * SHARD].to_vec();
    let mut marked = noise(8, 5 * SHARD);
    marked[2 * SHARD + 50..][..4].copy_from_slice(&[0, 0, 0xff, 0xff]);
    let long = mixed(9, 5 << 20);
    let (head, tail) = input.split_at(3 * SHARD);
    let whole = |input, level| flushed([input], level, FullFlush, false);
    let uneven = head.chunks(SHARD).chain(tail.chunks(SHARD + 9));
    vec![
        ("objcopy", whole(&input, 6), input.clone()),
        ("long", whole(&long, 2), long.clone()),
        ("stored", whole(&input, 0), input.clone()),
        ("fixed codes", whole(&input, 1), input.clone()),
        ("lld", flushed(input.chunks(SHARD), 2, FullFlush, false), input.clone()),
        ("mold", flushed(input.chunks(SHARD), 2, FullFlush, true), input.clone()),
        ("mold, even", flushed(even.chunks(SHARD), 2, FullFlush, true), even.clone()),
        ("pigz", flushed(input.chunks(SHARD), 6, SyncFlush, false), input.clone()),
        ("uneven", flushed(uneven, 2, FullFlush, false), input.clone()),
        ("false marker", flushed(marked.chunks(SHARD), 0, FullFlush, false), marked.clone()),
        ("two streams", [whole(head, 6), whole(tail, 6)].concat(), input.clone()),
        ("padded", [whole(&input, 6), vec![0; 7]].concat(), input.clone()),
    ]
}

#[test]
fn every_layout_is_read() {
    for (name, stream, input) in streams() {
        let output = ours_decompress(&stream, Format::Zlib, input.len());
        assert!(output.unwrap_or_else(|error| panic!("{name}: {error}")) == input, "{name}");
    }
}
