//! Rewrites the tables that lead from addresses and names to units and entries.

mod aranges;
mod gdb;
mod moves;
mod names;
mod public;

use dwindle_dwarf::Sections;

use crate::error::Result;
use crate::graph::{Flags, Graph};
use crate::read::{Input, Program};
use crate::write::{Linker, PlacedUnit, Shared, Written};
use moves::Moves;

/// Whether the file has an index that names single entries.
pub fn has_entry_index(sections: &Sections) -> bool {
    let mut names = public::SECTIONS.iter().map(|section| section.0).chain([".debug_names"]);
    names.any(|name| !sections.get(name).is_empty())
}

/// gdb uses a program's index only if its common file has one too.
pub fn for_common_file(input: &Input, units: &[PlacedUnit]) -> Result<(&'static str, Vec<u8>)> {
    let is_wanted = input.programs.iter().any(|it| !it.sections.get(".gdb_index").is_empty());
    Ok((".gdb_index", if is_wanted { gdb::without_names(units)? } else { Vec::new() }))
}

/// The input's indexes that name single entries.
pub struct Indexes<'a> {
    names: Vec<names::Table<'a>>,
    public: Vec<public::Section<'a>>,
}

impl<'a> Indexes<'a> {
    /// Also notes which units `.debug_names` covers. A file that has any is rewritten alone.
    pub fn read(input: &mut Input<'a>) -> Result<Self> {
        let names = names::read(input, &input.programs[0])?;
        for &unit in names.iter().flat_map(|table| &table.compile_units) {
            input.units[unit].is_in_name_index = true;
        }
        Ok(Indexes { names, public: public::read(input, &input.programs[0])? })
    }

    pub fn is_empty(&self) -> bool {
        self.names.is_empty() && self.public.iter().all(|section| section.sets.is_empty())
    }

    pub fn allow_cross_unit_references(&self) -> bool {
        !self.names.iter().any(names::Table::is_by_old_gdb)
    }

    /// Has the writer report where the indexed entries go.
    pub fn flag_targets(&self, input: &Input, graph: &mut Graph) -> Result<()> {
        let named = self.names.iter().flat_map(|table| table.positions(input));
        for position in named.chain(self.public.iter().flat_map(|it| it.positions(input))) {
            let (id, depth) = graph.locate(input, position)?;
            graph[id].flags |= Flags::INDEXED;
            if depth != 0 {
                graph[id].flags |= Flags::INTERIOR_TARGET;
            }
        }
        Ok(())
    }

    pub fn write(
        &self,
        shared: &Shared,
        program: &Program,
        linker: &mut Linker,
    ) -> Result<Written> {
        let code = aranges::of_each_unit(shared, program, &linker.units)?;
        let mut moves = Moves::new(shared, &linker.units, &linker.entries);
        let mut sections = vec![
            (".debug_aranges", aranges::write(shared, &linker.units, &code)?),
            (".gdb_index", gdb::write(program, &moves, &code)?),
            (".debug_names", names::write(&self.names, &mut moves, &mut linker.names)?),
        ];
        for section in &self.public {
            sections.push((section.name, section.write(&mut moves)?));
        }
        Ok(sections)
    }
}
