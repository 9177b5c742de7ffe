//! What an attribute's value means for rewriting.

use gimli::constants::*;

/// How a value must be treated when its entry moves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// The position of another entry.
    Reference,
    Sibling,
    Text,
    Address,
    Expression,
    Locations,
    /// GCC's view numbers, a pair for each entry of the location list.
    Views,
    Ranges,
    /// An index into the unit's file table.
    File,
    /// A number that no reader takes as signed, so any form that holds it will do.
    Unsigned,
    /// A number whose sign can depend on its form.
    Constant,
    Flag,
    Block,
    Lines,
    Macros,
    /// Where the unit's part of an index table starts.
    TableBase,
    /// Points outside the sections that are rewritten.
    Foreign,
    Unknown,
}

/// A decoded attribute. Indexed forms are resolved, and references are positions in the file.
#[derive(Clone, Copy, Debug)]
pub struct Attribute {
    pub name: DwAt,
    pub form: DwForm,
    pub kind: Kind,
    /// For inline strings and blocks, where the bytes start in the unit's section.
    pub value: u64,
    pub length: u32,
}

impl Attribute {
    /// The value, if it is the same read as signed or as unsigned.
    pub fn non_negative(&self) -> Option<u64> {
        let sign_bit = match self.form {
            DW_FORM_data1 => 7,
            DW_FORM_data2 => 15,
            DW_FORM_data4 => 31,
            _ => 63,
        };
        (self.value >> sign_bit == 0).then_some(self.value)
    }

    /// Whether it says where code is, or where a value is while that code runs.
    pub fn describes_code(&self, tag: DwTag) -> bool {
        match self.name {
            DW_AT_location => tag == DW_TAG_formal_parameter,
            DW_AT_low_pc | DW_AT_high_pc | DW_AT_ranges | DW_AT_entry_pc | DW_AT_frame_base => true,
            DW_AT_GNU_locviews | DW_AT_GNU_entry_view | DW_AT_static_link | DW_AT_return_addr => {
                true
            }
            DW_AT_call_all_calls | DW_AT_call_all_tail_calls | DW_AT_call_all_source_calls => true,
            DW_AT_GNU_all_call_sites | DW_AT_GNU_all_tail_call_sites => true,
            DW_AT_GNU_all_source_call_sites => true,
            _ => false,
        }
    }

    /// Whether it names the function that a call site calls.
    pub fn names_callee(&self, tag: DwTag) -> bool {
        self.name == DW_AT_call_origin
            || (self.name == DW_AT_abstract_origin && tag == DW_TAG_GNU_call_site)
    }
}

impl Kind {
    pub fn of(name: DwAt, form: DwForm, version: u16) -> Kind {
        match form {
            DW_FORM_ref1 | DW_FORM_ref2 | DW_FORM_ref4 | DW_FORM_ref8 | DW_FORM_ref_udata
            | DW_FORM_ref_addr => {
                if name == DW_AT_sibling {
                    Kind::Sibling
                } else {
                    Kind::Reference
                }
            }
            DW_FORM_string | DW_FORM_strp | DW_FORM_line_strp | DW_FORM_strx | DW_FORM_strx1
            | DW_FORM_strx2 | DW_FORM_strx3 | DW_FORM_strx4 | DW_FORM_GNU_strp_alt
            | DW_FORM_strp_sup => Kind::Text,
            DW_FORM_addr
            | DW_FORM_addrx
            | DW_FORM_addrx1
            | DW_FORM_addrx2
            | DW_FORM_addrx3
            | DW_FORM_addrx4
            | DW_FORM_GNU_addr_index => Kind::Address,
            DW_FORM_ref_sig8 | DW_FORM_GNU_ref_alt | DW_FORM_ref_sup4 | DW_FORM_ref_sup8 => {
                Kind::Foreign
            }
            DW_FORM_flag | DW_FORM_flag_present => Kind::Flag,
            DW_FORM_exprloc => Kind::Expression,
            DW_FORM_block | DW_FORM_block1 | DW_FORM_block2 | DW_FORM_block4
                if takes_expression(name) =>
            {
                Kind::Expression
            }
            DW_FORM_block | DW_FORM_block1 | DW_FORM_block2 | DW_FORM_block4 | DW_FORM_data16 => {
                Kind::Block
            }
            DW_FORM_loclistx => Kind::Locations,
            DW_FORM_rnglistx => Kind::Ranges,
            DW_FORM_sec_offset => Kind::of_offset(name).unwrap_or(Kind::Unknown),
            // Before DWARF 4, these forms also served for offsets. GCC and clang meant a plain
            // number in a member's location.
            DW_FORM_data4 | DW_FORM_data8 if version < 4 && name != DW_AT_data_member_location => {
                Kind::of_offset(name).unwrap_or(Kind::of_number(name))
            }
            DW_FORM_data4 | DW_FORM_data8 if name == DW_AT_stmt_list => Kind::Lines,
            DW_FORM_data1
            | DW_FORM_data2
            | DW_FORM_data4
            | DW_FORM_data8
            | DW_FORM_udata
            | DW_FORM_sdata
            | DW_FORM_implicit_const => Kind::of_number(name),
            _ => Kind::Unknown,
        }
    }

    fn of_offset(name: DwAt) -> Option<Kind> {
        Some(match name {
            DW_AT_stmt_list => Kind::Lines,
            DW_AT_ranges | DW_AT_start_scope => Kind::Ranges,
            DW_AT_GNU_locviews => Kind::Views,
            DW_AT_macros | DW_AT_GNU_macros => Kind::Macros,
            DW_AT_macro_info => Kind::Foreign,
            DW_AT_str_offsets_base
            | DW_AT_addr_base
            | DW_AT_rnglists_base
            | DW_AT_loclists_base
            | DW_AT_GNU_addr_base
            | DW_AT_GNU_ranges_base => Kind::TableBase,
            _ if takes_location_list(name) => Kind::Locations,
            _ => return None,
        })
    }

    fn of_number(name: DwAt) -> Kind {
        match name {
            DW_AT_decl_file | DW_AT_call_file => Kind::File,
            DW_AT_decl_line
            | DW_AT_decl_column
            | DW_AT_call_line
            | DW_AT_call_column
            | DW_AT_byte_size
            | DW_AT_bit_size
            | DW_AT_data_bit_offset
            | DW_AT_alignment
            | DW_AT_data_member_location
            | DW_AT_high_pc
            | DW_AT_GNU_entry_view
            | DW_AT_GNU_discriminator
            | DW_AT_accessibility
            | DW_AT_encoding
            | DW_AT_inline
            | DW_AT_virtuality
            | DW_AT_defaulted
            | DW_AT_calling_convention
            | DW_AT_address_class => Kind::Unsigned,
            _ => Kind::Constant,
        }
    }
}

fn takes_location_list(name: DwAt) -> bool {
    matches!(
        name,
        DW_AT_location
            | DW_AT_frame_base
            | DW_AT_string_length
            | DW_AT_return_addr
            | DW_AT_data_member_location
            | DW_AT_segment
            | DW_AT_static_link
            | DW_AT_use_location
            | DW_AT_vtable_elem_location
    )
}

fn takes_expression(name: DwAt) -> bool {
    takes_location_list(name)
        || matches!(
            name,
            DW_AT_byte_size
                | DW_AT_bit_size
                | DW_AT_bit_offset
                | DW_AT_lower_bound
                | DW_AT_upper_bound
                | DW_AT_count
                | DW_AT_bit_stride
                | DW_AT_byte_stride
                | DW_AT_allocated
                | DW_AT_associated
                | DW_AT_data_location
                | DW_AT_rank
                | DW_AT_call_value
                | DW_AT_call_target
                | DW_AT_call_target_clobbered
                | DW_AT_call_data_location
                | DW_AT_call_data_value
                | DW_AT_GNU_call_site_value
                | DW_AT_GNU_call_site_data_value
                | DW_AT_GNU_call_site_target
                | DW_AT_GNU_call_site_target_clobbered
        )
}
