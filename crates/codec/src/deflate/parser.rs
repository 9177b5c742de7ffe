//! Turns a shard into tokens, chunk by chunk, with the effort that the level asks for.

use super::alphabet::{Histogram, MAX_MATCH, Token};
use super::costs::Costs;
use super::exhaustive::Exhaustive;
use super::finder::{Finder, Search};
use super::kernels::Kernels;
use super::longest::{self, Reaches};
use super::parse::{CheapestPath, Choices, Chunk};
use super::{CHUNK, PerPosition};
use crate::Level;

fn searches(level: Level) -> &'static [Search] {
    match level {
        Level::Fast => &[Search { growth: 0, depth: 1, wanted: 0 }],
        Level::Default => &[
            Search { growth: 0, depth: 1, wanted: 0 },
            Search { growth: 3, depth: 1, wanted: 0 },
            Search { growth: 6, depth: 1, wanted: 300 },
        ],
        Level::Best => &[
            Search { growth: 0, depth: 4, wanted: 0 },
            Search { growth: 2, depth: 4, wanted: 0 },
            Search { growth: 5, depth: 4, wanted: 0 },
        ],
    }
}

pub struct Parsed {
    pub count: usize,
    /// Where in the shard the last token ends. A match may run into the next chunk.
    pub end: usize,
    pub histogram: Histogram,
}

pub struct Parser {
    level: Level,
    finder: Finder,
    reaches: Box<Reaches>,
    choices: Box<Choices>,
    chosen: Box<Choices>,
    cheapest: Box<CheapestPath>,
    exhaustive: Option<Box<Exhaustive>>,
    /// The symbols of the chunks so far, each counting half as much as the next.
    recent: Histogram,
}

impl Parser {
    pub fn new(level: Level) -> Self {
        Parser {
            level,
            finder: Finder::new(searches(level)),
            reaches: bytemuck::zeroed_box(),
            choices: bytemuck::zeroed_box(),
            chosen: bytemuck::zeroed_box(),
            cheapest: bytemuck::zeroed_box(),
            exhaustive: (level == Level::Best).then(bytemuck::zeroed_box),
            recent: Histogram::EMPTY,
        }
    }

    pub fn start_shard(&mut self, len: usize) {
        self.finder.start_shard(len, 14 + self.level as u32);
        self.recent = Histogram::EMPTY;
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
        let mut follow = |choices: &Choices| {
            let (count, end) = kernels.follow_path(
                choices,
                position - offset,
                chunk.bytes.len(),
                &mut self.chosen,
            );
            kernels.run(
                #[inline(always)]
                || {
                    for ((token, &step), &value) in
                        path[..count].iter_mut().zip(&self.chosen.steps).zip(&self.chosen.values)
                    {
                        *token = Token::new(step, value);
                    }
                },
            );
            Parsed {
                count,
                end: offset + end,
                histogram: kernels.run(
                    #[inline(always)]
                    || Histogram::of(&path[..count]),
                ),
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
            self.recent = self.recent.combine(&parsed.histogram, |old, new| old / 2 + new);
            return parsed;
        }
        longest::find(kernels, &mut self.finder, shard, offset, &mut self.reaches);
        if self.level == Level::Fast || offset == 0 {
            self.choices.choose_lazily(kernels, chunk, &self.reaches);
            let parsed = follow(&self.choices);
            if self.level == Level::Fast {
                return parsed;
            }
            self.recent = parsed.histogram;
        }
        let costs = kernels.run(
            #[inline(always)]
            || Costs::from_histogram(&self.recent),
        );
        self.cheapest.choose(kernels, chunk, &self.reaches, &costs, &mut self.choices);
        let parsed = follow(&self.choices);
        self.recent = self.recent.combine(&parsed.histogram, |old, new| old / 2 + new);
        parsed
    }
}
