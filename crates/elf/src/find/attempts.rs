//! Tries places in turn, and remembers them for the message if none has the file.

use std::path::{Path, PathBuf};
use std::{fmt, io};

use crate::{ElfFile, Error};

/// An open file, and where it is.
#[derive(Debug)]
pub struct Found {
    pub path: PathBuf,
    pub file: ElfFile,
}

/// A search that has failed so far.
#[derive(Clone, Debug, thiserror::Error)]
pub struct NotFound {
    /// What was looked for.
    pub wanted: String,
    pub places: Vec<Place>,
}

/// A path or a server that was tried.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    pub name: String,
    /// Why what was there would not do. `None` if nothing was there.
    pub fault: Option<String>,
}

/// Says why a file is not the one wanted.
pub type Judge<'a> = &'a dyn Fn(&ElfFile) -> Result<(), String>;

impl NotFound {
    pub fn new(wanted: impl Into<String>) -> Self {
        Self { wanted: wanted.into(), places: Vec::new() }
    }

    /// The first of these files that passes.
    pub fn try_paths(
        &mut self,
        paths: impl IntoIterator<Item = PathBuf>,
        judge: Judge,
    ) -> Option<Found> {
        paths.into_iter().find_map(|path| {
            let fault = match ElfFile::open(&path).map(|file| (judge(&file), file)) {
                Ok((Ok(()), file)) => return Some(Found { path, file }),
                Ok((Err(fault), _)) => Some(fault),
                Err(Error::Io(error)) if is_absent(&error) => None,
                Err(error) => Some(error.to_string()),
            };
            self.add(path.to_string_lossy().into_owned(), fault);
            None
        })
    }

    /// Records that the file at a path proved to be of no use.
    pub fn note(&mut self, path: &Path, fault: &str) {
        self.add(path.to_string_lossy().into_owned(), Some(fault.into()));
    }

    pub(super) fn add(&mut self, name: String, fault: Option<String>) {
        if !self.places.iter().any(|place| place.name == name) {
            self.places.push(Place { name, fault });
        }
    }
}

fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}

impl fmt::Display for NotFound {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "found no {}", self.wanted)?;
        for (index, Place { name, fault }) in self.places.iter().enumerate() {
            write!(out, "{}{name}", if index == 0 { "; looked in " } else { ", " })?;
            if let Some(fault) = fault {
                write!(out, " ({fault})")?;
            }
        }
        Ok(())
    }
}
