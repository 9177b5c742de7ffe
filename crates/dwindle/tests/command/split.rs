//! `--split` and `--keep`.

use dwindle_testkit::{Scratch, require, skip};

use crate::common_file::with_tree;
use crate::inspect::Inspect;
use crate::{scratch, with_program};

const GDB: &str = "gdb -nx -batch -iex \"set debug-file-directory $PWD/debug\"";

const PANICS: &str = "
#[inline(always)]
fn inner<T: std::fmt::Debug>(value: Option<T>) -> T {
    value.expect(\"a value\")
}

#[inline(never)]
fn outer(count: usize) -> usize {
    (0..count).map(|index| inner(std::hint::black_box(index.checked_sub(1)))).sum::<usize>() + 1
}

fn main() {
    println!(\"{}\", outer(std::env::args().count()));
}";

fn has_section(scratch: &Scratch, file: &str, name: &str) -> bool {
    let is_stored = |line: &str| line.contains(&format!(" {name} ")) && !line.contains("NOBITS");
    scratch.run(&format!("readelf -SW {file}")).lines().any(is_stored)
}

#[test]
fn stripped_program_runs_and_gdb_finds_its_debug_file() {
    require!("gcc", "clang", "gdb", "ld.gold", "ld.lld", "ld.mold", "eu-addr2line");
    let scratch = scratch();
    let builds = [
        ("gcc", "symbols"),
        ("gcc -static", "none"),
        ("gcc -fuse-ld=gold -gz", "none"),
        ("gcc -fuse-ld=mold", "none"),
        ("gcc -Wl,--emit-relocs", "symbols"),
        ("clang -fuse-ld=lld", "none"),
    ];
    for (compiler, keep) in builds {
        scratch.sample(&format!("{compiler} -g -Wl,--build-id"), "program");
        let ask = || {
            let stack = "-ex 'break measure_2' -ex run -ex 'print *shape' -ex bt";
            scratch.run(&format!("{GDB} {stack} program 2>&1"))
        };
        let expected = ask();
        assert!(expected.contains("width_0 = 0"), "{expected}");
        let report = scratch.report(&format!("shrink program --split debug --keep {keep}"));
        assert_eq!(report["files"][0]["verified"], true, "{compiler}");
        assert_eq!(ask(), expected, "{compiler}");
        assert!(!has_section(&scratch, "program", ".debug_info"), "{compiler}");
        assert_eq!(has_section(&scratch, "program", ".symtab"), keep != "none", "{compiler}");

        // Beside the program, it is found by the debuglink and its checksum alone.
        let debug_file = report["files"][1]["path"].as_str().unwrap();
        scratch.run(&format!("./program; mv {debug_file} ."));
        assert_eq!(ask(), expected, "{compiler}");
        let place = "eu-addr2line -e program measure_1; objcopy *.debug copy 2>&1; rm *.debug";
        let place = scratch.run(place);
        assert!(place.contains("unit_1.c:2") && place.lines().count() == 1, "{compiler}: {place}");
    }
}

#[test]
fn every_class_and_byte_order_splits() {
    require!("clang", "ld.lld", "llvm-symbolizer", "llvm-readelf");
    let scratch = scratch();
    for target in ["i386", "armv7", "aarch64", "powerpc", "mips64", "riscv64"] {
        let flags = "-g -fPIC -shared -nostdlib -fuse-ld=lld -Wl,--build-id";
        scratch.sample(&format!("clang --target={target}-linux-gnu {flags}"), "lib");
        let ask = |file| {
            scratch.run(&format!(
                "llvm-symbolizer --debug-file-directory=debug -e {file} \
                 0x$(llvm-nm lib | sed -n 's/ T measure_1//p') 2>&1"
            ))
        };
        scratch.run("dwindle shrink lib -o lines --split debug --keep lines");
        scratch.run("dwindle shrink lib -o bare --split debug --keep none");
        assert!(ask("lib").contains("unit_1.c:2"));
        assert_eq!(ask("bare"), ask("lib"), "{target}");
        // It says that of objcopy's debug files too.
        let warnings = scratch.run("llvm-readelf -hSsn bare debug/.build-id/*/* 2>&1 > /dev/null");
        assert!(warnings.lines().all(|it| it.ends_with("no valid dynamic table was found")));
        scratch.run("rm -r debug");
        assert_eq!(ask("lines"), ask("lib"), "{target}");
    }
}

#[test]
fn kept_lines_give_the_same_panic_backtrace() {
    require!("rustc");
    let scratch = scratch();
    scratch.compile("rustc -g -O", &[("main.rs", PANICS)], "program");
    let trace = || scratch.run("RUST_BACKTRACE=1 ./program 2>&1 | grep '^ '");
    let expected = trace();
    assert!(expected.contains("main::inner") && expected.contains("main.rs:4"), "{expected}");
    scratch
        .run("dwindle shrink program -o whole; dwindle shrink program --split debug --keep lines");
    scratch.run("rm -r debug");
    assert_eq!(trace(), expected);
    assert!(scratch.size("program") < scratch.size("whole"));
}

#[test]
fn gdb_finds_the_debug_file_once_the_kept_lines_are_stripped() {
    require!("rustc", "gdb", "strip");
    let scratch = scratch();
    scratch.compile("rustc -g -Cprefer-dynamic -Crpath", &[("main.rs", PANICS)], "program");
    scratch.run("dwindle shrink program --split debug --keep lines; strip -g program -o bare");
    let stack = scratch.run(&format!("{GDB} -ex 'break main::outer' -ex run -ex bt bare 2>&1"));
    assert!(stack.contains("#0  main::outer (count=1)"), "{stack}");
    assert!(stack.contains(" in main::main () at main.rs:13"), "{stack}");
}

#[test]
fn debug_file_is_never_replaced() {
    require!("gcc");
    let scratch = with_program();
    scratch.run("dwindle shrink program --split debug --keep lines; cp -r debug saved");
    assert_eq!(scratch.report("shrink program --split debug")["files"][0]["status"], "skipped");
    scratch.run("cp original copy; dwindle dedup copy --split debug; diff -r debug saved");

    scratch.run("sed s/width_7/depth_7/ original > altered; cp altered before");
    let phrases = ["a different debug file has this name", "file left unchanged"];
    scratch.expect_failure("dwindle shrink altered --split debug", &phrases);
    scratch.run("cmp altered before; diff -r debug saved");
}

#[test]
fn program_keeps_its_debug_info_unless_the_debug_file_is_written() {
    require!("gcc");
    let scratch = with_program();
    scratch.expect_failure("touch file; dwindle shrink program --split file", &["file/.build-id"]);
    scratch.run("cmp program original");
    scratch.sample("gcc -g -Wl,--build-id=none", "nameless");
    scratch.expect_failure("dwindle shrink nameless --split debug", &["-Wl,--build-id"]);
    assert!(has_section(&scratch, "nameless", ".debug_info"));
    scratch.sample("gcc -g -gsplit-dwarf", "skeleton");
    scratch.expect_failure("dwindle shrink skeleton --split debug --keep lines", &[".dwo"]);
    let over_itself = "dwindle shrink program -o bare --split debug; cp -r debug saved
                       dwindle shrink program -o debug/.build-id/*/* --split debug";
    scratch.expect_failure(over_itself, &["two files"]);
    scratch.run("diff -r debug saved");
}

#[test]
fn debug_files_can_share_a_common_file() {
    require!("gcc", "gdb");
    let scratch = with_tree();
    let report = scratch.report("shrink tree --split made -m made/.dwz/common");
    assert_eq!(report["total"]["created"], 3);
    let answer = scratch.run(&format!("mv made debug; {GDB} -ex 'ptype root' tree/deep/second"));
    assert!(answer.contains("long width_0;"), "{answer}");
}

const WITH_DEBUGINFOD: &str = r#"
    ip link set lo up
    debuginfod -d :memory: -p 8002 -c 1 -F debug > log 2>&1 &
    trap "kill $!" EXIT
    export DEBUGINFOD_URLS=http://127.0.0.1:8002 NO_PROXY='*' DEBUGINFOD_CACHE_PATH=$PWD/cache
    # It answers 404 until it has scanned its folder.
    for file in $(find debug -type f); do
        for _ in $(seq 300); do
            rm -rf cache; debuginfod-find debuginfo $file > /dev/null 2>&1 && break; sleep 0.2
        done
    done
    rm -r cache
    gdb -nx -batch -iex 'set debuginfod enabled on' -ex 'p *shape' -ex bt tree/first core > by-gdb
    dwindle bt core -e tree/first > by-dwindle
"#;

#[test]
fn core_of_a_stripped_program_is_read_through_debuginfod() {
    read_through_debuginfod("none", &[("by-gdb", "width_0 = 0"), ("by-dwindle", "shape=0x")]);
}

#[test]
fn kept_lines_do_not_hide_the_values_that_debuginfod_has() {
    read_through_debuginfod("lines", &[("by-dwindle", "shape=0x")]);
}

fn read_through_debuginfod(keep: &str, answers: &[(&str, &str)]) {
    require!("gcc", "gdb", "debuginfod", "debuginfod-find", "unshare", "ip");
    let scratch = with_tree();
    // Debian's server listens on every interface, so it gets a network that has only loopback.
    if scratch.try_run("unshare -rn ip link set lo up").code != Some(0) {
        return skip("no network namespace can be made");
    }
    scratch.write("with-debuginfod", WITH_DEBUGINFOD);
    scratch.run(&format!(
        "gdb -nx -batch -ex 'break measure_2' -ex run -ex 'gcore core' tree/first
         dwindle shrink tree --split debug --keep {keep} -m debug/.dwz/common
         unshare -rn sh -e with-debuginfod"
    ));
    for (file, value) in answers {
        let answer = scratch.run(&format!("cat {file}"));
        let phrases = ["measure_2", "unit_2.c:3", "main.c:3", value];
        assert!(phrases.iter().all(|phrase| answer.contains(phrase)), "{answer}");
    }
}

#[test]
fn debug_file_is_used_again_only_if_its_own_link_holds() {
    require!("gcc");
    let scratch = with_tree();
    scratch.run("dwindle shrink tree -o out --split debug -m debug/common");
    let report = scratch.report("shrink tree -o again --split debug");
    assert_eq!(
        (&report["total"]["rewritten"], &report["total"]["created"]),
        (&2.into(), &0.into())
    );
    let line = "rm debug/common; dwindle shrink tree --split debug -m debug/other";
    scratch.expect_failure(line, &["common file ../../common"]);
    scratch.run("diff -r tree before");
}

#[test]
fn binutils_and_elfutils_read_the_kept_lines() {
    require!("g++", "addr2line", "eu-addr2line");
    let scratch = scratch();
    let source = "#include <vector>
                  int main(int count, char **) { return std::vector<int>(count).at(0); }";
    scratch.compile("g++ -g", &[("main.cc", source)], "program");
    scratch.run("dwindle shrink program -o lines --split debug --keep lines; rm -r debug");
    let ask = |tool, file| {
        let starts = "$(nm program | sed -En 's/ [TW] (main|_Z.*)$//p')";
        scratch.run(&format!("{tool} -e {file} {starts} | cut -d : -f 1,2"))
    };
    // binutils 2.40 names some wrong files in the original.
    let expected = ask("eu-addr2line", "program");
    assert!(expected.contains("stl_vector.h:"));
    assert_eq!(ask("eu-addr2line", "lines"), expected);
    assert_eq!(ask("addr2line", "lines"), expected);
}

#[test]
fn program_that_must_stay_as_it_is_fails_and_is_not_copied() {
    require!("gcc", "patchelf");
    let scratch = scratch();
    scratch.sample("gcc -g -Wl,--build-id", "patched");
    scratch.run(
        "cp patched loaded; echo data >> loaded
         patchelf --set-rpath $(printf '/long%.0s' $(seq 900)) patched",
    );
    for (file, cause) in [("patched", "patchelf"), ("loaded", "--move-appended")] {
        let line = format!("dwindle shrink {file} -o out --split debug");
        scratch.expect_failure(&line, &["cannot split it", cause]);
        scratch.run(&format!("test ! -e out; dwindle sizes {file}"));
    }
}

#[test]
fn copied_symlink_never_takes_the_place_of_a_debug_file() {
    require!("gcc");
    let scratch = scratch();
    scratch.sample("gcc -g -Wl,--build-id=0xabcdef", "program");
    scratch.run(
        "mkdir -p tree/.build-id/ab; mv program tree; ln -s gone tree/.build-id/ab/cdef.debug",
    );
    scratch.expect_failure("dwindle shrink tree -o out --split out", &["cdef.debug", "two files"]);
    assert!(!scratch.path("out/program").exists());

    scratch.run("dwindle shrink tree/program -o earlier/ --split earlier");
    scratch.expect_failure("dwindle shrink tree -o earlier --split earlier", &["two files"]);
    scratch.run("test -s earlier/.build-id/ab/cdef.debug");
}
