//! Runs `dwindle symbolize` and its drop-ins as their users would. llvm-symbolizer is the judge.

mod cache;
mod callers;
mod debuginfod;
mod drop_ins;
mod finding;
mod frames;
mod input;

use std::fmt::Write;

use dwindle_testkit::Scratch;

const SOURCES: [(&str, &str); 4] = [
    ("shapes.h", include_str!("sources/shapes.h")),
    ("shapes.cc", include_str!("sources/shapes.cc")),
    ("main.cc", include_str!("sources/main.cc")),
    ("main.rs", include_str!("sources/main.rs")),
];

/// A folder with the sources and `shims/`.
struct Folder(Scratch);

impl std::ops::Deref for Folder {
    type Target = Scratch;

    fn deref(&self) -> &Scratch {
        &self.0
    }
}

impl Folder {
    fn new() -> Self {
        let scratch = Scratch::new().with_program(env!("CARGO_BIN_EXE_dwindle"));
        for (name, text) in SOURCES {
            scratch.write(name, text);
        }
        scratch.run("dwindle shims shims");
        Self(scratch)
    }

    /// With the C++ sample as `program`, and its `addresses`.
    fn built(compiler: &str) -> Self {
        let folder = Self::new();
        folder.build(compiler);
        folder
    }

    fn build(&self, compiler: &str) {
        self.run(&format!(
            "{compiler} -c shapes.cc main.cc; {compiler} shapes.o main.o -o program"
        ));
        self.list_addresses("program", |name| name == "main" || name.contains("geometry"));
    }

    /// Writes every address of the functions that are wanted to `addresses`.
    fn list_addresses(&self, program: &str, is_wanted: impl Fn(&str) -> bool) {
        let mut addresses = String::new();
        for line in self.run(&format!("llvm-nm -S --defined-only {program}")).lines() {
            if let [start, size, "t" | "T" | "W", name] = line.split(' ').collect::<Vec<_>>()[..]
                && is_wanted(name)
            {
                let [start, size] = [start, size].map(|it| u64::from_str_radix(it, 16).unwrap());
                (start..start + size)
                    .for_each(|address| writeln!(addresses, "{address:#x}").unwrap());
            }
        }
        assert!(addresses.lines().count() > 32, "too few addresses for the bulk path");
        self.write("addresses", addresses);
    }

    /// What `dwindle symbolize FLAGS` says about `addresses`. It must not complain.
    #[track_caller]
    fn answers(&self, flags: &str) -> String {
        let outcome = self.try_run(&format!("dwindle symbolize {flags} < addresses"));
        assert_eq!((outcome.code, &*outcome.stderr), (Some(0), ""), "{flags}");
        outcome.stdout
    }

    /// The one line that `dwindle symbolize FLAGS` writes to standard error, and its answers.
    #[track_caller]
    fn complaint(&self, flags: &str) -> (String, String) {
        let outcome = self.try_run(&format!("dwindle symbolize {flags} < addresses"));
        assert_eq!((outcome.code, outcome.stderr.lines().count()), (Some(0), 1), "{outcome:?}");
        (outcome.stderr, outcome.stdout)
    }

    /// Where the debug file of a program belongs in a debug folder.
    fn build_id_path(&self, program: &str) -> String {
        let id = self.build_id(program);
        format!(".build-id/{}/{}.debug", &id[..2], &id[2..])
    }

    fn build_id(&self, program: &str) -> String {
        self.run(&format!("readelf -n {program} | sed -n 's/.*Build ID: //p'")).trim().into()
    }
}

#[track_caller]
fn assert_same(ours: &str, expected: &str, what: &str) {
    let difference = ours.lines().zip(expected.lines()).position(|(one, other)| one != other);
    let around = |text: &str| {
        let lines = text.lines().skip(difference.unwrap_or(0).saturating_sub(3));
        lines.take(7).collect::<Vec<_>>().join("\n")
    };
    assert!(ours == expected, "{what}: we say\n{}\nand not\n{}", around(ours), around(expected));
}
