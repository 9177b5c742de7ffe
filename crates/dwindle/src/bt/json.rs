//! Backtraces for scripts.

use std::fmt::Write;

use dwindle_backtrace::{Frame, FrameKind, Report, Stack, Thread, Variable};
use serde_json::{Value, json};

use crate::report::text;

pub fn report(report: &Report) -> String {
    let signal = report
        .signal
        .map(|it| json!({"number": it.number, "name": it.name(), "address": it.address.map(hex)}));
    // Frames become text one by one: a tree of a million of them would take gigabytes.
    let stacks: Vec<_> = report.stacks.iter().map(stack).collect();
    let plain = format!(
        r#"{{"pid":{},"name":{},"signal":{},"notes":{},"stacks":[{}]}}"#,
        report.pid,
        json!(report.name),
        json!(signal),
        json!(report.notes),
        stacks.join(",")
    );
    let mut escaped = String::with_capacity(plain.len() + 1);
    for character in plain.chars() {
        if text::is_command(character) {
            let _ = write!(escaped, "\\u{:04x}", u32::from(character));
        } else {
            escaped.push(character);
        }
    }
    escaped + "\n"
}

fn stack(stack: &Stack) -> String {
    let threads: Value = stack.threads.iter().map(thread).collect();
    let frames: Vec<_> = stack.frames.iter().map(|it| frame(it).to_string()).collect();
    let end = json!(stack.end.map(|end| end.to_string()));
    format!(r#"{{"threads":{threads},"end":{end},"frames":[{}]}}"#, frames.join(","))
}

fn thread(thread: &Thread) -> Value {
    let blocked = thread.blocked.as_ref().map(|it| {
        json!({"state": it.state, "wait_channel": it.wait_channel, "system_call": it.system_call})
    });
    json!({"id": thread.id, "name": thread.name, "blocked": blocked})
}

fn frame(frame: &Frame) -> Value {
    let variables = |all: &[Variable]| -> Value {
        all.iter()
            .map(|it| json!({"name": it.name, "value": it.value, "entry": it.on_entry}))
            .collect()
    };
    let module = frame.image.as_ref().map(|(image, offset)| {
        json!({"path": image.path.to_string_lossy(), "build_id": image.build_id, "offset": hex(*offset)})
    });
    let kind = match frame.kind {
        FrameKind::Call => "call",
        FrameKind::Inlined => "inlined",
        FrameKind::Tail => "tail",
        FrameKind::Signal => "signal",
    };
    json!({
        "address": hex(frame.address),
        "kind": kind,
        "inferred": frame.is_inferred,
        "function": frame.source.function,
        "file": frame.source.file,
        "line": frame.source.line,
        "module": module,
        "arguments": variables(&frame.arguments),
        "locals": variables(&frame.locals),
    })
}

fn hex(number: u64) -> String {
    format!("{number:#x}")
}
