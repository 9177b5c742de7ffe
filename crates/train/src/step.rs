//! One subject's work in one round. Its result is a file named by all that it depends on, so it is
//! done once, whichever process or machine does it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use dwindle_plugin::file;
use dwindle_policy::{Feature, Model, Policy, fingerprint};
use serde::{Deserialize, Serialize};

use crate::explore::{Findings, explore};
use crate::{Course, Error, Lto, Program, Subject, Toolchain, save};

/// Raise it when a step would come out differently.
const FORMAT: u32 = 1;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Step {
    clang: PathBuf,
    program: PathBuf,
    lto: Lto,
    folds: bool,
    trials: usize,
    seed: u64,
    known: BTreeSet<u64>,
    pub result: PathBuf,
}

impl Step {
    /// `state` is an absolute path.
    pub fn new(
        subject: &Subject,
        course: &Course,
        state: &Path,
        round: usize,
        model: &str,
        known: BTreeSet<u64>,
    ) -> Self {
        let Subject { tools, program, lto, folds, .. } = *subject;
        // The last model is only measured.
        let trials = if round == course.rounds { 0 } else { course.trials };
        let name = &program.name;
        let seed = fingerprint(format!("{} {round} {name} {lto:?}", course.seed).as_bytes());
        let inputs =
            (FORMAT, Feature::ALL, tools.plugin.llvm, program.fingerprint(), folds, trials);
        let key = fingerprint(format!("{inputs:?} {seed} {model} {known:?}").as_bytes());
        let result = state.join(format!("{round}-{name}-{lto:?}-{key:016x}.json"));
        let (clang, program) = (tools.clang.clone(), program.folder.clone());
        Self { clang, program, lto, folds, trials, seed, known, result }
    }

    /// A damaged result is simply made again.
    pub fn findings(&self) -> Option<Findings> {
        serde_json::from_slice(&file::read(&self.result).ok()?).ok()
    }

    pub fn run(&self, subject: &Subject, model: &Model) -> Result<Findings, Error> {
        let policy = Policy { model: model.clone(), ..Policy::default() };
        let findings = explore(subject, &policy, self.trials, self.seed, &self.known)?;
        save(&self.result, &serde_json::to_vec(&findings).map_err(Error::at(&self.result))?)?;
        Ok(findings)
    }

    /// In a process that has opened nothing yet.
    pub fn run_alone(&self, model: &Model) -> Result<(), Error> {
        let (tools, program) = (&Toolchain::find(&self.clang)?, &Program::open(&self.program)?);
        self.run(
            &Subject { tools, program, lto: self.lto, folds: self.folds, counts_imports: false },
            model,
        )
        .map(drop)
    }
}
