//! The plugin in real compilers, the wrappers that load it, and training.

mod capture;
mod cargo;
mod clang;
mod errors;
mod training;

use std::collections::BTreeSet;

use dwindle_policy::{Model, Stage, Tree};
use dwindle_testkit::Scratch;
use serde_json::Value;

/// What the C++ program prints.
const ANSWER: &str = "-1063 -151\n55 7\n";

/// A folder with the C++ program, and the models `llvm`, `always` and `never`.
struct Project(Scratch);

impl std::ops::Deref for Project {
    type Target = Scratch;

    fn deref(&self) -> &Scratch {
        &self.0
    }
}

impl Project {
    fn new(compiler: &str) -> Self {
        let project = Self(Scratch::new().with_program(env!("CARGO_BIN_EXE_dwindle")));
        project.write("stock.h", include_str!("sources/stock.h"));
        project.write("stock.cc", include_str!("sources/stock.cc"));
        project.write("main.cc", include_str!("sources/main.cc"));
        project.write("llvm", Model::default().to_string());
        for (name, score) in [("always", 1), ("never", -1)] {
            let [all_calls, one_call] = [0; 2].map(|_| vec![Tree::Leaf(score)]);
            let model =
                Model { stages: Stage::ALL.into(), all_calls, one_call, ..Model::default() };
            project.write(name, model.to_string());
        }
        project.run(&format!("dwindle setup {compiler}"));
        project
    }

    fn with_rust(self, profile: &str) -> Self {
        let manifest =
            "[package]\nname = 'tally'\nedition = '2024'\n[profile.release]\nopt-level = 'z'\n";
        self.write("Cargo.toml", format!("{manifest}{profile}\n"));
        self.write(
            ".cargo/config.toml",
            "[build]\nrustflags = ['--cfg=from_config', '-Awarnings']\n",
        );
        self.write("src/main.rs", include_str!("sources/main.rs"));
        self
    }

    #[track_caller]
    fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.run(line)).unwrap()
    }

    fn log(&self, name: &str) -> Vec<Value> {
        let lines = String::from_utf8(self.read(name)).unwrap();
        lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    fn stages_in(&self, log: &str) -> Vec<Stage> {
        let stage = |line: &Value| Stage::ALL[line["features"]["stage"].as_u64().unwrap() as usize];
        self.log(log).iter().map(stage).collect::<BTreeSet<_>>().into_iter().collect()
    }

    fn are_equal(&self, one: &str, other: &str) -> bool {
        self.read(one) == self.read(other)
    }
}
