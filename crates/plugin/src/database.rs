//! Reads `compile_commands.json`.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::Error;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

#[derive(Clone, Debug, Default, Deserialize)]
pub struct Entry {
    pub directory: PathBuf,
    pub file: String,
    #[serde(default)]
    pub output: String,
    #[serde(default)]
    command: String,
    /// The compiler first. Never empty.
    #[serde(default)]
    pub arguments: Vec<String>,
}

/// The entries for all but assembly code and precompiled headers.
pub fn read(database: &Path) -> Result<Vec<Entry>, Error> {
    let read = || {
        // As a stream, so that what is no JSON is refused before it fills the memory.
        let mut text = BufReader::new(File::open(database)?);
        if text.fill_buf()?.starts_with(BYTE_ORDER_MARK) {
            text.consume(BYTE_ORDER_MARK.len());
        }
        let mut entries: Vec<Entry> = serde_json::from_reader(text)?;
        entries.retain(|entry| ![".s", ".S", ".asm"].iter().any(|end| entry.file.ends_with(end)));
        for entry in &mut entries {
            if entry.arguments.is_empty() {
                let words = shlex::split(&entry.command).filter(|words| !words.is_empty());
                entry.arguments = words
                    .ok_or_else(|| io::Error::other(format!("{}: bad command", entry.file)))?;
            }
            entry.directory = database.with_file_name(".").join(&entry.directory);
        }
        entries.retain(|entry| !crate::clang::makes_header(&entry.arguments));
        Ok(entries)
    };
    read().map_err(Error::at(database))
}

/// From the compiler on.
pub fn without_launchers(words: &[String]) -> &[String] {
    const LAUNCHERS: [&str; 5] = ["ccache", "sccache", "distcc", "icecc", "buildcache"];
    const OURS_WITH_FILE: [&str; 4] = ["--profile-use", "--model", "--decisions", "--log"];
    let name = |word: &String| word.rsplit('/').next().unwrap_or_default().to_owned();
    let is_clang = |word: &String| !word.starts_with('-') && name(word).starts_with("clang");
    let compiler = match words.first().map(name).as_deref() {
        Some("dwindle") => (1..words.len())
            .find(|&at| is_clang(&words[at]) && !OURS_WITH_FILE.contains(&words[at - 1].as_str())),
        _ => words.iter().position(|word| !LAUNCHERS.contains(&name(word).as_str())),
    };
    &words[compiler.unwrap_or(0)..]
}

/// Without the flags that make clang write files.
pub fn without_outputs(words: &[String]) -> Vec<&String> {
    const WITH_FILE: [&str; 6] = ["-o", "-MF", "-MT", "-MQ", "-MJ", "--serialize-diagnostics"];
    const ALONE: [&str; 12] = [
        "-MD",
        "-MMD",
        "-MP",
        "-Wp,-M",
        "-save-temps",
        "-ftime-trace",
        "--coverage",
        "-ftest-coverage",
        "-fsave-optimization-record",
        "-foptimization-record-file",
        "-fproc-stat-report",
        "-fmodule-output",
    ];
    let mut kept = Vec::new();
    let mut words = words.iter();
    while let Some(word) = words.next() {
        if ["-mllvm", "-Xclang", "-Xlinker"].contains(&word.as_str()) {
            kept.push(word);
            kept.extend(words.next());
        } else if WITH_FILE.contains(&word.as_str()) {
            words.next();
        } else if !WITH_FILE.iter().chain(&ALONE).any(|flag| word.starts_with(flag)) {
            kept.push(word);
        }
    }
    kept
}
