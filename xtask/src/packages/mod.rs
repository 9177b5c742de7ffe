//! Builds real packages with the stock steps and with ours, and compares the results.

mod recipes;

use anyhow::{Context, Result, ensure};

use crate::bench::measure;
use crate::bench::tables::tool;
use crate::publish::{number, show};
use crate::shell::Shell;
use recipes::{FETCH, PACKAGES, Package, Way};

const RUNS: usize = 9;

/// A build is used again until dwindle or the packaging files change.
const NAME_BUILD: &str = r#"
    { echo "$SWITCH"; case $SWITCH in *dwindle*) cat bin/dwindle "$REPOSITORY"/packaging/*/*; esac; } |
        cksum | cut -d ' ' -f 1"#;

/// The places in all installed files that name the folder of the build.
const COUNT_LEAKS: &str = r#"
    dwindle decompress -q root -o plain; grep -rahoF "$PWD/" plain | wc -l; rm -r plain"#;

/// Without the addresses of the stack and the heap, which the environment moves.
const BACKTRACE: &str = r#"
    gdb -nx -batch -iex "set sysroot /" -iex "set debug-file-directory $PWD/root/usr/lib/debug" \
        -ex 'set breakpoint pending on' -ex "break $FUNCTION" -ex run -ex bt -ex 'ptype *this' \
        ./program 2>&1 | sed -En 's/0x[0-9a-f]+/0x/g; /^#|^type = /p'"#;

struct Built {
    /// Kilobytes to download, kilobytes installed, and the seconds of the replaced steps.
    figures: [f64; 3],
    leaks: usize,
    backtrace: String,
}

pub fn run(shell: &Shell) -> Result<()> {
    let mut table = String::from(
        "| package | steps | download kB | installed kB | wall s |\n|---|---|--:|--:|--:|\n",
    );
    for package in PACKAGES {
        let shell = shell.with("SOURCE", package.source).with("FUNCTION", package.function);
        shell.run(FETCH)?;
        let (stock, ours) = package.format.ways.split_first().context("no stock way")?;
        let reference = inspect(&shell, package, stock, 1)?;
        let label = format!("{}, {}", package.source, package.format.name);
        table += &format!("| {label} | stock | {} |\n", reference.figures.map(number).join(" | "));
        for way in ours {
            let built = inspect(&shell, package, way, 2)?;
            ensure!(built.leaks <= reference.leaks, "{label}: the build's path leaks");
            ensure!(
                built.backtrace == reference.backtrace && built.backtrace.contains(" (this="),
                "{label}: gdb said\n{}\nand now says\n{}",
                reference.backtrace,
                built.backtrace
            );
            let cells = [0, 1, 2].map(|column| {
                let (new, old) = (built.figures[column], reference.figures[column]);
                format!("{} ({:.2}x)", number(new), old / new)
            });
            table += &format!("|  | `{}` | {} |\n", way.name, cells.join(" | "));
        }
    }
    show("docs/packaging.md", "packages", &table)
}

/// Builds the package so many times, all with the same result, and looks into that.
fn inspect(shell: &Shell, package: &Package, way: &Way, times: usize) -> Result<Built> {
    let format = package.format;
    let shell = shell.with("SWITCH", way.switch);
    let name = format!("built/{}-{}-{}", package.source, format.name, shell.run(NAME_BUILD)?);
    for time in 1..=times {
        build(&shell, package, &format!("{name}-{time}"))?;
        shell.run(&format!("diff -r -x log {name}-1 {name}-{time} >&2"))?;
    }
    let install = |root: &str, files: &str| {
        let unpack = format.unpack;
        let each = format!("root={root}; for file in {files}; do {unpack}; done");
        shell.run(&format!("rm -rf {root}; mkdir {root}; {each}"))
    };
    let debug_packages = format!("$(ls {name}-1/* -d | grep -e -dbgsym_ -e -debuginfo-)");
    let kilobytes = |paths: &str| -> Result<f64> {
        let line = format!("find {paths} -type f -exec cat {{}} + | wc -c");
        Ok(shell.run(&line)?.parse::<f64>()? / 1e3)
    };
    install("debug", &debug_packages)?;
    install("root", &format!("{name}-1/*.{}", format.name))?;
    shell.run(&format!("rm -f program; {}", package.program))?;
    let reset = format!("cp -r {name}-1/before out; chmod u+w out/*; sync out/*");
    let cost = measure::fastest(&shell, &reset, &tool(way.name, way.steps), RUNS)?;
    let seconds = cost.map_err(anyhow::Error::msg).context(way.steps)?.wall_seconds;
    Ok(Built {
        figures: [kilobytes(&debug_packages)?, kilobytes("debug")?, seconds],
        leaks: shell.run(COUNT_LEAKS)?.parse()?,
        backtrace: shell.run(BACKTRACE)?,
    })
}

fn build(shell: &Shell, package: &Package, folder: &str) -> Result<()> {
    if shell.path(folder).exists() {
        return Ok(());
    }
    eprintln!("making {folder}");
    let line = format!(
        "rm -rf made; mkdir -p made built; export CCACHE_DIR=$PWD/ccache PATH=/usr/lib/ccache:$PATH
         ({}) > made/log 2>&1; mv made {folder}",
        package.format.build
    );
    let made = shell.with("OUT", shell.path("made")).run(&line);
    made.map(drop).with_context(|| format!("see {}", shell.path("made/log").display()))
}
