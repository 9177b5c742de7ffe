//! One file's debug info, and all that has been decoded of it.

use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use dwindle_elf::{ElfFile, Found, Search};
use gimli::RunTimeEndian;

use super::addresses::Addresses;
use super::directory::Directory;
use super::{Encoding, Error, LazySection, Memo, Result, SectionId, abbrev, line};

const SECTIONS: [SectionId; 16] = [
    SectionId::DebugInfo,
    SectionId::DebugStr,
    SectionId::DebugAddr,
    SectionId::DebugStrOffsets,
    SectionId::DebugRngLists,
    SectionId::DebugRanges,
    SectionId::DebugLine,
    SectionId::DebugLineStr,
    SectionId::DebugAbbrev,
    SectionId::DebugAranges,
    SectionId::DebugLocLists,
    SectionId::DebugLoc,
    SectionId::DebugTypes,
    SectionId::DebugFrame,
    SectionId::DebugCuIndex,
    SectionId::DebugTuIndex,
];

/// The place in `SECTIONS` of each section ID. That of any other section is one past its end.
const PLACES: [u8; 64] = {
    let (mut places, mut place) = ([SECTIONS.len() as u8; 64], 0);
    while place < SECTIONS.len() {
        places[SECTIONS[place] as usize] = place as u8;
        place += 1;
    }
    places
};

pub struct DebugFile {
    path: PathBuf,
    /// The program that it describes. A package of split units is named after that.
    pub(super) program: PathBuf,
    elf: Arc<ElfFile>,
    pub(super) search: Arc<Search>,
    sections: [Arc<LazySection>; SECTIONS.len() + 1],
    /// From the first byte of code to the last.
    code: Range<u64>,
    abbreviations: Memo<(u64, Encoding), Result<Arc<abbrev::Table>>>,
    pub(super) line_tables: Memo<u64, Result<line::Table>>,
    pub(super) directory: Directory,
    pub(super) addresses: Addresses,
    supplement: OnceLock<Result<Box<DebugFile>>>,
    /// The `.dwp` file.
    pub(super) package: OnceLock<Result<Arc<DebugFile>, dwindle_elf::NotFound>>,
}

impl DebugFile {
    /// The debug info that `elf`, found at `path`, holds for `program`. Nothing is read yet.
    pub fn new(path: &Path, elf: Arc<ElfFile>, program: &Path, search: Arc<Search>) -> Self {
        let code = elf.sections().iter().zip(elf.section_addresses());
        let code = code.filter(|(section, _)| section.is_executable() && section.size > 0);
        let code = code.map(|(section, start)| start..start.saturating_add(section.size));
        let code = code.reduce(|one, other| one.start.min(other.start)..one.end.max(other.end));
        let section = |place: usize| {
            let name = SECTIONS.get(place).map_or("no section", |id| id.name());
            Arc::new(LazySection::new(&elf, name, search.cache.as_ref()))
        };
        Self {
            path: path.into(),
            program: program.into(),
            sections: std::array::from_fn(section),
            code: code.unwrap_or(1..u64::MAX - 1),
            elf,
            search,
            abbreviations: Memo::default(),
            line_tables: Memo::default(),
            directory: Directory::default(),
            addresses: Addresses::default(),
            supplement: OnceLock::new(),
            package: OnceLock::new(),
        }
    }

    fn linked(&self, found: Found) -> Self {
        let file = Self::new(&found.path, found.file.into(), &self.program, self.search.clone());
        Self { code: self.code.clone(), ..file }
    }

    /// A `.dwo` or `.dwp` file of this one. Addresses and line tables stay here.
    pub(super) fn split_file(&self, found: Found) -> Self {
        let mut file = self.linked(found);
        for (id, section) in SECTIONS.into_iter().zip(&mut file.sections) {
            *section = match id.dwo_name() {
                Some(name) if id != SectionId::DebugLine => {
                    LazySection::new(&file.elf, name, self.search.cache.as_ref()).into()
                }
                _ => self.sections[usize::from(PLACES[id as usize])].clone(),
            };
        }
        file
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn elf(&self) -> &Arc<ElfFile> {
        &self.elf
    }

    pub fn endian(&self) -> RunTimeEndian {
        if self.elf.is_little_endian() { RunTimeEndian::Little } else { RunTimeEndian::Big }
    }

    /// A section that the file lacks is empty.
    #[inline]
    pub fn section(&self, id: SectionId) -> &LazySection {
        &self.sections[usize::from(PLACES[id as usize])]
    }

    /// Whether a range holds code. For what they discard, linkers write 0, a small offset or all ones.
    #[inline]
    pub fn is_live(&self, range: &Range<u64>) -> bool {
        range.start < range.end && self.code.contains(&range.start)
    }

    /// The common file that this one points into.
    pub fn supplement(&self) -> Result<&DebugFile> {
        let open = || Ok(self.linked(self.search.supplement(&self.path, &self.elf)?).into());
        self.supplement.get_or_init(open).as_deref().map_err(Error::clone)
    }

    pub(super) fn abbreviations(
        &self,
        offset: u64,
        encoding: Encoding,
    ) -> Result<Arc<abbrev::Table>> {
        let parse = || abbrev::Table::parse(self.section(SectionId::DebugAbbrev), offset, encoding);
        self.abbreviations.get((offset, encoding), || parse().map(Arc::new)).clone()
    }

    /// Puts what was learnt about compressed sections in the cache, for the next run.
    pub fn save_to_cache(&self) -> io::Result<()> {
        self.sections.iter().try_for_each(|section| section.save_checkpoints())?;
        if let Some(Ok(supplement)) = self.supplement.get() {
            supplement.save_to_cache()?;
        }
        if let Some(Ok(package)) = self.package.get() {
            package.save_to_cache()?;
        }
        Ok(())
    }
}
