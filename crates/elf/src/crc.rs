//! Gives a rewritten file the CRC-32 of the original, which `.gnu_debuglink` records.
//!
//! With the rest of a file fixed, its CRC is an affine function, over GF(2), of any four adjacent
//! bytes, and that function is one to one. So we see what each of the 32 bits does to the sum, and
//! solve for the set of bits that yields the sum we want. Sums of parts combine in logarithmic
//! time, so no byte of the file is read twice.

use std::io;
use std::ops::Range;

use crc32fast::Hasher;
use rayon::prelude::*;

use crate::source::{CHUNK_SIZE, Source};

/// How much one thread sums at a time.
const JOB_SIZE: u64 = 16 * CHUNK_SIZE;

pub(crate) fn of_bytes(bytes: &[u8]) -> Hasher {
    let mut sum = Hasher::new();
    sum.update(bytes);
    sum
}

pub(crate) fn of_range(source: &Source, range: Range<u64>) -> io::Result<Hasher> {
    let starts: Vec<_> = range.clone().step_by(JOB_SIZE as usize).collect();
    let part = |start: u64| of_range_serially(source, start..range.end.min(start + JOB_SIZE));
    let parts = starts.into_par_iter().map(part);
    parts.try_reduce(Hasher::new, |first, second| Ok(join([&first, &second])))
}

pub(crate) fn of_range_serially(source: &Source, range: Range<u64>) -> io::Result<Hasher> {
    let mut sum = Hasher::new();
    source.stream(range, |chunk| {
        sum.update(chunk);
        Ok(())
    })?;
    Ok(sum)
}

/// The sum of these parts, one after the other.
pub(crate) fn join<const N: usize>(parts: [&Hasher; N]) -> Hasher {
    let mut sum = Hasher::new();
    parts.into_iter().for_each(|part| sum.combine(part));
    sum
}

/// The four bytes that, put between two parts, give the whole the sum `target`.
pub(crate) fn solve_padding(before: &Hasher, after: &Hasher, target: u32) -> [u8; 4] {
    let sum_with =
        |padding: u32| join([before, &of_bytes(&padding.to_le_bytes()), after]).finalize();
    let base = sum_with(0);
    // Each row is a change to the sum, with the padding bits that cause it.
    let mut rows: Vec<(u32, u32)> =
        (0..32).map(|bit| (sum_with(1 << bit) ^ base, 1 << bit)).collect();
    let mut wanted = (target ^ base, 0);
    while let Some((change, bits)) = rows.pop() {
        let pivot = change.isolate_lowest_one();
        for row in rows.iter_mut().chain([&mut wanted]).filter(|row| row.0 & pivot != 0) {
            *row = (row.0 ^ change, row.1 ^ bits);
        }
    }
    wanted.1.to_le_bytes()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn padding_reaches_any_sum(before: Vec<u8>, after: Vec<u8>, target: u32) {
            let padding = solve_padding(&of_bytes(&before), &of_bytes(&after), target);
            prop_assert_eq!(crc32fast::hash(&[&before, &padding[..], &after].concat()), target);
        }
    }
}
