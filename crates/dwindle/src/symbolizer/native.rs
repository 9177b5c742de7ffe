//! `symbolize -e FILE [ADDRESS...]`.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;
use dwindle_symbolize::{Code, Data, Error, Frame, SourceFile, Symbolizer};

use super::SearchFlags;
use super::printer::{Escape, Printer};
use super::request::{self, Kind, Refusal, Request};
use super::session::{Dialect, Programs, Session};
use crate::cli::Style;

#[derive(Args)]
pub struct Flags {
    /// The program, library, object or debug file
    #[arg(short, long, value_name = "FILE", required_unless_present = "build_id")]
    exe: Option<PathBuf>,
    /// Find the debug file by this build ID instead
    #[arg(long, value_name = "HEX", conflicts_with = "exe")]
    build_id: Option<OsString>,
    /// Hexadecimal addresses in the file, or SYMBOL+OFFSET [default: read standard input]
    #[arg(value_name = "ADDRESS")]
    addresses: Vec<OsString>,
    /// Print names as the linker knows them
    #[arg(long)]
    no_demangle: bool,
    #[command(flatten)]
    search: SearchFlags,
}

struct Native {
    program: &'static Symbolizer,
    demangles: bool,
    is_json: bool,
}

pub fn run(
    flags: &Flags,
    style: Style,
    jobs: Option<NonZeroUsize>,
    jobserver: Option<jobserver::Client>,
) -> anyhow::Result<ExitCode> {
    let mut programs = Programs::new(flags.search.search(), style.quiet);
    let program = match &flags.exe {
        Some(path) => programs.open(path)?,
        None => programs.open_by_id(flags.build_id.as_deref().unwrap_or_default().as_bytes())?,
    };
    let mut session = Session::new(programs, jobs, jobserver);
    let dialect = Native { program, demangles: !flags.no_demangle, is_json: style.json };
    session.run(&dialect, &flags.addresses)?;
    Ok(u8::from(session.has_refused).into())
}

impl Dialect for Native {
    fn parse<'a>(&self, line: &'a [u8], _: &mut Programs, requests: &mut Vec<Request<'a>>) {
        // A line is one symbol, which may hold spaces, or a list of addresses.
        let words =
            line.split(u8::is_ascii_whitespace).map(unquoted).filter(|word| !word.is_empty());
        let is_list = words.clone().all(|word| request::hexadecimal(word).is_some());
        for text in words.filter(|_| is_list).chain((!is_list).then(|| unquoted(line))) {
            let number = request::hexadecimal(text);
            let address = number.map_or_else(|| request::symbol_address(self.program, text), Ok);
            let target = address.map(|address| (self.program, self.program.without_tag(address)));
            let is_code = matches!(target, Ok((program, address)) if program.is_code(address));
            let kind = if is_code { Kind::Code } else { Kind::Data };
            requests.push(Request { kind, text, module: &[], number, target });
        }
    }

    fn print_code(&self, request: &Request, code: &Code, printer: &mut Printer) {
        let address = request.target.as_ref().map_or(0, |(_, address)| *address);
        if self.is_json {
            return self.code_as_json(address, code, printer);
        }
        printer.hex(address);
        for (index, frame) in code.frames.iter().enumerate() {
            printer.put(if index == 0 { " " } else { "\n  inlined into " });
            printer.name(frame.function.unwrap_or(b"??"), self.demangles, Escape::Terminal);
            match (frame.file, code.symbol) {
                (None, Some(symbol)) if code.frames.len() == 1 => {
                    offset(address - symbol.address, printer)
                }
                _ => place(frame.file, frame.line, frame.column, printer),
            }
        }
        printer.put(if code.frames.is_empty() { " ??\n" } else { "\n" });
    }

    fn print_other(&self, request: &Request, printer: &mut Printer) {
        let (program, address) = match &request.target {
            Ok(target) => *target,
            Err(Refusal::Malformed(why)) if self.is_json => {
                printer.put(r#"{"input":""#).text(request.text, Escape::Json).put(r#"","error":""#);
                printer.text(why.as_bytes(), Escape::Json).put("\"}\n");
                return;
            }
            Err(_) => {
                printer.text(request.text, Escape::Terminal).put(" ??\n");
                return;
            }
        };
        let data = program.data(address);
        printer.faults.extend(data.fault.clone());
        if self.is_json {
            return self.data_as_json(address, &data, printer);
        }
        printer.hex(address).put(" ").name(
            data.name.unwrap_or(b"??"),
            self.demangles,
            Escape::Terminal,
        );
        if data.name.is_some() {
            offset(address - data.start, printer);
            printer.put(" (data, ").number(data.size).put(if data.size == 1 {
                " byte)"
            } else {
                " bytes)"
            });
            place(data.declaration.file, data.declaration.line, 0, printer);
        }
        printer.put("\n");
    }
}

impl Native {
    fn code_as_json(&self, address: u64, code: &Code, printer: &mut Printer) {
        printer.put(r#"{"address":""#).hex(address).put(r#"","frames":["#);
        for (index, &Frame { function, file, line, column, .. }) in code.frames.iter().enumerate() {
            printer.put(if index == 0 { "" } else { "," }).put(r#"{"function":"#);
            self.name_as_json(function, printer);
            place_as_json(file, line, printer);
            printer.put(r#","column":"#).number(column).put(r#","inlined":"#);
            printer.put(if index + 1 < code.frames.len() { "true}" } else { "false}" });
        }
        printer.put("]");
        if let Some(symbol) = code.symbol {
            printer.put(r#","symbol":{"name":""#).text(symbol.name, Escape::Json);
            printer
                .put(r#"","start":""#)
                .hex(symbol.address)
                .put(r#"","size":"#)
                .number(symbol.size)
                .put("}");
        }
        close_json(code.fault.as_ref(), printer);
    }

    fn data_as_json(&self, address: u64, data: &Data, printer: &mut Printer) {
        printer.put(r#"{"address":""#).hex(address).put(r#"","frames":[]"#);
        if data.name.is_some() {
            self.name_as_json(data.name, printer.put(r#","data":{"name":"#));
            printer.put(r#","start":""#).hex(data.start).put(r#"","size":"#).number(data.size);
            place_as_json(data.declaration.file, data.declaration.line, printer);
            printer.put("}");
        }
        close_json(data.fault.as_ref(), printer);
    }

    fn name_as_json(&self, name: Option<&[u8]>, printer: &mut Printer) {
        match name {
            Some(name) => printer.put("\"").name(name, self.demangles, Escape::Json).put("\""),
            None => printer.put("null"),
        };
    }
}

/// Lists that were pasted from a program, a disassembly or a spreadsheet have quotes and separators.
fn unquoted(mut word: &[u8]) -> &[u8] {
    while let [b'"' | b'\'' | b'[', rest @ ..]
    | [rest @ .., b'"' | b'\'' | b']' | b',' | b';' | b':'] = word
    {
        word = rest;
    }
    word
}

fn offset(offset: u64, printer: &mut Printer) {
    if offset > 0 {
        printer.put("+").hex(offset);
    }
}

fn place(file: Option<SourceFile>, line: u32, column: u32, printer: &mut Printer) {
    let Some(file) = file else { return };
    printer.put(" at ").path(file, Escape::Terminal);
    for number in [line, column].into_iter().take_while(|&number| number > 0) {
        printer.put(":").number(number);
    }
}

fn place_as_json(file: Option<SourceFile>, line: u32, printer: &mut Printer) {
    match file {
        Some(file) => printer.put(r#","file":""#).path(file, Escape::Json).put("\""),
        None => printer.put(r#","file":null"#),
    };
    printer.put(r#","line":"#).number(line);
}

fn close_json(fault: Option<&Error>, printer: &mut Printer) {
    if let Some(fault) = fault {
        printer.put(r#","error":""#).text(fault.to_string().as_bytes(), Escape::Json).put("\"");
    }
    printer.put("}\n");
}
