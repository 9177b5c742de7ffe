//! `--filter-markup`: copies a log, and puts names and places in for its `{{{tag:field}}}` elements.
//!
//! A program that cannot symbolize itself logs where its modules are loaded, and then raw addresses.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, BufRead, BufReader, Read, Write};

use anyhow::{Context, Result, bail, ensure};
use dwindle_symbolize::{Frame, SourceFile, Symbolizer};

use crate::report::text;
use crate::symbolizer::printer::{Escape, Printer};
use crate::symbolizer::request;
use crate::symbolizer::session::Programs;

/// A longer line is copied in pieces.
const MAX_PIECE: usize = 1 << 20;

pub struct Filter {
    programs: Programs,
    printer: Printer,
    modules: HashMap<u64, Module>,
    /// By their first address.
    mappings: BTreeMap<u64, Mapping>,
    /// The module whose line is being printed, and the mappings to list on it.
    summary: Option<(u64, Vec<u64>)>,
}

struct Module {
    name: String,
    build_id: String,
}

struct Mapping {
    last: u64,
    module: u64,
    mode: String,
    address_in_module: u64,
}

impl Filter {
    pub fn new(programs: Programs) -> Self {
        let (printer, modules, mappings, summary) = Default::default();
        Self { programs, printer, modules, mappings, summary }
    }

    pub fn run(mut self) -> Result<()> {
        let (mut log, mut piece) = (BufReader::new(io::stdin()), Vec::new());
        // What is ready goes out before each wait for more.
        while log.buffer().contains(&b'\n') || self.flush()? {
            piece.clear();
            let read = log.by_ref().take(MAX_PIECE as u64).read_until(b'\n', &mut piece);
            if read.context("cannot read standard input")? == 0 {
                break;
            }
            if piece.len() < MAX_PIECE && !piece.ends_with(b"\n") {
                piece.push(b'\n');
            }
            self.line(&piece);
        }
        self.end_summary();
        self.programs.save_to_cache();
        self.flush().map(drop)
    }

    /// Says whether the reader is still there.
    fn flush(&mut self) -> Result<bool> {
        text::print_bytes(&std::mem::take(&mut self.printer.out))
    }

    fn line(&mut self, mut line: &[u8]) {
        let mut before = Vec::new();
        while let Some((text, element, rest)) = next_element(line) {
            before.extend_from_slice(text);
            line = rest;
            let fields: Vec<_> = element.split(':').collect();
            let is_context = matches!(fields[0], "reset" | "module" | "mmap");
            let outcome = if is_context {
                self.context(&fields, &before)
            } else {
                self.end_summary();
                self.printer.out.append(&mut before);
                self.present(&fields)
            };
            if let Err(error) = &outcome {
                text::complain(format_args!("{element}: {error}"));
            }
            match outcome {
                // The rest of such a line is not for people.
                _ if is_context => return,
                Ok(true) => {}
                Ok(false) => before.extend(["{{{", element, "}}}"].concat().bytes()),
                Err(_) => before.extend(["[[[", element, "]]]"].concat().bytes()),
            }
        }
        self.end_summary();
        self.printer.out.extend([&before[..], line].concat());
    }

    /// `before` is the text that precedes the element on its line.
    fn context(&mut self, fields: &[&str], before: &[u8]) -> Result<bool> {
        match *fields {
            ["reset"] if self.modules.is_empty() => {}
            ["reset"] => {
                self.end_summary();
                self.printer.out.extend([before, b"[[[reset]]]\n"].concat());
                self.modules.clear();
                self.mappings.clear();
            }
            ["module", id, name, "elf", build_id] => {
                let id = number(id)?;
                ensure!(!self.modules.contains_key(&id), "this module was declared before");
                self.modules.insert(id, Module { name: name.into(), build_id: build_id.into() });
                self.start_summary(id, before, &format!("BuildID={}", build_id.to_lowercase()));
            }
            ["mmap", start, size, "load", module, mode, address_in_module] => {
                let (start, module) = (number(start)?, number(module)?);
                let last = number(size)?.checked_sub(1).and_then(|len| start.checked_add(len));
                let last = last.context("the size is out of range")?;
                ensure!(self.modules.contains_key(&module), "no such module was declared");
                let nearest = self.mappings.range(..=last).next_back();
                ensure!(
                    nearest.is_none_or(|(_, it)| it.last < start),
                    "it overlaps another mapping"
                );
                let (mode, address_in_module) = (mode.to_lowercase(), number(address_in_module)?);
                self.mappings.insert(start, Mapping { last, module, mode, address_in_module });
                if self.summary.as_ref().is_none_or(|(open, _)| *open != module) {
                    self.start_summary(module, before, "adds");
                }
                self.summary.iter_mut().for_each(|(_, starts)| starts.push(start));
            }
            _ => bail!("the fields are not those of this element"),
        }
        Ok(true)
    }

    fn start_summary(&mut self, id: u64, before: &[u8], what: &str) {
        self.end_summary();
        self.printer.out.extend_from_slice(before);
        self.printer
            .put("[[[ELF module #")
            .hex(id)
            .put(" \"")
            .put(&self.modules[&id].name)
            .put("\"; ")
            .put(what);
        self.summary = Some((id, Vec::new()));
    }

    fn end_summary(&mut self) {
        let Some((_, mut starts)) = self.summary.take() else { return };
        starts.sort_unstable();
        for (index, start) in starts.into_iter().enumerate() {
            let Mapping { last, mode, .. } = &self.mappings[&start];
            self.printer.put(if index == 0 { " [" } else { ",[" }).hex(start).put("-").hex(*last);
            self.printer.put("](").put(mode).put(")");
        }
        self.printer.put("]]]\n");
    }

    /// Says whether the element is one that we know.
    fn present(&mut self, fields: &[&str]) -> Result<bool> {
        match *fields {
            ["symbol", name] => {
                self.printer.name(name.as_bytes(), true, Escape::Terminal);
            }
            ["data", address] => {
                let (program, _, address) = self.locate(number(address)?)?;
                let name = program.symbol(address).context("no variable is there")?.name;
                self.printer.name(name, true, Escape::Terminal);
            }
            ["pc", address, ref kind @ ..] => {
                let (program, _, address) =
                    self.locate(code_address(address, kind.first().unwrap_or(&"pc"))?)?;
                let frames = frames(program, address);
                let (first, last) =
                    frames.first().zip(frames.last()).context("no function is there")?;
                self.printer.name(last.function.unwrap_or(b"??"), true, Escape::Terminal).put("[");
                self.printer
                    .path(first.file.unwrap_or_default(), Escape::Terminal)
                    .put(":")
                    .number(first.line)
                    .put("]");
            }
            ["bt", index, address, ref kind @ ..] => {
                self.stack_frame(
                    number(index)?,
                    code_address(address, kind.first().unwrap_or(&"ra"))?,
                )?;
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn stack_frame(&mut self, index: u64, address: u64) -> Result<()> {
        let (program, module, inner) = self.locate(address)?;
        let (frames, printer) = (frames(program, inner), &mut self.printer);
        for depth in 1..=frames.len().max(1) {
            let part = if depth < frames.len() { format!(".{depth}") } else { String::new() };
            write!(printer.out, "{:>6}{part:3} {address:#018x} ", format!("#{index}"))?;
            if let Some(frame) = frames.get(depth - 1) {
                printer.name(frame.function.unwrap_or(b"??"), true, Escape::Terminal).put(" ");
                printer.path(frame.file.unwrap_or_default(), Escape::Terminal);
                printer.put(":").number(frame.line).put(":").number(frame.column).put(" ");
            }
            printer.put("(").put(&self.modules[&module].name).put("+").hex(inner);
            printer.put(if depth < frames.len() { ")\n" } else { ")" });
        }
        Ok(())
    }

    /// The program at an address of the process, its module's number, and the address in the file.
    fn locate(&mut self, address: u64) -> Result<(&'static Symbolizer, u64, u64)> {
        let nearest = self.mappings.range(..=address).next_back();
        let (start, mapping) =
            nearest.filter(|(_, it)| address <= it.last).context("no mapping covers it")?;
        let id = self.modules[&mapping.module].build_id.as_bytes();
        let program = self.programs.named(id, |programs| programs.open_by_id(id));
        let inner = (address - start).wrapping_add(mapping.address_in_module);
        Ok((program.ok().context("its module was not found")?, mapping.module, inner))
    }
}

fn frames(program: &Symbolizer, address: u64) -> Vec<Frame<'_>> {
    let mut code = program.code(address);
    code.fault.inspect(|fault| text::complain(fault));
    if let Some((last, name)) = code.frames.last_mut().zip(code.symbol.and_then(|it| it.file)) {
        last.file.get_or_insert(SourceFile { name, ..SourceFile::default() });
    }
    code.frames
}

/// The text before the first element, its contents, and the text after it.
fn next_element(line: &[u8]) -> Option<(&[u8], &str, &[u8])> {
    let start = memchr::memmem::find(line, b"{{{")?;
    let end = start + memchr::memmem::find(&line[start..], b"}}}")?;
    Some((&line[..start], str::from_utf8(&line[start + 3..end]).ok()?, &line[end + 3..]))
}

/// A return address stands for the call before it.
fn code_address(address: &str, kind: &str) -> Result<u64> {
    ensure!(kind == "ra" || kind == "pc", "`{kind}` is neither ra nor pc");
    Ok(number(address)?.wrapping_sub((kind == "ra").into()))
}

fn number(text: &str) -> Result<u64> {
    request::number(text.as_bytes()).with_context(|| format!("`{text}` is not a number"))
}
