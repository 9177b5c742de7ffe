//! Each reader says the same of a file whose sections we compressed into several shards.

use dwindle_testkit::{Scratch, require, skip};

use crate::inspect::Inspect;
use crate::scratch;

const SHARD_SIZE: usize = 256 << 10;

/// The main unit comes last, so that a reader needs more than the first shard to find it.
fn large_program(main: Option<&str>, libraries: &str) -> Scratch {
    let scratch = scratch();
    scratch.write_sample(4000);
    main.map(|main| scratch.write("main.c", main));
    scratch.run(&format!("gcc -g unit_?.c main.c {libraries} -o program"));
    scratch
}

#[track_caller]
fn reads_the_same(scratch: &Scratch, line: &str, sign_of_debug_info: &str) {
    assert!(scratch.section_range("program", ".debug_info").len() > 2 * SHARD_SIZE);
    let expected = scratch.run(line);
    assert!(expected.contains(sign_of_debug_info), "{expected}");
    scratch.run("mv program original");
    for level in ["fast", "default", "best"] {
        let report = scratch.report(&format!("compress --level {level} original -o program"));
        assert_eq!(report["total"]["rewritten"], 1);
        assert!(scratch.run(line) == expected, "at level {level}");
    }
}

#[test]
fn gdb() {
    require!("gcc", "gdb");
    let line = "gdb -nx -batch -ex 'ptype root' -ex 'info line measure_2' program";
    reads_the_same(&large_program(None, ""), line, "width_0");
}

#[test]
fn lldb() {
    require!("gcc", "lldb");
    let line = "lldb -x -b -o 'target variable root' -o 'image lookup -n measure_2' program";
    reads_the_same(&large_program(None, ""), line, "width_0");
}

#[test]
fn readelf() {
    require!("gcc", "readelf");
    reads_the_same(&large_program(None, ""), "readelf -wil program", "width_3999");
}

#[test]
fn eu_readelf() {
    require!("gcc", "eu-readelf");
    let line = "eu-readelf -winfo program | grep -v '^DWARF section'";
    reads_the_same(&large_program(None, ""), line, "width_3999");
}

#[test]
fn llvm_dwarfdump() {
    require!("gcc", "llvm-dwarfdump");
    reads_the_same(&large_program(None, ""), "llvm-dwarfdump --all program", "width_3999");
}

#[test]
fn perf() {
    require!("gcc", "perf");
    let line = "HOME=$PWD perf probe -x program --vars measure_2";
    reads_the_same(&large_program(None, ""), line, "shape_0");
}

#[test]
fn valgrind() {
    require!("gcc", "valgrind");
    let main = "#include <stdlib.h>\n#include \"shapes.h\"
        int main(void) { measure_2(malloc(1)); }";
    let line = "valgrind -q ./program 2>&1 | grep -o '(.*)'";
    reads_the_same(&large_program(Some(main), ""), line, "unit_2.c:3");
}

#[test]
fn libbacktrace() {
    require!("gcc");
    let main = "#include <backtrace.h>
        int main(void) { backtrace_print(backtrace_create_state(0, 0, 0, 0), 0, stdout); }";
    let scratch = large_program(Some(main), "-lbacktrace");
    reads_the_same(&scratch, "./program | grep -o 'main.c.*'", "main.c:2");
}

#[test]
fn rust_panic() {
    require!("rustc");
    let scratch = scratch();
    let main = "fn fall() { panic!() }\n\nfn main() { fall() }";
    scratch.compile("rustc -g", &[("main.rs", main)], "program");
    reads_the_same(
        &scratch,
        "RUST_BACKTRACE=1 ./program 2>&1 | grep ' at '| tail -n +2",
        "main.rs:3",
    );
}

#[test]
fn go_debug_elf() {
    require!("gcc", "go");
    let scratch = large_program(None, "");
    let reader = r#"package main
        import ("debug/elf"; "fmt")
        func main() {
            file, _ := elf.Open("program")
            data, err := file.DWARF()
            if err != nil { panic(err) }
            entries := data.Reader()
            for entry, _ := entries.Next(); entry != nil; entry, _ = entries.Next() {
                fmt.Println(entry.Offset, entry.Val(3))
            }
        }"#;
    scratch.write("reader.go", reader);
    scratch.run("HOME=$PWD CGO_ENABLED=0 go build reader.go");
    reads_the_same(&scratch, "./reader", "width_3999");
}

#[test]
fn pyelftools() {
    require!("gcc");
    let scratch = large_program(None, "");
    let has_it = |python: &&str| scratch.try_run(&format!("{python} -c 'import elftools'")).code;
    let Some(python) = ["python3", "/usr/bin/python3"].into_iter().find(|it| has_it(it) == Some(0))
    else {
        return skip("pyelftools is not installed");
    };
    let reader = "from elftools.elf.elffile import ELFFile
for unit in ELFFile(open('program', 'rb')).get_dwarf_info().iter_CUs():
    print(unit.get_top_DIE())";
    scratch.write("reader.py", reader);
    reads_the_same(&scratch, &format!("{python} reader.py"), "main.c");
}
