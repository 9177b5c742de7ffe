//! PGO in real compilers: differing copies, drift, the check, and the two-command loop.

mod check;
mod copies;
mod drift;
mod errors;
mod projects;

use dwindle_testkit::Scratch;
use serde_json::Value;

const SOURCES: [(&str, &str); 6] = [
    ("shared.h", include_str!("sources/shared.h")),
    ("owner.cc", include_str!("sources/owner.cc")),
    ("guest.cc", include_str!("sources/guest.cc")),
    ("main.cc", include_str!("sources/main.cc")),
    ("sorter.cc", include_str!("sources/sorter.cc")),
    ("src/main.rs", include_str!("sources/main.rs")),
];
/// Makes LLVM print each module as PGO leaves it.
const PRINT: &str = "-print-before=pgo-icall-prom";

/// A folder with all the sources.
struct Project(Scratch);

impl std::ops::Deref for Project {
    type Target = Scratch;

    fn deref(&self) -> &Scratch {
        &self.0
    }
}

impl Project {
    fn without_plugin() -> Self {
        let project = Self(Scratch::new().with_program(env!("CARGO_BIN_EXE_dwindle")));
        for (name, text) in SOURCES {
            project.write(name, text);
        }
        project
    }

    /// The plugin is built once, and shared with the tests of inlining.
    fn new(compiler: &str) -> Self {
        let project = Self::without_plugin();
        project.run(&format!("dwindle setup {compiler}"));
        project
    }

    fn with_manifest(self, profile: &str) -> Self {
        let package = "[package]\nname = 'tally'\nedition = '2024'\n";
        self.write("Cargo.toml", format!("{package}[profile.release]\n{profile}\n"));
        self
    }

    /// Trains into the folder `raw`, and returns what the program prints.
    #[track_caller]
    fn train(&self, flags: &str, build: &str) -> String {
        self.run(&format!("rm -rf raw; dwindle cc --profile-generate=raw {flags} {build}; ./a.out"))
    }

    /// Trains without dwindle into `stock.profdata`.
    #[track_caller]
    fn train_stock(&self, build: &str) {
        self.run(&format!(
            "rm -rf stock; {build} -fprofile-generate=stock; ./a.out
             llvm-profdata merge stock -o stock.profdata"
        ));
    }

    #[track_caller]
    fn annotated(&self, compile: &str) -> Annotated {
        Annotated(self.run(&format!("{compile} -c -o annotated.o -mllvm {PRINT} 2>&1")))
    }

    #[track_caller]
    fn check(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.run(&format!("dwindle --json pgo check {arguments}"))).unwrap()
    }

    fn edit(&self, name: &str, old: &str, new: &str) {
        let text = String::from_utf8(self.read(name)).unwrap();
        assert!(text.contains(old), "{old}");
        self.write(name, text.replace(old, new));
    }
}

/// A module's text.
struct Annotated(String);

impl Annotated {
    /// The counts on the function whose symbol has this text: its entry count, then its weights and
    /// sampled values.
    #[track_caller]
    fn counts(&self, symbol: &str) -> Vec<String> {
        let mut lines = self
            .0
            .lines()
            .skip_while(|it| !(it.starts_with("define") && it.contains(symbol)))
            .peekable();
        assert!(lines.peek().is_some(), "{symbol} is not in {:.400}", self.0);
        let rest: Vec<_> = lines.collect();
        let node = |line: &&str| {
            let number = line.split_once("!prof ")?.1.split([' ', ',']).next()?;
            let text =
                rest.iter().find_map(|it| it.strip_prefix(number)?.strip_prefix(" = !{!"))?;
            Some(
                ["i32 ", "i64 ", "\"", ",", "}"]
                    .iter()
                    .fold(text.to_owned(), |text, it| text.replace(it, "")),
            )
        };
        rest.iter().take_while(|line| **line != "}").filter_map(node).collect()
    }

    #[track_caller]
    fn entries(&self, symbol: &str) -> Option<u64> {
        self.counts(symbol).first()?.strip_prefix("function_entry_count ")?.parse().ok()
    }
}

/// Each loss of a report, as its function and its cause.
fn losses(report: &Value) -> Vec<(&str, &str)> {
    let all = report["losses"].as_array().unwrap().iter();
    all.map(|it| (it["function"].as_str().unwrap(), it["cause"].as_str().unwrap())).collect()
}
