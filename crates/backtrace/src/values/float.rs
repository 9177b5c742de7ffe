//! Floating-point numbers as text, never rounded to another number.

use std::fmt::{Display, LowerExp};

use dwindle_dwarf::read::Entry;
use object::elf;

use super::object::{Known, Unknown};

/// `number` holds the `bits` of a value of this type, or of one part of it if it is complex.
pub fn text(number: u128, bits: u64, kind: Entry) -> Known<String> {
    let is_x86 = kind.unit().file().elf().machine() == elf::EM_X86_64;
    Ok(match bits {
        32 => shortest(f32::from_bits(number as u32)),
        64 => shortest(f64::from_bits(number as u64)),
        128 if is_x86 && !kind.name()?.unwrap_or_default().ends_with(b"128") => {
            // clang calls every complex type just that.
            if kind.name()? == Some(b"complex") {
                return Err(Unknown::Unsupported);
            }
            wide((number >> 64) as u16, u128::from(number as u64) << 49)
        }
        128 => {
            let (top, fraction) = ((number >> 112) as u16, number & ((1 << 112) - 1));
            wide(top, fraction | u128::from(top << 1 != 0) << 112)
        }
        _ => return Err(Unknown::Unsupported),
    })
}

/// The shortest digits that give the same number back.
fn shortest(number: impl Display + LowerExp) -> String {
    Some(number.to_string()).filter(|it| it.len() <= 20).unwrap_or_else(|| format!("{number:e}"))
}

/// From a sign with a 15-bit exponent, and digits with 112 bits after their point. A number that no
/// `f64` holds exactly is written in hexadecimal.
fn wide(top: u16, digits: u128) -> String {
    let sign = if top >> 15 == 1 { "-" } else { "" };
    let (exponent, fraction) = (i32::from(top & 0x7fff).max(1) - 16383, digits & ((1 << 112) - 1));
    match exponent {
        16384 => format!("{sign}{}", if fraction == 0 { "inf" } else { "NaN" }),
        _ if digits == 0 => format!("{sign}0"),
        -900..900 if digits.trailing_zeros() >= 60 => {
            format!("{sign}{}", shortest((digits >> 60) as f64 * 2f64.powi(exponent - 52)))
        }
        _ => {
            let fraction = format!("{fraction:028x}");
            format!("{sign}0x{}.{}p{exponent:+}", digits >> 112, fraction.trim_end_matches('0'))
        }
    }
}
