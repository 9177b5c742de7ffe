//! What each level does.

use super::finder::{Need, Search};
use crate::Level;

/// How tokens are chosen among the matches found.
#[derive(Clone, Copy, PartialEq)]
pub enum Strategy {
    /// The longer of two tries, wherever there is a match.
    Greedy,
    /// The cheapest path through literals and longest matches.
    Cheapest,
    /// The cheapest path through all matches at all lengths.
    Exhaustive,
}

#[derive(Clone, Copy)]
pub struct Effort {
    pub searches: &'static [Search],
    pub hash_bits: u32,
    pub strategy: Strategy,
    /// How many bits a new block must save to be worth the time that its codes take.
    pub least_saving: u32,
}

impl Effort {
    pub fn of(level: Level) -> Self {
        match level {
            Level::Fast => Effort {
                searches: &[Search { growth: 0, depth: 1, need: Need::Always }],
                hash_bits: 14,
                strategy: Strategy::Greedy,
                least_saving: 150,
            },
            Level::Default => Effort {
                searches: &[
                    Search { growth: 0, depth: 1, need: Need::Always },
                    Search { growth: 3, depth: 1, need: Need::ShortMatches },
                    Search { growth: 6, depth: 1, need: Need::LongMatches(300) },
                ],
                hash_bits: 15,
                strategy: Strategy::Cheapest,
                least_saving: 0,
            },
            Level::Best => Effort {
                searches: &[
                    Search { growth: 0, depth: 2, need: Need::Always },
                    Search { growth: 1, depth: 4, need: Need::Always },
                    Search { growth: 3, depth: 4, need: Need::Always },
                    Search { growth: 7, depth: 8, need: Need::LongMatches(50) },
                ],
                hash_bits: 16,
                strategy: Strategy::Exhaustive,
                least_saving: 0,
            },
        }
    }
}
