//! Reads a unit's entries into a tree, in one pass.

use gimli::DwLang;

use super::attributes::{Decoder, Digests, Name};
use super::classify::{Class, language_family};
use super::plan::{Plan, Plans};
use super::roles::{Group, is_inheritance};
use super::tree::{Facts, Item, Node};
use super::{Flags, Kind, Reference, Tree, Unit};
use crate::digest::{add, mix};
use crate::error::Fault;

/// Names lie all over `.debug_str`, so waiting for each in turn would take longer than all else.
/// They are read this many at a time.
const NAME_BATCH: usize = 128;

struct UnreadName {
    node: u32,
    is_linkage_name: bool,
    name: Name,
}

/// An entry whose children are being read.
#[derive(Clone, Copy)]
struct Open {
    node: u32,
    class: Class,
    /// The entry's own item, or else its owner's.
    item: u32,
    /// Its number and depth within its owner: both 0 for an item.
    block: u32,
    depth: u32,
    in_dead_code: bool,
    inherited: Flags,
    /// Where it says that its subtree ends, or 0.
    sibling: u32,
}

pub fn lower(unit: &Unit, tree: &mut Tree) -> Result<(), Fault> {
    tree.reset(unit.index, unit.start, unit.inner.length_including_self());
    tree.language = language(unit)?;
    tree.flaw = unit.line_header_flaw().map(|what| (0, what));
    let mut decoder = Decoder::new(unit);
    decoder.expressions.references = std::mem::take(&mut tree.references);
    let mut plans = Plans::new(unit)?;
    let mut rest = plans.bytes();
    let mut open: Vec<Open> = Vec::new();
    let mut names = Vec::new();
    while !rest.is_empty() {
        let offset = plans.offset_of(rest) as u32;
        let Some(plan) = plans.next(&mut rest, &mut decoder)? else {
            if let Some(closed) = open.pop() {
                close(tree, closed);
                check_sibling(tree, &closed, plans.offset_of(rest));
            }
            continue;
        };
        let (plan, parent) = (plans.get(plan), open.last());
        if parent.is_none() && !tree.nodes.is_empty() {
            return Err(Fault::Invalid("entries follow the end of the root"));
        }
        let in_dead_code = parent.is_some_and(|parent| parent.in_dead_code)
            && !matches!(plan.class, Class::Function | Class::Procedure);
        let first_reference = decoder.expressions.references.len();
        let mut digests = plans.read(plan, &mut rest, &mut decoder, in_dead_code)?;
        let references = &mut decoder.expressions.references[first_reference..];
        if plan.tag == gimli::DW_TAG_imported_unit
            && open.len() == 1
            && !plan.has_children
            && note_import(unit, tree, decoder.common_import.take(), references)
        {
            decoder.expressions.references.truncate(first_reference);
            continue;
        }
        if plan.tag == gimli::DW_TAG_GNU_call_site {
            references.iter_mut().for_each(name_callee_as_dwarf_5_does);
        }
        if !references.is_sorted_by_key(|reference| reference.attribute()) {
            references.sort_by_key(|reference| reference.attribute());
        }
        let inherits = references.iter().any(|it| is_inheritance(it.attribute()));
        digests.flags |= Flags::INHERITS.when(inherits);
        let first_reference = u32::try_from(first_reference)
            .map_err(|_| Fault::Invalid("it holds more references than the limit of 2^32"))?;
        let mut opened = push_node(tree, parent, plan, &digests, offset, first_reference);
        if digests.flags.has_any(Flags::HAS_CODE)
            && (parent.is_none() || plan.class == Class::Function)
        {
            tree.code.extend(decoder.ranges.iter().map(|&range| (opened.item, range)));
        }
        for (name, is_linkage_name) in [(digests.name, false), (digests.linkage_name, true)] {
            if let Some(name) = name {
                names.push(UnreadName { node: opened.node, is_linkage_name, name });
            }
        }
        if names.len() >= NAME_BATCH {
            read_names(unit, tree, &mut names)?;
        }
        if plan.has_children {
            opened.in_dead_code |= in_dead_code;
            open.push(opened);
        } else {
            check_sibling(tree, &opened, plans.offset_of(rest));
        }
    }
    read_names(unit, tree, &mut names)?;
    if tree.nodes.is_empty() {
        return Err(gimli::Error::MissingUnitDie.into());
    }
    if let Some(unclosed) = open.last() {
        tree.flaw.get_or_insert((unclosed.node, "the unit ends before its list of children does"));
    }
    open.into_iter().for_each(|unclosed| close(tree, unclosed));
    let mut earlier = 0;
    for (bits, count) in &mut tree.starts {
        *count = earlier;
        earlier += bits.count_ones();
    }
    tree.references = decoder.expressions.references;
    Ok(())
}

/// A call site inherits nothing from its "abstract origin".
fn name_callee_as_dwarf_5_does(reference: &mut Reference) {
    if reference.attribute() == gimli::DW_AT_abstract_origin {
        *reference = Reference::new(gimli::DW_AT_call_origin, reference.target());
    }
}

#[inline]
fn check_sibling(tree: &mut Tree, entry: &Open, end: usize) {
    if entry.sibling != 0 && entry.sibling as usize != end {
        tree.flaw.get_or_insert((entry.node, "its DW_AT_sibling does not lead to the next entry"));
    }
}

#[inline]
fn close(tree: &mut Tree, entry: Open) {
    tree.nodes[entry.node as usize].end = tree.nodes.len() as u32;
    // For a part this is too early, and its owner sets it again.
    tree.items[entry.item as usize].end = tree.items.len() as u32;
}

/// Adds names to the digests that `push_node` made without them.
fn read_names(unit: &Unit, tree: &mut Tree, names: &mut Vec<UnreadName>) -> Result<(), Fault> {
    let strings = &unit.program.strings;
    let bytes = names.iter().map(|unread| match unread.name {
        Name::Pooled(offset) => {
            strings.first_byte(if strings.known_digest(offset).is_some() { 0 } else { offset })
        }
        Name::Digested(_) => 0,
    });
    std::hint::black_box(bytes.fold(0, |all, byte| all ^ byte));
    for UnreadName { node: index, is_linkage_name, name } in names.drain(..) {
        let digest = unit.name_digest(name)?;
        let term = digest.rotate_left(is_linkage_name.into());
        let Node { item, slot, tag, .. } = tree.nodes[index as usize];
        let facts = &mut tree.facts[item as usize];
        if slot == 0 {
            *if is_linkage_name { &mut facts.linkage_name } else { &mut facts.name } =
                digest.into();
            if matches!(tree.items[item as usize].kind, Kind::Function | Kind::Variable) {
                continue;
            }
            add(&mut facts.shape, term);
        } else {
            add(&mut facts.shape, term.rotate_left(slot));
            if matches!(tag, gimli::DW_TAG_member | gimli::DW_TAG_enumerator) {
                add(&mut facts.layout, term.rotate_left(slot));
            }
            if tag == gimli::DW_TAG_enumerator {
                tree.enumerators.push((index, digest));
            }
        }
        add(&mut tree.nodes[index as usize].digest, term);
    }
    Ok(())
}

/// Imports of partial units shape the view, and are no entries of it.
fn note_import(
    unit: &Unit,
    tree: &mut Tree,
    opaque: Option<u64>,
    references: &[Reference],
) -> bool {
    if let (Some(offset), []) = (opaque, references) {
        tree.common_imports.push(offset);
        return true;
    }
    let [reference] = references else { return false };
    let program = unit.program;
    let Some(imported) = program.unit_around(reference.target()) else { return false };
    let root = program.start(imported) + program.header(imported).root_offset().0 as u64;
    let is_import = program.is_partial(imported) && root == reference.target();
    if is_import {
        tree.imports.push(imported);
    }
    is_import
}

#[inline(always)]
fn push_node(
    tree: &mut Tree,
    parent: Option<&Open>,
    plan: &Plan,
    digests: &Digests,
    offset: u32,
    first_reference: u32,
) -> Open {
    let (index, tag) = (tree.nodes.len() as u32, plan.tag);
    let kind = parent.map_or(Some(Kind::Root), |parent| plan.class.kind(digests, parent.class));
    let inherited = parent.map_or(Flags::default(), |parent| parent.inherited);
    let [place, layout, code, mut other] =
        [Group::Place, Group::Layout, Group::Code, Group::Other].map(|group| digests[group]);
    // Like a name, it may repeat the declaration's. Where it does not, the entry's path shows it.
    if tag == gimli::DW_TAG_subprogram
        && digests.has_specification
        && digests.flags.has_any(Flags::EXTERNAL)
    {
        other = other.wrapping_sub(mix(gimli::DW_AT_external.0.into(), 1));
    }
    let mut flags = digests.flags
        | inherited
        | Flags::NAMED.when(digests.name.is_some())
        | Flags::TIED_TO_CODE.when(code != 0)
        | Flags::BARE.when(place | layout | code | other == 0);

    // GCC marks the namespaces of type units so, but every namespace is open to more members.
    let is_declaration = flags.has_any(Flags::DECLARATION) && tag != gimli::DW_TAG_namespace;
    // `class X;` and `struct X;` declare the same type.
    let is_class_declaration = is_declaration && tag == gimli::DW_TAG_class_type;
    let plain_tag = if is_class_declaration { gimli::DW_TAG_structure_type } else { tag };
    let header = u64::from(plain_tag.0) << 1 | u64::from(is_declaration);
    let shape = mix(header, layout.wrapping_add(other));
    let mut opened = Open {
        node: index,
        class: if parent.is_none() { Class::Namespace } else { plan.class },
        item: tree.items.len() as u32,
        block: 0,
        depth: 0,
        in_dead_code: false,
        inherited,
        sibling: digests.sibling,
    };
    match (kind, parent) {
        (None, Some(parent)) => {
            let owner = &mut tree.items[parent.item as usize];
            owner.part_count += 1;
            if owner.kind != Kind::Function {
                let facts = &mut tree.facts[parent.item as usize];
                add(&mut facts.shape, shape.rotate_left(owner.part_count));
                if plan.class == Class::Member {
                    add(&mut facts.layout, layout.rotate_left(owner.part_count));
                }
            }
            (opened.item, opened.block) = (parent.item, owner.part_count);
            opened.depth = parent.depth + 1;
        }
        _ => {
            let kind = kind.unwrap_or(Kind::Root);
            let is_function = kind == Kind::Function;
            // GCC leaves out `DW_AT_inline` where it does not yet know what becomes of the code.
            let is_abstract = flags.has_any(Flags::INLINE)
                || (flags.has_any(Flags::INHERITS)
                    && !is_declaration
                    && plan.has_children
                    && parent.is_some_and(|parent| parent.class == Class::Namespace));
            let is_detachable = kind == Kind::Nameless
                || (is_function && (is_abstract || flags.has_any(Flags::HAS_CODE)));
            flags |= Flags::DETACHABLE.when(is_detachable);
            if let Some(parent) = parent {
                tree.items[parent.item as usize].member_count += u32::from(kind != Kind::Nameless);
            }
            opened.in_dead_code = is_function && flags.has_any(Flags::DEAD);
            opened.inherited |= (Flags::LOCAL | Flags::PRIVATE).when(is_function)
                | Flags::PRIVATE.when(kind == Kind::Namespace && digests.name.is_none());
            tree.items.push(Item {
                node: index,
                end: opened.item + 1,
                owner: parent.map_or(0, |parent| parent.item),
                block: parent.map_or(0, |parent| parent.block),
                part_count: 0,
                member_count: 0,
                tag,
                flags,
                kind,
            });
            tree.facts.push(Facts { layout, shape, ..Facts::default() });
        }
    }
    tree.starts[offset as usize / 32].0 |= 1 << (offset % 32);
    tree.nodes.push(Node {
        digest: shape.wrapping_add(place),
        code: code.wrapping_add(opened.depth.into()),
        offset,
        end: index + 1,
        item: opened.item,
        slot: opened.block,
        first_reference,
        tag,
        flags,
    });
    opened
}

fn language(unit: &Unit) -> Result<Option<DwLang>, Fault> {
    Ok(match unit.root()?.attr_value(gimli::DW_AT_language) {
        Some(gimli::AttributeValue::Language(language)) => Some(language_family(language)),
        _ => None,
    })
}
