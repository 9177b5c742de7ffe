//! A program whose units all share one line table and one abbreviation table, as after `dwz`.
//! A reader that decodes those once for each unit takes quadratic time and memory.

use std::fmt::Write;
use std::fs;

use anyhow::{Result, ensure};

use super::speed;
use crate::shell::Shell;

pub const COUNTS: [usize; 4] = [1000, 2000, 4000, 64_000];
/// Past this, the peers would need more memory than a machine has.
const MAX_FOR_PEERS: usize = 4000;

/// DWARF 4: a partial unit, an inline function, a compile unit, an import, a function, an inlined call.
const ABBREVIATIONS: &str = "
    .section .debug_abbrev
    .byte 1, 0x3c, 1, 0x10, 0x17, 0, 0
    .byte 2, 0x2e, 0, 0x03, 0x08, 0x3a, 0x06, 0x3b, 0x0b, 0x20, 0x0b, 0, 0
    .byte 3, 0x11, 1, 0x10, 0x17, 0x11, 0x01, 0x12, 0x0b, 0, 0
    .byte 4, 0x3d, 0, 0x18, 0x10, 0, 0
    .byte 5, 0x2e, 1, 0x03, 0x08, 0x11, 0x01, 0x12, 0x0b, 0, 0
    .byte 6, 0x1d, 0, 0x31, 0x10, 0x11, 0x01, 0x12, 0x0b, 0x58, 0x06, 0x59, 0x0b, 0, 0
    .byte 0
";
const UNIT_HEADER: &str = ".long 2f - 1f; 1: .short 4; .long 0; .byte 8";

pub fn measure(shell: &Shell, count: usize) -> Result<String> {
    let [mut code, mut partial, mut units] =
        [".text\n", ".section .debug_info\n", ""].map(String::from);
    for n in 1..=count {
        writeln!(code, ".file {n} \"/src/{n}.h\"\nouter{n}: .loc {n} 3\nnop\n.size outer{n}, 1")?;
        writeln!(
            partial,
            "{UNIT_HEADER}; .Lpartial{n}: .byte 1; .long 0
             .Linner{n}: .byte 2; .asciz \"inner{n}\"; .long {n}; .byte 2, 1, 0; 2:"
        )?;
        writeln!(
            units,
            "{UNIT_HEADER}; .byte 3; .long 0; .quad outer{n}; .byte 1, 4; .long .Lpartial{n}
             .byte 5; .asciz \"outer{n}\"; .quad outer{n}; .byte 1
             .byte 6; .long .Linner{n}; .quad outer{n}; .byte 1; .long {n}; .byte 9, 0, 0; 2:"
        )?;
    }
    fs::write(shell.path("partial.s"), [&code, ABBREVIATIONS, &partial, &units].concat())?;
    let answers = shell.run(
        r#"as --gdwarf-4 partial.s -o partial.o; rm -f subject; ld -e 0 partial.o -o subject; rm partial.?
           nm subject | sed -n 's/\(.*\) t outer.*/0x\1/p' > addresses
           shims/llvm-symbolizer --verbose -e subject < addresses"#,
    )?;
    let last = format!(
        "inner{count}\n  Filename: /src/{count}.h\n  Function start filename: /src/{count}.h\n"
    );
    ensure!(answers.contains(&last) && answers.matches("inner").count() == count, "wrong answers");
    speed::in_bulk_verbosely(shell, count <= MAX_FOR_PEERS)
}
