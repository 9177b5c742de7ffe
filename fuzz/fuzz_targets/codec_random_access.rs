//! Parts of a good stream are the right bytes, and a damaged one, read whole, gives no wrong ones.
#![no_main]

#[path = "../../crates/codec/tests/codec/peers.rs"]
#[allow(dead_code, reason = "shared with the tests")]
mod peers;

use dwindle_codec::{Format, LazyBytes, Level};
use zlib_rs::DeflateFlush::{FullFlush, SyncFlush};

type Case<'a> = (u8, u32, Vec<(u32, u8)>, [(u32, u16); 3], &'a [u8]);

libfuzzer_sys::fuzz_target!(|case: Case| {
    let (kind, size, damage, reads, bytes) = case;
    let size = size as usize % (5 * peers::SHARD);
    let mut input = bytes.repeat(size.div_ceil(bytes.len().max(1)));
    input.truncate(size);
    let level = (kind / 4 % 3).into();
    let mut stream = match kind % 4 {
        0 => peers::ours(&input, Format::Zlib, Level::Fast),
        1 => peers::flushed([&input[..]], level, FullFlush, false),
        2 => peers::flushed(input.chunks(peers::SHARD), level, FullFlush, true),
        _ => peers::flushed(input.chunks(peers::SHARD), level, SyncFlush, true),
    };
    let body = &mut stream[2..];
    for &(at, bits) in &damage {
        body[at as usize % body.len()] ^= bits;
    }
    let read_at = |offset: u64, buffer: &mut [u8]| {
        buffer.copy_from_slice(&stream[offset as usize..][..buffer.len()]);
        Ok(())
    };
    let open = || LazyBytes::open(stream.len() as u64, read_at, Format::Zlib, input.len() as u64);
    let mut saved = Vec::new();
    for (start, len) in reads {
        let lazy = open().unwrap().with_checkpoints(std::mem::take(&mut saved));
        let start = start as usize % (input.len() + 1);
        let range = start..input.len().min(start + usize::from(len));
        let part = lazy.get(range.clone());
        assert!(!damage.is_empty() || part.unwrap() == &input[range]);
        lazy.write_checkpoints(&mut saved).unwrap();
    }
    let lazy = open().unwrap().with_checkpoints(saved);
    let expected = peers::zlib_decompress(&stream, input.len());
    let whole = lazy.get(0..input.len()).ok();
    // In a run of one byte, the shards around a damaged one can still give what the checksum covers.
    assert!(input.is_empty() || whole == expected.as_deref() || whole == Some(&input[..]));
});
