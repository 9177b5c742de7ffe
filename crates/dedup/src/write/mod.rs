//! Writes the output: units in parallel, each batch appended to the sections as soon as it is next.

mod abbrev;
mod attribute;
mod batch;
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

pub use buffer::Buffer;
use hashbrown::HashMap;
pub use link::{Linker, PlacedUnit};
pub use strings::Names;
pub use targets::Targets;

use crate::error::Result;
use crate::graph::{Graph, NodeId};
use crate::index::{self, Indexes};
use crate::live::DroppedCode;
use crate::place::Plan;
use crate::read::{Input, Program};
use batch::write_units;
use link::Exports;

/// Where a partial unit claims to have code, if no program really has any there.
const TOKEN_ADDRESS: u64 = 1;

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
#[derive(Clone, Copy)]
pub struct Shared<'w, 'a> {
    pub input: &'w Input<'a>,
    pub graph: &'w Graph,
    pub plan: &'w Plan,
    pub dropped: &'w DroppedCode,
    has_entry_index: bool,
    has_token_code: bool,
    lines: &'w Moved,
    macros: &'w Moved,
}

/// Sections by name.
pub type Written = Vec<(&'static str, Vec<u8>)>;

/// Every section of a program that is rewritten.
pub struct Output {
    pub sections: Written,
    pub needs_common: bool,
}

/// Gives the sections of the common file, and those of each program.
pub fn write_files(
    input: &Input,
    graph: Graph,
    plan: Plan,
    dropped: &DroppedCode,
    indexes: &Indexes,
) -> Result<(Written, Vec<Output>)> {
    let (has_entry_index, none) = (!indexes.is_empty(), &Moved::new());
    let has_token_code = input.programs.iter().all(|it| it.code.is_below_code(TOKEN_ADDRESS));
    let shared = Shared {
        input,
        graph: &graph,
        plan: &plan,
        dropped,
        has_entry_index,
        has_token_code,
        lines: none,
        macros: none,
    };
    let lines = Buffer::new(input.big_endian);
    let mut linker = Linker::new(input, &plan, None, lines, Names::for_common_file());
    write_units(&shared, &Vec::from_iter(0..plan.common_units), &mut linker)?;
    let mut common_sections = vec![index::for_common_file(input, &linker.units)?];
    let (sections, mut common) = linker.finish()?;
    common_sections.extend(sections);
    let programs = input.programs.iter().zip(&plan.units_of_programs);
    let written: Result<Vec<_>> = programs
        .map(|(program, units)| write_program(shared, program, units, indexes, &mut common))
        .collect();
    drop((graph, plan));
    input.release_pages();
    common_sections.push(common.names.finish(input)?);
    let with_strings = |(mut output, names): (Output, Names)| {
        output.sections.push(names.finish(input)?);
        Ok(output)
    };
    Ok((common_sections, written?.into_iter().map(with_strings).collect::<Result<_>>()?))
}

fn write_program<'a>(
    shared: Shared<'_, 'a>,
    program: &Program<'a>,
    units: &[u32],
    indexes: &Indexes,
    common: &mut Exports,
) -> Result<(Output, Names)> {
    let (input, mut names) = (shared.input, Names::default());
    let (line_section, lines) = lines::write_line_tables(input, program, shared.dropped)?;
    let (macro_section, macros) = macros::write_macros(input, program, &lines, &mut names)?;
    let mut linker = Linker::new(input, shared.plan, Some(program), line_section, names);
    let shared = Shared { lines: &lines, macros: &macros, ..shared };
    linker.common = Some(common);
    write_units(&shared, units, &mut linker)?;
    let needs_common = linker.needs_common;
    let mut sections = indexes.write(&shared, program, &mut linker)?;
    sections.extend([(".debug_macro", macro_section.bytes), (".debug_str_offsets", Vec::new())]);
    // A `.dwo` file indexes the address table, so that must not change under it.
    if !input.units[program.units.clone()].iter().any(|unit| unit.is_skeleton()) {
        sections.push((".debug_addr", Vec::new()));
    }
    let (linked, exports) = linker.finish()?;
    sections.extend(linked);
    Ok((Output { sections, needs_common }, exports.names))
}
