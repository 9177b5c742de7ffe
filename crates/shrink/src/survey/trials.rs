//! Runs each job on a copy, and weighs the results.

use std::io::{self, Write};
use std::path::Path;

use dwindle_elf::{ElfFile, Format, Level};
use lzma_rust2::{XzOptions, XzWriter};
use rayon::prelude::*;

use crate::error::Result;
use crate::{Job, Keep, Options, Outcome, Split, find_tasks};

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

pub fn run(path: &Path, elf: &ElfFile, packages: bool) -> Result<Vec<Trial>> {
    let folder = tempfile::Builder::new().prefix("dwindle-").tempdir()?;
    let output = folder.path().join("output");
    let split = Split { folder: folder.path().into(), keep: Keep::default() };
    let can_split = matches!(split.place(elf), Some(Ok(_)));
    let jobs = [
        ("compress", Job::Compress, None),
        ("dedup", Job::Dedup, None),
        ("shrink", Job::Shrink, None),
        ("shrink --split: the program", Job::Shrink, Some(split)),
    ];
    let mut trials = vec![weigh("as it is", elf, packages)?];
    for (name, job, split) in jobs.into_iter().filter(|(.., split)| can_split || split.is_none()) {
        let options =
            Options { job, split, verify: false, just_linked: true, ..Options::default() };
        for report in crate::run(&find_tasks(&[path.into()], Some(&output))?, &options, &())? {
            let (name, path) = match report.outcome {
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
