//! The near-optimal parser: every length of a match at every size of distance, at every position.
//!
//! The finder's matches are sorted into classes by the logarithm of their distance, and each class
//! keeps the one that reaches furthest. The cheapest path through all of these is found backwards.
//! Costs come from the path and the path from costs, so the caller repeats the search a few times.

use super::alphabet::{MAX_MATCH, MIN_MATCH, distance_symbol};
use super::costs::Costs;
use super::finder::Finder;
use super::kernels::{Kernels, compiled_for};
use super::parse::{Choices, Chunk, OVERRUN_CREDIT};
use super::stretch::Reach;
use super::{CHUNK, LANES};

const CLASSES: usize = 16;

/// From the lowest bit up: a distance symbol in 5 bits, its gap in 15, and a length less the shortest.
type Offer = u32;

#[derive(bytemuck::Zeroable)]
#[repr(C, align(64))]
pub struct Exhaustive {
    by_start: [[Reach; CLASSES]; CHUNK],
    /// The matches at each position lie between its bound and the next.
    offers: [Offer; (CHUNK + 1) * CLASSES],
    bounds: [u32; CHUNK + 1],
    longest: [u8; CHUNK],
    to_end: [i32; CHUNK + MAX_MATCH],
}

impl Exhaustive {
    pub fn find(
        &mut self,
        kernels: impl Kernels,
        finder: &mut Finder,
        shard: &[u8],
        offset: usize,
        chunk: Chunk,
    ) {
        self.by_start[..chunk.bytes.len().next_multiple_of(LANES)].fill([Reach::default(); _]);
        finder.find(kernels, shard, offset, false, |starts, found| {
            for (&start, &found) in starts.iter().zip(found) {
                let reach = &mut self.by_start[usize::from(start) % CHUNK]
                    [distance_symbol(found.gap()) as usize / 2 % CLASSES];
                *reach = found.max(*reach);
            }
        });
        compiled_for!(kernels, self.list_offers(kernels, chunk));
    }

    #[inline(always)]
    fn list_offers(&mut self, kernels: impl Kernels, chunk: Chunk) {
        let mut furthest = [Reach::default(); CLASSES];
        let mut count = 0;
        for at in 0..chunk.bytes.len() {
            let (mut offers, mut longest) = ([0; CLASSES], MIN_MATCH as u32);
            for class in 0..CLASSES {
                furthest[class] = furthest[class].max(self.by_start[at][class]);
                let (len, gap) =
                    (furthest[class].len_from(at as u32, chunk.limit), furthest[class].gap());
                // Too short a length sets the top bit.
                offers[class] =
                    len.wrapping_sub(MIN_MATCH as u32) << 20 | gap << 5 | distance_symbol(gap);
                longest = longest.max(len);
            }
            let rest = self.offers[count % (CHUNK * CLASSES)..].first_chunk_mut();
            count += kernels.compact(&offers, rest.expect("there is slack"));
            self.longest[at] = (longest - MIN_MATCH as u32) as u8;
            self.bounds[at + 1] = count as u32;
        }
    }

    pub fn choose(&mut self, chunk: Chunk, costs: &Costs, choices: &mut Choices) {
        let len = chunk.bytes.len();
        for (past, cost) in self.to_end[len..][..MAX_MATCH].iter_mut().enumerate() {
            *cost = -OVERRUN_CREDIT * past as i32;
        }
        // For each length: the least cost at that length or below, above the length that has it.
        let mut cheapest = [0i32; 256];
        for (at, &byte) in chunk.bytes.iter().enumerate().rev() {
            let ends = &self.to_end[at + MIN_MATCH..][..=usize::from(self.longest[at])];
            let mut least = i32::MAX;
            for (excess, ((slot, end), &cost)) in
                cheapest.iter_mut().zip(ends).zip(&costs.length).enumerate()
            {
                least = least.min((end + i32::from(cost)) << 8 | excess as i32);
                *slot = least;
            }
            let literal = self.to_end[at + 1] + i32::from(costs.literal[usize::from(byte)]);
            let mut best = i64::from(literal) << 32 | 1 << 16 | i64::from(byte);
            for &offer in &self.offers[self.bounds[at] as usize..self.bounds[at + 1] as usize] {
                let entry = cheapest[usize::from((offer >> 20) as u8)];
                let cost = (entry >> 8) + i32::from(costs.distance[offer as usize % 32]);
                let step = i64::from(entry as u8) + MIN_MATCH as i64;
                best =
                    best.min(i64::from(cost) << 32 | step << 16 | i64::from(offer >> 5 & 0x7fff));
            }
            self.to_end[at] = (best >> 32) as i32;
            (choices.steps[at], choices.values[at]) = ((best >> 16) as u16, best as u16);
        }
    }
}
