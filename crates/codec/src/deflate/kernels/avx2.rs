//! Kernels for x86-64 with AVX2 and BMI2: Haswell, Zen and later.
#![allow(unsafe_code)]

use std::arch::x86_64::*;

use std::array::from_fn;

use bytemuck::cast;

use super::{Kernels, PROBE, Portable, TRIPLE_FACTOR};
use crate::deflate::alphabet::{MAX_DISTANCE, Token};
use crate::deflate::bits::Bits;
use crate::deflate::block::TokenCodes;
use crate::deflate::finder::Stamp;
use crate::deflate::greedy::RUN;
use crate::deflate::stretch::Candidate;
use crate::deflate::{CHUNK, LANES, PerPosition};

#[derive(Clone, Copy)]
pub struct Avx2(());

impl Avx2 {
    pub fn detect() -> Option<Self> {
        let found = is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("bmi1")
            && is_x86_feature_detected!("bmi2")
            && is_x86_feature_detected!("lzcnt")
            && is_x86_feature_detected!("popcnt");
        (found && !super::is_limited_to(&["portable"])).then_some(Avx2(()))
    }

    /// A bit for each byte that differs.
    #[inline(always)]
    fn differences(self, a: &[u8; PROBE], b: &[u8; PROBE]) -> u32 {
        // SAFETY: `self` proves the features.
        !unsafe { _mm256_movemask_epi8(_mm256_cmpeq_epi8(cast(*a), cast(*b))) } as u32
    }
}

impl Kernels for Avx2 {
    #[inline(always)]
    fn run<R>(self, work: impl FnOnce() -> R) -> R {
        #[target_feature(enable = "avx2,bmi1,bmi2,lzcnt,popcnt")]
        fn with_avx2<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        // SAFETY: `self` proves the features.
        unsafe { with_avx2(work) }
    }

    #[inline(always)]
    fn common_prefix(self, a: &[u8; PROBE], b: &[u8; PROBE]) -> usize {
        self.differences(a, b).trailing_zeros() as usize
    }

    #[inline(always)]
    fn common_suffix(self, a: &[u8; PROBE], b: &[u8; PROBE]) -> usize {
        self.differences(a, b).leading_zeros() as usize
    }

    #[inline(always)]
    fn widen(self, bytes: &[u8; RUN]) -> [u32; RUN] {
        // SAFETY: `self` proves the features.
        cast(unsafe { _mm256_cvtepu8_epi32(cast([*bytes, [0; RUN]])) })
    }

    #[inline(always)]
    fn compact(self, values: &[u32; 16], kept: &mut [u32; 16]) -> usize {
        let mut count = 0;
        for &values in values.as_chunks::<8>().0 {
            // SAFETY: `self` proves the features.
            let mask = !unsafe { _mm256_movemask_ps(cast(values)) } as u8;
            kept[count..][..8].copy_from_slice(&unsafe { pick(cast(values), mask) });
            count += mask.count_ones() as usize;
        }
        count
    }

    fn note_gaps(self, stamps: &[Stamp], earlier: &[Stamp], gaps: &mut [u16], near: &mut [u8]) {
        // SAFETY: `self` proves the features.
        unsafe { note_gaps(stamps, earlier, gaps, near) }
    }

    fn hash_triples(self, bytes: &[u8], hashes: &mut [u32]) {
        // SAFETY: `self` proves the features.
        unsafe { hash_triples(bytes, hashes) }
    }

    fn list_candidates(
        self,
        stamps: &[Stamp],
        earlier: &[Stamp],
        known: Option<&[Stamp]>,
        list: &mut PerPosition<Candidate>,
    ) -> usize {
        // SAFETY: `self` proves the features.
        unsafe { list_candidates(stamps, earlier, known, list) }
    }

    fn translate(self, table: &[u8; 256], used: usize, input: &[u8], output: &mut [u8]) {
        // SAFETY: `self` proves the features.
        unsafe { translate(table, used, input, output) }
    }

    fn write_tokens(self, tokens: &[Token], codes: &TokenCodes, bits: &mut Bits) {
        // SAFETY: `self` proves the features.
        unsafe { write_tokens(tokens, codes, bits) }
    }

    fn running_maximum(self, values: &mut [u32]) {
        // SAFETY: `self` proves the features.
        unsafe { running_maximum(values) }
    }
}

/// Moves the lanes in `mask` to the front.
#[inline]
#[target_feature(enable = "avx2")]
fn pick(values: __m256i, mask: u8) -> [u32; 8] {
    let order = _mm256_cvtepu8_epi32(cast([KEPT_LANES[usize::from(mask)], [0; 8]]));
    cast(_mm256_permutevar8x32_epi32(values, order))
}

/// For each mask, its lanes.
static KEPT_LANES: [[u8; 8]; 256] = {
    let mut table = [[0; 8]; 256];
    let mut index = 0;
    while index < 256 * 8 {
        let (kept, lane) = (index / 8, index % 8);
        table[kept][(kept & ((1usize << lane) - 1)).count_ones() as usize] = lane as u8;
        index += 1;
    }
    table
};

#[target_feature(enable = "avx2")]
fn running_maximum(values: &mut [u32]) {
    let mut carried = _mm256_setzero_si256();
    for values in values.as_chunks_mut::<8>().0 {
        let mut maxima = cast(*values);
        maxima = _mm256_max_epu32(maxima, _mm256_slli_si256::<4>(maxima));
        maxima = _mm256_max_epu32(maxima, _mm256_slli_si256::<8>(maxima));
        let low_half = _mm256_permutevar8x32_epi32(maxima, cast([0, 0, 0, 0, 3, 3, 3, 3]));
        maxima = _mm256_max_epu32(maxima, low_half);
        *values = cast(_mm256_max_epu32(maxima, carried));
        carried = _mm256_max_epu32(carried, _mm256_permutevar8x32_epi32(maxima, cast([7; 8])));
    }
}

/// Stamps less earlier ones, less one, and which of those gaps are in reach.
#[target_feature(enable = "avx2")]
fn gaps_between(stamps: [Stamp; 8], earlier: [Stamp; 8]) -> (__m256i, __m256i) {
    let gaps = _mm256_add_epi32(cast(stamps), _mm256_xor_si256(cast(earlier), cast([-1; 8])));
    let excess = _mm256_srli_epi32::<{ MAX_DISTANCE.ilog2() as i32 }>(gaps);
    (gaps, _mm256_cmpeq_epi32(excess, _mm256_setzero_si256()))
}

#[target_feature(enable = "avx2")]
fn note_gaps(stamps: &[Stamp], earlier: &[Stamp], gaps: &mut [u16], near: &mut [u8]) {
    let inputs = stamps.as_chunks::<32>().0.iter().zip(earlier.as_chunks::<32>().0);
    let outputs = gaps.as_chunks_mut::<32>().0.iter_mut().zip(near.as_chunks_mut::<32>().0);
    for ((stamps, earlier), (gaps, near)) in inputs.zip(outputs) {
        let eighth =
            |index: usize| gaps_between(stamps.as_chunks().0[index], earlier.as_chunks().0[index]);
        // Packing works within each half of a vector, so its results need sorting.
        let pack = |(low, low_near), (high, high_near)| {
            let near = _mm256_packs_epi32(low_near, high_near);
            let gaps = _mm256_and_si256(_mm256_packs_epi32(low, high), near);
            (_mm256_permute4x64_epi64::<0b11_01_10_00>(gaps), near)
        };
        let (low, high) = (pack(eighth(0), eighth(1)), pack(eighth(2), eighth(3)));
        *gaps = cast([low.0, high.0]);
        let order = cast([0, 4, 1, 5, 2, 6, 3, 7]);
        *near = cast(_mm256_permutevar8x32_epi32(_mm256_packs_epi16(low.1, high.1), order));
    }
}

#[target_feature(enable = "avx2")]
fn hash_triples(bytes: &[u8], hashes: &mut [u32]) {
    let triples =
        cast(from_fn::<u8, 32, _>(|at| if at % 4 < 3 { (at / 4 + at % 4) as u8 } else { 0x80 }));
    for (group, hashes) in hashes.as_chunks_mut::<LANES>().0.iter_mut().enumerate() {
        let bytes = &bytes[group * LANES..][..LANES + 8];
        for (index, hashes) in hashes.as_chunks_mut::<8>().0.iter_mut().enumerate() {
            let bytes: &[u8; 16] = bytes[8 * index..].first_chunk().expect("there are eight more");
            let values = _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(cast(*bytes)), triples);
            *hashes = cast(_mm256_mullo_epi32(values, cast([TRIPLE_FACTOR; 8])));
        }
    }
}

#[target_feature(enable = "avx2,popcnt")]
fn list_candidates(
    stamps: &[Stamp],
    earlier: &[Stamp],
    known: Option<&[Stamp]>,
    list: &mut PerPosition<Candidate>,
) -> usize {
    let (mut positions, mut count) = (cast([0, 1, 2, 3, 4, 5, 6, 7]), 0);
    let groups = stamps.as_chunks::<LANES>().0.iter().zip(earlier.as_chunks::<LANES>().0);
    for (group, (stamps, earlier)) in groups.enumerate() {
        let known = known.map(|known| known[group * LANES..][..LANES].as_chunks::<8>().0);
        let mut last_turned = cast([-1; 8]);
        for index in 0..LANES / 8 {
            let sources = earlier.as_chunks().0[index];
            let (gaps, near) = gaps_between(stamps.as_chunks().0[index], sources);
            let turned = _mm256_permutevar8x32_epi32(gaps, cast([7, 0, 1, 2, 3, 4, 5, 6]));
            let mut repeated =
                _mm256_cmpeq_epi32(gaps, _mm256_blend_epi32::<1>(turned, last_turned));
            if let Some(known) = known {
                let same = _mm256_cmpeq_epi16(cast(sources), cast(known[index]));
                repeated = _mm256_or_si256(repeated, _mm256_slli_epi32::<16>(same));
            }
            let kept = _mm256_movemask_ps(cast(_mm256_andnot_si256(repeated, near))) as u8;
            let candidates = _mm256_or_si256(positions, _mm256_slli_epi32::<16>(gaps));
            list[count % CHUNK..][..8].copy_from_slice(&pick(candidates, kept));
            count += kept.count_ones() as usize;
            (last_turned, positions) = (turned, _mm256_add_epi32(positions, cast([8; 8])));
        }
    }
    count
}

/// Encodes eight tokens at a time and joins them in pairs, which halves the serial work of writing.
/// Gathers are slow on many CPUs, so the codes are looked up one by one.
#[target_feature(enable = "avx2,bmi1,bmi2")]
fn write_tokens(tokens: &[Token], codes: &TokenCodes, bits: &mut Bits) {
    let splat = |value| _mm256_set1_epi32(value);
    let with_extra = |entries, extra| {
        let length = _mm256_and_si256(_mm256_srli_epi32::<16>(entries), splat(0xff));
        let code = _mm256_and_si256(entries, splat(0xffff));
        (_mm256_or_si256(code, _mm256_sllv_epi32(extra, length)), _mm256_srli_epi32::<24>(entries))
    };
    let join = |(low, low_count), (high, high_count)| {
        (
            _mm256_or_si256(low, _mm256_sllv_epi64(high, low_count)),
            _mm256_add_epi64(low_count, high_count),
        )
    };
    let low_halves = |values| _mm256_blend_epi32::<0xaa>(values, splat(0));
    let even = |(value, count)| (low_halves(value), low_halves(count));
    let odd = |(value, count)| (_mm256_srli_epi64::<32>(value), _mm256_srli_epi64::<32>(count));
    let distances: [__m256i; 4] = cast(codes.distance);
    let choose = |a, b, by| cast(_mm256_blendv_ps(cast(a), cast(b), cast(by)));

    codes.write_in_pairs::<8, 4>(tokens, bits, |group| {
        let heads = cast(group.map(|token| codes.litlen[token.symbol()]));
        let group = cast(*group);
        let symbols = _mm256_srli_epi32::<{ Token::DISTANCE_SHIFT as i32 }>(group);
        let [a, b, c, d] = distances.map(|quarter| _mm256_permutevar8x32_epi32(quarter, symbols));
        let (by_eight, by_sixteen) =
            (_mm256_slli_epi32::<28>(symbols), _mm256_slli_epi32::<27>(symbols));
        let tails = choose(choose(a, b, by_eight), choose(c, d, by_eight), by_sixteen);
        let extra = _mm256_srli_epi32::<{ Token::LENGTH_EXTRA_SHIFT as i32 }>(group);
        let head = with_extra(heads, _mm256_and_si256(extra, splat(31)));
        let tail =
            with_extra(tails, _mm256_srli_epi32::<{ Token::DISTANCE_EXTRA_SHIFT as i32 }>(group));
        let (value, count) = join(join(even(head), even(tail)), join(odd(head), odd(tail)));
        let is_long = _mm256_cmpgt_epi64(count, _mm256_set1_epi64x(Bits::MAX_PUT.into()));
        let pairs = _mm256_or_si256(value, _mm256_slli_epi64::<{ Bits::MAX_PUT as i32 }>(count));
        (cast(pairs), _mm256_movemask_epi8(is_long) != 0)
    });
}

/// Looks each byte up in every row of sixteen, and lets its high bits choose among the rows.
#[target_feature(enable = "avx2")]
fn translate(table: &[u8; 256], used: usize, input: &[u8], output: &mut [u8]) {
    let rows = cast::<_, [__m128i; 16]>(*table).map(|row| _mm256_broadcastsi128_si256(row));
    let (groups, rest) = input.as_chunks::<32>();
    for (output, &indexes) in output.as_chunks_mut::<32>().0.iter_mut().zip(groups) {
        let indexes = cast(indexes);
        let columns = _mm256_and_si256(indexes, _mm256_set1_epi8(15));
        let one = |row: usize| _mm256_shuffle_epi8(rows[row], columns);
        let two = |row| _mm256_blendv_epi8(one(row), one(row + 1), _mm256_slli_epi16::<3>(indexes));
        let four =
            |row| _mm256_blendv_epi8(two(row), two(row + 2), _mm256_slli_epi16::<2>(indexes));
        let eight =
            |row| _mm256_blendv_epi8(four(row), four(row + 4), _mm256_slli_epi16::<1>(indexes));
        *output =
            cast(if used <= 32 { two(0) } else { _mm256_blendv_epi8(eight(0), eight(8), indexes) });
    }
    Portable.translate(table, used, rest, &mut output[input.len() - rest.len()..]);
}
