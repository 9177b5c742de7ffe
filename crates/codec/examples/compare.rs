//! Sizes and speeds beside other deflate encoders, on one core.
//!
//! `cargo run --release -p dwindle-codec --example compare -- [--quick] FILE...`
//!
//! Each file is raw bytes, such as a section from `objcopy --dump-section`. The peers get a file whole,
//! as objcopy gives it to zlib; ours pays for its shards. `--quick` leaves out the slowest levels.

#[path = "../tests/codec/peers.rs"]
#[allow(dead_code, reason = "shared with the tests")]
mod peers;

use std::time::{Duration, Instant};

use dwindle_codec::{Format, Level};

/// A quick codec runs again and again for this long, and its best time counts.
const PATIENCE: Duration = Duration::from_millis(400);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Encoder {
    Zlib(i32),
    ZlibRs(i32),
    Libdeflate(i32),
    Dwindle(Level),
}
use Encoder::*;

/// Each group is measured against its first member.
const GROUPS: [&[Encoder]; 3] = [
    &[Zlib(1), ZlibRs(1), ZlibRs(2), Libdeflate(1), Libdeflate(2), Dwindle(Level::Fast)],
    &[Zlib(6), ZlibRs(6), Libdeflate(6), Libdeflate(7), Dwindle(Level::Default)],
    &[Zlib(9), Libdeflate(9), Libdeflate(12), Dwindle(Level::Best)],
];

impl Encoder {
    fn compress(self, input: &[u8], mut output: &mut [u8]) -> usize {
        match self {
            Zlib(level) => peers::zlib_compress(input, level, output),
            ZlibRs(level) => {
                let config = zlib_rs::DeflateConfig::new(level);
                zlib_rs::compress_slice(output, input, config).0.len()
            }
            Libdeflate(level) => {
                let level =
                    libdeflater::CompressionLvl::new(level).expect("a level that libdeflate has");
                libdeflater::Compressor::new(level)
                    .zlib_compress(input, output)
                    .expect("room for the output")
            }
            Dwindle(level) => dwindle_codec::compress(input, Format::Zlib, level, &mut output)
                .expect("room for the output") as usize,
        }
    }
}

/// The result of `work`, and its best time in seconds.
fn measure(mut work: impl FnMut() -> usize) -> (usize, f64) {
    let (began, mut best) = (Instant::now(), Duration::MAX);
    loop {
        let start = Instant::now();
        let result = work();
        best = best.min(start.elapsed());
        if began.elapsed() > PATIENCE {
            return (result, best.as_secs_f64());
        }
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (flags, paths): (Vec<_>, Vec<_>) =
        std::env::args().skip(1).partition(|argument| argument == "--quick");
    let files =
        paths.iter().map(|path| std::fs::read(path).map_err(|error| format!("{path}: {error}")));
    let files = files.collect::<Result<Vec<_>, _>>()?;
    let total: usize = files.iter().map(Vec::len).sum();
    if total == 0 {
        return Err("usage: compare [--quick] FILE...".into());
    }
    rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global()?;
    let mut output = vec![1; 2 * total + 1024];

    println!(
        "{:20} {:>12} {:>8} {:>8} {:>8} {:>8}",
        "encoder", "bytes", "of input", "of zlib", "MB/s", "speed-up"
    );
    for group in &GROUPS[..if flags.is_empty() { 3 } else { 2 }] {
        let mut zlib = None;
        for encoder in *group {
            let (size, seconds) =
                measure(|| files.iter().map(|file| encoder.compress(file, &mut output)).sum());
            let (zlib_size, zlib_seconds) = *zlib.get_or_insert((size, seconds));
            println!(
                "{:20} {size:12} {:7.2}% {:7.2}% {:8.1} {:7.2}x",
                format!("{encoder:?}"),
                100.0 * size as f64 / total as f64,
                100.0 * size as f64 / zlib_size as f64,
                total as f64 / seconds / 1e6,
                zlib_seconds / seconds,
            );
        }
        println!();
    }

    let streams: Vec<_> =
        files.iter().map(|file| (peers::ours(file, Format::Zlib, Level::Default), file)).collect();
    type Decoder = fn(&[u8], usize) -> Option<Vec<u8>>;
    let ours: Decoder =
        |stream, size| dwindle_codec::decompress(stream, Format::Zlib, size as u64).ok();
    println!("{:20} {:>8}", "decoder", "MB/s");
    for (name, decode) in [
        ("Zlib", peers::zlib_decompress as Decoder),
        ("Libdeflate", peers::libdeflate_decompress),
        ("Dwindle", ours),
    ] {
        assert!(
            streams.iter().all(|(stream, file)| decode(stream, file.len()).as_ref() == Some(file))
        );
        let (size, seconds) = measure(|| {
            streams
                .iter()
                .filter_map(|(stream, file)| decode(stream, file.len()))
                .map(|bytes| bytes.len())
                .sum()
        });
        println!("{name:20} {:8.1}", size as f64 / seconds / 1e6);
    }
    Ok(())
}
