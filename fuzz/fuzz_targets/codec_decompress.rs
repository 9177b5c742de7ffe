//! No stream makes a decoder panic, and a zlib stream gets the verdict that zlib gives it.
#![no_main]

#[path = "../../crates/codec/tests/codec/peers.rs"]
#[allow(dead_code, reason = "shared with the tests")]
mod peers;

use dwindle_codec::Format;
use zlib_rs::DeflateFlush::FullFlush;

const SHARD: usize = 64 << 10;

libfuzzer_sys::fuzz_target!(|case: (u16, Vec<(u32, u8)>, &[u8])| {
    let (size, damage, bytes) = case;
    for format in [Format::Zlib, Format::Zstd] {
        let _ = peers::ours_decompress(bytes, format, size.into());
    }

    // Raw bytes are hardly ever a sharded stream, so build one from them and damage that.
    let input: Vec<u8> = bytes.iter().copied().cycle().take(8 * usize::from(size)).collect();
    let mut stream = peers::flushed(input.chunks(SHARD), (size % 4).into(), FullFlush, true);
    let body = &mut stream[2..];
    for (at, bits) in damage {
        body[at as usize % body.len()] ^= bits;
    }
    let read = peers::ours_decompress(&stream, Format::Zlib, input.len()).ok();
    assert!(read == peers::zlib_decompress(&stream, input.len()));
});
