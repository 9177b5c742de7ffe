//! No damage to either file makes the checker panic or hang. Needs GCC, clang, gdb and dwz.
#![no_main]

mod damaged;

use dwindle_verify::verify_meaning;

libfuzzer_sys::fuzz_target!(|case: damaged::Case| {
    let (intact, damaged) = damaged::pair(case);
    for (before, after) in [(intact, &damaged), (&damaged, intact), (&damaged, &damaged)] {
        let _ = verify_meaning(before, after);
    }
});
