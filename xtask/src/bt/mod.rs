//! Measures `dwindle bt` beside its peers, has gdb judge it, and writes docs/backtrace-benchmarks.md.

#[path = "../../../crates/dwindle/tests/bt/judge.rs"]
mod judge;
mod record;
mod speed;
mod stress;
mod targets;

use std::fs;
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use clap::builder::PossibleValuesParser;

use crate::is_selected;
use crate::shell::Shell;
use record::record;
use speed::Timer;
use targets::TARGETS;

#[derive(Args)]
pub struct Flags {
    /// Use only these servers, and keep the others' figures
    #[arg(long, value_delimiter = ',')]
    #[arg(value_parser = PossibleValuesParser::new(TARGETS.iter().map(|target| target.name)))]
    targets: Vec<String>,
    /// Measure only these tables, and keep the others' figures
    #[arg(long, value_delimiter = ',', value_parser = ["agreement", "speed", "pause", "scale"])]
    tables: Vec<String>,
    /// Time only the tools whose names start so, and keep the others' figures
    #[arg(long, value_delimiter = ',', value_parser = ["dwindle", "gdb", "eu-stack", "drgn"])]
    tools: Vec<String>,
    /// Start each measurement through this program, such as one that waits for a quiet machine
    #[arg(long, value_name = "PROGRAM", default_value = "env")]
    under: String,
    /// Where servers and their cores are kept
    #[arg(long, default_value = "target/bench")]
    work: PathBuf,
    /// Use this build of dwindle [default: build one]
    #[arg(long, value_name = "PROGRAM")]
    dwindle: Option<PathBuf>,
}

pub fn run(flags: &Flags) -> Result<()> {
    let shell = Shell::with_dwindle(&flags.work, flags.dwindle.as_deref())?;
    let timer = Timer { under: &flags.under, tools: &flags.tools };
    let wants = |table| is_selected(&flags.tables, table);
    let targets = TARGETS.iter().filter(|it| is_selected(&flags.targets, it.name));
    for target in targets.filter(|_| wants("agreement") || wants("speed")) {
        let running = target.start(&shell)?;
        if wants("agreement") {
            let cells = agreement(&running.shell)?;
            record(|it| drop(it.agreement.insert(target.name.into(), cells)))?;
        }
        if wants("speed") {
            speed::measure(&running.shell, &timer, target.name)?;
        }
    }
    let shell = shell.inside("bt/stress")?;
    if wants("pause") {
        stress::pause(&shell, &timer)?;
    }
    if wants("scale") {
        stress::scale(&shell, &timer)?;
    }
    Ok(())
}

pub use speed::print_cost;

/// gdb's answer is kept, because it takes a minute.
fn agreement(shell: &Shell) -> Result<String> {
    if !shell.path("gdb.answer").exists() {
        let (gdb, question) = (speed::GDB, judge::QUESTION);
        let line = format!(r#"{gdb} {question} "$PROGRAM" core >asked 2>&1; mv asked gdb.answer"#);
        shell.with("FILES", shell.path("compressed")).run(&line)?;
    }
    let theirs = fs::read(shell.path("gdb.answer"))?;
    let ask = |files| {
        shell.run(&format!("dwindle bt core --full --each-thread --json --debug-dir {files}"))
    };
    let verdict = |files| {
        let ours = serde_json::from_str(&ask(files)?)?;
        anyhow::Ok(judge::compare(&ours, &String::from_utf8_lossy(&theirs)))
    };
    let mut rows = Vec::new();
    for files in ["compressed", "shrunk"] {
        let judge::Verdict { frames, extra_frames, values, wrong, remarks } = verdict(files)?;
        remarks.iter().for_each(|remark| eprintln!("{files}: {remark}"));
        let share = |[part, all]: [usize; 2]| {
            format!("{part} of {all} ({:.1}%)", 100.0 * part as f64 / all as f64)
        };
        rows.push(format!(
            "{files} | {} | {extra_frames} | {} | {wrong}",
            share(frames),
            share(values)
        ));
    }
    Ok(rows.join(" |\n| | "))
}
