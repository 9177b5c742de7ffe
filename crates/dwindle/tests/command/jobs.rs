//! What `shrink`, `dedup`, `compress`, `decompress` and `verify` do to a good file.

use dwindle_testkit::require;
use object::CompressionFormat;

use crate::inspect::Inspect;
use crate::{scratch, with_program};

const JOBS: [&str; 5] =
    ["shrink", "shrink --level best", "dedup", "compress", "compress --format zstd"];

#[test]
fn shrunk_program_runs_and_beats_either_step_alone() {
    require!("gcc");
    let scratch = with_program();
    scratch.run("dwindle dedup program -o deduplicated; dwindle compress program -o compressed");
    scratch.run("cmp program original");
    assert_eq!(scratch.report("shrink program")["files"][0]["verified"], true);
    scratch.run("./program; ./deduplicated; ./compressed; dwindle verify original program");
    for step in ["deduplicated", "compressed"] {
        assert!(scratch.size("program") < scratch.size(step));
        assert!(scratch.size(step) < scratch.size("original"));
    }
    assert_eq!(scratch.compression("program"), CompressionFormat::Zlib);
    assert_eq!(scratch.compression("deduplicated"), CompressionFormat::None);
}

#[test]
fn second_run_changes_nothing() {
    require!("gcc");
    let scratch = with_program();
    for job in JOBS {
        scratch.run(&format!("dwindle {job} original -o once; cp once twice"));
        assert_eq!(scratch.report(&format!("{job} twice"))["files"][0]["status"], "unchanged");
        scratch.run(&format!("cmp once twice; dwindle {job} once -o copy; cmp once copy"));
    }
}

#[test]
fn output_is_the_same_on_any_number_of_threads() {
    require!("gcc");
    let scratch = scratch();
    scratch.write_sample(5000);
    scratch.run("gcc -g *.c -o program");
    for job in JOBS {
        scratch.run(&format!(
            "dwindle {job} -j1 program -o one; dwindle {job} -j8 program -o eight; cmp one eight"
        ));
    }
}

#[test]
fn compressed_input_gives_the_same_debug_info_as_plain() {
    require!("gcc", "objcopy");
    let scratch = with_program();
    let dump = |file| scratch.run(&format!("dwindle dedup -q {file}; readelf -wi {file}"));
    let expected = dump("program");
    for kind in ["zlib", "zlib-gnu", "zstd"] {
        scratch.run(&format!("objcopy --compress-debug-sections={kind} original packed"));
        assert_eq!(dump("packed"), expected, "{kind}");
    }
}

#[test]
fn debuglink_still_leads_to_a_rewritten_debug_file() {
    require!("gcc", "objcopy", "eu-strip", "gdb");
    let scratch = scratch();
    scratch.sample("gcc -g -Wl,--build-id=none", "whole");
    let splitters = [
        "objcopy --only-keep-debug whole program.debug
         objcopy --strip-debug --add-gnu-debuglink=program.debug whole program",
        "eu-strip -f program.debug -o program whole",
    ];
    for split in splitters {
        scratch.run(split);
        let crc = crc32fast::hash(&scratch.read("program.debug"));
        for job in ["compress", "shrink", "decompress"] {
            let report = scratch.report(&format!("{job} program.debug"));
            assert_eq!(report["files"][0]["status"], "rewritten", "{job}");
            assert_eq!(crc32fast::hash(&scratch.read("program.debug")), crc, "{job}");
            let answer = scratch.run("gdb -nx -batch -ex 'ptype root' program");
            assert!(answer.contains("long width_0;"), "{job}: {answer}");
        }
    }
}

#[test]
fn appended_data_moves_only_on_request() {
    require!("gcc");
    let scratch = with_program();
    scratch.run("cp program padded; truncate -s +100 padded; printf 'a payload' >> program");
    assert_eq!(scratch.report("shrink padded")["files"][0]["status"], "rewritten");
    let before = scratch.read("program");
    for job in ["shrink", "dedup", "compress"] {
        let outcome = scratch.try_run(&format!("dwindle {job} program"));
        assert!(outcome.stderr.contains("--move-appended"), "{outcome:?}");
        assert!(scratch.read("program") == before);
    }
    scratch.run("dwindle shrink --move-appended program; ./program");
    assert!(scratch.read("program").ends_with(b"a payload"));
    assert!(scratch.size("program") < scratch.size("original"));
}

#[test]
fn file_that_patchelf_has_grown_still_runs() {
    require!("gcc", "patchelf");
    let scratch = with_program();
    scratch.run("patchelf --set-rpath $(printf '/long%.0s' $(seq 900)) program; cp program before");
    scratch.run("dwindle shrink program; ./program; dwindle verify before program");
    assert!(scratch.size("program") <= scratch.size("before"));
}

#[test]
fn verify_tells_same_from_different_from_unreadable() {
    require!("gcc");
    let scratch = with_program();
    scratch.run("sed -i s/width_7/depth_7/ shapes.h; gcc -g unit_?.c main.c -o other");
    scratch.run("dwindle shrink program other");
    assert_eq!(scratch.report("verify original program")["status"], "same");

    let different = scratch.try_run("dwindle verify original other");
    assert_eq!(different.code, Some(1));
    assert!(different.stdout.contains("_7"), "{different:?}");

    for unreadable in ["main.c", "missing"] {
        let outcome = scratch.try_run(&format!("dwindle verify original {unreadable}"));
        assert_eq!(outcome.code, Some(2));
        assert!(outcome.stderr.contains(unreadable), "{outcome:?}");
    }
}
