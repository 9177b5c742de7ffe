//! Weighs the debug entries by kind, unit, type and namespace.

use std::collections::HashMap;

use dwindle_dwarf::{Reader, Sections};
use gimli::{DwTag, UnitRef, constants as dw};
use rayon::prelude::*;

use super::Tally;

const TYPES: [DwTag; 4] = [
    dw::DW_TAG_class_type,
    dw::DW_TAG_structure_type,
    dw::DW_TAG_union_type,
    dw::DW_TAG_enumeration_type,
];
/// Longer names are cut, so that deep nesting cannot make them outgrow the file.
const MAX_NAME_SIZE: usize = 2000;

#[derive(Default)]
pub struct Tallies {
    pub kinds: Tally,
    pub units: Tally,
    pub types: Tally,
    pub namespaces: Tally,
}

/// A namespace or an outermost type whose end is still to come.
struct Scope {
    depth: isize,
    start: usize,
    is_type: bool,
    /// How long the qualified name was before this scope's part.
    prefix_size: usize,
}

pub fn tally(sections: &Sections, has_names: bool) -> gimli::Result<Tallies> {
    let dwarf = sections.dwarf();
    let headers = dwarf.units().chain(dwarf.type_units()).collect::<gimli::Result<Vec<_>>>()?;
    let add = |mut tallies: Tallies, header| {
        tallies.add_unit(dwarf.unit(header)?.unit_ref(&dwarf), has_names)?;
        Ok(tallies)
    };
    let parts = headers.into_par_iter().try_fold(Tallies::default, add);
    parts.try_reduce(Tallies::default, |first, second| {
        Ok(Tallies {
            kinds: first.kinds.join(second.kinds),
            units: first.units.join(second.units),
            types: first.types.join(second.types),
            namespaces: first.namespaces.join(second.namespaces),
        })
    })
}

impl Tallies {
    fn add_unit(&mut self, unit: UnitRef<Reader>, has_names: bool) -> gimli::Result<()> {
        let size = unit.header.length_including_self();
        let name = unit.name.filter(|_| has_names).map(|name| name.to_string_lossy());
        self.units.add(name.as_deref().unwrap_or("(no name)"), size as u64);

        let mut kinds: HashMap<DwTag, (u64, u64)> = HashMap::new();
        let (mut scopes, mut path) = (Vec::new(), String::new());
        let mut entries = unit.entries_raw(None)?;
        while !entries.is_empty() {
            let (start, depth) = (entries.next_offset().0, entries.next_depth());
            self.close(&mut scopes, &mut path, depth, start);
            let Some(abbreviation) = entries.read_abbreviation()? else { continue };
            let (tag, is_type) = (abbreviation.tag(), TYPES.contains(&abbreviation.tag()));
            let is_in_type = scopes.last().is_some_and(|scope: &Scope| scope.is_type);
            let is_scope = has_names && !is_in_type && (is_type || tag == dw::DW_TAG_namespace);
            if is_scope && abbreviation.has_children() {
                let mut name = None;
                for &specification in abbreviation.attributes() {
                    let attribute = entries.read_attribute(specification)?;
                    if attribute.name() == dw::DW_AT_name {
                        name = unit.attr_string(attribute.value()).ok();
                    }
                }
                scopes.push(Scope { depth, start, is_type, prefix_size: path.len() });
                path += if path.is_empty() { "" } else { "::" };
                path += &name.map_or("(no name)".into(), |name| name.to_string_lossy());
                path.truncate(path.floor_char_boundary(MAX_NAME_SIZE));
            } else {
                entries.skip_attributes(abbreviation.attributes())?;
            }
            let sums = kinds.entry(tag).or_default();
            *sums = (sums.0 + (entries.next_offset().0 - start) as u64, sums.1 + 1);
        }
        self.close(&mut scopes, &mut path, isize::MIN, size);
        for (tag, sums) in kinds {
            self.kinds.add_many(tag.to_string().trim_start_matches("DW_TAG_"), sums);
        }
        Ok(())
    }

    /// Ends the scopes that an entry at this depth and offset lies outside of.
    fn close(&mut self, scopes: &mut Vec<Scope>, path: &mut String, depth: isize, end: usize) {
        while let Some(scope) = scopes.pop_if(|scope| scope.depth >= depth) {
            let bytes = (end - scope.start) as u64;
            if scope.is_type {
                self.types.add(path, bytes);
            } else if scopes.is_empty() {
                self.namespaces.add(path, bytes);
            }
            path.truncate(scope.prefix_size);
        }
    }
}
