//! Strings, vectors and slices, shown by their contents. One whose layout we do not know shows its members.

use std::ptr;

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
    /// `None` for text.
    pub element: Option<Entry<'a>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Contents {
    Text,
    /// Its length counts the zero at its end.
    TerminatedText,
    /// Of the type that its pointer has.
    Pointees,
    /// Of the type that it is generic over.
    Parameters,
}

/// For each known layout, the members that hold the start, and the length or the end.
type Layouts = &'static [(&'static str, &'static str)];

const WIDE_POINTER: Layouts = &[("data_ptr", "length")];
const VEC: Layouts = &[("buf.inner.ptr", "len"), ("buf.ptr", "len")];
const VECTOR: Layouts = &[("_M_impl._M_start", "_M_impl._M_finish"), ("__begin_", "__end_")];
const STRING_VIEW: Layouts = &[("_M_str", "_M_len"), ("__data_", "__size_")];

/// By a type's name: what it holds, and how the member that it wraps, or itself, is laid out.
fn recognize(name: &[u8]) -> Option<(Contents, &'static str, Layouts)> {
    let after = |prefix: &str| name.strip_prefix(prefix.as_bytes());
    let boxed = || after("alloc::boxed::Box<")?.split(|byte| b",>".contains(byte)).next();
    if let Some(target) = after("&mut ").or_else(|| after("&")).or_else(boxed) {
        let contents = match target {
            [b'[', ..] => Contents::Pointees,
            b"str" | b"std::path::Path" | b"std::ffi::os_str::OsStr" => Contents::Text,
            b"core::ffi::c_str::CStr" => Contents::TerminatedText,
            // The length of any other is that of its last member.
            _ => return None,
        };
        return Some((contents, "", WIDE_POINTER));
    }
    let is = |prefix| after(prefix).is_some();
    Some(match name {
        b"String" => (Contents::Text, "vec", VEC),
        b"OsString" => (Contents::Text, "inner.inner", VEC),
        b"PathBuf" => (Contents::Text, "inner.inner.inner", VEC),
        b"CString" => (Contents::TerminatedText, "inner", WIDE_POINTER),
        _ if is("Vec<") => (Contents::Parameters, "", VEC),
        _ if is("vector<") && !is("vector<bool,") => (Contents::Pointees, "", VECTOR),
        _ if is("basic_string_view<char,") => (Contents::Text, "", STRING_VIEW),
        _ => return None,
    })
}

impl<'a> Printer<'a> {
    /// The contents of a Rust slice, `Vec`, string or path, or of a C++ `vector` or `string`.
    pub(super) fn sequence(&self, object: &Object, kind: Entry<'a>) -> Known<Option<Sequence<'a>>> {
        let name = kind.name()?.unwrap_or_default();
        if name.starts_with(b"basic_string<char,") {
            return self.cxx_string(object, kind);
        }
        let Some((contents, wrapped, layouts)) = recognize(name) else { return Ok(None) };
        let places = descend((0, kind), wrapped).and_then(|inner| {
            layouts.iter().find_map(|it| descend(inner, it.0).zip(descend(inner, it.1)))
        });
        let Some(((start, pointer), (extent, measure))) = places else { return Ok(None) };
        let (start, extent) = (self.word(object, start)?, self.word(object, extent)?);
        let parameter = |it: &Entry| it.tag() == dw::DW_TAG_template_type_parameter;
        let element = match contents {
            Contents::Text | Contents::TerminatedText => None,
            Contents::Pointees => Some(pointer),
            Contents::Parameters => kind.children()?.into_iter().find(parameter).or(Some(pointer)),
        };
        let element = element.map(type_of).transpose()?;
        let len = match element.filter(|_| measure.tag() == dw::DW_TAG_pointer_type) {
            Some(element) => extent
                .checked_sub(start)
                .zip(element.type_size()?)
                .and_then(|(bytes, size)| bytes.checked_div(size)),
            None => extent.checked_sub((contents == Contents::TerminatedText).into()),
        };
        Ok(len.map(|len| Sequence { start: Object::Memory(start), len, element }))
    }

    /// clang only declares this type, so its layout comes from the ABI that its namespace names.
    fn cxx_string(&self, object: &Object, kind: Entry<'a>) -> Known<Option<Sequence<'a>>> {
        let key = (ptr::from_ref(kind.unit().file()).addr(), kind.offset());
        let find = || string_namespace(kind).map(Into::into);
        let (start, len) = match self.space.namespaces.get(key, find).as_deref() {
            Some(b"__cxx11") => (Object::Memory(self.word(object, 0)?), self.word(object, 8)?),
            Some(b"__1") => match object.number(self.space, 1)? as u64 {
                short if short % 2 == 0 => (object.at(1), short / 2),
                _ => (Object::Memory(self.word(object, 16)?), self.word(object, 8)?),
            },
            _ => return Ok(None),
        };
        Ok(Some(Sequence { start, len, element: None }))
    }

    fn word(&self, object: &Object, offset: u64) -> Known<u64> {
        Ok(object.at(offset).number(self.space, 8)? as u64)
    }
}

fn string_namespace(kind: Entry<'_>) -> Option<&[u8]> {
    // Finding a parent takes a walk from the start of the unit, which members can spare us.
    if member(kind, 0, "_M_string_length").is_some() {
        return Some(b"__cxx11");
    }
    let (mut tree, mut scopes) = (kind.unit().root().ok()?.tree(), Vec::<Entry>::new());
    loop {
        let (depth, entry) = tree.next_entry().ok()??;
        scopes.truncate(depth);
        if entry.offset() >= kind.offset() {
            return scopes.pop().filter(|_| entry.offset() == kind.offset())?.name().ok()?;
        } else if depth > 0 && entry.tag() != dw::DW_TAG_namespace {
            tree.skip_children(entry).ok()?;
        }
        scopes.push(entry);
    }
}

/// From an offset and a type to those of a member of a member, and so on.
fn descend<'a>(from: (u64, Entry<'a>), path: &str) -> Option<(u64, Entry<'a>)> {
    path.split_terminator('.').try_fold(from, |(offset, kind), name| member(kind, offset, name))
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
