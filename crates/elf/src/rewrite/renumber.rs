//! Takes removed sections out of the section table, and updates every section index in the file.
//!
//! A section stays behind, empty, when taking it out would do harm: when a symbol, a group or
//! another header names it, or when an allocated section follows it, whose index the loaded
//! `.dynsym` may hold.

use object::elf;

use super::plan::{Content, Entry, Plan};
use crate::{ElfFile, Result, Section};

pub(super) fn drop_removed_sections(plan: &mut Plan) -> Result<()> {
    let is_removed = |entry: &Entry| matches!(entry.content, Content::Removed);
    let mut stays: Vec<_> = plan.entries.iter().map(|entry| !is_removed(entry)).collect();
    if !stays.contains(&false) {
        return Ok(());
    }
    let last_allocated = plan.entries.iter().rposition(|entry| entry.header.is_allocated());
    stays[..=last_allocated.unwrap_or(0)].fill(true);
    for entry in plan.entries.iter_mut().filter(|entry| !is_removed(entry)) {
        // A static program's loaded relocations name the symbol table, but use no symbol.
        if entry.header.is_allocated() && stays.get(entry.header.link as usize) == Some(&false) {
            entry.header.link = 0;
        }
        map_indexes(plan.file, entry, |index| {
            if let Some(stays) = stays.get_mut(index as usize) {
                *stays = true;
            }
            index
        })?;
    }

    let mut next = 0;
    let new_indexes: Vec<u32> = stays
        .iter()
        .map(|&stays| {
            next += u32::from(stays);
            next - 1
        })
        .collect();
    let mut stays = stays.into_iter();
    plan.entries.retain(|_| stays.next() == Some(true));
    plan.names_index = new_indexes[plan.names_index] as usize;
    for entry in &mut plan.entries {
        if is_removed(entry) {
            // gdb looks for no separate debug file while an empty `.debug_info` has contents.
            if entry.header.is_debug() {
                entry.header.kind = elf::SHT_NOBITS;
            }
            entry.content = Content::New(Vec::new());
        }
        map_indexes(plan.file, entry, |index| *new_indexes.get(index as usize).unwrap_or(&index))?;
    }
    Ok(())
}

/// Passes every section index in an entry's header and contents through `map`.
fn map_indexes(file: &ElfFile, entry: &mut Entry, mut map: impl FnMut(u32) -> u32) -> Result<()> {
    let Entry { header, content } = entry;
    if header.kind == elf::SHT_NULL {
        return Ok(());
    }
    header.link = map(header.link);
    if header.is_relocations() || header.has(elf::SHF_INFO_LINK) {
        header.info = map(header.info);
    }
    let Some(IndexFields { first, stride, width }) = IndexFields::of(file, header) else {
        return Ok(());
    };
    let mut bytes = file.section_bytes(header)?.into_owned();
    let mut changed = false;
    for record in bytes.chunks_exact_mut(stride).skip(first / stride) {
        let field = &mut record[first % stride..][..width];
        let old = file.read_number(field) as u32;
        let is_reserved = width == 2 && old >= elf::SHN_LORESERVE.into();
        let new = if is_reserved { old } else { map(old) };
        file.write_number(field, new.into());
        changed |= new != old;
    }
    if changed {
        *content = Content::New(bytes);
    }
    Ok(())
}

/// Where a section's contents hold section indexes.
struct IndexFields {
    first: usize,
    stride: usize,
    width: usize,
}

impl IndexFields {
    fn of(file: &ElfFile, section: &Section) -> Option<Self> {
        match section.kind {
            _ if section.is_allocated() => None,
            elf::SHT_SYMTAB if file.is_64() => Some(Self { first: 6, stride: 24, width: 2 }),
            elf::SHT_SYMTAB => Some(Self { first: 14, stride: 16, width: 2 }),
            elf::SHT_SYMTAB_SHNDX => Some(Self { first: 0, stride: 4, width: 4 }),
            elf::SHT_GROUP => Some(Self { first: 4, stride: 4, width: 4 }),
            _ => None,
        }
    }
}
