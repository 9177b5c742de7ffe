//! llvm-symbolizer's command line.

use std::env;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use clap::{ArgAction, Parser, ValueEnum};
use dwindle_symbolize::Search;

use crate::response;
use crate::symbolizer::{SearchFlags, request};

/// The spellings of older versions, which sanitizer runtimes still send.
const OLD_SPELLINGS: [(&str, &str); 9] = [
    ("demangle=true", "--demangle"),
    ("demangle=false", "--no-demangle"),
    ("demangle", "--demangle"),
    ("inlining=true", "--inlines"),
    ("inlining=false", "--no-inlines"),
    ("inlining", "--inlines"),
    ("use-symbol-table=true", "--use-symbol-table"),
    ("print-address", "--addresses"),
    ("pretty-print", "--pretty-print"),
];

/// Turns addresses into functions, files and lines: dwindle's drop-in for llvm-symbolizer
#[derive(Parser)]
#[command(
    name = "llvm-symbolizer (dwindle)",
    bin_name = "llvm-symbolizer",
    version,
    no_binary_name = true
)]
#[command(args_override_self = true, disable_version_flag = true)]
#[command(after_help = "Example:\n  llvm-symbolizer --obj server 0x4a10")]
pub struct Flags {
    /// [CODE|DATA|FRAME] [FILE|BUILDID:HEX] ADDRESS [default: read standard input]
    #[arg(value_name = "REQUEST")]
    pub inputs: Vec<OsString>,
    /// The file to read, if requests name none
    #[arg(short = 'e', long, visible_alias = "exe", value_name = "FILE")]
    pub obj: Option<OsString>,
    /// Find that file by its build ID
    #[arg(long, value_name = "HEX", conflicts_with = "obj")]
    pub build_id: Option<OsString>,
    /// Print each address before its answer
    #[arg(short, long)]
    pub addresses: bool,
    /// Which function names to print
    #[arg(short, long, value_enum, num_args = 0..=1, require_equals = true)]
    #[arg(default_value = "linkage", default_missing_value = "linkage")]
    pub functions: Names,
    /// Print inlined frames [default]
    #[arg(short, long, overrides_with = "no_inlines")]
    inlines: bool,
    /// Print one frame for each address
    #[arg(long)]
    pub no_inlines: bool,
    /// Demangle names [default]
    #[arg(short = 'C', long, overrides_with = "no_demangle")]
    demangle: bool,
    /// Print names as the linker knows them
    #[arg(long)]
    pub no_demangle: bool,
    #[arg(long, value_enum, default_value = "LLVM", value_name = "STYLE")]
    pub output_style: Style,
    /// Print each frame on one line, or indent JSON
    #[arg(short, long)]
    pub pretty_print: bool,
    /// Also print where each function starts
    #[arg(long)]
    pub verbose: bool,
    /// Print files without their folders
    #[arg(short = 's', long, overrides_with = "relativenames")]
    pub basenames: bool,
    /// Print files without the compilation folder
    #[arg(long)]
    pub relativenames: bool,
    /// Print this many lines of source around each place
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub print_source_context_lines: u32,
    /// Where code has no line, give that of the code before it
    #[arg(long)]
    pub skip_line_zero: bool,
    /// Subtract this from each address
    #[arg(long, value_name = "OFFSET", default_value = "0", value_parser = number)]
    pub adjust_vma: u64,
    /// Keep the tag in the top byte of AArch64 addresses
    #[arg(long)]
    pub no_untag_addresses: bool,
    /// Copy a log from standard input, and symbolize the markup in it
    #[arg(long)]
    pub filter_markup: bool,
    /// Look here too, as in /usr/lib/debug
    #[arg(long, alias = "fallback-debug-path", value_name = "DIR")]
    debug_file_directory: Vec<PathBuf>,
    /// The package of split units
    #[arg(long, value_name = "FILE")]
    dwp: Option<PathBuf>,
    /// Ask the servers in $DEBUGINFOD_URLS [default]
    #[arg(long, overrides_with = "no_debuginfod")]
    debuginfod: bool,
    /// Ask no server
    #[arg(long)]
    no_debuginfod: bool,
    /// These mean nothing for ELF files
    #[arg(long, hide = true, aliases = ["dsym-hint", "cache-size", "gsym-file-directory"])]
    default_arch: Option<OsString>,
    #[arg(long, hide = true, aliases = ["dia", "disable-gsym", "use-symbol-table", "untag-addresses"])]
    relative_address: bool,
    #[arg(long, hide = true, num_args = 0..=1, require_equals = true)]
    color: Option<Option<String>>,
    /// Print version
    #[arg(short, long, action = ArgAction::Version)]
    version: (),
    #[command(flatten)]
    search: SearchFlags,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Names {
    None,
    Short,
    Linkage,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
#[value(rename_all = "UPPER")]
pub enum Style {
    Llvm,
    Gnu,
    Json,
}

impl Flags {
    pub fn read(arguments: Vec<OsString>) -> anyhow::Result<Self> {
        let standing = env::var("LLVM_SYMBOLIZER_OPTS").unwrap_or_default();
        let arguments: Vec<_> =
            standing.split_whitespace().map(OsString::from).chain(arguments).collect();
        let respell = |argument: OsString| {
            let bytes = argument.as_bytes();
            let bare = bytes.strip_prefix(b"--").or(bytes.strip_prefix(b"-"));
            let old = OLD_SPELLINGS.iter().find(|(old, _)| Some(old.as_bytes()) == bare);
            old.map_or(argument, |(_, new)| new.into())
        };
        Ok(Self::parse_from(response::expand_all(&arguments)?.into_iter().map(respell)))
    }

    pub fn search(&self) -> Search {
        let mut search = Search { package: self.dwp.clone(), ..self.search.search() };
        search.debug_dirs.extend_from_slice(&self.debug_file_directory);
        search.debuginfod.urls.retain(|_| !self.no_debuginfod);
        search
    }
}

fn number(text: &str) -> Result<u64, &'static str> {
    request::number(text.as_bytes()).ok_or("not a number")
}
