//! What model files and decision files share: a version line, comments, and errors.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::{error, fmt};

const LARGEST_FILE: u64 = 64 << 20;
const PRIME: u64 = 0x100_0000_01b3;

#[derive(Debug)]
pub struct Error {
    pub path: PathBuf,
    pub fault: Fault,
}

#[derive(Debug)]
pub enum Fault {
    Unreadable(io::Error),
    NotAFile,
    TooLarge,
    WrongKind { kind: &'static str },
    WrongVersion { found: String, known: &'static str },
    BadLine { line: usize, why: String },
    Damaged,
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}: ", self.path.display())?;
        match &self.fault {
            Fault::Unreadable(error) => write!(out, "cannot read it: {error}"),
            Fault::NotAFile => write!(out, "not a regular file, and each compiler must read it"),
            Fault::TooLarge => write!(out, "larger than the limit of {} MB", LARGEST_FILE >> 20),
            Fault::WrongKind { kind } => write!(out, "not a {kind} file"),
            Fault::WrongVersion { found, known } => {
                write!(out, "format version {found}, but this dwindle reads version {known}")
            }
            Fault::BadLine { line, why } => write!(out, "line {line}: {why}"),
            Fault::Damaged => write!(out, "damaged or cut short: its checksum does not match"),
        }
    }
}

impl error::Error for Error {}

/// FNV-1a: the same on every machine and in every release.
pub fn fingerprint(bytes: &[u8]) -> u64 {
    let step = |hash: u64, &byte: &u8| (hash ^ u64::from(byte)).wrapping_mul(PRIME);
    bytes.iter().fold(0xcbf2_9ce4_8422_2325, step)
}

/// Of words, so that the space between them does not matter.
#[derive(Default)]
pub(crate) struct Checksum(pub u64);

impl Checksum {
    pub fn add(&mut self, word: &str) {
        self.0 = (self.0 ^ fingerprint(word.as_bytes())).wrapping_mul(PRIME);
    }
}

pub(crate) fn load<T>(path: &Path, parse: fn(&str) -> Result<T, Fault>) -> Result<T, Error> {
    let mut bytes = Vec::new();
    let read =
        File::open(path).and_then(|file| file.take(LARGEST_FILE + 1).read_to_end(&mut bytes));
    let parsed = match read {
        Err(error) => Err(Fault::Unreadable(error)),
        Ok(size) if size as u64 > LARGEST_FILE => Err(Fault::TooLarge),
        Ok(_) => parse(&String::from_utf8_lossy(&bytes)),
    };
    parsed.map_err(|fault| Error { path: path.into(), fault })
}

/// Every compilation reads a model, and Unicode's rules would double that time.
fn words(line: &str) -> Vec<&str> {
    let line = line.split_once(" # ").map_or(line, |(line, _comment)| line);
    match line.is_ascii() {
        true => line.split_ascii_whitespace().collect(),
        false => line.split_whitespace().collect(),
    }
}

/// The number and words of each line after `KIND VERSION`, but for blank lines and comments.
pub(crate) fn lines<'a>(
    text: &'a str,
    kind: &'static str,
    known: &'static str,
) -> Result<impl Iterator<Item = (usize, Vec<&'a str>)>, Fault> {
    let lines = text.trim_start_matches('\u{feff}').lines();
    let mut lines = (1..)
        .zip(lines.map(|line| words(line)))
        .filter(|(_, words)| words.first().is_some_and(|word| !word.starts_with('#')));
    match lines.next().unwrap_or_default().1[..] {
        [first, version] if first == kind && version == known => Ok(lines),
        [first, found] if first == kind => Err(Fault::WrongVersion { found: found.into(), known }),
        _ => Err(Fault::WrongKind { kind }),
    }
}
