//! Drafts one output unit: its header, its root, and its parts within their scopes.

use gimli::constants::*;

use super::abbrev::Abbreviations;
use super::draft::{Draft, Fragment, Label, Target};
use super::files::FileTable;
use super::lists::Lists;
use super::outline::{Outliner, Part, Scoped};
use super::targets::Targets;
use super::{Buffer, EntryKey, Shared, TOKEN_ADDRESS};
use crate::error::Result;
use crate::graph::{Flags, NodeId, NodeKind};
use crate::place::OutputUnit;
use crate::read::{
    AddressRange, Attribute, Encoding, Entry, Kind, ListEntry, ListKind, Role, Unit,
};

pub struct DraftedUnit {
    pub draft: Draft,
    pub locations: Fragment,
    pub ranges: Fragment,
    /// For a partial unit, the files that its entries name.
    pub files: Option<FileTable>,
    /// The addresses of the code that it describes.
    pub code: Vec<AddressRange>,
    pub root: Label,
    /// For a type unit, its type. For another, the root.
    pub described: Label,
    /// The indexed namespaces that it opens, by their representatives.
    pub namespaces: Vec<(NodeId, Label)>,
}

pub struct UnitWriter<'w, 'a> {
    pub shared: &'w Shared<'w, 'a>,
    pub outliner: Outliner<'w, 'a>,
    pub encoding: Encoding,
    pub draft: Draft,
    pub abbreviations: &'w mut Abbreviations,
    pub targets: Targets<'w, 'a>,
    pub lists: Lists<'a>,
    pub files: Option<FileTable>,
    pub keeps_implicit_constants: bool,
    /// The bytes of an expression's reference to a base type.
    pub operand_width: u8,
    /// For each entry that has not ended, the label that its `DW_AT_sibling` leads to.
    pub open_entries: Vec<Option<Label>>,
    /// Kept for their memory.
    pub spare_entries: Vec<Entry>,
    pub expression: Fragment,
    open_scopes: Vec<NodeId>,
    namespaces: Vec<(NodeId, Label)>,
}

pub fn draft_unit(
    shared: &Shared,
    home: u32,
    keeps_implicit_constants: bool,
    abbreviations: &mut Abbreviations,
) -> Result<DraftedUnit> {
    let Shared { input, graph, plan, .. } = *shared;
    let output = &plan.units[home as usize];
    let source = &input.units[output.source];
    let is_partial = output.is_partial;
    let buffer = Buffer::new(input.big_endian);
    let mut writer = UnitWriter {
        shared,
        outliner: Outliner { input, graph, plan, home },
        encoding: source.encoding,
        draft: Draft::new(buffer.sibling(), source.encoding.offset_size),
        keeps_implicit_constants: keeps_implicit_constants
            && !is_partial
            && source.encoding.version >= 5,
        abbreviations,
        targets: Targets::new(shared, home),
        lists: Lists::new(&buffer, source),
        files: is_partial.then(FileTable::default),
        operand_width: 1,
        open_entries: Vec::new(),
        spare_entries: Vec::new(),
        expression: Fragment::new(buffer),
        open_scopes: Vec::new(),
        namespaces: Vec::new(),
    };
    let described = writer.header(source, is_partial)?;
    let root = writer.draft.new_label();
    writer.draft.place(root);
    let code = writer.root(output, source)?;
    writer.content(output)?;
    writer.end();
    let (locations, ranges) = writer.lists.finish()?;
    let UnitWriter { draft, files, namespaces, .. } = writer;
    let described = described.unwrap_or(root);
    Ok(DraftedUnit { draft, locations, ranges, files, code, root, described, namespaces })
}

impl<'a> UnitWriter<'_, 'a> {
    /// For a type unit, gives the label of its type.
    fn header(&mut self, source: &Unit, is_partial: bool) -> Result<Option<Label>> {
        let Encoding { version, address_size, offset_size } = self.encoding;
        let role = if is_partial { Role::Partial } else { source.role };
        let body = &mut self.draft.body;
        body.buffer.uint(version.into(), 2);
        if version >= 5 {
            let unit_type = match role {
                Role::Compile => DW_UT_compile,
                Role::Partial => DW_UT_partial,
                Role::Type { .. } => DW_UT_type,
                Role::Skeleton { .. } => DW_UT_skeleton,
            };
            body.buffer.extend(&[unit_type.0, address_size]);
            body.reserve(offset_size, Target::Abbreviations);
        } else {
            body.reserve(offset_size, Target::Abbreviations);
            body.buffer.u8(address_size);
        }
        match role {
            Role::Skeleton { id } => body.buffer.uint(id, 8),
            Role::Type { signature, described } => {
                body.buffer.uint(signature, 8);
                let label = self.draft.label(self.targets.find(described)?.key);
                self.draft.body.reserve(offset_size, Target::InUnit(label));
                return Ok(Some(label));
            }
            Role::Compile | Role::Partial => {}
        }
        Ok(None)
    }

    /// Begins the root entry, and gives the addresses that it says the unit's code has.
    fn root(&mut self, output: &OutputUnit, source: &Unit<'a>) -> Result<Vec<AddressRange>> {
        if output.shared.is_none() {
            self.name_next(EntryKey::root(self.shared.graph.ids_in(output.source).start));
        }
        if self.files.is_some() {
            self.partial_root(source)?;
            return Ok(Vec::new());
        }
        let Shared { input, dropped, .. } = *self.shared;
        let root = &source.root_entry;
        let is_dropped = |range: &AddressRange| dropped.covers(output.source, *range);
        let is_kept = |range: &AddressRange| {
            !is_dropped(range)
                && !input.program(source).code.is_dead_code(range.start, source.encoding)
        };
        let mut code = source.code_ranges(root)?;
        let lost_only_range = !root.has(DW_AT_ranges) && code.iter().any(is_dropped);
        code.retain(is_kept);
        if lost_only_range {
            self.lists.base_address = 0;
        }
        self.begin(root.tag, false);
        for attribute in &root.attributes {
            match (attribute.name, attribute.kind) {
                (DW_AT_low_pc | DW_AT_high_pc, _) if lost_only_range => {}
                (DW_AT_ranges, Kind::Ranges) => {
                    let mut list: Vec<ListEntry> = Vec::new();
                    source.list(ListKind::Ranges, attribute.value, &mut list)?;
                    list.retain(|entry| entry.range.as_ref().is_some_and(is_kept));
                    let offset = self.lists.add_ranges(&list);
                    self.offset_attribute(attribute.name, Target::Ranges(offset));
                }
                (DW_AT_addr_base | DW_AT_GNU_addr_base | DW_AT_GNU_ranges_base, _)
                    if source.is_skeleton() =>
                {
                    self.known_offset(attribute.name, attribute.value)?;
                }
                _ => self.attribute(source, root, attribute)?,
            }
        }
        Ok(code)
    }

    /// With no language or line table of its own, lldb and the symbolizers misread a partial unit.
    fn partial_root(&mut self, model: &Unit<'a>) -> Result<()> {
        self.begin(DW_TAG_partial_unit, false);
        if let Some(producer) = model.attribute(DW_AT_producer) {
            self.attribute(model, &model.root_entry, producer)?;
        }
        if let Some(language) = model.language {
            self.draft.attribute(DW_AT_language, DW_FORM_data2).uint(language.0.into(), 2);
        }
        if let Some(directory) = model.attribute(DW_AT_comp_dir) {
            self.attribute(model, &model.root_entry, directory)?;
        }
        self.offset_attribute(DW_AT_stmt_list, Target::Files);
        self.token_code();
        Ok(())
    }

    /// gdb 13 ignores the file table of a unit without code, and then knows no type's file. So the
    /// unit claims one byte at an address that linkers use for discarded code.
    fn token_code(&mut self) {
        let Encoding { version, address_size, .. } = self.encoding;
        self.lists.base_address = 0;
        if !self.shared.has_token_code {
            return;
        }
        self.lists.base_address = TOKEN_ADDRESS;
        self.draft.attribute(DW_AT_low_pc, DW_FORM_addr).uint(TOKEN_ADDRESS, address_size);
        match version {
            4.. => self.draft.attribute(DW_AT_high_pc, DW_FORM_data1).u8(1),
            _ => self
                .draft
                .attribute(DW_AT_high_pc, DW_FORM_addr)
                .uint(TOKEN_ADDRESS + 1, address_size),
        }
    }

    fn content(&mut self, output: &OutputUnit) -> Result<()> {
        let graph = self.shared.graph;
        if output.shared.is_none() {
            // First, so that the expressions that name them can do so in a byte or two.
            for id in graph.ids_in(output.source).filter(|&id| graph[id].is(Flags::OPERAND)) {
                self.operand_width = super::buffer::uleb_size(self.draft.longest_offset());
                self.operand(id)?;
            }
        }
        let mut last_stand_in = None;
        for Scoped { scope, part } in self.outliner.outline() {
            self.enter(scope)?;
            match part {
                Part::Node(id) => self.node(id)?,
                Part::StandIn(id) if last_stand_in.replace(id) != Some(id) => self.stand_in(id)?,
                Part::StandIn(_) | Part::Empty => {}
            }
        }
        self.leave_scopes(0);
        for callee in self.targets.take_callees() {
            self.callee(callee)?;
        }
        // Last, because libdw searches imported units too, in order, for an address.
        for &import in &output.imports {
            self.begin(DW_TAG_imported_unit, false);
            let unit = self.shared.plan.units[import as usize].ordinal;
            self.distant_reference(
                DW_AT_import,
                import,
                Target::Root(unit),
                Target::CommonRoot(unit),
            );
            self.end();
        }
        Ok(())
    }

    /// Ends and begins scopes until the innermost is `scope`.
    fn enter(&mut self, scope: NodeId) -> Result<()> {
        let Shared { graph, plan, .. } = *self.shared;
        let is_root = graph[scope].kind == NodeKind::Root;
        if self.open_scopes.last().map_or(is_root, |&open| open == scope) {
            return Ok(());
        }
        let mut path: Vec<_> = graph.lineage(scope).collect();
        path.reverse();
        let is_own = |id: NodeId| {
            graph[id].is(Flags::STAYS) && plan.homes[id as usize] == self.outliner.home
        };
        let representative = |id: NodeId| plan.representatives[id as usize];
        let serves_for = |&(&open, &wanted): &(&NodeId, &NodeId)| {
            open == wanted || (!is_own(wanted) && representative(open) == representative(wanted))
        };
        let common = self.open_scopes.iter().zip(&path).take_while(serves_for).count();
        let opened: Vec<_> = path[common..].iter().map(|&id| (id, is_own(id))).collect();
        self.leave_scopes(common);
        self.open_scopes = path;
        opened.into_iter().try_for_each(|(id, is_own)| self.begin_scope(id, is_own))
    }

    fn leave_scopes(&mut self, remaining: usize) {
        (remaining..self.open_scopes.len()).for_each(|_| self.end());
        self.open_scopes.truncate(remaining);
    }

    /// Begins a namespace, or a *shell*: a declaration of a class, to put some members in.
    fn begin_scope(&mut self, id: NodeId, is_own: bool) -> Result<()> {
        let Shared { input, graph, plan, has_entry_index, .. } = *self.shared;
        let (unit, entry) = (&input.units[graph.unit_of(id)], graph.first_entry(input, id)?);
        if is_own {
            self.name_next(EntryKey::root(id));
        }
        let kind = graph[id].kind;
        if has_entry_index && kind == NodeKind::Namespace {
            let label = self.draft.new_label();
            self.draft.place(label);
            self.namespaces.push((plan.representatives[id as usize], label));
        }
        // gdb would take the shell of an enum for the enum.
        let tag = if kind == NodeKind::Enum { DW_TAG_structure_type } else { entry.tag };
        let is_large = self.open_entries.len() == 1 || graph[id].after - id > 16;
        self.begin(tag, kind == NodeKind::Namespace && is_large);
        let is_wanted = |attribute: &&Attribute| match attribute.name {
            DW_AT_export_symbols => kind == NodeKind::Namespace,
            name => is_own || name == DW_AT_name,
        };
        for attribute in entry.attributes.iter().filter(is_wanted) {
            self.attribute(unit, &entry, attribute)?;
        }
        if kind != NodeKind::Namespace {
            self.flag(DW_AT_declaration);
        }
        Ok(())
    }
}
