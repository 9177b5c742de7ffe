//! A profile that cannot be used stops the build.

use dwindle_testkit::require;

use crate::Project;

#[test]
fn each_fault_is_named_and_nothing_is_compiled() {
    require!("clang++", "clang++-19", "llvm-config", "llvm-config-19", "llvm-profdata", "c++");
    let project = Project::new("clang++").with_manifest("");
    project
        .run("dwindle setup clang++-19; clang++ -fprofile-instr-generate=front sorter.cc; ./a.out");
    project.train("", "clang++ -O2 sorter.cc");
    project.run("rm a.out; mkdir hollow; mkfifo pipe; : > empty; cp raw/* one; dwindle pgo merge raw -o whole; llvm-profdata merge raw -o plain");
    project.write("old-clang", "#!/bin/sh\necho 'Debian clang version 14.0.6'\n");
    project.run("chmod +x old-clang");
    let change = |from: &str, to: &str, change: &dyn Fn(&mut Vec<u8>)| {
        let mut bytes = project.read(from);
        change(&mut bytes);
        project.write(to, bytes);
    };
    for name in ["one", "plain", "whole"] {
        change(name, &format!("{name}.half"), &|bytes| bytes.truncate(bytes.len() / 2));
        change(name, &format!("{name}.short"), &|bytes| bytes.truncate(bytes.len() - 8));
        change(name, &format!("{name}.newer"), &|bytes| bytes[8] = 77);
    }
    change("whole", "flipped", &|bytes| bytes[700] ^= 1);
    change("whole", "later", &|bytes| *bytes.iter_mut().nth_back(15).unwrap() = 9);

    let cc = |profile: &str| format!("dwindle cc --profile-use {profile} clang++ -O2 sorter.cc");
    let mut faults = vec![
        (cc("missing"), "missing: No such file"),
        (cc("empty"), "empty: the profile is empty"),
        (cc("hollow"), "hollow: the folder holds no .profraw file"),
        (cc("sorter.cc"), "sorter.cc: this is not an LLVM profile"),
        (cc("pipe"), "pipe: this is not an LLVM profile"),
        (cc("front"), "front: the program was not instrumented for this kind"),
        (cc("one.newer"), "format version 77, but LLVM 22 reads only version 10"),
        (cc("plain.newer"), "format version 77, but with LLVM 22 dwindle reads versions 4 to 13"),
        (cc("later"), "its catalog has version 9, and this one reads version 1"),
        (cc("whole") + " -fprofile-use=plain", "`-fprofile-use=plain` clashes"),
        (
            cc("whole").replace("++", "++-19"),
            "version 13, but with LLVM 19 dwindle reads versions 4 to 12",
        ),
        (
            cc("whole").replace("clang++", "./old-clang"),
            "uses LLVM 14, but dwindle supports LLVM 19, 22 and 23",
        ),
        ("dwindle pgo check empty -- clang++ sorter.cc".into(), "the profile is empty"),
        ("dwindle pgo check whole -- clang++ missing.cc".into(), "no such file"),
        (r"dwindle pgo check whole -- clang++ $(printf 'a\377.cc')".into(), "'a\u{fffd}.cc'"),
        ("dwindle pgo merge raw -o no/x".into(), "no/x: No such file or directory (os error 2)\n"),
        ("dwindle pgo merge raw one.half".into(), "one.half"),
        ("dwindle pgo build .".into(), "dwindle.profdata: No such file"),
        ("dwindle pgo train . -o no/folder -- true".into(), "cannot write no/folder"),
        ("dwindle pgo build hollow".into(), "hollow has no CMakeCache.txt"),
        ("dwindle cargo --profile-use plain.half build --release".into(), "cut short"),
    ];
    let cut = [
        "one.half",
        "one.short",
        "plain.half",
        "plain.short",
        "whole.half",
        "whole.short",
        "flipped",
    ];
    faults.extend(cut.map(|name| (cc(name), "cut short or damaged")));
    for (line, cause) in faults {
        let outcome = project.try_run(&line);
        assert!(outcome.code == Some(2) && outcome.stderr.contains(cause), "{line}: {outcome:?}");
        assert!(
            ["a.out", "target", "dwindle.profdata"].iter().all(|it| !project.path(it).exists()),
            "{line}"
        );
    }

    let debug = project.try_run("dwindle cargo --profile-generate build");
    assert!(debug.code != Some(0) && debug.stderr.contains("add --release"), "{debug:?}");
}
