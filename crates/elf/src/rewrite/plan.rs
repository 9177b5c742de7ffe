//! Decides which sections the new file has, and where the bytes of each come from.

use std::io;

use dwindle_codec::Level;
use object::elf;

use super::{Edit, Encoding, renumber};
use crate::compressed::{self, Compressed};
use crate::{ElfFile, Error, Result, Section};

/// Up to this size, a section is compressed once beforehand to see whether it gets smaller.
const TRIAL_SIZE: u64 = 16 << 10;

/// A section of the new file.
pub(super) struct Entry {
    /// Offset, size and compression still describe the old file.
    pub header: Section,
    pub content: Content,
}

pub(super) enum Content {
    /// The old bytes, exactly.
    Kept,
    /// The old contents, to be stored in the plan's encoding.
    Recoded(Option<Compressed>),
    New(Vec<u8>),
    Removed,
}

/// A rewrite that is ready to be written into a [`Draft`](crate::Draft).
pub struct Plan<'file> {
    pub(super) file: &'file ElfFile,
    pub(super) entries: Vec<Entry>,
    pub(super) names_index: usize,
    pub(super) encoding: Encoding,
    pub(super) keep_crc: bool,
    /// Whether the new file differs however its sections compress.
    pub(super) is_edited: bool,
}

impl ElfFile {
    /// Plans a rewrite. `None` means that it would change nothing.
    ///
    /// A kernel module's signature would no longer match, so the new file goes without.
    pub fn plan(&self, edit: Edit) -> Result<Option<Plan<'_>>> {
        if self.sections().is_empty() && edit.sections.is_empty() {
            return Ok(None);
        }
        let entries = self.sections().iter().map(|section| {
            Ok(Entry { header: section.clone(), content: self.recode(section, edit.encoding)? })
        });
        let mut plan = Plan {
            file: self,
            entries: entries.collect::<Result<_>>()?,
            names_index: self.names_index,
            encoding: edit.encoding,
            keep_crc: edit.keep_crc,
            is_edited: false,
        };
        self.check_layout()?;
        for (name, bytes) in edit.sections {
            plan.replace(&name, bytes)?;
        }
        plan.remove_stale_relocations();
        plan.assign_names()?;
        plan.is_edited = plan
            .entries
            .iter()
            .any(|entry| matches!(entry.content, Content::New(_) | Content::Removed));
        renumber::drop_removed_sections(&mut plan)?;
        Ok((plan.is_edited || plan.entries.iter().any(|entry| plan.may_change(entry)))
            .then_some(plan))
    }

    fn recode(&self, section: &Section, encoding: Encoding) -> Result<Content> {
        if !section.is_debug() {
            return Ok(Content::Kept);
        }
        let compressed = Compressed::parse(self, section)?;
        let is_right = match (compressed, encoding.of(section)) {
            (None, None) => true,
            (Some(old), Some((format, level))) => {
                old.format == format && section.has(elf::SHF_COMPRESSED) && level != Level::Best
            }
            _ => false,
        };
        Ok(if is_right { Content::Kept } else { Content::Recoded(compressed) })
    }
}

impl Plan<'_> {
    fn replace(&mut self, name: &str, bytes: Vec<u8>) -> Result<()> {
        let mut named = self.entries.iter_mut().filter(|entry| entry.header.plain_name() == name);
        let Some(Entry { header, content }) = named.next() else {
            if !bytes.is_empty() {
                self.entries.push(Entry { header: new_header(name), content: Content::New(bytes) });
            }
            return Ok(());
        };
        if named.next().is_some() || header.is_allocated() {
            return Err(Error::Unsupported(format!("{name} is loaded or occurs twice")));
        }
        if let Some(compressed) = Compressed::parse(self.file, header)? {
            header.alignment = compressed.alignment;
        }
        header.kind = if header.has_bytes() { header.kind } else { elf::SHT_PROGBITS };
        *content = if bytes.is_empty() { Content::Removed } else { Content::New(bytes) };
        Ok(())
    }

    /// `--emit-relocs` leaves relocations that name offsets in the old debug sections.
    fn remove_stale_relocations(&mut self) {
        let is_replaced =
            |entry: &Entry| matches!(entry.content, Content::New(_) | Content::Removed);
        let replaced: Vec<_> = self.entries.iter().map(is_replaced).collect();
        for Entry { header, content } in &mut self.entries {
            if header.is_relocations() && replaced.get(header.info as usize) == Some(&true) {
                *content = Content::Removed;
            }
        }
    }

    /// Names new sections, and renames `.zdebug_x` and its relocations. Names are only ever
    /// appended, because the symbol table may share the string table.
    fn assign_names(&mut self) -> Result<()> {
        let old_sections = self.file.sections();
        let mut added = Vec::new();
        let mut renamed = Vec::new();
        for (index, Entry { header, .. }) in self.entries.iter_mut().enumerate() {
            let is_old_style = (header.is_debug() || header.is_relocations())
                && [".zdebug_", ".rel.zdebug_", ".rela.zdebug_"]
                    .iter()
                    .any(|prefix| header.name.starts_with(prefix));
            if is_old_style || index >= old_sections.len() {
                header.name = header.name.replacen(".zdebug_", ".debug_", 1);
                renamed.push((index, added.len()));
                added.extend(header.name.bytes().chain([0]));
            }
        }
        if added.is_empty() {
            return Ok(());
        }
        let table = old_sections.get(self.names_index).filter(|table| {
            table.kind == elf::SHT_STRTAB && !table.is_allocated() && table.size < 1 << 31
        });
        let table =
            table.ok_or(Error::Unsupported("the section names cannot be extended".into()))?;
        let old_names = self.file.raw_bytes(table);
        for (index, offset) in renamed {
            self.entries[index].header.name_offset = (old_names.len() + offset) as u32;
        }
        self.entries[self.names_index].content = Content::New([old_names, &added].concat());
        Ok(())
    }

    /// Most compressed files keep a few tiny plain sections. Those alone must not cost a new file.
    fn may_change(&self, Entry { header, content }: &Entry) -> bool {
        match (content, self.encoding.of(header)) {
            (Content::Kept, _) => false,
            (Content::Recoded(None), Some((format, level))) if header.size <= TRIAL_SIZE => {
                let bytes = self.file.raw_bytes(header);
                let overhead = compressed::encode_header(self.file, format, 0, 0).len() as u64;
                let size = dwindle_codec::compress(bytes, format, level, &mut io::sink());
                !size.is_ok_and(|size| overhead + size >= header.size)
            }
            _ => true,
        }
    }
}

fn new_header(name: &str) -> Section {
    let is_strings = [".debug_str", ".debug_line_str"].contains(&name);
    let string_flags = elf::SHF_MERGE.0 | elf::SHF_STRINGS.0;
    Section {
        name: name.into(),
        kind: elf::SHT_PROGBITS,
        flags: elf::SectionFlags(if is_strings { string_flags } else { 0 }),
        // Sorts it after the old sections.
        offset: u64::MAX,
        alignment: if [".debug_names", ".gdb_index", ".gnu_debuglink"].contains(&name) {
            4
        } else {
            1
        },
        entry_size: is_strings.into(),
        ..Section::default()
    }
}
