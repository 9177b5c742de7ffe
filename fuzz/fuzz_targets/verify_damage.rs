//! No damage to either file makes the checker panic or hang. Needs GCC, clang, gdb and dwz.
#![no_main]

#[path = "../../crates/verify/tests/verify/programs.rs"]
#[allow(dead_code, reason = "shared with the tests")]
mod programs;

use std::sync::LazyLock;

use dwindle_dwarf::Sections;
use dwindle_testkit::Scratch;
use dwindle_verify::verify_meaning;
use programs::{C, CPP, load};

/// Raw bytes are hardly ever DWARF, so the damage is done to real programs.
static PROGRAMS: LazyLock<Vec<Sections>> = LazyLock::new(|| {
    let build = |(compiler, sources, then)| {
        let scratch = Scratch::new();
        let path = scratch.compile(compiler, sources, "program");
        scratch.run(then);
        load(&path)
    };
    let recipes = [
        ("gcc -g -O2", C, "gdb-add-index program && dwz program"),
        ("gcc -gdwarf-3 -O1 -gpubnames", C, "true"),
        ("gcc -gdwarf-4 -O2 -gsplit-dwarf", C, "true"),
        ("g++ -g -O2 -flto", CPP, "dwz program"),
        ("g++ -gdwarf-4 -fdebug-types-section", CPP, "true"),
        ("clang -g -O2 -fdebug-macro", C, "true"),
        ("clang++ -g -O2 -gpubnames", CPP, "true"),
    ];
    recipes.map(build).into()
});

libfuzzer_sys::fuzz_target!(|case: (u8, Vec<(u8, u16, u8)>)| {
    let (program, damage) = case;
    let intact = &PROGRAMS[usize::from(program) % PROGRAMS.len()];
    let mut damaged = intact.clone();
    for (section, at, byte) in damage {
        let bytes = damaged.named[usize::from(section) % intact.named.len()].1.to_mut();
        if let Some(at) = usize::from(at).checked_rem(bytes.len()) {
            bytes[at] = byte;
        }
    }
    for (before, after) in [(intact, &damaged), (&damaged, intact), (&damaged, &damaged)] {
        let _ = verify_meaning(before, after);
    }
});
