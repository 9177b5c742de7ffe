//! Promises that the public interface cannot show.

use proptest::prelude::*;

use super::*;
use crate::inputs::{mixed, recipe, seeded};

const LEVELS: [Level; 3] = [Level::Fast, Level::Default, Level::Best];

fn afresh(kernels: impl Kernels, level: Level, shard: &[u8]) -> Vec<u8> {
    let mut output = Vec::new();
    Encoder::new(level).deflate(kernels, shard, false, &mut output);
    output
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn every_cpu_writes_the_same_bytes((seed, len) in recipe(17), level in 0..3usize) {
        let (shard, level) = (mixed(seed, len), LEVELS[level]);
        let expected = afresh(kernels::Portable, level, &shard);
        #[cfg(target_arch = "x86_64")]
        {
            assert!(kernels::Avx2::detect().is_none_or(|cpu| afresh(cpu, level, &shard) == expected));
            assert!(kernels::Avx512::detect().is_none_or(|cpu| afresh(cpu, level, &shard) == expected));
        }
        // This thread's encoder still holds whatever the earlier cases left in it.
        let mut reused = vec![0xaa; 100];
        deflate(&shard, level, false, &mut reused);
        assert!(reused == expected);
    }

    #[test]
    fn every_way_around_a_false_marker_decodes((seed, len) in recipe(15)) {
        let (shard, mut output) = (mixed(seed, len), Vec::new());
        let mut encoder = Encoder::new(Level::Fast);
        for attempt in [Attempt::Shifted(1), Attempt::Shifted(3), Attempt::FixedLiterals] {
            encoder.attempt(kernels::Portable, attempt, &shard, true, &mut output);
            let mut read = vec![0; len];
            let size = libdeflater::Decompressor::new().deflate_decompress(&output, &mut read);
            assert!(size == Ok(len) && read == shard);
        }
        assert_eq!(memmem::find(&output, MARKER), None);
    }
}

#[test]
fn a_sync_flush_starts_at_every_bit_but_the_one_that_old_libbacktrace_misreads() {
    let mut is_seen = [false; 8];
    for seed in 0..200 {
        let (shard, mut stream, mut read) = (mixed(seed, 500), Vec::new(), [0; 500]);
        deflate(&shard, Level::Fast, false, &mut stream);
        let mut lanes = [crate::inflate::Lane::new(&stream, &mut read)];
        assert_eq!(crate::inflate::run(&mut lanes), [Some(crate::inflate::Ending::Flushed)]);
        is_seen[lanes[0].block_start.unwrap() % 8] = true;
    }
    assert_eq!(is_seen, [true, true, true, true, true, false, true, true]);
}
