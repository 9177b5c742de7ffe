//! `dwindle bt`, on small programs that crash or wait.

#![cfg(target_arch = "x86_64")]

mod agreement;
mod cores;
mod live;

use dwindle_testkit::{Scratch, skip};
use serde_json::Value;

const SOURCES: [(&str, &str); 6] = [
    ("aarch64.c", include_str!("sources/aarch64.c")),
    ("crash.c", include_str!("sources/crash.c")),
    ("crash.cc", include_str!("sources/crash.cc")),
    ("crash.rs", include_str!("sources/crash.rs")),
    ("server.c", include_str!("sources/server.c")),
    ("wreck.c", include_str!("sources/wreck.c")),
];

/// A folder in which this command has made `program`.
fn built(command: &str) -> Scratch {
    let scratch = Scratch::new().with_program(env!("CARGO_BIN_EXE_dwindle"));
    for (name, text) in SOURCES {
        scratch.write(name, text);
    }
    scratch.run(&format!("{command} -o program"));
    scratch
}

/// Has the kernel write `core`. If it writes cores elsewhere, the test is skipped.
fn crashes(scratch: &Scratch, argument: &str) -> bool {
    scratch.try_run(&format!("rm -f core*; ulimit -c unlimited; ./program {argument}"));
    let has_core = scratch.try_run("test -f core || mv core.* core").code == Some(0);
    if !has_core {
        skip("the kernel writes no core into the working folder");
    }
    has_core
}

fn bt(scratch: &Scratch, flags: &str) -> Value {
    serde_json::from_str(&scratch.run(&format!("dwindle bt --json {flags}"))).unwrap()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or("??")
}

fn functions(stack: &Value) -> Vec<&str> {
    list(&stack["frames"]).iter().map(|frame| text(&frame["function"])).collect()
}

fn variables(frame: &Value) -> impl Iterator<Item = (&str, &str)> {
    let all = list(&frame["arguments"]).iter().chain(list(&frame["locals"]));
    all.map(|variable| (text(&variable["name"]), text(&variable["value"])))
}

/// A variable in the innermost frame of a function, in the first stack.
#[track_caller]
fn value<'a>(report: &'a Value, function: &str, name: &str) -> &'a str {
    let frames = list(&report["stacks"][0]["frames"]);
    let frame = frames.iter().find(|frame| frame["function"] == function);
    let found = frame.and_then(|frame| variables(frame).find(|(own, _)| *own == name));
    found.unwrap_or_else(|| panic!("no {name} in {function}: {report:#}")).1
}
