//! `.debug_pubnames`, `.debug_pubtypes` and their GNU variants: a set of names for each unit.

use std::collections::BTreeMap;

use super::Moves;
use crate::error::{Result, corrupt, unsupported};
use crate::read::{Input, Program};
use crate::write::Buffer;

/// Each section's name, and how many bytes of flags come before each name in it.
pub const SECTIONS: [(&str, u64); 4] = [
    (".debug_pubnames", 0),
    (".debug_pubtypes", 0),
    (".debug_gnu_pubnames", 1),
    (".debug_gnu_pubtypes", 1),
];

pub struct Section<'a> {
    pub name: &'static str,
    pub sets: Vec<Set<'a>>,
}

pub struct Set<'a> {
    unit: usize,
    /// The offset of an entry in the unit, and the bytes that follow it.
    names: Vec<(u64, &'a [u8])>,
}

pub fn read<'a>(input: &Input<'a>, program: &Program<'a>) -> Result<Vec<Section<'a>>> {
    let mut sections = Vec::new();
    for (name, flag_bytes) in SECTIONS {
        let (mut cursor, mut sets) = (program.cursor(name, 0), Vec::new());
        while !cursor.is_done() {
            let start = cursor.position();
            let malformed = || corrupt!("the set at {start:#x} of {name} is malformed");
            let (mut set, width) = cursor.table().ok_or_else(malformed)?;
            if set.is_done() {
                continue;
            }
            let (version, unit, _length) = (set.uint(2), set.uint(width), set.uint(width));
            if version != 2 {
                return Err(unsupported!("the set at {start:#x} of {name} has version {version}"));
            }
            let unit = input.unit_starting_at(unit).ok_or_else(malformed)?;
            let mut names = Vec::new();
            while let (offset @ 1.., rest) = (set.uint(width), set.position()) {
                set.take(flag_bytes);
                set.text();
                names.push((offset, set.since(rest)));
            }
            if set.overran() {
                return Err(malformed());
            }
            sets.push(Set { unit, names });
        }
        sections.push(Section { name, sets });
    }
    Ok(sections)
}

impl Section<'_> {
    pub fn positions(&self, input: &Input) -> impl Iterator<Item = u64> {
        let sets = self.sets.iter().map(|set| (&input.units[set.unit], &set.names));
        sets.filter(|(unit, _)| !unit.is_skeleton())
            .flat_map(|(unit, names)| names.iter().map(|name| unit.start.saturating_add(name.0)))
    }

    pub fn write(&self, moves: &mut Moves) -> Result<Vec<u8>> {
        let (input, plan) = (moves.shared.input, moves.shared.plan);
        let mut sets = BTreeMap::<u32, Vec<_>>::new();
        for set in &self.sets {
            let (unit, successor) = (&input.units[set.unit], plan.successors[set.unit]);
            let own = successor.map(|successor| sets.entry(successor).or_default());
            // The entries of a skeleton's set are in its `.dwo` file.
            if let Some(own) = own.filter(|_| unit.is_skeleton()) {
                own.extend(&set.names);
                continue;
            }
            for &(offset, name) in &set.names {
                if let Some(place) = moves.entry(unit.start.saturating_add(offset), None)? {
                    sets.entry(place.unit).or_default().push((place.offset, name));
                }
            }
        }
        let mut output = Buffer::new(input.big_endian);
        for (unit, mut names) in sets {
            let width = input.units[plan.units[unit as usize].source].encoding.offset_size;
            let (table, placed) = (output.open_table(width), &moves.units[unit as usize]);
            output.uint(2, 2);
            output.offset(placed.offset, width)?;
            output.offset(placed.length, width)?;
            names.sort_unstable();
            names.dedup();
            for (offset, name) in names {
                output.offset(offset, width)?;
                output.extend(name);
            }
            output.uint(0, width);
            output.close_table(&table)?;
        }
        Ok(output.bytes)
    }
}
