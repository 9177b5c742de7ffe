//! Functions that several units describe.
//!
//! Every unit that uses an inline function emits it, and the linker keeps the first copy. GNU ld
//! then points the debug info of the other copies at that one. They are told from different
//! functions that were folded into one piece of code by their names and declaration places.

use hashbrown::HashMap;
use rayon::prelude::*;

use crate::error::Result;
use crate::graph::{Flags, Graph, Kept, NodeId};
use crate::read::{AddressRange, Input};

pub fn flag_duplicates(input: &Input, graph: &mut Graph) -> Result<()> {
    let program = |id| input.units[graph.unit_of(id)].program;
    let mut by_code: Vec<_> =
        graph.functions.par_iter().map(|(id, code)| ((program(*id), &code[..]), *id)).collect();
    by_code.par_sort_unstable();
    let found: Vec<_> = by_code
        .par_chunk_by(|one, other| one.0 == other.0)
        .filter(|rivals| rivals.len() > 1)
        .map(|rivals| later_copies(input, graph, rivals.iter().map(|&(_, id)| id)))
        .collect();
    for duplicates in found {
        duplicates?.into_iter().for_each(|id| graph[id].flags |= Flags::DUPLICATE);
    }
    Ok(())
}

fn later_copies(
    input: &Input,
    graph: &Graph,
    rivals: impl Iterator<Item = NodeId>,
) -> Result<Vec<NodeId>> {
    let (mut first_units, mut copies) = (HashMap::new(), Vec::new());
    for id in rivals {
        let (identity, unit) = (graph.identity(input, id)?, graph.unit_of(id));
        let is_known = identity.linkage_name.is_some() || identity.line.is_some();
        if !is_known || input.units[unit].is_skeleton() {
            continue;
        }
        let text = |(unit, text)| input.text_identity(&input.units[unit], &text);
        let names = (identity.name.map(text), identity.linkage_name.map(text));
        if *first_units.entry((names, identity.file, identity.line)).or_insert(unit) != unit {
            copies.push(id);
        }
    }
    Ok(copies)
}

/// The code that a unit no longer describes, because an earlier unit does.
pub struct DroppedCode {
    /// From a unit's index and a range's start to its end.
    ranges: HashMap<(usize, u64), u64>,
}

impl DroppedCode {
    pub(super) fn new(graph: &Graph) -> Self {
        let ranges_where = |is_kept: bool| {
            let functions = graph.functions.iter();
            functions.filter(move |(id, _)| (graph[*id].kept == Kept::Whole) == is_kept).flat_map(
                |(id, code)| {
                    code.iter().map(|range| ((graph.unit_of(*id), range.start), range.end))
                },
            )
        };
        let mut ranges: HashMap<_, _> = ranges_where(false).collect();
        ranges_where(true).for_each(|(start, _)| _ = ranges.remove(&start));
        DroppedCode { ranges }
    }

    pub fn covers(&self, unit: usize, range: AddressRange) -> bool {
        self.ranges.get(&(unit, range.start)).is_some_and(|&end| range.end <= end)
    }
}
