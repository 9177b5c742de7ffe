//! `cargo xtask`: measures dwindle on real inputs, and writes the figures that the docs show.

mod addresses;
mod bench;
mod bt;
mod inline;
mod inputs;
mod judge;
mod packages;
mod publish;
mod results;
mod shell;
mod startup;
mod survey;
mod sweep;
mod symbolize;

use std::path::{Path, PathBuf};

use clap::builder::PossibleValuesParser;
use clap::{Args, Parser};

use inputs::{INPUTS, Input};
use results::Results;
use shell::Shell;

#[derive(Parser)]
#[command(name = "cargo xtask")]
enum Task {
    /// Only fetch or build the inputs
    Inputs {
        #[command(flatten)]
        selection: Selection,
    },
    /// Run dwindle and its peers side by side
    Bench {
        #[command(flatten)]
        selection: Selection,
        /// Measure only these tables, and keep the others' figures
        #[arg(long, value_delimiter = ',', value_parser = bench::table_names())]
        tables: Vec<String>,
        /// The most runs of one command; the fastest counts
        #[arg(long, default_value_t = 5)]
        runs: usize,
    },
    /// Have three symbolizers compare each input with its shrunk copy
    Judge {
        #[command(flatten)]
        selection: Selection,
        /// Judge this pair of files instead, and record nothing
        #[arg(long, num_args = 2, value_names = ["BEFORE", "AFTER"])]
        pair: Vec<PathBuf>,
    },
    /// Run dwindle symbolize beside its peers, and compare its frames with llvm-symbolizer's
    Symbolize {
        #[command(flatten)]
        selection: Selection,
        /// Measure only these tables, and keep the others' figures
        #[arg(long, value_delimiter = ',', value_parser = symbolize::table_names())]
        tables: Vec<String>,
    },
    /// Run dwindle bt beside its peers on real servers, and compare its answers with gdb's
    Bt(bt::Flags),
    /// Build the programs that the inlining model never saw, with it and without
    Inline(inline::Flags),
    /// Time each command beside its peers on tiny, usual and large inputs, and on many files
    Sweep {
        #[command(flatten)]
        selection: Selection,
        /// Measure only these jobs, and keep the others' figures
        #[arg(long, value_delimiter = ',', value_parser = sweep::job_names())]
        jobs: Vec<String>,
        /// The same for sizes
        #[arg(long, value_delimiter = ',', value_parser = sweep::size_names())]
        sizes: Vec<String>,
    },
    /// Print the cost of a shell line's fastest run
    #[command(hide = true)]
    Cost { line: String },
    /// Record which functions a short symbolize runs, for the linker to put them side by side
    Startup {
        #[command(flatten)]
        selection: Selection,
    },
    /// Build real Debian packages and an rpm, with the stock steps and with dwindle's
    Packages {
        #[command(flatten)]
        selection: Selection,
    },
    /// Run dwindle over Debian's debug packages, GDB's tests and very large files
    Survey {
        #[command(flatten)]
        selection: Selection,
        /// Measure only these tables, and keep the others' figures
        #[arg(long, value_delimiter = ',', value_parser = survey::table_names())]
        tables: Vec<String>,
    },
    /// Write the tables and the chart again from the recorded figures
    Publish,
}

#[derive(Args)]
struct Selection {
    /// Use only these inputs, and keep the others' figures
    #[arg(long, value_delimiter = ',')]
    #[arg(value_parser = PossibleValuesParser::new(INPUTS.iter().map(|input| input.name)))]
    inputs: Vec<String>,
    /// Where inputs and outputs are kept; an input that is in its inputs/ is not made again
    #[arg(long, default_value = "target/bench")]
    work: PathBuf,
    /// Use this build of dwindle [default: build one]
    #[arg(long, value_name = "PROGRAM")]
    dwindle: Option<PathBuf>,
}

impl Selection {
    fn shell(&self) -> anyhow::Result<Shell> {
        Shell::with_dwindle(&self.work, self.dwindle.as_deref())
    }

    fn inputs(&self) -> Vec<&'static Input> {
        INPUTS.iter().filter(|input| is_selected(&self.inputs, input.name)).collect()
    }
}

fn is_selected(selection: &[String], name: &str) -> bool {
    selection.is_empty() || selection.iter().any(|selected| selected == name)
}

fn repository() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/.."))
}

fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::Inputs { selection } => {
            let shell = Shell::new(&selection.work)?;
            selection.inputs().iter().try_for_each(|input| input.prepare(&shell).map(drop))
        }
        Task::Bench { selection, tables, runs } => {
            bench::run(&selection.shell()?, &selection.inputs(), &tables, runs)
        }
        Task::Judge { selection, pair } => match &pair[..] {
            [before, after] => judge::run_on_pair(&Shell::new(&selection.work)?, before, after),
            _ => judge::run(&selection.shell()?, &selection.inputs()),
        },
        Task::Symbolize { selection, tables } => {
            symbolize::run(&selection.shell()?, &selection.inputs(), &tables)
        }
        Task::Bt(flags) => bt::run(&flags),
        Task::Inline(flags) => inline::run(&flags),
        Task::Sweep { selection, jobs, sizes } => sweep::run(&selection.shell()?, &jobs, &sizes),
        Task::Cost { line } => bt::print_cost(&line),
        Task::Startup { selection } => startup::run(&selection.shell()?),
        Task::Packages { selection } => packages::run(&selection.shell()?),
        Task::Survey { selection, tables } => survey::run(&selection.shell()?, &tables),
        Task::Publish => Results::record(|_| ()),
    }
}
