//! `dwindle bt`, on small programs that crash or wait.

#![cfg(target_arch = "x86_64")]

mod agreement;
mod cores;
mod judge;
mod live;
mod values;

use dwindle_testkit::Scratch;
use serde_json::Value;

const SOURCES: [(&str, &str); 10] = [
    ("aarch64.c", include_str!("sources/aarch64.c")),
    ("crash.c", include_str!("sources/crash.c")),
    ("crash.cc", include_str!("sources/crash.cc")),
    ("crash.rs", include_str!("sources/crash.rs")),
    ("kinds.cc", include_str!("sources/kinds.cc")),
    ("paths.rs", include_str!("sources/paths.rs")),
    ("plugin.c", include_str!("sources/plugin.c")),
    ("scratch.c", include_str!("sources/scratch.c")),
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

fn kernel_writes_cores_here() -> bool {
    let pattern = std::fs::read_to_string("/proc/sys/kernel/core_pattern").unwrap_or_default();
    pattern.starts_with("core") && !pattern.contains('/')
}

/// Runs the program into a fault, and has the kernel write `core`, or else gdb.
fn crash(scratch: &Scratch, argument: &str) {
    scratch.run("rm -f core*");
    if kernel_writes_cores_here() {
        scratch.try_run(&format!("ulimit -c unlimited; ./program {argument} || mv core?* core"));
    }
    let gdb = "gdb -nx -batch -readnever -ex 'handle SIGUSR1 nostop' -ex run -ex 'gcore core'";
    scratch.run(&format!("test -f core || {gdb} --args ./program {argument}"));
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
