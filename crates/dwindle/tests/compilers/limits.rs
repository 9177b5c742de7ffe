//! Deep nesting costs no stack.

use dwindle_testkit::require;

use crate::subjects::{Pair, sources};

/// Two units, so that there is something to share.
fn two_units(text: &str) -> dwindle_testkit::Scratch {
    let scratch = sources("firmware");
    scratch.write("deep.h", text);
    scratch.write("one.cc", "#include \"deep.h\"\nint main() { return use() != 0; }");
    scratch.write("two.cc", "#include \"deep.h\"\nint other() { return use(); }");
    scratch
}

const BUILD: &str = "ulimit -s 1000000; g++ -g one.cc two.cc -o program; ulimit -s 2000";

#[test]
fn long_chain_of_types_is_shared() {
    require!("g++");
    let links = (1..30_000).map(|link| format!("struct s{link} {{ s{} *next; }};\n", link - 1));
    let text = format!(
        "struct s0;\n{}static s29999 *last; static int use() {{ return !last; }}",
        links.collect::<String>()
    );
    let pair = Pair::shrunk_in(two_units(&text), BUILD);
    assert!(pair.scratch.read("new/program").len() < pair.scratch.read("old/program").len() / 2);
}

#[test]
fn deeply_nested_blocks_are_kept() {
    require!("g++", "readelf");
    let text = format!(
        "static int use() {{ {} return 0; {} }}",
        "{ int inner = 1;".repeat(3000),
        "}".repeat(3000)
    );
    let pair = Pair::shrunk_in(two_units(&text), BUILD);
    pair.agree("readelf -wi program | grep -c 'DW_TAG_variable'", &["6000"]);
}

#[test]
fn namespaces_past_the_limit_are_only_compressed() {
    require!("clang++");
    let (open, path) = ("namespace n {".repeat(600), "n::".repeat(600));
    let text = format!(
        "{open} static int deep; {} static int use() {{ return {path}deep; }}",
        "}".repeat(600)
    );
    let scratch = two_units(&text);
    let printed = scratch.run(
        "clang++ -g -fbracket-depth=999 one.cc two.cc -o program; dwindle shrink program 2>&1",
    );
    assert!(printed.contains("more than 500 deep"), "{printed}");
}
