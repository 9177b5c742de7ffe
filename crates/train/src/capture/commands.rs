//! Captures C and C++ from `compile_commands.json`.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use dwindle_plugin::database::{self, Entry, without_outputs};
use dwindle_plugin::tool;
use rayon::prelude::*;

use super::{Captured, Request, finish};
use crate::corpus::{Module, module_path};
use crate::{Error, Lto, Program};

/// Compiles each entry with our clang, at -Oz. Unless `only` is empty, an entry's source or output
/// must contain one of its texts.
pub fn from_compile_commands(
    request: &Request,
    mut entries: Vec<Entry>,
    only: &[String],
) -> Result<Program, Error> {
    let Request { tools, project, output, .. } = *request;
    let mut sources = BTreeSet::new();
    entries.retain(|entry| {
        let has = |text: &String| entry.file.contains(text) || entry.output.contains(text);
        (only.is_empty() || only.iter().any(has))
            && sources.insert(entry.directory.join(&entry.file))
    });
    if entries.is_empty() && !only.is_empty() {
        return Err(Error::at(project)("no source or output path contains a text of --only"));
    }
    let capture = |(index, entry): (usize, &Entry)| {
        let words = for_clang(database::without_launchers(&entry.arguments));
        let module = Module { flags: target_flags(&words), ..Module::default() };
        let lto = chosen_lto(&words);
        let bitcode = module_path(output.draft(), index);
        save_bitcode(&tools.clang, entry, words, &bitcode).map_err(Error::at(&entry.file))?;
        Ok((module, lto))
    };
    let captured = entries.par_iter().enumerate().map(capture);
    let (modules, kinds): (_, Vec<_>) = captured.collect::<Result<_, Error>>()?;
    let lto = kinds.into_iter().max().unwrap_or(Lto::Off);
    finish(request, Captured { modules, lto, is_rust: false })
}

/// A command's flags, with what its compiler's name says, and with headers read as source: a
/// precompiled one suits only the compiler and the level that made it.
fn for_clang(command: &[String]) -> Vec<String> {
    let name = command[0].rsplit('/').next().unwrap_or_default();
    let mut words: Vec<String> = Vec::new();
    words.extend(name.contains("++").then(|| "--driver-mode=g++".into()));
    // As in arm-none-eabi-g++-12.
    let unversioned =
        name.trim_end_matches(|letter: char| letter.is_ascii_digit() || ".-".contains(letter));
    let triple =
        unversioned.rsplit_once('-').map(|(triple, _)| triple).filter(|it| it.contains('-'));
    words.extend(triple.map(|triple| format!("--target={triple}")));
    let mut rest = without_outputs(&command[1..]).into_iter().map(String::as_str);
    while let Some(word) = rest.next() {
        let is_passed_on = words.last().is_some_and(|last| last == "-Xclang");
        match word {
            "-include-pch" if is_passed_on => _ = (words.pop(), rest.nth(1)),
            "-include" if !is_passed_on => {
                words.extend(["-Xclang", word, "-Xclang"].map(Into::into))
            }
            _ => words.push(word.into()),
        }
    }
    words
}

/// Flags that only GCC knows are left out.
fn save_bitcode(
    clang: &Path,
    entry: &Entry,
    mut words: Vec<String>,
    to: &Path,
) -> Result<(), dwindle_plugin::Error> {
    loop {
        let mut command = Command::new(clang);
        command.current_dir(&entry.directory).args(&words);
        command.args(["-c", "-w", "-Oz", "-g0", "-fno-lto", "-fno-whole-program-vtables"]);
        command.args(["-fno-color-diagnostics", "-emit-llvm", "-Xclang", "-disable-llvm-passes"]);
        let Err(error) = tool::run(command.arg("-o").arg(to)) else { return Ok(()) };
        let (message, count) = (error.to_string(), words.len());
        let is_named = |word, lead| message.contains(&format!("unknown argument{lead} '{word}'"));
        words.retain(|word| !is_named(word.clone(), ":") && !is_named(word.clone(), ""));
        if words.len() == count {
            return Err(error);
        }
    }
}

fn target_flags(words: &[String]) -> Vec<String> {
    const STARTS: [&str; 13] = [
        "--target=",
        "-m32",
        "-m64",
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

fn chosen_lto(words: &[String]) -> Lto {
    let kind = |word: &String| match word.as_str() {
        "-fno-lto" => Some(Lto::Off),
        "-flto=thin" => Some(Lto::Thin),
        _ => (word == "-flto" || word.starts_with("-flto=")).then_some(Lto::Full),
    };
    words.iter().rev().find_map(kind).unwrap_or(Lto::Off)
}
