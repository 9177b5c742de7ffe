//! Chooses between the literal and the longest match at every position of a chunk.
//!
//! A choice is made for all positions, not only for those that the output will visit. That wastes
//! work, but none of it branches, and the path can then be followed from any place.

use std::hint::select_unpredictable;

use super::alphabet::{DISTANCE_SYMBOLS, FAR, MAX_MATCH, MIN_MATCH, distance_symbol};
use super::costs::{BIT, Costs};
use super::kernels::{Kernels, compiled_for};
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
        compiled_for!(kernels, {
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
        });
    }
}

/// What a byte past the chunk is taken to cost, so that a match is credited for running over its end.
pub const OVERRUN_CREDIT: i32 = 2 * BIT as i32;

/// Each cost waits for the one after it, so a chunk is cut into parts that take turns.
const PARTS: usize = 4;
const PART: usize = CHUNK / PARTS;

/// Finds the cheapest path to the end of its part from every position, going backwards.
#[derive(bytemuck::Zeroable)]
#[repr(C, align(64))]
pub struct CheapestPath {
    /// The length of each position's match, less the shortest, and its distance symbol.
    lens: [u8; CHUNK],
    symbols: [u8; CHUNK],
    literal_costs: [u8; CHUNK],
    match_costs: [u16; CHUNK],
    to_end: [[i32; PART + 512]; PARTS],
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
        compiled_for!(kernels, self.price(kernels, chunk, reaches, costs));
        if len == CHUNK {
            self.find_costs_to_end::<PARTS>(0, PART);
        } else {
            for first in 0..len.div_ceil(PART) {
                self.find_costs_to_end::<1>(first, len - first * PART);
            }
        }
        compiled_for!(kernels, self.read_choices(chunk, reaches, choices));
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
        let mut add = |table, used, indexes: &[u8]| {
            kernels.translate(table, used, &indexes[..len], &mut self.literal_costs[..len]);
            for (sum, &cost) in self.match_costs.iter_mut().zip(&self.literal_costs[..len]) {
                *sum += u16::from(cost);
            }
        };
        add(&costs.length, 256, &self.lens);
        add(&costs.distance, DISTANCE_SYMBOLS, &self.symbols);
        kernels.translate(&costs.literal, 256, chunk.bytes, &mut self.literal_costs[..len]);
    }

    /// Works on `N` parts of one length.
    #[inline(never)]
    fn find_costs_to_end<const N: usize>(&mut self, first: usize, len: usize) {
        let (first, len) = (first.min(PARTS - N), len.min(PART));
        for to_end in &mut self.to_end[first..first + N] {
            for (past, cost) in to_end[len..][..MAX_MATCH].iter_mut().enumerate() {
                *cost = -OVERRUN_CREDIT * past as i32;
            }
        }
        let mut nexts = [0; N];
        for within in (0..len).rev() {
            for (index, next) in nexts.iter_mut().enumerate() {
                let (to_end, at) =
                    (&mut self.to_end[first + index], (first + index) * PART + within);
                let matched = to_end[within + MIN_MATCH + usize::from(self.lens[at])]
                    + i32::from(self.match_costs[at]);
                *next = matched.min(*next + i32::from(self.literal_costs[at]));
                to_end[within] = *next;
            }
        }
    }

    #[inline(always)]
    fn read_choices(&self, chunk: Chunk, reaches: &Reaches, choices: &mut Choices) {
        for (part, bytes) in chunk.bytes.chunks(PART).take(PARTS).enumerate() {
            let (part, to_end) = (part % PARTS, &self.to_end[part % PARTS]);
            for (within, &byte) in bytes[..bytes.len().min(PART)].iter().enumerate() {
                let at = part * PART + within;
                let take = to_end[within] != to_end[within + 1] + i32::from(self.literal_costs[at]);
                choices.steps[at] =
                    select_unpredictable(take, u16::from(self.lens[at]) + MIN_MATCH as u16, 1);
                choices.values[at] =
                    select_unpredictable(take, reaches[at].gap() as u16, byte.into());
            }
        }
    }
}
