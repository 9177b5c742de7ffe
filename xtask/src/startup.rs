//! Records which functions a short `dwindle symbolize` runs, as a linker script.

use std::collections::BTreeSet;
use std::fs;

use anyhow::{Result, ensure};

use crate::repository;
use crate::shell::Shell;
use crate::symbolize::build_small;

const HEAD: &str = "\
/* Puts the code of a short `dwindle symbolize` side by side, so that few pages are mapped for it.
   Written by `cargo xtask startup`. A name that is out of date only costs time. */
SECTIONS {
  .text.start : {
    *crt*.o(.text)
    *(
      .text.main
";
const TAIL: &str = "    )\n  }\n} INSERT BEFORE .text;\n";

pub fn run(shell: &Shell) -> Result<()> {
    let address = build_small(shell)?;
    // The patterns leave out hashes, and the back-references that their lengths shift.
    let functions = shell.run(&format!(
        r#"valgrind -q --tool=callgrind --demangle=no --compress-strings=no \
               --callgrind-out-file=calls dwindle symbolize -e subject {address} > /dev/null
           sed -En "s/'.*//; s/\.llvm\..*//; s/^fn=(_ZN.*17h)[0-9a-f]{{16}}E$/\1*/p
                    /^fn=_R/ {{ s/^fn=//; s/Cs[0-9a-zA-Z]+_/Cs*_/g; s/B[0-9a-zA-Z]{{0,2}}_/B*_/g; p }}" calls"#
    ))?;
    let functions: BTreeSet<_> = functions.lines().collect();
    ensure!(!functions.is_empty(), "this build of dwindle has no symbols");
    let patterns: String = functions.iter().map(|name| format!("      .text*.{name}\n")).collect();
    Ok(fs::write(repository().join("crates/dwindle/startup.ld"), [HEAD, &patterns, TAIL].concat())?)
}
