//! Compares all of two ELF files but their debug sections.

use std::ops::Range;

use dwindle_elf::{ElfFile, Section};
use foldhash::{HashMap, HashSet};
use gimli::Endianity;
use object::elf;

use crate::intervals::Intervals;
use crate::{Difference, Input};

/// A real file has one that may move, and each could span the whole file.
const MAX_MOVED_SEGMENTS: usize = 64;
/// What ends a kernel module's signature, after a header whose last field is its length.
const SIGNATURE_END: &[u8] = b"~Module signature appended~\n";
const SIGNATURE_HEADER_SIZE: usize = 12;

pub fn compare(before: &Input, after: &Input) -> Vec<Difference> {
    let (old, new) = (Container(before), Container(after));
    if old.fixed_header() != new.fixed_header() {
        return vec![Difference::new("the ELF header changed")];
    }
    let mut changes = Vec::new();
    if !has_same_program_headers(old, new) {
        changes.push("the program headers changed".to_owned());
    }
    if let Some(range) = old.loaded().find(|it| old.bytes(it.clone()) != new.bytes(it.clone())) {
        changes.push(format!(
            "the bytes of the segment at {:#x}..{:#x} changed",
            range.start, range.end
        ));
    }
    let (old_payload, new_payload) = (old.payload(), new.payload());
    // No signature survives a rewrite, so whoever asked for one has chosen to go without.
    if new_payload != old_payload && new_payload != without_signature(old_payload) {
        changes.push("the bytes appended to the file changed".to_owned());
    }
    changes.extend(compare_sections(old, new));
    changes.into_iter().map(Difference::new).collect()
}

/// A segment that is never loaded, such as RISC-V's attributes, may follow its section.
fn has_same_program_headers(old: Container, new: Container) -> bool {
    let table = old.program_headers();
    let (Some(before), Some(after)) = (old.bytes(table.clone()), new.bytes(table.clone())) else {
        return old.bytes(table.clone()) == new.bytes(table);
    };
    let (size, word) = (old.header_half(1).max(1) as usize, old.word());
    let segments = old.file().segments().iter().zip(new.file().segments());
    let records = before.chunks(size).zip(after.chunks(size)).zip(segments);
    let mut moved = records.filter(|((before, after), _)| before != after).enumerate();
    moved.all(|(index, ((before, after), (from, to)))| {
        let range = |offset: u64| offset..offset.saturating_add(from.file_size);
        let is_held = |it: &Section| !it.is_allocated() && stored(it) == Some(range(from.offset));
        // `p_offset` is the second word.
        index < MAX_MOVED_SEGMENTS
            && before.get(..word) == after.get(..word)
            && before.get(2 * word..) == after.get(2 * word..)
            && from.kind != elf::PT_LOAD
            && old.file().sections().iter().any(is_held)
            && old.bytes(range(from.offset)) == new.bytes(range(to.offset))
    })
}

#[derive(Clone, Copy)]
struct Container<'a>(&'a Input<'a>);

impl<'a> Container<'a> {
    fn file(self) -> &'a ElfFile {
        self.0.elf
    }

    fn bytes(self, range: Range<u64>) -> Option<&'a [u8]> {
        self.file().bytes().get(range.start.try_into().ok()?..range.end.try_into().ok()?)
    }

    fn number(self, bytes: &[u8]) -> u64 {
        { self.0.sections.endian }.read_uint(bytes)
    }

    fn word(self) -> usize {
        if self.file().is_64() { 8 } else { 4 }
    }

    fn header(self) -> &'a [u8] {
        &self.file().bytes()[..40 + 3 * self.word()]
    }

    /// One of `e_entry`, `e_phoff` and `e_shoff`.
    fn header_word(self, index: usize) -> u64 {
        self.number(&self.header()[24 + index * self.word()..][..self.word()])
    }

    /// One of the 16-bit fields from `e_ehsize` on.
    fn header_half(self, index: usize) -> u64 {
        self.number(&self.header()[28 + 3 * self.word() + 2 * index..][..2])
    }

    /// The header without `e_shoff`, `e_shnum` and `e_shstrndx`.
    fn fixed_header(self) -> [&'a [u8]; 2] {
        let (header, word) = (self.header(), self.word());
        [&header[..24 + 2 * word], &header[24 + 3 * word..header.len() - 4]]
    }

    fn program_headers(self) -> Range<u64> {
        table(self.header_word(1), self.header_half(1), self.file().segments().len())
    }

    fn section_headers(self) -> Range<u64> {
        table(self.header_word(2), self.header_half(3), self.file().sections().len())
    }

    fn names_index(self) -> u64 {
        match (self.header_half(5), self.file().sections().first()) {
            (0xffff, Some(null)) => null.link.into(),
            (index, _) => index,
        }
    }

    /// A separate debug file keeps the program's segments but not their bytes. Those that lie over
    /// unloaded sections, or past the end, hold nothing. The headers are compared apart.
    fn loaded(self) -> impl Iterator<Item = Range<u64>> {
        let file = self.file();
        let unloaded = file.sections().iter().filter(|it| !it.is_allocated()).filter_map(stored);
        let unloaded: Intervals = unloaded
            .chain([self.section_headers(), file.bytes().len() as u64..u64::MAX])
            .map(|range| gimli::Range { begin: range.start, end: range.end })
            .collect();
        let header_end = self.header().len() as u64;
        let ranges = file.segments().iter().map(move |segment| gimli::Range {
            begin: segment.offset.max(header_end),
            end: segment.offset.saturating_add(segment.file_size),
        });
        let held: Intervals = ranges.filter(|&it| !unloaded.overlaps(it)).collect();
        let table = self.program_headers();
        let held = held
            .without(&[gimli::Range { begin: table.start, end: table.end }].into_iter().collect());
        held.iter().map(|range| range.begin..range.end).collect::<Vec<_>>().into_iter()
    }

    fn payload(self) -> &'a [u8] {
        let sections = self.file().sections().iter().filter_map(stored);
        let known =
            sections.chain(self.loaded()).chain([self.program_headers(), self.section_headers()]);
        let end = known.map(|range| range.end).max().unwrap_or(0).max(self.header().len() as u64);
        self.bytes(end..self.file().bytes().len() as u64).unwrap_or_default()
    }

    /// The names of the sections that go with debug info, such as `.gdb_index`.
    fn companions(self) -> HashSet<&'a str> {
        let names = self.0.sections.named.iter().map(|(name, _)| name.as_str());
        names.filter(|name| !name.starts_with(".debug_")).collect()
    }

    /// The debug section that a section of relocations applies to.
    fn relocated(self, section: &Section) -> Option<&'a Section> {
        let target = self.file().sections().get(section.info as usize);
        target.filter(|target| is_relocations(section) && target.is_debug())
    }
}

fn table(offset: u64, entry_size: u64, count: usize) -> Range<u64> {
    if count == 0 { 0..0 } else { offset..offset.saturating_add(entry_size * count as u64) }
}

fn stored(section: &Section) -> Option<Range<u64>> {
    (section.has_bytes() && section.size > 0).then(|| section.offset..section.offset + section.size)
}

fn is_relocations(section: &Section) -> bool {
    [elf::SHT_REL, elf::SHT_RELA, elf::SHT_CREL].contains(&section.kind)
}

fn without_signature(payload: &[u8]) -> &[u8] {
    let unsigned = || {
        let signed = payload.strip_suffix(SIGNATURE_END)?;
        let length = u32::from_be_bytes(*signed.last_chunk()?) as usize;
        signed.get(..signed.len().checked_sub(SIGNATURE_HEADER_SIZE + length)?)
    };
    unsigned().unwrap_or(payload)
}

/// The name, with `.zdebug_x` spelled `.debug_x`, in relocation sections too.
fn plain_name(section: &Section) -> String {
    section.name.replacen(".zdebug_", ".debug_", 1)
}

fn compare_sections(old: Container, new: Container) -> Vec<String> {
    let (old_sections, new_sections) = (old.file().sections(), new.file().sections());
    let is_rewritten = || old.0.sections.named != new.0.sections.named;
    let is_rewritten = old_sections.iter().any(|it| old.relocated(it).is_some()) && is_rewritten();
    if is_rewritten && old.file().file_type() == elf::ET_REL {
        return vec!["the debug sections of a relocatable file changed".into()];
    }
    // Sections of one name pair up in order.
    let mut unpaired: HashMap<String, Vec<usize>> = HashMap::default();
    for (index, section) in new_sections.iter().enumerate().rev() {
        unpaired.entry(plain_name(section)).or_default().push(index);
    }
    let pair = |section| unpaired.get_mut(&plain_name(section))?.pop();
    let new_indexes: Vec<_> = old_sections.iter().map(pair).collect();
    let [old_companions, new_companions] = [old, new].map(Container::companions);
    let is_debug = |section: &Section, companions: &HashSet<&str>| {
        section.is_debug() || companions.contains(section.name.as_str())
    };

    let ends = old.file().segments().iter().map(|it| it.offset.saturating_add(it.file_size));
    let segments_end = ends.max().unwrap_or(0);

    let mut changes = Vec::new();
    for (index, (section, new_index)) in old_sections.iter().zip(&new_indexes).enumerate().skip(1) {
        let counterpart = new_index.map(|index| &new_sections[index]);
        let target = old.relocated(section).filter(|_| is_rewritten).map(Section::plain_name);
        let change = match (counterpart, target) {
            _ if is_debug(section, &old_companions) => None,
            (None, Some(_)) => None,
            (Some(counterpart), Some(_)) if counterpart.size == 0 => None,
            (_, Some(target)) if old.0.sections.get(&target) != new.0.sections.get(&target) => {
                Some("still names offsets in the old section")
            }
            (None, None) => Some("is gone"),
            (Some(counterpart), _) => {
                // objcopy can add an allocated section that no segment holds.
                let is_mapped = section.is_allocated() && section.offset < segments_end;
                let new_indexes = &new_indexes;
                let pair = SectionPair { old, new, new_indexes, section, counterpart, is_mapped };
                let is_names = index as u64 == old.names_index();
                (!pair.same_header() || !pair.same_bytes(is_names)).then_some("changed")
            }
        };
        changes.extend(change.map(|change| format!("section {:?} {change}", section.name)));
    }
    let mut added: Vec<_> = unpaired.into_values().flatten().collect();
    added.sort_unstable();
    let added = added
        .into_iter()
        .map(|index| &new_sections[index])
        .filter(|it| !is_debug(it, &new_companions));
    changes.extend(added.map(|section| format!("section {:?} was added", section.name)));
    changes
}

struct SectionPair<'a> {
    old: Container<'a>,
    new: Container<'a>,
    new_indexes: &'a [Option<usize>],
    section: &'a Section,
    counterpart: &'a Section,
    is_mapped: bool,
}

impl SectionPair<'_> {
    fn same_index(&self, old: u64, new: u64) -> bool {
        self.new_indexes.get(old as usize).map_or(old == new, |&index| index == Some(new as usize))
    }

    fn same_header(&self) -> bool {
        let (old, new) = (self.section, self.counterpart);
        let fields = |it: &Section| (it.kind, it.flags, it.address, it.alignment, it.entry_size);
        let same_info = if is_relocations(old) || old.flags.0 & elf::SHF_INFO_LINK.0 != 0 {
            self.same_index(old.info.into(), new.info.into())
        } else {
            old.info == new.info
        };
        fields(old) == fields(new)
            && same_info
            && self.same_index(old.link.into(), new.link.into())
            && (old.has_bytes() || old.size == new.size)
            && (!self.is_mapped || stored(old) == stored(new))
    }

    /// The table of section names may grow, and section indexes follow their sections.
    fn same_bytes(&self, is_names: bool) -> bool {
        let old = self.old.file().raw_bytes(self.section);
        let new = self.new.file().raw_bytes(self.counterpart);
        let (stride, field, skipped) = match self.section.kind {
            elf::SHT_SYMTAB | elf::SHT_DYNSYM if self.old.file().is_64() => (24, 6..8, 0),
            elf::SHT_SYMTAB | elf::SHT_DYNSYM => (16, 14..16, 0),
            elf::SHT_SYMTAB_SHNDX => (4, 0..4, 0),
            elf::SHT_GROUP => (4, 0..4, 1),
            _ => return old == new || (is_names && new.starts_with(old)),
        };
        let same_record = |(number, (old, new)): (usize, (&[u8], &[u8]))| {
            if number < skipped || old.len() < stride {
                return old == new;
            }
            let [from, to] = [old, new].map(|record| self.old.number(&record[field.clone()]));
            let is_reserved = field.len() == 2 && from >= elf::SHN_LORESERVE.into();
            old[..field.start] == new[..field.start]
                && old[field.end..] == new[field.end..]
                && if is_reserved { from == to } else { self.same_index(from, to) }
        };
        old.len() == new.len()
            && old.chunks(stride).zip(new.chunks(stride)).enumerate().all(same_record)
    }
}
