//! What is measured. A command reads `$IN`, or `prepared` if its table's set-up makes that, and
//! writes `out`.

use crate::inputs::{Input, Kind};

pub struct Table {
    pub name: &'static str,
    /// Empty for all that are single files.
    inputs: &'static [&'static str],
    pub setup: &'static str,
    /// Runs before each measurement, off the clock.
    pub reset: &'static str,
    /// Within a group, each tool's figures are shown as multiples of the first's.
    pub groups: &'static [&'static [Tool]],
    /// Whether the first of a group only sets the time that the others add to.
    pub shows_added_time: bool,
}

pub struct Tool {
    pub name: &'static str,
    pub line: &'static str,
    /// Whether its output counts only if it verifies.
    pub may_lose: bool,
}

impl Table {
    pub fn covers(&self, input: &Input) -> bool {
        (self.inputs.is_empty() && matches!(input.kind, Kind::Program { .. }))
            || self.inputs.contains(&input.name)
    }

    pub fn tools(&self) -> impl Iterator<Item = &'static Tool> {
        self.groups.iter().copied().flatten()
    }
}

pub const fn tool(name: &'static str, line: &'static str) -> Tool {
    Tool { name, line, may_lose: false }
}

const fn table(name: &'static str, groups: &'static [&'static [Tool]]) -> Table {
    Table { name, inputs: &[], setup: "", reset: "", groups, shows_added_time: false }
}

/// Replays the link that the input's recipe saved. mold's work would go uncounted if it forked.
macro_rules! link {
    ($command:literal) => {
        concat!(
            r#"out=$PWD/out shims=$PWD/shims; cd "$IN.link"; "#,
            $command,
            r#" -o "$out"; [ -s "$out" ]"#
        )
    };
}

pub const SHRINK: Tool = tool("dwindle shrink", r#"dwindle shrink "$IN" -o out"#);
pub const PIPELINE: Tool = tool(
    "dwz + objcopy",
    r#"dwz $DWZ_FLAGS "$IN" -o between; objcopy --compress-debug-sections=zlib between out"#,
);
pub const OBJCOPY: Tool = tool("objcopy", r#"objcopy --compress-debug-sections=zlib "$IN" out"#);
const DEDUP: Tool = tool("dwindle dedup", r#"dwindle dedup --no-verify "$IN" -o out"#);
const COMPRESS: Tool = tool("dwindle compress", r#"dwindle compress "$IN" -o out"#);
const ELFCOMPRESS: Tool = tool("eu-elfcompress", r#"eu-elfcompress -t zlib "$IN" -o out"#);

/// Fails unless the server prints the same backtrace after `--keep lines`.
const SAME_PANIC: &str = r#"
    trace() {
        rm -f address; RUST_BACKTRACE=1 "$1" > address 2> printed &
        for _ in $(seq 100); do [ -s address ] || sleep 0.1; done
        curl -s --noproxy '*' "http://$(cat address)/notes/0" || true
        kill $!; grep '^ ' printed
    }
    dwindle shrink -q "$IN" -o prepared --split between --keep lines; rm -r between
    trace "$IN" > expected; grep -q main.rs expected; trace ./prepared | diff expected - >&2"#;

pub const TABLES: &[Table] = &[
    table("shrink", &[&[SHRINK, PIPELINE, OBJCOPY]]),
    table("dedup", &[&[DEDUP, tool("dwz", r#"dwz $DWZ_FLAGS "$IN" -o out"#)]]),
    Table {
        inputs: &["python", "osdomap", "clang", "rust-debug", "rust-release"],
        ..table(
            "dwarfutil",
            &[&[
                DEDUP,
                Tool { may_lose: true, ..tool("llvm-dwarfutil", r#"llvm-dwarfutil "$IN" out"#) },
            ]],
        )
    },
    Table {
        inputs: &["ceph", "many"],
        // dwz makes a common file only in place.
        reset: r#"cp -rL "$IN" out; sync out/*"#,
        ..table(
            "common",
            &[&[
                tool("dwindle dedup -m", "dwindle dedup --no-verify out -m out/common"),
                tool("dwindle dedup -m, verified", "dwindle dedup out -m out/common"),
                tool("dwz -m", "dwz $DWZ_FLAGS -m out/common out/* || [ -e out/common ]"),
            ]],
        )
    },
    Table {
        inputs: &["rust-server"],
        setup: SAME_PANIC,
        ..table(
            "lines",
            &[&[
                tool("--keep lines", r#"dwindle shrink "$IN" -o out --split between --keep lines"#),
                tool(
                    "line-tables-only + objcopy",
                    r#"objcopy --compress-debug-sections=zlib "$IN.lines" out"#,
                ),
            ]],
        )
    },
    table(
        "compress",
        &[&[
            COMPRESS,
            OBJCOPY,
            tool("llvm-objcopy", r#"llvm-objcopy --compress-debug-sections=zlib "$IN" out"#),
        ]],
    ),
    Table {
        inputs: &["many"],
        ..table(
            "folder",
            &[
                &[
                    tool("dwindle compress", COMPRESS.line),
                    tool(
                        "objcopy on all cores",
                        r#"mkdir out; ls "$IN" | xargs -P "$(nproc)" -I % \
                               objcopy --compress-debug-sections=zlib "$IN/%" out/%"#,
                    ),
                ],
                &[
                    SHRINK,
                    tool(
                        "dwz + objcopy on all cores",
                        r#"cp -rL "$IN" out; dwz -j "$(nproc)" $DWZ_FLAGS out/* || true
                           ls out/* | xargs -P "$(nproc)" -n 1 objcopy --compress-debug-sections=zlib"#,
                    ),
                ],
            ],
        )
    },
    Table {
        inputs: &["python", "osdomap"],
        ..table(
            "levels",
            &[&[
                ELFCOMPRESS,
                tool("--level fast", r#"dwindle compress --level fast "$IN" -o out"#),
                tool("--level default", COMPRESS.line),
                tool("--level best", r#"dwindle compress --level best "$IN" -o out"#),
                tool("--format zstd", r#"dwindle compress --format zstd "$IN" -o out"#),
            ]],
        )
    },
    Table {
        setup: r#"dwindle compress "$IN" -o prepared"#,
        ..table(
            "decompress",
            &[&[
                tool("dwindle decompress", "dwindle decompress prepared -o out"),
                tool("objcopy", "objcopy --decompress-debug-sections prepared out"),
            ]],
        )
    },
    Table {
        inputs: &["osdomap"],
        setup: r#"for copy in $(seq 9); do cat "$IN"; done > between
                  objcopy --add-section .debug_copies=between "$IN" prepared"#,
        ..table(
            "memory",
            &[
                &[COMPRESS, OBJCOPY],
                &[
                    tool(
                        "dwindle compress, ten times the input",
                        "dwindle compress prepared -o out",
                    ),
                    tool(
                        "objcopy, ten times the input",
                        "objcopy --compress-debug-sections=zlib prepared out",
                    ),
                ],
            ],
        )
    },
    Table {
        inputs: &["osdomap"],
        ..table(
            "scaling",
            &[
                &[
                    tool("dwindle compress -j2", r#"dwindle compress -j2 "$IN" -o out"#),
                    tool("dwindle compress -j1", r#"dwindle compress -j1 "$IN" -o out"#),
                ],
                &[
                    tool("pigz -p2", r#"pigz -p2 < "$IN" > out"#),
                    tool("pigz -p1", r#"pigz -p1 < "$IN" > out"#),
                ],
                &[
                    tool("dwindle shrink -j2", r#"dwindle shrink -j2 "$IN" -o out"#),
                    tool("dwindle shrink -j1", r#"dwindle shrink -j1 "$IN" -o out"#),
                ],
            ],
        )
    },
    Table {
        inputs: &["rust-debug"],
        // lld's own record asks it to compress at a higher level than it does by default.
        // mold would apply its `--chroot` to the output too.
        setup: r#"sed -i '/^-O/d; /^--chroot/d' "$IN.link/response.txt""#,
        shows_added_time: true,
        ..table(
            "link",
            &[
                &[
                    tool("lld, no compression", link!("ld.lld @response.txt")),
                    tool("ld.dwindle over lld", link!(r#""$shims/ld.lld" @response.txt"#)),
                    tool("lld", link!("ld.lld @response.txt --compress-debug-sections=zlib")),
                ],
                &[
                    tool("mold, no compression", link!("ld.mold @response.txt --no-fork")),
                    tool(
                        "ld.dwindle over mold",
                        link!(r#""$shims/ld.mold" @response.txt --no-fork"#),
                    ),
                    tool(
                        "mold",
                        link!("ld.mold @response.txt --no-fork --compress-debug-sections=zlib"),
                    ),
                ],
            ],
        )
    },
    Table {
        setup: r#"dwindle dedup "$IN" -o prepared"#,
        ..table(
            "readers",
            &[
                &[
                    tool("gdb, original", r#"gdb -nx -batch -x for-gdb "$IN""#),
                    tool("gdb, after dedup", "gdb -nx -batch -x for-gdb prepared"),
                ],
                &[
                    tool("lldb, original", r#"lldb -x -b -s for-lldb "$IN""#),
                    tool("lldb, after dedup", "lldb -x -b -s for-lldb prepared"),
                ],
                &[
                    tool("llvm-symbolizer, original", r#"llvm-symbolizer -e "$IN" < addresses"#),
                    tool("llvm-symbolizer, after dedup", "llvm-symbolizer -e prepared < addresses"),
                ],
                &[
                    tool(
                        "eu-addr2line, original",
                        r#"eu-addr2line -fi -e "$IN" $(head -n 20 addresses) || [ $? = 1 ]"#,
                    ),
                    tool(
                        "eu-addr2line, after dedup",
                        "eu-addr2line -fi -e prepared $(head -n 20 addresses) || [ $? = 1 ]",
                    ),
                ],
            ],
        )
    },
];
