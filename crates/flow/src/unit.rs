//! What the instrumented build notes of a module, and what its counters then mean.

use crate::conserve::{Flow, sum};
use crate::wire::{Wire, fields, hash};
use crate::{Footer, Kind, Shape, Site};

/// What to do with a shared function into which one module inlines what the others cannot see.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Copies {
    /// Give that module's copy its own name and counters.
    #[default]
    Split,
    /// Put that inlining off until the counters are placed.
    Agree,
}

impl Copies {
    pub const ALL: [Self; 2] = [Self::Split, Self::Agree];

    pub fn name(self) -> &'static str {
        match self {
            Self::Split => "split",
            Self::Agree => "agree",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|copies| copies.name() == name)
    }
}

/// A record without counts that each instrumented module adds to the profile. It outlasts any
/// merging, and its hash leads back to the module's [`Unit`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Marker {
    pub llvm: u32,
    pub copies: Copies,
    unit: u64,
}

impl Marker {
    /// Short, as each module of the instrumented program holds it.
    pub const NAME: &str = "dwindle.";
    /// LLVM keeps the top four bits of a hash for itself, and nine go to the other fields.
    const UNIT_BITS: u32 = 51;

    pub fn new(llvm: u32, copies: Copies, unit: &[u8]) -> Self {
        Self { llvm, copies, unit: hash(unit) >> (64 - Self::UNIT_BITS) }
    }

    pub fn of_record((name, hash): &(String, u64)) -> Option<Self> {
        let copies = Copies::ALL[(hash >> 8 & 1) as usize];
        (name == Self::NAME).then_some(Self { llvm: (hash & 0xff) as u32, copies, unit: hash >> 9 })
    }

    pub fn hash(&self) -> u64 {
        self.unit << 9 | (self.copies as u64) << 8 | u64::from(self.llvm)
    }

    /// The name of the unit's entry in the user's cache.
    pub fn cache_name(&self) -> String {
        format!("{:013x}.unit{}", self.unit, Footer::VERSION)
    }

    pub fn read_unit(&self, bytes: &[u8]) -> Option<Unit> {
        (Self::new(self.llvm, self.copies, bytes) == *self).then(|| Unit::from_bytes(bytes))?
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Unit {
    /// The source file, or rustc's name for the codegen unit.
    pub source: String,
    pub settings: String,
    pub functions: Vec<Function>,
}
fields!(Unit: source, settings, functions);

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Function {
    /// With the hash, it is the key of the function's record in a profile.
    pub name: String,
    pub hash: u64,
    pub shape: Shape,
    /// The blocks once instrumented: those of the shape, then those that were put on its edges.
    pub nodes: Vec<Node>,
}
fields!(Function: name, hash, shape, nodes);

#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    pub successors: Vec<usize>,
    pub counter: Option<usize>,
}
fields!(Node: successors, counter);

/// What a profile holds for one function.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Record {
    /// Those of blocks, then one for each `select`.
    pub counters: Vec<u64>,
    /// For each indirect call.
    pub targets: Vec<Vec<Sample>>,
    /// For each [`Kind::Length`].
    pub lengths: Vec<Vec<Sample>>,
}
fields!(Record: counters, targets, lengths);

impl Record {
    pub fn total(&self) -> u64 {
        sum(self.counters.iter().copied())
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sample {
    /// A length, or LLVM's hash of a function's name.
    pub value: u64,
    pub count: u64,
    /// That function's [family](crate::names::family), or 0.
    pub function: u64,
}
fields!(Sample: value, count, function);

/// What was counted at one site.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reading {
    pub count: u64,
    /// For a `select` and for the end of a block.
    pub arms: Vec<u64>,
    pub samples: Vec<Sample>,
}
fields!(Reading: count, arms, samples);

impl Function {
    pub(crate) fn is_sound(&self) -> bool {
        let has_same_arms =
            |(node, targets): (&Node, &Vec<usize>)| node.successors.len() == targets.len();
        self.shape.is_sound()
            && self.nodes.len() >= self.shape.successors.len()
            && self.nodes.iter().zip(&self.shape.successors).all(has_same_arms)
            && self.nodes.iter().flat_map(|node| &node.successors).all(|&to| to < self.nodes.len())
    }

    /// The entry count and a reading for each site, if the record has these counters.
    pub fn read(&self, record: &Record) -> Option<(u64, Vec<Reading>)> {
        let sites = |kind| self.shape.sites.iter().filter(move |site| site.kind == kind).count();
        let selects = self.shape.sites.iter().filter(|site| site.is_select()).count();
        let placed = self.nodes.iter().filter(|node| node.counter.is_some()).count();
        let (of_blocks, of_selects) = record.counters.split_at_checked(placed)?;
        let mut flow = self
            .is_sound()
            .then(|| Flow::new(self.nodes.iter().map(|it| &it.successors), false))?;
        for (block, node) in self.nodes.iter().enumerate() {
            if let Some(counter) = node.counter {
                flow.set_block(block, *of_blocks.get(counter)?);
            }
        }
        flow.settle();
        // Options can switch each of these off. What is not one for one is left out.
        let mut of_selects = of_selects.iter().filter(|_| of_selects.len() == selects);
        let [mut targets, mut lengths] =
            [(&record.targets, Kind::IndirectCall), (&record.lengths, Kind::Length)].map(
                |(lists, kind)| {
                    lists.iter().take(if lists.len() == sites(kind) { usize::MAX } else { 0 })
                },
            );
        let reading = |site: &Site| {
            let count = flow.block(site.block).unwrap_or(0);
            let arms = match site.is_select().then(|| of_selects.next()).flatten() {
                Some(&taken) => vec![taken, count.saturating_sub(taken)],
                None if site.is_end => {
                    flow.arms(site.block).iter().map(|arm| arm.unwrap_or(0)).collect()
                }
                None => Vec::new(),
            };
            let samples = match site.kind {
                Kind::IndirectCall => targets.next(),
                Kind::Length => lengths.next(),
                _ => None,
            };
            Reading { count, arms, samples: samples.cloned().unwrap_or_default() }
        };
        Some((flow.entry().unwrap_or(0), self.shape.sites.iter().map(reading).collect()))
    }
}
