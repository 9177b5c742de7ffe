//! Opens a program, and finds its debug info and symbols.

use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use dwindle_dwarf::read::{DebugFile, Lookup, Memo};
use dwindle_elf::{ElfFile, Found, NotFound, Search};
use object::elf;

use crate::FileError;
use crate::code::Functions;
use crate::symbols::{Symbol, Symbols};

const LARGE_FILE: usize = 1 << 20;

/// Answers questions about one executable, library, object or debug file, from any number of threads.
///
/// Addresses are those of the file, not those of a process that has loaded it somewhere.
pub struct Symbolizer {
    path: PathBuf,
    program: Arc<ElfFile>,
    pub(crate) debug: Result<DebugFile, NotFound>,
    pub(crate) symbols: Symbols,
    /// What a stripped program still has. `None` if it is not stripped.
    exported: Option<Symbols>,
    code_sections: Vec<Range<u64>>,
    /// By the offset of their unit.
    pub(crate) functions: Memo<u64, Functions>,
    /// The unit and the entry of the variable that starts at an address.
    pub(crate) variables: Lookup<(u64, u64)>,
}

impl Symbolizer {
    pub fn open(path: &Path, search: Arc<Search>) -> Result<Self, FileError> {
        let rooted = search.in_sysroot(path);
        let path = if rooted != path && rooted.exists() { &rooted } else { path };
        Ok(Self::new(path, ElfFile::open(path)?.into(), search))
    }

    pub fn with_build_id(id: &[u8], search: Arc<Search>) -> Result<Self, NotFound> {
        let Found { path, file } = search.by_build_id(id)?;
        Ok(Self::new(&path, file.into(), search))
    }

    /// For a program that is open already. Files that belong to it are looked for around `path`.
    pub fn new(path: &Path, program: Arc<ElfFile>, search: Arc<Search>) -> Self {
        let debug = search.debug_file(path, &program).map(|separate| match separate {
            Some(found) => DebugFile::new(&found.path, found.file.into(), path, search.clone()),
            None => DebugFile::new(path, program.clone(), path, search.clone()),
        });
        let described = debug.as_ref().map_or(&program, DebugFile::elf);
        let code = described.sections().iter().zip(described.section_addresses());
        let code = code.filter(|(section, _)| section.is_executable() && section.size > 0);
        let mut code_sections: Vec<_> =
            code.map(|(section, start)| start..start.saturating_add(section.size)).collect();
        code_sections.sort_by_key(|section| section.start);
        let symbols = Symbols::new(described, &program);
        // Reading the headers may have mapped megabytes around them.
        for file in [described, &program].into_iter().filter(|file| file.bytes().len() > LARGE_FILE)
        {
            file.release_pages();
        }
        Self {
            path: path.into(),
            symbols,
            exported: Symbols::left_by_strip(&program),
            code_sections,
            program,
            debug,
            functions: Memo::default(),
            variables: Lookup::default(),
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn program(&self) -> &Arc<ElfFile> {
        &self.program
    }

    /// The debug info, or where we looked for it in vain. Without it, answers come from symbols.
    pub fn debug_file(&self) -> Result<&DebugFile, &NotFound> {
        self.debug.as_ref()
    }

    /// The symbol that covers an address.
    pub fn symbol(&self, address: u64) -> Option<Symbol<'_>> {
        self.symbols.before(address).filter(|symbol| symbol.covers(address))
    }

    /// Whether the program itself has no full symbol table.
    pub fn is_stripped(&self) -> bool {
        self.exported.is_some()
    }

    /// The dynamic symbol of a stripped program that covers an address.
    pub fn exported_symbol(&self, address: u64) -> Option<Symbol<'_>> {
        self.exported.as_ref()?.before(address).filter(|symbol| symbol.covers(address))
    }

    /// All symbols of code and data, by address.
    pub fn symbols(&self) -> impl Iterator<Item = Symbol<'_>> {
        self.symbols.all()
    }

    /// The symbols that have this name, mangled or plain.
    pub fn symbols_named(&self, name: &[u8]) -> Vec<Symbol<'_>> {
        self.symbols.named(name)
    }

    /// The addresses of a section. In an object file, this is the way to all sections but the first.
    pub fn section(&self, name: &str) -> Option<Range<u64>> {
        let file = self.debug.as_ref().map_or(&self.program, DebugFile::elf);
        let mut sections = file.sections().iter().zip(file.section_addresses());
        let (section, start) = sections.find(|(section, _)| section.name == name)?;
        Some(start..start.saturating_add(section.size))
    }

    /// An AArch64 pointer may carry a tag in its top byte, which is no part of the address.
    pub fn without_tag(&self, address: u64) -> u64 {
        let has_tags = self.program.machine() == elf::EM_AARCH64;
        if has_tags { ((address << 8) as i64 >> 8) as u64 } else { address }
    }

    /// Keeps what was learnt about compressed files for the next run, if the search has a cache.
    pub fn save_to_cache(&self) -> io::Result<()> {
        self.debug.as_ref().map_or(Ok(()), DebugFile::save_to_cache)
    }

    /// Whether an address lies in a section of code.
    pub fn is_code(&self, address: u64) -> bool {
        let before = self.code_sections.partition_point(|section| section.start <= address);
        self.code_sections[..before].iter().rev().take(4).any(|section| section.contains(&address))
    }
}
