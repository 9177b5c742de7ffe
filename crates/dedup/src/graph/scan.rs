//! The one pass over a unit's entries that cuts them into nodes and digests each.

use gimli::constants::*;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed, xxh3_128};

use super::classify::{Context, node_flags, node_kind, root_flags};
use super::rank::RankedOffsets;
use super::{Digests, Edge, Flags, ForeignEdge, Kept, Link, Node, NodeId, NodeKind};
use super::{STRIDE, digest_of_inner_target, for_each_reference};
use crate::error::{Result, corrupt, unsupported};
use crate::read::{
    AddressRange, Attribute, Entry, Input, Kind, LineTable, ListEntry, Operand, Operations, Role,
    Unit,
};

/// How deep namespaces, types and functions may nest. Blocks and inlined calls do not count.
const DEEPEST_NESTING: usize = 500;

const RECENT_REFERENCES: usize = 512;

/// A unit's share of the graph, with nodes and edges numbered from 0.
#[derive(Default)]
pub struct ScannedUnit {
    pub nodes: Vec<Node>,
    pub milestones: Box<[NodeId]>,
    pub edges: Vec<Edge>,
    pub digests: Digests,
    pub(super) foreign: Vec<ForeignEdge>,
    pub imports: Vec<usize>,
    pub functions: Vec<(NodeId, Vec<AddressRange>)>,
}

/// A node whose last entry is still to come.
struct OpenNode {
    id: NodeId,
    /// Where its part of [`Scanner::said`] and of [`Scanner::open_references`] starts.
    said: usize,
    references: usize,
    entry_count: u32,
    digests: bool,
}

struct Scanner<'s, 'a> {
    input: &'s Input<'a>,
    unit: &'s Unit<'a>,
    lines: Option<&'s LineTable<'a>>,
    result: ScannedUnit,
    open: Vec<OpenNode>,
    /// What the open nodes say, in a spelling that does not depend on forms.
    said: Vec<u8>,
    open_references: Vec<(u64, Link)>,
    references: Vec<(u64, Link)>,
    entry_offsets: RankedOffsets,
    /// For each entry, its node and its index among that node's entries.
    entry_places: Vec<(NodeId, u32)>,
    list: Vec<ListEntry<'a>>,
}

/// The digest of a name within a scope.
pub fn qualify(scope: u64, name: u64) -> u64 {
    xxh3_64_with_seed(&name.to_le_bytes(), scope)
}

pub fn scan_unit<'a>(
    input: &Input<'a>,
    unit: &Unit<'a>,
    cross_unit_references: bool,
) -> Result<ScannedUnit> {
    let mut scanner = Scanner {
        input,
        unit,
        lines: input.line_table(unit),
        result: ScannedUnit::default(),
        open: Vec::new(),
        said: Vec::new(),
        open_references: Vec::new(),
        references: Vec::new(),
        entry_offsets: RankedOffsets::default(),
        entry_places: Vec::new(),
        list: Vec::new(),
    };
    scanner.walk(root_flags(unit, cross_unit_references))?;
    scanner.resolve_references()?;
    let (nodes, mut last) = (&scanner.result.nodes, 0);
    let milestones = (0..(unit.end - unit.start) as u32).step_by(STRIDE as usize).map(|offset| {
        last += nodes[last + 1..].iter().take_while(|node| node.offset <= offset).count();
        last as NodeId
    });
    scanner.result.milestones = milestones.collect();
    Ok(scanner.result)
}

impl Scanner<'_, '_> {
    fn walk(&mut self, root_flags: Flags) -> Result<()> {
        let unit = self.unit;
        let (mut entries, mut entry) = (unit.entries(unit.root), Entry::default());
        // For each entry whose children are being read: their context, and whether it is a node.
        let mut levels: Vec<(Context, bool)> = Vec::new();
        loop {
            let ends_node = if entries.next(&mut entry)? {
                let level = match levels.last() {
                    None => self.start_root(&entry, root_flags),
                    Some(&(context, _)) => self.start_entry(&entry, context)?,
                };
                self.record(&entry)?;
                if entry.has_children {
                    levels.push(level);
                    continue;
                }
                level.1
            } else {
                levels.pop().is_some_and(|(_, is_node)| is_node)
            };
            self.said.push(0);
            if ends_node {
                self.close_node(entries.position());
            }
            if levels.is_empty() {
                break;
            }
        }
        while !entries.is_done() {
            if entries.next(&mut entry)? {
                return Err(unsupported!("{unit} has entries outside its root"));
            }
        }
        Ok(())
    }

    fn start_root(&mut self, entry: &Entry, flags: Flags) -> (Context, bool) {
        self.open_node(entry, NodeKind::Root, flags, 0);
        if let Role::Type { described, .. } = self.unit.role {
            self.open_references.push((described, Link::Plain));
        }
        (Context::Namespace, true)
    }

    #[inline]
    fn start_entry(&mut self, entry: &Entry, context: Context) -> Result<(Context, bool)> {
        let kind = match entry.tag {
            DW_TAG_imported_unit if self.note_import(entry)? => Some(NodeKind::Import),
            _ => node_kind(self.unit, entry, context)?,
        };
        let parent_id = self.open[self.open.len() - 1].id;
        let Some(kind) = kind else {
            self.result.nodes[parent_id as usize].flags -= Flags::HOLLOW;
            return Ok((context.deeper(), false));
        };
        if self.open.len() > DEEPEST_NESTING {
            let unit = self.unit;
            return Err(unsupported!("{unit} nests declarations more than {DEEPEST_NESTING} deep"));
        }
        let parent = self.result.nodes[parent_id as usize];
        let mut flags = node_flags(self.input, self.unit, entry, kind, &parent)?;
        flags |= self.result.nodes[0].flags & Flags::BOUND;
        if kind == NodeKind::Function {
            flags.set(Flags::DISCARDED, !self.note_code(entry)?);
        }
        self.note_member(entry, parent_id);
        let name = self.name(entry, kind, parent_id);
        self.open_node(entry, kind, flags, name);
        Ok((Context::inside(kind), true))
    }

    /// Gives `false` if what the entry imports is no partial unit of this file.
    fn note_import(&mut self, entry: &Entry) -> Result<bool> {
        let import = entry.find(DW_AT_import).filter(|import| import.kind == Kind::Reference);
        let Some(import) = import else { return Ok(false) };
        let imported = self.input.unit_at(import.value)?;
        if self.input.units[imported].role != Role::Partial {
            return Ok(false);
        }
        if self.open.len() > 1 {
            return Err(unsupported!("{} imports a partial unit into an inner scope", self.unit));
        }
        self.result.imports.push(imported);
        Ok(true)
    }

    /// Gives `false` if the linker discarded the function.
    fn note_code(&mut self, function: &Entry) -> Result<bool> {
        if self.unit.role == Role::Partial {
            return Err(unsupported!("{} is a partial unit with code", self.unit));
        }
        let mut ranges = self.unit.code_ranges(function)?;
        let had_ranges = !ranges.is_empty();
        let code = &self.input.program(self.unit).code;
        ranges.retain(|range| !code.is_dead_code(range.start, self.unit.encoding));
        if ranges.is_empty() {
            return Ok(!had_ranges);
        }
        self.result.functions.push((self.result.nodes.len() as NodeId, ranges));
        Ok(true)
    }

    /// Lets the parent's digest cover what its copies must agree on about a nested node.
    fn note_member(&mut self, member: &Entry, parent: NodeId) {
        let parent = &mut self.result.nodes[parent as usize];
        if parent.kind.is_scope() || parent.is(Flags::IN_FUNCTION) {
            return;
        }
        if !parent.kind.is_aggregate() {
            parent.flags |= Flags::BOUND;
        } else if !parent.is(Flags::LINKAGE) {
            parent.flags -= Flags::HOLLOW;
            self.say(DW_AT_null, 0, 0);
            self.open_references.push((member.position, Link::Plain));
        } else if !parent.is(Flags::DECLARATION)
            && let Some(slot) = member.find(DW_AT_vtable_elem_location)
            && slot.kind == Kind::Expression
            // Compilers declare an implicit destructor only where it is used.
            && !member.flag(DW_AT_artificial)
        {
            let name = member.name().map_or(0, |name| self.input.text_identity(self.unit, name));
            self.say(slot.name, 0, xxh3_64_with_seed(self.unit.bytes(slot), name));
        }
    }

    fn name(&self, entry: &Entry, kind: NodeKind, parent: NodeId) -> u64 {
        let scope = self.result.digests.names[parent as usize];
        let is_method =
            kind == NodeKind::Prototype && self.result.nodes[parent as usize].kind.is_aggregate();
        let name = if is_method { entry.linkage_name() } else { entry.name() };
        // The names in an anonymous or inline namespace are found in the enclosing one.
        if kind == NodeKind::Namespace && (name.is_none() || entry.flag(DW_AT_export_symbols)) {
            return scope;
        }
        name.map_or(0, |name| qualify(scope, self.input.text_identity(self.unit, name)))
    }

    fn open_node(&mut self, entry: &Entry, kind: NodeKind, flags: Flags, name: u64) {
        let id = self.result.nodes.len() as NodeId;
        self.result.nodes.push(Node {
            offset: (entry.position - self.unit.start) as u32,
            end: 0,
            parent: self.open.last().map_or(id, |parent| parent.id),
            after: 0,
            first_edge: 0,
            edge_count: 0,
            flags,
            kind,
            kept: Kept::Nothing,
        });
        self.result.digests.shapes.push(0);
        self.result.digests.names.push(name);
        let (said, references) = (self.said.len(), self.open_references.len());
        let digests = !flags.contains(Flags::BOUND) && !kind.is_scope();
        self.open.push(OpenNode { id, said, references, entry_count: 0, digests });
        if kind == NodeKind::Namespace {
            let name = entry.name().map_or(u64::MAX, |at| self.input.text_identity(self.unit, at));
            self.say(DW_AT_name, entry.flag(DW_AT_export_symbols).into(), name);
        }
    }

    fn close_node(&mut self, end: u64) {
        let Some(open) = self.open.pop() else { return };
        let after = self.result.nodes.len() as NodeId;
        let node = &mut self.result.nodes[open.id as usize];
        node.end = (end - self.unit.start) as u32;
        node.after = after;
        node.first_edge = self.references.len() as u32;
        node.edge_count = (self.open_references.len() - open.references) as u32;
        self.references.extend(self.open_references.drain(open.references..));
        let said = &self.said[open.said..];
        self.result.digests.shapes[open.id as usize] = match node.kind {
            NodeKind::Namespace => xxh3_128(&said[..WORD]),
            _ if open.digests => xxh3_128(said),
            _ => 0,
        };
        self.said.truncate(open.said);
    }

    #[inline]
    fn record(&mut self, entry: &Entry) -> Result<()> {
        let depth = self.open.len() - 1;
        let open = &mut self.open[depth];
        let (id, digests) = (open.id, open.digests);
        self.entry_offsets.push((entry.position - self.unit.start) as u32);
        self.entry_places.push((id, open.entry_count));
        open.entry_count += 1;
        if entry.tag == DW_TAG_imported_unit
            && self.result.nodes[id as usize].kind == NodeKind::Import
        {
            return Ok(());
        }
        let references = &mut self.open_references;
        for attribute in &entry.attributes {
            for_each_reference(self.unit, entry.tag, attribute, &mut self.list, |target, link| {
                references.push((target, link));
            })?;
        }
        if digests {
            self.said.push(1);
            self.said.extend_from_slice(&entry.tag.0.to_le_bytes());
            for attribute in &entry.attributes {
                if !self.digest(attribute)? {
                    self.result.nodes[id as usize].flags |= Flags::BOUND;
                }
            }
        }
        Ok(())
    }

    #[inline]
    fn say(&mut self, name: DwAt, manner: u8, value: u64) {
        let word = 2 | u128::from(name.0) << 8 | u128::from(manner) << 24 | u128::from(value) << 32;
        self.said.extend_from_slice(&word.to_le_bytes()[..WORD]);
    }

    /// Gives `false` if the attribute means something only in this unit.
    #[inline]
    fn digest(&mut self, attribute: &Attribute) -> Result<bool> {
        let (unit, form) = (self.unit, attribute.form.0 as u8);
        let (manner, value) = match attribute.kind {
            Kind::Sibling => return Ok(true),
            Kind::Reference => (0x80, 0),
            Kind::Text => (0x81, self.input.text_identity(unit, attribute)),
            Kind::Flag => (0x82, (attribute.value != 0).into()),
            Kind::File => match self.lines.and_then(|lines| lines.file_key(attribute.value)) {
                Some(key) => (0x83, key),
                None if attribute.value == 0 && unit.encoding.version < 5 => (0x84, 0),
                None => return Ok(false),
            },
            Kind::Unsigned if attribute.value >> 63 == 0 => (0x85, attribute.value),
            Kind::Unsigned | Kind::Constant => match attribute.non_negative() {
                Some(value) => (0x85, value),
                None if attribute.form == DW_FORM_implicit_const => {
                    (DW_FORM_sdata.0 as u8, attribute.value)
                }
                None => (form, attribute.value),
            },
            Kind::Block => (0x86, xxh3_64(unit.bytes(attribute))),
            Kind::Expression => match expression_digest(self.input, unit, attribute)? {
                Some(digest) => (0x87, digest),
                None => return Ok(false),
            },
            Kind::Foreign if !self.input.is_package() => (form, attribute.value),
            _ => return Ok(false),
        };
        self.say(attribute.name, manner, value);
        Ok(true)
    }

    /// Turns the positions that references lead to into nodes.
    fn resolve_references(&mut self) -> Result<()> {
        let ScannedUnit { nodes, edges, digests, foreign, .. } = &mut self.result;
        let mut recent = [(usize::MAX, 0, Link::Plain); RECENT_REFERENCES];
        for source in 0..nodes.len() {
            let first = edges.len();
            let Node { first_edge, edge_count, kind, .. } = nodes[source];
            let references = &self.references[first_edge as usize..][..edge_count as usize];
            for (index, &(position, link)) in references.iter().enumerate() {
                // Code is never compared, so one edge will do for all its references to an entry.
                let (slot, this) =
                    (position as usize % RECENT_REFERENCES, (source, position, link));
                if kind == NodeKind::Function && std::mem::replace(&mut recent[slot], this) == this
                {
                    continue;
                }
                if !self.unit.contains(position) {
                    let (source, edge) = (source as NodeId, edges.len() as u32);
                    foreign.push(ForeignEdge { source, edge, position });
                    edges.push(Edge::new(0, link));
                    continue;
                }
                let (rank, is_entry) = self.entry_offsets.rank((position - self.unit.start) as u32);
                if !is_entry {
                    let unit = self.unit;
                    return Err(corrupt!(
                        "a reference in {unit} leads to no entry at {position:#x}"
                    ));
                }
                let (target, ordinal) = self.entry_places[rank as usize - 1];
                if ordinal != 0 {
                    nodes[target as usize].flags |= Flags::INTERIOR_TARGET;
                }
                if link == Link::Pointee && self.input.is_package() {
                    nodes[target as usize].flags |= Flags::BOUND;
                }
                if target as usize == source {
                    digests.shapes[source] ^= digest_of_inner_target(index as u32, ordinal) << 64;
                    continue;
                }
                let link =
                    if ordinal == 0 || link == Link::Operand { link } else { Link::Interior };
                if link == Link::Operand || (ordinal != 0 && nodes[target as usize].kind.has_body())
                {
                    nodes[source].flags |= Flags::BOUND;
                } else if ordinal != 0 {
                    let edge = (edges.len() - first) as u32;
                    digests.shapes[source] ^= digest_of_inner_target(edge, ordinal);
                }
                if link == Link::Operand && ordinal != 0 {
                    nodes[target as usize].flags |= Flags::BOUND;
                }
                // An inlined call refers to its function, and then to each parameter of it.
                let repeats = edges[first..].last().is_some_and(|last| last.target() == target);
                if !(repeats
                    && link == Link::Interior
                    && nodes[target as usize].kind == NodeKind::Abstract)
                {
                    edges.push(Edge::new(target, link));
                }
            }
            nodes[source].first_edge = first as u32;
            nodes[source].edge_count = (edges.len() - first) as u32;
        }
        Ok(())
    }
}

/// The bytes that [`Scanner::say`] writes.
const WORD: usize = 12;

/// `None` if the expression names an entry, or an address that no common file may hold.
fn expression_digest(input: &Input, unit: &Unit, expression: &Attribute) -> Result<Option<u64>> {
    let mut operations = Operations::new(unit, unit.bytes(expression));
    let mut digest = 0;
    while let Some(operation) = operations.next()? {
        let is_address = matches!(DwOp(operation.bytes[0]), DW_OP_addr)
            || matches!(operation.operand, Operand::Address(_) | Operand::Constant(_));
        digest = match operation.operand {
            _ if is_address && input.is_package() => return Ok(None),
            Operand::Plain | Operand::Branch(_) => xxh3_64_with_seed(operation.bytes, digest),
            Operand::Address(value) | Operand::Constant(value) => {
                qualify(digest ^ u64::from(operation.bytes[0]), value)
            }
            Operand::Nested(_) | Operand::Entry { .. } => return Ok(None),
        };
    }
    Ok(Some(digest))
}
