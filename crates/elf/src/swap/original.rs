//! A file that we may replace, and how it looked when we opened it.

use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use object::archive;

use super::attributes;
use crate::source::Source;
use crate::{Archive, ElfFile, Error, Result};

#[derive(Debug)]
pub enum Contents {
    Elf(ElfFile),
    Archive(Archive),
}

impl Contents {
    pub(super) fn parse(source: Source) -> Result<Self> {
        if [archive::MAGIC, archive::THIN_MAGIC]
            .iter()
            .any(|magic| source.bytes().starts_with(magic))
        {
            Archive::parse(source).map(Self::Archive)
        } else {
            ElfFile::parse(source).map(Self::Elf)
        }
    }

    /// The room that the debug sections take in the file.
    pub fn debug_size(&self) -> u64 {
        match self {
            Self::Elf(elf) => elf.debug_size(),
            Self::Archive(archive) => archive.debug_size(),
        }
    }
}

/// Who may read a file.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Readers {
    owner: (u32, u32),
    mode: u32,
    pub(super) access_list: Option<Vec<u8>>,
}

/// An open file of any kind.
#[derive(Debug)]
pub struct Original {
    pub(crate) source: Source,
    metadata: Metadata,
}

impl Original {
    pub fn open(path: &Path) -> Result<Self> {
        let source = Source::open(path)?;
        Ok(Self { metadata: source.file().metadata()?, source })
    }

    pub fn metadata(&self) -> &Metadata {
        &self.metadata
    }

    /// Parses the file. One that is neither ELF nor an archive gives [`Error::NotElf`].
    pub fn contents(&self) -> Result<Contents> {
        Contents::parse(self.source.clone())
    }

    /// Whether the file bears a kernel module's signature or an IMA signature. No rewrite keeps it.
    pub fn is_signed(&self, contents: &Contents) -> bool {
        matches!(contents, Contents::Elf(elf) if elf.signature_start().is_some())
            || attributes::has_ima_signature(self.source.file())
    }

    /// `None` if everybody may read the file.
    pub fn only_readers(&self) -> Option<Readers> {
        let mode = self.metadata.mode() & 0o444;
        (mode != 0o444).then(|| Readers {
            owner: (self.metadata.uid(), self.metadata.gid()),
            mode,
            access_list: attributes::access_list(self.source.file()),
        })
    }

    /// Whether `path` still names this file.
    pub(super) fn is_at(&self, path: &Path) -> bool {
        fs::symlink_metadata(path).is_ok_and(|now| is_same_file(&now, &self.metadata))
    }

    pub(super) fn check_untouched(&self) -> Result<()> {
        let stamp = |file: &Metadata| {
            [file.size() as i64, file.mtime(), file.mtime_nsec(), file.ctime(), file.ctime_nsec()]
        };
        let is_untouched = stamp(&self.source.file().metadata()?) == stamp(&self.metadata);
        if is_untouched { Ok(()) } else { Err(Error::ChangedMeanwhile) }
    }
}

pub(super) fn is_same_file(first: &Metadata, second: &Metadata) -> bool {
    (first.dev(), first.ino()) == (second.dev(), second.ino())
}
