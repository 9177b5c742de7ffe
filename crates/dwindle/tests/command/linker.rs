//! `ld.dwindle` and `dwindle shims`.

use dwindle_elf::ElfFile;
use dwindle_testkit::{Scratch, require};
use object::CompressionFormat;

use crate::inspect::Inspect;
use crate::scratch;

/// The sample's objects, and the shims in `shims/`.
fn with_objects() -> Scratch {
    let scratch = scratch();
    scratch.write_sample(100);
    scratch.run("gcc -g -c *.c; dwindle shims shims");
    scratch
}

/// A linker that runs these shell lines, as `./fake`.
fn with_fake_linker(lines: &str) -> Scratch {
    let scratch = scratch();
    scratch.write("fake", format!("#!/bin/sh\n{lines}\n"));
    scratch.run("chmod +x fake; dwindle shims shims");
    scratch
}

#[test]
fn each_real_linker_makes_its_usual_program_and_we_compress_it() {
    require!("gcc", "clang", "ld.gold", "ld.lld", "ld.mold");
    let scratch = with_objects();
    for linker in ["bfd", "gold", "lld", "mold"] {
        let drivers = [
            ("gcc", format!("gcc -Bshims -fuse-ld={linker}")),
            ("clang", format!("clang -Bshims -fuse-ld={linker}")),
            ("clang", format!("DWINDLE_LINKER={linker} clang --ld-path=shims/ld.dwindle")),
        ];
        for (compiler, driver) in drivers {
            scratch.run(&format!(
                "{compiler} -fuse-ld={linker} *.o -o plain; {driver} -gz *.o -o packed; ./packed
                 dwindle compress --level fast plain -o expected"
            ));
            let dump = |file| scratch.run(&format!("readelf -x .debug_info -p .comment {file}"));
            assert_eq!(scratch.compression("packed"), CompressionFormat::Zlib);
            assert!(dump("packed") == dump("expected"), "{driver}");
            scratch.run("dwindle verify plain packed");
        }
    }
}

#[test]
fn clang_gets_the_lld_of_its_own_version() {
    require!("gcc", "clang-19", "ld.lld-19");
    let scratch = with_objects();
    let notes = scratch.run("clang-19 -Bshims -fuse-ld=lld *.o; readelf -p .comment a.out");
    assert!(notes.contains("LLD 19."), "{notes}");
}

#[test]
fn cross_compiler_gets_its_own_linker() {
    require!("gcc", "clang", "powerpc-linux-gnu-gcc");
    let scratch = scratch();
    scratch.write_sample(100);
    scratch.run("dwindle shims shims");
    for driver in [
        "powerpc-linux-gnu-gcc -Bshims",
        "clang --target=powerpc-linux-gnu -Bshims",
        "clang --target=powerpc-linux-gnu -Bshims -fuse-ld=bfd",
        "clang --target=powerpc-linux-gnu --ld-path=shims/ld.dwindle",
    ] {
        scratch.run(&format!("rm -f out; {driver} -g -fPIC -shared -nostdlib unit_0.c -o out"));
        assert_eq!(scratch.compression("out"), CompressionFormat::Zlib, "{driver}");
    }
}

#[test]
fn shards_of_lld_and_mold_are_read_one_by_one() {
    require!("gcc", "ld.lld", "ld.mold");
    let scratch = scratch();
    scratch
        .write("big.s", ".globl _start\n_start: .section .debug_loclists\n.incbin \"numbers\"\n");
    scratch.run("seq 600000 > numbers; gcc -c big.s");
    let expected = scratch.read("numbers");
    for linker in ["ld.lld", "ld.mold"] {
        scratch.run(&format!("{linker} --compress-debug-sections=zlib big.o -o packed"));
        let file = ElfFile::open(scratch.path("packed")).unwrap();
        let bytes = file.lazy_bytes(file.section(".debug_loclists").unwrap()).unwrap().unwrap();
        let across_shards = (3 << 20) - 50..(3 << 20) + 50;
        assert_eq!(bytes.get(across_shards.clone()).unwrap(), &expected[across_shards]);
        assert!(!bytes.has_new_checkpoints(), "{linker}'s stream was read from its start");
        scratch.run(
            "dwindle decompress packed; objcopy --dump-section .debug_loclists=back packed
             cmp back numbers",
        );
    }
}

#[test]
fn flags_choose_the_format_and_the_job() {
    require!("gcc");
    let scratch = with_objects();
    let cases = [
        ("", CompressionFormat::Zlib),
        ("-Wl,--compress-debug-sections=zstd", CompressionFormat::Zstandard),
        ("-Wl,--compress-debug-sections=none", CompressionFormat::None),
        ("-r", CompressionFormat::None),
        ("-r -gz", CompressionFormat::Zlib),
    ];
    for (flags, expected) in cases {
        scratch.run(&format!("gcc -Bshims {flags} *.o"));
        assert_eq!(scratch.compression("a.out"), expected, "{flags}");
    }
    scratch.run("gcc -Bshims *.o -o compressed; gcc -Bshims -Wl,--dwindle-shrink *.o -o shrunk");
    scratch.run("./shrunk; dwindle verify compressed shrunk");
    assert!(scratch.size("shrunk") < scratch.size("compressed"));
    scratch.expect_failure("gcc -Bshims -Wl,--dwindle-levle=best *.o", &["--dwindle-level=LEVEL"]);
}

#[test]
fn options_are_found_in_nested_response_files() {
    require!("gcc", "ld.lld");
    let scratch = with_objects();
    scratch.write("outer", "-e main @inner\nunit_0.o unit_1.o 'unit_2.o'");
    scratch.write("inner", "--compress-debug-sections\nzstd -o \"it's out\" main.o");
    for linker in ["ld.bfd", "ld.lld"] {
        scratch.run(&format!(
            "mkdir temporary; TMPDIR=temporary shims/ld.dwindle --dwindle-linker={linker} @outer
             rmdir temporary; mv it*out out"
        ));
        assert_eq!(scratch.compression("out"), CompressionFormat::Zstandard);
    }
    scratch.write("loop", "@loop");
    assert!(scratch.try_run("shims/ld.dwindle @loop").stderr.contains("name each other"));
}

#[test]
fn other_arguments_and_the_exit_status_pass_through() {
    let scratch = with_fake_linker("printf '<%s>' \"$@\"; exit 7");
    scratch.write("words", "-o out");
    let line =
        "DWINDLE_LINKER=./fake shims/ld.dwindle 'a b' '' --compress-debug-sections=zlib @words";
    let outcome = scratch.try_run(line);
    assert_eq!((outcome.code, &*outcome.stdout), (Some(7), "<a b><><@words>"));
}

#[test]
fn signal_that_ends_the_linker_ends_us() {
    let scratch = with_fake_linker("kill -TERM $$");
    assert_eq!(scratch.try_run("exec shims/ld.dwindle --dwindle-linker=./fake").code, None);
}

#[test]
fn we_never_take_ourselves_for_the_real_linker() {
    require!("ld");
    let scratch = with_fake_linker("exec shims/ld.dwindle");
    assert_eq!(scratch.run("PATH=$PWD/shims:$PATH ld --version"), scratch.run("ld --version"));
    let outcome = scratch.try_run("DWINDLE_LINKER=./fake shims/ld.dwindle");
    assert!(outcome.stderr.contains("leads back to dwindle"), "{outcome:?}");
    let outcome = scratch.try_run("DWINDLE_LINKER=absent shims/ld.dwindle");
    assert!(outcome.stderr.contains("cannot find the linker absent"), "{outcome:?}");
}

#[test]
fn only_an_elf_file_that_this_link_made_is_touched() {
    require!("gcc");
    let scratch = with_objects();
    scratch.run("gcc *.o; cp a.out before; shims/ld.dwindle --version; cmp a.out before");
    scratch.run("shims/ld.dwindle -e main --oformat binary *.o -o image");
}

/// Makes the shims, and runs the line that the manual gives for this build system.
fn set_up_as_documented(scratch: &Scratch, system: &str) {
    let manual = include_str!("../../../../docs/linking.md");
    let row = manual.lines().find(|row| row.starts_with(&format!("| {system} |"))).unwrap();
    let line = row.split('`').nth(1).unwrap().replace("$HOME", "$PWD");
    scratch
        .run(&format!("dwindle shims .dwindle; unset CARGO_TARGET_DIR CARGO_BUILD_TARGET; {line}"));
}

#[test]
fn cargo_links_through_the_shims() {
    require!("cargo", "gcc");
    let scratch = scratch();
    scratch.write("Cargo.toml", "package = { name = 'app', edition = '2024' }\n[workspace]");
    scratch.write("src/main.rs", "fn main() { print!(\"linked\") }");
    set_up_as_documented(&scratch, "Cargo");
    assert_eq!(scratch.run("target/debug/app"), "linked");
    assert_eq!(scratch.compression("target/debug/app"), CompressionFormat::Zlib);
    let linker = |file| scratch.run(&format!("readelf -p .comment {file} | grep -o 'LLD.*' || :"));
    scratch.run("rustc -g src/main.rs");
    assert_eq!(linker("target/debug/app"), linker("main"));
}

#[test]
fn cmake_and_meson_link_through_the_shims() {
    require!("gcc", "cmake", "make", "meson", "ninja");
    for (system, build) in [("CMake", "cmake --build build"), ("Meson", "ninja -C build")] {
        let scratch = scratch();
        scratch.write_sample(100);
        scratch.write(
            "CMakeLists.txt",
            "project(app C)\nadd_executable(app main.c unit_0.c unit_1.c unit_2.c)",
        );
        scratch.write(
            "meson.build",
            "project('app', 'c')\nexecutable('app', 'main.c', 'unit_0.c', 'unit_1.c', 'unit_2.c')",
        );
        set_up_as_documented(&scratch, system);
        scratch.run(&format!("{build}; build/app"));
        assert_eq!(scratch.compression("build/app"), CompressionFormat::Zlib, "{system}");
    }
}

#[test]
fn shims_replace_only_themselves() {
    let scratch = scratch();
    scratch.run("dwindle shims shims; dwindle shims shims; mkdir taken; ln -s ld.bfd taken/ld");
    assert_eq!(scratch.try_run("dwindle shims taken").code, Some(2));
    assert_eq!(scratch.run("ls taken; readlink taken/ld"), "ld\nld.bfd\n");
}
