//! Each kind of input is deduplicated, passes verification, and reads the same to other tools.

mod damage;
mod languages;
mod limits;
mod machines;
#[path = "../subjects/mod.rs"]
mod subjects;
mod toolchains;

use subjects::Pair;

/// Asks about every function's first bytes, and checks that a second run changes nothing.
#[track_caller]
fn reads_the_same(pair: &Pair, source: &str) {
    let starts = "llvm-nm old/program | sed -nE 's/^([0-9a-f]+)(.) [tTW] .*/0x\\1\\2\\n0x\\18/p'";
    pair.scratch.run(&format!("{starts} > addresses"));
    pair.agree("llvm-symbolizer -e program < ../addresses", &[source]);
    let complaints =
        |side| pair.scratch.run(&format!("readelf -wN -wiaoRlm {side}/program 2>&1 >/dev/null"));
    let new = complaints("new");
    assert!(new.is_empty() || !complaints("old").is_empty(), "after `{}`:\n{new}", pair.build);
    pair.scratch.run("dwindle shrink -q new/program -o again; cmp new/program again");
}
