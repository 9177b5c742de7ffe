//! Policy iteration: measure flips against the current model, then fit a new one to all so far.

use std::fs;
use std::path::{Path, PathBuf};

use dwindle_policy::{Feature, Features, Model, Policy, fingerprint};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::boost::{self, Sample};
use crate::credit::credit;
use crate::flips::{self, Tried};
use crate::{Error, Subject, geometric_mean, save};

/// One freak flip must not outvote a hundred usual ones.
const LARGEST_STAKE: i64 = 600;
/// Part of each saved step's name. Raise it when a step would come out differently.
const STEP_FORMAT: u32 = 1;

pub struct Course {
    pub seed: u64,
    pub rounds: usize,
    /// Builds with flips, for each subject in each round.
    pub trials: usize,
    /// Finished builds are kept here, named by all that they depend on.
    pub state: PathBuf,
}

/// How the model that was learned in so many rounds does on the subjects.
#[derive(Clone)]
pub struct Round {
    pub number: usize,
    pub model: Model,
    /// The flips that it was learned from.
    pub flips: usize,
    /// Its sizes against LLVM's, in the geometric mean.
    pub ratio: f64,
}

/// What one subject gave in one round.
#[derive(Serialize, Deserialize)]
struct Step {
    size: u64,
    flips: Vec<Measured>,
}

#[derive(Serialize, Deserialize)]
struct Measured {
    /// What inlining all these calls saved.
    saving: i64,
    sites: Vec<Vec<i32>>,
}

/// Returns the best round. Round 0 is LLVM's heuristic, so the result is never worse on the subjects.
pub fn fit(
    subjects: &[Subject],
    course: &Course,
    step_done: &(dyn Fn() + Sync),
    round_done: &dyn Fn(&Round),
) -> Result<Round, Error> {
    fs::create_dir_all(&course.state).map_err(Error::at(&course.state))?;
    let mut round = Round { number: 0, model: Model::default(), flips: 0, ratio: 1.0 };
    let mut best = round.clone();
    let mut stock = None;
    let mut samples = Vec::new();
    loop {
        let run = |subject| resume(subject, course, &round).inspect(|_| step_done());
        let steps = subjects.par_iter().map(run).collect::<Result<Vec<_>, _>>()?;
        let sizes: Vec<_> = steps.iter().map(|step| step.size.max(1) as f64).collect();
        let stock = stock.get_or_insert_with(|| sizes.clone());
        let ratios: Vec<_> = sizes.iter().zip(stock).map(|(size, stock)| size / *stock).collect();
        round.ratio = geometric_mean(&ratios);
        round_done(&round);
        if round.ratio < best.ratio {
            best = round.clone();
        }
        if round.number == course.rounds {
            return Ok(best);
        }
        for flip in steps.iter().flat_map(|step| &step.flips) {
            round.flips += 1;
            samples.extend(flip.samples());
        }
        round.model = boost::learn(&samples);
        round.number += 1;
    }
}

impl Measured {
    fn samples(&self) -> impl Iterator<Item = Sample> {
        let saving =
            self.saving.clamp(-LARGEST_STAKE, LARGEST_STAKE) as f64 / self.sites.len() as f64;
        let sites = self.sites.iter().filter_map(|site| site[..].try_into().ok());
        sites.map(move |site| Sample { features: Features(site), saving })
    }
}

fn resume(subject: &Subject, course: &Course, round: &Round) -> Result<Step, Error> {
    // The last model is only measured.
    let trials = if round.number == course.rounds { 0 } else { course.trials };
    let Subject { tools, program, lto, folds } = subject;
    let seed = fingerprint(
        format!("{} {} {} {lto:?}", course.seed, round.number, program.name).as_bytes(),
    );
    let inputs =
        (STEP_FORMAT, Feature::ALL, tools.plugin.llvm, program.fingerprint(), folds, trials);
    let key = fingerprint(format!("{inputs:?} {seed} {}", round.model).as_bytes());
    let path = course.state.join(format!("{key:016x}.json"));
    if let Some(step) = load(&path) {
        return Ok(step);
    }
    let step = explore(
        subject,
        &Policy { model: round.model.clone(), ..Policy::default() },
        trials,
        seed,
    )?;
    save(&path, &serde_json::to_vec(&step).map_err(Error::at(&path))?)?;
    Ok(step)
}

/// A damaged step is simply done again.
fn load(path: &Path) -> Option<Step> {
    serde_json::from_slice(&fs::read(path).ok()?).ok()
}

fn explore(subject: &Subject, policy: &Policy, trials: usize, seed: u64) -> Result<Step, Error> {
    let base = subject.roll_out(policy)?;
    let candidates = flips::candidates(&base, false);
    let (mut tried, mut random) = (Tried::new(), fastrand::Rng::with_seed(seed));
    let plans = (0..trials).map(|_| flips::choose(&candidates, &mut tried, &mut random));
    let plans: Vec<_> = plans.take_while(|plan| !plan.is_empty()).collect();
    let measure = |plan: &Vec<_>| {
        let trial = subject.roll_out(&flips::apply(policy, plan))?;
        let measured =
            plan.iter().zip(credit(&base, &trial, plan)).map(|(flip, growth)| Measured {
                saving: if flip.inline { -growth } else { growth },
                sites: flip.sites.iter().map(|site| site.features.0.into()).collect(),
            });
        Ok(measured.collect())
    };
    let flips = plans.par_iter().map(measure).collect::<Result<Vec<Vec<_>>, Error>>()?;
    Ok(Step { size: base.linked.size, flips: flips.into_iter().flatten().collect() })
}
