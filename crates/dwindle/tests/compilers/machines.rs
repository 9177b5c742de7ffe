//! Other word sizes, byte orders and memory maps.

use dwindle_testkit::require;

use crate::reads_the_same;
use crate::subjects::{Pair, sources};

fn bare_program(build: &str) -> Pair {
    let scratch = sources("firmware");
    scratch.write_sample(40);
    let pair =
        Pair::shrunk_in(scratch, &format!("{build} -g -O1 -nostdlib -static *.c -o program"));
    reads_the_same(&pair, "unit_1.c");
    pair
}

#[test]
fn clang_for_other_machines() {
    require!("clang", "ld.lld", "llvm-symbolizer");
    for machine in ["i386", "armv7", "aarch64_be", "mips", "riscv32", "s390x"] {
        bare_program(&format!("clang --target={machine}-linux-gnu -fuse-ld=lld -Wl,-e,main"));
    }
}

#[test]
fn gcc_for_a_big_endian_32_bit_machine() {
    require!("powerpc-linux-gnu-gcc", "llvm-symbolizer");
    for version in [2, 5] {
        bare_program(&format!("powerpc-linux-gnu-gcc -gdwarf-{version} -Wl,-e,main"));
    }
}

#[test]
fn code_at_address_0_and_assembler_units_keep_their_lines() {
    require!("gcc", "llvm-symbolizer");
    let pair = bare_program("gcc -ffunction-sections -Wl,-Timage.ld,--build-id=none start.s");
    pair.agree("llvm-symbolizer -e program 0", &["measure_0", "unit_0.c"]);
    pair.agree(
        "llvm-symbolizer -e program 0x$(nm program | sed -n 's/ T _start//p')",
        &["start.s:5"],
    );
}
