//! Decides which calls to inline, for size.
//!
//! A [`Policy`] is a learned [`Model`], and [`Rules`] for one project that override it. Inference
//! uses only integers, so it gives the same answer on every machine.
//!
//! ```
//! use dwindle_policy::{Decider, Features, Model, Plan, Policy, Rules};
//!
//! let rules = Rules::parse("dwindle-decisions 1\ninline parse in main\n")?;
//! let policy = Policy { model: Model::shipped(), rules };
//! let decision = policy.decide("main", "parse", &Features::default(), &mut Plan::Open);
//! assert_eq!(decision, (true, Decider::Rule));
//! # Ok::<(), dwindle_policy::Fault>(())
//! ```

mod features;
mod model;
mod rules;
mod terms;
mod text;

use std::path::Path;

pub use features::{Feature, Features, Linkage, Stage};
pub use model::{Model, Plan};
pub use rules::{Rules, Target, stable_name};
pub use terms::{Estimate, Tree};
pub use text::{Error, Fault, fingerprint};

/// The environment variables through which the plugin is told what to do.
pub mod variables {
    /// `size` switches the learned inliner on.
    pub const INLINE: &str = "DWINDLE_INLINE";
    pub const MODEL: &str = "DWINDLE_INLINE_MODEL";
    pub const RULES: &str = "DWINDLE_INLINE_DECISIONS";
    pub const LOG: &str = "DWINDLE_INLINE_LOG";
    /// Not empty if a link will optimize all crates together. rustc's stage does not tell: it
    /// prepares crates for that as for the ThinLTO within each.
    pub const JOINS_CRATES: &str = "DWINDLE_INLINE_JOINS_CRATES";
    /// rustc's `opt-level`. From LLVM 23 on, the pipeline of a link does not tell `z` from `2`.
    pub const RUST_LEVEL: &str = "DWINDLE_INLINE_RUST_LEVEL";
    /// If it is not empty, the log leaves features out.
    pub const BRIEF_LOG: &str = "DWINDLE_INLINE_BRIEF_LOG";
}

/// This crate's files, from which the plugin is built on the user's machine.
pub const SOURCES: &[(&str, &str)] = &[
    ("lib.rs", include_str!("lib.rs")),
    ("features.rs", include_str!("features.rs")),
    ("model.rs", include_str!("model.rs")),
    ("rules.rs", include_str!("rules.rs")),
    ("terms.rs", include_str!("terms.rs")),
    ("text.rs", include_str!("text.rs")),
    ("size.model", include_str!("size.model")),
];

/// No model or rule may grow a function past this many instructions: compile time would explode.
const LARGEST_CALLER: i32 = 10_000;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Policy {
    pub model: Model,
    pub rules: Rules,
}

/// Who made a decision.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Decider {
    Llvm,
    Model,
    Rule,
}

impl Decider {
    pub fn name(self) -> &'static str {
        match self {
            Self::Llvm => "llvm",
            Self::Model => "model",
            Self::Rule => "rule",
        }
    }
}

impl Policy {
    /// Without a model file, the shipped model is used.
    pub fn load(model: Option<&Path>, rules: Option<&Path>) -> Result<Self, Error> {
        Ok(Self {
            model: model.map_or_else(|| Ok(Model::shipped()), Model::load)?,
            rules: rules.map(Rules::load).transpose()?.unwrap_or_default(),
        })
    }

    /// Whether to inline a call that LLVM neither demands nor forbids. Takes [`stable_name`]s, and
    /// the callee's plan.
    pub fn decide(
        &self,
        caller: &str,
        callee: &str,
        features: &Features,
        plan: &mut Plan,
    ) -> (bool, Decider) {
        let by_llvm = (features.has(Feature::LlvmInlines), Decider::Llvm);
        let by_rule = self.rules.decide(caller, callee, features.is_at_link());
        let by_rule = by_rule.map(|inline| (inline, Decider::Rule));
        let by_model = || self.model.decide(features, plan).map(|inline| (inline, Decider::Model));
        match by_rule.or_else(by_model) {
            Some((true, _)) if features[Feature::CallerInstructions] > LARGEST_CALLER => by_llvm,
            decision => decision.unwrap_or(by_llvm),
        }
    }

    /// Reads the files as [`Self::load`] does, and returns a number that changes when their meaning
    /// does. The shipped model is not read: every compilation waits for this.
    pub fn check(model: Option<&Path>, rules: Option<&Path>) -> Result<u64, Error> {
        // We would wait for a pipe's writer, and then leave nothing for the compiler.
        let is_special = |path: &&Path| path.metadata().is_ok_and(|about| !about.is_file());
        if let Some(path) = model.into_iter().chain(rules).find(is_special) {
            return Err(Error { path: path.into(), fault: Fault::NotAFile });
        }
        let model = model.map(Model::load).transpose()?.map(|model| model.to_string());
        let rules = rules.map(Rules::load).transpose()?.unwrap_or_default();
        Ok(fingerprint(format!("{}{rules}", model.unwrap_or_default()).as_bytes()))
    }
}
