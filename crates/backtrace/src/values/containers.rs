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
    /// `None` for text.
    pub element: Option<Entry<'a>>,
}

impl<'a> Printer<'a> {
    /// The contents of a Rust slice, `Vec` or string, or of a C++ `vector` or `string`.
    pub(super) fn sequence(&self, object: &Object, kind: Entry<'a>) -> Known<Option<Sequence<'a>>> {
        let name = kind.name()?.unwrap_or_default();
        let is = |prefix: &str| name.starts_with(prefix.as_bytes());
        let layouts: &[(&str, &str)] = match name {
            _ if is("basic_string<char,") => return self.cxx_string(object, kind),
            _ if is("vector<") && !is("vector<bool,") => {
                &[("_M_impl._M_start", "_M_impl._M_finish"), ("__begin_", "__end_")]
            }
            _ if is("&[") || is("&mut [") || is("alloc::boxed::Box<") => &[("data_ptr", "length")],
            b"&str" | b"&mut str" => &[("data_ptr", "length")],
            _ if is("basic_string_view<char,") => &[("_M_str", "_M_len"), ("__data_", "__size_")],
            _ if is("Vec<") => &[("buf.inner.ptr", "len"), ("buf.ptr", "len")],
            b"String" => &[("vec.buf.inner.ptr", "vec.len"), ("vec.buf.ptr", "vec.len")],
            _ => &[],
        };
        let places = layouts.iter().find_map(|it| descend(kind, it.0).zip(descend(kind, it.1)));
        let Some(((start, pointer), (extent, measure))) = places else { return Ok(None) };
        let (start, extent) = (self.word(object, start)?, self.word(object, extent)?);
        let parameter = |it: &Entry| it.tag() == dw::DW_TAG_template_type_parameter;
        let element = match name {
            b"&str" | b"&mut str" | b"String" => None,
            _ if is("alloc::boxed::Box<str,") || is("basic_string_view<") => None,
            _ if is("Vec<") => kind.children()?.into_iter().find(parameter).or(Some(pointer)),
            _ => Some(pointer),
        };
        let element = element.map(type_of).transpose()?;
        let len = match element.filter(|_| measure.tag() == dw::DW_TAG_pointer_type) {
            Some(element) => extent
                .checked_sub(start)
                .zip(element.type_size()?)
                .and_then(|(bytes, size)| bytes.checked_div(size)),
            None => Some(extent),
        };
        Ok(len.map(|len| Sequence { start: Object::Memory(start), len, element }))
    }

    /// clang only declares this type, so its layout comes from the ABI that its namespace names.
    fn cxx_string(&self, object: &Object, kind: Entry<'a>) -> Known<Option<Sequence<'a>>> {
        let (start, len) = match self.namespace(kind) {
            Some(b"__cxx11") => (Object::Memory(self.word(object, 0)?), self.word(object, 8)?),
            Some(b"__1") => match object.number(self.space, 1)? as u64 {
                short if short % 2 == 0 => (object.at(1), short / 2),
                _ => (Object::Memory(self.word(object, 16)?), self.word(object, 8)?),
            },
            _ => return Ok(None),
        };
        Ok(Some(Sequence { start, len, element: None }))
    }

    fn namespace(&self, kind: Entry<'a>) -> Option<&'a [u8]> {
        // Finding a parent takes a walk from the start of the unit, which members can spare us.
        if descend(kind, "_M_string_length").is_some() {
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

    fn word(&self, object: &Object, offset: u64) -> Known<u64> {
        Ok(object.at(offset).number(self.space, 8)? as u64)
    }
}

/// The offset and the type of a member of a member, and so on.
fn descend<'a>(kind: Entry<'a>, path: &str) -> Option<(u64, Entry<'a>)> {
    path.split('.').try_fold((0, kind), |(offset, kind), name| member(kind, offset, name))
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
