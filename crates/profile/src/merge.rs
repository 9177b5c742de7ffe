//! Makes one profile of many, and adds the catalog.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Read;
use std::path::{self, Path, PathBuf};
use std::process::Command;
use std::{env, slice};

use dwindle_flow::{Catalog, Copies, Header, Marker, Records, names};
use dwindle_plugin::{SUPPORTED_LLVM, file, tool};

use crate::format::{self, Format};
use crate::{Cache, Error, Fault, indexed};

/// An indexed profile with its catalog, checked.
pub struct Profile {
    bytes: Vec<u8>,
    pub records: Records,
    /// The entries that merging looked for in the cache in vain.
    pub(crate) missing_units: Vec<String>,
}

impl Profile {
    /// `inputs` are raw or indexed profiles, and folders of raw ones. `llvm` is the version that
    /// will read the result; without it, that of the instrumented program is taken.
    pub fn merge(
        inputs: &[PathBuf],
        llvm: Option<u32>,
        cache: Option<&Cache>,
    ) -> Result<Self, Error> {
        let files =
            inputs.iter().map(|input| files_in(input)).collect::<Result<Vec<_>, _>>()?.concat();
        let reads_all = |llvm| {
            let fits = |start: Vec<u8>| format::identify(&start, llvm).is_ok();
            files.iter().all(|file| read_start(file).is_ok_and(|(_, start)| fits(start)))
        };
        let (first_try, found) = llvm.map_or_else(|| newest_reader(reads_all), |it| (it, None));
        let read = |path: &PathBuf| Self::read_indexed(path, first_try).map_err(Error::at(path));
        let mut indexed: Vec<Self> =
            files.iter().filter_map(|path| read(path).transpose()).collect::<Result<_, _>>()?;
        let needs_merger = files.len() != 1 || indexed.is_empty();
        let mut profile = match indexed.pop_if(|_| !needs_merger) {
            Some(only) => only,
            None => {
                let merger = found.map_or_else(|| find_merger(first_try), Ok)?;
                Self::run_merger(&merger, &files, first_try)?
            }
        };
        if profile.records.values().all(|record| record.total() == 0) {
            return Err(Error::at(inputs.first().cloned().unwrap_or_default())(Fault::NoCounts));
        }
        if Catalog::is_announced(&profile.bytes) {
            return Ok(profile);
        }
        let markers: Vec<_> = profile.records.keys().filter_map(Marker::of_record).collect();
        let trained = markers.iter().map(|marker| marker.llvm).min();
        // The older tool cannot read what the newer one wrote.
        if let Some(trained) = trained.filter(|&trained| llvm.is_none() && trained != first_try)
            && needs_merger
            && reads_all(trained)
        {
            profile = Self::run_merger(&find_merger(trained)?, &files, trained)?;
        }
        // `llvm-profdata merge -sparse` drops the markers.
        let is_split = || profile.records.keys().any(|(name, _)| names::original(name) != name);
        let copies = markers
            .first()
            .map(|marker| marker.copies)
            .or_else(|| is_split().then_some(Copies::Split));
        if markers.iter().any(|marker| Some(marker.copies) != copies) {
            return Err(Error::MixedCopies);
        }
        let cached =
            |marker: &Marker| marker.read_unit(cache?.read(&marker.cache_name())?.as_ref());
        let note_gap = |marker| {
            cached(marker).or_else(|| {
                profile.missing_units.push(Marker::cache_name(marker));
                None
            })
        };
        let units = markers.iter().filter_map(note_gap);
        let earlier: Vec<_> = indexed.iter().filter_map(|it| Catalog::find(&it.bytes)).collect();
        Catalog::append(&mut profile.bytes, copies, units, &earlier, &profile.records);
        Ok(profile)
    }

    /// Checks any profile's start. Returns it if it is an indexed one.
    pub(crate) fn read_indexed(path: &Path, llvm: u32) -> Result<Option<Self>, Fault> {
        let (mut file, mut bytes) = read_start(path)?;
        if format::identify(&bytes, llvm)? != Format::Indexed {
            return Ok(None);
        }
        file.read_to_end(&mut bytes)?;
        if Catalog::is_announced(&bytes) {
            format::footer(&bytes)?;
            Catalog::find(&bytes).filter(Catalog::is_intact).ok_or(Fault::Damaged)?;
        }
        let records = indexed::read(&bytes).ok_or(Fault::Damaged)?;
        Ok(Some(Self { bytes, records, missing_units: Vec::new() }))
    }

    fn run_merger(merger: &Path, files: &[PathBuf], llvm: u32) -> Result<Self, Error> {
        let scratch = tempfile::tempdir().map_err(Error::at(tempfile::env::temp_dir()))?;
        let (list, output) = (scratch.path().join("list"), scratch.path().join("merged"));
        let mut command = Command::new(merger);
        command.arg("merge").arg("-f").arg(&list).arg("-o").arg(&output);
        // A list, as there may be more files than a command line holds.
        let mut lines = Vec::new();
        for file in files {
            let file = path::absolute(file).map_err(Error::at(file))?;
            match file.as_os_str().as_encoded_bytes() {
                name if name.contains(&b'\n') => _ = command.arg(file),
                name => lines.extend([b"1,", name, b"\n"].concat()),
            }
        }
        fs::write(&list, lines).map_err(Error::at(&list))?;
        let says = command.output().map_err(Error::at(command.get_program()))?;
        if !says.status.success() {
            // The file's name is in a warning.
            let text = String::from_utf8_lossy(&says.stderr);
            let output =
                text.lines().next().unwrap_or_default().trim_start_matches("warning: ").into();
            let program = command.get_program().into();
            return Err(Error::Merge(dwindle_plugin::Error::Failed { program, output }));
        }
        let merged = Self::read_indexed(&output, llvm).and_then(|it| it.ok_or(Fault::Damaged));
        merged.map_err(Error::at(&files[0]))
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn catalog(&self) -> Catalog<'_> {
        Catalog::find(&self.bytes).expect("merging adds one")
    }

    /// `None` if dwindle did not instrument the program.
    pub fn copies(&self) -> Option<Copies> {
        self.catalog().footer.copies
    }

    /// How many functions have counts but no shape, and so cannot follow a change.
    pub fn shapeless(&self) -> usize {
        self.keys_where(|it| it.total > 0 && it.digest.is_none()).len()
    }

    /// The functions whose counts come from versions that branch differently, and so fit none.
    pub fn blends(&self) -> impl Iterator<Item = &str> {
        let blends = self.keys_where(|it| it.is_blend);
        let keys = self.records.keys().filter(move |key| blends.contains(key));
        keys.map(|(name, _)| names::symbol(name))
    }

    /// Each name is looked up once: thousands of programs may each have a `main`.
    fn keys_where(&self, test: impl Fn(&Header) -> bool) -> BTreeSet<(String, u64)> {
        let catalog = self.catalog();
        let names: BTreeSet<_> = self.records.keys().map(|(name, _)| name).collect();
        let headers = names.into_iter().flat_map(|name| catalog.named(name));
        headers.filter(test).map(|it| (it.name, it.hash)).collect()
    }

    /// A build that is reading the old file goes on undisturbed.
    pub fn write(&self, path: &Path) -> Result<(), Error> {
        file::save(path, &self.bytes).map_err(Error::at(path))
    }

    /// A profile as `--profile-use` would take it.
    pub fn open(path: &Path, llvm: u32, cache: Option<&Cache>) -> Result<Self, Error> {
        Self::merge(slice::from_ref(&path.into()), Some(llvm), cache)
    }
}

/// The file, placed after its first bytes.
pub(crate) fn read_start(path: &Path) -> Result<(File, Vec<u8>), Fault> {
    // Opening a pipe would wait for a writer.
    if !path.metadata()?.is_file() {
        return Err(Fault::NotProfile);
    }
    let (file, mut start) = (File::open(path)?, Vec::new());
    (&file).take(64).read_to_end(&mut start)?;
    Ok((file, start))
}

/// The path itself, or the raw profiles in it.
pub(crate) fn files_in(path: &Path) -> Result<Vec<PathBuf>, Error> {
    if !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let listing = path.read_dir().and_then(|all| all.map(|entry| Ok(entry?.path())).collect());
    let mut files: Vec<PathBuf> = listing.map_err(Error::at(path))?;
    files.retain(|file| file.extension().is_some_and(|end| end == "profraw"));
    files.sort();
    if files.is_empty() { Err(Error::at(path)(Fault::NoRawProfiles)) } else { Ok(files) }
}

/// The newest LLVM that reads the files and is installed, with its merger. If there is none, the one
/// to name in the error.
fn newest_reader(reads_all: impl Fn(u32) -> bool) -> (u32, Option<PathBuf>) {
    let [.., newest] = SUPPORTED_LLVM;
    let readers = || SUPPORTED_LLVM.into_iter().rev().filter(|&llvm| reads_all(llvm));
    let installed = readers().find_map(|llvm| Some((llvm, Some(find_merger(llvm).ok()?))));
    installed.unwrap_or_else(|| (readers().next().unwrap_or(newest), None))
}

/// The `llvm-profdata` of this version.
pub fn find_merger(llvm: u32) -> Result<PathBuf, Error> {
    let of_rustup = || {
        let libraries = tool::run(Command::new("rustc").arg("--print=target-libdir")).ok()?;
        Some(Path::new(libraries.trim_end()).with_file_name("bin/llvm-profdata"))
    };
    let chosen = env::var_os("LLVM_PROFDATA").map(PathBuf::from);
    let named = [format!("llvm-profdata-{llvm}"), "llvm-profdata".into()].map(PathBuf::from);
    let mut candidates =
        chosen.into_iter().chain(named).chain(std::iter::once_with(of_rustup).flatten());
    // Starting it only to ask takes as long as most merges.
    let is_labelled = |program: &Path| {
        let real = tool::resolve(program);
        real.is_some_and(|real| {
            program.ends_with(format!("llvm-profdata-{llvm}"))
                || real.ends_with(format!("llvm-{llvm}/bin/llvm-profdata"))
        })
    };
    let fits = |program: &PathBuf| {
        is_labelled(program)
            || tool::run(Command::new(program).arg("--version"))
                .is_ok_and(|it| it.contains(&format!("LLVM version {llvm}.")))
    };
    candidates.find(fits).ok_or(Error::NoMerger { llvm })
}
