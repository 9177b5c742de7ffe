//! Turns a shard into tokens, chunk by chunk, with the effort that the level asks for.

use super::alphabet::{Histogram, MAX_MATCH, Token};
use super::costs::Costs;
use super::effort::{Effort, Strategy};
use super::exhaustive::Exhaustive;
use super::finder::Finder;
use super::greedy::Greedy;
use super::kernels::{Kernels, compiled_for};
use super::longest::{self, Reaches};
use super::parse::{CheapestPath, Choices, Chunk};
use super::{CHUNK, PerPosition};

/// After a chunk whose tokens are this long on average, the data counts as repetitive.
const LONG_TOKEN: usize = 12;

pub struct Parsed {
    pub count: usize,
    /// Where in the shard the last token ends. A match may run into the next chunk.
    pub end: usize,
    pub histogram: Histogram,
}

pub struct Parser {
    effort: Effort,
    finder: Finder,
    reaches: Box<Reaches>,
    choices: Box<Choices>,
    chosen: Box<Choices>,
    cheapest: Box<CheapestPath>,
    greedy: Option<Box<Greedy>>,
    exhaustive: Option<Box<Exhaustive>>,
    /// The symbols of the chunks so far, each counting half as much as the next.
    recent: Histogram,
    /// How many tokens the last chunk took.
    last_count: usize,
}

impl Parser {
    pub fn new(effort: Effort) -> Self {
        Parser {
            effort,
            finder: Finder::new(effort.searches),
            reaches: bytemuck::zeroed_box(),
            choices: bytemuck::zeroed_box(),
            chosen: bytemuck::zeroed_box(),
            cheapest: bytemuck::zeroed_box(),
            greedy: (effort.strategy == Strategy::Greedy).then(bytemuck::zeroed_box),
            exhaustive: (effort.strategy == Strategy::Exhaustive).then(bytemuck::zeroed_box),
            recent: Histogram::EMPTY,
            last_count: CHUNK,
        }
    }

    pub fn start_shard(&mut self, shard: &[u8]) {
        self.finder.start_shard(shard, self.effort.hash_bits);
        (self.recent, self.last_count) = (Histogram::EMPTY, CHUNK);
    }

    /// Writes the tokens from `position` to the end of its chunk into `path`.
    pub fn parse_chunk(
        &mut self,
        kernels: impl Kernels,
        shard: &[u8],
        position: usize,
        path: &mut PerPosition<Token>,
    ) -> Parsed {
        let offset = position - position % CHUNK;
        let rest = &shard[offset..];
        let chunk = Chunk {
            bytes: &rest[..rest.len().min(CHUNK)],
            limit: rest.len().min(CHUNK + MAX_MATCH) as u32,
        };
        if let Some(greedy) = &mut self.greedy {
            let count = greedy.parse(kernels, &mut self.finder, offset, chunk.bytes.len(), path);
            let histogram = compiled_for!(kernels, Histogram::of(&path[..count]));
            return Parsed { count, end: offset + chunk.bytes.len(), histogram };
        }
        let mut follow = |choices: &Choices| {
            let (count, end) = kernels.follow_path(
                choices,
                position - offset,
                chunk.bytes.len(),
                &mut self.chosen,
            );
            compiled_for!(kernels, {
                for ((token, &step), &value) in
                    path[..count].iter_mut().zip(&self.chosen.steps).zip(&self.chosen.values)
                {
                    *token = Token::new(step, value);
                }
            });
            Parsed {
                count,
                end: offset + end,
                histogram: compiled_for!(kernels, Histogram::of(&path[..count])),
            }
        };

        if let Some(exhaustive) = &mut self.exhaustive {
            exhaustive.find(kernels, &mut self.finder, shard, offset, chunk);
            let mut parsed = Parsed { count: 0, end: 0, histogram: Histogram::EMPTY };
            for _ in 0..if offset == 0 { 4 } else { 2 } {
                exhaustive.choose(
                    chunk,
                    &Costs::from_histogram(&self.recent.plus(&parsed.histogram)),
                    &mut self.choices,
                );
                parsed = follow(&self.choices);
            }
            self.recent = self.recent.combine(&parsed.histogram, |old, new| old * 3 / 4 + new);
            return parsed;
        }
        let is_repetitive = self.last_count < CHUNK / LONG_TOKEN;
        longest::find(kernels, &mut self.finder, shard, offset, is_repetitive, &mut self.reaches);
        if offset == 0 {
            self.choices.choose_lazily(kernels, chunk, &self.reaches);
            self.recent = follow(&self.choices).histogram;
        }
        let costs = compiled_for!(kernels, Costs::from_histogram(&self.recent));
        self.cheapest.choose(kernels, chunk, &self.reaches, &costs, &mut self.choices);
        let parsed = follow(&self.choices);
        self.recent = self.recent.combine(&parsed.histogram, |old, new| old * 3 / 4 + new);
        self.last_count = parsed.count;
        parsed
    }
}
