//! One question, and the ways to spell an address.

use dwindle_symbolize::Symbolizer;

/// More of a malformed line than this is not repeated in a message.
const MAX_QUOTED: usize = 80;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Code,
    Data,
    /// The locals of a function.
    Frame,
}

pub struct Request<'a> {
    pub kind: Kind,
    /// The address as it was written.
    pub text: &'a [u8],
    /// The program as it was named.
    pub module: &'a [u8],
    /// The number that was written, if it was one.
    pub number: Option<u64>,
    /// The program and the address in it, or why there is none.
    pub target: Result<(&'static Symbolizer, u64), Refusal>,
}

pub enum Refusal {
    /// The request is in order and has no answer, like perf's `,`.
    NoAnswer,
    Malformed(String),
    /// It has been reported once already.
    NoProgram(&'static str),
}

/// Hexadecimal, with or without `0x`.
pub fn hexadecimal(text: &[u8]) -> Option<u64> {
    let digits = text.strip_prefix(b"0x").or(text.strip_prefix(b"0X")).unwrap_or(text);
    in_radix(digits, 16)
}

/// A number as C spells it.
pub fn number(text: &[u8]) -> Option<u64> {
    match text {
        [b'0', b'x' | b'X', digits @ ..] => in_radix(digits, 16),
        [b'0', b'b' | b'B', digits @ ..] => in_radix(digits, 2),
        [b'0', ..] => in_radix(text, 8),
        _ => in_radix(text, 10),
    }
}

fn in_radix(digits: &[u8], radix: u32) -> Option<u64> {
    let digits = str::from_utf8(digits).ok().filter(|digits| !digits.starts_with('+'))?;
    u64::from_str_radix(digits, radix).ok()
}

/// The address of `SYMBOL` or `SYMBOL+OFFSET`. The kernel adds `/SIZE`, which tells namesakes apart.
pub fn symbol_address(program: &Symbolizer, text: &[u8]) -> Result<u64, Refusal> {
    let with_offset = text.iter().rposition(|&byte| byte == b'+').and_then(|plus| {
        let mut numbers = text[plus + 1..].splitn(2, |&byte| byte == b'/').map(<[u8]>::trim_ascii);
        let offset = number(numbers.next()?)?;
        Some((text[..plus].trim_ascii(), offset, numbers.next().and_then(number)))
    });
    let (name, offset, size) = with_offset.unwrap_or((text, 0, None));
    let mut symbols = program.symbols_named(name).into_iter();
    let symbol = symbols.find(|symbol| size.is_none_or(|size| size == symbol.size));
    symbol.map(|symbol| symbol.address.wrapping_add(offset)).ok_or_else(|| {
        let more = if text.len() > MAX_QUOTED { "..." } else { "" };
        let text = String::from_utf8_lossy(&text[..text.len().min(MAX_QUOTED)]);
        Refusal::Malformed(format!("`{text}{more}` is neither an address nor a symbol"))
    })
}
