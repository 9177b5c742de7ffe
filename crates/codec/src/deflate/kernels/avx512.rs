//! Kernels for x86-64 with AVX-512 and its byte permutes: Ice Lake, Zen 4 and later.
//!
//! Memory is reached through slices alone. `unsafe` here only vouches for the CPU's features.
#![allow(unsafe_code)]

use std::arch::x86_64::*;
use std::array::from_fn;

use bytemuck::{Pod, bytes_of, cast, cast_slice, cast_slice_mut, pod_read_unaligned};

use super::{Avx2, Kernels, PROBE, Portable, STRIDE};
use crate::deflate::alphabet::{MAX_DISTANCE, Token};
use crate::deflate::bits::Bits;
use crate::deflate::block::TokenCodes;
use crate::deflate::finder::Stamp;
use crate::deflate::greedy::RUN;
use crate::deflate::parse::Choices;
use crate::deflate::stretch::{Candidate, Matches, Window};
use crate::deflate::{CHUNK, LANES, PerPosition};

#[derive(Clone, Copy)]
pub struct Avx512(Avx2);

impl Avx512 {
    pub fn detect() -> Option<Self> {
        let found = is_x86_feature_detected!("avx512bw")
            && is_x86_feature_detected!("avx512vl")
            && is_x86_feature_detected!("avx512dq")
            && is_x86_feature_detected!("avx512cd")
            && is_x86_feature_detected!("avx512vbmi")
            && is_x86_feature_detected!("avx512vbmi2");
        Avx2::detect().filter(|_| found && !super::is_limited_to(&["avx2"])).map(Avx512)
    }

    /// A bit for each byte that differs.
    #[inline(always)]
    fn differences(self, a: &[u8; STRIDE], b: &[u8; STRIDE]) -> u64 {
        // SAFETY: `self` proves the features.
        unsafe { _mm512_cmpneq_epi8_mask(load(a), load(b)) }
    }
}

/// The first 64 bytes of `values`.
#[inline(always)]
fn load<T: Pod>(values: &[T]) -> __m512i {
    pod_read_unaligned(&cast_slice(values)[..64])
}

#[inline(always)]
fn store<T: Pod>(values: &mut [T], vector: __m512i) {
    cast_slice_mut(values)[..64].copy_from_slice(bytes_of(&vector));
}

impl Kernels for Avx512 {
    #[inline(always)]
    fn run<R>(self, work: impl FnOnce() -> R) -> R {
        #[target_feature(
            enable = "avx512bw,avx512vl,avx512dq,avx512cd,avx512vbmi,avx512vbmi2,bmi1,bmi2,lzcnt,popcnt"
        )]
        fn with_avx512<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        // SAFETY: `self` proves the features.
        unsafe { with_avx512(work) }
    }

    #[inline(always)]
    fn common_prefix(self, a: &[u8; PROBE], b: &[u8; PROBE]) -> usize {
        self.0.common_prefix(a, b)
    }

    #[inline(always)]
    fn common_suffix(self, a: &[u8; PROBE], b: &[u8; PROBE]) -> usize {
        self.0.common_suffix(a, b)
    }

    #[inline(always)]
    fn long_prefix(self, a: &[u8; STRIDE], b: &[u8; STRIDE]) -> usize {
        self.differences(a, b).trailing_zeros() as usize
    }

    #[inline(always)]
    fn long_suffix(self, a: &[u8; STRIDE], b: &[u8; STRIDE]) -> usize {
        self.differences(a, b).leading_zeros() as usize
    }

    #[inline(always)]
    fn widen(self, bytes: &[u8; RUN]) -> [u32; RUN] {
        self.0.widen(bytes)
    }

    #[inline(always)]
    fn compact(self, values: &[u32; 16], kept: &mut [u32; 16]) -> usize {
        self.0.compact(values, kept)
    }

    fn note_gaps(self, stamps: &[Stamp], earlier: &[Stamp], gaps: &mut [u16], near: &mut [u8]) {
        self.0.note_gaps(stamps, earlier, gaps, near);
    }

    fn hash_triples(self, bytes: &[u8], hashes: &mut [u32]) {
        self.0.hash_triples(bytes, hashes);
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

    fn stretch(self, window: Window, candidates: &[Candidate], matches: &mut Matches) {
        // SAFETY: `self` proves the features.
        unsafe { stretch(self, window, candidates, matches) }
    }

    fn translate(self, table: &[u8; 256], _used: usize, input: &[u8], output: &mut [u8]) {
        // SAFETY: `self` proves the features.
        unsafe { translate(table, input, output) }
    }

    fn write_tokens(self, tokens: &[Token], codes: &TokenCodes, bits: &mut Bits) {
        // SAFETY: `self` proves the features.
        unsafe { write_tokens(tokens, codes, bits) }
    }

    fn running_maximum(self, values: &mut [u32]) {
        // SAFETY: `self` proves the features.
        unsafe { running_maximum(values) }
    }

    fn follow_path(
        self,
        choices: &Choices,
        start: usize,
        end: usize,
        path: &mut Choices,
    ) -> (usize, usize) {
        // SAFETY: `self` proves the features.
        unsafe { follow_path(choices, start, end, path) }
    }
}

#[target_feature(enable = "avx512bw,popcnt")]
fn list_candidates(
    stamps: &[Stamp],
    earlier: &[Stamp],
    known: Option<&[Stamp]>,
    list: &mut PerPosition<Candidate>,
) -> usize {
    let mut positions = cast(from_fn::<u32, 16, _>(|lane| lane as u32));
    let (mut count, mut last_gaps) = (0, _mm512_setzero_si512());
    let groups = stamps.as_chunks::<LANES>().0.iter().zip(earlier.as_chunks::<LANES>().0);
    for (group, (stamps, earlier)) in groups.enumerate() {
        let known = known.map(|known| &known[group * LANES..][..LANES]);
        for lane in [0, 16, 32, 48] {
            let sources = load(&earlier[lane..]);
            let gaps = _mm512_add_epi32(
                load(&stamps[lane..]),
                _mm512_xor_si512(sources, _mm512_set1_epi32(-1)),
            );
            let mut keep =
                _mm512_cmpneq_epi32_mask(gaps, _mm512_alignr_epi32::<15>(gaps, last_gaps))
                    | u16::from(lane == 0);
            keep &= _mm512_cmplt_epu32_mask(gaps, _mm512_set1_epi32(MAX_DISTANCE as i32));
            if let Some(known) = known {
                keep &= _mm512_test_epi32_mask(
                    _mm512_xor_si512(sources, load(&known[lane..])),
                    _mm512_set1_epi32(0xffff),
                );
            }
            let candidates = _mm512_or_si512(positions, _mm512_slli_epi32::<16>(gaps));
            store(
                &mut list[count % CHUNK..],
                _mm512_mask_compress_epi32(candidates, keep, candidates),
            );
            count += keep.count_ones() as usize;
            last_gaps = gaps;
            positions = _mm512_add_epi32(positions, _mm512_set1_epi32(16));
        }
    }
    count
}

/// One comparison covers both probes of a candidate, and the masks are then read sixteen at a time.
#[target_feature(enable = "avx512bw,avx512vl,avx512cd,avx512vbmi2,bmi1,bmi2,lzcnt,popcnt")]
fn stretch(kernels: Avx512, window: Window, candidates: &[Candidate], matches: &mut Matches) {
    let candidates = &candidates[..candidates.len().min(CHUNK)];
    for (differences, &candidate) in matches.differences.iter_mut().zip(candidates) {
        let [here, there] = window.pair(candidate, -(PROBE as isize));
        *differences = kernels.differences(here, there);
    }

    let halves = |half| cast(from_fn::<u32, 16, _>(|lane| 2 * lane as u32 + half));
    let (low_halves, high_halves) = (halves(0), halves(1));
    let (ones, probe) = (_mm512_set1_epi32(-1), _mm512_set1_epi32(PROBE as i32));
    let first_less_gap = _mm512_set1_epi32(1 - window.offset as i32);
    let mut indexes = cast(from_fn::<u16, 16, _>(|lane| lane as u16));
    let mut counts = [0; 2];
    for (group, candidates) in candidates.chunks(16).enumerate() {
        let index = group * 16 % CHUNK;
        let present = (u32::MAX >> (32 - candidates.len())) as u16;
        // SAFETY: the mask covers only the elements of the slice.
        let candidates = unsafe { _mm512_maskz_loadu_epi32(present, candidates.as_ptr().cast()) };
        let masks = [load(&matches.differences[index..]), load(&matches.differences[index + 8..])];
        let behind = _mm512_lzcnt_epi32(_mm512_permutex2var_epi32(masks[0], low_halves, masks[1]));
        let after = _mm512_permutex2var_epi32(masks[0], high_halves, masks[1]);
        let ahead = _mm512_sub_epi32(
            probe,
            _mm512_lzcnt_epi32(_mm512_andnot_si512(after, _mm512_add_epi32(after, ones))),
        );

        let (at, gaps) = (
            _mm512_and_si512(candidates, _mm512_set1_epi32(0xffff)),
            _mm512_srli_epi32::<16>(candidates),
        );
        let first =
            _mm512_max_epi32(_mm512_add_epi32(gaps, first_less_gap), _mm512_setzero_si512());
        let starts = _mm512_cvtepi32_epi16(_mm512_max_epi32(_mm512_sub_epi32(at, behind), first));
        matches.starts[index..][..16].copy_from_slice(&cast::<_, [u16; 16]>(starts));
        let ends = _mm512_slli_epi32::<16>(_mm512_add_epi32(at, ahead));
        store(
            &mut matches.reaches[index..],
            _mm512_or_si512(ends, _mm512_xor_si512(gaps, _mm512_set1_epi32(0xffff))),
        );

        for (side, lens) in [behind, ahead].into_iter().enumerate() {
            let long = _mm512_mask_test_epi32_mask(present, lens, probe);
            let listed = cast::<_, [u16; 16]>(_mm256_mask_compress_epi16(indexes, long, indexes));
            matches.long[side][counts[side] % CHUNK..][..16].copy_from_slice(&listed);
            counts[side] += long.count_ones() as usize;
        }
        indexes = _mm256_add_epi16(indexes, _mm256_set1_epi16(16));
    }
    window.stretch_long(kernels, candidates, matches, counts);
}

#[target_feature(enable = "avx512bw,avx512vbmi")]
fn translate(table: &[u8; 256], input: &[u8], output: &mut [u8]) {
    let quarters: [__m512i; 4] = cast(*table);
    let (groups, rest) = input.as_chunks::<64>();
    for (output, indexes) in output.as_chunks_mut::<64>().0.iter_mut().zip(groups) {
        let indexes = load(indexes);
        let low = _mm512_permutex2var_epi8(quarters[0], indexes, quarters[1]);
        let high = _mm512_permutex2var_epi8(quarters[2], indexes, quarters[3]);
        store(output, _mm512_mask_blend_epi8(_mm512_movepi8_mask(indexes), low, high));
    }
    Portable.translate(table, 256, rest, &mut output[input.len() - rest.len()..]);
}

/// Encodes sixteen tokens at a time and joins them in pairs, which halves the serial work of writing.
#[target_feature(enable = "avx512bw,avx512cd,avx512vbmi,bmi1,bmi2")]
fn write_tokens(tokens: &[Token], codes: &TokenCodes, bits: &mut Bits) {
    // A literal's code with a one above it fits a word, so four permutes cover them all.
    let literals: [__m512i; 8] = cast(from_fn::<u16, 256, _>(|byte| {
        codes.litlen[byte] as u16 | 1 << (codes.litlen[byte] >> 24)
    }));
    let lengths = [load(&codes.litlen[256..]), load(&codes.litlen[272..])];
    let distances: [__m512i; 2] = cast(codes.distance);
    let splat = |value| _mm512_set1_epi32(value);
    let with_extra = |entries, extra| {
        let length = _mm512_and_si512(_mm512_srli_epi32::<16>(entries), splat(0xff));
        let value = _mm512_or_si512(
            _mm512_and_si512(entries, splat(0xffff)),
            _mm512_sllv_epi32(extra, length),
        );
        (value, _mm512_srli_epi32::<24>(entries))
    };
    let join = |(low, low_count), (high, high_count)| {
        (
            _mm512_or_si512(low, _mm512_sllv_epi64(high, low_count)),
            _mm512_add_epi64(low_count, high_count),
        )
    };
    let even = |(value, count)| {
        (_mm512_maskz_mov_epi32(0x5555, value), _mm512_maskz_mov_epi32(0x5555, count))
    };
    let odd = |(value, count)| (_mm512_srli_epi64::<32>(value), _mm512_srli_epi64::<32>(count));

    codes.write_in_pairs::<16, 8>(tokens, bits, |group| {
        let group = load(group);
        let has_bit = |bit| _mm512_test_epi32_mask(group, splat(bit));
        let quarter =
            |first: usize| _mm512_permutex2var_epi16(literals[first], group, literals[first + 1]);
        let (a, b, c, d) = (quarter(0), quarter(2), quarter(4), quarter(6));
        let marked = _mm512_mask_blend_epi32(
            has_bit(128),
            _mm512_mask_blend_epi32(has_bit(64), a, b),
            _mm512_mask_blend_epi32(has_bit(64), c, d),
        );
        let marked = _mm512_and_si512(marked, splat(0xffff));
        let literal_count = _mm512_sub_epi32(splat(31), _mm512_lzcnt_epi32(marked));
        let literal = _mm512_xor_si512(marked, _mm512_sllv_epi32(splat(1), literal_count));

        let extra =
            _mm512_and_si512(_mm512_srli_epi32::<{ Token::LENGTH_EXTRA_SHIFT }>(group), splat(31));
        let (length, length_count) =
            with_extra(_mm512_permutex2var_epi32(lengths[0], group, lengths[1]), extra);
        let head = (
            _mm512_mask_blend_epi32(has_bit(256), literal, length),
            _mm512_mask_blend_epi32(has_bit(256), literal_count, length_count),
        );
        let symbols = _mm512_srli_epi32::<{ Token::DISTANCE_SHIFT }>(group);
        let extra = _mm512_srli_epi32::<{ Token::DISTANCE_EXTRA_SHIFT }>(group);
        let tail =
            with_extra(_mm512_permutex2var_epi32(distances[0], symbols, distances[1]), extra);

        let (value, count) = join(join(even(head), even(tail)), join(odd(head), odd(tail)));
        let pairs = _mm512_or_si512(value, _mm512_slli_epi64::<{ Bits::MAX_PUT }>(count));
        (cast(pairs), _mm512_cmpgt_epu64_mask(count, _mm512_set1_epi64(Bits::MAX_PUT.into())) != 0)
    });
}

#[target_feature(enable = "avx512f")]
fn running_maximum(values: &mut [u32]) {
    let zero = _mm512_setzero_si512();
    let mut carried = zero;
    for values in values.as_chunks_mut::<16>().0 {
        let mut maxima = load(values);
        maxima = _mm512_max_epu32(maxima, _mm512_alignr_epi32::<15>(maxima, zero));
        maxima = _mm512_max_epu32(maxima, _mm512_alignr_epi32::<14>(maxima, zero));
        maxima = _mm512_max_epu32(maxima, _mm512_alignr_epi32::<12>(maxima, zero));
        maxima = _mm512_max_epu32(maxima, _mm512_alignr_epi32::<8>(maxima, zero));
        store(values, _mm512_max_epu32(maxima, carried));
        carried =
            _mm512_max_epu32(carried, _mm512_permutexvar_epi32(_mm512_set1_epi32(15), maxima));
    }
}

/// Follows the path through 64 positions at a time, by pointer doubling: from the table of single hops
/// come those of 2, 4, ... 32 hops, and lane `n` takes the ones that add up to `n`. A hop that would
/// leave the 64 positions stays put, so the last lane names the last position on the path.
#[target_feature(enable = "avx512bw,avx512vbmi,bmi1,bmi2,popcnt")]
fn follow_path(choices: &Choices, start: usize, end: usize, path: &mut Choices) -> (usize, usize) {
    const LANES_WITH_BIT: [u64; 6] =
        [!(!0 / 3), !(!0 / 5), !(!0 / 17), !(!0 / 257), !(!0 / 65537), !0 << 32];
    let lanes = cast(from_fn::<u8, 64, _>(|lane| lane as u8));
    let low_bytes = _mm512_add_epi8(lanes, lanes);
    let (mut count, mut at) = (0, start);
    // Only `visited` and `last` wait for the group before.
    for base in (0..end.min(CHUNK)).step_by(64) {
        let len = (end - base).min(64);
        if at >= base + len {
            continue;
        }
        let halves = |from: &[u16]| [load(&from[base..]), load(&from[base + 32..])];
        let (steps, values) = (halves(&choices.steps), halves(&choices.values));
        let short = |half: usize| _mm512_min_epu16(steps[half], _mm512_set1_epi16(64));
        let targets =
            _mm512_add_epi8(lanes, _mm512_permutex2var_epi8(short(0), low_bytes, short(1)));
        let inside = _mm512_cmplt_epu8_mask(targets, _mm512_set1_epi8(len as i8));
        let mut hops = _mm512_mask_blend_epi8(inside, lanes, targets);
        let mut visited = _mm512_set1_epi8((at % 64) as i8);
        for mask in LANES_WITH_BIT {
            visited = _mm512_mask_permutexvar_epi8(visited, mask, visited, hops);
            hops = _mm512_permutexvar_epi8(hops, hops);
        }
        // 64 hops from anywhere on the path end at its last position.
        let last = cast::<_, [u8; 64]>(hops)[at % 64] % 64;

        for (half, indexes) in cast::<_, [__m256i; 2]>(visited).into_iter().enumerate() {
            let pick = |[low, high]: [_; 2]| {
                _mm512_permutex2var_epi16(low, _mm512_cvtepu8_epi16(indexes), high)
            };
            store(&mut path.steps[count % CHUNK + 32 * half..], pick(steps));
            store(&mut path.values[count % CHUNK + 32 * half..], pick(values));
        }
        count +=
            _mm512_cmplt_epu8_mask(visited, _mm512_set1_epi8(last as i8)).count_ones() as usize + 1;
        at = base + usize::from(last);
        at += usize::from(choices.steps[at]);
    }
    (count, at)
}
