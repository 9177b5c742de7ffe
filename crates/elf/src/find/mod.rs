//! Finds the files that hold a program's debug info. None is used before it proves to belong.

mod attempts;
mod debuginfod;
#[cfg(feature = "http")]
mod http;
mod links;

use std::path::{Path, PathBuf};

pub use attempts::{Found, Judge, NotFound, Place};
pub use debuginfod::Debuginfod;
pub use links::SupplementLink;
use object::elf;

use crate::{Cache, ElfFile, crc};

const SYSTEM_DEBUG_DIR: &str = "/usr/lib/debug";

/// Where to look. The default looks on this machine only, and writes nothing.
#[derive(Clone, Debug, Default)]
pub struct Search {
    /// The root folder of the system that the program comes from.
    pub sysroot: Option<PathBuf>,
    /// Folders laid out like `/usr/lib/debug`, and tried before it.
    pub debug_dirs: Vec<PathBuf>,
    /// A `.dwp` file to try before the one named after the program.
    pub package: Option<PathBuf>,
    pub debuginfod: Debuginfod,
    pub cache: Option<Cache>,
}

impl Search {
    /// With the user's cache and debuginfod servers.
    pub fn from_environment() -> Self {
        let (debuginfod, cache) = (Debuginfod::from_environment(), Cache::from_environment());
        Self { debuginfod, cache, ..Self::default() }
    }

    /// Where an absolute path of the program's own system is on this one.
    pub fn in_sysroot(&self, path: &Path) -> PathBuf {
        match &self.sysroot {
            Some(root) if path.is_absolute() && !path.starts_with(root) => under(root, path),
            _ => path.into(),
        }
    }

    /// The separate debug file of a program: by build ID, by debuglink, and then from debuginfod.
    /// `None` if the program is its own best source.
    pub fn debug_file(&self, path: &Path, program: &ElfFile) -> Result<Option<Found>, NotFound> {
        let (id, link) = (program.build_id(), program.debug_link());
        // With a link as well, what the program holds may be its line tables only.
        if program.has_debug_info() && link.is_none() {
            return Ok(None);
        }
        let judge = |file: &ElfFile| {
            match (id, &link) {
                (Some(id), _) if file.build_id().is_some() || link.is_none() => has_id(file, id)?,
                (_, Some(link)) if has_crc(file, link.crc) => {}
                _ => return Err("its checksum is not the one in the debuglink".into()),
            }
            let has_symbols = |file: &ElfFile| file.symbol_table(elf::SHT_SYMTAB).is_some();
            let adds_symbols =
                has_symbols(file) && !has_symbols(program) && !program.has_debug_info();
            (file.has_debug_info() || adds_symbols)
                .then_some(())
                .ok_or("it holds no debug info".into())
        };
        let mut attempts = NotFound::new("debug info");
        let by_id = id.into_iter().flat_map(|id| self.build_id_paths(id));
        let by_link = link.iter().flat_map(|link| self.link_paths(path, link.name));
        let local = attempts.try_paths(by_id.chain(by_link), &judge);
        match local.or_else(|| self.download(id?, &judge, &mut attempts)) {
            None if !program.has_debug_info() => Err(attempts),
            found => Ok(found),
        }
    }

    /// The debug file of a program of which only the build ID is known.
    pub fn by_build_id(&self, id: &[u8]) -> Result<Found, NotFound> {
        let judge = |file: &ElfFile| has_id(file, id);
        let mut attempts = NotFound::new(format!("file with build ID {}", hex(id)));
        let found = attempts.try_paths(self.build_id_paths(id), &judge);
        found.or_else(|| self.download(id, &judge, &mut attempts)).ok_or(attempts)
    }

    /// The common file that a debug file points into, after `dwz -m`.
    pub fn supplement(&self, path: &Path, debug: &ElfFile) -> Result<Found, NotFound> {
        let Some(link) = debug.supplement_link() else {
            return Err(NotFound::new("link to the common file that the debug info refers to"));
        };
        let judge = |file: &ElfFile| match file.supplement_link() {
            Some(own) if own.id == link.id && file.is_common_file().unwrap_or(false) => Ok(()),
            _ => has_id(file, &link.id),
        };
        let mut paths = Vec::new();
        let homes = folders_of(path);
        if link.path.is_absolute() {
            let inner = link.path.strip_prefix(SYSTEM_DEBUG_DIR).ok();
            paths.extend(self.debug_dirs.iter().filter_map(|dir| Some(dir.join(inner?))));
            paths.push(self.in_sysroot(&link.path));
            // A package that was unpacked somewhere holds both files.
            let mut above = homes.iter().flat_map(|home| home.ancestors());
            let tree = above.find(|folder| folder.ends_with(&SYSTEM_DEBUG_DIR[1..]));
            paths.extend(tree.zip(inner).map(|(tree, inner)| tree.join(inner)));
        } else {
            paths.extend(homes.iter().map(|home| home.join(&link.path)));
        }
        paths.extend(self.build_id_paths(&link.id));
        paths.extend(self.by_file_name(path, &link.path));
        let mut attempts = NotFound::new(format!("common file {}", link.path.display()));
        let found = attempts.try_paths(paths, &judge);
        found.or_else(|| self.download(&link.id, &judge, &mut attempts)).ok_or(attempts)
    }

    /// Where a file may be once it has left the place that `wanted` names: beside its `referrer`,
    /// or in a debug folder.
    pub fn by_file_name(&self, referrer: &Path, wanted: &Path) -> Vec<PathBuf> {
        let folders = folders_of(referrer).into_iter().chain(self.debug_dirs.iter().cloned());
        folders.filter_map(|folder| Some(folder.join(wanted.file_name()?))).collect()
    }

    fn all_debug_dirs(&self) -> impl Iterator<Item = PathBuf> {
        self.debug_dirs.iter().cloned().chain([self.in_sysroot(SYSTEM_DEBUG_DIR.as_ref())])
    }

    fn build_id_paths(&self, id: &[u8]) -> impl Iterator<Item = PathBuf> {
        self.all_debug_dirs().map(move |dir| build_id_path(&dir, id))
    }

    fn link_paths(&self, program: &Path, name: &Path) -> Vec<PathBuf> {
        let root = self.sysroot.as_ref().and_then(|root| root.canonicalize().ok());
        let mut paths = Vec::new();
        for home in folders_of(program) {
            paths.extend([under(&home, name), under(&home.join(".debug"), name)]);
            let inner = root.as_ref().and_then(|root| home.strip_prefix(root).ok());
            let mirrors = self.all_debug_dirs().map(|dir| under(&dir, inner.unwrap_or(&home)));
            paths.extend(mirrors.map(|mirror| under(&mirror, name)));
        }
        paths.extend(self.debug_dirs.iter().map(|dir| under(dir, name)));
        paths
    }

    fn download(&self, id: &[u8], judge: Judge, attempts: &mut NotFound) -> Option<Found> {
        self.debuginfod.fetch(&hex(id), self.cache.as_ref(), judge, attempts)
    }
}

/// Where the debug file with this build ID is in a folder laid out like `/usr/lib/debug`.
pub fn build_id_path(folder: &Path, id: &[u8]) -> PathBuf {
    let (first, rest) = id.split_at(id.len().min(1));
    folder.join(format!(".build-id/{}/{}.debug", hex(first), hex(rest)))
}

fn has_id(file: &ElfFile, id: &[u8]) -> Result<(), String> {
    match file.build_id() {
        Some(own) if own == id => Ok(()),
        Some(own) => Err(format!("its build ID is {}, not {}", hex(own), hex(id))),
        None => Err("it has no build ID".into()),
    }
}

/// Not summed in parallel: callers may hold locks.
fn has_crc(file: &ElfFile, wanted: u32) -> bool {
    let sum = crc::of_range_serially(&file.source, 0..file.source.len());
    sum.is_ok_and(|sum| sum.finalize() == wanted)
}

/// The folder that a file really is in, and that of the path by which it was reached.
fn folders_of(path: &Path) -> Vec<PathBuf> {
    let paths = [path.canonicalize(), std::path::absolute(path)].into_iter().flatten();
    let mut folders: Vec<_> = paths.filter_map(|path| Some(path.parent()?.into())).collect();
    folders.dedup();
    folders
}

fn under(root: &Path, path: &Path) -> PathBuf {
    root.join(path.strip_prefix("/").unwrap_or(path))
}

/// A build ID, as paths and messages spell it.
pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
