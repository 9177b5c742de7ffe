//! Lays out the new file and streams it: the fixed part, the sections, their table, the payload.

use std::io::Write;
use std::mem;

use crc32fast::Hasher;
use dwindle_codec::decompress_in_turn;
use object::elf;

use super::headers::{SectionTable, SegmentField, encoder};
use super::plan::{Content, Entry, Plan};
use super::store::Store;
use super::{Output, Written};
use crate::{ElfFile, Error, Result, Section, crc};

impl Plan<'_> {
    pub(crate) fn write(mut self, output: &mut Output) -> Result<Written> {
        let file = self.file;
        output.pad_to(head_size(file))?;
        if self.keep_crc {
            output.start_crc();
        }
        let mut old_crc = None;
        let (sections, changed) = rayon::in_place_scope(|scope| {
            if self.keep_crc {
                scope.spawn(|_| old_crc = Some(crc::of_range(&file.source, 0..file.source.len())));
            }
            self.write_body(output)
        })?;
        let old_crc = old_crc.transpose()?.map(Hasher::finalize);
        self.write_table_and_payload(&sections, old_crc, output)?;
        if !file.is_64() && output.position() > u32::MAX.into() {
            return Err(Error::too_large_for_32_bits());
        }
        Ok(Written {
            changed: changed || self.is_edited,
            file_size: output.position(),
            debug_size: sections.iter().filter(|new| new.is_debug()).map(|new| new.size).sum(),
        })
    }

    /// Writes the fixed part, and then the sections that may move, in their old order. Returns all
    /// headers by index, and whether any section is now stored in another way.
    fn write_body(&mut self, output: &mut Output) -> Result<(Vec<Section>, bool)> {
        let (file, encoding) = (self.file, self.encoding);
        let mut entries: Vec<_> = mem::take(&mut self.entries).into_iter().enumerate().collect();
        entries.sort_by_key(|(_, entry)| entry.header.offset);
        let streams = entries.iter().filter_map(|(_, entry)| match entry.content {
            Content::Recoded(Some(old)) if encoding.of(&entry.header).is_none() => {
                Some(old.stream(file, &entry.header))
            }
            _ => None,
        });
        decompress_in_turn(&streams.collect::<Vec<_>>(), |streams| {
            output.copy(&file.source, head_size(file)..file.fixed_end())?;
            self.write_sections(entries, Store { file, encoding, output, streams, changed: false })
        })
    }

    fn write_sections(
        &self,
        entries: Vec<(usize, Entry)>,
        mut store: Store,
    ) -> Result<(Vec<Section>, bool)> {
        let fixed_end = self.file.fixed_end();
        let has_segments = !self.file.segments().is_empty();
        let mut sections = vec![Section::default(); entries.len()];
        for (index, entry) in entries {
            let old = &entry.header;
            let is_fixed = match old.kind {
                elf::SHT_NULL => true,
                elf::SHT_NOBITS => has_segments && old.is_allocated(),
                _ => old.offset.saturating_add(old.size) <= fixed_end,
            };
            sections[index] = match entry.content {
                Content::Kept if is_fixed => entry.header,
                _ => store.section(entry)?,
            };
        }
        Ok((sections, store.changed))
    }

    fn write_table_and_payload(
        &self,
        sections: &[Section],
        old_crc: Option<u32>,
        output: &mut Output,
    ) -> Result<()> {
        let file = self.file;
        let table = self.table(sections).encode();
        let payload = file.payload_without_signature();
        let mut table_offset = output.position().next_multiple_of(file.word_size());
        let mut padding = None;
        if let Some((body, target)) = output.take_crc().zip(old_crc) {
            let tail =
                crc::join([&crc::of_bytes(&table), &crc::of_range(&file.source, payload.clone())?]);
            let head = |table_offset: u64, zeros_end: u64| -> Hasher {
                let header = self.encode_head(table_offset, sections);
                let zeros = vec![0; (zeros_end - output.position()) as usize];
                crc::join([&crc::of_bytes(&header), &body, &crc::of_bytes(&zeros)])
            };
            // Undoing a rewrite often gives back the very same file, which needs no padding.
            if crc::join([&head(table_offset, table_offset), &tail]).finalize() != target {
                table_offset = (output.position() + 4).next_multiple_of(file.word_size());
                padding =
                    Some(crc::solve_padding(&head(table_offset, table_offset - 4), &tail, target));
            }
        }
        let padding = padding.as_ref().map_or(&[][..], |padding| padding);
        output.pad_to(table_offset - padding.len() as u64)?;
        output.write_all(padding)?;
        output.write_all(&table)?;
        output.copy(&file.source, payload)?;
        Ok(output.patch(0, &self.encode_head(table_offset, sections))?)
    }

    /// The start of the old file, with `e_shoff`, `e_shnum`, `e_shstrndx` and the `p_offset` of
    /// the attributes segment brought up to date.
    fn encode_head(&self, table_offset: u64, sections: &[Section]) -> Vec<u8> {
        let file = self.file;
        let mut head = file.bytes()[..head_size(file) as usize].to_vec();
        self.table(sections).enter(table_offset, &mut head);
        let attributes = sections.iter().find(|section| section.is_riscv_attributes());
        if let Some((index, attributes)) = file.attributes_segment().zip(attributes) {
            file.write_number(SegmentField::Offset.of(file, index, &mut head), attributes.offset);
        }
        head
    }

    fn table<'a>(&'a self, sections: &'a [Section]) -> SectionTable<'a> {
        SectionTable { file: self.file, sections, names_index: self.names_index }
    }
}

/// How much of the start of the file is written last, when the new layout is known.
fn head_size(file: &ElfFile) -> u64 {
    match file.attributes_segment() {
        Some(_) => file.headers_end,
        None => encoder(file).file_header_size(),
    }
}
