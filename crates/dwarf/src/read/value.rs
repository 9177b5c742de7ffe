//! The forms in which attributes are stored.

use gimli::{DwAt, DwForm, constants as dw};

use super::cursor::Cursor;

/// What the size of a form depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Encoding {
    pub version: u16,
    pub address_size: u8,
    pub offset_size: u8,
}

#[derive(Clone, Copy, Debug)]
pub struct Attribute<'d> {
    pub name: DwAt,
    pub form: DwForm,
    pub value: Value<'d>,
}

/// An attribute's value as stored. The methods of [`Unit`](super::Unit) look up what it points to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Value<'d> {
    Address(u64),
    AddressIndex(u64),
    /// A constant or a flag. With a `DW_FORM_data*`, its type says whether it has a sign.
    Unsigned(u64),
    Signed(i64),
    /// An expression, or any other bytes.
    Block(&'d [u8]),
    Text(&'d [u8]),
    StringOffset(u64),
    StringIndex(u64),
    LineStringOffset(u64),
    SupplementString(u64),
    UnitReference(u64),
    FileReference(u64),
    SupplementReference(u64),
    Signature(u64),
    SectionOffset(u64),
    ListIndex(u64),
}

impl Value<'_> {
    #[inline]
    pub fn constant(self) -> Option<u64> {
        match self {
            Self::Unsigned(value) => Some(value),
            Self::Signed(value) => Some(value as u64),
            _ => None,
        }
    }

    /// Before DWARF 4, offsets were stored as constants.
    #[inline]
    pub fn offset(self) -> Option<u64> {
        match self {
            Self::SectionOffset(offset) | Self::Unsigned(offset) => Some(offset),
            _ => None,
        }
    }
}

impl From<Encoding> for gimli::Encoding {
    fn from(Encoding { version, address_size, offset_size }: Encoding) -> Self {
        let format = if offset_size == 4 { gimli::Format::Dwarf32 } else { gimli::Format::Dwarf64 };
        Self { version, address_size, format }
    }
}

impl Encoding {
    /// The size of a `DW_FORM_ref_addr`.
    #[inline]
    pub fn reference_size(self) -> u8 {
        if self.version == 2 { self.address_size } else { self.offset_size }
    }

    #[inline]
    pub fn highest_address(self) -> u64 {
        u64::MAX >> (64 - 8 * u32::from(self.address_size))
    }

    /// `None` if the size depends on the value, or the form is unknown.
    #[inline]
    pub(super) fn size_of(self, form: DwForm) -> Option<u8> {
        Some(match form {
            dw::DW_FORM_flag_present | dw::DW_FORM_implicit_const => 0,
            dw::DW_FORM_data1 | dw::DW_FORM_flag | dw::DW_FORM_ref1 => 1,
            dw::DW_FORM_strx1 | dw::DW_FORM_addrx1 => 1,
            dw::DW_FORM_data2 | dw::DW_FORM_ref2 | dw::DW_FORM_strx2 | dw::DW_FORM_addrx2 => 2,
            dw::DW_FORM_strx3 | dw::DW_FORM_addrx3 => 3,
            dw::DW_FORM_data4 | dw::DW_FORM_ref4 | dw::DW_FORM_ref_sup4 => 4,
            dw::DW_FORM_strx4 | dw::DW_FORM_addrx4 => 4,
            dw::DW_FORM_data8 | dw::DW_FORM_ref8 | dw::DW_FORM_ref_sup8 | dw::DW_FORM_ref_sig8 => 8,
            dw::DW_FORM_data16 => 16,
            dw::DW_FORM_addr => self.address_size,
            dw::DW_FORM_ref_addr => self.reference_size(),
            dw::DW_FORM_sec_offset | dw::DW_FORM_GNU_ref_alt => self.offset_size,
            dw::DW_FORM_strp | dw::DW_FORM_line_strp => self.offset_size,
            dw::DW_FORM_strp_sup | dw::DW_FORM_GNU_strp_alt => self.offset_size,
            _ => return None,
        })
    }
}

/// Whether a form is stored as one LEB128 number.
#[inline]
pub(super) fn is_leb(form: DwForm) -> bool {
    matches!(
        form,
        dw::DW_FORM_udata
            | dw::DW_FORM_sdata
            | dw::DW_FORM_ref_udata
            | dw::DW_FORM_strx
            | dw::DW_FORM_addrx
            | dw::DW_FORM_GNU_str_index
            | dw::DW_FORM_GNU_addr_index
            | dw::DW_FORM_rnglistx
            | dw::DW_FORM_loclistx
    )
}

/// `None` for an unknown form. `DW_FORM_implicit_const` is for the caller to fill in.
#[inline]
pub(super) fn read<'d>(
    cursor: &mut Cursor<'d>,
    mut form: DwForm,
    encoding: Encoding,
) -> Option<Value<'d>> {
    while form == dw::DW_FORM_indirect {
        form = DwForm(cursor.uleb().try_into().ok()?);
    }
    let number = match form {
        dw::DW_FORM_string => return Some(Value::Text(cursor.text())),
        dw::DW_FORM_sdata => return Some(Value::Signed(cursor.sleb())),
        dw::DW_FORM_flag_present => return Some(Value::Unsigned(1)),
        dw::DW_FORM_data16 => return Some(Value::Block(cursor.take(16))),
        dw::DW_FORM_implicit_const => return None,
        dw::DW_FORM_block1 => cursor.uint(1),
        dw::DW_FORM_block2 => cursor.uint(2),
        dw::DW_FORM_block4 => cursor.uint(4),
        dw::DW_FORM_block | dw::DW_FORM_exprloc => cursor.uleb(),
        _ if is_leb(form) => cursor.uleb(),
        _ => cursor.uint(encoding.size_of(form)?),
    };
    Some(match form {
        dw::DW_FORM_block1 | dw::DW_FORM_block2 | dw::DW_FORM_block4 => {
            Value::Block(cursor.take(number))
        }
        dw::DW_FORM_block | dw::DW_FORM_exprloc => Value::Block(cursor.take(number)),
        dw::DW_FORM_addr => Value::Address(number),
        dw::DW_FORM_addrx | dw::DW_FORM_GNU_addr_index => Value::AddressIndex(number),
        dw::DW_FORM_addrx1 | dw::DW_FORM_addrx2 | dw::DW_FORM_addrx3 | dw::DW_FORM_addrx4 => {
            Value::AddressIndex(number)
        }
        dw::DW_FORM_strp => Value::StringOffset(number),
        dw::DW_FORM_strx | dw::DW_FORM_GNU_str_index => Value::StringIndex(number),
        dw::DW_FORM_strx1 | dw::DW_FORM_strx2 | dw::DW_FORM_strx3 | dw::DW_FORM_strx4 => {
            Value::StringIndex(number)
        }
        dw::DW_FORM_line_strp => Value::LineStringOffset(number),
        dw::DW_FORM_strp_sup | dw::DW_FORM_GNU_strp_alt => Value::SupplementString(number),
        dw::DW_FORM_ref1 | dw::DW_FORM_ref2 | dw::DW_FORM_ref4 => Value::UnitReference(number),
        dw::DW_FORM_ref8 | dw::DW_FORM_ref_udata => Value::UnitReference(number),
        dw::DW_FORM_ref_addr => Value::FileReference(number),
        dw::DW_FORM_ref_sup4 | dw::DW_FORM_ref_sup8 | dw::DW_FORM_GNU_ref_alt => {
            Value::SupplementReference(number)
        }
        dw::DW_FORM_ref_sig8 => Value::Signature(number),
        dw::DW_FORM_sec_offset => Value::SectionOffset(number),
        dw::DW_FORM_rnglistx | dw::DW_FORM_loclistx => Value::ListIndex(number),
        _ => Value::Unsigned(number),
    })
}
