//! Writes nodes entry by entry, and the few entries that the input did not have.

use gimli::constants::*;

use super::unit::UnitWriter;
use super::{EntryKey, Shared};
use crate::error::Result;
use crate::graph::{Flags, Kept, NodeId, NodeKind};
use crate::read::{Entry, Family, Kind, Unit};

/// A subtree of more input bytes keeps its `DW_AT_sibling`, by which libdw skips it.
const LARGE_SUBTREE: u64 = 512;
/// C units shrink less than others, so libdw needs more help to be as quick as before.
const LARGE_C_SUBTREE: u64 = 128;

impl<'a> UnitWriter<'_, 'a> {
    #[inline]
    pub fn name_next(&mut self, key: EntryKey) {
        let label = self.draft.label(key);
        self.draft.place(label);
    }

    #[inline]
    pub fn begin(&mut self, tag: DwTag, with_sibling: bool) {
        self.draft.begin(tag, self.abbreviations);
        let sibling = with_sibling.then(|| self.draft.new_label());
        if let Some(label) = sibling {
            self.draft.reference(DW_AT_sibling, label);
        }
        self.open_entries.push(sibling);
    }

    #[inline]
    pub fn end(&mut self) {
        self.draft.end(self.abbreviations);
        if let Some(Some(sibling)) = self.open_entries.pop() {
            self.draft.place(sibling);
        }
    }

    /// Writes a node with all the members that belong in it.
    pub fn node(&mut self, id: NodeId) -> Result<()> {
        let Shared { input, graph, plan, .. } = *self.shared;
        let (node, unit) = (graph[id], &input.units[self.targets.unit_of(id)]);
        if node.kept == Kept::Head {
            self.head(id, unit)?;
        } else {
            let mut entry = self.spare_entries.pop().unwrap_or_default();
            self.whole(id, unit, &mut entry)?;
            self.spare_entries.push(entry);
        }
        if node.is(Flags::EXTENDED) {
            let first = plan.gained_members.partition_point(|&(class, _)| class < id);
            for &(_, member) in plan.gained_members[first..].iter().take_while(|gain| gain.0 == id)
            {
                self.node(member)?;
            }
        }
        self.end();
        Ok(())
    }

    /// Leaves the node's first entry open.
    fn whole(&mut self, id: NodeId, unit: &Unit<'a>, entry: &mut Entry) -> Result<()> {
        let graph = self.shared.graph;
        let position = |offset: u32| unit.start + u64::from(offset);
        let mut entries = unit.entries(position(graph[id].offset));
        entries.next(entry)?;
        self.first_entry(id, unit, entry)?;
        let mut children = graph.children(id).peekable();
        let mut depth = usize::from(entry.has_children);
        while depth > 0 {
            let at = entries.position();
            if let Some(child) = children.next_if(|&child| position(graph[child].offset) == at) {
                if self.outliner.stays_in_place(child) {
                    self.node(child)?;
                }
                entries.seek(position(graph[child].end));
            } else if entries.next(entry)? {
                self.inner_entry(id, unit, entry)?;
                if entry.has_children { depth += 1 } else { self.end() }
            } else {
                depth -= 1;
                if depth > 0 {
                    self.end();
                }
            }
        }
        Ok(())
    }

    /// Leaves the function's entry open.
    fn head(&mut self, id: NodeId, unit: &Unit<'a>) -> Result<()> {
        let Shared { input, graph, .. } = *self.shared;
        let outside = self.open_entries.len();
        for (entry, depth) in graph.head(input, id)? {
            (outside + depth..self.open_entries.len()).for_each(|_| self.end());
            match depth {
                0 => self.first_entry(id, unit, &entry)?,
                _ => self.inner_entry(id, unit, &entry)?,
            }
        }
        (outside + 1..self.open_entries.len()).for_each(|_| self.end());
        for child in graph.children(id) {
            if self.outliner.stays_in_place(child) {
                self.node(child)?;
            }
        }
        Ok(())
    }

    fn first_entry(&mut self, id: NodeId, unit: &Unit<'a>, entry: &Entry) -> Result<()> {
        self.name_next(EntryKey::root(id));
        let Some(declaration) = self.outliner.departed_declaration(id) else {
            return self.entry(unit, entry);
        };
        let has_stand_in = self.outliner.needs_stand_in(id, declaration);
        self.begin(entry.tag, wants_sibling(unit, entry));
        for attribute in &entry.attributes {
            if attribute.name == DW_AT_specification && has_stand_in {
                let stand_in = self.draft.label(EntryKey::stand_in(declaration));
                self.draft.reference(attribute.name, stand_in);
            } else {
                self.attribute(unit, entry, attribute)?;
            }
        }
        if self.shared.graph[id].kind == NodeKind::Abstract && !entry.has(DW_AT_name) {
            self.inherited_names(id, entry)?;
            let declared = self.shared.graph.first_entry(self.shared.input, declaration)?;
            if declared.flag(DW_AT_external) && !entry.has(DW_AT_external) {
                self.flag(DW_AT_external);
            }
        }
        Ok(())
    }

    /// valgrind follows no reference out of a unit, so an inlined function repeats its name. Rust's
    /// backtraces stop at the first name they meet, so it repeats its linkage name too.
    fn inherited_names(&mut self, id: NodeId, entry: &Entry) -> Result<()> {
        let Shared { input, graph, .. } = *self.shared;
        let identity = graph.identity(input, id)?;
        let linkage_name = identity.linkage_name.filter(|_| entry.linkage_name().is_none());
        for (unit, text) in identity.name.into_iter().chain(linkage_name) {
            self.attribute(&input.units[unit], entry, &text)?;
        }
        Ok(())
    }

    #[inline]
    fn inner_entry(&mut self, id: NodeId, unit: &Unit<'a>, entry: &Entry) -> Result<()> {
        let node = &self.shared.graph[id];
        if node.is(Flags::INTERIOR_TARGET) {
            self.name_next(EntryKey::new(id, (entry.position - unit.start) as u32 - node.offset));
        }
        self.entry(unit, entry)
    }

    #[inline]
    fn entry(&mut self, unit: &Unit<'a>, entry: &Entry) -> Result<()> {
        self.begin(entry.tag, wants_sibling(unit, entry));
        entry.attributes.iter().try_for_each(|attribute| self.attribute(unit, entry, attribute))
    }

    /// The unit's own copy of a base type.
    pub fn operand(&mut self, id: NodeId) -> Result<()> {
        let Shared { input, graph, .. } = *self.shared;
        self.name_next(EntryKey::operand(id));
        self.entry(&input.units[graph.unit_of(id)], &graph.first_entry(input, id)?)?;
        self.end();
        Ok(())
    }

    /// A function's stand-in repeats the names, because lldb follows only one reference to find
    /// them. Once gdb has found them it follows no more, so it repeats `DW_AT_external` too.
    pub fn stand_in(&mut self, declaration: NodeId) -> Result<()> {
        let Shared { input, graph, .. } = *self.shared;
        let entry = graph.first_entry(input, declaration)?;
        self.name_next(EntryKey::stand_in(declaration));
        self.begin(entry.tag, false);
        let target = self.targets.find(entry.position)?;
        self.reference(DW_AT_specification, target);
        if entry.tag == DW_TAG_subprogram {
            let unit = &input.units[graph.unit_of(declaration)];
            let repeated = [entry.name(), entry.linkage_name(), entry.find(DW_AT_external)];
            repeated.into_iter().flatten().try_for_each(|it| self.attribute(unit, &entry, it))?;
        }
        self.end();
        Ok(())
    }

    /// A declaration that gives call sites the symbol of a function described elsewhere.
    pub fn callee(&mut self, id: NodeId) -> Result<()> {
        let Shared { input, graph, .. } = *self.shared;
        self.name_next(EntryKey::callee(id));
        self.begin(DW_TAG_subprogram, false);
        if let Some((unit, symbol)) = graph.identity(input, id)?.linkage_name {
            self.attribute(&input.units[unit], &Entry::default(), &symbol)?;
        }
        self.flag(DW_AT_declaration);
        self.end();
        Ok(())
    }
}

#[inline]
fn wants_sibling(unit: &Unit, entry: &Entry) -> bool {
    let large = || if unit.family() == Family::C { LARGE_C_SUBTREE } else { LARGE_SUBTREE };
    // Compilers write it last, or not at all.
    entry.attributes.last().is_some_and(|last| {
        last.kind == Kind::Sibling && last.value.saturating_sub(entry.position) > large()
    })
}
