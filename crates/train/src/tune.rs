//! Searches the decisions of one program.

use std::time::Instant;

use dwindle_policy::Policy;
use rayon::prelude::*;

use crate::credit::credit;
use crate::flips::{self, Flip, Tried};
use crate::{Error, Subject};

/// Trials between two builds that confirm their gains, at least.
const TRIALS_AT_ONCE: usize = 2;

pub struct Tuned {
    pub policy: Policy,
    pub size_before: u64,
    pub size: u64,
    pub flips_tried: usize,
}

/// Tries flips until the deadline, or until none that is left pays. Rules are kept only if the
/// linked program is smaller with them. `report` sees the best so far, after each batch of builds.
pub fn tune(
    subject: &Subject,
    policy: Policy,
    seed: u64,
    deadline: Instant,
    report: &mut dyn FnMut(&Tuned) -> Result<(), Error>,
) -> Result<Tuned, Error> {
    let mut base = subject.roll_out(&policy)?;
    let size = base.linked.size;
    let mut tuned = Tuned { policy, size_before: size, size, flips_tried: 0 };
    let (mut tried, mut random) = (Tried::new(), fastrand::Rng::with_seed(seed));
    let mut size_at_sweep = size;
    report(&tuned)?;
    while Instant::now() < deadline {
        let candidates = flips::candidates(&base, true);
        let plans = (0..rayon::current_num_threads().max(TRIALS_AT_ONCE))
            .map(|_| flips::choose(&candidates, &mut tried, &mut random));
        let plans: Vec<_> = plans.filter(|plan| !plan.is_empty()).collect();
        if plans.is_empty() {
            // What failed before may pay now that its surroundings have changed.
            if size_at_sweep == tuned.size {
                break;
            }
            (tried, size_at_sweep) = (Tried::new(), tuned.size);
            continue;
        }
        tuned.flips_tried += plans.iter().map(Vec::len).sum::<usize>();
        let measure = |plan: &Vec<_>| {
            let trial = subject.roll_out(&flips::apply(&tuned.policy, plan))?;
            Ok(credit(&base, &trial, plan))
        };
        let growths = plans.par_iter().map(measure).collect::<Result<Vec<_>, Error>>()?;
        let measured = growths.into_iter().flatten().zip(plans.into_iter().flatten());
        let winners = pick_winners(measured.collect(), &mut tried);
        if !winners.is_empty() {
            let policy = flips::apply(&tuned.policy, &winners);
            let confirmed = subject.roll_out(&policy)?;
            if confirmed.linked.size < tuned.size {
                (tuned.policy, tuned.size) = (policy, confirmed.linked.size);
                base = confirmed;
            }
        }
        report(&tuned)?;
    }
    Ok(tuned)
}

/// The flips that paid, best first. One that overlaps a better one must be measured again.
fn pick_winners<'a, 'b>(
    mut measured: Vec<(i64, &'a Flip<'b>)>,
    tried: &mut Tried,
) -> Vec<&'a Flip<'b>> {
    measured.sort_by_key(|(growth, _)| *growth);
    let mut winners: Vec<&Flip> = Vec::new();
    for (_, flip) in measured.into_iter().take_while(|(growth, _)| *growth < 0) {
        if winners.iter().all(|winner| winner.footprint.is_disjoint(&flip.footprint)) {
            tried.insert((flip.target.clone(), !flip.inline));
            winners.push(flip);
        } else {
            tried.remove(&(flip.target.clone(), flip.inline));
        }
    }
    winners
}
