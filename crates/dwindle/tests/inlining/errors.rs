//! What cannot work is refused before anything is compiled.

use dwindle_testkit::require;

use crate::Project;

#[test]
fn each_fault_is_named_and_nothing_is_compiled() {
    require!("clang++", "llvm-config", "c++", "g++", "ld.lld-19");
    let project = Project::new("clang++").with_rust("");
    project.write("old-clang", "#!/bin/sh\necho 'Debian clang version 14.0.6'\n");
    project.run(
        "mkfifo pipe; chmod +x old-clang; sed 's/one 1/one 2/' always > damaged; sed '1s/1/7/' always > newer",
    );
    let cc = |rest: &str| format!("dwindle cc --inline size {rest} -Oz main.cc stock.cc");
    let elsewhere = "DWINDLE_PLUGIN_DIR=$PWD/empty";
    for (line, cause) in [
        (cc("g++"), "g++ is neither clang nor rustc"),
        (cc("./old-clang"), "uses LLVM 14, but dwindle supports LLVM 19, 22 and 23"),
        (cc("no-such-compiler"), "cannot run no-such-compiler"),
        (cc("--model damaged clang++"), "damaged: damaged or cut short"),
        (cc("--model newer clang++"), "newer: format version 7, but this dwindle reads version 1"),
        (cc("--model main.cc clang++"), "main.cc: not a dwindle-model file"),
        (cc("--decisions missing clang++"), "missing: cannot read it"),
        (cc("--model pipe clang++"), "pipe: not a regular file"),
        (
            format!("echo dwindle-decisions 1 | {}", cc("--decisions /dev/stdin clang++")),
            "not a regular file",
        ),
        (cc("--log no/folder clang++"), "no/folder: No such file"),
        (cc("clang++ -flto"), "use -fuse-ld=lld"),
        (cc("clang++ -flto -fuse-ld=lld-19"), "needs the lld of LLVM 22"),
        (format!("{elsewhere} {}", cc("clang++")), "run `dwindle setup clang++`"),
        (format!("{elsewhere} dwindle cargo --inline size build"), "run `dwindle setup rustc`"),
        ("dwindle cargo --inline size --model damaged build".into(), "damaged or cut short"),
        (format!("{elsewhere} dwindle setup rustc --llvm-config false"), "llvm-23-dev"),
    ] {
        let outcome = project.try_run(&line);
        assert!(outcome.code == Some(2) && outcome.stderr.contains(cause), "{line}: {outcome:?}");
        assert!(!project.path("a.out").exists() && !project.path("target").exists(), "{line}");
    }
}

#[test]
fn a_log_that_cannot_be_written_is_an_error_and_no_crash() {
    require!("clang++", "llvm-config", "c++");
    let project = Project::new("clang++");
    let listing = project.run("ls -A");
    let outcome =
        project.try_run("dwindle cc --inline size --log /dev/full clang++ -Oz -c main.cc");
    let lines: Vec<_> = outcome.stderr.lines().collect();
    assert!(outcome.code == Some(1), "{outcome:?}");
    assert!(matches!(lines[..], [only] if only.contains("/dev/full")), "{outcome:?}");
    assert_eq!(project.run("ls -A"), listing);
}
