//! Numbers, characters, truth values and enumerators as text.

use dwindle_dwarf::read::{Entry, Value};
use gimli::{DwAte, constants as dw};

use super::float;
use super::object::{Known, Object, Unknown};
use super::print::type_of;
use crate::space::Space;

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

pub fn is_big_endian(kind: Entry) -> bool {
    kind.constant(dw::DW_AT_endianity) == Some(dw::DW_END_big.0.into())
}

/// The `size` bytes of a value of this type.
pub fn read(object: &Object, space: &Space, size: u64, kind: Entry) -> Known<u128> {
    let number = object.number(space, size)?;
    Ok(if is_big_endian(kind) && size > 0 {
        number.swap_bytes() >> (128 - 8 * size)
    } else {
        number
    })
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
        let enumerators = kind.children()?;
        let found = enumerators
            .iter()
            .copied()
            .find(|it| equals(it.value(dw::DW_AT_const_value), wanted, full));
        return Ok(match found.map(Entry::name).transpose()?.flatten() {
            Some(name) => String::from_utf8_lossy(name).into(),
            None if let Some(flags) = flags(&enumerators, wanted) => flags,
            None if is_signed => signed.to_string(),
            None => number.to_string(),
        });
    }
    Ok(match (encoding(kind).ok_or(Unknown::Unsupported)?, bits) {
        (dw::DW_ATE_boolean, _) if number <= 1 => (number == 1).to_string(),
        (dw::DW_ATE_signed, _) => signed.to_string(),
        (dw::DW_ATE_unsigned | dw::DW_ATE_boolean, _) => number.to_string(),
        (dw::DW_ATE_signed_char, _) => format!("{signed} '{}'", (signed as u8).escape_ascii()),
        (dw::DW_ATE_unsigned_char, _) => format!("{number} '{}'", (number as u8).escape_ascii()),
        (dw::DW_ATE_UTF, _) => char::from_u32(number as u32)
            .map_or(number.to_string(), |it| format!("{number} {it:?}")),
        (dw::DW_ATE_float, _) => float::text(number, bits, kind)?,
        _ => return Err(Unknown::Unsupported),
    })
}

/// The enumerators that make up a number, if each is one bit.
fn flags(enumerators: &[Entry], number: u128) -> Option<String> {
    let (mut names, mut left) = (Vec::new(), number);
    for enumerator in enumerators {
        let bit = enumerator.constant(dw::DW_AT_const_value).filter(|it| it.count_ones() <= 1)?;
        if left & u128::from(bit) != 0 {
            left &= !u128::from(bit);
            names.push(String::from_utf8_lossy(enumerator.name().ok()??));
        }
    }
    (left == 0 && number != 0).then(|| format!("({})", names.join(" | ")))
}
