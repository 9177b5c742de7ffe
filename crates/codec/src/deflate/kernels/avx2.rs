//! Kernels for x86-64 with AVX2 and BMI2: Haswell, Zen and later.
#![allow(unsafe_code)]

use std::arch::x86_64::*;

use bytemuck::cast;

use super::{Kernels, PROBE};

#[derive(Clone, Copy)]
pub struct Avx2(());

impl Avx2 {
    pub fn detect() -> Option<Self> {
        let found = is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("bmi1")
            && is_x86_feature_detected!("bmi2")
            && is_x86_feature_detected!("lzcnt")
            && is_x86_feature_detected!("popcnt");
        found.then_some(Avx2(()))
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
}
