//! Under the same flags, the drop-ins print what the tools that they stand for print.

use dwindle_testkit::require;

use crate::{Folder, assert_same};

fn assert_alike(folder: &Folder, line: &str) {
    let [ours, theirs] =
        ["$PWD/shims:", ""].map(|shims| folder.run(&format!("PATH={shims}$PATH; {line}")));
    assert!(theirs.len() > 4, "{line}: {theirs}");
    assert_same(&ours, &theirs, line);
}

#[test]
fn addr2line_takes_the_flags_of_gnu() {
    require!("g++", "addr2line", "llvm-nm");
    let folder = Folder::built("g++ -g -O1");
    folder.list_addresses("program", |name| name == "main" || name.ends_with("rimEv"));
    folder.run(
        "cp program a.out; printf '0\\n,\\n\\nmain+4\\n' >> addresses; echo -f -e program > flags",
    );
    for flags in [
        "",
        "-aif",
        "-e program -a -i -f -p -C",
        "-sp --exe=program",
        "--func --demangle=auto -r",
        "@flags",
    ] {
        // GNU gives the callers in an inline chain the discriminator of its innermost frame.
        assert_alike(
            &folder,
            &format!("addr2line {flags} < addresses | sed 's/ (discriminator.*//'"),
        );
    }
    assert_alike(&folder, "addr2line -af -j .text 100 101 fffff");
    assert_alike(&folder, "head -n 1 addresses | sed 's/.*/ &:\\n&,\\n&)/' | addr2line -af");
    assert_eq!(folder.try_run("shims/addr2line -e none 1").code, Some(1));
}

#[test]
fn llvm_symbolizer_takes_the_flags_and_styles_of_llvm() {
    require!("clang++", "llvm-symbolizer");
    let folder = Folder::built("clang++ -w -g -O2");
    folder.run("echo 0 >> addresses");
    for flags in [
        "-e program -a -p",
        "--obj=program --output-style=GNU -a",
        "--exe program --output-style=GNU --no-inlines -s",
        "-e=program --output-style=JSON",
        "-e program --output-style=JSON -p --print-source-context-lines=2",
        "-e program --verbose",
        "-e program --no-inlines --no-demangle --relativenames",
        "-e program -f=short",
        "-e program --functions=none --inlining=false -demangle=false",
        "-e program --print-source-context-lines=3",
        "-e program --skip-line-zero",
        "-e program --default-arch=x86_64 --demangle --inlines",
    ] {
        assert_alike(&folder, &format!("llvm-symbolizer {flags} < addresses"));
    }
    assert_alike(&folder, "llvm-symbolizer --output-style=JSON -e program $(head -n 2 addresses)");
    assert_alike(&folder, "seq -f main+%g 0 40 | llvm-symbolizer -e program");
    assert_alike(
        &folder,
        "llvm-symbolizer -a -e program --adjust-vma=0x10 $(($(tail -n 2 addresses | head -n 1) + 16))",
    );
}

#[test]
fn llvm_symbolizer_names_the_functions_of_a_stripped_library_as_llvm_does() {
    require!("gcc", "llvm-symbolizer", "llvm-nm");
    let folder = Folder::new();
    folder.write("versions", "V1 { global: open_it; local: *; };");
    folder.write(
        "library.c",
        r#"static __attribute__((noinline)) int scale(int *p, int by) { return p[0] * by + p[1] / by; }
           __attribute__((symver("open_it@@V1"))) int inner(int *p) { return scale(p, 7) / p[2]; }"#,
    );
    folder.run("gcc -g -O3 -fPIC -shared -Wl,--version-script=versions library.c -o program");
    folder.list_addresses("program", |name| name.starts_with("scale.") || name == "inner");
    folder.run(
        "objcopy --only-keep-debug program debug; strip program
         objcopy --add-gnu-debuglink=debug program",
    );
    assert_alike(&folder, "llvm-symbolizer -e program < addresses");
    assert!(folder.answers("-e program").contains(" scale."));
}

#[test]
fn llvm_symbolizer_answers_code_data_and_frame() {
    require!("clang++", "llvm-symbolizer");
    let folder = Folder::built("clang++ -w -g -O0 -Wl,--build-id");
    let (inner, id) = (folder.build_id_path("program"), folder.build_id("program"));
    folder.run(&format!(
        r#"at() {{ llvm-nm program | awk "/ $1\$/ {{ print \"0x\" \$1 }}"; }}
           cp program 'my program'; install -D program dir/{inner}
           cat > requests <<END
CODE "my program" $(at main)
FILE:program $(at main)
BUILDID:{id} $(at main)
DATA program $(($(at _ZN8geometry6totalsE) + 9))
DATA 'my program' $(at _ZL6rounds)
DATA program 0x1
FRAME program $(at main)
FRAME program $(at _ZNK8geometry3BoxIlE3rimEv)
FRAME program 0
END"#
    ));
    for style in ["LLVM", "GNU", "JSON"] {
        let filter = if style == "JSON" { "grep -v BUILDID requests" } else { "cat requests" };
        assert_alike(
            &folder,
            &format!(
                "{filter} | llvm-symbolizer --debug-file-directory=dir --output-style={style}"
            ),
        );
    }
    let outcome = folder
        .try_run("printf 'CODE none 0x1\\nDATA none 0x1\\nnonsense\\n' | shims/llvm-symbolizer");
    assert_eq!(outcome.stdout, "??\n??:0:0\n\n??\n0 0\n??:?\n\n??\n??:0:0\n\n");
    assert_eq!(outcome.stderr.matches("none: No such file").count(), 1, "{outcome:?}");
}

#[test]
fn llvm_symbolizer_filters_markup() {
    require!("clang++", "llvm-symbolizer");
    let folder = Folder::built("clang++ -w -g -O2 -Wl,--build-id");
    let mut log = format!(
        "<reset>\nlog: <module:0:program:elf:{}>\n<mmap:0x100000:0x9000:load:0:rx:0x0>\n<module:1:gone:elf:abcd>\n\
         <mmap:0x200000:0x1000:load:1:r:0x0>\n<symbol:_Z1fi> <other:1>\n<bt:0:0x200005>\n<bt:1:0x900000>\n",
        folder.build_id("program")
    );
    for (index, address) in folder.run("cat addresses").lines().enumerate().step_by(7) {
        let address = 0x100000 + u64::from_str_radix(&address[2..], 16).unwrap();
        log += &format!("at <bt:{index}:{:#x}> and <pc:{address:#x}>\n", address + 1);
    }
    folder.write("log", (log + "<reset>\n<pc:0x101000>\n").replace('<', "{{{").replace('>', "}}}"));
    folder.run(&format!("install -D program dir/{}", folder.build_id_path("program")));
    assert_alike(&folder, "llvm-symbolizer --filter-markup --debug-file-directory=dir < log");
}

#[test]
fn markup_filter_copies_any_log_whole_and_ends_with_its_reader() {
    let folder = Folder::new();
    folder.write("log", [&b"caf\xe9\r\n"[..], &[b'x'; 3 << 20], b"\nend\n"].concat());
    folder.run("shims/llvm-symbolizer --filter-markup < log | cmp - log");
    let filter = "{ timeout 60 shims/llvm-symbolizer --filter-markup; echo $? > status; }";
    assert_eq!(folder.run(&format!("yes | {filter} | head -n 1; cat status")), "y\n0\n");
}
