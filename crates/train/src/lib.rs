//! Learns inlining policies from the linked size of real programs.
//!
//! A [`Program`] is a project's modules from before optimization. A [`Subject`] builds and links
//! one under a policy. A *trial* flips many unrelated decisions in one build, and credits each with
//! the change in the functions that it can reach. [`fit`] learns a model from such trials, and
//! [`tune`] keeps the flips that pay for one program.
//!
//! ```
//! # if !dwindle_testkit::has_tools(&["clang", "llvm-config", "c++", "ld.lld", "llvm-profdata"]) { return Ok(()); }
//! # let scratch = dwindle_testkit::Scratch::entered();
//! # scratch.write_sample(1);
//! # dwindle_plugin::Plugin::build(&dwindle_plugin::Compiler::identify("clang")?, &Default::default())?;
//! # scratch.run(r#"printf '[{"directory": "%s", "file": "unit_0.c", "command": "clang -Oz -c unit_0.c"}]' "$PWD" > compile_commands.json"#);
//! use dwindle_policy::Policy;
//! use dwindle_train::{Lto, Subject, Toolchain, capture};
//!
//! let tools = &Toolchain::find("clang".as_ref())?;
//! let project = "compile_commands.json".as_ref();
//! let output = &capture::Destination::new("corpus/app".as_ref())?;
//! let request = capture::Request { tools, project, output, lto: &[] };
//! let entries = dwindle_plugin::database::read(project)?;
//! let program = &capture::from_compile_commands(&request, entries, &[])?;
//! let subject = Subject { tools, program, lto: Lto::Off, folds: true, counts_imports: false };
//! let learned = subject.survey(&Policy::load(None, None)?)?.size;
//! assert!(0 < learned && learned <= subject.stock_size(None)?);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod boost;
pub mod capture;
mod corpus;
mod credit;
mod explore;
mod fit;
mod flips;
mod learn;
mod linked;
mod regress;
mod rollout;
mod slurm;
mod step;
mod subject;
mod survey;
mod tune;

use std::path::{Path, PathBuf};

pub use corpus::Program;
pub use fit::{Course, Round, fit};
pub use slurm::{Slurm, run_task};
pub use subject::{Lto, Subject, Toolchain};
pub use survey::{SizeErrors, Survey};
pub use tune::{Tuned, tune};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Tool(#[from] dwindle_plugin::Error),
    #[error("{path}: {why}")]
    Invalid { path: PathBuf, why: String },
}

impl Error {
    /// For `map_err`.
    fn at<Cause: ToString>(path: impl Into<PathBuf>) -> impl FnOnce(Cause) -> Self {
        |cause| Self::Invalid { path: path.into(), why: cause.to_string() }
    }
}

/// Writes a whole file or nothing, even if the process is killed.
pub fn save(path: &Path, contents: &[u8]) -> Result<(), Error> {
    dwindle_plugin::file::save(path, contents).map_err(Error::at(path))
}

/// The mean of ratios, such as sizes against a baseline.
pub fn geometric_mean(ratios: &[f64]) -> f64 {
    libm::exp(ratios.iter().copied().map(libm::log).sum::<f64>() / ratios.len() as f64)
}
