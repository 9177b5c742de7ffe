//! Split DWARF: finds the unit that a skeleton stands for, in a package or in its own `.dwo` file.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use dwindle_elf::{ElfFile, Found, NotFound};
use gimli::{DebugCuIndex, DebugTuIndex, IndexSectionId, constants as dw};

use super::header::Header;
use super::unit::{Bases, UnitData};
use super::{DebugFile, Error, Result, SectionId, Unit};

pub(super) struct Split {
    file: Arc<DebugFile>,
    data: UnitData,
}

/// Where the parts of one unit start in each section. In a `.dwo` file, all start at 0.
#[derive(Clone, Copy, Default)]
struct Parts {
    abbreviations: u64,
    strings: u64,
    ranges: u64,
    locations: u64,
}

impl<'d> Unit<'d> {
    /// The unit that holds this one's entries: itself, unless it is a skeleton.
    pub fn full(self) -> Result<Unit<'d>> {
        let split =
            self.data.split.get_or_init(|| self.load_split()).as_ref().map_err(Error::clone)?;
        Ok(split.as_ref().map_or(self, |split| Unit { file: &split.file, data: &split.data }))
    }

    fn split_id(self) -> Result<Option<u64>> {
        Ok(self.data.header.id.or(self.root()?.constant(dw::DW_AT_GNU_dwo_id)))
    }

    fn load_split(self) -> Result<Option<Box<Split>>> {
        let root = self.root()?;
        let name = root.text(dw::DW_AT_dwo_name)?.or(root.text(dw::DW_AT_GNU_dwo_name)?);
        let (Some(name), Some(id), false) = (name, self.split_id()?, self.data.bases.is_split)
        else {
            return Ok(None);
        };
        let name = Path::new(OsStr::from_bytes(name));
        let mut attempts = NotFound::new(format!("split debug file {}", name.display()));
        match self.file.package.get_or_init(|| self.file.find_package()) {
            Ok(file) => match file.packaged_unit(SectionId::DebugCuIndex, id)? {
                Some((header, parts)) => return self.adopt(file.clone(), header, parts).map(Some),
                None => attempts.note(file.path(), "it lacks this unit"),
            },
            Err(tried) => attempts.places.clone_from(&tried.places),
        }
        for path in self.dwo_paths(name, root.text(dw::DW_AT_comp_dir)?) {
            let Some(found) = attempts.try_paths([path.clone()], &is_split_file) else { continue };
            let file = Arc::new(self.file.split_file(found));
            for header in file.headers(SectionId::DebugInfo).filter(|it| !it.holds_a_type()) {
                let split = self.adopt(file.clone(), header, Parts::default())?;
                if (Unit { file: &split.file, data: &split.data }).split_id()? == Some(id) {
                    return Ok(Some(split));
                }
            }
            attempts.note(&path, "it is from another build");
        }
        Err(attempts.into())
    }

    fn dwo_paths(self, name: &Path, directory: Option<&[u8]>) -> Vec<PathBuf> {
        let (search, program) = (&self.file.search, &self.file.program);
        let recorded = Path::new(OsStr::from_bytes(directory.unwrap_or_default())).join(name);
        let mut paths = vec![search.in_sysroot(&recorded), recorded.clone()];
        paths.extend(
            program.parent().into_iter().flat_map(|it| [it.join(&recorded), it.join(name)]),
        );
        paths.extend(search.by_file_name(program, name));
        paths
    }

    fn adopt(self, file: Arc<DebugFile>, header: Header, parts: Parts) -> Result<Box<Split>> {
        let mut data = self.split_data(&file, header, parts)?;
        if header.encoding.version < 5 {
            let base = self.root()?.value(dw::DW_AT_GNU_ranges_base);
            data.bases.range_shift = base.and_then(|base| base.offset()).unwrap_or(0);
        }
        // File numbers in the split unit count in the skeleton's line table.
        data.line_table = self.data.line_table;
        Ok(Split { file, data }.into())
    }

    fn split_data(self, file: &DebugFile, mut header: Header, parts: Parts) -> Result<UnitData> {
        header.abbreviations = header.abbreviations.saturating_add(parts.abbreviations);
        // Each of DWARF 5's tables follows a header, which split units do not count.
        let length_size = if header.encoding.offset_size == 4 { 4 } else { 12 };
        let after = |size: u64| if header.encoding.version >= 5 { length_size + size } else { 0 };
        let bases = Bases {
            strings: parts.strings + after(4),
            range_lists: parts.ranges + after(8),
            location_lists: parts.locations + after(8),
            range_shift: parts.ranges,
            location_shift: parts.locations,
            is_split: true,
            ..self.data.bases
        };
        UnitData::new(file, header, bases)
    }

    /// A type unit in the file of this split unit.
    pub(super) fn split_type_unit(self, signature: u64) -> Result<Option<Unit<'d>>> {
        let file = self.file;
        let found = if file.section(SectionId::DebugCuIndex).size()? > 0 {
            file.packaged_unit(SectionId::DebugTuIndex, signature)?
        } else {
            file.type_header(signature).map(|header| (header, Parts::default()))
        };
        let Some((header, parts)) = found else { return Ok(None) };
        let parse = || Ok(UnitData { line_table: None, ..self.split_data(file, header, parts)? });
        let data = file.directory.units.get((header.section, header.start), parse);
        Ok(Some(Unit { file, data: data.as_ref().map_err(Error::clone)? }))
    }
}

fn is_split_file(file: &ElfFile) -> Result<(), String> {
    file.section(".debug_info.dwo").map(drop).ok_or_else(|| "it holds no split units".into())
}

impl DebugFile {
    fn find_package(&self) -> Result<Arc<DebugFile>, NotFound> {
        let mut paths = Vec::from_iter(self.search.package.clone());
        for owner in [&*self.program, self.path()] {
            paths.extend(self.search.by_file_name(owner, &owner.with_added_extension("dwp")));
        }
        let mut attempts = NotFound::new("package");
        let found: Found = attempts.try_paths(paths, &is_split_file).ok_or(attempts)?;
        Ok(self.split_file(found).into())
    }

    fn packaged_unit(&self, index: SectionId, id: u64) -> Result<Option<(Header, Parts)>> {
        let section = self.section(index);
        let bytes = section.bytes(0..section.size()?)?;
        let endian = self.endian();
        let damaged = |_| section.damaged(0, "it is no index of a package");
        let table = match index {
            SectionId::DebugCuIndex => DebugCuIndex::new(bytes, endian).index(),
            _ => DebugTuIndex::new(bytes, endian).index(),
        };
        let table = table.map_err(damaged)?;
        let Some(row) = table.find(id) else { return Ok(None) };
        let (mut home, mut parts) = ((SectionId::DebugInfo, 0), Parts::default());
        for part in table.sections(row).map_err(damaged)? {
            let offset = part.offset.into();
            match part.section {
                IndexSectionId::DebugInfo => home = (SectionId::DebugInfo, offset),
                IndexSectionId::DebugTypes if part.size > 0 => {
                    home = (SectionId::DebugTypes, offset)
                }
                IndexSectionId::DebugAbbrev => parts.abbreviations = offset,
                IndexSectionId::DebugStrOffsets => parts.strings = offset,
                IndexSectionId::DebugRngLists => parts.ranges = offset,
                IndexSectionId::DebugLoc | IndexSectionId::DebugLocLists => {
                    parts.locations = offset
                }
                _ => {}
            }
        }
        Ok(Some((Header::parse(self.section(home.0), home.0, home.1)?, parts)))
    }
}
