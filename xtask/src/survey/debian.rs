//! Shrinks each of Debian's smaller `-dbg` packages, and compares their small files with dwz's.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use serde_json::Value;

use crate::bench::measure::debug_bytes;
use crate::inputs::RECIPE_STEPS;
use crate::publish::number;
use crate::shell::Shell;

const LIST_PACKAGES: &str = r#"
    apt-cache search -n -- '-dbg$' | cut -d ' ' -f 1 | xargs apt-cache show --no-all-versions |
        awk '/^Package:/ { name = $2 } /^Size:/ && $2 < 30e6 { print name }' | sort -u"#;

/// dwz takes no compressed file. It writes nothing where it sees no gain.
const DEDUPLICATE_BOTH_WAYS: &str = r#"
    rm -f plain ours theirs; dwindle decompress -q "$FILE" -o plain
    dwz --odr -l none -L none plain -o theirs 2>/dev/null || rm -f theirs
    dwindle dedup -q --no-verify plain -o ours"#;

const SMALL_FILE: u64 = 4_000_000;

pub fn survey(shell: &Shell) -> Result<String> {
    let mut outcomes = BTreeMap::<String, usize>::new();
    let (mut packages, mut bytes, mut against_dwz) = (0, [0; 2], Vec::new());
    for package in shell.run(LIST_PACKAGES)?.lines() {
        let report = shell.with("PACKAGE", package).run(&format!(
            r#"{RECIPE_STEPS} rm -rf in out; mkdir in; (cd in; unpack "$PACKAGE"; rm ./*.deb)
               dwindle shrink --json in -o out"#
        ))?;
        let report: Value = serde_json::from_str(&report)?;
        let files = report["files"].as_array().into_iter().flatten();
        let files: Vec<_> = files.filter(|file| file["before"].is_object()).collect();
        packages += usize::from(!files.is_empty());
        for file in files {
            *outcomes.entry(outcome(file)).or_default() += 1;
            for (sum, side) in bytes.iter_mut().zip(["before", "after"]) {
                *sum += file[side]["debug_bytes"].as_u64().unwrap_or_default();
            }
            against_dwz.extend(size_against_dwz(shell, file)?);
        }
    }
    ensure!(!against_dwz.is_empty(), "no package was found: run apt-get update");
    let [before, after] = bytes.map(|bytes| number(bytes as f64 / 1e6));
    let rows = outcomes.iter().map(|(outcome, count)| format!("| {count} | {outcome} |\n"));
    let larger = against_dwz.iter().filter(|&&ratio| ratio > 1.0).count();
    let worst = against_dwz.iter().copied().fold(1.0, f64::max);
    Ok(format!(
        "{packages} packages hold debug info. It goes from {before} MB to {after} MB.\n\n\
         | files | outcome |\n|--:|---|\n{}\n\
         dwz takes {} of the files under 4 MB. `dwindle dedup` leaves {larger} of them larger than\n\
         `dwz --odr` does, by {:.1}% at most.\n",
        rows.collect::<String>(),
        against_dwz.len(),
        (worst - 1.0) * 100.0,
    ))
}

fn outcome(file: &Value) -> String {
    let notes = file["notes"].as_array().into_iter().flatten();
    let words: Vec<_> =
        [&file["status"]].into_iter().chain(notes).filter_map(Value::as_str).collect();
    words.join("; ")
}

/// Our debug info as a multiple of dwz's.
fn size_against_dwz(shell: &Shell, file: &Value) -> Result<Option<f64>> {
    if file["before"]["file_bytes"].as_u64() >= Some(SMALL_FILE) {
        return Ok(None);
    }
    shell.with("FILE", file["path"].as_str().unwrap_or_default()).run(DEDUPLICATE_BOTH_WAYS)?;
    let [ours, theirs] = ["ours", "theirs"].map(|name| debug_bytes(&shell.path(name)));
    Ok(ours.zip(theirs).map(|(ours, theirs)| ours as f64 / theirs as f64))
}
