//! A program on disk: a folder with `program.json` and the modules `0.bc`, `1.bc` and so on.

use std::collections::BTreeSet;
use std::path::{self, Path, PathBuf};

use dwindle_plugin::file;
use dwindle_policy::fingerprint;
use serde::{Deserialize, Serialize};

use crate::{Error, Lto};

pub(crate) const MANIFEST: &str = "program.json";
pub(crate) const FORMAT: u64 = 1;

#[derive(Debug)]
pub struct Program {
    /// The name of its folder.
    pub name: String,
    pub(crate) folder: PathBuf,
    pub(crate) manifest: Manifest,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Manifest {
    pub format: u64,
    /// The major version that wrote the modules.
    pub llvm: u32,
    pub modules: Vec<Module>,
    /// The symbols that keep code alive: `main`, or else all that the library defines for others.
    pub roots: Vec<String>,
    pub is_position_independent: bool,
    pub is_rust: bool,
    /// How it is built unless a command says otherwise.
    pub lto: Vec<Lto>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Module {
    pub fingerprint: u64,
    /// What code generation needs and bitcode does not record.
    pub flags: Vec<String>,
    /// Equal for the modules of one crate.
    pub crate_index: usize,
    /// It is optimized already, and only full LTO sees it: Rust's standard library.
    pub is_library: bool,
}

pub(crate) fn module_path(folder: &Path, index: usize) -> PathBuf {
    folder.join(format!("{index}.bc"))
}

impl Program {
    /// Each path is a program, or a folder of programs.
    pub fn open_all(paths: &[PathBuf]) -> Result<Vec<Self>, Error> {
        let mut folders = Vec::new();
        for path in paths {
            let entries = path.read_dir().map_err(Error::at(path))?.flatten();
            let mut found: Vec<_> =
                entries.map(|entry| entry.path()).chain([path.clone()]).collect();
            found.retain(|folder| folder.join(MANIFEST).is_file());
            if found.is_empty() {
                return Err(Error::at(path)("no programs here; `dwindle train corpus` makes them"));
            }
            found.sort();
            folders.append(&mut found);
        }
        folders.iter().map(|folder| Self::open(folder)).collect()
    }

    /// No older LLVM can read its modules.
    pub fn llvm(&self) -> u32 {
        self.manifest.llvm
    }

    pub fn open(folder: &Path) -> Result<Self, Error> {
        let path = folder.join(MANIFEST);
        if folder.is_dir() && !path.exists() {
            return Err(Error::at(folder)("not a program that `dwindle train corpus` captured"));
        }
        let text = file::read(&path).map_err(Error::at(&path))?;
        let value: serde_json::Value = serde_json::from_slice(&text).map_err(Error::at(&path))?;
        if value["format"] != FORMAT {
            let found = &value["format"];
            let why = format!("format version {found}, but this dwindle reads version {FORMAT}");
            return Err(Error::at(path)(why));
        }
        let manifest: Manifest = serde_json::from_value(value).map_err(Error::at(&path))?;
        for (index, module) in manifest.modules.iter().enumerate() {
            let path = module_path(folder, index);
            if fingerprint(&file::read(&path).map_err(Error::at(&path))?) != module.fingerprint {
                return Err(Error::at(path)("damaged: capture the program again"));
            }
        }
        Self::new(folder, manifest)
    }

    pub(crate) fn new(folder: &Path, manifest: Manifest) -> Result<Self, Error> {
        let folder = path::absolute(folder).map_err(Error::at(folder))?;
        let name = folder.file_name().unwrap_or_default().to_string_lossy().into();
        Ok(Self { name, folder, manifest })
    }

    pub fn module_count(&self) -> usize {
        self.manifest.modules.len()
    }

    /// The chosen kinds of link-time optimization, or else those that it was captured for.
    pub fn lto(&self, chosen: &[Lto]) -> BTreeSet<Lto> {
        let kinds = if chosen.is_empty() { &self.manifest.lto } else { chosen };
        // Only Rust has crates.
        let fitting =
            |&lto| if lto == Lto::Local && !self.manifest.is_rust { Lto::Off } else { lto };
        kinds.iter().map(fitting).collect()
    }

    pub(crate) fn fingerprint(&self) -> u64 {
        fingerprint(format!("{:?}", self.manifest).as_bytes())
    }
}
