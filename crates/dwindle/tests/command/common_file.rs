//! `-m`: what several files share moves into one.

use std::thread;
use std::time::Instant;

use dwindle_testkit::{Scratch, require};
use object::CompressionFormat;

use crate::inspect::Inspect;
use crate::scratch;

/// Two programs with the same types in `tree/`, one of them in a subfolder, and a copy in `before/`.
pub fn with_tree() -> Scratch {
    let scratch = scratch();
    scratch.write_sample(100);
    scratch.run(
        "mkdir -p tree/deep; gcc -g *.c -o tree/first; gcc -g -O1 *.c -o tree/deep/second
         cp -r tree before",
    );
    scratch
}

/// gdb reads the same from both programs under `root` as before, and `verify` agrees.
#[track_caller]
pub fn expect_same_programs(scratch: &Scratch, root: &str) {
    for file in ["first", "deep/second"] {
        let ask = |root| {
            let commands = "-ex 'ptype struct shape_42' -ex 'info scope measure_1'";
            scratch.run(&format!("{root}/{file}; gdb -nx -batch {commands} {root}/{file} 2>&1"))
        };
        assert!(ask("before").contains("long width_42;"));
        assert_eq!(ask(root), ask("before"));
        scratch.run(&format!("dwindle verify before/{file} {root}/{file}"));
    }
}

pub fn link(scratch: &Scratch, file: &str) -> String {
    let bytes = &scratch.read(file)[scratch.section_range(file, ".gnu_debugaltlink")];
    String::from_utf8_lossy(bytes).split('\0').next().unwrap().into()
}

#[test]
fn files_together_are_smaller_than_apart_and_can_be_moved() {
    require!("gcc", "gdb");
    let scratch = with_tree();
    let apart = scratch.report("shrink tree -o apart");
    let together = scratch.report("shrink tree -m tree/.dwz/common");
    let size = |report: &serde_json::Value| report["total"]["after"]["debug_bytes"].as_u64();
    assert!(size(&together) < size(&apart), "{together}");
    assert_eq!(together["files"][2]["status"], "created");
    assert_eq!(scratch.compression("tree/.dwz/common"), CompressionFormat::Zlib);
    assert_eq!(link(&scratch, "tree/deep/second"), "../.dwz/common");
    scratch.run("mv tree moved");
    expect_same_programs(&scratch, "moved");
}

#[test]
fn class_is_shared_though_only_one_file_defines_a_parameter_of_its_method() {
    require!("g++");
    let scratch = scratch();
    let members: String = (0..100).map(|index| format!("long member_{index};")).collect();
    let shared = format!("struct Shared {{ {members} void take(Secret *); }} shared;");
    scratch.write("shared.h", format!("{shared} int main() {{}}"));
    scratch.write("knows.cc", "struct Secret { int code; } secret;\n#include \"shared.h\"\n");
    scratch.write("asks.cc", "struct Secret;\n#include \"shared.h\"\n");
    scratch.run("g++ -g knows.cc -o knows; g++ -g asks.cc -o asks; dwindle dedup knows asks -m c");
    assert_eq!(link(&scratch, "asks"), "c");
    for file in ["knows", "asks"] {
        let class = scratch.run(&format!("gdb -nx -batch -ex 'ptype shared' {file}"));
        assert_eq!(class.matches("void take(Secret *);").count(), 1, "{class}");
    }
}

#[test]
fn gdb_knows_the_file_of_each_common_type() {
    require!("gcc", "gdb");
    for version in [4, 5] {
        let scratch = scratch();
        for name in ["one", "another"] {
            let source = format!("struct sigaction {name}; int main() {{ return !stdout; }}");
            scratch.write(
                &format!("{name}.c"),
                format!("#include <signal.h>\n#include <stdio.h>\n{source}"),
            );
            scratch.run(&format!("gcc -gdwarf-{version} {name}.c -o {name}"));
        }
        let gdb = "gdb -nx -batch -ex 'break main' -ex 'info types .' another 2>&1";
        // gdb lists base types under the name of their unit, and a partial unit has none.
        let ask = || scratch.run(&format!("{gdb} | grep -v '^File [^/]'"));
        let before = ask();
        assert!(before.contains("bits/sigaction.h:"), "{before}");
        scratch.run("dwindle dedup one another -m common");
        assert_eq!(link(&scratch, "another"), "common");
        assert_eq!(ask(), before);
    }
}

#[test]
fn type_stays_out_of_the_common_file_if_a_program_has_a_namesake() {
    require!("g++", "gdb");
    let scratch = scratch();
    let user = "struct User { int id; void take(Options *); } user; int main() { return !stdout; }";
    scratch.write("user.h", format!("#include <stdio.h>\n{user}"));
    scratch.write("usual.h", "struct Options { long numbers[100]; } options;");
    scratch.write("odd.h", "struct Options { char flag; } options;");
    for (name, header) in [("a", "usual.h"), ("b", "usual.h"), ("odd", "odd.h")] {
        scratch.run(&format!("g++ -g -flto -include {header} -x c++ user.h -o {name}"));
    }
    scratch.run("dwindle dedup a b odd -m common");
    assert_eq!(link(&scratch, "odd"), "common");
    assert!(!scratch.run("llvm-dwarfdump common").contains("\"Options\""));
    let size = |file| scratch.run(&format!("gdb -nx -batch -ex 'p sizeof(Options)' {file}"));
    assert_eq!([size("a"), size("odd")], ["$1 = 800\n", "$1 = 1\n"]);
}

#[test]
fn elfutils_reads_a_common_file_that_holds_only_strings() {
    require!("eu-readelf");
    let scratch = scratch();
    for (name, kind) in [("a", "int"), ("b", "long")] {
        let source =
            format!("{kind} a_name_that_both_programs_have; {kind} main() {{ return 0; }}");
        scratch.write(&format!("{name}.c"), source);
        scratch.run(&format!("gcc -g {name}.c -o {name}"));
    }
    scratch.run("dwindle dedup a b -m common");
    assert_eq!(link(&scratch, "a"), "common");
    let name = scratch.run("eu-readelf --debug-dump=info a");
    assert!(name.contains("\"a_name_that_both_programs_have\""), "{name}");
}

#[test]
fn second_run_changes_nothing_and_threads_do_not_matter() {
    require!("gcc");
    let scratch = with_tree();
    scratch.run(
        "for _ in 1 2; do
           dwindle shrink -j1 before -o out -m out/common; dwindle shrink -j8 tree -m tree/common
           diff -r out tree
         done",
    );
}

#[test]
fn name_that_is_given_is_recorded_and_verify_needs_the_file() {
    require!("gcc");
    let scratch = with_tree();
    scratch.run("dwindle dedup tree -m debug/.dwz/app -M /usr/lib/debug/.dwz/app");
    assert_eq!(link(&scratch, "tree/first"), "/usr/lib/debug/.dwz/app");
    let outcome = scratch.try_run("dwindle verify before/first tree/first");
    assert_eq!(outcome.code, Some(2));
    assert!(outcome.stderr.contains("/usr/lib/debug/.dwz/app"), "{outcome:?}");
    scratch.run("dwindle verify before/first tree/first --debug-dir debug");

    scratch.run("sed -i s/width_7/depth_7/ debug/.dwz/app");
    let outcome = scratch.try_run("dwindle verify before/first tree/first --debug-dir debug");
    assert_eq!(outcome.code, Some(1));
}

#[test]
fn file_in_the_place_of_the_common_file_is_never_replaced() {
    require!("gcc");
    let scratch = with_tree();
    scratch.run(
        "dwindle shrink tree -m common; cp common saved; sed -i s/width/depth/ *.h *.c
         mkdir other; gcc -g *.c -o other/a; gcc -g -O1 *.c -o other/b; cp -r other untouched",
    );
    let cases = [
        ("-m common", "other files may point into"),
        ("-m main.c", "no common file"),
        ("-m other/a", "no common file"),
        ("-m out/a -o out", "two files"),
    ];
    for (flags, cause) in cases {
        let outcome = scratch.try_run(&format!("dwindle shrink other {flags}"));
        assert!(outcome.code == Some(2) && outcome.stderr.contains(cause), "{outcome:?}");
        scratch.run("cmp common saved; diff -r other untouched");
    }
}

#[test]
fn files_that_cannot_join_do_not_stop_the_others() {
    require!("gcc", "gdb");
    let scratch = with_tree();
    scratch.run(
        "head -c 5000 tree/first > tree/bad; gcc -g -c main.c -o tree/main.o
         gcc -g -O2 *.c -o tree/twin; ln tree/twin tree/deep/twin",
    );
    scratch.expect_failure("dwindle shrink tree -m tree/common", &["tree/bad: truncated"]);
    expect_same_programs(&scratch, "tree");
    let ask = "for file in twin deep/twin; do gdb -nx -batch -ex 'ptype root' tree/$file; done";
    assert_eq!(scratch.run(ask).matches("width_0").count(), 2);
}

#[test]
fn common_file_has_the_readers_of_the_files_that_link_it() {
    require!("gcc");
    for (most, odd, common) in [("750", "755", "640"), ("755", "700", "644")] {
        let scratch = with_tree();
        scratch.run(&format!(
            "cd tree; gcc -g -O2 ../*.c -o odd; chmod {odd} odd; chmod {most} first deep/second
             [ $(id -u) != 0 ] || chown 12:34 odd first deep/second
             umask 077; dwindle shrink . -m new/common > ../report 2>&1
             grep -q 'other readers' ../report; ! grep -q gnu_debugaltlink odd"
        ));
        assert_eq!(link(&scratch, "tree/first"), "new/common");
        assert_eq!(scratch.run("stat -c %a tree/new tree/new/common"), format!("755\n{common}\n"));
        let owner = |file| scratch.run(&format!("stat -c %u:%g {file}"));
        assert_eq!(
            owner("tree/new/common"),
            owner(if most == "750" { "tree/first" } else { "tree" })
        );
    }
}

#[test]
fn debug_files_and_their_common_file_take_a_private_access_list() {
    require!("gcc", "setfacl");
    let scratch = scratch();
    scratch.sample("gcc -g -Wl,--build-id=0xabcdef", "first");
    scratch.sample("gcc -g -O1 -Wl,--build-id", "second");
    scratch.run("chmod 700 first second; setfacl -m user:$(id -u):r first second");
    scratch.run("dwindle shrink first second --split debug -m debug/common");
    let readers = |file| scratch.run(&format!("getfacl -cE {file} | grep -v ^user::"));
    for file in ["debug/common", "debug/.build-id/ab/cdef.debug"] {
        assert_eq!(readers(file), readers("first"));
    }
}

#[test]
fn copied_symlink_never_takes_the_place_of_the_common_file() {
    require!("gcc");
    let scratch = with_tree();
    let line = "ln -s nowhere tree/common; dwindle shrink tree -o out -m out/common";
    assert_eq!(scratch.try_run(line).code, Some(2));
    assert!(!scratch.path("out").exists());
}

#[test]
fn kill_at_any_moment_leaves_every_file_usable() {
    require!("gcc");
    const MOMENTS: u32 = 12;
    let scratch = with_tree();
    let start = Instant::now();
    scratch.run("dwindle shrink tree -m tree/common");
    let whole_run = start.elapsed();
    let check = "for file in first deep/second; do dwindle verify before/$file tree/$file; done";
    for moment in 0..MOMENTS {
        scratch.run("rm -r tree; cp -r before tree");
        let mut child =
            scratch.command("exec dwindle shrink -q tree -m tree/common").spawn().unwrap();
        thread::sleep(whole_run * moment / MOMENTS);
        child.kill().unwrap();
        child.wait().unwrap();
        scratch.run(&format!("{check}; dwindle shrink tree -m tree/common; {check}"));
    }
    // The moment between two swaps is seldom hit.
    scratch.run("rm -r tree; cp -r before tree; dwindle shrink tree -m tree/common");
    let report = scratch.run("cp before/first tree; dwindle shrink tree -m tree/common");
    assert!(report.contains("tree/first: done on its own"), "{report}");
    scratch.run(check);
}

#[test]
fn copy_of_a_private_folder_stays_private_around_the_common_file() {
    require!("gcc");
    let scratch = with_tree();
    scratch
        .run("umask 022; chmod 700 tree tree/deep; dwindle shrink tree -o out -m out/deep/common");
    assert_eq!(scratch.run("ls out/deep; stat -c %a out out/deep"), "common\nsecond\n700\n700\n");
}

#[test]
fn link_that_a_reader_cannot_follow_is_reported() {
    require!("gcc", "dwz");
    let scratch = with_tree();
    scratch.run("cd tree; dwz -r -m common first deep/second");
    let notes = |arguments: &str| {
        let report = scratch.report(arguments);
        let files = report["files"].as_array().unwrap().iter();
        files.map(|file| file["notes"].to_string()).collect::<String>()
    };
    for job in ["shrink", "compress", "decompress"] {
        let notes = notes(&format!("{job} tree/first -o away/first"));
        assert!(notes.contains("/tree/common to ") && notes.contains("away/common"), "{notes}");
    }
    for arguments in ["tree -o whole", "tree/first -o tree/beside", "tree/first -o whole/first"] {
        assert!(!notes(&format!("shrink {arguments}")).contains("cannot"), "{arguments}");
    }
    assert!(notes("shrink --compat tree/first").contains("pahole, probe-rs and defmt cannot"));
}

#[test]
fn file_that_would_lose_something_through_the_link_is_done_on_its_own() {
    require!("gcc", "gdb");
    let scratch = with_tree();
    scratch.run("dwindle dedup before -o earlier -m common; sed -i s/width_7/depth_7/ common");
    let report = scratch.run("dwindle dedup tree -m common; rm common");
    assert!(report.contains("tree/first: done on its own; with the common file"), "{report}");
    expect_same_programs(&scratch, "tree");
}
