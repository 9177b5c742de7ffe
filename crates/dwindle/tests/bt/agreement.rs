//! Frames and values, judged by gdb and by the programs' sources.

use dwindle_testkit::require;
use serde_json::{Value, json};

use crate::{bt, built, functions, judge, list, text, value};

const GDB: &str = "gdb -nx -batch -iex 'set auto-load off'";

/// Builds a program and has gdb write and judge its core. Neither `shrink` nor `dwz -m` changes a thing.
fn agreed(command: &str) -> Value {
    let scratch = built(command);
    let run = "-ex 'handle SIGUSR1 nostop' -ex run -ex 'gcore core'";
    let gdb = scratch.run(&format!("{GDB} {run} {} ./program", judge::QUESTION));
    let report = bt(&scratch, "core --full --each-thread");
    let verdict = judge::compare(&as_gdb_shows_it(report.clone(), command), &gdb);
    let judge::Verdict { frames, values, wrong, .. } = verdict;
    assert!(frames[0] == frames[1] && frames[0] >= 2 && wrong == 0, "{command}: {verdict:#?}");
    assert_eq!(verdict.extra_frames, 0, "{command}: {verdict:#?}");
    assert!(values[0] * 100 >= values[1] * 95 && values[0] >= 2, "{command}: {verdict:#?}");

    scratch.run("dwindle shrink -q program -o shrunk");
    assert_eq!(bt(&scratch, "core --full --each-thread -e shrunk"), report, "{command}");
    // dwz cannot read clang's DWARF 5.
    if !command.starts_with("clang -g ") {
        scratch.run("cp program twin; dwz -m common program twin; test -s common");
        assert_eq!(bt(&scratch, "core --full --each-thread"), report, "{command}, dwz -m");
    }
    report
}

/// gdb cannot read clang's tail calls. Of a jump in inlined code, it shows only the inlined frame.
fn as_gdb_shows_it(mut report: Value, command: &str) -> Value {
    for stack in report["stacks"].as_array_mut().unwrap() {
        let mut callee = Value::Null;
        stack["frames"].as_array_mut().unwrap().retain(|frame| {
            let callee = std::mem::replace(&mut callee, frame.clone());
            let holds_inlined =
                callee["kind"] == "inlined" && callee["address"] == frame["address"];
            let is_clangs = command.starts_with("clang") && text(&frame["file"]).contains("crash.");
            frame["kind"] != "tail" || !(holds_inlined || is_clangs)
        });
    }
    report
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
    require!("gcc", "gdb", "dwz");
    let report = check_c("gcc -g -O0 -pthread crash.c");
    assert_eq!(functions(&report["stacks"][0])[..3], ["store", "fault", "handler"]);
    assert_eq!(report["stacks"][0]["frames"][0]["kind"], "inlined");
    assert_eq!(value(&report, "moor", "tide"), "EBB");
    assert_eq!(value(&report, "moor", "initial"), "77 'M'");
    check_c("gcc -gdwarf-4 -O0 -pthread -no-pie crash.c");
}

#[test]
fn optimized_c_agrees_with_gdb_and_has_its_tail_call() {
    require!("gcc", "clang", "gdb", "dwz");
    for compiler in ["gcc -g", "gcc -gdwarf-4", "clang -g"] {
        let report = check_c(&format!("{compiler} -O2 -pthread crash.c"));
        let frames = list(&report["stacks"][0]["frames"]);
        let tail = &frames[frames.len() - 2];
        assert_eq!((text(&tail["function"]), text(&tail["kind"])), ("approach", "tail"));
        assert_eq!(value(&report, "approach", "fee"), "-7000", "{compiler}");
        assert_eq!(tail["arguments"][1]["entry"], "-7000", "{compiler}");
    }
}

#[test]
fn cxx_agrees_with_gdb() {
    require!("g++", "gdb", "dwz");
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
    require!("rustc", "gdb", "dwz");
    for level in ["0", "2"] {
        let report = agreed(&format!("rustc -g -C opt-level={level} crash.rs"));
        let values = ["name", "some", "none", "slice"].map(|it| value(&report, "crash::fault", it));
        assert_eq!(values, ["\"héllo\"", "Some {__0 = 9}", "None", "{5, 6}"]);
        let values = ["owned", "list"].map(|it| value(&report, "crash::fault", it));
        assert_eq!(values, ["\"héllo\"", "{9, 2}"]);
    }
}

#[test]
fn judge_notices_a_wrong_line_and_a_wrong_value() {
    let gdb = r#"Thread 1 (LWP 7):
^done,frame={level="0",func="port::sail<int>",file="a/sea.cc",line="3"}
^done,variables=[{name="knots",arg="1",type="int",value="12"}]"#;
    let verdict = |line: u32, knots: &str| {
        let arguments = json!([{"name": "knots", "value": knots}]);
        let frame = json!({"function": "sail", "file": "sea.cc", "line": line, "module": {}, "arguments": arguments});
        let report = json!({"stacks": [{"threads": [{"id": 7}], "frames": [frame]}]});
        let judge::Verdict { frames, values, wrong, .. } = judge::compare(&report, gdb);
        (frames, values, wrong)
    };
    assert_eq!(verdict(3, "12"), ([1, 1], [1, 1], 0));
    assert_eq!(verdict(4, "12"), ([0, 1], [0, 0], 0));
    assert_eq!(verdict(3, "13"), ([1, 1], [0, 1], 1));
    assert_eq!(verdict(3, "<optimized out>"), ([1, 1], [0, 1], 0));
}
