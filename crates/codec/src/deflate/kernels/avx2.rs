//! Kernels for x86-64 with AVX2 and BMI2: Haswell, Zen and later.
#![allow(unsafe_code)]

use std::arch::x86_64::*;

use bytemuck::cast;

use super::{Kernels, PROBE};
use crate::deflate::LANES;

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
    fn compact(self, values: &[u32; LANES], kept: &mut [u32; LANES]) -> usize {
        let mut count = 0;
        for &values in values.as_chunks::<8>().0 {
            // SAFETY: `self` proves the features.
            let (dropped, packed) = unsafe {
                let dropped = _mm256_movemask_ps(cast(values)) as u8;
                let order = _mm256_cvtepu8_epi32(cast([KEPT_LANES[usize::from(dropped)], [0; 8]]));
                (dropped, _mm256_permutevar8x32_epi32(cast(values), order))
            };
            kept[count..][..8].copy_from_slice(&cast::<_, [u32; 8]>(packed));
            count += dropped.count_zeros() as usize;
        }
        count
    }

    fn running_maximum(self, values: &mut [u32]) {
        // SAFETY: `self` proves the features.
        unsafe { running_maximum(values) }
    }
}

/// For each mask of dropped lanes, the other lanes.
static KEPT_LANES: [[u8; 8]; 256] = {
    let mut table = [[0; 8]; 256];
    let mut index = 0;
    while index < 256 * 8 {
        let (dropped, lane) = (index / 8, index % 8);
        let kept_before = (!dropped & ((1usize << lane) - 1)).count_ones();
        table[dropped][kept_before as usize] = lane as u8;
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
