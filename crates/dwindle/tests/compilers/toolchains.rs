//! DWARF versions, linkers and their options.

use dwindle_testkit::require;

use crate::reads_the_same;
use crate::subjects::Pair;

/// gdb must also find a type and an inlined function.
#[track_caller]
fn check(folder: &str, build: &str) -> Pair {
    let pair = Pair::shrunk(folder, build);
    reads_the_same(&pair, "main.c");
    pair.agree("./program", &[" "]);
    let (questions, answer) = match folder {
        "c" => ("-ex 'ptype struct ledger' -ex 'break settle'", "journal"),
        _ => ("-ex 'print sizeof(fleet::Ship)' -ex 'break fleet::toll'", "$1 = "),
    };
    pair.agree(&format!("gdb -nx -batch {questions} program"), &[answer, "Breakpoint 1 at"]);
    pair
}

macro_rules! builds {
    ($($name:ident: [$($tool:literal),+] $folder:literal $build:literal;)*) => {$(
        #[test]
        fn $name() {
            require!($($tool),+, "gdb", "llvm-symbolizer");
            check($folder, concat!($build, " -o program"));
        }
    )*};
}

builds! {
    dwarf_2: ["gcc"] "c" "gcc -gdwarf-2 -O2 *.c";
    strict_dwarf_2: ["gcc"] "c" "gcc -gdwarf-2 -gstrict-dwarf *.c";
    dwarf_3: ["clang"] "c" "clang -gdwarf-3 -O2 *.c";
    dwarf_64: ["gcc"] "c" "gcc -g -gdwarf64 -O2 *.c";
    dwarf_64_by_clang: ["clang"] "c" "clang -g -gdwarf64 -O2 *.c";
    versions_and_compilers_mixed: ["gcc", "clang"] "c"
        "gcc -c -gdwarf-2 -O2 audit.c; clang -c -g -gdwarf64 -O2 vault.c; gcc -gdwarf-4 main.c *.o";
    thin_lto: ["clang", "ld.lld"] "c" "clang -g -O2 -flto=thin -fuse-ld=lld *.c";
    full_lto: ["clang", "ld.lld"] "c" "clang -g -O2 -flto -fuse-ld=lld *.c";
    gcc_lto_of_classes: ["g++"] "cpp" "g++ -g -O2 -flto *.cc";
    gold_folding: ["gcc", "ld.gold"] "c"
        "gcc -g -O1 -ffunction-sections -fuse-ld=gold -Wl,--gc-sections,--icf=all *.c";
    lld_folding: ["clang++", "ld.lld"] "cpp"
        "clang++ -g -ffunction-sections -fuse-ld=lld -Wl,--gc-sections,--icf=all *.cc";
    mold_folding: ["gcc", "mold"] "c"
        "gcc -g -O1 -ffunction-sections -fuse-ld=mold -Wl,--gc-sections,--icf=all *.c";
    type_units_4: ["gcc"] "c" "gcc -gdwarf-4 -fdebug-types-section *.c";
    type_units_5: ["clang++"] "cpp" "clang++ -g -fdebug-types-section *.cc";
    emitted_relocations: ["gcc"] "c" "gcc -g -O2 -Wl,--emit-relocs *.c";
    skeletons_4: ["gcc"] "c" "gcc -c -gdwarf-4 -O2 -gsplit-dwarf audit.c; gcc -gdwarf-4 -O2 main.c vault.c audit.o";
    skeletons_5: ["clang"] "c" "clang -c -g -O2 -gsplit-dwarf audit.c; clang -g -O2 main.c vault.c audit.o";
    after_dwz: ["g++", "dwz"] "cpp" "g++ -g *.cc -o linked; dwz linked";
}

#[test]
fn gdb_opens_a_program_with_a_section_of_type_units() {
    require!("g++", "gdb");
    let scratch = crate::subjects::sources("c");
    scratch
        .write("one.cc", "#include <cstdio>\nint two();\nint main() { return two() + !stdout; }");
    scratch.write("two.cc", "#include <cstdio>\nint two() { return !stdin; }");
    scratch.run("g++ -gdwarf-4 -fdebug-types-section *.cc -o old; dwindle dedup old -o new");
    let ask =
        |file| scratch.run(&format!("gdb -nx -batch -ex 'b two' -ex 'ptype FILE' {file} 2>&1"));
    assert_eq!(ask("new"), ask("old"));
    assert!(scratch.read("new").len() < scratch.read("old").len());
}

#[test]
fn method_that_lto_never_emitted_keeps_only_its_declaration() {
    require!("g++", "llvm-dwarfdump");
    let scratch = crate::subjects::sources("c");
    let source = "struct Tool { int idle(int); } tool; int Tool::idle(int spare) { return spare; }";
    scratch.write("one.cc", format!("{source} int main() {{}}"));
    scratch.run("g++ -g -O2 -flto one.cc -o old; dwindle dedup old -o new");
    let [old, new] = ["old", "new"].map(|file| scratch.run(&format!("llvm-dwarfdump {file}")));
    assert!(old.contains("\"spare\"") && !new.contains("\"spare\"") && new.contains("\"idle\""));
}

/// lld warns that it does not index type units, and writes a flawed index.
#[test]
fn original_that_the_checker_cannot_read_is_still_compressed() {
    require!("clang++", "ld.lld");
    let scratch = crate::subjects::sources("cpp");
    let flags = "-g -gpubnames -fdebug-types-section -fuse-ld=lld -Wl,--debug-names";
    scratch.run(&format!("clang++ {flags} *.cc -o program; dwindle shrink program -o small"));
    assert!(scratch.read("small").len() < scratch.read("program").len() / 2);
}

#[test]
fn macros_keep_their_values() {
    require!("gcc", "clang", "gdb", "llvm-symbolizer");
    for compiler in ["gcc -g3", "gcc -g3 -gdwarf-4", "clang -g -fdebug-macro"] {
        let pair = check("c", &format!("{compiler} *.c -o program"));
        pair.agree(
            "gdb -nx -batch -ex 'list settle' -ex 'info macro LEDGER_LIMIT' program",
            &["LEDGER_LIMIT 900"],
        );
    }
}

#[test]
fn file_with_a_common_file_of_dwz_keeps_its_link() {
    require!("g++", "dwz", "gdb");
    let build = "g++ -g *.cc -o program; g++ -g -shared -fPIC harbour.cc -o other
        dwz -m common -M $PWD/common program other";
    let pair = Pair::shrunk("cpp", build);
    pair.agree(
        "gdb -nx -batch -ex 'break dock' -ex run -ex 'print ship' program",
        &["sailors = 12"],
    );
}
