//! Each codec behind one plain call.
#![allow(unsafe_code)]

use std::io::Write;

use dwindle_codec::{Format, Level, Stream, decompress_in_turn};
use zlib_rs::{Deflate, DeflateFlush};

pub const SHARD: usize = 256 << 10;
pub const MARKER: [u8; 4] = [0, 0, 0xff, 0xff];

pub fn ours(input: &[u8], format: Format, level: Level) -> Vec<u8> {
    let mut stream = Vec::new();
    let written = dwindle_codec::compress(input, format, level, &mut stream)
        .expect("a vector takes every write");
    assert_eq!(written, stream.len() as u64);
    stream
}

/// Stock zlib. Returns how much of `output` it filled.
pub fn zlib_compress(input: &[u8], level: i32, output: &mut [u8]) -> usize {
    let mut len = output.len() as _;
    // SAFETY: each pointer comes with the length of its slice.
    let status = unsafe {
        libz_sys::compress2(output.as_mut_ptr(), &mut len, input.as_ptr(), input.len() as _, level)
    };
    assert_eq!(status, libz_sys::Z_OK);
    len as usize
}

pub fn zlib_decompress(stream: &[u8], size: usize) -> Option<Vec<u8>> {
    let (mut output, mut len) = (vec![0; size], size as _);
    // SAFETY: each pointer comes with the length of its slice.
    let status = unsafe {
        libz_sys::uncompress(output.as_mut_ptr(), &mut len, stream.as_ptr(), stream.len() as _)
    };
    (status == libz_sys::Z_OK && len as usize == size).then_some(output)
}

pub fn libdeflate_decompress(stream: &[u8], size: usize) -> Option<Vec<u8>> {
    let mut output = vec![0; size];
    let len = libdeflater::Decompressor::new().zlib_decompress(stream, &mut output).ok()?;
    (len == size).then_some(output)
}

pub fn lend(stream: &[u8], format: Format, size: u64) -> Stream<'_> {
    let read_at = |offset, buffer: &mut [u8]| {
        buffer.copy_from_slice(&stream[offset as usize..][..buffer.len()]);
        Ok(())
    };
    Stream { len: stream.len() as u64, read_at: Box::new(read_at), format, size }
}

pub fn decompress_to(
    stream: &[u8],
    format: Format,
    size: u64,
    sink: &mut dyn Write,
) -> dwindle_codec::Result<()> {
    decompress_in_turn(&[lend(stream, format, size)], |streams| streams.write_next(sink))
}

/// Decompresses into memory and into a sink, which must agree.
pub fn ours_decompress(
    stream: &[u8],
    format: Format,
    size: usize,
) -> dwindle_codec::Result<Vec<u8>> {
    let mut streamed = Vec::new();
    let outcome = decompress_to(stream, format, size as u64, &mut streamed);
    assert!(streamed.len() <= size);
    let whole = dwindle_codec::decompress(stream, format, size as u64);
    assert!(whole.as_ref().ok() == outcome.is_ok().then_some(&streamed));
    whole
}

/// Checks that three decoders read our stream, and that only its shards end in markers. Returns its size.
pub fn check_zlib(input: &[u8], level: Level) -> usize {
    let stream = ours(input, Format::Zlib, level);
    assert!(zlib_decompress(&stream, input.len()).as_deref() == Some(input));
    assert!(libdeflate_decompress(&stream, input.len()).as_deref() == Some(input));
    assert!(ours_decompress(&stream, Format::Zlib, input.len()).unwrap() == input);
    let markers = stream[..stream.len() - 4].windows(4).filter(|bytes| *bytes == MARKER).count();
    let shard = if level == Level::Best { 4 * SHARD } else { SHARD };
    assert_eq!(markers + 1, input.len().div_ceil(shard).max(1));
    stream.len()
}

/// One stream, with `flush` after each piece but the last, or after that too.
pub fn flushed<'a>(
    pieces: impl IntoIterator<Item = &'a [u8]>,
    level: i32,
    flush: DeflateFlush,
    flush_last: bool,
) -> Vec<u8> {
    let mut pieces: Vec<_> = pieces.into_iter().collect();
    pieces.extend(flush_last.then_some(&[][..]));
    let mut stream = vec![0; pieces.iter().map(|piece| 2 * piece.len() + 64).sum()];
    let mut deflate = Deflate::new(level, true, 15);
    for (index, piece) in pieces.iter().enumerate() {
        let flush = if index + 1 == pieces.len() { DeflateFlush::Finish } else { flush };
        deflate.compress(piece, &mut stream[deflate.total_out() as usize..], flush).unwrap();
    }
    stream.truncate(deflate.total_out() as usize);
    stream
}
