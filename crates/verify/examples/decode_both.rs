//! Compares two files by decoding both, even where their bytes are the same. For profiling.
//!
//! `cargo run --release -p dwindle-verify --example decode_both BEFORE AFTER`

use std::error::Error;
use std::process::ExitCode;

use dwindle_dwarf::Sections;
use dwindle_elf::ElfFile;
use dwindle_verify::{Input, verify, verify_meaning};

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let [_, before, after] = &std::env::args_os().collect::<Vec<_>>()[..] else {
        return Err("usage: decode_both BEFORE AFTER".into());
    };
    let (old_file, new_file) = (ElfFile::open(before)?, ElfFile::open(after)?);
    let (old, new) = (Sections::load(&old_file)?, Sections::load(&new_file)?);
    let differences = if old.named == new.named {
        verify_meaning(&old, &new)?
    } else {
        verify(
            &Input { elf: &old_file, sections: &old },
            &Input { elf: &new_file, sections: &new },
        )?
    };
    differences.iter().for_each(|difference| println!("{difference}"));
    Ok(ExitCode::from(u8::from(!differences.is_empty())))
}
