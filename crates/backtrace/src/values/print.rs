//! Writes a value by its type, within limits of depth and length. Pointers and strings are here.

use std::fmt::{Display, Write};

use dwindle_dwarf::read::Entry;
use dwindle_symbolize::Demangler;
use gimli::constants as dw;

use super::Context;
use super::containers::Sequence;
use super::object::{Known, Object, Unknown};
use super::{float, scalar};
use crate::space::Space;

/// Of one string or array.
pub const MAX_ELEMENTS: u64 = 200;
/// A longer array of characters is not searched for its end.
const MAX_BUFFER: u64 = 16 << 10;
const MAX_DEPTH: usize = 8;
/// Once one variable's text is this long, its other members are left out.
const MAX_TEXT: usize = 4000;
/// A longer chain of type names and qualifiers is a cycle.
const MAX_ALIASES: usize = 64;

pub struct Printer<'a> {
    pub(super) context: Context<'a>,
    pub(super) space: &'a Space<'a>,
    text: String,
    /// How many more levels of members may be opened.
    depth_left: usize,
}

impl<'a> Printer<'a> {
    pub fn variable(context: &Context<'a>, variable: Entry<'a>, has_members: bool) -> String {
        let mut printer = Self::new(context, if has_members { MAX_DEPTH } else { 0 });
        printer.or_reason(|printer| printer.value(&context.locate(variable)?, type_of(variable)?));
        printer.text
    }

    /// A scalar argument as it was passed. `now` is its present text.
    pub fn on_entry(
        context: &Context<'a>,
        argument: Entry<'a>,
        is_inlined: bool,
        now: &str,
    ) -> Option<String> {
        let mut printer = Self::new(context, 0);
        let (object, kind) =
            (context.locate_on_entry(argument, is_inlined)?, type_of(argument).ok()?);
        let mark = match kind.tag() {
            dw::DW_TAG_base_type | dw::DW_TAG_enumeration_type => {
                return printer.value(&object, kind).ok().map(|()| printer.text);
            }
            dw::DW_TAG_pointer_type => "",
            dw::DW_TAG_reference_type | dw::DW_TAG_rvalue_reference_type => "@",
            _ => return None,
        };
        // What it pointed to then is not known.
        let address = format!("{mark}{:#x}", object.number(context.space, 8).ok()?);
        Some(if now.split([' ', ':']).next() == Some(&address) { now.into() } else { address })
    }

    fn new(context: &Context<'a>, depth_left: usize) -> Self {
        context.renew();
        Self { context: *context, space: context.space, text: String::new(), depth_left }
    }

    pub(super) fn put(&mut self, text: impl Display) {
        let _ = write!(self.text, "{text}");
    }

    /// A part that cannot be known costs only its own place.
    pub(super) fn or_reason(&mut self, write: impl FnOnce(&mut Self) -> Known<()>) {
        let start = self.text.len();
        if let Err(unknown) = write(self) {
            self.text.truncate(start);
            self.put(unknown);
        }
    }

    /// Writes a level deeper, or `...` at the limit.
    pub(super) fn nested(&mut self, write: impl FnOnce(&mut Self) -> Known<()>) {
        let Some(depth_left) = self.depth_left.checked_sub(1) else { return self.put("...") };
        self.depth_left = depth_left;
        self.or_reason(write);
        self.depth_left += 1;
    }

    /// Writes `count` items in braces.
    pub(super) fn list(&mut self, count: u64, mut item: impl FnMut(&mut Self, u64)) {
        self.put("{");
        for index in 0..count {
            self.put(if index == 0 { "" } else { ", " });
            if index == MAX_ELEMENTS || self.text.len() > MAX_TEXT {
                self.put("...");
                break;
            }
            item(self, index);
        }
        self.put("}");
    }

    /// `kind` must come from [`type_of`].
    pub(super) fn value(&mut self, object: &Object, kind: Entry<'a>) -> Known<()> {
        match kind.tag() {
            dw::DW_TAG_base_type | dw::DW_TAG_enumeration_type => {
                let size = kind.type_size()?.ok_or(Unknown::IncompleteType)?;
                if scalar::is_complex(kind) {
                    let part = |at| scalar::read(&object.at(at), self.space, size / 2, kind);
                    let [real, imaginary] = [part(0)?, part(size / 2)?];
                    let text = |part| float::text(part, size / 2 * 8, kind);
                    self.put(format_args!("{} + {}i", text(real)?, text(imaginary)?));
                } else {
                    self.put(scalar::text(
                        scalar::read(object, self.space, size, kind)?,
                        size * 8,
                        kind,
                    )?);
                }
            }
            // An offset, or a method's address or its place in the table of virtual ones.
            dw::DW_TAG_ptr_to_member_type | dw::DW_TAG_unspecified_type => {
                self.put(format_args!("{:#x}", object.number(self.space, 8)?));
            }
            dw::DW_TAG_pointer_type => {
                let address = object.number(self.space, 8)? as u64;
                self.put(format_args!("{address:#x}"));
                if address != 0 && type_of(kind).is_ok_and(scalar::is_character) {
                    self.put(" ");
                    self.or_reason(|printer| printer.string(&Object::Memory(address), None));
                } else if type_of(kind).is_ok_and(|it| it.tag() == dw::DW_TAG_subroutine_type) {
                    self.function_at(address);
                }
            }
            dw::DW_TAG_reference_type | dw::DW_TAG_rvalue_reference_type => {
                let (address, target) = (object.number(self.space, 8)? as u64, type_of(kind)?);
                if target.tag() == dw::DW_TAG_reference_type
                    || target.tag() == dw::DW_TAG_rvalue_reference_type
                {
                    return Err(Unknown::Damaged);
                }
                self.put(format_args!("@{address:#x}: "));
                self.or_reason(|printer| printer.value(&Object::Memory(address), target));
            }
            dw::DW_TAG_structure_type | dw::DW_TAG_class_type | dw::DW_TAG_union_type => {
                match self.sequence(object, kind)? {
                    Some(Sequence { start, len, element: Some(element) }) => {
                        self.nested(|printer| printer.elements(&start, element, &[len]))
                    }
                    Some(text) => self.string(&text.start, Some(text.len))?,
                    None => self.nested(|printer| printer.structure(object, kind)),
                }
            }
            dw::DW_TAG_array_type => self.nested(|printer| printer.array(object, kind)),
            _ => return Err(Unknown::Unsupported),
        }
        Ok(())
    }

    fn function_at(&mut self, address: u64) -> Option<()> {
        let (module, address) = self.space.module_at(address)?;
        let symbol = module.program.as_ref()?.symbolizer().symbol(address);
        let name = symbol.filter(|symbol| symbol.address == address)?.name;
        self.put(format_args!(
            " <{}>",
            String::from_utf8_lossy(Demangler::default().demangle(name))
        ));
        Some(())
    }

    /// Writes an array as text, less the zeros at its end.
    pub(super) fn characters(&mut self, start: &Object, count: u64) -> Known<()> {
        let mut bytes = vec![0; count.min(MAX_BUFFER) as usize];
        let used = match start.read(self.space, &mut bytes) {
            Ok(()) if count <= MAX_BUFFER => {
                bytes.iter().rposition(|&it| it != 0).map_or(0, |at| at as u64 + 1)
            }
            _ => count,
        };
        self.string(start, Some(used))
    }

    /// Writes text in quotes: `len` bytes, or else those before a zero.
    fn string(&mut self, start: &Object, len: Option<u64>) -> Known<()> {
        let (mut bytes, mut is_whole) = (Vec::new(), len.is_some_and(|len| len <= MAX_ELEMENTS));
        for offset in 0..len.unwrap_or(u64::MAX).min(MAX_ELEMENTS) {
            match start.at(offset).number(self.space, 1) {
                Ok(0) if len.is_none() => is_whole = true,
                Ok(byte) => {
                    bytes.push(byte as u8);
                    continue;
                }
                Err(unknown) if offset == 0 => return Err(unknown),
                Err(_) => is_whole = false,
            }
            break;
        }
        self.put('"');
        for chunk in bytes.utf8_chunks() {
            for character in chunk.valid().chars() {
                match character {
                    '\'' => self.put(character),
                    _ => self.put(character.escape_debug()),
                }
            }
            self.put(chunk.invalid().escape_ascii());
        }
        self.put(if is_whole { "\"" } else { "\"..." });
        Ok(())
    }
}

/// The type of a variable, a member or a pointer's target, less its names and qualifiers.
pub fn type_of(entry: Entry) -> Known<Entry> {
    let mut next = entry.type_entry()?;
    for _ in 0..MAX_ALIASES {
        let kind = next.ok_or(Unknown::IncompleteType)?;
        next = match kind.tag() {
            dw::DW_TAG_typedef | dw::DW_TAG_const_type | dw::DW_TAG_volatile_type => {
                kind.type_entry()?
            }
            dw::DW_TAG_restrict_type | dw::DW_TAG_atomic_type => kind.type_entry()?,
            _ if kind.value(dw::DW_AT_signature).is_some() => kind.follow(dw::DW_AT_signature)?,
            _ => return Ok(kind),
        };
    }
    Err(Unknown::Damaged)
}
