//! Made-up processes: how long one is paused, and what very large ones cost.

use std::fs;

use anyhow::Result;

use super::record::record;
use super::speed::Timer;
use super::targets::Running;
use crate::shell::Shell;

const PAUSE_RUNS: usize = 21;

fn build(shell: &Shell) -> Result<()> {
    fs::write(shell.path("stress.c"), include_str!("stress.c"))?;
    shell.run("gcc -g -pthread stress.c -o stress; strip stress -o stripped").map(drop)
}

/// eu-stack gets no debug info to read, and we get all of it.
pub fn pause(shell: &Shell, timer: &Timer) -> Result<()> {
    build(shell)?;
    for (name, program, tool) in [
        ("no tool", "stress", "sleep 0.02"),
        ("dwindle", "stress", "dwindle bt --no-cache -p $pid"),
        ("eu-stack, no debug info", "stripped", "eu-stack --debuginfo-path=/nowhere -p $pid"),
    ] {
        let line = format!(
            "./{program} watch 60 >gaps & pid=$!; trap 'kill $pid' EXIT; sleep 0.3
             for run in $(seq {PAUSE_RUNS}); do
                 kill -USR1 $pid; sleep 0.01; {tool} >/dev/null; sleep 0.01; kill -USR1 $pid; sleep 0.01
             done"
        );
        shell.with("LINE", line).with("UNDER", timer.under).run(r#""$UNDER" sh -ec "$LINE""#)?;
        let gaps = fs::read_to_string(shell.path("gaps"))?;
        let gaps = gaps.lines().skip(1).step_by(2).map(str::parse::<u32>);
        let mut gaps = gaps.collect::<Result<Vec<_>, _>>()?;
        gaps.sort_unstable();
        let [median, worst] = [gaps.len() / 2, gaps.len() - 1].map(|at| f64::from(gaps[at]) / 1e3);
        record(|it| drop(it.pause.insert(name.into(), format!("{median:.1} | {worst:.1}"))))?;
    }
    Ok(())
}

pub fn scale(shell: &Shell, timer: &Timer) -> Result<()> {
    build(shell)?;
    let measure = |shell: &Shell, name: String, line: &str| {
        let cost = timer.cost(shell, line)?;
        let cells = format!("{:.0} | {:.0}", cost.wall_seconds * 1e3, cost.peak_bytes as f64 / 1e6);
        record(|it| drop(it.scale.insert(name, cells)))
    };
    let move_core = "[ -f core ] || mv core.* core";
    for (name, shape) in [("5,000 threads", "threads 5000"), ("100,000 frames", "frames 100000")] {
        shell.run("rm -f core*")?;
        let line = format!("ulimit -c unlimited; exec ./stress {shape}");
        let mut running = Running::start(shell, &line, 2)?;
        measure(&running.shell, format!("{name}, live"), "dwindle bt --no-cache -p $PID")?;
        running.shell.run("kill -ABRT $PID")?;
        running.wait()?;
        shell.run(move_core)?;
        measure(shell, format!("{name}, core"), "dwindle bt --no-cache core")?;
    }
    shell.run(&format!("rm core; ulimit -c unlimited; ./stress gigabytes 10 || {move_core}"))?;
    measure(shell, "10 GB core".into(), "dwindle bt --no-cache core")?;
    shell.run("zstd -q1 --rm core")?;
    measure(shell, "10 GB core, zstd".into(), "dwindle bt --no-cache core.zst")?;
    shell.run("rm core.zst").map(drop)
}
