//! Captures Rust from a cargo build, through the files that `-Csave-temps` leaves.

use std::path::{self, Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs, io};

use dwindle_plugin::tool;

use super::{Captured, Request, finish};
use crate::corpus::{Module, module_path};
use crate::{Error, Lto, Program};

const UNOPTIMIZED: &str = ".no-opt.bc";
const MERGED: &str = ".lto.input.bc";
const THIN: &str = ".thin-lto-input.bc";

/// `cargo` must give rustc `-Csave-temps`. With `takes_library`, full LTO takes in the standard
/// library, as rustc's does.
pub fn from_cargo(
    request: &Request,
    mut cargo: Command,
    arguments: &[String],
    takes_library: bool,
) -> Result<Program, Error> {
    let (output, draft) = (&request.output.path, request.output.draft());
    let target = tempfile::tempdir_in(draft).map_err(Error::at(output))?;
    let chooses_profile =
        |word: &String| word.starts_with("--profile") || word == "--release" || word == "-r";
    let manifest = path::absolute(request.project).and_then(|path| path.metadata().map(|_| path));
    let manifest = manifest.map_err(Error::at(request.project))?;
    // Cargo's settings, and rustup's, are found from the current folder.
    let folder = manifest.with_file_name("");
    cargo.current_dir(&folder).args(["build", "--quiet"]).args(arguments);
    cargo.args((!arguments.iter().any(chooses_profile)).then_some("--release"));
    cargo.arg("--manifest-path").arg(&manifest).arg("--target-dir").arg(target.path());
    cargo.env("CARGO_BUILD_BUILD_DIR", path::absolute(target.path()).map_err(Error::at(output))?);
    let status = cargo.stdin(Stdio::null()).stdout(io::stderr()).status();
    if !status.map_err(Error::at("cargo"))?.success() {
        return Err(Error::at(request.project)("cargo could not build it"));
    }

    let find = |ending| files_ending(target.path(), ending).map_err(Error::at(output));
    let lto = own_lto(!find(MERGED)?.is_empty(), &find(THIN)?);
    // With a target, its files lie one folder deeper than those for the host.
    let mut files = find(UNOPTIMIZED)?;
    let deepest = files.iter().map(|file| file.components().count()).max();
    files.retain(|file| Some(file.components().count()) == deepest);
    let triple = files.first().map(|file| other_triple(request, file)).transpose()?.flatten();
    let is_bare = triple.as_ref().is_some_and(|triple| triple.contains("-none"));
    // rustc merges equal functions itself.
    let flags = [if is_bare { "-fno-pic" } else { "-fPIC" }, "-Xclang", "-fmerge-functions"];
    let flags =
        flags.map(String::from).into_iter().chain(triple.iter().map(|it| format!("--target={it}")));
    let module = Module { flags: flags.collect(), ..Module::default() };
    let mut modules = Vec::new();
    for (crate_index, files) in files.chunk_by(|a, b| crate_of(a) == crate_of(b)).enumerate() {
        for file in files {
            let path = module_path(draft, modules.len());
            fs::rename(file, path).map_err(Error::at(output))?;
            modules.push(Module { crate_index, ..module.clone() });
        }
    }
    let is_full = request.lto.contains(&Lto::Full) || (request.lto.is_empty() && lto == Lto::Full);
    // Another target may have no standard library. If it has `core`, that is small.
    if takes_library && is_full && triple.is_none() {
        capture_library(request, &folder, &module_path(draft, modules.len()))?;
        modules.push(Module { is_library: true, ..module });
    }
    drop(target);
    finish(request, Captured { modules, lto, is_rust: true })
}

/// The module's target, unless that is clang's own.
fn other_triple(request: &Request, module: &Path) -> Result<Option<String>, Error> {
    let mut opt = request.tools.beside("opt")?;
    let text = tool::run(opt.args(["-S", "-passes=internalize,globaldce"]).arg(module))?;
    let triple = text.lines().find_map(|line| line.strip_prefix("target triple = "));
    let triple = triple.ok_or(Error::at(module)("it names no target"))?.trim_matches('"');
    let own = tool::run(Command::new(&request.tools.clang).arg("-dumpmachine"))?;
    // Debian's clang names another vendor than rustc.
    let plain = |triple: &str| triple.trim_end().replace("-pc-", "-unknown-");
    Ok((plain(triple) != plain(&own)).then(|| triple.into()))
}

fn own_lto(is_merged: bool, thin: &[PathBuf]) -> Lto {
    let has_library = |file: &PathBuf| name_of(file).contains(".core-");
    match thin {
        _ if is_merged => Lto::Full,
        [] => Lto::Off,
        _ if thin.iter().any(has_library) => Lto::Thin,
        _ => Lto::Local,
    }
}

/// The library and its allocator are what rustc merges into an empty crate.
fn capture_library(request: &Request, folder: &Path, to: &Path) -> Result<(), Error> {
    let scratch = crate::subject::scratch()?;
    let mut rustc = Command::new(env::var_os("RUSTC").unwrap_or("rustc".into()));
    rustc.args(["-", "--crate-type=cdylib", "-Clto=fat", "-Copt-level=z", "-Csave-temps"]);
    tool::run(rustc.current_dir(folder).arg("--out-dir").arg(scratch.path()))?;
    let merged = files_ending(scratch.path(), MERGED).map_err(Error::at(&request.output.path))?;
    let merged =
        merged.first().ok_or(Error::at(request.project)("rustc saved no merged module"))?;
    tool::run(request.tools.beside("opt")?.arg("-strip-debug").arg(merged).arg("-o").arg(to))?;
    Ok(())
}

fn name_of(file: &Path) -> &str {
    file.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

fn crate_of(file: &Path) -> Option<&str> {
    name_of(file).split('.').next()
}

/// In order.
fn files_ending(folder: &Path, ending: &str) -> io::Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for entry in folder.read_dir()? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            found.extend(files_ending(&entry.path(), ending)?);
        } else if name_of(&entry.path()).ends_with(ending) {
            found.push(entry.path());
        }
    }
    found.sort();
    Ok(found)
}
