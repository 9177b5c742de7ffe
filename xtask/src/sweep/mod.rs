//! Times each command beside its fastest peer at four sizes, and writes the table of the sweep.

mod jobs;

use std::collections::BTreeMap;
use std::fs;

use anyhow::{Context, Result, ensure};
use clap::builder::PossibleValuesParser;

use crate::bench::measure::{once, without_shell};
use crate::inputs::RECIPE_STEPS;
use crate::publish::{fill, number, renew};
use crate::results::Cost;
use crate::shell::Shell;
use crate::{addresses, is_selected};
use jobs::{CROWD, JOBS, Job, SIZES, STEPS, Size};

const ADDRESSES: usize = 1000;
const MAX_ROUNDS: usize = 30;
/// No further round starts once the tools have taken this long in all.
const ENOUGH_SECONDS: f64 = 3.0;

/// Each cell of the table, by job and size.
type Record = BTreeMap<String, BTreeMap<String, String>>;

pub fn job_names() -> PossibleValuesParser {
    PossibleValuesParser::new(JOBS.iter().map(|job| job.name))
}

pub fn size_names() -> PossibleValuesParser {
    PossibleValuesParser::new(SIZES.iter().map(|size| size.name))
}

pub fn run(shell: &Shell, jobs: &[String], sizes: &[String]) -> Result<()> {
    let shells = SIZES.iter().map(|size| prepare(shell, size)).collect::<Result<Vec<_>>>()?;
    for job in JOBS.iter().filter(|job| is_selected(jobs, job.name)) {
        for (size, shell) in SIZES.iter().zip(&shells) {
            if is_selected(sizes, size.name) && (job.takes_many_files || size.name != CROWD) {
                let cell = compare(shell, job).with_context(|| job.name)?;
                eprintln!("{}, {}: {cell}", job.name, size.name);
                record(job, size, cell)?;
            }
        }
    }
    Ok(())
}

/// Makes the inputs of a size unless they are there, and returns a shell in their folder.
fn prepare(shell: &Shell, size: &Size) -> Result<Shell> {
    let shell = shell
        .with("SHIMS", shell.path("shims"))
        .with("DWINDLE_CACHE_DIR", shell.path("sweep/cache"))
        .with("CORES", std::thread::available_parallelism()?.to_string())
        .with("SIZE", size.name)
        .with("COUNT", size.count.to_string())
        .inside(&format!("sweep/{}", size.name))?;
    if !shell.path("requests").exists() {
        shell.run(&format!("{RECIPE_STEPS} {STEPS} rm -rf ./*; mkdir in; {}", size.recipe))?;
        let files = shell.run("ls in")?;
        let first = shell.path("in").join(files.lines().next().context("no input")?);
        addresses::write_sample(&first, ADDRESSES, &shell.path("addresses"))?;
        let addresses = fs::read_to_string(shell.path("addresses"))?;
        let pairs = files.lines().cycle().zip(addresses.lines().cycle());
        let pairs = pairs.take(files.lines().count().max(ADDRESSES));
        let requests: String = pairs.map(|(file, at)| format!("out/{file} {at}\n")).collect();
        fs::write(shell.path("requests"), requests)?;
    }
    Ok(shell)
}

/// The tools take turns, so that a change in the machine's load hits all alike.
fn compare(shell: &Shell, job: &Job) -> Result<String> {
    shell.run(&format!("{STEPS} ln -sfn in given; {}", job.setup))?;
    let lines = [job.ours].into_iter().chain(job.peers.iter().map(|(_, line)| *line));
    let mut runs: Vec<(_, Vec<Cost>)> = lines.map(|line| (line, Vec::new())).collect();
    let mut spent = 0.0;
    while spent < ENOUGH_SECONDS && runs[0].1.len() < MAX_ROUNDS {
        for (line, costs) in &mut runs {
            shell.run("rm -rf out; cp -rH given out; sync -f out")?;
            let (status, cost) = once(shell, &format!("{STEPS} {line}"))?;
            ensure!(status.success(), "this failed with {status}: {line}");
            spent += cost.wall_seconds;
            costs.push(cost);
        }
    }
    let by_time = |a: &Cost, b: &Cost| a.wall_seconds.total_cmp(&b.wall_seconds);
    let mut fastest = runs.into_iter().filter_map(|(_, costs)| costs.into_iter().min_by(by_time));
    let ours = without_shell(shell, fastest.next().context("no run")?)?;
    let peer = without_shell(shell, fastest.min_by(by_time).context("no peer")?)?;
    Ok(format!(
        "{} ms: **{:.2}x**, {:.1}x",
        number(ours.wall_seconds * 1e3),
        peer.wall_seconds / ours.wall_seconds,
        peer.peak_bytes as f64 / ours.peak_bytes as f64
    ))
}

fn record(job: &Job, size: &Size, cell: String) -> Result<()> {
    renew(["xtask/sweep.json", "docs/sweep.md"], |record: &mut Record, page| {
        record.entry(job.name.into()).or_default().insert(size.name.into(), cell);
        let head = SIZES.map(|size| size.name).join(" | ");
        let mut text =
            format!("| job | peers | {head} |\n|---|---|{}\n", "--:|".repeat(SIZES.len()));
        for job in JOBS {
            let cell = |size: Size| record.get(job.name)?.get(size.name).cloned();
            let cells = SIZES.map(cell).map(Option::unwrap_or_default).join(" | ");
            let peers: Vec<_> = job.peers.iter().map(|(name, _)| *name).collect();
            text += &format!("| `{}` | {} | {cells} |\n", job.name, peers.join(", "));
        }
        fill(page, "sweep", &text)
    })
}
