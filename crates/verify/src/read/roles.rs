//! Sorts attributes into the groups that some rule treats apart from the others.

use gimli::DwAt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// A unit's pointer to a table whose content is compared.
    Plumbing,
    /// A shortcut for readers: it may come and go, but must be right.
    Sibling,
    Name,
    LinkageName,
    DeclarationFile,
    CallFile,
    /// A value that is added to the sum of a group.
    Term(Group),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Group {
    /// Where the source declares it.
    Place,
    /// A type's size, or a member's offset.
    Layout,
    /// What is only true of one copy of machine code. A function's ghost goes without it.
    Code,
    Other,
}

#[inline]
pub fn role(name: DwAt) -> Role {
    match name {
        gimli::DW_AT_name => Role::Name,
        gimli::DW_AT_linkage_name | gimli::DW_AT_MIPS_linkage_name => Role::LinkageName,
        gimli::DW_AT_decl_file => Role::DeclarationFile,
        gimli::DW_AT_call_file => Role::CallFile,
        gimli::DW_AT_decl_line | gimli::DW_AT_decl_column => Role::Term(Group::Place),
        gimli::DW_AT_byte_size
        | gimli::DW_AT_data_member_location
        | gimli::DW_AT_data_bit_offset => Role::Term(Group::Layout),
        gimli::DW_AT_low_pc
        | gimli::DW_AT_high_pc
        | gimli::DW_AT_ranges
        | gimli::DW_AT_entry_pc
        | gimli::DW_AT_location
        | gimli::DW_AT_frame_base
        | gimli::DW_AT_static_link
        | gimli::DW_AT_return_addr
        | gimli::DW_AT_GNU_locviews
        | gimli::DW_AT_GNU_entry_view
        | gimli::DW_AT_call_all_calls
        | gimli::DW_AT_call_all_source_calls
        | gimli::DW_AT_call_all_tail_calls
        | gimli::DW_AT_call_return_pc
        | gimli::DW_AT_call_pc
        | gimli::DW_AT_call_value
        | gimli::DW_AT_call_target
        | gimli::DW_AT_GNU_all_call_sites
        | gimli::DW_AT_GNU_all_source_call_sites
        | gimli::DW_AT_GNU_all_tail_call_sites
        | gimli::DW_AT_GNU_call_site_value
        | gimli::DW_AT_GNU_call_site_target => Role::Term(Group::Code),
        gimli::DW_AT_sibling => Role::Sibling,
        gimli::DW_AT_stmt_list
        | gimli::DW_AT_macros
        | gimli::DW_AT_GNU_macros
        | gimli::DW_AT_macro_info
        | gimli::DW_AT_str_offsets_base
        | gimli::DW_AT_addr_base
        | gimli::DW_AT_rnglists_base
        | gimli::DW_AT_loclists_base
        | gimli::DW_AT_GNU_addr_base
        | gimli::DW_AT_GNU_ranges_base
        | gimli::DW_AT_GNU_pubnames
        | gimli::DW_AT_GNU_pubtypes => Role::Plumbing,
        _ => Role::Term(Group::Other),
    }
}

#[inline]
pub fn describes_code(name: DwAt) -> bool {
    role(name) == Role::Term(Group::Code)
}

/// Readers extend these constants by the sign of a type.
#[inline]
pub fn takes_sign_of_type(name: DwAt) -> bool {
    matches!(
        name,
        gimli::DW_AT_const_value
            | gimli::DW_AT_lower_bound
            | gimli::DW_AT_upper_bound
            | gimli::DW_AT_discr_value
    )
}

#[inline]
pub fn is_inheritance(name: DwAt) -> bool {
    matches!(name, gimli::DW_AT_specification | gimli::DW_AT_abstract_origin)
}

pub fn may_be_location_list(name: DwAt) -> bool {
    matches!(
        name,
        gimli::DW_AT_frame_base
            | gimli::DW_AT_string_length
            | gimli::DW_AT_return_addr
            | gimli::DW_AT_data_member_location
            | gimli::DW_AT_segment
            | gimli::DW_AT_static_link
            | gimli::DW_AT_use_location
            | gimli::DW_AT_vtable_elem_location
    )
}
