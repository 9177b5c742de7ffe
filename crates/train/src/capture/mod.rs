//! Captures a project's modules from before optimization, and finds out how they link.

mod cargo;
mod commands;

use std::collections::BTreeSet;
use std::fs;
use std::path::{self, Path, PathBuf};

use dwindle_policy::fingerprint;
use tempfile::TempDir;

use crate::corpus::{FORMAT, MANIFEST, Manifest, Module, module_path};
use crate::subject::{object_name, scratch};
use crate::{Error, Lto, Program, Subject, Toolchain, linked};

pub use cargo::from_cargo;
pub use commands::from_compile_commands;

/// What to capture, and where to.
pub struct Request<'a> {
    pub tools: &'a Toolchain,
    /// A `compile_commands.json` or a `Cargo.toml`.
    pub project: &'a Path,
    pub output: &'a Destination,
    /// If it is empty, the program is built with the project's own kind.
    pub lto: &'a [Lto],
}

/// Modules that are written, and not yet known to link.
struct Captured {
    modules: Vec<Module>,
    lto: Lto,
    is_rust: bool,
}

/// A new folder for a program.
pub struct Destination {
    path: PathBuf,
    draft: TempDir,
}

impl Destination {
    pub fn new(path: &Path) -> Result<Self, Error> {
        let is_taken =
            path.read_dir().map_or(path.exists(), |mut entries| entries.next().is_some());
        if is_taken || path.file_name().is_none() {
            return Err(Error::at(path)("is in use: name a new folder"));
        }
        let absolute = path::absolute(path).map_err(Error::at(path))?;
        let nearest = absolute.ancestors().skip(1).find(|folder| folder.exists());
        let draft = tempfile::tempdir_in(nearest.unwrap_or(&absolute));
        Ok(Self { path: path.into(), draft: draft.map_err(Error::at(path))? })
    }

    /// A folder on its file system, which takes its place only when it is complete.
    pub fn draft(&self) -> &Path {
        self.draft.path()
    }
}

fn finish(request: &Request, captured: Captured) -> Result<Program, Error> {
    let Request { tools, project, lto, .. } = *request;
    let Destination { path: output, draft } = request.output;
    let Captured { mut modules, lto: own_lto, is_rust } = captured;
    if modules.iter().all(|module| module.is_library) {
        return Err(Error::at(project)("there is no optimized code to capture"));
    }
    for (index, module) in modules.iter_mut().enumerate() {
        let bitcode = fs::read(module_path(draft.path(), index)).map_err(Error::at(output))?;
        module.fingerprint = fingerprint(&bitcode);
    }
    let manifest = Manifest {
        format: FORMAT,
        llvm: tools.plugin.llvm,
        modules,
        roots: vec![],
        is_position_independent: true,
        is_rust,
        lto: if lto.is_empty() { vec![own_lto] } else { lto.into() },
    };
    let mut program = Program::new(draft.path(), manifest)?;
    find_how_to_link(tools, &mut program).map_err(|error| {
        let cure =
            if is_rust { "; name one with `-- --bin NAME`" } else { "; choose one with --only" };
        let cure = if error.to_string().contains("duplicate symbol") { cure } else { "" };
        Error::at(project)(format!("its modules do not link as one ELF program: {error}{cure}"))
    })?;
    let text = serde_json::to_vec_pretty(&program.manifest).map_err(Error::at(output))?;
    fs::write(draft.path().join(MANIFEST), text).map_err(Error::at(output))?;
    output.parent().map_or(Ok(()), fs::create_dir_all).map_err(Error::at(output))?;
    fs::rename(draft.path(), output).map_err(Error::at(output))?;
    Program::new(output, program.manifest)
}

fn find_how_to_link(tools: &Toolchain, program: &mut Program) -> Result<(), Error> {
    let scratch = scratch()?;
    let subject = Subject { tools, program, lto: Lto::Off, folds: true, counts_imports: false };
    subject.compile_all(scratch.path(), &|_| ())?;
    let mut roots = BTreeSet::new();
    for index in subject.modules() {
        roots.extend(linked::strong_symbols(&scratch.path().join(object_name(index)))?);
    }
    // A Rust library for C exports only its unmangled names.
    let is_mangled = |name: &String| name.starts_with("_ZN") || name.starts_with("_R");
    if roots.contains("main") {
        roots = ["main".into()].into();
    } else if program.manifest.is_rust && !roots.iter().all(is_mangled) {
        roots.retain(|name| !is_mangled(name));
    }
    program.manifest.roots = roots.into_iter().collect();
    let link = |program: &Program| {
        let subject = Subject { tools, program, lto: Lto::Off, folds: true, counts_imports: false };
        subject.link(scratch.path(), &|_| ()).map(drop)
    };
    link(program).or_else(|_| {
        program.manifest.is_position_independent = false;
        link(program)
    })
}
