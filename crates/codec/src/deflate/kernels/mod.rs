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
use super::greedy::RUN;
use super::parse::Choices;
use super::stretch::{Candidate, Matches, Window};
use super::{CHUNK, LANES, PerPosition};

/// Evaluates plain code as compiled for the CPU of `kernels`. All that it calls must be inlined.
macro_rules! compiled_for {
    ($kernels:expr, $work:expr) => {
        $kernels.run(
            #[inline(always)]
            || $work,
        )
    };
}
pub(crate) use compiled_for;

/// Whether `DWINDLE_CPU` names one of `kernels` as the most to use. It is for benchmarks and for
/// hunting faults: the output is the same.
#[cfg(target_arch = "x86_64")]
fn is_limited_to(kernels: &[&str]) -> bool {
    static LIMIT: std::sync::LazyLock<String> =
        std::sync::LazyLock::new(|| std::env::var("DWINDLE_CPU").unwrap_or_default());
    kernels.contains(&LIMIT.as_str())
}

/// How far a candidate is compared each way at first, and then in each further round.
pub const PROBE: usize = 32;
pub const STRIDE: usize = 2 * PROBE;

const TRIPLE_FACTOR: u32 = 0x9e37_79b1;

/// A value of such a type proves that this CPU can run its kernels.
pub trait Kernels: Copy {
    /// Use it through `compiled_for!`.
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

    #[inline(always)]
    fn long_prefix(self, a: &[u8; STRIDE], b: &[u8; STRIDE]) -> usize {
        let (a, b) = (a.as_chunks().0, b.as_chunks().0);
        let near = self.common_prefix(&a[0], &b[0]);
        near + near / PROBE * self.common_prefix(&a[1], &b[1])
    }

    #[inline(always)]
    fn long_suffix(self, a: &[u8; STRIDE], b: &[u8; STRIDE]) -> usize {
        let (a, b) = (a.as_chunks().0, b.as_chunks().0);
        let near = self.common_suffix(&a[1], &b[1]);
        near + near / PROBE * self.common_suffix(&a[0], &b[0])
    }

    /// Each byte, followed by three zeros.
    #[inline(always)]
    fn widen(self, bytes: &[u8; RUN]) -> [u32; RUN] {
        bytes.map(|byte| u32::from(byte).to_le())
    }

    /// Gives each position's distance minus one to its `earlier` one, and a byte of ones, or else two zeros
    /// if that is out of reach. The lengths of the inputs are a multiple of `LANES`.
    fn note_gaps(self, stamps: &[Stamp], earlier: &[Stamp], gaps: &mut [u16], near: &mut [u8]) {
        for ((gap, near), (stamp, earlier)) in
            gaps.iter_mut().zip(near).zip(stamps.iter().zip(earlier))
        {
            let found = stamp.wrapping_add(!earlier);
            (*gap, *near) =
                if found < MAX_DISTANCE as u32 { (found as u16, u8::MAX) } else { (0, 0) };
        }
    }

    /// Fills `hashes`, whose length is a multiple of `LANES`, from the three bytes at each position.
    /// `bytes` is longer by `LANES` or more.
    fn hash_triples(self, bytes: &[u8], hashes: &mut [u32]) {
        for (((hash, &a), &b), &c) in hashes.iter_mut().zip(bytes).zip(&bytes[1..]).zip(&bytes[2..])
        {
            *hash = u32::from_le_bytes([a, b, c, 0]).wrapping_mul(TRIPLE_FACTOR);
        }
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
        for (at, (stamp, &earlier)) in stamps.iter().zip(earlier).enumerate() {
            let gap = stamp.wrapping_add(!earlier);
            let is_known = known.is_some_and(|known| known[at] as u16 == earlier as u16);
            let is_new = (gap != last_gap) | at.is_multiple_of(LANES);
            list[count % CHUNK] = gap << 16 | at as u32;
            count += usize::from((gap < MAX_DISTANCE as u32) & is_new & !is_known);
            last_gap = gap;
        }
        count
    }

    /// Copies the values whose top bit is clear to the start of `kept`, and returns how many there are.
    #[inline(always)]
    fn compact(self, values: &[u32; 16], kept: &mut [u32; 16]) -> usize {
        let mut count = 0;
        for &value in values {
            kept[count % 16] = value;
            count += usize::from(value >> 31 == 0);
        }
        count
    }

    /// The length of `candidates` is at most `CHUNK`.
    fn stretch(self, window: Window, candidates: &[Candidate], matches: &mut Matches) {
        compiled_for!(self, {
            for (probes, &candidate) in matches.probes.iter_mut().zip(candidates) {
                *probes = window.probe(self, candidate).map(|len| len as u8);
            }
            let results = matches.starts.iter_mut().zip(&mut matches.reaches);
            for ((start, reach), (&candidate, probes)) in
                results.zip(candidates.iter().zip(&matches.probes))
            {
                let probes = u16::from_le_bytes(*probes);
                (*start, *reach) =
                    window.place(candidate, (probes % 256).into(), (probes / 256).into());
            }
            let mut counts = [0; 2];
            for (group, probes) in matches.probes[..candidates.len().next_multiple_of(4)]
                .as_chunks::<4>()
                .0
                .iter()
                .enumerate()
            {
                if bytemuck::cast::<_, u64>(*probes) & u64::from_ne_bytes([PROBE as u8; 8]) == 0 {
                    continue;
                }
                for (index, probes) in (4 * group..candidates.len()).zip(probes) {
                    for side in 0..2 {
                        matches.long[side][counts[side] % CHUNK] = index as u16;
                        counts[side] += usize::from(probes[side]) / PROBE;
                    }
                }
            }
            window.stretch_long(self, candidates, matches, counts);
        })
    }

    /// Looks up every byte of `input` in `table`. All are below `used`.
    fn translate(self, table: &[u8; 256], _used: usize, input: &[u8], output: &mut [u8]) {
        for (output, &index) in output.iter_mut().zip(input) {
            *output = table[usize::from(index)];
        }
    }

    /// The length of `values` is a multiple of `LANES`.
    fn running_maximum(self, values: &mut [u32]) {
        let mut maximum = 0;
        for value in values {
            maximum = std::hint::select_unpredictable(*value > maximum, *value, maximum);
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
            let step = choices.steps[at];
            path.steps[count % CHUNK] = step;
            path.values[count % CHUNK] = choices.values[at];
            count += 1;
            at += usize::from(step);
        }
        (count, at)
    }

    fn write_tokens(self, tokens: &[Token], codes: &TokenCodes, bits: &mut Bits) {
        bits.put_all(tokens, |&token| codes.encode(token));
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
