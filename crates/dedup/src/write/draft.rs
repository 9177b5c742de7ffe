//! A unit's bytes before their offsets are known.
//!
//! Abbreviation codes and references within the unit are LEB128 numbers whose lengths depend on
//! each other. A draft leaves them out as *holes*, and fills them in once the lengths settle.
//! Everything else that is not yet known has a fixed width, and is written as zeros with a *fixup*.

use gimli::constants::*;
use hashbrown::HashMap;

use super::abbrev::{Abbreviation, Abbreviations};
use super::buffer::{OpenTable, uleb_size};
use super::{Buffer, EntryKey};
use crate::error::{Result, corrupt, unsupported};

/// A place in the unit, which can be named before it is reached.
pub type Label = u32;

/// A place in the draft: its bytes, and the holes before it.
#[derive(Clone, Copy)]
struct Mark {
    at: u32,
    holes: u32,
}

struct Hole {
    at: u32,
    /// A label, or the index of an abbreviation.
    subject: u32,
    is_code: bool,
}

#[derive(Clone, Copy)]
pub enum Target {
    /// The offset of a label within the unit.
    InUnit(Label),
    /// The same, as a padded LEB128 number.
    InUnitLeb(Label),
    /// The offset of a label within the section. In a finished unit, the label's offset in it.
    Near(Label),
    Far(EntryKey),
    /// The root of the unit with this ordinal.
    Root(u32),
    /// By its offset in the input, plus its program's origin.
    String(u64),
    /// The same three in the common file, from one of the files that link to it.
    CommonEntry(EntryKey),
    CommonRoot(u32),
    CommonString(u64),
    /// An offset into the unit's own lists.
    Locations(u32),
    Ranges(u32),
    Abbreviations,
    /// The table that lists a partial unit's files.
    Files,
}

#[derive(Clone, Copy)]
pub struct Fixup {
    pub at: u32,
    pub width: u8,
    pub target: Target,
}

/// Bytes, and the fields in them that are still to be filled in.
pub struct Fragment {
    pub buffer: Buffer,
    pub fixups: Vec<Fixup>,
}

impl Fragment {
    pub fn new(buffer: Buffer) -> Self {
        Fragment { buffer, fixups: Vec::new() }
    }

    #[inline]
    pub fn reserve(&mut self, width: u8, target: Target) {
        self.fixups.push(Fixup { at: self.buffer.len() as u32, width, target });
        self.buffer.uint(0, width);
    }

    #[inline]
    pub fn append(&mut self, other: &Fragment) {
        let shift = self.buffer.len() as u32;
        self.fixups
            .extend(other.fixups.iter().map(|fixup| Fixup { at: fixup.at + shift, ..*fixup }));
        self.buffer.extend(&other.buffer.bytes);
    }

    pub fn clear(&mut self) {
        self.buffer.bytes.clear();
        self.fixups.clear();
    }

    /// Fills in the fields that depend only on where the unit's labels are.
    pub fn settle(&mut self, offsets: &[u32]) -> Result<()> {
        for fixup in &mut self.fixups {
            let (at, offset) = (fixup.at as usize, |label: Label| offsets[label as usize]);
            match fixup.target {
                Target::InUnit(label) => {
                    self.buffer.patch(at, offset(label).into(), fixup.width)?
                }
                Target::InUnitLeb(label) => {
                    self.buffer.patch_uleb(at, offset(label).into(), fixup.width)?;
                }
                Target::Near(label) => fixup.target = Target::Near(offset(label)),
                _ => {}
            }
        }
        Ok(())
    }
}

pub struct Settled {
    pub body: Fragment,
    /// For each label.
    pub offsets: Vec<u32>,
    /// For each entry that has one.
    pub labels: HashMap<EntryKey, Label>,
}

/// Where a draft's labels are, once its holes have their widths.
pub struct Layout {
    offsets: Vec<u32>,
    /// References within the unit take two bytes each, and not one to five.
    has_short_references: bool,
    pub size: usize,
    /// What the size would be with short references.
    pub short_size: usize,
}

pub struct Draft {
    pub body: Fragment,
    table: OpenTable,
    holes: Vec<Hole>,
    marks: Vec<Option<Mark>>,
    labels: HashMap<EntryKey, Label>,
    /// The abbreviation of the newest entry, while it is unknown whether that has children.
    abbreviation: Abbreviation,
    /// The hole for that entry's code.
    undecided: Option<usize>,
}

impl Draft {
    pub fn new(mut buffer: Buffer, offset_size: u8) -> Self {
        Draft {
            abbreviation: Abbreviation::default(),
            table: buffer.open_table(offset_size),
            body: Fragment::new(buffer),
            holes: Vec::new(),
            marks: Vec::new(),
            labels: HashMap::new(),
            undecided: None,
        }
    }

    pub fn new_label(&mut self) -> Label {
        self.marks.push(None);
        self.marks.len() as Label - 1
    }

    #[inline]
    pub fn label(&mut self, key: EntryKey) -> Label {
        *self.labels.entry(key).or_insert_with(|| {
            self.marks.push(None);
            self.marks.len() as Label - 1
        })
    }

    /// Puts the label where the next byte goes.
    #[inline]
    pub fn place(&mut self, label: Label) {
        let mark = Mark { at: self.body.buffer.len() as u32, holes: self.holes.len() as u32 };
        self.marks[label as usize] = Some(mark);
    }

    /// No offset so far can exceed this.
    pub fn longest_offset(&self) -> u64 {
        (self.body.buffer.len() + 3 * self.holes.len()) as u64
    }

    #[inline]
    fn hole(&mut self, subject: u32, is_code: bool) {
        self.holes.push(Hole { at: self.body.buffer.len() as u32, subject, is_code });
    }

    /// Starts an entry, as a child of the innermost one that has not ended.
    #[inline]
    pub fn begin(&mut self, tag: DwTag, abbreviations: &mut Abbreviations) {
        self.decide(true, abbreviations);
        self.abbreviation.restart(tag);
        self.undecided = Some(self.holes.len());
        self.hole(0, true);
    }

    #[inline]
    pub fn end(&mut self, abbreviations: &mut Abbreviations) {
        if !self.decide(false, abbreviations) {
            self.body.buffer.u8(0);
        }
    }

    #[inline]
    fn decide(&mut self, has_children: bool, abbreviations: &mut Abbreviations) -> bool {
        let Some(hole) = self.undecided.take() else { return false };
        self.holes[hole].subject = abbreviations.note(&mut self.abbreviation, has_children);
        true
    }

    /// Declares an attribute of the newest entry, and gives the buffer for its value.
    #[inline]
    pub fn attribute(&mut self, name: DwAt, form: DwForm) -> &mut Buffer {
        self.abbreviation.attribute(name, form);
        &mut self.body.buffer
    }

    #[inline]
    pub fn implicit_const(&mut self, name: DwAt, value: i64) {
        self.abbreviation.implicit_const(name, value);
    }

    #[inline]
    pub fn reference(&mut self, name: DwAt, label: Label) {
        self.attribute(name, DW_FORM_ref_udata);
        self.hole(label, false);
    }

    #[inline]
    pub fn deferred(&mut self, name: DwAt, form: DwForm, width: u8, target: Target) {
        self.attribute(name, form);
        self.body.reserve(width, target);
    }

    pub fn finish(self, codes: &[u32], layout: Layout) -> Result<Settled> {
        let Layout { offsets, has_short_references, size, .. } = layout;
        let Fragment { buffer: draft, mut fixups } = self.body;
        let mut buffer = draft.sibling();
        let hole_bytes = size - draft.len();
        buffer.bytes.reserve(size + 16);
        let (mut copied, mut unmoved) = (0, fixups.iter_mut().peekable());
        for hole in &self.holes {
            let (at, shift) = (hole.at as usize, (buffer.len() - copied) as u32);
            while let Some(fixup) = unmoved.next_if(|fixup| fixup.at < hole.at) {
                fixup.at += shift;
            }
            copy_few(&mut buffer, &draft.bytes[copied..], at - copied);
            let value = (if hole.is_code { codes } else { &offsets })[hole.subject as usize];
            match has_short_references && !hole.is_code {
                true => buffer.uint(value.into(), 2),
                false => buffer.uleb(value.into()),
            }
            copied = at;
        }
        unmoved.for_each(|fixup| fixup.at += hole_bytes as u32);
        buffer.extend(&draft.bytes[copied..]);
        buffer.close_table(&self.table)?;
        let mut body = Fragment { buffer, fixups };
        body.settle(&offsets)?;
        Ok(Settled { body, offsets, labels: self.labels })
    }

    /// Widens holes until every number fits. Widths only grow, so this ends after a few rounds.
    pub fn lay_out(&self, codes: &[u32], has_short_references: bool) -> Result<Layout> {
        let drafted = self.body.buffer.len();
        if drafted + 5 * self.holes.len() > u32::MAX as usize {
            return Err(unsupported!("a unit would be larger than 4 GiB"));
        }
        let marks: Option<Vec<Mark>> = self.marks.iter().copied().collect();
        let marks = marks.ok_or_else(|| corrupt!("a reference leads to the middle of an entry"))?;
        let mut offsets: Vec<u32> = marks.iter().map(|mark| mark.at + mark.holes).collect();
        let mut before = vec![0; self.holes.len() + 1];
        loop {
            let (mut total, mut short_total) = (0, 0);
            for (hole, before) in self.holes.iter().zip(&mut before[1..]) {
                let values = if hole.is_code { codes } else { &offsets };
                let width = u32::from(uleb_size(values[hole.subject as usize].into()));
                let short_width = if hole.is_code { width } else { 2 };
                total += if has_short_references { short_width } else { width };
                short_total += short_width;
                *before = total;
            }
            let mut is_settled = true;
            for (offset, mark) in offsets.iter_mut().zip(&marks) {
                let moved = mark.at + before[mark.holes as usize];
                is_settled &= uleb_size(moved.into()) == uleb_size((*offset).into());
                *offset = moved;
            }
            if is_settled {
                let [size, short_size] = [total, short_total].map(|holes| drafted + holes as usize);
                return Ok(Layout { offsets, has_short_references, size, short_size });
            }
        }
    }
}

/// Appends `bytes[..length]`. Holes are a few bytes apart, and a copy of fixed size is quickest.
#[inline]
fn copy_few(buffer: &mut Buffer, bytes: &[u8], length: usize) {
    match bytes.first_chunk::<16>() {
        Some(chunk) if length <= chunk.len() => {
            let end = buffer.len() + length;
            buffer.extend(chunk);
            buffer.bytes.truncate(end);
        }
        _ => buffer.extend(&bytes[..length]),
    }
}
