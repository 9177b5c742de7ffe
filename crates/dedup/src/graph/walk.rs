//! Goes back to a node's entries for what the graph does not keep.

use gimli::constants::*;

use super::{Graph, Link, NodeId};
use crate::error::Result;
use crate::read::{Attribute, Entry, Input, Kind, ListEntry, ListKind, Operations, Reach, Unit};

/// Compilers chain a function to its abstract instance and that to its declaration.
const LONGEST_ORIGIN_CHAIN: usize = 8;

/// Calls `visit` with the position of each entry that an attribute names. `list` is scratch space.
#[inline(always)]
pub fn for_each_reference<'a>(
    unit: &Unit<'a>,
    tag: DwTag,
    attribute: &Attribute,
    list: &mut Vec<ListEntry<'a>>,
    mut visit: impl FnMut(u64, Link),
) -> Result<()> {
    match attribute.kind {
        Kind::Reference if attribute.names_callee(tag) => visit(attribute.value, Link::Call),
        Kind::Reference if attribute.name == DW_AT_specification => {
            visit(attribute.value, Link::Specification);
        }
        Kind::Reference => visit(attribute.value, Link::Plain),
        Kind::Expression => expression_references(unit, unit.bytes(attribute), &mut visit)?,
        Kind::Locations => {
            unit.list(ListKind::Locations, attribute.value, list)?;
            for entry in list {
                expression_references(unit, entry.expression, &mut visit)?;
            }
        }
        _ => {}
    }
    Ok(())
}

fn expression_references<'a>(
    unit: &Unit<'a>,
    expression: &'a [u8],
    visit: &mut impl FnMut(u64, Link),
) -> Result<()> {
    Operations::new(unit, expression).for_each_reference(&mut |target, reach| {
        visit(target, if reach == Reach::Section { Link::Pointee } else { Link::Operand });
    })
}

/// The attributes that an entry keeps when its function loses its code.
pub fn head_attributes(entry: &Entry) -> Vec<Attribute> {
    let keeps = |at: &&Attribute| at.kind != Kind::Sibling && !at.describes_code(entry.tag);
    entry.attributes.iter().filter(keeps).copied().collect()
}

/// What names a function, gathered from the entries that it completes. Each string comes with the
/// index of its unit.
#[derive(Default)]
pub struct Identity {
    pub name: Option<(usize, Attribute)>,
    pub linkage_name: Option<(usize, Attribute)>,
    /// Whether the linkage name is that of this very code. A clone inherits that of its origin.
    pub is_symbol: bool,
    pub file: Option<u64>,
    pub line: Option<u64>,
}

impl Graph {
    pub fn position(&self, input: &Input, id: NodeId) -> u64 {
        input.units[self.unit_of(id)].start + u64::from(self[id].offset)
    }

    pub fn first_entry(&self, input: &Input, id: NodeId) -> Result<Entry> {
        let mut entry = Entry::default();
        input.units[self.unit_of(id)].entries(self.position(input, id)).next(&mut entry)?;
        Ok(entry)
    }

    /// Calls `visit` with each of a node's own entries, and its depth below the first.
    pub fn for_each_entry(
        &self,
        input: &Input,
        id: NodeId,
        mut visit: impl FnMut(&mut Entry, usize),
    ) -> Result<()> {
        let unit = &input.units[self.unit_of(id)];
        let position = |offset: u32| unit.start + u64::from(offset);
        let (mut entries, mut entry) = (unit.entries(position(self[id].offset)), Entry::default());
        let mut children = self.children(id).peekable();
        let mut depth = 0;
        while entries.position() < position(self[id].end) {
            let at = entries.position();
            if let Some(child) = children.next_if(|&child| position(self[child].offset) == at) {
                entries.seek(position(self[child].end));
            } else if entries.next(&mut entry)? {
                let below = usize::from(entry.has_children);
                visit(&mut entry, depth);
                depth += below;
            } else {
                depth -= 1;
            }
        }
        Ok(())
    }

    /// How many bytes into a node each of its own entries is.
    pub fn entry_depths(&self, input: &Input, id: NodeId) -> Result<Vec<u32>> {
        let (start, mut depths) = (self.position(input, id), Vec::new());
        self.for_each_entry(input, id, |entry, _| depths.push((entry.position - start) as u32))?;
        Ok(depths)
    }

    /// A function's entry and parameters, each with its depth, as they are kept without its code.
    pub fn head(&self, input: &Input, id: NodeId) -> Result<Vec<(Entry, usize)>> {
        let mut head = Vec::new();
        let mut in_parameter = true;
        self.for_each_entry(input, id, |entry, depth| {
            if depth == 1 {
                in_parameter = is_parameter(entry.tag);
            }
            if in_parameter {
                head.push((Entry { attributes: head_attributes(entry), ..*entry }, depth));
            }
        })?;
        Ok(head)
    }

    pub fn identity(&self, input: &Input, id: NodeId) -> Result<Identity> {
        let mut identity = Identity::default();
        let (mut position, mut entry) = (self.position(input, id), Entry::default());
        let mut is_same_code = true;
        for _ in 0..LONGEST_ORIGIN_CHAIN {
            let index = input.unit_at(position)?;
            let unit = &input.units[index];
            if !unit.entries(position).next(&mut entry)? {
                break;
            }
            let in_unit = |text: &Attribute| (index, *text);
            identity.name = identity.name.or(entry.name().map(in_unit));
            if identity.linkage_name.is_none() {
                identity.linkage_name = entry.linkage_name().map(in_unit);
                identity.is_symbol = is_same_code && identity.linkage_name.is_some();
            }
            let file = entry.find(DW_AT_decl_file).zip(input.line_table(unit));
            identity.file = identity.file.or(file.and_then(|(at, lines)| lines.file_key(at.value)));
            identity.line = identity.line.or(entry.find(DW_AT_decl_line).map(|line| line.value));
            let Some(origin) = entry.origin() else { break };
            is_same_code &= origin.name == DW_AT_specification;
            position = origin.value;
        }
        Ok(identity)
    }
}

fn is_parameter(tag: DwTag) -> bool {
    matches!(
        tag,
        DW_TAG_formal_parameter
            | DW_TAG_unspecified_parameters
            | DW_TAG_template_type_parameter
            | DW_TAG_template_value_parameter
            | DW_TAG_GNU_template_template_param
            | DW_TAG_GNU_template_parameter_pack
            | DW_TAG_GNU_formal_parameter_pack
    )
}
