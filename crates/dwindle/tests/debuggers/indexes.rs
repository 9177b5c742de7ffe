//! Debuggers find the same through each kind of index.

use dwindle_testkit::require;

use crate::questions::{CPP, Questions};
use crate::subjects::Pair;
use crate::{gdb, lldb};

fn indexed(compiler: &str, then: &str, section: &str) -> Pair {
    let pair = Pair::shrunk(CPP.folder, &format!("{compiler} {}; {then}", CPP.arguments));
    pair.agree(&format!("readelf -SW program | grep -o ' {section} '"), &[section]);
    pair
}

#[test]
fn gdb_index_by_gdb() {
    require!("g++", "gdb", "gdb-add-index");
    gdb::agrees(&indexed("g++", "gdb-add-index program", ".gdb_index"), &CPP);
}

#[test]
fn gdb_index_by_the_linker() {
    require!("g++", "ld.gold", "gdb");
    let compiler = "g++ -gdwarf-4 -ggnu-pubnames -fuse-ld=gold -Wl,--gdb-index";
    gdb::agrees(&indexed(compiler, "", ".gdb_index"), &CPP);
}

/// gdb 18 ignores an index in which they do. Both units claim the thunk, which has no entry.
#[test]
fn address_ranges_of_a_gdb_index_never_overlap() {
    require!("g++", "ld.gold", "readelf");
    let scratch = crate::subjects::sources("c");
    let classes = "struct Base { virtual int f() { return 1; } long n; };
        struct Heir : virtual Base { int f() override { return 0; } };";
    scratch.write(
        "one.cc",
        format!("{classes} int two(); int main() {{ return Heir().f() + two(); }}"),
    );
    scratch.write("two.cc", format!("{classes} int two() {{ return Heir().f(); }}"));
    scratch
        .run("g++ -gdwarf-4 -fuse-ld=gold -Wl,--gdb-index *.cc -o old; dwindle dedup old -o new");
    assert_ne!(scratch.read("new"), scratch.read("old"));
    let table = scratch.run("readelf --debug-dump=gdb_index new | grep -E '^[0-9a-f]{16} ' | sort");
    let ranges: Vec<_> = table.lines().map(|line| (&line[..16], &line[17..33])).collect();
    assert!(ranges.len() > 2 && ranges.windows(2).all(|it| it[0].1 <= it[1].0), "{table}");
}

#[test]
fn debug_names_by_gdb() {
    require!("g++", "gdb", "gdb-add-index");
    gdb::agrees(&indexed("g++", "gdb-add-index -dwarf-5 program", ".debug_names"), &CPP);
}

/// Through an index, lldb finds the inlined method only after the rewrite.
const NOT_INLINED: Questions = Questions { places: CPP.places.split_at(2).1, ..CPP };

#[test]
fn debug_names_of_each_unit() {
    require!("clang++", "lldb");
    lldb::agrees(&indexed("clang++ -gpubnames -O1", "", ".debug_names"), &NOT_INLINED);
}

#[test]
fn debug_names_by_the_linker() {
    require!("clang++", "ld.lld", "lldb", "gdb");
    let pair = indexed("clang++ -gpubnames -fuse-ld=lld -Wl,--debug-names", "", ".debug_names");
    lldb::agrees(&pair, &NOT_INLINED);
    let printed = pair.scratch.run("gdb -nx -batch -ex 'ptype fleet::Harbour' new/program");
    assert!(printed.contains("berths"), "{printed}");
}

#[test]
fn public_types_keep_their_names() {
    require!("g++", "llvm-dwarfdump");
    let pair = indexed("g++ -gpubnames", "", ".debug_pubtypes");
    let listed = r#"llvm-dwarfdump --debug-pubtypes program | grep -o '"fleet::.*' | sort -u"#;
    pair.agree(listed, &["fleet::Ship", "fleet::Harbour"]);
}
