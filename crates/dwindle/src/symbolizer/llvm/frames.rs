//! Chooses the frames, names and paths that llvm-symbolizer would show under the same flags.

use std::ffi::OsStr;
use std::fmt::Write;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use dwindle_symbolize::{Code, Data, Declaration, Frame, SourceFile, Symbolizer};

use super::flags::{Flags, Names, Style};
use crate::report::text;
use crate::symbolizer::printer::{Printer, base_name};
use crate::symbolizer::request::Request;

const MAX_SOURCE_SIZE: u64 = 256 << 20;

#[derive(Default)]
pub struct Shown<'s> {
    pub frame: Frame<'s>,
    /// Where the function starts. Only the styles that print these look them up.
    pub declaration: Declaration<'s>,
    pub start: Option<u64>,
    /// Whether the line is that of earlier code.
    pub is_approximate: bool,
}

/// At least one frame.
pub fn select<'s>(
    flags: &Flags,
    request: &Request,
    code: &Code<'s>,
    printer: &mut Printer,
) -> Vec<Shown<'s>> {
    let is_by_name = request.number.is_none();
    let count = if flags.no_inlines || is_by_name { 1 } else { usize::MAX };
    let mut all: Vec<_> =
        code.frames.iter().take(count).map(|&frame| Shown { frame, ..Shown::default() }).collect();
    if all.is_empty() {
        return vec![Shown::default()];
    }
    if let (true, 0, Ok((program, address))) =
        (flags.skip_line_zero, all[0].frame.line, &request.target)
        && let Some(Frame { file, line, column, discriminator, .. }) =
            printer.check(program.line_before(*address))
    {
        all[0].frame = Frame { file, line, column, discriminator, ..all[0].frame };
        all[0].is_approximate = true;
    }
    for Shown { frame, declaration, start, .. } in &mut all {
        if flags.verbose || flags.output_style == Style::Json {
            *declaration =
                frame.entry.map(|entry| printer.check(Declaration::of(entry))).unwrap_or_default();
            *start = frame.start();
        }
        match flags.functions {
            Names::Linkage => {}
            Names::Short => {
                frame.function = frame.entry.and_then(|entry| printer.check(entry.name()))
            }
            Names::None => frame.function = None,
        }
    }
    let is_inlined = all.len() < code.frames.len();
    if let (Some(symbol), Some(last), Names::Linkage) =
        (code.symbol, all.last_mut(), flags.functions)
        && !(is_inlined && flags.output_style == Style::Gnu && !is_by_name)
    {
        // A lone frame has the innermost line, but the outermost name.
        last.frame.function = outermost_name(request, code, printer);
        last.frame.file = last.frame.file.or(symbol.file.map(only_name));
        last.start = Some(symbol.address);
    }
    let shorten = |file| match (flags.basenames, flags.relativenames) {
        (true, _) => base_name(file),
        (_, true) => SourceFile { compilation_directory: &[], ..file },
        _ => file,
    };
    for Shown { frame, declaration, .. } in &mut all {
        (frame.file, declaration.file) = (frame.file.map(shorten), declaration.file.map(shorten));
    }
    all
}

/// LLVM does not read the symbols of a separate debug file. Sanitizers' suppressions rely on that:
/// they say `__libc_start_main`, and not `__libc_start_main@@GLIBC_2.34`.
fn outermost_name<'s>(
    request: &Request,
    code: &Code<'s>,
    printer: &mut Printer,
) -> Option<&'s [u8]> {
    let (outermost, &(program, address)) = (code.frames.last()?, request.target.as_ref().ok()?);
    let without_debug_symbols = || {
        let exported = program.exported_symbol(address).filter(|symbol| symbol.size > 0);
        exported
            .map(|symbol| symbol.name)
            .or_else(|| printer.check(outermost.entry?.linkage_name()))
    };
    program.is_stripped().then(without_debug_symbols).flatten().or(outermost.function)
}

pub fn variable(program: &Symbolizer, address: u64) -> Data<'_> {
    let mut data = program.data(address);
    let by_symbol = || program.symbol(address)?.file.map(only_name);
    data.declaration.file = data.declaration.file.or_else(by_symbol);
    data
}

fn only_name(name: &[u8]) -> SourceFile<'_> {
    SourceFile { name, ..SourceFile::default() }
}

/// The numbered lines of source around a frame's, if they were asked for and can be read.
pub fn source_context(flags: &Flags, frame: &Frame) -> Option<String> {
    let (count, line) = (flags.print_source_context_lines as usize, frame.line as usize);
    let path = frame.file.filter(|_| count > 0)?.path();
    let path = Some(Path::new(OsStr::from_bytes(&path))).filter(|path| path.is_file())?;
    let lines = BufReader::new(File::open(path).ok()?.take(MAX_SOURCE_SIZE)).split(b'\n');
    let first = line.saturating_sub(count / 2).max(1);
    let width = (first + count - 2).checked_ilog10().map_or(0, |log| log as usize + 1);
    let mut context = String::new();
    for (source, number) in lines.map_while(Result::ok).zip(1..first + count).skip(first - 1) {
        let source = String::from_utf8_lossy(source.strip_suffix(b"\r").unwrap_or(&source));
        let source: Vec<_> = source.split('\t').map(text::escape).collect();
        let mark = if number == line { '>' } else { ' ' };
        let _ = writeln!(context, "{number:width$} {mark}: {}", source.join("\t"));
    }
    Some(context).filter(|context| !context.is_empty())
}
