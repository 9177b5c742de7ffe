//! Seeded random code addresses.

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};
use dwindle_elf::ElfFile;

/// Draws addresses evenly from the program's code, and lists them in the file `list`.
pub fn write_sample(program: &Path, count: usize, list: &Path) -> Result<()> {
    let file = ElfFile::open(program)?;
    let code = || file.sections().iter().filter(|section| section.is_executable());
    let total: u64 = code().map(|section| section.size).sum();
    ensure!(total > 0, "{} has no code", program.display());
    let mut random = fastrand::Rng::with_seed(1);
    let draw = |_| {
        let mut rest = random.u64(..total);
        let section = code().find(|it| rest.checked_sub(it.size).map(|left| rest = left).is_none());
        section.map(|section| format!("{:#x}\n", section.address + rest))
    };
    Ok(fs::write(list, (0..count).filter_map(draw).collect::<String>())?)
}
