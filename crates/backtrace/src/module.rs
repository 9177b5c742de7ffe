//! A program or library of the process, and the file on this machine that proves to be the same.

use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use dwindle_elf::{ElfFile, NotFound, Segment, hex};
use dwindle_symbolize::{Search, Symbolizer};
use object::elf;

use crate::headers::{FIRST_PAGE, Identity, has_flag, loaded, section_table};
use crate::snapshot::{MappedFile, Snapshot, VDSO};
use crate::unwind::Tables;
use crate::{Error, Image, Result};

const MAX_VDSO_SIZE: u64 = 1 << 20;
const MAX_IMAGE_SIZE: u64 = 1 << 30;
/// Padding and writable data between the constant parts of a file.
const MAX_IMAGE_GAPS: u64 = 64 << 20;
const IMAGE_STEP: u64 = 1 << 20;

pub struct Module {
    pub image: Arc<Image>,
    segments: Vec<Segment>,
    /// `None` if no file can be trusted.
    pub program: Option<Program>,
    /// Why there is no file, or why it could not be checked.
    pub doubt: Option<String>,
    is_main: bool,
    /// Whether `program` is only a debug file, without the code.
    is_hollow: bool,
}

pub struct Program {
    path: PathBuf,
    pub elf: Arc<ElfFile>,
    pub tables: Tables,
    search: Arc<Search>,
    symbolizer: OnceLock<Symbolizer>,
}

impl Program {
    pub fn symbolizer(&self) -> &Symbolizer {
        let open = || Symbolizer::new(&self.path, self.elf.clone(), self.search.clone());
        self.symbolizer.get_or_init(open)
    }

    /// The address of the one function that has a name.
    pub fn function_named(&self, name: &[u8]) -> Option<u64> {
        let mut found: Vec<_> =
            self.symbolizer().symbols_named(name).iter().map(|it| it.address).collect();
        // In the full table, the name of a versioned symbol ends in its version.
        if let (true, Some(table)) = (found.is_empty(), self.elf.symbol_table(elf::SHT_DYNSYM)) {
            let listed = self.elf.for_each_symbol(table, |it| {
                let is_code = it.kind == elf::STT_FUNC && it.section.is_some();
                found.extend(
                    (is_code && self.elf.symbol_name(table, it.name) == name).then_some(it.value),
                );
            });
            listed.ok()?;
        }
        found.first().copied().filter(|&first| found.iter().all(|&it| it == first))
    }

    pub fn opened_symbolizer(&self) -> Option<&Symbolizer> {
        self.symbolizer.get()
    }
}

pub fn open_executable(path: &Path) -> Result<ElfFile> {
    ElfFile::open(path).map_err(|cause| Error::Executable { path: path.into(), cause })
}

impl Module {
    /// `executable` is the user's word on where the main program is.
    pub fn open(
        snapshot: &Snapshot,
        mapped: &MappedFile,
        executable: Option<&Path>,
        search: &Arc<Search>,
    ) -> Self {
        let mut starts = snapshot.files.iter().filter(|file| {
            file.offset == 0 && file.inode == mapped.inode && file.path == mapped.path
        });
        let identify = |at| Some((at, Identity::parse(&snapshot.memory.bytes(at, FIRST_PAGE)?)?));
        let (start, identity) = starts.find_map(|it| identify(it.range.start)).unzip();
        let is_main = snapshot.executable.as_ref() == Some(&mapped.path);
        let executable = executable.filter(|_| is_main);
        let path =
            executable.map_or_else(|| search.in_sysroot(undeleted(&mapped.path)), Into::into);
        let found = if mapped.path.as_os_str() == VDSO {
            vdso(snapshot, mapped).ok_or_else(|| "it is missing from the core".to_string())
        } else {
            let mut paths = vec![path.clone()];
            if let (Some(folder), None) = (&snapshot.proc_folder, executable) {
                // These lead to the very file that is mapped, even if it has been deleted.
                let link = format!("map_files/{:x}-{:x}", mapped.range.start, mapped.range.end);
                paths.insert(0, folder.join(if is_main { "exe" } else { &link }));
                paths.push(mapped.path.clone());
                // Without an identity, no other file can prove to be the same.
                paths.truncate(if identity.is_some() { usize::MAX } else { 1 });
            }
            // A mapping may be of a device, and merely opening one can act on it.
            paths.retain(|path| path.is_file());
            find(paths, identity.as_ref(), executable.is_some())
        };
        let own_id = identity.as_ref().and_then(|it| it.build_id.as_deref());
        let is_checked = own_id.is_some()
            || (snapshot.proc_folder.is_some() && undeleted(&mapped.path) == mapped.path);
        let found = found.or_else(|why| {
            let start = start.zip(identity.as_ref()).filter(|_| own_id.is_some());
            let image = start.and_then(|(start, it)| from_memory(snapshot, start, &it.segments));
            image.filter(|image| image.build_id() == own_id).ok_or(why)
        });
        let doubt = match &found {
            Err(why) => Some(format!("not used, because {why}")),
            Ok(_) if is_checked => None,
            Ok(_) => Some(
                "the process has no build ID for it, so this may not be the file that ran".into(),
            ),
        };
        let is_hollow = found.is_err();
        let debug_file = || Some(search.by_build_id(own_id?).ok()?.file);
        let elf = found.ok().or_else(debug_file).map(Arc::new);
        let build_id = own_id.or_else(|| elf.as_ref()?.build_id()).map(hex);
        Self {
            image: Image { path: mapped.path.clone(), build_id }.into(),
            is_main,
            is_hollow,
            segments: match &elf {
                Some(elf) if !is_hollow => elf.segments().into(),
                _ => identity.map(|it| it.segments).unwrap_or_default(),
            },
            program: elf.map(|elf| Program {
                path,
                elf,
                tables: Tables::default(),
                search: search.clone(),
                symbolizer: OnceLock::new(),
            }),
            doubt,
        }
    }

    fn segment_at(&self, offset: u64) -> Option<&Segment> {
        loaded(&self.segments).find(|it| offset.wrapping_sub(it.offset) < it.file_size)
    }

    /// The address that the linker gave to the byte at an offset in the file.
    pub fn address_of(&self, offset: u64) -> Option<u64> {
        let segment = self.segment_at(offset)?;
        Some(segment.address.wrapping_add(offset.wrapping_sub(segment.offset)))
    }

    /// The size and the alignment of the main program's thread-local variables.
    pub fn thread_block(&self) -> Option<(u64, u64)> {
        let block = self.segments.iter().find(|it| self.is_main && it.kind == elf::PT_TLS)?;
        let sections = self.program.as_ref()?.elf.sections().iter();
        let sections = sections.filter(|it| it.flags.0 & elf::SHF_TLS.0 != 0);
        let alignment = sections.map(|it| it.alignment.max(1)).max()?;
        (block.address % alignment == 0).then_some((block.memory_size, alignment))
    }

    /// Bytes of the file that the process cannot have changed.
    pub fn constant_bytes(&self, offset: u64, len: usize) -> Option<&[u8]> {
        let segment = self.segment_at(offset).filter(|it| !has_flag(it, elf::PF_W))?;
        let bytes = self.program.as_ref().filter(|_| !self.is_hollow)?.elf.bytes();
        let end = segment.offset.checked_add(segment.file_size)?;
        bytes.get(offset as usize..end as usize)?.get(..len)
    }
}

fn vdso(snapshot: &Snapshot, mapped: &MappedFile) -> Option<ElfFile> {
    let len = (mapped.range.end - mapped.range.start).min(MAX_VDSO_SIZE);
    ElfFile::from_bytes(&snapshot.memory.bytes(mapped.range.start, len as usize)?).ok()
}

/// Puts a file that is gone back together, as far as it is constant, from where it is loaded.
fn from_memory(snapshot: &Snapshot, start: u64, segments: &[Segment]) -> Option<ElfFile> {
    let bias = start.wrapping_sub(loaded(segments).next()?.address);
    let running = snapshot.proc_folder.as_ref().and_then(|it| File::open(it.join("mem")).ok());
    let (mut bytes, mut held) = (Vec::new(), 0);
    for segment in loaded(segments).filter(|it| !has_flag(it, elf::PF_W)) {
        // Room is made only as memory proves to be there.
        for done in (0..segment.file_size).step_by(IMAGE_STEP as usize) {
            let address = segment.address.wrapping_add(bias).wrapping_add(done);
            let len = IMAGE_STEP.min(segment.file_size - done);
            held += len;
            let room = MAX_IMAGE_SIZE.min(held + MAX_IMAGE_GAPS);
            let end = segment.offset.checked_add(done + len).filter(|&it| it < room)? as usize;
            bytes.resize(bytes.len().max(end), 0);
            let part = &mut bytes[end - len as usize..end];
            match &running {
                Some(memory) => memory.read_exact_at(part, address).ok()?,
                None => snapshot.memory.read(address, part)?,
            }
        }
    }
    // The section table was not loaded.
    bytes.get_mut(40..48)?.fill(0);
    ElfFile::from_bytes(&bytes).ok()
}

/// A file that the user `has_named` may be a stripped program's twin.
fn find(
    paths: Vec<PathBuf>,
    identity: Option<&Identity>,
    has_named: bool,
) -> Result<ElfFile, String> {
    let judge = |file: &ElfFile| match identity {
        Some(Identity { build_id: Some(id), .. }) if file.build_id() == Some(id) => Ok(()),
        Some(Identity { build_id: Some(id), .. }) => {
            let own = file.build_id().map_or("none".into(), hex);
            Err(format!("it does not match the process: its build ID is {own}, not {}", hex(id)))
        }
        Some(Identity { segments, .. }) if !loaded(segments).eq(loaded(file.segments())) => {
            Err("it does not match the process: its segments differ".into())
        }
        Some(it) if !has_named && it.section_table != section_table(file.bytes()) => {
            Err("it has changed since it ran, and has no build ID".into())
        }
        _ => Ok(()),
    };
    let mut attempts = NotFound::new("file");
    attempts.try_paths(paths, &judge).map(|found| found.file).ok_or_else(|| {
        let fault =
            |place: dwindle_elf::Place| Some(format!("of {}: {}", place.name, place.fault?));
        attempts.places.into_iter().rev().find_map(fault).unwrap_or("it was not found".into())
    })
}

/// A file of the same name may have taken the place of a deleted one, and may be the same.
fn undeleted(path: &Path) -> &Path {
    let bytes = path.as_os_str().as_bytes();
    std::ffi::OsStr::from_bytes(bytes.strip_suffix(b" (deleted)").unwrap_or(bytes)).as_ref()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::machine::Machine;
    use crate::memory::{Extent, Memory, Store};

    #[test]
    fn damaged_offset_makes_no_room_in_an_image() {
        let mut page = vec![0; FIRST_PAGE];
        File::open("/proc/self/exe").unwrap().read_exact_at(&mut page, 0).unwrap();
        let size = FIRST_PAGE as u64;
        let extents = vec![Extent { range: 0..size, offset: 0 }];
        let snapshot = Snapshot {
            machine: Machine::X86_64,
            pid: 1,
            name: None,
            signal: None,
            threads: Vec::new(),
            areas: Vec::new(),
            executable: None,
            files: Vec::new(),
            memory: Memory { extents, store: Store::Copy(page) },
            proc_folder: None,
            notes: Vec::new(),
        };
        let (kind, flags) = (elf::PT_LOAD, elf::PF_R);
        let at = |offset| Segment {
            kind,
            flags,
            offset,
            address: 0,
            file_size: size,
            memory_size: size,
        };
        assert!(from_memory(&snapshot, 0, &[at(0), at(2 << 20)]).is_some());
        assert!(from_memory(&snapshot, 0, &[at(0), at(512 << 20)]).is_none());
    }
}
