//! llvm-symbolizer's `JSON` output style.

use dwindle_symbolize::{Data, Local, SourceFile};
use serde_json::{Value, json};

use super::flags::Flags;
use super::frames::{Shown, source_context};
use crate::report::json::{to_line, to_text};
use crate::symbolizer::printer::Printer;
use crate::symbolizer::request::Request;

pub fn code(flags: &Flags, request: &Request, frames: &[Shown], printer: &mut Printer) {
    let describe = |Shown { frame, declaration, start, is_approximate }: &Shown| {
        let mut object = json!({
            "FunctionName": name(flags, frame.function, printer),
            "FileName": path(frame.file),
            "Line": frame.line,
            "Column": frame.column,
            "Discriminator": frame.discriminator,
            "StartFileName": path(declaration.file),
            "StartLine": declaration.line,
            "StartAddress": hex(*start),
        });
        if *is_approximate {
            object["Approximate"] = true.into();
        }
        if let Some(source) = source_context(flags, frame) {
            object["Source"] = source.into();
        }
        object
    };
    let frames = frames.iter().map(describe).collect();
    let is_by_name = request.number.is_none() && request.target.is_ok();
    answer(flags, request, if is_by_name { "Loc" } else { "Symbol" }, frames, printer);
}

pub fn data(flags: &Flags, request: &Request, data: &Data, printer: &mut Printer) {
    let (start, size) = (hex(Some(data.start)), hex(Some(data.size)));
    let object = json!({ "Name": name(flags, data.name, printer), "Start": start, "Size": size });
    answer(flags, request, "Data", object, printer);
}

pub fn locals(flags: &Flags, request: &Request, locals: &[Local], printer: &mut Printer) {
    let describe = |local: &Local| {
        let mut object = json!({
            "FunctionName": String::from_utf8_lossy(local.function.unwrap_or_default()),
            "Name": String::from_utf8_lossy(local.name.unwrap_or_default()),
            "DeclFile": path(local.declaration.file),
            "DeclLine": local.declaration.line,
            "Size": hex(local.size),
            "TagOffset": hex(local.tag_offset),
        });
        if let Some(offset) = local.frame_offset {
            object["FrameOffset"] = offset.into();
        }
        object
    };
    answer(flags, request, "Frame", locals.iter().map(describe).collect(), printer);
}

pub fn error(flags: &Flags, request: &Request, message: &str, printer: &mut Printer) {
    answer(flags, request, "Error", json!({ "Message": message }), printer);
}

fn answer(flags: &Flags, request: &Request, key: &str, value: Value, printer: &mut Printer) {
    let mut object = json!({ "ModuleName": String::from_utf8_lossy(request.module), key: value });
    if request.number.is_some() {
        object["Address"] = hex(request.number).into();
    } else if !request.text.is_empty() {
        object["SymName"] = String::from_utf8_lossy(request.text).into();
    }
    printer.put(&if flags.pretty_print { to_text(&object) } else { to_line(&object) });
}

fn name(flags: &Flags, name: Option<&[u8]>, printer: &mut Printer) -> String {
    let name = name.unwrap_or_default();
    if flags.no_demangle { String::from_utf8_lossy(name).into() } else { printer.demangled(name) }
}

fn path(file: Option<SourceFile>) -> String {
    String::from_utf8_lossy(&file.unwrap_or_default().path()).into()
}

fn hex(number: Option<u64>) -> String {
    number.map(|number| format!("{number:#x}")).unwrap_or_default()
}
