//! Decides which entries start a node, and of what kind.

use gimli::constants::*;

use super::{Flags, Node, NodeKind};
use crate::error::Result;
use crate::read::{Entry, Family, Input, Kind, Operand, Operations, Role, Unit};

/// What the children of an entry can be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Context {
    Namespace,
    Aggregate,
    Function,
    /// Parts of the entry and nothing else.
    Opaque,
}

impl Context {
    pub fn inside(kind: NodeKind) -> Context {
        match kind {
            _ if kind.is_scope() => Context::Namespace,
            _ if kind.is_aggregate() => Context::Aggregate,
            _ if kind.has_body() => Context::Function,
            _ => Context::Opaque,
        }
    }

    /// The context below an entry that starts no node.
    pub fn deeper(self) -> Context {
        if self == Context::Function { self } else { Context::Opaque }
    }
}

/// `None` if the entry is part of the node it stands in.
#[inline]
pub fn node_kind(unit: &Unit, entry: &Entry, context: Context) -> Result<Option<NodeKind>> {
    if context == Context::Opaque {
        return Ok(None);
    }
    Ok(Some(match entry.tag {
        DW_TAG_structure_type | DW_TAG_class_type => NodeKind::Struct,
        DW_TAG_union_type => NodeKind::Union,
        DW_TAG_enumeration_type => NodeKind::Enum,
        DW_TAG_typedef | DW_TAG_template_alias => NodeKind::Typedef,
        DW_TAG_base_type | DW_TAG_unspecified_type => NodeKind::NamedType,
        DW_TAG_pointer_type
        | DW_TAG_reference_type
        | DW_TAG_rvalue_reference_type
        | DW_TAG_ptr_to_member_type
        | DW_TAG_const_type
        | DW_TAG_volatile_type
        | DW_TAG_restrict_type
        | DW_TAG_atomic_type
        | DW_TAG_array_type
        | DW_TAG_subroutine_type => match entry.has(DW_AT_name) {
            true => NodeKind::NamedType,
            false => NodeKind::Modifier,
        },
        DW_TAG_subprogram => function_kind(entry),
        DW_TAG_variable | DW_TAG_member if context == Context::Aggregate => {
            if entry.has(DW_AT_specification) && !entry.has(DW_AT_location) {
                NodeKind::Mention
            } else if entry.tag == DW_TAG_variable || entry.flag(DW_AT_declaration) {
                NodeKind::Variable
            } else {
                return Ok(None);
            }
        }
        DW_TAG_variable if context == Context::Function => {
            return Ok(static_address(unit, entry)?.map(|_| NodeKind::Variable));
        }
        _ if context != Context::Namespace => return Ok(None),
        DW_TAG_variable | DW_TAG_constant => NodeKind::Variable,
        DW_TAG_namespace if !entry.has(DW_AT_extension) => NodeKind::Namespace,
        DW_TAG_imported_declaration | DW_TAG_imported_module => NodeKind::Using,
        DW_TAG_dwarf_procedure => NodeKind::Modifier,
        _ => NodeKind::Other,
    }))
}

fn function_kind(entry: &Entry) -> NodeKind {
    let mut kind = NodeKind::Mention;
    for attribute in &entry.attributes {
        match attribute.name {
            DW_AT_low_pc | DW_AT_ranges => return NodeKind::Function,
            DW_AT_declaration if attribute.value != 0 => kind = NodeKind::Prototype,
            DW_AT_inline if kind == NodeKind::Mention => kind = NodeKind::Abstract,
            _ => {}
        }
    }
    kind
}

/// What an entry alone says about the node that it starts.
pub fn node_flags(
    input: &Input,
    unit: &Unit,
    entry: &Entry,
    kind: NodeKind,
    parent: &Node,
) -> Result<Flags> {
    let mut flags = Flags::empty();
    let mut says_more = false;
    for attribute in &entry.attributes {
        match attribute.name {
            DW_AT_name if attribute.kind == Kind::Text => flags |= Flags::NAMED,
            DW_AT_declaration if attribute.value != 0 => flags |= Flags::DECLARATION,
            DW_AT_location if kind == NodeKind::Variable => flags |= Flags::LOCATED | Flags::BOUND,
            DW_AT_sibling => {}
            // These are compared with the definition's when there is one.
            DW_AT_accessibility | DW_AT_alignment if unit.family() == Family::Rust => {}
            _ => says_more = true,
        }
    }
    let named = flags.contains(Flags::NAMED);
    if parent.kind.has_body() || parent.is(Flags::IN_FUNCTION) {
        flags |= Flags::IN_FUNCTION | Flags::BOUND;
    }
    if named && parent.is(Flags::LINKAGE) && (kind.is_aggregate() || kind.is_scope()) {
        flags |= Flags::LINKAGE;
    }
    match kind {
        NodeKind::Namespace => {
            // gdb looks into an anonymous or inline namespace only if the compile unit opens it.
            let is_open = (says_more || !named) && unit.role != Role::Partial;
            flags.set(Flags::STAYS, is_open || entry.has(DW_AT_decl_line) || !entry.has_children);
        }
        NodeKind::Struct | NodeKind::Union if named && !says_more => {
            flags.set(Flags::HOLLOW, flags.contains(Flags::DECLARATION));
        }
        NodeKind::Variable => {
            let address = static_address(unit, entry)?;
            let is_live = address.is_some_and(|address| match address {
                Storage::Global(address) => {
                    !input.program(unit).code.is_dead_data(address, unit.encoding)
                }
                Storage::ThreadLocal => true,
            });
            flags.set(Flags::LIVE_STATIC, is_live);
            flags.set(Flags::TEMPLATE, entry.has_children);
        }
        NodeKind::Function => flags |= Flags::BOUND,
        NodeKind::Mention => {
            // What it adds to an entry of a common file cannot be told from here.
            let inherits = entry.origin().is_some();
            flags |= Flags::BOUND;
            flags.set(Flags::PLACEHOLDER, inherits && entry.has_children && parent.kind.is_scope());
        }
        // gdb ignores a using-declaration in a partial unit, and finds an inlined function there
        // for only one of the importing units. valgrind cannot name it at all.
        NodeKind::Using | NodeKind::Abstract if unit.role != Role::Partial => flags |= Flags::BOUND,
        _ => {}
    }
    Ok(flags)
}

/// The flags of a unit's root. Its nodes inherit `BOUND`.
pub fn root_flags(unit: &Unit, cross_unit_references: bool) -> Flags {
    let mut flags = Flags::empty();
    flags.set(Flags::LINKAGE, matches!(unit.family(), Family::Cpp | Family::Rust));
    // Go's linker has already shared its types, and Go's debugger knows no partial units.
    let stands_alone = matches!(unit.role, Role::Type { .. })
        || unit.is_skeleton()
        || unit.language == Some(DW_LANG_Go);
    flags.set(Flags::BOUND, stands_alone || !cross_unit_references);
    flags
}

enum Storage {
    Global(u64),
    ThreadLocal,
}

/// Where a variable is, if it is not in a frame or a register.
#[inline]
fn static_address(unit: &Unit, variable: &Entry) -> Result<Option<Storage>> {
    let location = variable.find(DW_AT_location).filter(|at| at.kind == Kind::Expression);
    let Some(location) = location else { return Ok(None) };
    let mut operations = Operations::new(unit, unit.bytes(location));
    let mut storage = None;
    while let Some(operation) = operations.next()? {
        match (DwOp(operation.bytes[0]), operation.operand) {
            (DW_OP_form_tls_address | DW_OP_GNU_push_tls_address, _) => {
                return Ok(Some(Storage::ThreadLocal));
            }
            (DW_OP_addr, _) => {
                let address = unit.cursor(operation.bytes, 1).uint(unit.encoding.address_size);
                storage = Some(Storage::Global(address));
            }
            (_, Operand::Address(address)) => storage = Some(Storage::Global(address)),
            // The address is the variable's value.
            (DW_OP_stack_value, _) => storage = None,
            (DW_OP_piece, _) if matches!(storage, Some(Storage::Global(1..))) => break,
            _ => {}
        }
    }
    Ok(storage)
}
