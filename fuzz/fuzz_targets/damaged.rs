//! Real programs with some bytes of their debug info changed.

#[path = "../../crates/verify/tests/verify/programs.rs"]
#[allow(dead_code, reason = "shared with the tests")]
mod programs;

use std::sync::LazyLock;

use dwindle_dwarf::Sections;
use dwindle_testkit::Scratch;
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

/// Which program, and the section, place and value of each change.
pub type Case = (u8, Vec<(u8, u16, u8)>);

/// The program as it was built, and damaged.
pub fn pair(case: Case) -> (&'static Sections<'static>, Sections<'static>) {
    let (program, damage) = case;
    let intact = &PROGRAMS[usize::from(program) % PROGRAMS.len()];
    let mut damaged = intact.clone();
    for (section, at, byte) in damage {
        let bytes = damaged.named[usize::from(section) % intact.named.len()].1.to_mut();
        if let Some(at) = usize::from(at).checked_rem(bytes.len()) {
            bytes[at] = byte;
        }
    }
    (intact, damaged)
}
