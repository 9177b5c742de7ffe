//! The inner loops, in portable form and for the vector units of some CPUs.
//!
//! The portable form of a kernel is its definition. Every other form gives exactly the same result.

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;

#[cfg(target_arch = "x86_64")]
pub use {avx2::Avx2, avx512::Avx512};

use super::alphabet::{MAX_DISTANCE, Token};
use super::bits::Bits;
use super::block::TokenCodes;
use super::finder::Stamp;
use super::parse::Choices;
use super::stretch::{Candidate, Matches, Window};
use super::{CHUNK, LANES, PerPosition};

/// How many bytes one comparison covers.
pub const PROBE: usize = 32;

/// A value of such a type proves that this CPU can run its kernels.
pub trait Kernels: Copy {
    /// Compiles plain code for this CPU. `work` and all that it calls must be inlined.
    fn run<R>(self, work: impl FnOnce() -> R) -> R;

    #[inline(always)]
    fn common_prefix(self, a: &[u8; PROBE], b: &[u8; PROBE]) -> usize {
        let [low, high] = differences(a, b);
        (if low != 0 { low.trailing_zeros() } else { 128 + high.trailing_zeros() }) as usize / 8
    }

    #[inline(always)]
    fn common_suffix(self, a: &[u8; PROBE], b: &[u8; PROBE]) -> usize {
        let [low, high] = differences(a, b);
        (if high != 0 { high.leading_zeros() } else { 128 + low.leading_zeros() }) as usize / 8
    }

    /// Lists each position whose `earlier` one is in reach, is not `known`, and is at another distance than
    /// for the position before. The last test is skipped once in `LANES`, of which the lengths are a multiple.
    /// Returns how many there are.
    fn list_candidates(
        self,
        stamps: &[Stamp],
        earlier: &[Stamp],
        known: Option<&[Stamp]>,
        list: &mut PerPosition<Candidate>,
    ) -> usize {
        let (mut count, mut last_gap) = (0, 0);
        for (at, (&stamp, &source)) in stamps.iter().zip(earlier).enumerate() {
            let gap = stamp.wrapping_add(!source);
            let is_new = ((gap != last_gap) | (at % LANES == 0))
                & known.is_none_or(|known| known[at] as u16 != source as u16);
            list[count % CHUNK] = Candidate { at: at as u16, gap: gap as u16 };
            count += usize::from(is_new & (gap < MAX_DISTANCE as u32));
            last_gap = gap;
        }
        count
    }

    fn stretch(self, window: &Window, candidates: &[Candidate], matches: &mut Matches) {
        self.run(
            #[inline(always)]
            || {
                for ((&candidate, start), reach) in
                    candidates.iter().zip(&mut matches.starts).zip(&mut matches.reaches)
                {
                    (*start, *reach) = window.stretch(self, candidate);
                }
            },
        );
    }

    /// Looks up every byte of `input` in `table`.
    fn translate(self, table: &[u8; 256], input: &[u8], output: &mut [u8]) {
        for (output, &index) in output.iter_mut().zip(input) {
            *output = table[usize::from(index)];
        }
    }

    /// The length of `values` is a multiple of `LANES`.
    fn running_maximum(self, values: &mut [u32]) {
        let mut maximum = 0;
        for value in values {
            maximum = maximum.max(*value);
            *value = maximum;
        }
    }

    /// Copies the choices on the path from `start` to `end`. Returns their number and where the last one ends.
    fn follow_path(
        self,
        choices: &Choices,
        start: usize,
        end: usize,
        path: &mut Choices,
    ) -> (usize, usize) {
        let (mut count, mut at) = (0, start);
        while at < end.min(CHUNK) {
            path.steps[count % CHUNK] = choices.steps[at];
            path.values[count % CHUNK] = choices.values[at];
            count += 1;
            at += usize::from(choices.steps[at]);
        }
        (count, at)
    }

    fn write_tokens(self, tokens: &[Token], codes: &TokenCodes, bits: &mut Bits) {
        self.run(
            #[inline(always)]
            || bits.put_all(tokens.iter().map(|&token| codes.encode(token))),
        );
    }
}

#[inline(always)]
fn differences(a: &[u8; PROBE], b: &[u8; PROBE]) -> [u128; 2] {
    let half = |bytes: &[u8; PROBE], index: usize| u128::from_le_bytes(bytes.as_chunks().0[index]);
    [half(a, 0) ^ half(b, 0), half(a, 1) ^ half(b, 1)]
}

#[derive(Clone, Copy)]
pub struct Portable;

impl Kernels for Portable {
    #[inline(never)]
    fn run<R>(self, work: impl FnOnce() -> R) -> R {
        work()
    }
}
