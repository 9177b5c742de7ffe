//! Reads a unit's entries into a tree, in one pass.

use gimli::{DwLang, DwTag};

use super::attributes::{Decoder, Digests, Name};
use super::tree::{Item, Node};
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
    tag: DwTag,
    /// The entry itself if it is an item, or else its owner: as a node and as an item.
    owner: u32,
    owner_item: u32,
    /// Its number and depth within its owner: both 0 for an item.
    block: u32,
    depth: u32,
    in_dead_code: bool,
    inherited: Flags,
}

pub fn lower(unit: &Unit) -> Result<Tree, Fault> {
    let length = unit.inner.length_including_self();
    let mut tree = Tree {
        unit: unit.index,
        start: unit.start,
        language: language(unit)?,
        nodes: Vec::with_capacity(length / 8),
        items: Vec::with_capacity(length / 24),
        starts: vec![(0, 0); length.div_ceil(32)],
        ..Tree::default()
    };
    let mut decoder = Decoder::new(unit);
    decoder.expressions.references.reserve(length / 8);
    let mut entries = unit.inner.entries_raw(None)?;
    let mut open: Vec<Open> = Vec::new();
    let mut names = Vec::new();
    while !entries.is_empty() {
        let offset = entries.next_offset().0 as u32;
        let Some(abbreviation) = entries.read_abbreviation()? else {
            if let Some(closed) = open.pop() {
                tree.nodes[closed.node as usize].end = tree.nodes.len() as u32;
            }
            continue;
        };
        let parent = open.last();
        if parent.is_none() && !tree.nodes.is_empty() {
            return Err(Fault::Invalid("entries follow the end of the root"));
        }
        let tag = abbreviation.tag();
        let in_dead_code = parent.is_some_and(|parent| parent.in_dead_code)
            && !matches!(tag, gimli::DW_TAG_subprogram | gimli::DW_TAG_dwarf_procedure);
        let first_reference = decoder.expressions.references.len();
        let attributes = abbreviation.attributes().iter();
        let attributes = attributes.map(|&spec| entries.read_attribute_inline(spec));
        let digests = decoder.digest(tag, in_dead_code, attributes)?;
        let references = &mut decoder.expressions.references;
        if tag == gimli::DW_TAG_imported_unit
            && open.len() == 1
            && !abbreviation.has_children()
            && note_import(unit, &mut tree, &digests, &references[first_reference..])
        {
            references.truncate(first_reference);
            continue;
        }
        if references.len() > first_reference + 1 {
            references[first_reference..].sort_by_key(|reference| reference.attribute());
        }
        let first_reference = u32::try_from(first_reference)
            .map_err(|_| Fault::Invalid("it holds more references than the limit of 2^32"))?;
        let mut opened = push_node(&mut tree, parent, tag, &digests, offset, first_reference);
        if parent.is_none() || tag == gimli::DW_TAG_subprogram {
            tree.code.extend(decoder.ranges.iter().map(|&range| (opened.node, range)));
        }
        for (name, is_linkage_name) in [(digests.name, false), (digests.linkage_name, true)] {
            if let Some(name) = name {
                names.push(UnreadName { node: opened.node, is_linkage_name, name });
            }
        }
        if names.len() >= NAME_BATCH {
            read_names(unit, &mut tree, &mut names)?;
        }
        if abbreviation.has_children() {
            opened.in_dead_code |= in_dead_code;
            open.push(opened);
        }
    }
    read_names(unit, &mut tree, &mut names)?;
    if tree.nodes.is_empty() {
        return Err(gimli::Error::MissingUnitDie.into());
    }
    for unclosed in open {
        tree.nodes[unclosed.node as usize].end = tree.nodes.len() as u32;
    }
    let mut earlier = 0;
    for (bits, count) in &mut tree.starts {
        *count = earlier;
        earlier += bits.count_ones();
    }
    tree.references = decoder.expressions.references;
    Ok(tree)
}

/// Adds names to the digests that `push_node` made without them.
fn read_names(unit: &Unit, tree: &mut Tree, names: &mut Vec<UnreadName>) -> Result<(), Fault> {
    unit.preload(names.iter().map(|unread| unread.name));
    for UnreadName { node: index, is_linkage_name, name } in names.drain(..) {
        let digest = unit.name_digest(name)?;
        let term = digest.rotate_left(is_linkage_name.into());
        let Node { flags, owner, slot, tag, .. } = tree.nodes[index as usize];
        if flags.has_any(Flags::ITEM) {
            let item = &mut tree.items[slot as usize];
            *if is_linkage_name { &mut item.linkage_name } else { &mut item.name } = digest.into();
            if matches!(item.kind, Kind::Function | Kind::Variable) {
                continue;
            }
            add(&mut item.shape, term);
        } else {
            let owner = &mut tree.items[tree.nodes[owner as usize].slot as usize];
            add(&mut owner.shape, term.rotate_left(slot));
            if matches!(tag, gimli::DW_TAG_member | gimli::DW_TAG_enumerator) {
                add(&mut owner.layout, term.rotate_left(slot));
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
fn note_import(unit: &Unit, tree: &mut Tree, digests: &Digests, references: &[Reference]) -> bool {
    if let (Some(offset), []) = (digests.common_import, references) {
        tree.common_imports.push(offset);
        return true;
    }
    let [reference] = references else { return false };
    let program = unit.program;
    let imported = program.unit_around(reference.target());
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
    tag: DwTag,
    digests: &Digests,
    offset: u32,
    first_reference: u32,
) -> Open {
    let index = tree.nodes.len() as u32;
    let kind = match parent {
        Some(parent) => classify(tag, digests, parent.tag, parent.node == 0),
        None => Some(Kind::Root),
    };
    let inherited = parent.map_or(Flags::default(), |parent| parent.inherited);
    let is_bare = digests.place | digests.layout | digests.code | digests.other == 0;
    let mut flags = digests.flags
        | inherited
        | Flags::NAMED.when(digests.name.is_some())
        | Flags::TIED_TO_CODE.when(digests.code != 0)
        | Flags::BARE.when(is_bare);

    let is_declaration = flags.has_any(Flags::DECLARATION);
    // `class X;` and `struct X;` declare the same type.
    let is_class_declaration = is_declaration && tag == gimli::DW_TAG_class_type;
    let plain_tag = if is_class_declaration { gimli::DW_TAG_structure_type } else { tag };
    let header = u64::from(plain_tag.0) << 1 | u64::from(is_declaration);
    let shape = mix(header, digests.layout.wrapping_add(digests.other));
    let layout = digests.layout;
    let mut opened = Open {
        node: index,
        tag,
        owner: index,
        owner_item: tree.items.len() as u32,
        block: 0,
        depth: 0,
        in_dead_code: false,
        inherited,
    };
    let slot = match (kind, parent) {
        (None, Some(parent)) => {
            let owner = &mut tree.items[parent.owner_item as usize];
            owner.part_count += 1;
            if owner.kind != Kind::Function {
                add(&mut owner.shape, shape.rotate_left(owner.part_count));
                if tag == gimli::DW_TAG_member {
                    add(&mut owner.layout, layout.rotate_left(owner.part_count));
                }
            }
            (opened.owner, opened.owner_item) = (parent.owner, parent.owner_item);
            (opened.block, opened.depth) = (owner.part_count, parent.depth + 1);
            owner.part_count
        }
        _ => {
            let kind = kind.unwrap_or(Kind::Root);
            let is_function = kind == Kind::Function;
            let is_detachable = kind == Kind::Nameless
                || (is_function && flags.has_any(Flags::HAS_CODE | Flags::INLINE));
            flags |= Flags::ITEM | Flags::DETACHABLE.when(is_detachable);
            if let Some(parent) = parent {
                tree.items[parent.owner_item as usize].member_count +=
                    u32::from(kind != Kind::Nameless);
            }
            opened.in_dead_code = is_function && flags.has_any(Flags::DEAD);
            opened.inherited |= (Flags::LOCAL | Flags::PRIVATE).when(is_function)
                | Flags::PRIVATE.when(kind == Kind::Namespace && digests.name.is_none());
            tree.items.push(Item {
                node: index,
                kind,
                block: parent.map_or(0, |parent| parent.block),
                part_count: 0,
                member_count: 0,
                layout,
                shape,
                name: 0.into(),
                linkage_name: 0.into(),
                path: 0.into(),
                meaning: 0.into(),
            });
            opened.owner_item
        }
    };
    tree.starts[offset as usize / 32].0 |= 1 << (offset % 32);
    tree.nodes.push(Node {
        digest: shape.wrapping_add(digests.place),
        code: digests.code.wrapping_add(opened.depth.into()),
        offset,
        end: index + 1,
        owner: parent.map_or(0, |parent| parent.owner),
        first_reference,
        slot,
        tag,
        flags,
    });
    opened
}

/// An entry's kind if it is an item, and none if it is a part.
#[inline]
fn classify(tag: DwTag, digests: &Digests, parent: DwTag, parent_is_root: bool) -> Option<Kind> {
    let in_namespace = parent_is_root || is_namespace(parent);
    let has = |flags| digests.flags.has_any(flags);
    match tag {
        gimli::DW_TAG_subprogram => Some(Kind::Function),
        gimli::DW_TAG_dwarf_procedure => Some(Kind::Nameless),
        gimli::DW_TAG_variable => {
            let is_static = has(Flags::ADDRESSED) && parent != gimli::DW_TAG_common_block;
            (in_namespace || is_aggregate(parent) || is_static).then_some(Kind::Variable)
        }
        gimli::DW_TAG_member if is_aggregate(parent) => {
            let is_static = has(Flags::DECLARATION | Flags::EXTERNAL) || digests.has_specification;
            is_static.then_some(Kind::Variable)
        }
        // The dimensions of an array.
        gimli::DW_TAG_subrange_type | gimli::DW_TAG_enumeration_type
            if parent == gimli::DW_TAG_array_type =>
        {
            None
        }
        _ if is_aggregate(tag) => Some(Kind::Aggregate),
        _ if is_other_type(tag) => {
            Some(if digests.name.is_none() { Kind::Nameless } else { Kind::Other })
        }
        _ if !in_namespace => None,
        _ if is_namespace(tag) => Some(Kind::Namespace),
        gimli::DW_TAG_imported_declaration | gimli::DW_TAG_imported_module => Some(Kind::Using),
        _ => Some(Kind::Other),
    }
}

fn is_namespace(tag: DwTag) -> bool {
    matches!(tag, gimli::DW_TAG_namespace | gimli::DW_TAG_module)
}

fn is_aggregate(tag: DwTag) -> bool {
    matches!(
        tag,
        gimli::DW_TAG_structure_type
            | gimli::DW_TAG_class_type
            | gimli::DW_TAG_union_type
            | gimli::DW_TAG_enumeration_type
    )
}

fn is_other_type(tag: DwTag) -> bool {
    matches!(
        tag,
        gimli::DW_TAG_typedef
            | gimli::DW_TAG_template_alias
            | gimli::DW_TAG_base_type
            | gimli::DW_TAG_unspecified_type
            | gimli::DW_TAG_pointer_type
            | gimli::DW_TAG_reference_type
            | gimli::DW_TAG_rvalue_reference_type
            | gimli::DW_TAG_ptr_to_member_type
            | gimli::DW_TAG_const_type
            | gimli::DW_TAG_volatile_type
            | gimli::DW_TAG_restrict_type
            | gimli::DW_TAG_atomic_type
            | gimli::DW_TAG_immutable_type
            | gimli::DW_TAG_packed_type
            | gimli::DW_TAG_shared_type
            | gimli::DW_TAG_array_type
            | gimli::DW_TAG_subrange_type
            | gimli::DW_TAG_subroutine_type
            | gimli::DW_TAG_string_type
            | gimli::DW_TAG_set_type
            | gimli::DW_TAG_file_type
    )
}

fn language(unit: &Unit) -> Result<Option<DwLang>, Fault> {
    let Some(gimli::AttributeValue::Language(language)) =
        unit.root()?.attr_value(gimli::DW_AT_language)
    else {
        return Ok(None);
    };
    Ok(Some(match language {
        gimli::DW_LANG_C89 | gimli::DW_LANG_C99 | gimli::DW_LANG_C11 | gimli::DW_LANG_C17 => {
            gimli::DW_LANG_C
        }
        gimli::DW_LANG_C_plus_plus_03
        | gimli::DW_LANG_C_plus_plus_11
        | gimli::DW_LANG_C_plus_plus_14
        | gimli::DW_LANG_C_plus_plus_17
        | gimli::DW_LANG_C_plus_plus_20 => gimli::DW_LANG_C_plus_plus,
        gimli::DW_LANG_Fortran95 | gimli::DW_LANG_Fortran03 | gimli::DW_LANG_Fortran08 => {
            gimli::DW_LANG_Fortran90
        }
        other => other,
    }))
}
