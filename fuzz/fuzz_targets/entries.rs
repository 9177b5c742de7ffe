//! The command lines that the `command` target starts from. They run among copies of the seeds that
//! they name, and `< FILE` is standard input. `bt --pid` is missing: a wrong number would stop
//! another process.

pub const LINES: &[&str] = &[
    "dwindle shrink gcc-c",
    "dwindle shrink clang-cpp -o out --json",
    "dwindle shrink gcc-c clang-c -m common",
    "dwindle shrink gcc-cpp --split debug --keep lines",
    "dwindle shrink lib.a shrunk --format zstd",
    "dwindle dedup gcc-cpp --compat",
    "dwindle dedup shrunk lto -o out",
    "dwindle compress unit.o lib.a --level best",
    "dwindle compress gcc-c -o out --json",
    "dwindle decompress shrunk zstd",
    "dwindle verify gcc-c shrunk --json",
    "dwindle verify lib.a lib.a",
    "dwindle sizes gcc-cpp --html page",
    "dwindle sizes shrunk --packages --json",
    "dwindle symbolize -e shrunk < addresses",
    "dwindle symbolize -e clang-cpp --json 0x1200 main < addresses",
    "dwindle bt crash-cpp.core -e crash-cpp --full",
    "dwindle bt crash-c.core.zst -e crash-c --json",
    "dwindle bt - -e kinds --full < kinds.core",
    "dwindle cache --clear",
    "dwindle shims links",
    "dwindle man pages",
    "dwindle completions bash",
    "dwindle setup clang",
    "dwindle cc --inline size --model model --decisions decisions clang @compile.rsp tiny.c",
    "dwindle cc --profile-use merged.profdata clang -O2 -c tiny.c",
    "dwindle cargo --inline size --model model --decisions decisions version",
    "dwindle pgo merge merged.profdata tiny.profraw -o out",
    "dwindle pgo check merged.profdata --json -- clang -O2 -c tiny.c",
    "dwindle pgo check stock.profdata compile_commands.json",
    "dwindle train corpus compile_commands.json -o out",
    "dwindle train eval corpus --lto off --model model --decisions decisions --thresholds 0",
    "dwindle train fit corpus --lto off --rounds 1 --trials 1 -o out",
    "dwindle tune corpus -o decisions --time 0",
    "dwz gcc-c",
    "dwz -m common -M /common gcc-c gcc-cpp",
    "ld.dwindle @link.rsp unit.o",
    "addr2line -e shrunk -afipC < addresses",
    "llvm-symbolizer --obj=gcc-cpp --verbose < addresses",
    "llvm-symbolizer --output-style=JSON gcc-c < requests",
    "llvm-symbolizer --filter-markup --debug-file-directory=ids < markup",
];

/// What an edit may put in, beside the command's own flags. None leads out of the folder.
pub const WORDS: &[&[u8]] = &[
    b"", b"-", b"--", b".", b"0", b"1", b"-1", b"1e99", b"nan", b"0x", b"99999999999999999999",
    b"\xff", b"\x1b[2J", b"a b", b"@missing", b"missing", b"no/folder", b"=", b",", b"out",
];

/// They would reach other processes, or wait for them.
pub const BARRED_FLAGS: [&str; 3] = ["--pid", "-p", "--slurm"];
