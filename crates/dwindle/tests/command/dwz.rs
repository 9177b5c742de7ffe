//! The `dwz` drop-in, and the packaging tools that call it.

use dwindle_testkit::{Scratch, require};
use object::CompressionFormat;

use crate::common_file::{expect_same_programs, link, with_tree};
use crate::inspect::Inspect;
use crate::scratch;

const PACKAGING: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../packaging");

fn with_shims() -> Scratch {
    let scratch = with_tree();
    scratch.run("dwindle shims shims");
    scratch
}

#[test]
fn exit_statuses_are_those_of_dwz() {
    require!("gcc", "dwz");
    let scratch = with_shims();
    scratch.run("gcc *.c -o bare; gcc -g -gz *.c -o packed");
    let lines = [
        "",
        "a",
        "bare",
        "bare a",
        "bare -o out",
        "a -o out",
        "a b -o out",
        "main.c a",
        "missing",
        "-m out a",
        "-m out -- a b",
        "-m out -r -M name a b",
        "-m out -o b a",
        "-l 5x a",
        "--bad",
        "-hqr -j 2 -l 999999 -L none --odr -m out a b",
        "-v",
        "--help",
        "-?",
        "tree",
        "packed",
        "packed -o out",
    ];
    for line in lines {
        let status = |dwz| {
            scratch.run("rm -f out; cp before/first a; cp before/deep/second b");
            (scratch.try_run(&format!("{dwz} {line}")).code, scratch.path("out").exists())
        };
        assert_eq!(status("shims/dwz"), status("dwz"), "{line}");
    }
}

#[test]
fn phrases_that_scripts_look_for_are_those_of_dwz() {
    require!("gcc", "dwz", "objcopy");
    let scratch = with_shims();
    scratch.run("gcc *.c -o bare; objcopy -R .debug_abbrev tree/first broken");
    let cases = [
        ("$dwz bare", ".debug_info section not present"),
        ("$dwz broken", ".debug_abbrev not present"),
        ("cp tree/first a; $dwz a; $dwz a", "DWARF compression not beneficial"),
        ("$dwz -x", "invalid option -- 'x'"),
        ("$dwz --x", "unrecognized option '--x'"),
    ];
    for (line, phrase) in cases {
        for dwz in ["dwz", "shims/dwz"] {
            let outcome = scratch.try_run(&format!("dwz={dwz}; {line}"));
            assert!(outcome.stderr.contains(phrase), "{dwz}: {outcome:?}");
        }
    }
}

#[test]
fn input_is_refused_only_if_it_would_lose_its_compression() {
    require!("gcc", "ar");
    let scratch = with_shims();
    scratch.run("gcc -g -gz -c unit_?.c; ar rc lib.a unit_?.o; cp lib.a before.a");
    scratch.expect_failure("shims/dwz lib.a", &["is compressed"]);
    scratch.run("cmp lib.a before.a");
    scratch.run("for _ in 1 2; do DWINDLE_DWZ_COMPRESS=strings shims/dwz tree/first; done");
    scratch.expect_failure("shims/dwz tree/first", &["is compressed"]);
}

#[test]
fn dwarf_5_flag_gives_a_supplementary_file() {
    require!("gcc", "readelf");
    let scratch = with_shims();
    scratch.run(
        "cd tree; gcc -g -gdwarf64 ../*.c -o wide
         for _ in 1 2; do ../shims/dwz -5 -r -m common first deep/second wide; done",
    );
    let dump =
        |file| scratch.run(&format!("readelf -W -S -wN -wai --debug-dump=links {file} 2>&1"));
    let (second, common) = (dump("tree/deep/second"), dump("tree/common"));
    for phrase in ["DW_FORM_ref_sup4", "DW_FORM_strp_sup", ".debug_sup"] {
        assert!(second.contains(phrase), "no {phrase} in {second}");
    }
    assert!(!second.contains("_alt") && !second.contains("altlink"), "{second}");
    assert!(common.contains(".debug_sup") && common.contains("width_42"), "{common}");
    assert!(!dump("tree/wide").contains(".debug_sup"));
    scratch.run("dwindle verify before/deep/second tree/deep/second");
    scratch.run("sed -i s/width_7/depth_7/ tree/common");
    assert_eq!(scratch.try_run("dwindle verify before/first tree/first").code, Some(1));
}

#[test]
fn other_tools_take_the_output() {
    require!("gcc", "gdb", "gdb-add-index", "objcopy", "strip", "debugedit");
    let scratch = with_shims();
    scratch.run("cd tree; ../shims/dwz -h -q -r -m .dwz/app first deep/second");
    assert_eq!(link(&scratch, "tree/deep/second"), "../.dwz/app");
    assert_eq!(scratch.compression("tree/first"), CompressionFormat::None);
    expect_same_programs(&scratch, "tree");
    scratch.run("cp before/first alone; shims/dwz alone; debugedit -b $PWD -d /moved alone");
    assert!(!scratch.run("readelf -wil alone").contains(scratch.run("pwd").trim()));
    let answer = scratch.run(
        "cd tree; gdb-add-index first; objcopy --only-keep-debug first first.debug; strip first
         ./first; gdb -nx -batch -ex 'ptype root' first.debug",
    );
    assert!(answer.contains("width_0"), "{answer}");
}

#[test]
fn what_clang_built_stays_out_of_the_common_file() {
    require!("gcc", "clang");
    let scratch = with_shims();
    scratch.run("clang -g *.c -o third; cp third fourth; cp third original");
    scratch.run("shims/dwz -mcommon -M/installed -- tree/first tree/deep/second third fourth");
    assert_eq!(link(&scratch, "tree/first"), "/installed");
    assert!(!scratch.run("readelf -S third").contains("altlink"));
    assert!(scratch.size("third") < scratch.size("original"));
}

/// Whether gdb, given only what is installed under `root/`, knows the sample's types.
fn is_debuggable(scratch: &Scratch) -> bool {
    // gdb finds a common file that is not at its absolute path by build ID.
    let answer = scratch.run(
        "cd root/usr/lib/debug; common=$(find .dwz -type f)
         path=.build-id/$(readelf -n $common | sed -En 's|.*Build ID: (..)|\\1/|p').debug
         mkdir -p ${path%/*}; [ -e $path ] || cp $common $path
         gdb -nx -batch -iex \"set debug-file-directory $PWD\" -ex 'ptype root' ../../bin/first",
    );
    answer.contains("long width_0;")
}

#[test]
fn debian_package_builds_with_the_add_on() {
    require!("gcc", "gdb", "dh", "dpkg-deb");
    let scratch = scratch().with_program(format!("{PACKAGING}/debhelper/dh_dwindle"));
    scratch.write_sample(100);
    scratch.write(
        "app/debian/control",
        "Source: app\nMaintainer: A <a@example.org>\nBuild-Depends: debhelper-compat (= 13)\n\
         Rules-Requires-Root: no\n\nPackage: app\nArchitecture: any\nDescription: A sample\n",
    );
    scratch.write(
        "app/debian/changelog",
        "app (1) unstable; urgency=low\n\n  * First.\n\n -- A <a@example.org>  \
         Mon, 01 Jan 2024 00:00:00 +0000\n",
    );
    scratch.write("app/debian/rules", "#!/usr/bin/make -f\n%:\n\tdh $@ --with dwindle\n");
    scratch.write("app/debian/install", "first second usr/bin\n");
    scratch.run(&format!(
        "install -D {PACKAGING}/debhelper/dwindle.pm perl/Debian/Debhelper/Sequence/dwindle.pm
         gcc -g *.c -o app/first; gcc -g -O1 *.c -o app/second; chmod +x app/debian/rules
         (cd app; PERL5LIB=$PWD/../perl DEB_RULES_REQUIRES_ROOT=no debian/rules binary)
         for package in *.deb; do dpkg-deb -x $package root; done
         cp $(ls root/usr/lib/debug/.build-id/*/* | head -n 1) debug"
    ));
    assert!(is_debuggable(&scratch));
    // objcopy has kept our stream.
    let info = |file| scratch.read(file)[scratch.section_range(file, ".debug_line")].to_vec();
    scratch.run("dwindle decompress debug -o ours; dwindle compress ours");
    assert_eq!(info("debug"), info("ours"));
}

#[test]
fn rpm_builds_with_the_macro() {
    require!("gcc", "gdb", "rpmbuild", "rpm2archive", "find-debuginfo", "eu-strip");
    for (flag, format) in [("", CompressionFormat::None), ("-z", CompressionFormat::Zlib)] {
        let scratch = scratch();
        scratch.write_sample(100);
        let spec = format!(
            "%dwindle_debuginfo {flag}\nName: app\nVersion: 1\nRelease: 1\nSummary: A sample\n\
             License: MIT\n%description\n%debug_package\n%prep\n%setup -cT\ncp %{{_topdir}}/*.[ch] .\n\
             %build\ngcc -g *.c -o first\ngcc -g -O1 *.c -o second\n\
             %install\ninstall -Dt %{{buildroot}}/usr/bin first second\n%files\n/usr/bin/*\n"
        );
        scratch.write("app.spec", spec);
        scratch.run(&format!(
            "HOME=$PWD rpmbuild --load {PACKAGING}/rpm/macros.dwindle -D \"_topdir $PWD\" -bb app.spec
             mkdir root; for package in RPMS/*/*.rpm; do rpm2archive - < $package | tar xzC root; done
             cp root/usr/lib/debug/usr/bin/first*.debug debug"
        ));
        assert!(is_debuggable(&scratch));
        assert_eq!(scratch.compression("debug"), format);
        let strings = scratch.run("readelf -SW root/usr/lib/debug/.dwz/* | grep -w .debug_str");
        assert!(strings.contains(" MSC "), "{strings}");
        assert!(!scratch.run("readelf -wi debug").contains("BUILD"));
    }
}
