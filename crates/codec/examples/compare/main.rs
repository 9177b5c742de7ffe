//! Sizes and speeds beside other deflate encoders and decoders, on one core.
//!
//! `cargo run --release -p dwindle-codec --example compare -- [GROUP...] FILE...`
//!
//! A group is `--fast`, `--default`, `--best` or `--decode`; without one, all run. Each file is raw
//! bytes, such as a section from `objcopy --dump-section`. The peers get a file whole, as objcopy gives
//! it to zlib; ours pays for its shards. Times are CPU time.

mod isal;
#[path = "../../tests/codec/peers.rs"]
#[allow(dead_code, reason = "shared with the tests")]
mod peers;

use dwindle_codec::{Format, LazyBytes, Level};
use rustix::time::{ClockId, clock_gettime};

/// A quick codec runs again and again for this many seconds, and its best time counts.
const PATIENCE: f64 = 0.4;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Encoder {
    Zlib(i32),
    ZlibRs(i32),
    Libdeflate(i32),
    IsaL(u32),
    Dwindle(Level),
}
use Encoder::*;

/// Each group is measured against its first member.
const GROUPS: [(&str, &[Encoder]); 3] = [
    ("--fast", &[Zlib(1), ZlibRs(2), Libdeflate(1), Libdeflate(2), IsaL(1), IsaL(3), FAST]),
    ("--default", &[Zlib(6), ZlibRs(6), Libdeflate(6), Libdeflate(7), Dwindle(Level::Default)]),
    ("--best", &[Zlib(9), Libdeflate(9), Libdeflate(10), Dwindle(Level::Best)]),
];
const FAST: Encoder = Dwindle(Level::Fast);

impl Encoder {
    /// `None` if it is not installed.
    fn compress(self, input: &[u8], mut output: &mut [u8]) -> Option<usize> {
        Some(match self {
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
            IsaL(level) => isal::compress(input, level, output)?,
            Dwindle(level) => dwindle_codec::compress(input, Format::Zlib, level, &mut output)
                .expect("room for the output") as usize,
        })
    }
}

/// The result of `work`, and its best time in seconds.
fn measure<T>(mut work: impl FnMut() -> T) -> (T, f64) {
    let now = || {
        let time = clock_gettime(ClockId::ThreadCPUTime);
        time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
    };
    let (began, mut best) = (now(), f64::MAX);
    loop {
        let start = now();
        let result = work();
        best = best.min(now() - start);
        if now() - began > PATIENCE {
            return (result, best);
        }
    }
}

fn compare_encoders(group: &[Encoder], files: &[Vec<u8>], total: usize) {
    println!(
        "{:20} {:>12} {:>8} {:>8} {:>8} {:>8}",
        "encoder", "bytes", "of input", "of zlib", "MB/s", "speed-up"
    );
    let (mut output, mut zlib) = (vec![1; total + total / 4 + 1024], None);
    for encoder in group {
        let name = format!("{encoder:?}");
        let sizes = || files.iter().map(|file| encoder.compress(file, &mut output)).sum();
        let (Some::<usize>(size), seconds) = measure(sizes) else {
            println!("{name:20} is not installed");
            continue;
        };
        let (zlib_size, zlib_seconds) = *zlib.get_or_insert((size, seconds));
        println!(
            "{name:20} {size:12} {:7.2}% {:7.2}% {:8.1} {:7.2}x",
            100.0 * size as f64 / total as f64,
            100.0 * size as f64 / zlib_size as f64,
            total as f64 / seconds / 1e6,
            zlib_seconds / seconds,
        );
    }
}

type Decoder = fn(&[u8], usize) -> Option<Vec<u8>>;

const DECODERS: [(&str, Decoder); 4] = [
    ("Zlib", peers::zlib_decompress),
    ("ZlibRs", |stream, size| {
        let mut output = vec![0; size];
        let status = zlib_rs::decompress_slice(&mut output, stream, Default::default()).1;
        (status == zlib_rs::ReturnCode::Ok).then_some(output)
    }),
    ("Libdeflate", peers::libdeflate_decompress),
    ("Dwindle", |stream, size| dwindle_codec::decompress(stream, Format::Zlib, size as u64).ok()),
];

/// Opens a stream and reads the byte in its middle.
fn read_middle(stream: &[u8], size: usize) -> Option<u8> {
    let read_at = |offset: u64, buffer: &mut [u8]| {
        buffer.copy_from_slice(&stream[offset as usize..][..buffer.len()]);
        Ok(())
    };
    let lazy = LazyBytes::open(stream.len() as u64, read_at, Format::Zlib, size as u64).ok()?;
    Some(lazy.get_from(size / 2).ok()?[0])
}

fn compare_decoders(files: &[Vec<u8>], total: usize) {
    for encoder in [Dwindle(Level::Default), Libdeflate(6)] {
        let compress = |file: &Vec<u8>| {
            let mut stream = vec![0; 2 * file.len() + 1024];
            let len = encoder.compress(file, &mut stream).expect("both are built in");
            stream[..len].to_vec()
        };
        let streams: Vec<_> = files.iter().map(|file| (compress(file), file)).collect();
        println!("decoding the output of {encoder:?}");
        for (name, decode) in DECODERS {
            let (outputs, seconds) = measure(|| {
                streams.iter().map(|(stream, file)| decode(stream, file.len())).collect()
            });
            assert!(Option::<Vec<_>>::as_deref(&outputs) == Some(files));
            println!("{name:20} {:8.1} MB/s", total as f64 / seconds / 1e6);
        }
        let is_right = |(stream, file): &(Vec<u8>, &Vec<u8>)| {
            read_middle(stream, file.len()).as_ref() == file.get(file.len() / 2)
        };
        let (all_right, seconds) = measure(|| streams.iter().all(is_right));
        assert!(all_right);
        println!("{:20} {:8.2} ms", "each middle byte", seconds * 1e3);
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (flags, paths): (Vec<_>, Vec<_>) =
        std::env::args().skip(1).partition(|argument| argument.starts_with("--"));
    let files =
        paths.iter().map(|path| std::fs::read(path).map_err(|error| format!("{path}: {error}")));
    let files = files.collect::<Result<Vec<_>, _>>()?;
    let total: usize = files.iter().map(Vec::len).sum();
    let is_known =
        |flag: &String| flag == "--decode" || GROUPS.iter().any(|(name, _)| flag == name);
    if total == 0 || !flags.iter().all(is_known) {
        return Err("usage: compare [--fast] [--default] [--best] [--decode] FILE...".into());
    }
    rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global()?;
    let is_chosen = |name: &str| flags.is_empty() || flags.iter().any(|flag| flag == name);
    for (_, group) in GROUPS.iter().filter(|(name, _)| is_chosen(name)) {
        compare_encoders(group, &files, total);
    }
    if is_chosen("--decode") {
        compare_decoders(&files, total);
    }
    Ok(())
}
