//! The flags of the four rewrites, and the options that they stand for.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use dwindle_shrink::{Common, Job, Link, Options, Split};

#[derive(Args)]
pub struct Files {
    /// ELF files, archives, and folders to search for them
    #[arg(required = true, value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// Write here and keep the input; a folder, for several inputs [default: in place]
    #[arg(short, long, value_name = "OUT")]
    pub output: Option<PathBuf>,
    /// Rewrite signed files too; they must then be signed again
    #[arg(long)]
    drop_signature: bool,
    /// Rewrite programs with appended data too; they must then find it at another offset
    #[arg(long)]
    move_appended: bool,
}

#[derive(Args)]
struct Compression {
    /// How hard to try
    #[arg(long, value_enum, default_value_t)]
    level: Level,
    /// The format of compressed sections
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

#[derive(Clone, Copy, Default, ValueEnum)]
pub enum Level {
    /// For the edit-link loop
    Fast,
    /// For packages
    #[default]
    Default,
    /// For archives; also recompresses what is compressed already
    Best,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum Format {
    /// Every reader takes it
    #[default]
    Zlib,
    /// Quicker to read, but Rust's backtraces and older tools cannot
    Zstd,
}

#[derive(Args)]
struct Deduplication {
    /// Write for pahole, probe-rs and defmt: uncompressed, and no references across units
    /// [default for firmware]
    #[arg(long)]
    compat: bool,
    /// Treat firmware like any other file
    #[arg(long, conflicts_with = "compat")]
    no_compat: bool,
    /// Do not compare the result with the original
    #[arg(long)]
    no_verify: bool,
    /// Move what several files share into this one; lldb and LLVM's tools cannot follow that
    #[arg(short = 'm', long, value_name = "COMMON", conflicts_with = "compat")]
    common: Option<PathBuf>,
    /// The path at which COMMON will be installed [default: its relative path from each file]
    #[arg(short = 'M', long, value_name = "PATH", requires = "common")]
    common_name: Option<PathBuf>,
    /// Strip each program, and put its debug info under DIR/.build-id
    #[arg(long, value_name = "DIR")]
    split: Option<PathBuf>,
    /// What stays in a stripped program
    #[arg(long, value_enum, default_value_t, requires = "split")]
    keep: Keep,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum Keep {
    /// Symbols, and lines and inlined frames for backtraces and profiles
    Lines,
    /// The symbol table
    #[default]
    Symbols,
    /// Only what is loaded
    None,
}

#[derive(Args)]
#[command(mut_arg("compat", |compat| compat.conflicts_with_all(["format", "level"])))]
pub struct ShrinkFlags {
    #[command(flatten)]
    pub files: Files,
    #[command(flatten)]
    compression: Compression,
    #[command(flatten)]
    deduplication: Deduplication,
}

#[derive(Args)]
pub struct DedupFlags {
    #[command(flatten)]
    pub files: Files,
    #[command(flatten)]
    deduplication: Deduplication,
}

#[derive(Args)]
pub struct CompressFlags {
    #[command(flatten)]
    pub files: Files,
    #[command(flatten)]
    compression: Compression,
    /// Compress firmware too, though defmt reads no compressed sections
    #[arg(long)]
    no_compat: bool,
}

#[derive(Args)]
pub struct DecompressFlags {
    #[command(flatten)]
    pub files: Files,
}

impl Files {
    fn options(&self, job: Job) -> Options {
        let Self { drop_signature, move_appended, .. } = *self;
        Options { job, drop_signature, move_appended, ..Options::default() }
    }
}

impl From<Level> for dwindle_shrink::Level {
    fn from(level: Level) -> Self {
        match level {
            Level::Fast => Self::Fast,
            Level::Default => Self::Default,
            Level::Best => Self::Best,
        }
    }
}

impl Compression {
    fn apply(&self, options: Options) -> Options {
        let format = match self.format {
            Format::Zlib => dwindle_shrink::Format::Zlib,
            Format::Zstd => dwindle_shrink::Format::Zstd,
        };
        Options { level: self.level.into(), format, ..options }
    }
}

impl Deduplication {
    fn apply(&self, options: Options) -> Options {
        let compat = (self.compat || self.no_compat).then_some(self.compat);
        let name = self.common_name.clone();
        let common =
            self.common.clone().map(|path| Common { path, name, gcc_only: false, link: Link::Gnu });
        let keep = match self.keep {
            Keep::Lines => dwindle_shrink::Keep::Lines,
            Keep::Symbols => dwindle_shrink::Keep::Symbols,
            Keep::None => dwindle_shrink::Keep::None,
        };
        let split = self.split.clone().map(|folder| Split { folder, keep });
        Options { compat, verify: !self.no_verify, common, split, ..options }
    }
}

impl ShrinkFlags {
    pub fn options(&self) -> Options {
        self.deduplication.apply(self.compression.apply(self.files.options(Job::Shrink)))
    }
}

impl DedupFlags {
    pub fn options(&self) -> Options {
        self.deduplication.apply(self.files.options(Job::Dedup))
    }
}

impl CompressFlags {
    pub fn options(&self) -> Options {
        let options = self.compression.apply(self.files.options(Job::Compress));
        Options { compat: self.no_compat.then_some(false), ..options }
    }
}

impl DecompressFlags {
    pub fn options(&self) -> Options {
        self.files.options(Job::Decompress)
    }
}
