//! Judges the shipped inlining model on real builds of the programs that were set aside.

mod build;
mod cross;
mod programs;

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, ValueEnum};

use crate::publish::show;
use crate::shell::Shell;
use crate::{is_selected, repository};
use build::{Build, Inliner};
use programs::{INPUTS, Language, PROGRAMS, Program};

const THRESHOLDS: [i32; 4] = [0, 15, 25, 45];

const FETCH_DEBIAN: &str = r#"
    [ -d programs/$NAME ] && exit; mkdir -p programs; into=$PWD/programs/$NAME
    set -- .; . "$REPOSITORY/crates/train/shipped/sources"
    echo "$aarch64" >../aarch64; echo "$cortex_m" >../cortex_m
    enter_source $SOURCE; mv "$PWD" "$into""#;
const FETCH_CRATE: &str = r#"
    [ -d programs/$NAME ] && exit; mkdir -p programs; cargo info -q $SOURCE >/dev/null
    cp -r "${CARGO_HOME:-$HOME/.cargo}"/registry/src/*/$NAME-${SOURCE#*@} programs/$NAME
    echo '[workspace]' >>programs/$NAME/Cargo.toml"#;
const COUNT: &str = r#"
    binary=$PWD/$BINARY; cd ../../inputs
    eval valgrind --tool=cachegrind --cache-sim=no --cachegrind-out-file=counts "$binary" \
        "$WORKLOAD" >output 2>log
    sed -n 's/^summary: //p' counts"#;

#[derive(Args)]
pub struct Flags {
    /// Measure only these tables
    #[arg(long, value_enum, value_delimiter = ',', default_value = "sizes,costs,tuned,machines")]
    tables: Vec<Table>,
    /// Measure only these programs, and record nothing
    #[arg(long, value_delimiter = ',')]
    programs: Vec<String>,
    /// The budget of each `dwindle tune`
    #[arg(long, default_value_t = 600)]
    tune_seconds: u32,
    /// Where sources and builds are kept; a build that is there is not made again
    #[arg(long, default_value = "target/bench/inline")]
    work: PathBuf,
    /// Use this build of dwindle [default: build one]
    #[arg(long, value_name = "PROGRAM")]
    dwindle: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Table {
    Sizes,
    Costs,
    Tuned,
    Machines,
}

/// A program, and a shell in its source folder.
type Source = (&'static Program, Shell);

/// A row of the headline: its title, its languages, and its LTO and ICF.
type Setting = (&'static str, &'static [Language], &'static str, &'static str);

const CXX: Setting = ("C++", &[Language::Cxx], "off", "none");
const CXX_FOLDED: Setting = ("C++, ICF", &[Language::Cxx], "off", "all");
const OTHERS: Setting = ("C and Rust", &[Language::C, Language::Rust], "off", "none");
const FULL: Setting =
    ("full LTO, ICF", &[Language::Cxx, Language::C, Language::Rust], "full", "all");

pub fn run(flags: &Flags) -> Result<()> {
    let shell = Shell::with_dwindle(&flags.work, flags.dwindle.as_deref())?
        .with("OURS", repository().join("xtask/src/inline"));
    let shell = shell.with("DWINDLE_PLUGIN_DIR", shell.path("plugins"));
    shell.inside("inputs")?.run(INPUTS)?;
    let chosen = PROGRAMS.iter().filter(|program| is_selected(&flags.programs, program.name));
    let sources = chosen.map(|program| fetch(&shell, program)).collect::<Result<Vec<_>>>()?;
    for &table in &flags.tables {
        let text = match table {
            Table::Sizes => sizes(&sources)?,
            Table::Costs => costs(&sources)?,
            Table::Tuned => tuned(&sources, flags.tune_seconds)?,
            Table::Machines => machines(&sources)?,
        };
        match flags.programs[..] {
            [] => show("docs/inlining-benchmarks.md", &format!("{table:?}").to_lowercase(), &text)?,
            _ => eprint!("{text}"),
        }
    }
    Ok(())
}

fn fetch(shell: &Shell, program: &'static Program) -> Result<Source> {
    let is_rust = program.language == Language::Rust;
    let shell = (shell.with("NAME", program.name).with("SOURCE", program.source))
        .with("FLAGS", format!("{} {}", program.flags, if is_rust { "" } else { "-DNDEBUG" }))
        .with("DRIVER", program.driver())
        .with("LIBRARIES", program.libraries)
        .with("WORKLOAD", program.workload);
    shell.run(if is_rust { FETCH_CRATE } else { FETCH_DEBIAN })?;
    let shell = shell.inside(&format!("programs/{}", program.name))?;
    Ok((program, shell.with("FILES", shell.run(program.files)?)))
}

fn stock_builds(sources: &[Source], setting: Setting) -> impl Iterator<Item = Build<'_>> {
    let (_, languages, lto, _) = setting;
    let sources = sources.iter().filter(move |(program, _)| languages.contains(&program.language));
    sources.map(move |(program, shell)| Build { shell, program, lto, inliner: Inliner::Stock })
}

fn change(ratio: f64) -> String {
    format!("{:+.1}%", (ratio - 1.0) * 100.0)
}

fn mean(ratios: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = ratios.len() as f64;
    (ratios.map(f64::ln).sum::<f64>() / count).exp()
}

/// Each program's size with each inliner against stock, and last their means.
fn compare(sources: &[Source], setting: Setting, inliners: &[Inliner]) -> Result<String> {
    let (title, .., icf) = setting;
    let (mut table, mut rows) = (String::new(), Vec::new());
    for build in stock_builds(sources, setting) {
        build.make_beside_model(icf)?;
        let stock = build.size(icf)?;
        let ratios = inliners.iter().map(|&inliner| Ok(build.with(inliner).size(icf)? / stock));
        let ratios = ratios.collect::<Result<Vec<_>>>()?;
        let cells: Vec<_> = ratios.iter().copied().map(change).collect();
        let title = if rows.is_empty() { title } else { "" };
        table +=
            &format!("| {title} | {} | {stock} | {} |\n", build.program.name, cells.join(" | "));
        rows.push(ratios);
    }
    if rows.is_empty() {
        return Ok(table);
    }
    let means = (0..inliners.len())
        .map(|at| format!("**{}**", change(mean(rows.iter().map(|row| row[at])))));
    Ok(table + &format!("| | **mean** | | {} |\n", means.collect::<Vec<_>>().join(" | ")))
}

fn sizes(sources: &[Source]) -> Result<String> {
    let limits = THRESHOLDS.map(|limit| format!("threshold {limit}")).join(" | ");
    let mut table = format!("| build | program | stock, bytes | model | {limits} |\n|---|---|");
    table += &("--:|".repeat(2 + THRESHOLDS.len()) + "\n");
    let inliners = [&[Inliner::Model][..], &THRESHOLDS.map(Inliner::Threshold)].concat();
    for setting in [CXX, CXX_FOLDED, OTHERS, FULL] {
        table += &compare(sources, setting, &inliners)?;
    }
    Ok(table)
}

fn tuned(sources: &[Source], seconds: u32) -> Result<String> {
    let mut table = format!(
        "| build | program | stock, bytes | model | tuned for {seconds} s |\n|---|---|--:|--:|--:|\n"
    );
    for setting in [CXX_FOLDED, FULL] {
        table += &compare(sources, setting, &[Inliner::Model, Inliner::Tuned(seconds)])?;
    }
    Ok(table)
}

fn costs(sources: &[Source]) -> Result<String> {
    let mut table = String::from(
        "| program | compile time | with full LTO | instructions run | with full LTO |\n\
         |---|--:|--:|--:|--:|\n",
    );
    let mut rows = Vec::new();
    for source in sources.chunks(1) {
        let mut row = [0.0; 4];
        let builds = [CXX, OTHERS, FULL].map(|it| stock_builds(source, it).map(move |b| (b, it.3)));
        for (column, (stock, icf)) in builds.into_iter().flatten().enumerate() {
            let count = |build: Build| -> Result<f64> {
                Ok(build.shell.with("BINARY", build.binary(icf)?).run(COUNT)?.parse()?)
            };
            stock.make_beside_model(icf)?;
            let ours = stock.with(Inliner::Model);
            row[2 + column] = count(ours)? / count(stock)?;
            row[column] = ours.cpu_seconds()? / stock.cpu_seconds()?;
        }
        table += &format!("| {} | {} |\n", source[0].0.name, row.map(change).join(" | "));
        rows.push(row);
    }
    let means =
        [0, 1, 2, 3].map(|at| format!("**{}**", change(mean(rows.iter().map(|row| row[at])))));
    Ok(table + &format!("| **mean** | {} |\n", means.join(" | ")))
}

fn machines(sources: &[Source]) -> Result<String> {
    let mut table = String::from(
        "| machine | program | bytes | largest frame | deepest stack |\n|---|---|--:|--:|--:|\n",
    );
    for (title, machine) in cross::MACHINES {
        for (program, shell) in sources.iter().filter(|(program, _)| program.is_freestanding) {
            let stock = cross::measure(shell, program, machine, "")?;
            let ours = cross::measure(shell, program, machine, "dwindle cc --inline size")?;
            let cells =
                [0, 1, 2].map(|at| format!("{} ({})", ours[at], change(ours[at] / stock[at])));
            table += &format!("| {title} | {} | {} |\n", program.name, cells.join(" | "));
        }
    }
    Ok(table)
}
