//! Builds the programs under `programs/`, and keeps each before and after a rewrite.

use std::fs;
use std::path::Path;

use dwindle_testkit::Scratch;
use serde_json::Value;

/// A folder with the sources of one program.
pub fn sources(folder: &str) -> Scratch {
    let scratch = Scratch::new().with_program(env!("CARGO_BIN_EXE_dwindle"));
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/programs").join(folder);
    for source in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        fs::copy(&source, scratch.path(source.file_name().unwrap())).unwrap();
    }
    scratch
}

/// With one description left of a function that had several, gdb finds more values at its entry.
fn says_as_much(old: &str, new: &str) -> bool {
    match old.split_once("<optimized out>") {
        Some((known, _)) => {
            new.starts_with(known) && new.ends_with(old.rsplit("<optimized out>").next().unwrap())
        }
        None => old == new,
    }
}

/// A program as `old/program`, and what dwindle made of it as `new/program`.
pub struct Pair {
    pub scratch: Scratch,
    pub build: String,
}

impl Pair {
    /// Runs `build`, which writes `program`, and then deduplicates and compresses that.
    pub fn shrunk(folder: &str, build: &str) -> Self {
        Pair::shrunk_in(sources(folder), build)
    }

    pub fn shrunk_in(scratch: Scratch, build: &str) -> Self {
        scratch.run(&format!("{build}\nmkdir old new; mv program old"));
        let pair = Pair { scratch, build: build.into() };
        // In two steps, because compression alone would also count as a rewrite.
        pair.rewrite("dedup old/program -o new/program");
        pair.scratch.run("dwindle shrink -q new/program");
        pair
    }

    /// Runs a command that must rewrite and verify every file that it is given.
    #[track_caller]
    pub fn rewrite(&self, arguments: &str) {
        let report = self.scratch.run(&format!("dwindle --json {arguments}"));
        let report: Value = serde_json::from_str(&report).unwrap();
        for file in report["files"].as_array().unwrap() {
            assert_eq!(file["verified"], true, "{}: {file:#}", self.build);
        }
    }

    /// Checks that a shell line prints the same in both folders, and these phrases among it.
    #[track_caller]
    pub fn agree(&self, line: &str, phrases: &[&str]) {
        let [old, new] = ["old", "new"].map(|folder| {
            let printed = self.scratch.run(&format!("cd {folder}; {{\n{line}\n}} 2>&1"));
            printed.replace(&format!("/{folder}/"), "/")
        });
        let build = &self.build;
        if let Some((old, new)) =
            old.lines().zip(new.lines()).find(|(old, new)| !says_as_much(old, new))
        {
            panic!("after `{build}`, this:\n{old}\nbecame:\n{new}\nin the output of `{line}`");
        }
        assert_eq!(old.lines().count(), new.lines().count(), "after `{build}`:\n{old}\n{new}");
        for phrase in phrases {
            assert!(new.contains(phrase), "after `{build}`, no {phrase:?} in\n{new}");
        }
    }
}
