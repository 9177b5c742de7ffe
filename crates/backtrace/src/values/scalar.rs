//! Numbers, characters, truth values and enumerators as text.

use dwindle_dwarf::read::{Entry, Value};
use gimli::{DwAte, constants as dw};

use super::float;
use super::object::{Known, Unknown};
use super::print::type_of;

fn encoding(kind: Entry) -> Option<DwAte> {
    kind.constant(dw::DW_AT_encoding).map(|encoding| DwAte(encoding as u8))
}

/// Whether an array of this type, or a pointer to it, is taken for text.
pub fn is_character(kind: Entry) -> bool {
    kind.tag() == dw::DW_TAG_base_type
        && matches!(encoding(kind), Some(dw::DW_ATE_signed_char | dw::DW_ATE_unsigned_char))
}

pub fn is_complex(kind: Entry) -> bool {
    encoding(kind) == Some(dw::DW_ATE_complex_float)
}

/// The lowest bits of a number.
pub fn low_bits(number: u128, bits: u64) -> u128 {
    if bits < 128 { number & ((1 << bits) - 1) } else { number }
}

/// Whether a constant of the debug info has these bits.
pub fn equals(constant: Option<Value>, number: u128, bits: u64) -> bool {
    let constant = match constant {
        Some(Value::Signed(it)) => it as u128,
        Some(Value::Unsigned(it)) => it.into(),
        Some(Value::Block(bytes)) => bytes.iter().rfold(0, |it, &byte| it << 8 | u128::from(byte)),
        _ => return false,
    };
    low_bits(constant, bits) == number
}

/// `number` holds the `bits` of a value of this type.
pub fn text(number: u128, bits: u64, kind: Entry) -> Known<String> {
    if bits == 0 {
        return Ok("()".into());
    }
    let signed = (number << (128 - bits)) as i128 >> (128 - bits);
    if kind.tag() == dw::DW_TAG_enumeration_type {
        let encoding = encoding(kind).or_else(|| encoding(type_of(kind).ok()?));
        let is_signed = matches!(encoding, Some(dw::DW_ATE_signed | dw::DW_ATE_signed_char));
        // A bit field holds only part of an enumerator, so the comparison is at the type's size.
        let full = kind.type_size()?.map_or(bits, |size| size.saturating_mul(8));
        let wanted = low_bits(if is_signed { signed as u128 } else { number }, full);
        let mut enumerators = kind.children()?.into_iter();
        let found = enumerators.find(|it| equals(it.value(dw::DW_AT_const_value), wanted, full));
        return Ok(match found.map(Entry::name).transpose()?.flatten() {
            Some(name) => String::from_utf8_lossy(name).into(),
            None if is_signed => signed.to_string(),
            None => number.to_string(),
        });
    }
    let byte = [number as u8];
    Ok(match (encoding(kind).ok_or(Unknown::Unsupported)?, bits) {
        (dw::DW_ATE_boolean, _) if number <= 1 => (number == 1).to_string(),
        (dw::DW_ATE_signed, _) => signed.to_string(),
        (dw::DW_ATE_unsigned | dw::DW_ATE_boolean, _) => number.to_string(),
        (dw::DW_ATE_signed_char, _) => format!("{signed} '{}'", byte.escape_ascii()),
        (dw::DW_ATE_unsigned_char, _) => format!("{number} '{}'", byte.escape_ascii()),
        (dw::DW_ATE_UTF, _) => char::from_u32(number as u32)
            .map_or(number.to_string(), |it| format!("{number} {it:?}")),
        (dw::DW_ATE_float, _) => float::text(number, bits, kind)?,
        _ => return Err(Unknown::Unsupported),
    })
}
