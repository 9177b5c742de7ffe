//! Captures a project's modules from before optimization, and finds out how they link.

use std::collections::BTreeSet;
use std::fs;
use std::path::{self, Path, PathBuf};
use std::process::Command;

use dwindle_plugin::tool;
use dwindle_policy::fingerprint;
use rayon::prelude::*;
use serde::Deserialize;
use tempfile::TempDir;

use crate::corpus::{FORMAT, MANIFEST, Manifest, Module, module_path};
use crate::{Error, Lto, Program, Subject, Toolchain, linked};

/// An entry of `compile_commands.json`.
#[derive(Deserialize)]
struct Entry {
    directory: PathBuf,
    file: String,
    #[serde(default)]
    output: String,
    #[serde(default)]
    command: String,
    arguments: Option<Vec<String>>,
}

/// Compiles each entry with our clang, at -Oz. Unless `only` is empty, an entry's source or output
/// must contain one of its texts.
pub fn from_compile_commands(
    tools: &Toolchain,
    database: &Path,
    only: &[String],
    output: &Path,
) -> Result<Program, Error> {
    let text = fs::read_to_string(database).map_err(Error::at(database))?;
    let mut entries: Vec<Entry> =
        serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(Error::at(database))?;
    let mut sources = BTreeSet::new();
    entries.retain(|entry| {
        let has = |text: &String| entry.file.contains(text) || entry.output.contains(text);
        let is_assembly = [".s", ".S", ".asm"].iter().any(|end| entry.file.ends_with(end));
        (only.is_empty() || only.iter().any(has))
            && !is_assembly
            && sources.insert(entry.directory.join(&entry.file))
    });
    let draft = start(output)?;
    let capture = |(index, entry): (usize, &Entry)| {
        let words = entry.arguments.clone().or_else(|| shlex::split(&entry.command));
        let words = words.filter(|words| !words.is_empty());
        let words =
            words.ok_or_else(|| Error::at(database)(format!("{}: bad command", entry.file)))?;
        let mut command = Command::new(&tools.clang);
        command.current_dir(database.with_file_name(".").join(&entry.directory));
        command.args(words[0].contains("++").then_some("--driver-mode=g++"));
        command.args(without_outputs(&words[1..]));
        command.args(["-c", "-w", "-Oz", "-g0", "-fno-lto", "-emit-llvm"]);
        command.args(["-Xclang", "-disable-llvm-passes", "-o"]);
        tool::run(command.arg(module_path(draft.path(), index)))?;
        Ok(target_flags(&words))
    };
    let flags = entries.par_iter().enumerate().map(capture).collect::<Result<_, Error>>()?;
    finish(tools, database, draft, flags, output)
}

/// `cargo` must make rustc leave each module as `*.no-opt.bc`.
pub fn from_cargo(
    tools: &Toolchain,
    mut cargo: Command,
    manifest: &Path,
    arguments: &[String],
    output: &Path,
) -> Result<Program, Error> {
    let draft = start(output)?;
    let target = tempfile::tempdir_in(draft.path()).map_err(Error::at(output))?;
    let chooses_profile =
        arguments.iter().any(|word| word.starts_with("--profile") || word == "--release");
    cargo.arg("build").args((!chooses_profile).then_some("--release")).args(arguments);
    cargo.arg("--manifest-path").arg(manifest).arg("--target-dir").arg(target.path());
    tool::run(&mut cargo)?;
    let mut modules = Vec::new();
    find_bitcode(target.path(), &mut modules).map_err(Error::at(output))?;
    modules.sort();
    for (index, module) in modules.iter().enumerate() {
        fs::rename(module, module_path(draft.path(), index)).map_err(Error::at(output))?;
    }
    drop(target);
    // rustc merges equal functions itself.
    let mut flags = vec!["-fPIC".to_owned(), "-Xclang".into(), "-fmerge-functions".into()];
    flags.extend(target_flags(arguments));
    finish(tools, manifest, draft, vec![flags; modules.len()], output)
}

fn find_bitcode(folder: &Path, found: &mut Vec<PathBuf>) -> std::io::Result<()> {
    for entry in folder.read_dir()? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            find_bitcode(&entry.path(), found)?;
        } else if entry.file_name().as_encoded_bytes().ends_with(b".no-opt.bc") {
            found.push(entry.path());
        }
    }
    Ok(())
}

/// The project's build folder must stay as it is.
fn without_outputs(words: &[String]) -> Vec<&String> {
    const WITH_FILE: [&str; 5] = ["-o", "-MF", "-MT", "-MQ", "-MJ"];
    const ALONE: [&str; 6] = ["-MD", "-MMD", "-MP", "-Wp,-M", "-save-temps", "-ftime-trace"];
    let mut kept = Vec::new();
    let mut words = words.iter();
    while let Some(word) = words.next() {
        if WITH_FILE.contains(&word.as_str()) {
            words.next();
        } else if !WITH_FILE.iter().chain(&ALONE).any(|flag| word.starts_with(flag)) {
            kept.push(word);
        }
    }
    kept
}

fn target_flags(words: &[String]) -> Vec<String> {
    const STARTS: [&str; 11] = [
        "--target=",
        "-march=",
        "-mcpu=",
        "-mthumb",
        "-mfloat-abi=",
        "-mabi=",
        "-mfpu=",
        "-fpi",
        "-fPI",
        "-fno-pi",
        "-fno-PI",
    ];
    let flag = |(index, word): (usize, &String)| match word.as_str() {
        "-target" | "--target" => Some(format!("--target={}", words.get(index + 1)?)),
        _ => STARTS.iter().any(|start| word.starts_with(start)).then(|| word.clone()),
    };
    words.iter().enumerate().filter_map(flag).collect()
}

/// A folder beside the output, which takes its place only when it is complete.
fn start(output: &Path) -> Result<TempDir, Error> {
    if output.read_dir().map_or(output.exists(), |mut entries| entries.next().is_some()) {
        return Err(Error::at(output)("is in use: name a new folder"));
    }
    let parent = path::absolute(output).map_err(Error::at(output))?.with_file_name("");
    fs::create_dir_all(&parent)
        .and_then(|()| tempfile::tempdir_in(&parent))
        .map_err(Error::at(output))
}

fn finish(
    tools: &Toolchain,
    project: &Path,
    draft: TempDir,
    flags: Vec<Vec<String>>,
    output: &Path,
) -> Result<Program, Error> {
    if flags.is_empty() {
        return Err(Error::at(project)("there is no optimized code to capture"));
    }
    let describe = |(index, flags)| {
        let bitcode = fs::read(module_path(draft.path(), index)).map_err(Error::at(output))?;
        Ok(Module { fingerprint: fingerprint(&bitcode), flags })
    };
    let modules = flags.into_iter().enumerate().map(describe).collect::<Result<_, Error>>()?;
    let manifest =
        Manifest { format: FORMAT, modules, roots: vec![], is_position_independent: true };
    let mut program = Program::new(draft.path(), manifest)?;
    find_how_to_link(tools, &mut program).map_err(|error| {
        Error::at(project)(format!("its modules do not link as one program: {error}"))
    })?;
    let text = serde_json::to_vec_pretty(&program.manifest).map_err(Error::at(output))?;
    fs::write(draft.path().join(MANIFEST), text).map_err(Error::at(output))?;
    fs::rename(draft.path(), output).map_err(Error::at(output))?;
    Program::new(output, program.manifest)
}

fn find_how_to_link(tools: &Toolchain, program: &mut Program) -> Result<(), Error> {
    let scratch = tempfile::tempdir().map_err(Error::at(std::env::temp_dir()))?;
    let subject = Subject { tools, program, lto: Lto::Off, folds: true };
    let objects = subject.compile(scratch.path(), &|_, _| Ok(()))?;
    let mut roots = BTreeSet::new();
    for object in &objects {
        roots.extend(linked::strong_symbols(object)?);
    }
    program.manifest.roots =
        if roots.contains("main") { vec!["main".into()] } else { roots.into_iter().collect() };
    let link = |program: &Program| {
        let subject = Subject { tools, program, lto: Lto::Off, folds: true };
        subject.link(scratch.path(), &objects, &|_| Ok(())).map(drop)
    };
    link(program).or_else(|_| {
        program.manifest.is_position_independent = false;
        link(program)
    })
}
