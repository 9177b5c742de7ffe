//! Whatever goes wrong: the original is intact, nothing is left behind, and the message says why.

use std::process::{Command, Stdio};
use std::thread;
use std::time::Instant;

use dwindle_testkit::{Scratch, require};

use crate::inspect::Inspect;
use crate::{scratch, with_program};

/// Runs a line that must fail on `program`, and leave it and its folder as they were.
#[track_caller]
fn expect_refusal(scratch: &Scratch, line: &str, cause: &str) {
    let state = || (scratch.read("program"), scratch.run("ls -A"));
    let before = state();
    scratch.expect_failure(line, &["program: ", cause, "file left unchanged"]);
    assert!(state() == before, "{line} changed something");
}

#[test]
fn truncated_file_is_refused() {
    require!("gcc");
    let scratch = with_program();
    let bytes = scratch.read("original");
    for length in [4, 40, 64, 1000, bytes.len() / 2, bytes.len() - 1] {
        scratch.write("program", &bytes[..length]);
        for job in ["shrink", "dedup -o out", "compress", "decompress"] {
            expect_refusal(&scratch, &format!("dwindle {job} program"), "truncated or corrupt");
        }
    }
}

#[test]
fn unit_that_outruns_its_section_is_refused() {
    require!("gcc");
    let scratch = with_program();
    let mut bytes = scratch.read("program");
    bytes[scratch.section_range("program", ".debug_info")][..4].copy_from_slice(&[0, 0, 0, 0x70]);
    scratch.write("program", bytes);
    expect_refusal(&scratch, "dwindle shrink program", ".debug_info");
}

#[test]
fn damaged_stream_is_refused() {
    require!("gcc");
    let scratch = with_program();
    scratch.run("dwindle compress program");
    let (good, info) = (scratch.read("program"), scratch.section_range("program", ".debug_info"));
    let stated_size_top = info.start + 13;
    let damages = [
        (info.end - 1, "checksum"),
        (info.start + 60, ".debug_info"),
        (stated_size_top, "stated size"),
    ];
    for (offset, cause) in damages {
        let mut bytes = good.clone();
        bytes[offset] ^= 0x55;
        scratch.write("program", bytes);
        for job in ["shrink", "decompress", "compress --format zstd"] {
            expect_refusal(&scratch, &format!("dwindle {job} program"), cause);
        }
    }
}

#[test]
fn disk_that_fills_up_costs_nothing() {
    require!("gcc");
    let scratch = with_program();
    for (job, output) in [("shrink", ""), ("compress", ""), ("shrink -o out", "out: ")] {
        let line = format!("ulimit -f 8; dwindle {job} program");
        expect_refusal(&scratch, &line, &format!("{output}cannot write the new file"));
    }
}

#[test]
fn memory_that_runs_out_costs_nothing() {
    require!("gcc", "objcopy");
    let scratch = with_program();
    // Reading the strings takes memory in proportion to their size.
    scratch.run(
        "objcopy --dump-section .debug_str=strings program; truncate -s 256M strings
         objcopy --update-section .debug_str=strings program; rm strings",
    );
    for job in ["shrink program", "sizes program"] {
        let limits = "mkdir tmp; export TMPDIR=tmp RUST_BACKTRACE=0; ulimit -d 30000";
        let line = format!("{limits}; dwindle {job} --json -j 1");
        let outcome = scratch.try_run(&line);
        assert!(outcome.code == Some(2) && outcome.stdout.contains("out of memory"), "{outcome:?}");
        assert!(outcome.stderr.ends_with("dwindle: out of memory\n"), "{outcome:?}");
        scratch.run("rmdir tmp; test -z \"$(find . -name '.dwindle*')\"; ./program");
    }
}

#[test]
fn read_only_folder_is_reported() {
    require!("gcc", "setpriv");
    let scratch = with_program();
    // Root heeds permissions only without this capability.
    let as_user = match scratch.run("id -u").trim() {
        "0" => "setpriv --bounding-set=-dac_override --inh-caps=-dac_override",
        _ => "",
    };
    scratch.run("chmod a-w .");
    expect_refusal(&scratch, &format!("{as_user} dwindle shrink program"), "Permission denied");
    scratch.run("chmod u+w .");
}

#[test]
fn kill_at_any_moment_leaves_the_old_file_or_the_new() {
    require!("gcc");
    const MOMENTS: u32 = 20;
    let scratch = scratch();
    scratch.write_sample(3000);
    scratch.run("gcc -g *.c -o original; mkdir folder");
    let start = Instant::now();
    scratch.run("dwindle shrink original -o shrunk");
    let whole_run = start.elapsed();
    let outcomes = [scratch.read("original"), scratch.read("shrunk")];
    for moment in 0..MOMENTS {
        let program = scratch.write("folder/program", &outcomes[0]);
        let mut command = Command::new(env!("CARGO_BIN_EXE_dwindle"));
        let mut child = command.arg("shrink").arg(program).stdout(Stdio::null()).spawn().unwrap();
        thread::sleep(whole_run * moment / (MOMENTS - 4));
        child.kill().unwrap();
        child.wait().unwrap();
        assert!(outcomes.contains(&scratch.read("folder/program")));
        let left = scratch.run("dwindle shrink -q folder; cmp shrunk folder/program; ls -A folder");
        assert_eq!(left, "program\n");
    }
}

#[test]
fn next_run_removes_a_draft_that_a_kill_left() {
    require!("gcc");
    let scratch = with_program();
    let draft = format!("folder/.dwindle-{:08x}.tmp", crc32fast::hash(b"program"));
    for path in ["folder", "folder/program"] {
        scratch.write(&draft, "half a file");
        let line = format!("cp original folder/program; dwindle shrink -q {path}; ls -A folder");
        assert_eq!(scratch.run(&line), "program\n");
    }
    scratch.run(&format!("cp original {draft}; dwindle shrink {draft}; {draft}"));
}

#[test]
fn named_path_that_is_no_elf_file_is_an_error() {
    let scratch = scratch();
    scratch.run("echo words > text; touch empty; mkfifo pipe; ln -s nowhere dangling");
    let causes = [
        ("text", "not an ELF file"),
        ("empty", "not an ELF file"),
        ("pipe", "not a regular file"),
        ("dangling", "No such file"),
        ("missing", "No such file"),
    ];
    for (name, cause) in causes {
        scratch.expect_failure(&format!("dwindle shrink {name}"), &[name, cause]);
    }
}

#[test]
fn named_file_without_debug_info_gets_a_hint() {
    require!("gcc", "objcopy");
    let scratch = with_program();
    scratch.run("objcopy -g program bare; objcopy -g --add-gnu-debuglink=original program linked");
    for (name, hint) in [("bare", "compile with -g"), ("linked", "in a separate file")] {
        let outcome = scratch.try_run(&format!("dwindle shrink {name}"));
        assert_eq!(outcome.code, Some(0));
        assert!(outcome.stderr.contains(hint), "{outcome:?}");
    }
}

#[test]
fn free_pascal_program_with_its_odd_line_table_is_only_compressed() {
    require!("fpc");
    let scratch = scratch();
    scratch.write("main.pas", "begin writeln(42) end.");
    scratch.run("fpc -gw4 main.pas");
    let report = scratch.report("shrink main -o small");
    let note = report["files"][0]["notes"][0].as_str().unwrap();
    assert!(note.starts_with("not deduplicated: the line table"), "{report}");
    assert!(scratch.size("small") < scratch.size("main"));
    assert_eq!(scratch.run("dwindle verify -q main small; ./small"), "42\n");
}
