//! Times dwindle and three peers. Each prints demangled functions, files, lines and inlined frames.

use std::fs::{self, File};
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use crate::publish::number;
use crate::shell::Shell;

pub const HEAD: &str = "input | dwindle ms / MB | llvm-symbolizer | gimli's addr2line | blazesym | \
                        times faster | times smaller";

/// A tool is not run again once it has taken this long in all.
const ENOUGH: Duration = Duration::from_secs(2);
const SINGLE_RUNS: usize = 20;
const BULK_RUNS: usize = 5;
const SMALL_RUNS: usize = 500;

const WITHOUT_CACHE: &str = "dwindle symbolize --no-cache -e";
/// Each takes the file and then addresses.
const PEERS: [&str; 3] =
    ["llvm-symbolizer -e", "peers/bin/addr2line -afiC -e", "peers/bin/blazecli symbolize elf -p"];
const INSTALL_PEERS: &str =
    "test -x peers/bin/addr2line || cargo install -q addr2line --features bin --root peers
                             test -x peers/bin/blazecli || cargo install -q blazecli --root peers";

pub struct Case {
    pub name: &'static str,
    /// Makes `subject` from `$IN`.
    setup: &'static str,
    ours: &'static str,
    is_bulk: bool,
}

/// Debian's packages are compressed by this command too.
const COMPRESS: &str = r#"test "$IN.zlib" -nt "$IN" || objcopy --compress-debug-sections=zlib "$IN" "$IN.zlib"
                          ln -sf "$IN.zlib" subject"#;
pub const SHRINK: &str = r#"test "$IN.shrunk" -nt bin/dwindle || dwindle shrink -q "$IN" -o "$IN.shrunk"
                            ln -sf "$IN.shrunk" subject"#;

pub const CASES: [Case; 5] = [
    Case { name: "shrunk", setup: SHRINK, ours: WITHOUT_CACHE, is_bulk: false },
    Case { name: "compressed", setup: COMPRESS, ours: WITHOUT_CACHE, is_bulk: false },
    Case { name: "cached", setup: COMPRESS, ours: "dwindle symbolize -e", is_bulk: false },
    Case { name: "bulk-raw", setup: r#"ln -sf "$IN" subject"#, ours: WITHOUT_CACHE, is_bulk: true },
    Case { name: "bulk-compressed", setup: COMPRESS, ours: WITHOUT_CACHE, is_bulk: true },
];

#[derive(Clone, Copy)]
struct Cost {
    milliseconds: f64,
    megabytes: f64,
}

pub fn measure(shell: &Shell, case: &Case) -> Result<String> {
    shell
        .run(&format!("{INSTALL_PEERS}; {}; cat subject > /dev/null; rm -rf cache", case.setup))?;
    if case.is_bulk {
        return cells(in_bulk(shell, case.ours), PEERS.map(|tool| in_bulk(shell, tool)));
    }
    let list = fs::read_to_string(shell.path("addresses"))?;
    if case.ours != WITHOUT_CACHE {
        // The cache is filled by other addresses than those that are timed.
        shell
            .run(&format!("tail -n {SINGLE_RUNS} addresses | xargs -n 1 {} subject", case.ours))?;
    }
    let cost = |tool: &str| {
        let lines =
            list.lines().take(SINGLE_RUNS).map(|address| format!("{tool} subject {address}"));
        // Our time depends on the address, so we get all of them.
        median(shell, lines, if tool == case.ours { Duration::MAX } else { ENOUGH })
    };
    cells(cost(case.ours), PEERS.map(cost))
}

/// All of `addresses` in `subject`.
fn in_bulk(shell: &Shell, tool: &str) -> Result<Cost> {
    let line = match tool == PEERS[2] {
        // blazecli takes addresses as arguments only, and they count against the stack's limit.
        true => format!("ulimit -s 32768; exec {tool} subject $(cat addresses)"),
        false => format!("exec {tool} subject"),
    };
    fs::write(shell.path("bulk"), line)?;
    median(shell, (0..BULK_RUNS).map(|_| "sh bulk".into()), ENOUGH)
}

/// The tools that can say where each function is declared do that too.
pub fn in_bulk_verbosely(shell: &Shell, with_peers: bool) -> Result<String> {
    shell.run(INSTALL_PEERS)?;
    let ours = in_bulk(shell, "shims/llvm-symbolizer --verbose -e");
    if !with_peers {
        return Ok(format!("{} | not run | not run | not run | |", cell(&ours?)));
    }
    cells(
        ours,
        ["llvm-symbolizer --verbose -e", PEERS[1], PEERS[2]].map(|tool| in_bulk(shell, tool)),
    )
}

/// Makes `subject` from one C file, and returns the address of its `main`.
pub fn build_small(shell: &Shell) -> Result<String> {
    shell.run(
        r#"echo 'int main(int count, char **words) { return words[count - 1][0]; }' > small.c
           rm -f subject; gcc -g -O2 small.c -o subject; nm subject | sed -n 's/\(.*\) T main/0x\1/p'"#,
    )
}

pub fn measure_small(shell: &Shell) -> Result<String> {
    shell.run(INSTALL_PEERS)?;
    let address = build_small(shell)?;
    let lines = ["dwindle symbolize -e", PEERS[0], PEERS[1], PEERS[2]]
        .map(|tool| format!("{tool} subject {address}"));
    let mut times = [const { Vec::new() }; 4];
    // The tools take turns, so that a change in the machine's load hits all alike.
    for _ in 0..SMALL_RUNS {
        for (line, times) in lines.iter().zip(&mut times) {
            times.push(time(shell, line)?);
        }
    }
    let mut times = times.into_iter().map(middle);
    let [ours, peers @ ..] = lines.map(|line| {
        let milliseconds = times.next().context("a time for each tool")?;
        Ok(Cost { milliseconds, ..median(shell, [line].into_iter(), ENOUGH)? })
    });
    cells(ours, peers)
}

fn median(shell: &Shell, lines: impl Iterator<Item = String>, enough: Duration) -> Result<Cost> {
    let (start, mut times, mut peaks) = (Instant::now(), Vec::new(), Vec::new());
    for line in lines.take_while(|_| start.elapsed() < enough) {
        // A child's peak memory starts at its parent's, and GNU time is far smaller than we are.
        times.push(time(shell, &format!("time -f %M -o peak {line}"))?);
        peaks.push(fs::read_to_string(shell.path("peak"))?.trim().parse::<f64>()? * 1024.0 / 1e6);
    }
    Ok(Cost { milliseconds: middle(times), megabytes: middle(peaks) })
}

/// Runs a line's words without a shell, which would take longer than some of the tools.
fn time(shell: &Shell, line: &str) -> Result<f64> {
    let mut words = line.split(' ');
    let mut command = shell.direct(words.next().unwrap_or_default());
    let input = File::open(shell.path("addresses")).map_or(Stdio::null(), Stdio::from);
    command.args(words).stdin(input).stdout(Stdio::null()).stderr(Stdio::null());
    let start = Instant::now();
    let status = command.status().with_context(|| format!("cannot run {line}"))?;
    let elapsed = start.elapsed();
    ensure!(status.success(), "this failed with {status}: {line}");
    Ok(elapsed.as_secs_f64() * 1e3)
}

fn middle(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0
}

fn cell(cost: &Cost) -> String {
    format!("{} / {}", number(cost.milliseconds), number(cost.megabytes))
}

/// The ratios are against the fastest peer.
fn cells(ours: Result<Cost>, peers: [Result<Cost>; 3]) -> Result<String> {
    let ours = ours?;
    let best = peers.iter().flatten().min_by(|a, b| a.milliseconds.total_cmp(&b.milliseconds));
    let best = *best.context("every peer failed")?;
    let peers = peers.map(|peer| peer.as_ref().map_or("fails".into(), cell)).join(" | ");
    let ratios =
        [best.milliseconds / ours.milliseconds, best.megabytes / ours.megabytes].map(number);
    Ok(format!("{} | {peers} | {}", cell(&ours), ratios.join(" | ")))
}
