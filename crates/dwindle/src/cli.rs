//! The table of commands, and the flags that all take. Each command has its own flags beside its code.

use std::env;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::{Args, FromArgMatches, Parser, Subcommand};

use crate::commands::rewrite::{CompressFlags, DecompressFlags, DedupFlags, ShrinkFlags};
use crate::symbolizer::native;

/// Makes the debug info of Linux programs small, and checks that nothing was lost
#[derive(Parser)]
#[command(name = "dwindle", version, after_help = "Example:\n  dwindle shrink build/server")]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// Threads to use [default: all cores, or what make or cargo can spare]
    #[arg(short, long, global = true, value_name = "N", display_order = 100)]
    pub jobs: Option<NonZeroUsize>,
    #[command(flatten)]
    pub style: Style,
}

impl Cli {
    /// Like `try_parse`. But building the table of commands would be a tenth of a short `symbolize`,
    /// so that command's own flags get the first try.
    pub fn from_arguments() -> clap::error::Result<Self> {
        let symbolize = || {
            env::args_os().nth(1).filter(|word| word == "symbolize")?;
            let parser = clap::Command::new("").disable_help_flag(true);
            let parser = Style::augment_args(native::Flags::augment_args(parser));
            let matches = parser.try_get_matches_from(env::args_os().skip(1)).ok()?;
            let command = Command::Symbolize(native::Flags::from_arg_matches(&matches).ok()?);
            Some(Self { command, jobs: None, style: Style::from_arg_matches(&matches).ok()? })
        };
        symbolize().map_or_else(Self::try_parse, Ok)
    }
}

/// How results are printed.
#[derive(Args, Clone, Copy)]
pub struct Style {
    /// Print the report as JSON
    #[arg(long, global = true, display_order = 101)]
    pub json: bool,
    /// Print only errors
    #[arg(short, long, global = true, display_order = 102)]
    pub quiet: bool,
}

// Only the flags of the command that runs are set up: `symbolize` may take a millisecond in all.
#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Deduplicate, compress and verify: the main job
    #[command(after_help = "Examples:\n  dwindle shrink server\n  \
                            dwindle shrink build/ -o small/")]
    Shrink(ShrinkFlags),
    /// Deduplicate and verify, but store the result uncompressed
    #[command(after_help = "Example:\n  dwindle dedup debian/tmp/usr/lib/debug")]
    Dedup(DedupFlags),
    /// Compress debug sections, and change nothing else
    #[command(after_help = "Examples:\n  dwindle compress libfoo.a\n  \
                            dwindle compress --format zstd --level best server -o server.small")]
    Compress(CompressFlags),
    /// Store compressed debug sections plain again
    #[command(after_help = "Example:\n  dwindle decompress server -o server.plain")]
    Decompress(DecompressFlags),
    /// Check that AFTER says all that BEFORE said
    #[command(after_help = "Exit status: 0 if nothing was lost, 1 if the files differ, 2 if they \
                            could not be checked.\n\nExample:\n  dwindle verify server server.small")]
    Verify {
        /// The original file
        before: PathBuf,
        /// The rewritten file, by dwindle or any other tool
        after: PathBuf,
        /// Also look for common files here, as in /usr/lib/debug
        #[arg(long, value_name = "DIR")]
        debug_dir: Vec<PathBuf>,
    },
    /// Show where a file's bytes are, and what each job would leave of them
    #[command(after_help = "Example:\n  dwindle sizes server --html sizes.html")]
    Sizes(crate::commands::sizes::Flags),
    /// Turn addresses into functions, files and lines
    #[command(after_help = "Exit status: 0, or 1 if an address was malformed, or 2 if the file \
                            could not be opened.\n\nExamples:\n  dwindle symbolize -e server 0x4a10\n  \
                            dwindle symbolize -e server --json < addresses.txt")]
    Symbolize(native::Flags),
    /// Show every thread's backtrace, from a running process or a core
    #[command(
        after_help = "Examples:\n  dwindle bt --pid 4242\n  dwindle bt core -e server --full"
    )]
    Bt(crate::bt::Flags),
    /// Build the plugin that `cc` and `cargo` load, once for each LLVM version
    #[command(after_help = "Examples:\n  dwindle setup clang-22\n  dwindle setup rustc")]
    Setup(crate::commands::setup::Flags),
    /// Run clang with the plugin: as CC, CXX or a CMake launcher
    #[command(after_help = "Examples:\n  make CC='dwindle cc --inline size clang' CFLAGS=-Oz\n  \
                            make CC='dwindle cc --profile-use app.profdata clang' CFLAGS=-O2")]
    Cc(crate::wrap::cc::Flags),
    /// Run cargo with the plugin
    #[command(after_help = "Examples:\n  dwindle cargo --inline size build --release\n  \
                            dwindle cargo --profile-generate=pgo run --release\n  \
                            dwindle cargo --profile-use pgo build --release")]
    Cargo(crate::wrap::cargo::Flags),
    /// Train and build with PGO in two commands, merge profiles, and find lost counts
    #[command(after_help = "Example:\n  dwindle pgo train build -- build/app input.txt\n  \
                            dwindle pgo build build")]
    Pgo(crate::pgo::Flags),
    /// Search the inlining decisions of one project, for `--decisions`
    #[command(after_help = "Example:\n  dwindle tune corpus/app -o app.decisions --time 600")]
    Tune(crate::training::tune::Flags),
    /// Capture programs, learn an inlining model from them, and judge it
    #[command(after_help = "Example:\n  dwindle train corpus build -o corpus/app\n  \
                            dwindle train fit corpus -o ours.model")]
    Train(crate::training::Flags),
    /// Show or clear what is kept to read compressed and downloaded debug files quickly
    #[command(after_help = "Example:\n  dwindle cache --clear")]
    Cache {
        /// Remove all entries
        #[arg(long)]
        clear: bool,
    },
    /// Link dwindle's drop-in names, such as ld.dwindle, into a folder
    #[command(after_help = "Example:\n  dwindle shims ~/.dwindle\n  gcc -B ~/.dwindle -g main.c")]
    Shims {
        /// A folder for the links alone; it is made if need be
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
    /// Write a man page for each command into a folder
    #[command(after_help = "Example:\n  dwindle man ~/.local/share/man/man1")]
    Man {
        /// It is made if need be
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
    /// Print the script that completes dwindle's commands in a shell
    #[command(after_help = "Example:\n  dwindle completions bash > dwindle.bash")]
    Completions {
        /// The shell that will read the script
        shell: clap_complete::Shell,
    },
}
