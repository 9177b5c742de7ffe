//! Cores of every shape, and stacks that are broken.

use std::assert_matches;

use dwindle_testkit::require;

use crate::{bt, built, crash, functions, kernel_writes_cores_here, list, text, value};

#[test]
fn crashed_thread_comes_first_and_equal_stacks_are_grouped() {
    require!("gcc", "gdb");
    let scratch = built("gcc -g -pthread crash.c");
    crash(&scratch, "");
    let page = scratch.run("dwindle bt core");
    for part in [
        "\"program\" got SIGSEGV at address 0x10\n",
        "inlined store (amount=11) at ",
        "<signal handler called>",
        "\n2 threads: ",
    ] {
        assert!(page.contains(part), "no {part} in {page}");
    }
    assert!(!page.contains('\x1b') && !page.contains("berth"), "{page}");
    assert!(
        scratch.run("NO_COLOR= script -qc 'dwindle bt core' /dev/null").contains("\x1b[33mmoor")
    );
    assert_eq!(list(&bt(&scratch, "core --each-thread")["stacks"]).len(), 3);
    let discreet = scratch.run("dwindle bt core --no-values; dwindle bt core --no-values --json");
    assert!(page.contains("Marie") && !discreet.contains("Marie") && discreet.contains("moor ()"));
}

#[test]
fn compressed_and_piped_cores_read_like_plain_ones() {
    require!("gcc", "gdb", "zstd", "pzstd", "xz", "lz4");
    let scratch = built("gcc -g wreck.c");
    crash(&scratch, "3");
    let plain = scratch.run("zstd -q core; xz -0k core; lz4 -q core core.lz4; dwindle bt core");
    assert!(plain.contains("dive (depth=3)"), "{plain}");
    for line in [
        "dwindle bt core.zst",
        "dwindle bt core.xz",
        "dwindle bt core.lz4",
        "dwindle bt - <core",
        "cat core | dwindle bt -",
        "cat core.zst | dwindle bt -",
        "pzstd -qc core | dwindle bt -",
    ] {
        assert_eq!(scratch.run(line), plain, "{line}");
    }
    for file in ["core.zst", "core.xz", "core.lz4"] {
        let outcome = scratch.try_run(&format!("head -c 200 {file} | dwindle bt -"));
        assert!(outcome.stderr.contains("truncated"), "{file}: {outcome:?}");
    }
}

#[test]
fn piped_core_needs_no_disk_and_no_room_for_its_heap() {
    require!("gcc", "gdb");
    let scratch = built("gcc -g wreck.c");
    crash(&scratch, "hoard");
    assert!(value(&bt(&scratch, "core"), "hoard", "last").ends_with(" \"x\""));
    let outcome = scratch.try_run("cat core | TMPDIR=/nowhere dwindle bt -");
    assert!(outcome.stdout.contains("<no memory at ") && outcome.stdout.contains(" main (count=2"));
    assert!(outcome.stderr.contains("bytes outside the stacks were passed over"), "{outcome:?}");
}

#[test]
fn program_without_a_section_table_unwinds_by_its_tables() {
    require!("gcc", "gdb", "llvm-objcopy");
    let scratch = built("gcc -g -fomit-frame-pointer -Wl,--build-id=0xabcdef wreck.c");
    scratch.run(
        "install -D program debug/.build-id/ab/cdef.debug; llvm-objcopy --strip-sections program",
    );
    crash(&scratch, "1");
    let stack = &bt(&scratch, "core --debug-dir debug")["stacks"][0];
    assert_eq!(functions(stack), ["dive", "dive", "main"]);
    scratch.run("rm program");
    assert_eq!(functions(&bt(&scratch, "core --debug-dir debug")["stacks"][0])[0], "dive");
}

#[test]
fn broken_stacks_end_with_a_note_and_odd_ones_reach_main() {
    require!("gcc", "gdb");
    let scratch = built("gcc -g wreck.c");
    for (how, note) in [("smash", "0x414141414141 is in no code"), ("knot", "repeat without end")] {
        crash(&scratch, how);
        let stack = &bt(&scratch, "core")["stacks"][0];
        assert!(functions(stack)[0] == how && text(&stack["end"]).contains(note), "{stack:#}");
    }
    crash(&scratch, "null");
    assert_eq!(functions(&bt(&scratch, "core")["stacks"][0]), ["??", "main"]);
    crash(&scratch, "vdso");
    let stack = &bt(&scratch, "core")["stacks"][0];
    assert_eq!(stack["frames"][0]["module"]["path"], "[vdso]");
    assert!(list(&stack["frames"]).iter().all(|frame| frame["inferred"] == false), "{stack:#}");
    assert_eq!(functions(stack).last(), Some(&"main"));
    crash(&scratch, "100000");
    assert!(scratch.run("dwindle bt core | tail -n 1").starts_with("#100001 "));
}

#[test]
fn code_without_eh_frame_unwinds_by_debug_frame_or_frame_pointers() {
    require!("gcc", "gdb");
    for (flags, is_inferred) in [("-g -fomit-frame-pointer", false), ("", true)] {
        let scratch = built(&format!("gcc {flags} -fno-asynchronous-unwind-tables wreck.c"));
        crash(&scratch, "1");
        let stack = &bt(&scratch, "core")["stacks"][0];
        assert_eq!(functions(stack), ["dive", "dive", "main"]);
        assert_eq!(stack["frames"][1]["inferred"], is_inferred);
    }
}

#[test]
fn another_build_is_named_and_not_trusted() {
    require!("gcc", "gdb");
    let scratch = built("gcc -g -Wl,--build-id=0x0123456789abcdef wreck.c");
    crash(&scratch, "1");
    scratch.run("mv program moved; gcc -g -Wl,--build-id=0xfedcba9876543210 wreck.c -o program");
    let outcome = scratch.try_run("dwindle bt core");
    assert!(outcome.stderr.contains("program: it does not match"), "{outcome:?}");
    assert!(!outcome.stdout.contains("dive"), "{outcome:?}");
    assert!(outcome.stdout.contains("(build ID 0123456789abcdef)"), "{outcome:?}");
    let offset = &bt(&scratch, "core")["stacks"][0]["frames"][0]["module"]["offset"];
    assert!(scratch.run(&format!("dwindle symbolize -e moved {offset}")).contains("dive"));
    assert_eq!(functions(&bt(&scratch, "core -e moved")["stacks"][0]), ["dive", "dive", "main"]);
}

#[test]
fn program_without_a_build_id_is_not_trusted_once_it_has_changed() {
    require!("gcc", "gdb");
    let build = "gcc -g -Wl,--build-id=none wreck.c";
    let scratch = built(build);
    crash(&scratch, "1");
    assert_eq!(functions(&bt(&scratch, "core")["stacks"][0])[0], "dive");
    scratch.run(&format!("{build} -Ddive=a_name_that_is_a_good_deal_longer -o program"));
    let outcome = scratch.try_run("dwindle bt core");
    assert!(outcome.stderr.contains("changed since it ran"), "{outcome:?}");
    assert!(!outcome.stdout.contains("longer"), "{outcome:?}");
}

#[test]
fn damaged_cores_give_what_they_hold_or_an_error() {
    require!("gcc", "gdb");
    let scratch = built("gcc -g wreck.c");
    crash(&scratch, "1");
    let core = scratch.read("core");
    // gdb writes the registers last, so nothing is left of a core of its that is cut short.
    if kernel_writes_cores_here() {
        scratch.write("cut", &core[..core.len() / 2]);
        let report = bt(&scratch, "cut");
        assert_eq!(functions(&report["stacks"][0]), ["dive"]);
        assert!(text(&report["notes"][0]).contains("truncated"), "{report:#}");
        assert!(text(&report["stacks"][0]["end"]).contains("missing"), "{report:#}");
        assert!(value(&report, "dive", "depth").starts_with("<no memory at "));
    }
    let outcome = scratch.try_run("dwindle bt program");
    assert_eq!((outcome.code, &*outcome.stderr), (Some(2), "dwindle: program: not a core file\n"));

    // Every word of the headers and the first notes is ruined once, some at a time.
    for round in 0..100 {
        let mut damaged = core.clone();
        for word in damaged[24..4024].chunks_mut(8).skip(round).step_by(100) {
            word.fill(0xff);
        }
        scratch.write("damaged", damaged);
        let outcome = scratch.try_run("dwindle bt damaged --full");
        assert_matches!(outcome.code, Some(0 | 2), "round {round}: {outcome:?}");
    }
}

#[test]
fn aarch64_core_unwinds_through_a_signal_handler() {
    require!("clang", "ld.lld", "qemu-aarch64");
    let target = "--target=aarch64-linux-gnu -mbranch-protection=standard -fuse-ld=lld";
    let scratch = built(&format!("clang {target} -g -O1 -static -nostdlib -e main aarch64.c"));
    // With this filter, the kernel's core of qemu itself is small.
    scratch
        .try_run("ulimit -c unlimited; echo 0 >/proc/self/coredump_filter; qemu-aarch64 program");
    let report = bt(&scratch, "qemu_program_*.core -e program");
    assert_eq!(functions(&report["stacks"][0]), ["handler", "??", "leaf", "middle", "main"]);
    assert_eq!(report["stacks"][0]["frames"][1]["kind"], "signal");
    assert_eq!(value(&report, "handler", "number"), "11");
    assert_eq!(value(&report, "middle", "kept"), "7");
}
