//! Languages other than C, C++ and Rust.

use dwindle_testkit::require;

use crate::reads_the_same;
use crate::subjects::Pair;

fn stops_alike(pair: &Pair, place: &str, value: &str) {
    let commands =
        format!("-ex 'break {place}' -ex run -ex 'backtrace -full 1' -ex 'print {value}'");
    let gdb = format!("gdb -nx -batch -iex 'set auto-load off' {commands} program 2>&1");
    pair.agree(&format!(r"{gdb} | grep -e '^\$' -e '^#'"), &["$1 = "]);
}

#[test]
fn fortran() {
    require!("gfortran", "gdb", "llvm-symbolizer");
    for level in ["-O0", "-O2"] {
        let pair =
            Pair::shrunk("fortran", &format!("gfortran -g {level} grid.f90 main.f90 -o program"));
        reads_the_same(&pair, "main.f90");
        stops_alike(&pair, "main.f90:8", "grid::corner");
    }
}

#[test]
fn ada() {
    require!("gnatmake", "gdb", "llvm-symbolizer");
    for level in ["-O0", "-O2"] {
        let pair = Pair::shrunk("ada", &format!("gnatmake -q -g {level} main.adb -o program"));
        reads_the_same(&pair, "parcels.adb");
        stops_alike(&pair, "parcels.adb:6", "item");
    }
}

#[test]
fn go() {
    require!("go", "gdb", "llvm-symbolizer");
    let pair = Pair::shrunk("go", "HOME=$PWD CGO_ENABLED=0 go build -o program main.go");
    reads_the_same(&pair, "main.go");
    pair.agree("./program", &["12"]);
    let questions = r#"-ex "ptype 'main.orchard'" -ex 'info line main.count'"#;
    pair.agree(
        &format!("gdb -nx -batch -iex 'set auto-load off' {questions} program"),
        &["pickers"],
    );
}
