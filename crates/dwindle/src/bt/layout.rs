//! Backtraces for people.

use std::fmt::{Display, Write};

use dwindle_backtrace::{Blocked, Frame, FrameKind, Report, Source, Stack, Thread, Variable};

use crate::report::text;

const HEADING: &str = "1";
const TROUBLE: &str = "1;31";
const FILE: &str = "32";
const FUNCTION: &str = "33";
const VARIABLE: &str = "36";

struct Page {
    text: String,
    has_colour: bool,
}

pub fn report(report: &Report, has_colour: bool) -> String {
    let mut page = Page { text: String::new(), has_colour };
    page.put(format_args!("Process {}", named(report.pid, report.name.as_deref())));
    if let Some(signal) = report.signal {
        let name = signal.name().unwrap_or_else(|| format!("signal {}", signal.number));
        page.put(" got ").paint(TROUBLE, name);
        if let Some(address) = signal.address {
            page.put(format_args!(" at address {address:#x}"));
        }
    }
    page.end_line();
    for (index, stack) in report.stacks.iter().enumerate() {
        page.stack(stack, index == 0 && report.signal.is_some());
    }
    page.text
}

fn named(id: u32, name: Option<&str>) -> String {
    name.map_or_else(|| id.to_string(), |name| format!("{id} \"{}\"", name.replace('"', "\\\"")))
}

impl Page {
    /// All text passes through here, and is escaped.
    fn put(&mut self, text: impl Display) -> &mut Self {
        self.text += &text::escape(&text.to_string());
        self
    }

    fn paint(&mut self, colour: &str, text: impl Display) -> &mut Self {
        if !self.has_colour {
            return self.put(text);
        }
        let _ = write!(self.text, "\x1b[{colour}m");
        self.put(text).text += "\x1b[0m";
        self
    }

    fn end_line(&mut self) -> &mut Self {
        self.text.push('\n');
        self
    }

    fn stack(&mut self, stack: &Stack, has_crashed: bool) {
        let names: Vec<_> =
            stack.threads.iter().map(|it| named(it.id, it.name.as_deref())).collect();
        self.end_line();
        match &names[..] {
            [name] => self.paint(HEADING, format_args!("Thread {name}")),
            _ => {
                self.paint(HEADING, format_args!("{} threads: ", names.len())).put(names.join(", "))
            }
        };
        let has_values = stack.frames.iter().any(|it| it.arguments.len() + it.locals.len() > 0);
        match &stack.threads[..] {
            _ if has_crashed => self.paint(TROUBLE, " (got the signal)"),
            [Thread { blocked: Some(blocked), .. }] => self.blocked(blocked),
            [first, _, ..] if has_values => {
                self.put(format_args!(" (values are those of {})", first.id))
            }
            _ => self,
        }
        .end_line();
        for (number, frame) in stack.frames.iter().enumerate() {
            self.put(format_args!("#{number:<2} ")).frame(frame);
        }
        if let Some(end) = stack.end {
            self.paint(TROUBLE, "Backtrace stopped: ").put(end).end_line();
        }
    }

    fn blocked(&mut self, Blocked { state, wait_channel, system_call }: &Blocked) -> &mut Self {
        self.paint(TROUBLE, " would not stop").put(format_args!(": state {state}"));
        if let Some(channel) = wait_channel {
            self.put(format_args!(", waiting in {channel}"));
        }
        if let Some(number) = system_call {
            self.put(format_args!(", system call {number}"));
        }
        self
    }

    fn argument(&mut self, Variable { name, value, on_entry }: &Variable) {
        self.paint(VARIABLE, name).put("=");
        if let Some(earlier) = on_entry {
            if earlier != value {
                self.put(value).put(", ");
            }
            self.paint(VARIABLE, format_args!("{name}@entry")).put("=");
        }
        self.put(on_entry.as_ref().unwrap_or(value));
    }

    fn frame(&mut self, frame: &Frame) {
        match frame.kind {
            FrameKind::Signal => {
                self.put("<signal handler called>").end_line();
                return;
            }
            FrameKind::Inlined => self.put(format_args!("{:>18} ", "inlined")),
            FrameKind::Tail => self.put(format_args!("{:>18} ", "tail call")),
            FrameKind::Call => self.put(format_args!("{:#018x} ", frame.address)),
        };
        let Source { function, file, line } = &*frame.source;
        self.paint(FUNCTION, function.as_deref().unwrap_or("??")).put(" (");
        for (index, argument) in frame.arguments.iter().enumerate() {
            self.put(if index == 0 { "" } else { ", " }).argument(argument);
        }
        self.put(")");
        if let Some(file) = file {
            self.put(" at ").paint(FILE, file);
            if *line > 0 {
                self.put(format_args!(":{line}"));
            }
        }
        if let Some((image, offset)) =
            frame.image.as_ref().filter(|_| file.is_none() || function.is_none())
        {
            self.put(" from ")
                .paint(FILE, text::path(&image.path))
                .put(format_args!("+{offset:#x}"));
            if let (Some(id), None) = (&image.build_id, function) {
                self.put(format_args!(" (build ID {id})"));
            }
        }
        self.put(if frame.is_inferred { " [found without unwind tables]" } else { "" }).end_line();
        for local in &frame.locals {
            self.put("        ")
                .paint(VARIABLE, &local.name)
                .put(" = ")
                .put(&local.value)
                .end_line();
        }
    }
}
