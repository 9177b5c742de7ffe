//! Streams as other tools write them.

use dwindle_codec::{Format, Level, decompress_in_turn};
use zlib_rs::DeflateFlush;

use crate::inputs::{mixed, noise};
use crate::peers::{flushed, lend, ours, ours_decompress};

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

#[test]
fn a_bad_stream_among_others_fails_alone() {
    let mut cases = Vec::new();
    for ((name, stream, input), seed) in streams().into_iter().zip(0..) {
        let own = mixed(seed, 99 << seed);
        let format = if seed % 5 == 4 { Format::Zstd } else { Format::Zlib };
        let mut damaged = stream.clone();
        damaged[stream.len() / 2] ^= 4;
        cases.push(("ours", ours(&own, format, Level::Fast), format, own.len(), Some(own)));
        cases.push((name, damaged, Format::Zlib, input.len(), None));
        cases.push((name, stream, Format::Zlib, input.len(), Some(input)));
    }
    let lent: Vec<_> = cases.iter().map(|it| lend(&it.1, it.2, it.3 as u64)).collect();
    decompress_in_turn(&lent, |streams| {
        for (name, .., expected) in &cases {
            let mut output = Vec::new();
            assert!(streams.write_next(&mut output).ok().map(|()| output) == *expected, "{name}");
        }
    });
}
