//! What the sweep runs. A line works on the files in `out/`, a fresh copy of those in `in/`.

pub struct Size {
    pub name: &'static str,
    /// Shell lines that fill `in/`, and write `objects.a` and `source.cc`, in an empty folder.
    pub recipe: &'static str,
    /// How many threads a process has, and how many profiles are merged.
    pub count: u32,
}

pub struct Job {
    pub name: &'static str,
    pub takes_many_files: bool,
    /// Runs once, off the clock. If it replaces `given`, that is what `out/` is copied from.
    pub setup: &'static str,
    pub ours: &'static str,
    /// Names and lines. The fastest counts.
    pub peers: &'static [(&'static str, &'static str)],
}

/// Shell functions. A peer that takes one file at a time runs on all cores.
pub const STEPS: &str = r#"
    each() { if [ $SIZE = crowd ]; then ls out/* | xargs -P $CORES -n 1 "$@"; else "$@" out/*; fi; }
    samples=/usr/src/googletest/googletest
"#;

pub const CROWD: &str = "crowd";

pub const SIZES: [Size; 4] = [
    Size {
        name: "tiny",
        recipe: r#"gcc -g -O2 -fPIC -c "$REPOSITORY"/crates/dwindle/tests/programs/c/*.c
            gcc *.o -o in/program; ar rc objects.a *.o; cp $samples/samples/sample1.cc source.cc"#,
        count: 1,
    },
    Size {
        name: "usual",
        recipe: "unpack libstdc++6-12-dbg; cp usr/lib/*/debug/libstdc++.so.6.0.30 in
            cp usr/lib/*/debug/libstdc++.a objects.a; cp $samples/src/gtest-port.cc source.cc",
        count: 30,
    },
    Size {
        name: "tenfold",
        recipe:
            "unpack libpetsc-real3.18-dbg; cp usr/lib/petscdir/*/*/lib/libpetsc_real.so.*.*.* in
            for _ in $(seq 10); do llvm-ar qL objects.a ../usual/objects.a; done
            cp $samples/src/gtest-all.cc source.cc",
        count: 300,
    },
    Size {
        name: CROWD,
        recipe: r#"for level in 0 1 2 3 s; do
                gcc -g -O$level "$REPOSITORY"/crates/dwindle/tests/programs/c/*.c -o c$level
                g++ -g -O$level "$REPOSITORY"/crates/dwindle/tests/bt/sources/crash.cc -o cpp$level
            done
            for copy in $(seq 300); do for file in c? cpp?; do cp $file in/$file.$copy; done; done"#,
        count: 3000,
    },
];

const OBJCOPY: &str = "each objcopy --compress-debug-sections=zlib";
const DWZ: (&str, &str) = ("dwz", "dwz -j $CORES -l none -L none out/*");
const SHRUNK: &str = "dwindle shrink -q in -o shrunk; ln -sfn shrunk given";
const STARTUP: &str = "for part in begin end; do cp $(gcc -print-file-name=crt${part}S.o) .; done";
const CRASH: &str = r#"gcc -g -O2 -pthread "$REPOSITORY/xtask/src/bt/stress.c" -o stress
    ./stress threads $COUNT > /dev/null & sleep 1; gcore -o core $! > /dev/null 2>&1; mv core.$! core; kill $!"#;
const TRAIN: &str = r#"
    rm -rf raw; dwindle setup -q clang++; flags="-I$samples -I$samples/include -I$samples/samples"
    test -e ../rest.a || { clang++ $flags -c $samples/src/gtest-all.cc; ar rc ../rest.a gtest-all.o; }
    train() { "$@" -O2 $flags source.cc $samples/src/gtest_main.cc ../rest.a -z muldefs; ./a.out > /dev/null; }
    train dwindle cc --profile-generate=raw clang++; dwindle pgo merge -q raw -o ours.profdata
    train clang++ -fprofile-generate=raw/stock; llvm-profdata merge raw/stock -o stock.profdata"#;

macro_rules! compile {
    ($command:literal) => {
        concat!($command, " -I$samples -I$samples/include -I$samples/samples -c source.cc -o out/o")
    };
}

macro_rules! link {
    ($command:literal) => {
        concat!(
            $command,
            " -shared -z muldefs crtbeginS.o --whole-archive objects.a crtendS.o",
            " --compress-debug-sections=zlib -o out/so"
        )
    };
}

const fn job(
    name: &'static str,
    ours: &'static str,
    peers: &'static [(&'static str, &'static str)],
) -> Job {
    Job { name, takes_many_files: false, setup: "", ours, peers }
}

const fn on_files(job: Job) -> Job {
    Job { takes_many_files: true, ..job }
}

pub const JOBS: &[Job] = &[
    on_files(job(
        "shrink",
        "dwindle shrink out",
        &[(
            "dwz + objcopy",
            "dwz -j $CORES -l none -L none out/*; each objcopy --compress-debug-sections=zlib",
        )],
    )),
    job(
        "shrink --split",
        "dwindle shrink out/* --split out/debug",
        &[(
            "dwz + objcopy",
            "set -- out/*; dwz -l none -L none $1
             objcopy --only-keep-debug --compress-debug-sections=zlib $1 out/debug
             objcopy --strip-all --add-gnu-debuglink=out/debug $1",
        )],
    ),
    on_files(job("dedup", "dwindle dedup out", &[DWZ])),
    on_files(job("dwz", "$SHIMS/dwz out/*", &[DWZ])),
    on_files(job(
        "dwz -m",
        "$SHIMS/dwz -m out/common out/*",
        &[("dwz -m", "dwz -j $CORES -l none -L none -m out/common out/*")],
    )),
    on_files(job("compress", "dwindle compress out", &[("objcopy", OBJCOPY)])),
    Job {
        setup: SHRUNK,
        ..on_files(job(
            "decompress",
            "dwindle decompress out",
            &[
                ("objcopy", "each objcopy --decompress-debug-sections"),
                ("eu-elfcompress", "eu-elfcompress -t none out/*"),
            ],
        ))
    },
    Job {
        setup: SHRUNK,
        ..job(
            "verify",
            "dwindle verify in/* out/*",
            &[("llvm-dwarfdump --statistics", "llvm-dwarfdump --statistics in/* out/*")],
        )
    },
    job(
        "sizes",
        "dwindle sizes out/*",
        &[("llvm-dwarfdump --statistics", "llvm-dwarfdump --statistics out/*")],
    ),
    job(
        "symbolize",
        "dwindle symbolize -e out/* < addresses",
        &[
            ("addr2line", "addr2line -afiC -e out/* < addresses"),
            ("llvm-symbolizer", "llvm-symbolizer -e out/* < addresses"),
        ],
    ),
    job(
        "addr2line",
        "$SHIMS/addr2line -afiC -e out/* $(head -n 1 addresses)",
        &[
            ("addr2line", "addr2line -afiC -e out/* $(head -n 1 addresses)"),
            ("eu-addr2line", "eu-addr2line -afiC -e out/* $(head -n 1 addresses) || [ $? = 1 ]"),
        ],
    ),
    on_files(job(
        "llvm-symbolizer",
        "$SHIMS/llvm-symbolizer < requests",
        &[("llvm-symbolizer", "llvm-symbolizer < requests")],
    )),
    Job {
        setup: CRASH,
        ..job("bt", "dwindle bt core", &[("eu-stack", "eu-stack -i -s -e stress --core core")])
    },
    Job { setup: STARTUP, ..job("ld.dwindle", link!("$SHIMS/ld.dwindle"), &[("ld", link!("ld"))]) },
    Job { setup: STARTUP, ..job("ld.lld", link!("$SHIMS/ld.lld"), &[("ld.lld", link!("ld.lld"))]) },
    Job {
        setup: "dwindle setup -q clang++",
        ..job(
            "cc --inline",
            compile!("dwindle cc --inline size clang++ -Oz"),
            &[("clang", compile!("clang++ -Oz"))],
        )
    },
    Job {
        setup: TRAIN,
        ..job(
            "cc --profile-use",
            compile!("dwindle cc --profile-use ours.profdata clang++ -O2"),
            &[("clang", compile!("clang++ -O2 -fprofile-use=stock.profdata"))],
        )
    },
    Job {
        setup: r#"dwindle setup -q clang++; rm -rf raw profiles; mkdir profiles
            dwindle cc --profile-generate=raw clang++ -O2 "$REPOSITORY"/crates/dwindle/tests/programs/cpp/*.cc
            ./a.out > /dev/null
            for copy in $(seq $COUNT); do cp raw/*.profraw profiles/$copy.profraw; done"#,
        ..on_files(job(
            "pgo merge",
            "dwindle pgo merge profiles -o out/merged",
            &[("llvm-profdata", "llvm-profdata merge profiles -o out/merged")],
        ))
    },
];
