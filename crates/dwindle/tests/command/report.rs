//! The table, the JSON and the progress line.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;

use dwindle_testkit::require;

use crate::inspect::Inspect;
use crate::with_program;

#[test]
fn json_gives_the_true_sizes() {
    require!("gcc");
    let scratch = with_program();
    let report = scratch.report("shrink program");
    for part in [&report["files"][0], &report["total"]] {
        assert_eq!(part["before"]["file_bytes"], scratch.size("original"));
        assert_eq!(part["after"]["file_bytes"], scratch.size("program"));
        assert!(part["after"]["debug_bytes"].as_u64() < part["before"]["debug_bytes"].as_u64());
    }
}

#[test]
fn table_stays_short_for_many_files() {
    require!("gcc");
    let scratch = with_program();
    scratch.run("mkdir tree; gcc -g -c main.c; for n in $(seq 40); do cp main.o tree/$n.o; done");
    let table = scratch.run("dwindle shrink tree");
    assert!(table.lines().count() <= 20, "{table}");
    for phrase in ["total, with 30 more", "not deduplicated", "40 rewritten and verified"] {
        assert!(table.contains(phrase), "{table}");
    }
}

#[test]
fn quiet_run_prints_nothing() {
    require!("gcc");
    assert_eq!(with_program().run("dwindle shrink -q program 2>&1"), "");
}

#[test]
fn progress_shows_only_on_a_terminal() {
    require!("gcc", "script");
    let scratch = with_program();
    let line = "TERM=xterm script -qec 'stty cols 80 rows 24; dwindle shrink original' /dev/null";
    assert!(scratch.run(line).contains("ing original"));
    assert_eq!(scratch.try_run("dwindle shrink program").stderr, "");
}

#[test]
fn hostile_names_stay_text() {
    require!("gcc");
    let scratch = with_program();
    let bytes = scratch.read("program");
    let names: [&[u8]; 4] =
        [b"\x1b[2Jclear", b"two\nlines", b"-\xff\"", "\u{9b}31m\u{202e}".as_bytes()];
    fs::create_dir(scratch.path("tree")).unwrap();
    for name in names {
        let path = scratch.path("tree").join(OsStr::from_bytes(name));
        fs::write(&path, &bytes).unwrap();
        fs::write(path.with_extension("bad"), &bytes[..100]).unwrap();
    }
    for flag in ["", "--json"] {
        let outcome = scratch.try_run(&format!("dwindle shrink tree -o out {flag}"));
        assert_eq!(outcome.stderr.lines().count(), names.len(), "{outcome:?}");
        let text = outcome.stdout + &outcome.stderr;
        assert!(text.chars().all(|it| it == '\n' || it == '\u{fffd}' || matches!(it, ' '..='~')));
    }
    let report = scratch.report("decompress out");
    let files = report["files"].as_array().unwrap();
    assert!(files.iter().any(|file| file["path"] == "out/two\nlines"));
    assert!(files.iter().any(|file| file["path_bytes"] == serde_json::json!(b"out/-\xff\"")));
}

#[test]
fn json_says_why_nothing_was_done() {
    require!("gcc");
    let scratch = with_program();
    let cases = [
        ("shrink program -m main.c", "no common file"),
        ("shrink program --level none", "'none' for '--level"),
        ("verify program missing", "missing: "),
        ("sizes main.c", "not an ELF file"),
    ];
    for (arguments, cause) in cases {
        let outcome = scratch.try_run(&format!("dwindle {arguments} --json"));
        let report: serde_json::Value = serde_json::from_str(&outcome.stdout).unwrap();
        assert!(outcome.code == Some(2) && report["status"] == "failed", "{outcome:?}");
        assert!(report["reason"].as_str().unwrap().contains(cause), "{outcome:?}");
    }
}
