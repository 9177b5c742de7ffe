//! Writes the output: units in parallel, each batch appended to the sections as soon as it is next.

mod abbrev;
mod attribute;
mod buffer;
mod draft;
mod entries;
mod expression;
mod files;
mod lines;
mod link;
mod lists;
mod macros;
mod outline;
mod strings;
mod targets;
mod unit;

use std::ops::Range;

pub use buffer::Buffer;
use hashbrown::HashMap;
pub use link::{Linker, PlacedUnit};
pub use strings::Names;
pub use targets::Targets;

use crate::error::Result;
use crate::graph::{Flags, Graph, NodeId};
use crate::index::Indexes;
use crate::live::DroppedCode;
use crate::place::Plan;
use crate::read::Input;
use abbrev::Abbreviations;
use link::FinishedUnit;

/// Units share an abbreviation table until they hold this many input bytes, or are this many.
/// Some readers decode the table again for each unit, so it must stay small beside them.
const BATCH_WEIGHT: u64 = 512 << 10;
const BATCH_UNITS: usize = 32;

/// From offsets in a section of the input to offsets in the output's.
type Moved = HashMap<u64, u64>;

/// Names an entry of the output by the node that it comes from.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct EntryKey(u64);

impl EntryKey {
    /// The entry that is `depth` input bytes into the node.
    fn new(node: NodeId, depth: u32) -> Self {
        EntryKey(u64::from(node) << 32 | u64::from(depth))
    }

    fn root(node: NodeId) -> Self {
        EntryKey::new(node, 0)
    }

    fn stand_in(declaration: NodeId) -> Self {
        EntryKey::new(declaration, u32::MAX)
    }

    fn callee(function: NodeId) -> Self {
        EntryKey::new(function, u32::MAX - 1)
    }

    fn operand(base_type: NodeId) -> Self {
        EntryKey::new(base_type, u32::MAX - 2)
    }

    fn node(self) -> NodeId {
        (self.0 >> 32) as NodeId
    }
}

/// What the writers of all units read.
pub struct Shared<'w, 'a> {
    pub input: &'w Input<'a>,
    pub graph: &'w Graph,
    pub plan: &'w Plan,
    pub dropped: &'w DroppedCode,
    has_entry_index: bool,
    lines: &'w Moved,
    macros: &'w Moved,
}

/// Every section that is rewritten, by name.
pub fn write_sections(
    input: &Input,
    graph: &Graph,
    plan: &Plan,
    dropped: &DroppedCode,
    indexes: &Indexes,
) -> Result<Vec<(&'static str, Vec<u8>)>> {
    let mut names = strings::Names::default();
    let (line_section, lines) = lines::write_line_tables(input, dropped)?;
    let (macro_section, macros) = macros::write_macros(input, &lines, &mut names)?;
    let has_entry_index = !indexes.is_empty();
    let shared =
        Shared { input, graph, plan, dropped, has_entry_index, lines: &lines, macros: &macros };
    let mut linker = Linker::new(input, plan, line_section, names);
    crate::ordered::stream(
        batches(plan).into_iter(),
        |batch| write_batch(&shared, batch),
        |(abbreviations, units)| linker.append(&abbreviations.bytes, units),
    )?;
    let mut sections = indexes.write(&shared, &mut linker)?;
    sections.push((".debug_macro", macro_section.bytes));
    sections.extend(linker.finish()?);
    Ok(sections)
}

fn batches(plan: &Plan) -> Vec<Range<u32>> {
    let (mut batches, mut weight) = (Vec::<Range<u32>>::new(), 0);
    for (index, unit) in (0..).zip(&plan.units) {
        match batches.last_mut() {
            Some(batch) if weight + unit.weight <= BATCH_WEIGHT && batch.len() < BATCH_UNITS => {
                batch.end += 1;
                weight += unit.weight;
            }
            _ => {
                batches.push(index..index + 1);
                weight = unit.weight;
            }
        }
    }
    batches
}

fn write_batch(shared: &Shared, batch: Range<u32>) -> Result<(Buffer, Vec<FinishedUnit>)> {
    let mut abbreviations = Abbreviations::default();
    let drafted: Result<Vec<_>> =
        batch.map(|home| unit::draft_unit(shared, home, &mut abbreviations)).collect();
    let mut table = Buffer::new(shared.input.big_endian);
    let codes = abbreviations.write(&mut table);
    let finish = |unit: unit::DraftedUnit| {
        let unit::DraftedUnit {
            draft,
            mut locations,
            ranges,
            files,
            code,
            root,
            described,
            namespaces,
        } = unit;
        let (body, offsets, labels) = draft.finish(&codes)?;
        locations.settle(&offsets)?;
        let is_exported = |key: EntryKey| {
            files.is_some() || shared.graph[key.node()].is(Flags::FOREIGN_TARGET | Flags::INDEXED)
        };
        let exported = labels.into_iter().filter(|&(key, _)| is_exported(key));
        let exports = exported.map(|(key, label)| (key, offsets[label as usize])).collect();
        Ok(FinishedUnit {
            body,
            locations,
            ranges,
            files,
            code,
            root: offsets[root as usize],
            described: offsets[described as usize],
            namespaces: namespaces.into_iter().map(|(id, at)| (id, offsets[at as usize])).collect(),
            exports,
        })
    };
    Ok((table, drafted?.into_iter().map(finish).collect::<Result<_>>()?))
}
