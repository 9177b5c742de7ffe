//! Strings, vectors and slices, shown by their contents. One whose layout we do not know shows its members.

use dwindle_dwarf::read::Entry;
use gimli::constants as dw;

use super::aggregate::offset_of;
use super::object::{Known, Object};
use super::print::{Printer, type_of};

/// How many base classes are searched for a member.
const MAX_BASES: usize = 16;

/// Elements that lie one after the other, somewhere else than their owner.
pub struct Sequence<'a> {
    pub start: Object,
    pub len: u64,
    pub element: Entry<'a>,
    pub is_text: bool,
}

impl<'a> Printer<'a> {
    /// The contents of a Rust slice or `&str`, or of libstdc++'s `string` or `vector`.
    pub(super) fn sequence(&self, object: &Object, kind: Entry<'a>) -> Known<Option<Sequence<'a>>> {
        let name = kind.name()?.unwrap_or_default();
        let is = |prefix: &str| name.starts_with(prefix.as_bytes());
        let is_str = matches!(name, b"&str" | b"&mut str");
        let (start, extent): (&[&str], &[&str]) = if is_str || is("&[") || is("&mut [") {
            (&["data_ptr"], &["length"])
        } else if is("basic_string<char,") {
            (&["_M_dataplus", "_M_p"], &["_M_string_length"])
        } else if is("vector<") && !is("vector<bool,") {
            (&["_M_impl", "_M_start"], &["_M_impl", "_M_finish"])
        } else {
            return Ok(None);
        };
        let (Some((start, pointer)), Some((extent, measure))) =
            (descend(kind, start), descend(kind, extent))
        else {
            return Ok(None);
        };
        let word = |offset| object.at(offset).number(self.space, 8).map(|it| it as u64);
        let (start, extent, element) = (word(start)?, word(extent)?, type_of(pointer)?);
        let len = match measure.tag() {
            dw::DW_TAG_pointer_type => extent
                .checked_sub(start)
                .zip(element.type_size()?)
                .and_then(|(bytes, size)| bytes.checked_div(size)),
            _ => Some(extent),
        };
        let is_text = is_str || is("basic_string<");
        Ok(len.map(|len| Sequence { start: Object::Memory(start), len, element, is_text }))
    }
}

/// The offset and the type of a member of a member, and so on.
fn descend<'a>(kind: Entry<'a>, names: &[&str]) -> Option<(u64, Entry<'a>)> {
    names.iter().try_fold((0, kind), |(offset, kind), name| member(kind, offset, name))
}

fn member<'a>(kind: Entry<'a>, offset: u64, name: &str) -> Option<(u64, Entry<'a>)> {
    let mut classes = vec![(offset, kind)];
    for _ in 0..MAX_BASES {
        let (offset, class) = classes.pop()?;
        for child in class.children().ok()? {
            let place =
                || Some((offset.wrapping_add(offset_of(child).ok()?), type_of(child).ok()?));
            match child.tag() {
                dw::DW_TAG_member if child.name().ok()? == Some(name.as_bytes()) => return place(),
                dw::DW_TAG_inheritance => classes.extend(place()),
                _ => {}
            }
        }
    }
    None
}
