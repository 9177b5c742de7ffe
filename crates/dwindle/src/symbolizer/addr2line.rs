//! The drop-in for GNU addr2line.

use std::ffi::OsString;
use std::io::Write;
use std::ops::Range;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::anyhow;
use clap::{ArgAction, Parser};
use dwindle_symbolize::{Code, Frame, SourceFile, Symbolizer};

use super::SearchFlags;
use super::printer::{Escape, Printer, base_name};
use super::request::{self, Kind, Refusal, Request};
use super::session::{Dialect, Programs, Session};
use crate::process;
use crate::report::text;
use crate::response;

/// Turns addresses into files and lines: dwindle's drop-in for GNU addr2line
#[derive(Parser)]
#[command(name = "addr2line (dwindle)", bin_name = "addr2line", version, no_binary_name = true)]
#[command(infer_long_args = true, args_override_self = true, disable_version_flag = true)]
#[command(disable_help_flag = true, after_help = "Example:\n  addr2line -fiC -e server 4a10")]
struct Flags {
    /// Hexadecimal addresses, or SYMBOL+OFFSET [default: read standard input]
    #[arg(value_name = "ADDRESS")]
    inputs: Vec<OsString>,
    /// The file to read
    #[arg(short, long, value_name = "FILE", default_value = "a.out")]
    exe: PathBuf,
    /// Print each address before its answer
    #[arg(short, long)]
    addresses: bool,
    /// Print function names
    #[arg(short, long)]
    functions: bool,
    /// Print the functions that the code was inlined into
    #[arg(short, long)]
    inlines: bool,
    /// Print each frame on one line
    #[arg(short, long)]
    pretty_print: bool,
    /// Print files without their folders
    #[arg(short = 's', long)]
    basenames: bool,
    /// Demangle names
    #[arg(short = 'C', long, value_name = "STYLE", num_args = 0..=1, require_equals = true, default_missing_value = "auto")]
    demangle: Option<String>,
    /// Read addresses as offsets in this section
    #[arg(short = 'j', long, value_name = "NAME")]
    section: Option<String>,
    /// Has no effect: the file says what it is
    #[arg(short = 'b', long, value_name = "NAME")]
    target: Option<String>,
    /// Has no effect: demangling always has a limit
    #[arg(short = 'R', long, alias = "recursion-limit")]
    recurse_limit: bool,
    /// Has no effect
    #[arg(short = 'r', long, alias = "no-recursion-limit")]
    no_recurse_limit: bool,
    /// Print help
    #[arg(short, long, short_alias = 'H', action = ArgAction::Help)]
    help: (),
    /// Print version
    #[arg(short, long, short_alias = 'V', action = ArgAction::Version)]
    version: (),
    #[command(flatten)]
    search: SearchFlags,
}

struct Addr2line {
    flags: Flags,
    program: &'static Symbolizer,
    section: Option<Range<u64>>,
}

pub fn run(arguments: Vec<OsString>) -> anyhow::Result<ExitCode> {
    let jobserver = process::start();
    let flags = Flags::parse_from(response::expand_all(&arguments)?);
    let mut programs = Programs::new(flags.search.search(), false);
    let opened = programs.open(&flags.exe).and_then(|program| {
        let missing = |name| anyhow!("{}: it has no section {name}", text::path(&flags.exe));
        let section =
            flags.section.as_ref().map(|name| program.section(name).ok_or_else(|| missing(name)));
        Ok((program, section.transpose()?))
    });
    let Ok((program, section)) = opened.inspect_err(|error| text::complain(error)) else {
        return Ok(ExitCode::FAILURE);
    };
    let dialect = Addr2line { flags, program, section };
    Session::new(programs, None, jobserver).run(&dialect, &dialect.flags.inputs)?;
    Ok(ExitCode::SUCCESS)
}

impl Dialect for Addr2line {
    fn parse<'a>(&self, text: &'a [u8], _: &mut Programs, requests: &mut Vec<Request<'a>>) {
        // GNU ignores what follows a number, such as the colon in a disassembly.
        let ends_number = |byte: &u8| byte.is_ascii_whitespace() || b",;)]".contains(byte);
        let word = text.split(ends_number).next().unwrap_or(text);
        let mut number = request::hexadecimal(word.strip_suffix(b":").unwrap_or(word));
        let address = match (number, &self.section) {
            (Some(offset), Some(section)) => section
                .start
                .checked_add(offset)
                .filter(|it| section.contains(it))
                .ok_or(Refusal::NoAnswer),
            (Some(address), None) => Ok(address),
            // perf sends a comma after each address, to see where its frames end.
            (None, _) if matches!(text, b"," | b"") => Err(Refusal::NoAnswer),
            (None, _) => {
                request::symbol_address(self.program, text).inspect(|&it| number = Some(it))
            }
        };
        let kind = if address.as_ref().is_ok_and(|&it| self.program.is_code(it)) {
            Kind::Code
        } else {
            Kind::Data
        };
        let target = address.map(|address| (self.program, address));
        requests.push(Request { kind, text, module: &[], number, target });
    }

    fn print_code(&self, request: &Request, code: &Code, printer: &mut Printer) {
        let mut frames = code.frames.clone();
        if let Some(last) = frames.last_mut() {
            // GNU names the function and not its piece, unless only the symbol has the full name.
            let is_mangled = |name: Option<&[u8]>| name.is_some_and(|name| name.starts_with(b"_Z"));
            let is_shown = self.flags.functions && (self.flags.inlines || code.frames.len() == 1);
            let declared = last
                .entry
                .filter(|_| is_shown)
                .and_then(|entry| printer.check(entry.linkage_name()));
            if declared.is_some() && (is_mangled(declared) || !is_mangled(last.function)) {
                last.function = declared;
            }
            let by_symbol = code.symbol.and_then(|symbol| symbol.file);
            last.file =
                last.file.or(by_symbol.map(|name| SourceFile { name, ..SourceFile::default() }));
        }
        frames.truncate(if self.flags.inlines { usize::MAX } else { 1 });
        self.print(request, &frames, printer);
    }

    fn print_other(&self, request: &Request, printer: &mut Printer) {
        let data = request
            .target
            .as_ref()
            .map(|&(program, address)| program.data(address))
            .unwrap_or_default();
        printer.faults.extend(data.fault);
        let (file, line) = (data.declaration.file, data.declaration.line);
        let frame =
            data.name.map(|name| Frame { function: Some(name), file, line, ..Frame::default() });
        self.print(request, frame.as_slice(), printer);
    }
}

impl Addr2line {
    fn print(&self, request: &Request, frames: &[Frame], printer: &mut Printer) {
        let Flags { addresses, functions, pretty_print, basenames, ref demangle, .. } = self.flags;
        let either = |pretty, plain| if pretty_print { pretty } else { plain };
        if addresses {
            let width = if self.program.program().is_64() { 16 } else { 8 };
            let _ = write!(
                printer.out,
                "0x{:0width$x}{}",
                request.number.unwrap_or(0),
                either(": ", "\n")
            );
        }
        if frames.is_empty() {
            printer.put(if functions { either("?? ", "??\n") } else { "" }).put("??:0\n");
        }
        for (index, frame) in frames.iter().enumerate() {
            printer.put(if index > 0 { either(" (inlined by) ", "") } else { "" });
            if functions {
                let demangles = demangle.as_ref().is_some_and(|style| style != "none");
                printer
                    .name(frame.function.unwrap_or(b"??"), demangles, Escape::Terminal)
                    .put(either(" at ", "\n"));
            }
            match frame.file {
                Some(file) => {
                    printer.path(if basenames { base_name(file) } else { file }, Escape::Terminal)
                }
                None => printer.put("??"),
            };
            match (frame.line, frame.discriminator) {
                (0, _) => printer.put(":?\n"),
                (line, 0) => printer.put(":").number(line).put("\n"),
                (line, path) => {
                    printer.put(":").number(line).put(" (discriminator ").number(path).put(")\n")
                }
            };
        }
    }
}
