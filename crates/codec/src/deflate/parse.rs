//! Chooses between the literal and the longest match at every position of a chunk.
//!
//! A choice is made for all positions, not only for those that the output will visit. That wastes
//! work, but none of it branches, and the path can then be followed from any place.

use std::hint::select_unpredictable;

use super::alphabet::{MAX_MATCH, MIN_MATCH, distance_symbol};
use super::costs::{BIT, Costs};
use super::kernels::Kernels;
use super::longest::Reaches;
use super::{CHUNK, PerPosition};

/// A chunk's bytes, and how far it is from their start to the end of the shard, up to any match's reach.
#[derive(Clone, Copy)]
pub struct Chunk<'a> {
    pub bytes: &'a [u8],
    pub limit: u32,
}

/// A step of one and a literal byte, or a longer step and the distance minus one of its match.
#[derive(bytemuck::Zeroable)]
#[repr(C, align(64))]
pub struct Choices {
    pub steps: PerPosition<u16>,
    pub values: PerPosition<u16>,
}

impl Choices {
    /// Takes every match, unless the next position has a longer one or it is short and far.
    pub fn choose_lazily(&mut self, kernels: impl Kernels, chunk: Chunk, reaches: &Reaches) {
        const FAR: u32 = 4096;
        kernels.run(
            #[inline(always)]
            move || {
                for at in 0..chunk.bytes.len().min(CHUNK) {
                    let reach = reaches[at];
                    let here = reach.len_from(at as u32, chunk.limit);
                    let next = reaches[at + 1].len_from(at as u32 + 1, chunk.limit);
                    let take =
                        (here >= MIN_MATCH as u32 + u32::from(reach.gap() >= FAR)) & (next <= here);
                    self.steps[at] = select_unpredictable(take, here as u16, 1);
                    self.values[at] =
                        select_unpredictable(take, reach.gap() as u16, chunk.bytes[at].into());
                }
            },
        );
    }
}

/// What a byte past the chunk is taken to cost, so that a match is credited for running over its end.
pub const OVERRUN_CREDIT: i32 = 2 * BIT as i32;

/// Finds the cheapest path to the end of the chunk from every position, going backwards.
#[derive(bytemuck::Zeroable)]
#[repr(C, align(64))]
pub struct CheapestPath {
    /// The length of each position's match, less the shortest, and its distance symbol.
    lens: [u8; CHUNK],
    symbols: [u8; CHUNK],
    literal_costs: [u8; CHUNK],
    match_costs: [u16; CHUNK],
    to_end: [i32; CHUNK + 512],
}

impl CheapestPath {
    pub fn choose(
        &mut self,
        kernels: impl Kernels,
        chunk: Chunk,
        reaches: &Reaches,
        costs: &Costs,
        choices: &mut Choices,
    ) {
        let len = chunk.bytes.len().min(CHUNK);
        kernels.run(
            #[inline(always)]
            || self.price(kernels, chunk, reaches, costs),
        );
        self.find_costs_to_end(len);
        kernels.run(
            #[inline(always)]
            || self.read_choices(chunk, reaches, choices),
        );
    }

    #[inline(always)]
    fn price(&mut self, kernels: impl Kernels, chunk: Chunk, reaches: &Reaches, costs: &Costs) {
        const UNUSABLE: u16 = 1 << 12;
        let len = chunk.bytes.len().min(CHUNK);
        for (at, reach) in reaches[..len].iter().enumerate() {
            let match_len = reach.len_from(at as u32, chunk.limit);
            self.lens[at] = match_len.saturating_sub(MIN_MATCH as u32) as u8;
            self.symbols[at] = distance_symbol(reach.gap()) as u8;
            self.match_costs[at] = if match_len < MIN_MATCH as u32 { UNUSABLE } else { 0 };
        }
        let mut add = |table, indexes: &[u8]| {
            kernels.translate(table, &indexes[..len], &mut self.literal_costs[..len]);
            for (sum, &cost) in self.match_costs.iter_mut().zip(&self.literal_costs[..len]) {
                *sum += u16::from(cost);
            }
        };
        add(&costs.length, &self.lens);
        add(&costs.distance, &self.symbols);
        kernels.translate(&costs.literal, chunk.bytes, &mut self.literal_costs[..len]);
    }

    #[inline(never)]
    fn find_costs_to_end(&mut self, len: usize) {
        let len = len.min(CHUNK);
        for (past, cost) in self.to_end[len..][..MAX_MATCH].iter_mut().enumerate() {
            *cost = -OVERRUN_CREDIT * past as i32;
        }
        let mut next = 0;
        for at in (0..len).rev() {
            let matched = self.to_end[at + MIN_MATCH + usize::from(self.lens[at])]
                + i32::from(self.match_costs[at]);
            next = matched.min(next + i32::from(self.literal_costs[at]));
            self.to_end[at] = next;
        }
    }

    #[inline(always)]
    fn read_choices(&self, chunk: Chunk, reaches: &Reaches, choices: &mut Choices) {
        for (at, reach) in reaches[..chunk.bytes.len().min(CHUNK)].iter().enumerate() {
            let take = self.to_end[at] != self.to_end[at + 1] + i32::from(self.literal_costs[at]);
            choices.steps[at] =
                select_unpredictable(take, u16::from(self.lens[at]) + MIN_MATCH as u16, 1);
            choices.values[at] =
                select_unpredictable(take, reach.gap() as u16, chunk.bytes[at].into());
        }
    }
}
