//! Values that gdb cannot judge, because it prints them otherwise or guesses.

use dwindle_testkit::require;

use crate::{bt, built, crash, value};

#[test]
fn rarer_kinds_of_value_are_read() {
    require!("g++", "clang++", "gdb");
    for compiler in ["g++", "clang++", "clang++ -stdlib=libc++"] {
        let scratch = built(&format!("{compiler} -g -w kinds.cc"));
        crash(&scratch, "");
        let report = bt(&scratch, "core --full");
        for (name, expected) in [
            ("visits", "42"),
            ("depths", "{0, 10, 20}"),
            ("sails", "{<Hull> = {length = 30}, "),
            ("half", "-2.5"),
            ("third", "0x1.5555555555555556p-2"),
            ("turn", "1.5 + 2i"),
            ("action", " <sink(int)>"),
            ("part", "0x8"),
            ("brief", "\"ahoy\""),
            ("lengthy", &format!("\"{}\"", "a".repeat(30))),
            ("crew", "{3, 1, 4}"),
            ("view", "\"abc\""),
            ("packet", r#""ab\0cd""#),
            ("rights", "(Read | Run)"),
        ] {
            let shown = value(&report, "sink", name);
            let is_part = expected.contains('<') && shown.contains(expected);
            assert!(shown == expected || is_part, "{compiler}: {name} is {shown}");
        }
    }
}

#[test]
fn rusts_paths_and_foreign_strings_are_text_and_only_slices_are_lists() {
    require!("rustc", "gdb");
    let scratch = built("rustc -g --edition 2024 paths.rs");
    crash(&scratch, "");
    let report = bt(&scratch, "core --full");
    let shown = |name| value(&report, "paths::main", name);
    for name in "path os c own_path own_os own_c box_path box_os box_c box_str".split(' ') {
        assert_eq!(shown(name), "\"sea/é\"", "{name}");
    }
    assert_eq!(shown("pairs"), "{{__0 = 1, __1 = 2}}");
    assert!(shown("convoy").ends_with(", length = 3}"), "{}", shown("convoy"));
}

#[test]
fn scratch_register_is_believed_only_where_the_compiler_vouches_for_it() {
    require!("gcc", "clang", "gdb");
    let scratch = built("gcc -g -O2 scratch.c");
    crash(&scratch, "");
    assert_eq!(value(&bt(&scratch, "core --full"), "outer", "cargo"), "42");
    let page = scratch.run("dwindle bt core");
    assert!(page.contains("outer (berth=42, berth@entry=2)"), "{page}");

    let scratch = built("clang -g -O2 scratch.c");
    crash(&scratch, "");
    assert_eq!(value(&bt(&scratch, "core --full"), "outer", "spent"), "<optimized out>");
}

#[test]
fn byte_order_and_narrow_characters_are_heeded() {
    require!("gcc", "gdb");
    for flags in ["-g", "-gdwarf-2"] {
        let scratch = built(&format!("gcc {flags} wreck.c"));
        crash(&scratch, "fields");
        let report = bt(&scratch, "core --full");
        assert_eq!(value(&report, "fields", "header"), "{port = 80, window = 2}");
        assert_eq!(value(&report, "fields", "narrow"), r"{sign = -1 '\xff'}");
    }
}
