//! The Debian package, unpacked under another root, takes a new user through the walk-through.

use std::fs;
use std::path::Path;

use dwindle_testkit::{Scratch, require, skip};

use crate::REPOSITORY;

/// The user has no plugin of their own.
const NEW_USER: &str = "export PATH=$PWD/root/usr/bin:$PATH HOME=$PWD/home
                        unset DWINDLE_PLUGIN_DIR DWINDLE_CACHE_DIR XDG_DATA_HOME XDG_CACHE_HOME";

fn unpacked() -> Scratch {
    let scratch = Scratch::new();
    let programs = Path::new(env!("CARGO_BIN_EXE_dwindle")).with_file_name("");
    scratch.run(&format!(
        "export DPKG_DEB_COMPRESSOR_TYPE=none
         DWINDLE_COMPILERS='clang-22 rustc' '{REPOSITORY}/packaging/deb/build' . '{}'
         dpkg-deb -x *.deb root",
        programs.display()
    ));
    scratch
}

/// The contents of each block that is fenced as this language.
fn blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    let fenced = page.split("```").skip(1).step_by(2);
    fenced.filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).collect()
}

/// Without the sizes, times and addresses, which vary, and the mark of an inlined frame, which
/// depends on the model.
fn wording(line: &str) -> String {
    let words = line.split_whitespace().filter(|word| *word != "inlined");
    let words = words.filter_map(|word| word.split(char::is_numeric).next());
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}

#[test]
fn package_holds_all_parts_and_the_walk_through_prints_what_its_page_shows() {
    require!("dpkg-deb", "dpkg-shlibdeps", "clang++-22", "ld.lld-22", "llvm-config-22", "gdb");
    require!("rustc", "llvm-config-23");
    if !Path::new("/usr/src/googletest").exists() {
        return skip("googletest is not installed");
    }
    let scratch = unpacked();
    assert_eq!(scratch.run("ls root/usr/bin"), "cargo-dwindle\ndh_dwindle\ndwindle\n");
    assert!(scratch.run("dpkg-deb -f *.deb Depends").contains("libc6 (>= "));
    scratch.run(
        "cd root/usr; test lib/dwindle/shims/ld.dwindle -ef bin/dwindle; cd share
         ls man/man1/dwindle-shrink.1.gz bash-completion/*/dwindle doc/dwindle/docs/install.md",
    );
    let ready = scratch.run(&format!("{NEW_USER}; dwindle setup rustc --llvm-config false"));
    assert!(ready.contains("/root/usr/lib/dwindle/llvm23-"), "{ready}");

    let page = fs::read_to_string(format!("{REPOSITORY}/docs/walk-through.md")).unwrap();
    let script = blocks(&page, "sh").concat();
    let printed = scratch.run(&format!("{NEW_USER}; mkdir home; cd home\n{script}"));
    let mut lines = printed.lines().map(wording);
    for shown in blocks(&page, "text").concat().lines().map(wording) {
        let start = shown.split("...").next().unwrap_or_default();
        let is_found = start.is_empty() || lines.any(|line| line.starts_with(start));
        assert!(is_found, "the page shows `{shown}`, but this was printed:\n{printed}");
    }
}
