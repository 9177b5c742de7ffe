//! Frames and values, judged by gdb and by the programs' sources.

use dwindle_testkit::{Scratch, require};
use serde_json::Value;

use crate::{bt, built, functions, list, text, value, variables};

const GDB: &str = "gdb -nx -batch -iex 'set auto-load off' -iex 'set print entry-values no' \
                   -iex 'set width 0'";

/// Builds a program, has gdb write its core, and compares the crashed thread, also after `shrink`.
fn agreed(command: &str) -> Value {
    let scratch = built(command);
    let run = "-ex 'handle SIGUSR1 nostop' -ex run -ex 'gcore core' -ex 'echo STACK\\n'";
    let output = scratch.run(&format!("{GDB} {run} -ex 'bt full' ./program"));
    let report = bt(&scratch, "core --full");
    compare(&report["stacks"][0], output.split_once("STACK").unwrap().1, command);
    assert_same_after_shrinking(&scratch, &report);
    report
}

fn assert_same_after_shrinking(scratch: &Scratch, report: &Value) {
    scratch.run("dwindle shrink -q program");
    assert_eq!(&bt(scratch, "core --full"), report);
}

fn compare(stack: &Value, gdb: &str, command: &str) {
    let theirs: Vec<_> = gdb.split("\n#").skip(1).collect();
    // gdb cannot read clang's tail calls. Of a jump in inlined code, it shows only the inlined frame.
    let frames = list(&stack["frames"]);
    let is_hidden = |at: usize| {
        frames[at]["kind"] == "tail"
            && (frames[at - 1]["kind"] == "inlined"
                && frames[at - 1]["address"] == frames[at]["address"]
                || command.starts_with("clang") && text(&frames[at]["file"]).ends_with("crash.c"))
    };
    let ours: Vec<_> =
        (0..frames.len()).filter(|&at| !is_hidden(at)).map(|at| &frames[at]).collect();
    assert_eq!(ours.len(), theirs.len(), "{command}: {:?}\n{gdb}", functions(stack));
    let mut compared = 0;
    for (frame, theirs) in ours.into_iter().zip(theirs) {
        let (heading, locals) = theirs.split_once('\n').unwrap_or((theirs, ""));
        let context = format!("{command}: {frame:#}\n{theirs}");
        assert_eq!(frame["kind"] == "signal", heading.contains("<signal handler"), "{context}");
        let Some((call, place)) = heading.rsplit_once(") at ") else { continue };
        let base_name = |path: &str| path.rsplit('/').next().unwrap().to_string();
        let own_place = format!("{}:{}", base_name(text(&frame["file"])), frame["line"]);
        assert_eq!(own_place, base_name(place), "{context}");
        let (function, arguments) = call.split_once(" (").unwrap();
        let own = text(&frame["function"]);
        let is_same = function.split('<').next().is_some_and(|it| it.ends_with(&format!(" {own}")));
        assert!(is_same || own.contains('<'), "{context}");

        let arguments = arguments.split(", ").filter_map(|it| it.split_once('='));
        let locals = locals.lines().filter_map(|it| it.trim().split_once(" = "));
        let mut ours: Vec<_> = variables(frame).collect();
        for (name, theirs) in arguments.chain(locals) {
            let own = ours.iter().position(|(own, _)| *own == name).map(|at| ours.remove(at).1);
            let Some(theirs) = scalar(theirs) else { continue };
            match own.and_then(scalar) {
                Some(own) => assert_eq!(own, theirs, "{name} in {context}"),
                None => assert!(!place.contains("crash."), "{name} is missing in {context}"),
            }
            compared += 1;
        }
    }
    assert!(compared >= 2, "{command}: gdb showed no values:\n{gdb}");
}

/// A number, an address or a name, without what only one of us prints around it.
fn scalar(value: &str) -> Option<String> {
    let value = value.split('"').next()?;
    let word = value.split(' ').next()?.rsplit("::").next()?;
    let is_scalar = word.starts_with(|it: char| it.is_alphanumeric() || "-@".contains(it));
    let is_scalar = is_scalar && !value.contains(['{', '(']) && !value.contains("core::");
    is_scalar.then(|| word.parse::<f64>().map_or(word.into(), |number| number.to_string()))
}

fn check_c(command: &str) -> Value {
    let report = agreed(command);
    assert_eq!(report["signal"]["name"], "SIGSEGV");
    assert_eq!(report["signal"]["address"], "0x10");
    assert!(value(&report, "moor", "ship").ends_with(r#" "Marie\u{1b}[2J""#));
    let berth = r#"{number = 7, deep = 1, slope = -3, label = "north", corners = {{1, 2}, {3, 4}}, tide = FLOOD}"#;
    assert_eq!(value(&report, "moor", "berth"), berth);
    assert_eq!(value(&report, "moor", "visits"), "42");
    report
}

#[test]
fn plain_c_agrees_with_gdb() {
    require!("gcc", "gdb");
    let report = check_c("gcc -g -O0 -pthread crash.c");
    assert_eq!(functions(&report["stacks"][0])[..3], ["store", "fault", "handler"]);
    assert_eq!(report["stacks"][0]["frames"][0]["kind"], "inlined");
    assert_eq!(value(&report, "moor", "tide"), "EBB");
    assert_eq!(value(&report, "moor", "initial"), "77 'M'");
    check_c("gcc -gdwarf-4 -O0 -pthread -no-pie crash.c");
}

#[test]
fn optimized_c_agrees_with_gdb_and_has_its_tail_call() {
    require!("gcc", "clang", "gdb");
    // Otherwise GCC keeps values in scratch registers across calls, and we do not read those.
    for compiler in ["gcc -g -fno-ipa-ra", "gcc -gdwarf-4 -fno-ipa-ra", "clang -g"] {
        let report = check_c(&format!("{compiler} -O2 -pthread crash.c"));
        let frames = list(&report["stacks"][0]["frames"]);
        let tail = &frames[frames.len() - 2];
        assert_eq!((text(&tail["function"]), text(&tail["kind"])), ("approach", "tail"));
        assert_eq!(value(&report, "approach", "fee"), "-7000", "{compiler}");
    }
}

#[test]
fn cxx_agrees_with_gdb() {
    require!("g++", "gdb");
    for level in ["-O0", "-O2"] {
        let report = agreed(&format!("g++ -g {level} crash.cc"));
        assert_eq!(report["signal"]["name"], "SIGABRT");
        assert_eq!(value(&report, "main", "ship"), "{<Hull> = {length = 30}, flag = Blue}");
        assert_eq!(value(&report, "sail", "name"), r#""a name too long to be stored inline""#);
        assert_eq!(value(&report, "sail", "crew"), "{3, 1, 4}");
    }
}

#[test]
fn rust_agrees_with_gdb() {
    require!("rustc", "gdb");
    for level in ["0", "2"] {
        let report = agreed(&format!("rustc -g -C opt-level={level} crash.rs"));
        let values = ["name", "some", "none", "slice"].map(|it| value(&report, "crash::fault", it));
        assert_eq!(values, ["\"héllo\"", "Some {__0 = 9}", "None", "{5, 6}"]);
    }
}
