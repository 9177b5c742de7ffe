//! The drop-in for llvm-symbolizer, which sanitizers and LLVM's own crash handler start.

mod flags;
mod frames;
mod json;
mod markup;
mod plain;

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::process::ExitCode;

use dwindle_symbolize::{Code, Symbolizer};
use flags::{Flags, Style};

use super::printer::Printer;
use super::request::{self, Kind, Refusal, Request};
use super::session::{Dialect, Programs, Session};
use crate::process;
use crate::report::{self, text};

const KINDS: [(&[u8], Kind); 3] =
    [(b"CODE ", Kind::Code), (b"DATA ", Kind::Data), (b"FRAME ", Kind::Frame)];

struct Llvm {
    flags: Flags,
    /// The program of every request, if the flags name one.
    program: Option<&'static Symbolizer>,
}

pub fn run(arguments: Vec<OsString>) -> anyhow::Result<ExitCode> {
    let jobserver = process::start();
    process::allow_many_files();
    let flags = Flags::read(arguments)?;
    let mut programs = Programs::new(flags.search(), false);
    // A sanitizer names the C library in every report, and our line would land among its frames.
    programs.tells_absence = flags.obj.is_some();
    if flags.filter_markup {
        return markup::Filter::new(programs).run().map(|()| ExitCode::SUCCESS);
    }
    let program = match (&flags.obj, &flags.build_id) {
        (Some(path), _) => Some(programs.open(path.as_ref())),
        (None, id) => id.as_ref().map(|id| programs.open_by_id(id.as_bytes())),
    };
    let Ok(program) = program.transpose().inspect_err(|error| text::complain(error)) else {
        return Ok(ExitCode::FAILURE);
    };
    let (dialect, mut session) = (Llvm { flags, program }, Session::new(programs, None, jobserver));
    let Flags { inputs, output_style, pretty_print, .. } = &dialect.flags;
    if *output_style == Style::Json && !inputs.is_empty() {
        // The answers to arguments form one array.
        let mut objects = Vec::new();
        session.serve(&dialect, inputs, &mut objects)?;
        let objects =
            serde_json::Deserializer::from_slice(&objects).into_iter::<serde_json::Value>();
        let all = objects.collect::<Result<_, _>>()?;
        text::print(&if *pretty_print {
            report::json::to_text(&all)
        } else {
            report::json::to_line(&all)
        })?;
    } else {
        session.run(&dialect, inputs)?;
    }
    Ok(ExitCode::SUCCESS)
}

impl Dialect for Llvm {
    fn parse<'a>(
        &'a self,
        line: &'a [u8],
        programs: &mut Programs,
        requests: &mut Vec<Request<'a>>,
    ) {
        let named = KINDS.iter().find_map(|&(word, kind)| Some((kind, line.strip_prefix(word)?)));
        let (kind, rest) = named.unwrap_or((Kind::Code, line));
        let (module, program, rest) = match self.program {
            Some(program) => {
                (self.flags.obj.as_deref().unwrap_or_default().as_bytes(), Ok(program), rest)
            }
            None => open_named(rest.trim_ascii(), programs),
        };
        let text = rest.trim_ascii().split(u8::is_ascii_whitespace).next().unwrap_or_default();
        let number = request::number(text);
        let target = program.and_then(|program| {
            let address = match number {
                Some(number) => number.wrapping_sub(self.flags.adjust_vma),
                None if text.is_empty() => return Err(Refusal::NoAnswer),
                None => request::symbol_address(program, rest.trim_ascii())?,
            };
            Ok((
                program,
                if self.flags.no_untag_addresses { address } else { program.without_tag(address) },
            ))
        });
        requests.push(Request { kind, text, module, number, target });
    }

    fn print_code(&self, request: &Request, code: &Code, printer: &mut Printer) {
        let frames = frames::select(&self.flags, request, code, printer);
        match self.flags.output_style {
            Style::Json => json::code(&self.flags, request, &frames, printer),
            _ => plain::code(&self.flags, request, &frames, printer),
        }
    }

    fn print_other(&self, request: &Request, printer: &mut Printer) {
        let (flags, target) = (&self.flags, request.target.as_ref().ok());
        let is_json = flags.output_style == Style::Json;
        match (request.kind, &request.target) {
            (_, Err(Refusal::NoProgram(why))) if is_json => {
                json::error(flags, request, why, printer)
            }
            (_, Err(Refusal::Malformed(why))) if is_json => {
                json::error(flags, request, why, printer)
            }
            (Kind::Code, _) => self.print_code(request, &Code::default(), printer),
            (Kind::Data, _) => {
                let data = target.map(|&(program, address)| frames::variable(program, address));
                let data = data.unwrap_or_default();
                printer.faults.extend(data.fault.clone());
                (if is_json { json::data } else { plain::data })(flags, request, &data, printer);
            }
            (Kind::Frame, _) => {
                let locals =
                    target.map(|&(program, address)| printer.check(program.locals(address)));
                (if is_json { json::locals } else { plain::locals })(
                    flags,
                    request,
                    &locals.unwrap_or_default(),
                    printer,
                );
            }
        }
    }
}

/// Splits a request into the name of its program, the program, and the rest.
fn open_named<'a>(
    request: &'a [u8],
    programs: &mut Programs,
) -> (&'a [u8], Result<&'static Symbolizer, Refusal>, &'a [u8]) {
    let id = request.strip_prefix(b"BUILDID:");
    let request = id.or(request.strip_prefix(b"FILE:")).unwrap_or(request).trim_ascii();
    let (end, request) = match request {
        [quote @ (b'"' | b'\''), rest @ ..] => (rest.iter().position(|byte| byte == quote), rest),
        _ => (request.iter().position(u8::is_ascii_whitespace), request),
    };
    let Some((name, [_, rest @ ..])) = end.map(|end| request.split_at(end)) else {
        let why = "a request needs a file and an address, unless --obj names the file";
        return (
            request,
            Err(if request.is_empty() {
                Refusal::NoAnswer
            } else {
                Refusal::Malformed(why.into())
            }),
            &[],
        );
    };
    let program = programs.named(name, |programs| match id {
        Some(_) => programs.open_by_id(name),
        None => programs.open(OsStr::from_bytes(name).as_ref()),
    });
    (name, program.map_err(Refusal::NoProgram), rest)
}
