//! Runs each job on a copy, and weighs the results.

use std::io::{self, Write};
use std::path::Path;

use dwindle_dwarf::Sections;
use dwindle_elf::{ElfFile, Format, Level, Original};
use lzma_rust2::{XzOptions, XzWriter};
use rayon::prelude::*;

use crate::error::Result;
use crate::rewrite::deduplicate_alone;
use crate::rules::why_not_deduplicated;
use crate::schedule::drive_all;
use crate::share::Prepared;
use crate::{Error, Job, Keep, Options, Outcome, Split, find_tasks};

/// dpkg-deb's level, and the size of the blocks that xz's threads cut at that level.
const XZ_LEVEL: u32 = 6;
const XZ_BLOCK_SIZE: usize = 24 << 20;

/// One file that a job would make.
#[derive(Debug)]
pub struct Trial {
    pub name: &'static str,
    pub bytes: u64,
    pub packed: Option<Packed>,
}

/// The bytes that a file takes inside a package.
#[derive(Clone, Copy, Debug)]
pub struct Packed {
    pub xz: u64,
    pub zstd: u64,
}

pub fn run(path: &Path, elf: &ElfFile, sections: Sections, packages: bool) -> Result<Vec<Trial>> {
    // Three of the jobs start with the same step.
    let compat = Options::default().is_compat(elf);
    let deduplicated =
        why_not_deduplicated(elf)?.is_none().then(|| deduplicate_alone(&sections, compat));
    drop(sections);
    let folder = tempfile::Builder::new().prefix("dwindle-").tempdir()?;
    let output = folder.path().join("output");
    let split = Split { folder: folder.path().into(), keep: Keep::default() };
    let can_split = split.place(elf).is_some();
    let jobs = [
        ("compress", Job::Compress, None),
        ("dedup", Job::Dedup, None),
        ("shrink", Job::Shrink, None),
        ("shrink --split: the program", Job::Shrink, Some(split)),
    ];
    let mut trials = vec![weigh("as it is", elf, packages)?];
    for (name, job, split) in jobs.into_iter().filter(|(.., split)| can_split || split.is_none()) {
        let options = Options {
            job,
            split,
            verify: false,
            just_linked: true,
            move_appended: true,
            ..Options::default()
        };
        let mut prepared = Vec::new();
        if let Some(result) = deduplicated.as_ref().filter(|_| job.deduplicates()) {
            prepared
                .push((0, Prepared { original: Original::open(path)?, result: result.clone() }));
        }
        let tasks = find_tasks(&[path.into()], Some(&output))?;
        for report in drive_all(&tasks, prepared, &options, &(), None) {
            let (name, path) = match report.outcome {
                Outcome::Failed(Error::NotSplit(_) | Error::SkippedNotSplit(_)) => continue,
                Outcome::Failed(error) => return Err(error),
                Outcome::Created(_) => ("shrink --split: its debug file", &report.path),
                _ => (name, &output),
            };
            trials.push(weigh(name, &ElfFile::open(path)?, packages)?);
        }
    }
    Ok(trials)
}

fn weigh(name: &'static str, file: &ElfFile, packages: bool) -> io::Result<Trial> {
    let packed = packages.then(|| pack(file.bytes())).transpose()?;
    Ok(Trial { name, bytes: file.bytes().len() as u64, packed })
}

fn pack(bytes: &[u8]) -> io::Result<Packed> {
    let xz_size = |block: &[u8]| {
        let mut writer = XzWriter::new(Vec::new(), XzOptions::with_preset(XZ_LEVEL))?;
        writer.write_all(block)?;
        Ok(writer.finish()?.len() as u64)
    };
    let (xz, zstd) = rayon::join(
        || bytes.par_chunks(XZ_BLOCK_SIZE).map(xz_size).sum::<io::Result<u64>>(),
        || dwindle_codec::compress(bytes, Format::Zstd, Level::Best, &mut io::sink()),
    );
    Ok(Packed { xz: xz?, zstd: zstd? })
}
