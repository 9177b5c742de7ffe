//! Real callers of the drop-ins: perf and AddressSanitizer.

use dwindle_testkit::{require, skip};

use crate::Folder;

/// After `dwz -m`, so that only a symbolizer which follows the link can name what was inlined.
#[test]
fn perf_report_shows_source_lines_and_inlined_functions() {
    require!("g++", "perf", "dwz", "llvm-nm");
    let folder = Folder::new();
    folder.run("sed -i 's/rounds = 2/rounds = 20000000/; s/buffer.round./buffer[0]/' main.cc");
    folder.build("g++ -g -O2 -fno-omit-frame-pointer");
    folder.run("cp program twin; dwz -m $PWD/common program twin");
    let record = "HOME=$PWD perf record -o perf.data -N --call-graph dwarf,512 -e cpu-clock:u -F 2000 -- sh -c './program || true'";
    if folder.try_run(record).code != Some(0) {
        return skip("perf may not sample here");
    }
    // This stands before the shim, to show that perf used it.
    folder.write("watched/addr2line", "#!/bin/sh\ntouch used\nexec shims/addr2line \"$@\"\n");
    folder.run("chmod +x watched/addr2line");
    let report = |flags: &str| {
        folder.run(&format!(
            "HOME=$PWD PATH=$PWD/watched:$PATH timeout 120 perf report -i perf.data --stdio -d program {flags}"
        ))
    };
    let lines = report("--no-children -g none --sort srcline");
    assert!(lines.contains("shapes.cc:1") || lines.contains("shapes.h:"), "{lines}");
    let chains = report("--inline");
    assert!(chains.contains("geometry::Box<long>::scaled (inlined)"), "{chains}");
    assert!(folder.path("used").exists());
}

#[test]
fn address_sanitizer_reports_through_the_drop_in() {
    require!("clang++", "llvm-symbolizer");
    let folder = Folder::new();
    folder.run("sed -i 's/totals.index & 7./totals[index + 6]/' shapes.cc");
    folder.build("clang++ -w -g -O1 -fsanitize=address");
    let sources = folder.run("pwd -P");
    let sources = sources.trim_end();
    let report = |symbolizer: &str| {
        let outcome = folder.try_run(&format!("ASAN_SYMBOLIZER_PATH={symbolizer} ./program"));
        assert!(!outcome.stderr.contains("dwindle: "), "{outcome:?}");
        let frames =
            outcome.stderr.lines().filter(|line| line.contains(sources) && line.contains(" in "));
        frames
            .map(|frame| {
                frame.split_once(" in ").unwrap().1.split(" (0x").next().unwrap().to_owned()
            })
            .collect::<Vec<_>>()
    };
    let theirs = report("$(command -v llvm-symbolizer)");
    assert!(
        theirs.iter().any(|frame| frame.starts_with("geometry::measure(long, long) /")),
        "{theirs:?}"
    );
    assert_eq!(report("$PWD/shims/llvm-symbolizer"), theirs);
    folder.run("objcopy --only-keep-debug program debug; strip program; objcopy --add-gnu-debuglink=debug program");
    folder.run("dwindle shrink debug");
    assert_eq!(report("$PWD/shims/llvm-symbolizer"), theirs);
}
