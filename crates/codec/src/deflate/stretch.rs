//! Stretches a candidate both ways, to where its match really starts and ends.

use super::alphabet::{MAX_DISTANCE, MAX_MATCH};
use super::kernels::{Kernels, PROBE};
use super::{CHUNK, LANES, PerPosition};

/// A candidate is taken at least once in `LANES` positions, so this is far enough for a longest match from each.
const MAX_STRETCH: usize = (MAX_MATCH + LANES).next_multiple_of(PROBE);
/// Where the chunk starts in the window.
pub const ORIGIN: usize = MAX_DISTANCE + 2 * MAX_STRETCH.next_multiple_of(64);

/// A chunk with all that its matches can reach. Any `u16` is in range, so indexing needs no checks.
#[derive(bytemuck::Zeroable)]
#[repr(C, align(64))]
pub struct Window {
    bytes: [u8; (1 << 16) + 2 * PROBE],
    /// Where the chunk starts in the shard.
    pub offset: usize,
}

/// A position in the chunk, and the distance minus one of bytes that may be the same.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(4))]
pub struct Candidate {
    pub at: u16,
    pub gap: u16,
}

/// The end of a match above its inverted gap, so that the greater of two reaches further or is nearer.
#[derive(
    Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, bytemuck::Pod, bytemuck::Zeroable,
)]
#[repr(transparent)]
pub struct Reach(u32);

impl Reach {
    /// How much of the match is usable from `at`, when the shard ends at `limit`.
    #[inline(always)]
    pub fn len_from(self, at: u32, limit: u32) -> u32 {
        ((self.0 >> 16).min(limit) as i32 - at as i32).clamp(0, MAX_MATCH as i32) as u32
    }

    #[inline(always)]
    pub fn gap(self) -> u32 {
        !self.0 % MAX_DISTANCE as u32
    }
}

/// One match for each candidate. They start inside the chunk, may end even past the shard, and may be too short.
#[derive(bytemuck::Zeroable)]
#[repr(C, align(64))]
pub struct Matches {
    pub starts: PerPosition<u16>,
    pub reaches: PerPosition<Reach>,
    /// Room for a kernel's own notes.
    pub differences: PerPosition<u64>,
    pub long: PerPosition<u16>,
}

impl Matches {
    /// How many of the first `count` have `len` bytes or more.
    #[inline(always)]
    pub fn count_as_long_as(&self, count: usize, len: usize) -> usize {
        let is_long = |(&start, reach): (&u16, &Reach)| {
            u32::from(reach.0 >> 16 >= u32::from(start) + len as u32)
        };
        self.starts[..count].iter().zip(&self.reaches).map(is_long).sum::<u32>() as usize
    }
}

impl Window {
    /// What lies past the shard reads as zeros.
    pub fn load(&mut self, shard: &[u8], offset: usize, len: usize) {
        let history = offset.min(ORIGIN);
        let bytes = &shard[offset - history..shard.len().min(offset + len + MAX_STRETCH)];
        let (loaded, past) =
            self.bytes[ORIGIN - history..ORIGIN + len + MAX_STRETCH].split_at_mut(bytes.len());
        loaded.copy_from_slice(bytes);
        past.fill(0);
        self.offset = offset;
    }

    pub fn chunk_onwards(&self) -> &[u8] {
        &self.bytes[ORIGIN..]
    }

    #[inline(always)]
    pub fn bytes_at<const N: usize>(&self, at: usize) -> &[u8; N] {
        self.bytes[usize::from(at as u16)..].first_chunk().expect("the window has slack")
    }

    /// The start and the reach of a candidate's match.
    #[inline(always)]
    pub fn stretch(&self, kernels: impl Kernels, candidate: Candidate) -> (u16, Reach) {
        let (at, gap) =
            (usize::from(candidate.at) % CHUNK, usize::from(candidate.gap) % MAX_DISTANCE);
        let (here, there) = (ORIGIN + at, ORIGIN + at - gap - 1);
        let mut ahead = kernels.common_prefix(self.bytes_at(here), self.bytes_at(there));
        let mut behind =
            kernels.common_suffix(self.bytes_at(here - PROBE), self.bytes_at(there - PROBE));
        if (ahead | behind) >= PROBE {
            let mut probed = PROBE;
            while ahead == probed && probed < MAX_STRETCH {
                ahead += kernels
                    .common_prefix(self.bytes_at(here + probed), self.bytes_at(there + probed));
                probed += PROBE;
            }
            probed = PROBE;
            while behind == probed && probed < MAX_MATCH {
                probed += PROBE;
                behind += kernels
                    .common_suffix(self.bytes_at(here - probed), self.bytes_at(there - probed));
            }
        }
        // The match may not start before the chunk, nor its source before the shard.
        let first = (gap + 1).saturating_sub(self.offset);
        let start = (at as isize - behind as isize).max(first as isize);
        (start as u16, Reach(((at + ahead) as u32) << 16 | u32::from(!candidate.gap)))
    }
}
