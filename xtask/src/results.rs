//! The recorded figures. They are kept in the repository, so that a run may renew only some.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::publish;

/// By input, then by tool: its figures, or why there are none.
pub type Grid<T> = BTreeMap<String, BTreeMap<String, Result<T, String>>>;

#[derive(Deserialize, Serialize)]
pub struct Results {
    /// The machine and the peers of the last run.
    pub setting: String,
    pub tables: BTreeMap<String, Grid<Cost>>,
    pub verdicts: Grid<Verdict>,
}

#[derive(Clone, Copy, Deserialize, Serialize)]
pub struct Cost {
    pub wall_seconds: f64,
    pub cpu_seconds: f64,
    pub peak_bytes: u64,
    /// Of the output, if it is an ELF file.
    pub debug_bytes: Option<u64>,
}

/// How many addresses got which kind of answer.
#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize)]
pub struct Verdict {
    pub same: usize,
    /// Another answer than before, which the original held too.
    pub also_held: usize,
    /// The tool missed frames or a place in the original, and now gives what the original holds.
    #[serde(default)]
    pub fuller: usize,
    pub different: usize,
}

impl Results {
    /// Changes the record and the docs at once, so that a run that is cut short keeps its work.
    pub fn record(change: impl FnOnce(&mut Self)) -> Result<()> {
        publish::renew(["xtask/results.json", "docs/benchmarks.md"], |results: &mut Self, page| {
            change(results);
            publish::all(results, page)
        })
    }
}
