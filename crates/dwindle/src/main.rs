//! The `dwindle` command: parses flags, calls the libraries, and prints what they report.

mod bt;
mod cli;
mod commands;
mod dwz;
mod fatal;
mod linker;
mod math;
mod pgo;
mod process;
mod report;
mod response;
mod scratch;
mod symbolizer;
mod training;
mod wrap;

use std::env;
use std::path::PathBuf;
use std::process::ExitCode;

use cli::{Cli, Command};
use report::json;
use report::text::complain;

/// The exit status when a command cannot do its work at all. clap uses it for bad flags too.
const CANNOT_RUN: u8 = 2;

fn main() -> ExitCode {
    let mut arguments = env::args_os();
    let program = PathBuf::from(arguments.next().unwrap_or_default());
    let result = match linker::NAMES.iter().find(|(name, _)| program.ends_with(name)) {
        Some((_, real_linker)) => linker::run(real_linker, arguments.collect()),
        None if program.ends_with(linker::driver::NAME) => {
            linker::driver::run(&program, arguments.collect())
        }
        None if program.ends_with(dwz::NAME) => Ok(dwz::run(arguments.collect())),
        None => match symbolizer::DROP_INS.iter().find(|(name, _)| program.ends_with(name)) {
            Some((_, run)) => run(arguments.collect()),
            None if wrap::rustc::is_called_by_cargo() => wrap::rustc::run(arguments.collect()),
            None => parse_and_run(),
        },
    };
    result.unwrap_or_else(|error| {
        complain(format_args!("{error:#}"));
        CANNOT_RUN.into()
    })
}

/// With `--json`, a command that cannot run says so on standard output too.
fn parse_and_run() -> anyhow::Result<ExitCode> {
    let jobserver = process::start();
    let cli = Cli::from_arguments().unwrap_or_else(|error| {
        let mut flags = env::args_os().take_while(|argument| argument != "--");
        if error.use_stderr() && flags.any(|flag| flag == "--json") {
            json::want_failures(true);
            let message = error.to_string();
            let cause = message.split("\n\n").next().unwrap_or_default();
            json::print_failure(cause.trim_start_matches("error: "));
        }
        error.exit()
    });
    json::want_failures(cli.style.json);
    run(jobserver, cli).inspect_err(|error| json::print_failure(&format!("{error:#}")))
}

fn run(jobserver: Option<jobserver::Client>, cli: Cli) -> anyhow::Result<ExitCode> {
    if !matches!(cli.command, Command::Cc(_) | Command::Cargo(_) | Command::Pgo(_)) {
        process::allow_many_files();
    }
    if let Command::Symbolize(flags) = &cli.command {
        // It starts threads only if there are many addresses.
        return symbolizer::native::run(flags, cli.style, cli.jobs, jobserver);
    }
    let has_temporary_files = matches!(
        cli.command,
        Command::Sizes(_) | Command::Pgo(_) | Command::Tune(_) | Command::Train(_)
    );
    let _scratch = has_temporary_files.then(scratch::Scratch::start);
    // These leave the jobserver's tokens to the program that they run.
    match &cli.command {
        Command::Cc(flags) => return wrap::cc::run(flags),
        Command::Cargo(flags) => return wrap::cargo::run(flags),
        Command::Pgo(flags) => return pgo::run(flags, cli.style, cli.jobs, jobserver),
        _ => {}
    }
    let _tokens = process::start_pool(cli.jobs, jobserver)?;
    let rewrite = |files, options| commands::rewrite::run(files, options, cli.style);
    match &cli.command {
        Command::Shrink(flags) => rewrite(&flags.files, flags.options()),
        Command::Dedup(flags) => rewrite(&flags.files, flags.options()),
        Command::Compress(flags) => rewrite(&flags.files, flags.options()),
        Command::Decompress(flags) => rewrite(&flags.files, flags.options()),
        Command::Verify { before, after, debug_dir } => {
            commands::verify::run(before, after, debug_dir, cli.style)
        }
        Command::Sizes(flags) => commands::sizes::run(flags, cli.style),
        Command::Symbolize(_) | Command::Cc(_) | Command::Cargo(_) | Command::Pgo(_) => {
            unreachable!("it ran above")
        }
        Command::Setup(flags) => commands::setup::run(flags, cli.style),
        Command::Bt(flags) => bt::run(flags, cli.style),
        Command::Tune(flags) => training::tune::run(flags, cli.style),
        Command::Train(flags) => training::run(flags, cli.style),
        Command::Cache { clear } => commands::cache::run(*clear, cli.style),
        Command::Shims { folder } => commands::shims::run(folder, cli.style),
        Command::Man { folder } => commands::reference::write_man_pages(folder, cli.style),
        Command::Completions { shell } => commands::reference::print_completions(*shell, cli.style),
    }
}
