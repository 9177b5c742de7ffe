//! Times one command.

use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{ExitStatus, Stdio};
use std::time::Instant;
use std::{fs, io};

use anyhow::{Result, ensure};
use dwindle_elf::ElfFile;

use super::tables::Tool;
use crate::results::Cost;
use crate::shell::{Shell, TIMED_OUT};

const TIME_LIMIT_SECONDS: u32 = 600;
/// A command is not repeated once it has taken this long in all.
const ENOUGH_SECONDS: f64 = 3.0;
const SHELL_RUNS: usize = 5;

/// A peer may lay out the symbol and string tables anew.
const LIST_LOSSES: &str = r#"dwindle verify -q "$IN" out 2>&1 |
    grep -Ev 'they differ$|section "\.(sym|str|shstr)tab" changed$' || true"#;

/// The fastest run, which other work disturbed least, or why the tool has no result.
pub fn fastest(
    shell: &Shell,
    reset: &str,
    tool: &Tool,
    runs: usize,
) -> Result<Result<Cost, String>> {
    let mut costs: Vec<Cost> = Vec::new();
    let spent = |costs: &[Cost]| costs.iter().map(|cost| cost.wall_seconds).sum::<f64>();
    while costs.len() < runs.max(1) && spent(&costs) < ENOUGH_SECONDS {
        shell.run(&format!("rm -rf out between; {reset}"))?;
        let (status, cost) = once(shell, tool.line)?;
        match status.code() {
            Some(0) => costs.push(cost),
            Some(TIMED_OUT) => return Ok(Err(format!("over {TIME_LIMIT_SECONDS} s"))),
            code => {
                ensure!(code != Some(127), "install the tools of this line: {}", tool.line);
                return Ok(Err("fails".into()));
            }
        }
    }
    costs.sort_by(|a, b| a.wall_seconds.total_cmp(&b.wall_seconds));
    costs[0] = without_shell(shell, costs[0])?;
    let debug_bytes = debug_bytes(&shell.path("out"));
    if tool.may_lose && !shell.run(LIST_LOSSES)?.is_empty() {
        let megabytes = debug_bytes.unwrap_or(0) as f64 / 1e6;
        return Ok(Err(format!("its {megabytes:.1} MB do not verify")));
    }
    Ok(Ok(Cost { debug_bytes, ..costs[0] }))
}

/// Starting `timeout` and `sh` would be a large part of a short command's time.
pub fn without_shell(shell: &Shell, cost: Cost) -> io::Result<Cost> {
    let (mut wall, mut cpu) = (cost.wall_seconds, cost.cpu_seconds);
    for _ in 0..SHELL_RUNS {
        let (_, empty) = once(shell, ":")?;
        (wall, cpu) = (wall.min(empty.wall_seconds), cpu.min(empty.cpu_seconds));
    }
    let rounded = |seconds: f64| (seconds * 1e4).round() / 1e4;
    let (wall_seconds, cpu_seconds) =
        (rounded(cost.wall_seconds - wall), rounded(cost.cpu_seconds - cpu));
    Ok(Cost { wall_seconds, cpu_seconds, ..cost })
}

/// Of an ELF file, or of all those in a folder.
pub fn debug_bytes(path: &Path) -> Option<u64> {
    match fs::read_dir(path) {
        Ok(entries) => entries.map(|entry| debug_bytes(&entry.ok()?.path())).sum(),
        Err(_) => ElfFile::open(path).ok().map(|file| file.debug_size()),
    }
}

/// A child's peak memory starts at its parent's, so this process must stay small.
#[allow(unsafe_code)]
pub fn once(shell: &Shell, line: &str) -> io::Result<(ExitStatus, Cost)> {
    let mut command = shell.command(line, TIME_LIMIT_SECONDS);
    let start = Instant::now();
    let child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
    let mut status = 0;
    // SAFETY: zeros are a valid `rusage`, and `wait4` writes only to the two places it is given.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        if libc::wait4(child.id() as libc::pid_t, &mut status, 0, &mut usage) < 0 {
            return Err(io::Error::last_os_error());
        }
        usage
    };
    let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
    let cost = Cost {
        wall_seconds: start.elapsed().as_secs_f64(),
        cpu_seconds: seconds(usage.ru_utime) + seconds(usage.ru_stime),
        peak_bytes: usage.ru_maxrss as u64 * 1024,
        debug_bytes: None,
    };
    Ok((ExitStatus::from_raw(status), cost))
}
