//! Stretches a candidate both ways, to where its match really starts and ends.

use super::alphabet::{MAX_DISTANCE, MAX_MATCH};
use super::kernels::{Kernels, PROBE, STRIDE};
use super::{CHUNK, LANES, PerPosition};

/// A candidate is taken at least once in `LANES` positions, so this is far enough for a longest match from each.
const MAX_STRETCH: usize = PROBE + (MAX_MATCH + LANES - PROBE).next_multiple_of(STRIDE);
/// Where the chunk starts in the window.
pub const ORIGIN: usize = MAX_DISTANCE + 2 * MAX_STRETCH.next_multiple_of(64);
const WINDOW_LEN: usize = (1 << 16) + 2 * PROBE;

/// A copy of a shard, between zeros, so that every chunk has a whole window.
#[derive(Default)]
pub struct Padded(Vec<u8>);

impl Padded {
    pub fn load(&mut self, shard: &[u8]) {
        self.0.resize(self.0.len().max(shard.len() + WINDOW_LEN), 0);
        let (copy, past) = self.0[ORIGIN..].split_at_mut(shard.len());
        copy.copy_from_slice(shard);
        past[..LANES + MAX_STRETCH].fill(0);
    }

    pub fn window(&self, offset: usize) -> Window<'_> {
        Window { bytes: self.0[offset..].first_chunk().expect("the shard is padded"), offset }
    }
}

/// A chunk with all that its matches can reach. Any `u16` is in range, so indexing needs no checks.
#[derive(Clone, Copy)]
pub struct Window<'a> {
    bytes: &'a [u8; WINDOW_LEN],
    /// Where the chunk starts in the shard.
    pub offset: usize,
}

/// A position in the chunk, below the distance minus one of bytes that may be the same.
pub type Candidate = u32;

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
    pub probes: PerPosition<[u8; 2]>,
    /// Which matches filled their probe behind, and which ahead.
    pub long: [PerPosition<u16>; 2],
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

impl<'a> Window<'a> {
    pub fn chunk_onwards(self) -> &'a [u8] {
        &self.bytes[ORIGIN..]
    }

    /// The bytes from `shift` after a candidate's position on, and those from as far after its source.
    #[inline(always)]
    pub fn pair<const N: usize>(self, candidate: Candidate, shift: isize) -> [&'a [u8; N]; 2] {
        let here = (candidate as u16).wrapping_add((ORIGIN as isize + shift) as u16);
        let there = here.wrapping_add(!(candidate >> 16) as u16);
        [self.bytes_at(here.into()), self.bytes_at(there.into())]
    }

    /// The bytes from a position of the chunk on, and those from `gap + 1` before it.
    #[inline(always)]
    pub fn at_gap<const N: usize>(self, at: u32, gap: u32) -> [&'a [u8; N]; 2] {
        let here = ORIGIN + at as usize % (2 * CHUNK);
        [self.bytes_at(here), self.bytes_at(here - 1 - gap as usize % MAX_DISTANCE)]
    }

    #[inline(always)]
    fn bytes_at<const N: usize>(self, at: usize) -> &'a [u8; N] {
        self.bytes[at..].first_chunk().expect("the window has slack")
    }

    /// How many bytes agree before a candidate and from it on, each up to `PROBE`.
    #[inline(always)]
    pub fn probe(self, kernels: impl Kernels, candidate: Candidate) -> [usize; 2] {
        let [here, there] = self.pair::<{ 2 * PROBE }>(candidate, -(PROBE as isize));
        let (here, there) = (here.as_chunks().0, there.as_chunks().0);
        [kernels.common_suffix(&here[0], &there[0]), kernels.common_prefix(&here[1], &there[1])]
    }

    /// Stretches the matches that filled a probe, in rounds. A loop for each match would end unpredictably.
    #[inline(always)]
    pub fn stretch_long(
        self,
        kernels: impl Kernels,
        candidates: &[Candidate],
        matches: &mut Matches,
        counts: [usize; 2],
    ) {
        let Matches { starts, reaches, long: [behind, ahead], .. } = matches;
        let [mut behind, mut ahead] = [&mut behind[..counts[0]], &mut ahead[..counts[1]]];
        for probed in (PROBE..MAX_MATCH).step_by(STRIDE) {
            behind = retain(
                behind,
                #[inline(always)]
                |index| {
                    let [here, there] = self.pair(candidates[index], -((probed + STRIDE) as isize));
                    let len = kernels.long_suffix(here, there);
                    starts[index] =
                        self.clamp_start(candidates[index], i32::from(starts[index]) - len as i32);
                    len == STRIDE
                },
            );
        }
        for probed in (PROBE..MAX_STRETCH).step_by(STRIDE) {
            ahead = retain(
                ahead,
                #[inline(always)]
                |index| {
                    let [here, there] = self.pair(candidates[index], probed as isize);
                    let len = kernels.long_prefix(here, there);
                    reaches[index].0 += (len as u32) << 16;
                    len == STRIDE
                },
            );
        }
    }

    /// The start and the reach of a candidate's match.
    #[inline(always)]
    pub fn place(self, candidate: Candidate, behind: i32, ahead: i32) -> (u16, Reach) {
        let at = i32::from(candidate as u16);
        (
            self.clamp_start(candidate, at - behind),
            Reach(((at + ahead) as u32) << 16 | !candidate >> 16),
        )
    }

    /// A match may not start before the chunk, nor its source before the shard.
    #[inline(always)]
    fn clamp_start(self, candidate: Candidate, start: i32) -> u16 {
        start.max((candidate >> 16) as i32 + 1 - self.offset as i32).max(0) as u16
    }
}

#[inline(always)]
fn retain(indexes: &mut [u16], mut keep: impl FnMut(usize) -> bool) -> &mut [u16] {
    let mut count = 0;
    for at in 0..indexes.len() {
        indexes[count] = indexes[at];
        count += usize::from(keep(usize::from(indexes[at]) % CHUNK));
    }
    &mut indexes[..count]
}
