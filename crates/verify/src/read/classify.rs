//! Tells items from parts, and which versions of a language are the same language.

use gimli::{DwLang, DwTag};

use super::attributes::Digests;
use super::{Flags, Kind};

/// The tags that are treated alike.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Class {
    /// Or a unit's root.
    Namespace,
    Record,
    Enumeration,
    Array,
    Subrange,
    OtherType,
    Function,
    Procedure,
    Variable,
    Member,
    CommonBlock,
    Using,
    Other,
}

impl Class {
    pub fn of(tag: DwTag) -> Self {
        match tag {
            gimli::DW_TAG_namespace | gimli::DW_TAG_module => Self::Namespace,
            gimli::DW_TAG_structure_type | gimli::DW_TAG_class_type | gimli::DW_TAG_union_type => {
                Self::Record
            }
            gimli::DW_TAG_enumeration_type => Self::Enumeration,
            gimli::DW_TAG_array_type => Self::Array,
            gimli::DW_TAG_subrange_type => Self::Subrange,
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
            | gimli::DW_TAG_subroutine_type
            | gimli::DW_TAG_string_type
            | gimli::DW_TAG_set_type
            | gimli::DW_TAG_file_type => Self::OtherType,
            gimli::DW_TAG_subprogram => Self::Function,
            gimli::DW_TAG_dwarf_procedure => Self::Procedure,
            gimli::DW_TAG_variable => Self::Variable,
            gimli::DW_TAG_member => Self::Member,
            gimli::DW_TAG_common_block => Self::CommonBlock,
            gimli::DW_TAG_imported_declaration | gimli::DW_TAG_imported_module => Self::Using,
            _ => Self::Other,
        }
    }

    /// An entry's kind if it is an item, and none if it is a part.
    #[inline(always)]
    pub fn kind(self, digests: &Digests, parent: Self) -> Option<Kind> {
        let in_namespace = parent == Self::Namespace;
        let in_aggregate = matches!(parent, Self::Record | Self::Enumeration);
        let has = |flags| digests.flags.has_any(flags);
        match self {
            Self::Function => Some(Kind::Function),
            Self::Procedure => Some(Kind::Nameless),
            Self::Variable => {
                let is_static = has(Flags::ADDRESSED) && parent != Self::CommonBlock;
                (in_namespace || in_aggregate || is_static).then_some(Kind::Variable)
            }
            Self::Member if in_aggregate => {
                let is_static =
                    has(Flags::DECLARATION | Flags::EXTERNAL) || digests.has_specification;
                is_static.then_some(Kind::Variable)
            }
            // The dimensions of an array.
            Self::Subrange | Self::Enumeration if parent == Self::Array => None,
            Self::Record | Self::Enumeration => Some(Kind::Aggregate),
            Self::Array | Self::Subrange | Self::OtherType => {
                Some(if digests.name.is_none() { Kind::Nameless } else { Kind::Other })
            }
            _ if !in_namespace => None,
            Self::Namespace => Some(Kind::Namespace),
            Self::Using => Some(Kind::Using),
            _ => Some(Kind::Other),
        }
    }
}

pub fn language_family(language: DwLang) -> DwLang {
    match language {
        gimli::DW_LANG_C89
        | gimli::DW_LANG_C99
        | gimli::DW_LANG_C11
        | gimli::DW_LANG_C17
        | gimli::DW_LANG_C23 => gimli::DW_LANG_C,
        gimli::DW_LANG_C_plus_plus_03
        | gimli::DW_LANG_C_plus_plus_11
        | gimli::DW_LANG_C_plus_plus_14
        | gimli::DW_LANG_C_plus_plus_17
        | gimli::DW_LANG_C_plus_plus_20
        | gimli::DW_LANG_C_plus_plus_23 => gimli::DW_LANG_C_plus_plus,
        gimli::DW_LANG_Fortran95 | gimli::DW_LANG_Fortran03 | gimli::DW_LANG_Fortran08 => {
            gimli::DW_LANG_Fortran90
        }
        other => other,
    }
}
