//! The real programs that we measure on, and how to get each.

use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::shell::Shell;

pub struct Input {
    pub name: &'static str,
    /// The flags with which dwz does best on it.
    pub dwz_flags: &'static str,
    pub kind: Kind,
    /// Shell lines that write it to `$MADE`, uncompressed, starting in an empty folder.
    recipe: &'static str,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// A file, with a function in which a debugger stops, and the arguments that take it there if
    /// it can be run at all.
    Program { function: &'static str, arguments: Option<&'static str> },
    /// A folder of debug files.
    Package,
    /// A program that runs until it is killed, with a build that has only line tables beside it.
    Server,
}

const DWZ_FOR_C: &str = "-l none -L none";
const DWZ_FOR_CPP: &str = "--odr -l none -L none";

/// Shell functions for the recipes.
pub const RECIPE_STEPS: &str = r#"
    unpack() { apt-get download -q "$@" >&2; for deb in *.deb; do dpkg -x "$deb" .; done; }
    unpack_kernel() {
        unpack $(apt-cache search -n '^linux-image-[0-9].*-cloud-amd64-dbg$' |
            sort -V | tail -n 1 | cut -d ' ' -f 1)
    }
    plain() { objcopy --decompress-debug-sections "$1" "$MADE"; }
    all_debug_files() {
        mkdir "$MADE"
        for file in usr/lib/debug/.build-id/*/*.debug; do
            llvm-objcopy --decompress-debug-sections "$file" "$MADE/${file##*/}"
        done
    }
    debug_file_of() {
        path=$(readelf -n "$1" | sed -En 's|.*Build ID: (..)|\1/|p')
        plain "usr/lib/debug/.build-id/$path.debug"
    }
    build_dwindle() {
        cargo rustc -q --locked --manifest-path "$REPOSITORY/Cargo.toml" -p dwindle \
            --bin dwindle --target-dir . "$@"
    }
"#;

pub const INPUTS: &[Input] = &[
    Input {
        name: "python",
        dwz_flags: DWZ_FOR_C,
        kind: Kind::Program { function: "builtin_print", arguments: Some("-S -c 'print()'") },
        recipe: "unpack python3.11-dbg; plain usr/bin/python3.11d",
    },
    Input {
        name: "osdomap",
        dwz_flags: DWZ_FOR_CPP,
        kind: Kind::Program { function: "main", arguments: None },
        recipe: "unpack ceph-osd ceph-osd-dbg; debug_file_of usr/bin/ceph-osdomap-tool",
    },
    Input {
        name: "jvm",
        dwz_flags: DWZ_FOR_CPP,
        kind: Kind::Program { function: "JNI_CreateJavaVM", arguments: None },
        recipe: "unpack openjdk-17-jre-headless openjdk-17-dbg
                 debug_file_of usr/lib/jvm/java-17-*/lib/server/libjvm.so",
    },
    Input {
        name: "vmlinux",
        dwz_flags: DWZ_FOR_C,
        kind: Kind::Program { function: "start_kernel", arguments: None },
        recipe: "unpack_kernel; plain usr/lib/debug/boot/vmlinux-*",
    },
    Input {
        name: "ceph-osd",
        dwz_flags: DWZ_FOR_CPP,
        kind: Kind::Program { function: "main", arguments: None },
        recipe: "unpack ceph-osd-dbg; plain $(ls -S usr/lib/debug/.build-id/*/* | head -n 1)",
    },
    Input {
        name: "clang",
        dwz_flags: DWZ_FOR_CPP,
        kind: Kind::Program { function: "Factorial", arguments: Some("") },
        recipe: r#"unpack googletest; cd usr/src/googletest
            ls google*/src/*.cc googletest/samples/sample[1-8]*.cc |
                grep -v -e -all.cc -e gmock_main -e sample10 |
                xargs -n 1 -P "$(nproc)" clang++ -g -O2 -c \
                    -Igoogletest -Igoogletest/include -Igooglemock -Igooglemock/include
            clang++ *.o -o "$MADE""#,
    },
    Input {
        name: "rust-debug",
        dwz_flags: DWZ_FOR_C,
        kind: Kind::Program { function: "dwindle::process::start", arguments: Some("--version") },
        // lld also saves all that it read, for the benchmark of linking.
        recipe: r#"export RUSTFLAGS=-Copt-level=0 CARGO_PROFILE_DEV_DEBUG=2
            build_dwindle -- -Clink-arg=-fuse-ld=lld -Clink-arg="-Wl,--reproduce=$PWD/link.tar"
            rm -rf "$IN.link"; tar xf link.tar; mv link "$IN.link"; cp debug/dwindle "$MADE""#,
    },
    Input {
        name: "rust-release",
        dwz_flags: DWZ_FOR_C,
        kind: Kind::Program { function: "dwindle::process::start", arguments: Some("--version") },
        recipe: r#"export CARGO_PROFILE_RELEASE_DEBUG=2
            build_dwindle --release; cp release/dwindle "$MADE""#,
    },
    Input {
        name: "rust-dev",
        dwz_flags: DWZ_FOR_C,
        kind: Kind::Program { function: "dwindle::process::start", arguments: Some("--version") },
        // A little optimization inlines much, which brings the debug info to over 100 MB.
        recipe: r#"export CARGO_PROFILE_DEV_OPT_LEVEL=1 CARGO_PROFILE_DEV_DEBUG=2
            build_dwindle; cp debug/dwindle "$MADE""#,
    },
    Input {
        name: "rust-server",
        dwz_flags: DWZ_FOR_C,
        kind: Kind::Server,
        recipe: r#"build() {
                CARGO_PROFILE_RELEASE_DEBUG=$1 cargo build -q --locked --release --target-dir . \
                    --manifest-path "$REPOSITORY/xtask/server/Cargo.toml"
                cp release/server "$2"
            }
            build line-tables-only "$IN.lines"; build 2 "$MADE""#,
    },
    Input {
        name: "ceph",
        dwz_flags: DWZ_FOR_CPP,
        kind: Kind::Package,
        recipe: "unpack ceph-osd-dbg; all_debug_files",
    },
    Input {
        name: "many",
        dwz_flags: DWZ_FOR_C,
        kind: Kind::Package,
        recipe: "unpack libc6-dbg; all_debug_files",
    },
];

impl Input {
    pub fn path(&self, shell: &Shell) -> PathBuf {
        shell.path("inputs").join(self.name)
    }

    /// Makes the input unless it is there already. Returns a shell in which it is `$IN`.
    pub fn prepare(&self, shell: &Shell) -> Result<Shell> {
        let shell = shell.with("IN", self.path(shell));
        if !self.path(&shell).exists() {
            eprintln!("making {}", self.name);
            let line = format!(
                "{RECIPE_STEPS} rm -rf making made; mkdir -p making inputs; (cd making; {})
                 mv made \"$IN\"; rm -r making",
                self.recipe
            );
            let made = shell.with("MADE", shell.path("made")).run(&line);
            made.with_context(|| format!("cannot make {}", self.name))?;
        }
        Ok(shell)
    }
}
