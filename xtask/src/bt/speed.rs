//! Times every tool on one server, and compares.

use std::collections::BTreeMap;
use std::env;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::record::record;
use crate::bench::measure::{once, without_shell};
use crate::is_selected;
use crate::publish::number;
use crate::results::Cost;
use crate::shell::Shell;

pub const GDB: &str = r#"gdb -nx -batch -iex 'set auto-load off' \
    -iex "set debug-file-directory $FILES""#;
const DRGN_SCRIPT: &str = "for thread in prog.threads(): print(thread.stack_trace())";

const MAX_RUNS: usize = 7;
/// A command is not repeated once it has taken this long in all.
const ENOUGH_SECONDS: f64 = 1.5;

/// Each tool, with the files that it reads.
const RUNS: [(&str, &str); 11] = [
    ("dwindle", "shrunk"),
    ("gdb", "shrunk"),
    ("eu-stack", "shrunk"),
    ("drgn", "shrunk"),
    ("dwindle --full", "shrunk"),
    ("gdb, bt full", "shrunk"),
    ("dwindle", "compressed"),
    ("dwindle, cached", "compressed"),
    ("dwindle --full", "compressed"),
    ("eu-stack", "compressed"),
    ("drgn", "compressed"),
];

/// Our tool, the peers of which the faster counts, and the files.
const COMPARISONS: [(&str, &[&str], &str); 5] = [
    ("dwindle", &["gdb"], "shrunk"),
    ("dwindle", &["eu-stack", "drgn"], "shrunk"),
    ("dwindle --full", &["gdb, bt full"], "shrunk"),
    ("dwindle", &["eu-stack", "drgn"], "compressed"),
    ("dwindle, cached", &["eu-stack", "drgn"], "compressed"),
];

fn line(tool: &str, is_live: bool) -> String {
    let pick = |live, core| if is_live { live } else { core };
    let dwindle = format!(r#"dwindle bt --debug-dir "$FILES" {}"#, pick("-p $PID", "core"));
    let gdb = format!(r#"{GDB} "$PROGRAM" {}"#, pick("-p $PID", "core"));
    match tool {
        "dwindle" => format!("{dwindle} --no-cache"),
        "dwindle --full" => format!("{dwindle} --no-cache --full"),
        "dwindle, cached" => dwindle,
        "gdb" => format!("{gdb} -ex 'thread apply all -c bt'"),
        "gdb, bt full" => format!("{gdb} -ex 'thread apply all -c bt full'"),
        // Its status is 1 if any stack ends early, as a JVM's do.
        "eu-stack" => format!(
            r#"eu-stack -i -s --debuginfo-path="$FILES" {} || [ $? = 1 ]"#,
            pick("-p $PID", r#"--core core -e "$PROGRAM""#)
        ),
        // It cannot unwind a running process, so that must first become a core.
        _ => format!(
            r#"drgn -q --no-default-debug-directories --debug-directory "$FILES" -c core -e '{DRGN_SCRIPT}'"#
        ),
    }
}

pub struct Timer<'a> {
    pub under: &'a str,
    pub tools: &'a [String],
}

impl Timer<'_> {
    /// The fastest run. A small process of ours starts it, whose memory it therefore does not inherit.
    pub fn cost(&self, shell: &Shell, line: &str) -> Result<Cost> {
        let mut command = shell.direct(self.under);
        let output = command.arg(env::current_exe()?).args(["cost", line]).output()?;
        serde_json::from_slice(&output.stdout).with_context(|| format!("this failed:\n{line}"))
    }
}

pub fn print_cost(line: &str) -> Result<()> {
    let (shell, mut costs) = (Shell::new(Path::new("."))?, Vec::<Cost>::new());
    while costs.len() < MAX_RUNS
        && costs.iter().map(|it| it.wall_seconds).sum::<f64>() < ENOUGH_SECONDS
    {
        let (status, cost) = once(&shell, line)?;
        ensure!(status.success(), "{status}");
        costs.push(cost);
    }
    costs.sort_by(|a, b| a.wall_seconds.total_cmp(&b.wall_seconds));
    println!("{}", serde_json::to_string(&without_shell(&shell, costs[0])?)?);
    Ok(())
}

pub fn measure(shell: &Shell, timer: &Timer, target: &str) -> Result<()> {
    let shell = shell.with("DWINDLE_CACHE_DIR", shell.path("cache"));
    for (source, is_live) in [("core", false), ("live", true)] {
        for (tool, files) in RUNS {
            if !is_selected(timer.tools, tool.split([' ', ',']).next().unwrap_or(tool))
                || is_live && tool == "drgn"
            {
                continue;
            }
            let (shell, line) = (shell.with("FILES", shell.path(files)), line(tool, is_live));
            if tool.ends_with("cached") {
                shell.run(&format!("rm -rf cache; {line} -q"))?;
            }
            let cost = timer.cost(&shell, &line)?;
            eprintln!("{target}, {source}, {files}, {tool}: {} s", cost.wall_seconds);
            record(|it| {
                let column = it.speed.entry(format!("{target}, {source}")).or_default();
                column.insert(format!("{files} | {tool}"), cost);
            })?;
        }
    }
    Ok(())
}

type Columns = BTreeMap<String, BTreeMap<String, Cost>>;

fn row(label: String, cells: impl Iterator<Item = Option<String>>) -> String {
    cells.fold(label, |row, cell| format!("{row} | {}", cell.unwrap_or_default()))
}

pub fn costs(columns: &Columns) -> Vec<String> {
    let rows = RUNS.map(|(tool, files)| {
        let label = format!("{files} | {tool}");
        let cell = |Cost { wall_seconds, peak_bytes, .. }: &Cost| {
            format!("{:.0} / {:.0}", wall_seconds * 1e3, *peak_bytes as f64 / 1e6)
        };
        row(label.clone(), columns.values().map(|column| column.get(&label).map(cell)))
    });
    [row("files | tool".into(), columns.keys().cloned().map(Some))]
        .into_iter()
        .chain(rows)
        .collect()
}

pub fn ratios(columns: &Columns) -> Vec<String> {
    let rows = COMPARISONS.map(|(tool, peers, files)| {
        let cell = |column: &BTreeMap<String, Cost>| {
            let cost = |tool: &&str| column.get(&format!("{files} | {tool}"));
            let peers = peers.iter().filter_map(cost);
            let peer = peers.min_by(|a, b| a.wall_seconds.total_cmp(&b.wall_seconds))?;
            let ours = cost(&tool)?;
            let memory = peer.peak_bytes as f64 / ours.peak_bytes as f64;
            Some(format!("{} / {}", number(peer.wall_seconds / ours.wall_seconds), number(memory)))
        };
        row(format!("{files} | {tool} | {}", peers.join(" or ")), columns.values().map(cell))
    });
    let head = row("files | tool | against".into(), columns.keys().cloned().map(Some));
    [head].into_iter().chain(rows).collect()
}
