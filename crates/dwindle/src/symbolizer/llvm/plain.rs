//! llvm-symbolizer's `LLVM` and `GNU` output styles.

use dwindle_symbolize::{Data, Local, SourceFile};

use super::flags::{Flags, Names, Style};
use super::frames::{Shown, source_context};
use crate::symbolizer::printer::{Escape, Printer};
use crate::symbolizer::request::Request;

pub fn code(flags: &Flags, request: &Request, frames: &[Shown], printer: &mut Printer) {
    answer(flags, request, printer, |printer| {
        for (index, shown @ Shown { frame, .. }) in frames.iter().enumerate() {
            if flags.functions != Names::None {
                printer.put(if flags.pretty_print && index > 0 { " (inlined by) " } else { "" });
                printer.name(frame.function.unwrap_or(b"??"), !flags.no_demangle, Escape::Terminal);
                printer.put(if flags.pretty_print { " at " } else { "\n" });
            }
            if flags.verbose {
                verbose(flags, shown, printer);
                continue;
            }
            path(frame.file, printer).put(":").number(frame.line);
            if flags.output_style == Style::Llvm {
                printer.put(":").number(frame.column);
            }
            printer.put(if shown.is_approximate { " (approximate)" } else { "" });
            if flags.output_style == Style::Gnu && frame.discriminator != 0 {
                printer.put(" (discriminator ").number(frame.discriminator).put(")");
            }
            printer.put("\n").put(&source_context(flags, frame).unwrap_or_default());
        }
    });
}

fn verbose(
    flags: &Flags,
    Shown { frame, declaration, start, is_approximate }: &Shown,
    printer: &mut Printer,
) {
    path(frame.file, printer.put("  Filename: ")).put("\n");
    if declaration.line != 0 {
        path(declaration.file, printer.put("  Function start filename: "));
        printer.put("\n  Function start line: ").number(declaration.line).put("\n");
    }
    if let (Some(start), Style::Llvm) = (start, flags.output_style) {
        printer.put("  Function start address: ").hex(*start).put("\n");
    }
    printer.put("  Line: ").number(frame.line).put("\n  Column: ").number(frame.column).put("\n");
    if frame.discriminator != 0 {
        printer.put("  Discriminator: ").number(frame.discriminator).put("\n");
    }
    printer.put(if *is_approximate { "  Approximate: true\n" } else { "" });
}

pub fn data(flags: &Flags, request: &Request, data: &Data, printer: &mut Printer) {
    answer(flags, request, printer, |printer| {
        printer.name(data.name.unwrap_or(b"??"), !flags.no_demangle, Escape::Terminal).put("\n");
        printer.number(data.start).put(" ").number(data.size).put("\n");
        match data.declaration.file {
            Some(file) => {
                path(Some(file), printer).put(":").number(data.declaration.line).put("\n")
            }
            None => printer.put("??:?\n"),
        };
    });
}

pub fn locals(flags: &Flags, request: &Request, locals: &[Local], printer: &mut Printer) {
    answer(flags, request, printer, |printer| {
        printer.put(if locals.is_empty() { "??\n" } else { "" });
        for local in locals {
            for name in [local.function, local.name] {
                printer.text(name.unwrap_or(b"??"), Escape::Terminal).put("\n");
            }
            path(local.declaration.file, printer).put(":").number(local.declaration.line).put("\n");
            let numbers = [
                local.frame_offset.map(i128::from),
                local.size.map(i128::from),
                local.tag_offset.map(i128::from),
            ];
            let numbers =
                numbers.map(|number| number.map_or("??".into(), |number| number.to_string()));
            printer.put(&numbers.join(" ")).put("\n");
        }
    });
}

fn answer(
    flags: &Flags,
    request: &Request,
    printer: &mut Printer,
    body: impl FnOnce(&mut Printer),
) {
    if let Some(address) = request.number.filter(|_| flags.addresses) {
        printer.hex(address).put(if flags.pretty_print { ": " } else { "\n" });
    }
    body(printer);
    printer.put(if flags.output_style == Style::Llvm { "\n" } else { "" });
}

fn path<'p>(file: Option<SourceFile>, printer: &'p mut Printer) -> &'p mut Printer {
    match file {
        Some(file) => printer.path(file, Escape::Terminal),
        None => printer.put("??"),
    }
}
