//! Counts follow a function through edits and other settings, but only where they fit.

use dwindle_testkit::require;

use crate::{Annotated, PRINT, Project, losses};

const BUILD: &str = "clang++ -O2 sorter.cc";

fn trained() -> Project {
    let project = Project::new("clang++");
    project.train("", BUILD);
    project
}

/// The edited source with the old profile, and with a new one in a stock compiler.
fn carried_and_fresh(project: &Project) -> [Annotated; 2] {
    project.train_stock(BUILD);
    [
        format!("dwindle cc --profile-use raw {BUILD} -Werror"),
        format!("{BUILD} -fprofile-use=stock.profdata"),
    ]
    .map(|compile| project.annotated(&compile))
}

#[test]
fn each_edit_leaves_the_counts_that_new_training_gives() {
    require!("clang++", "llvm-config", "llvm-profdata", "c++");
    let project = trained();
    let original = project.read("sorter.cc");
    let edits: [&[_]; 9] = [
        &[("/*FIRST*/", "fresh();")],
        &[("memset(text, 0, n % 3);", "")],
        &[("if (n < 100) small(); else large();", "if (n >= 100) large(); else small();")],
        // LLVM's hash is the same, and its counts would be the wrong way round.
        &[("(n < 100)", "(n >= 100)")],
        &[
            ("sort_out(int n)", "sort_out(int n, long more)"),
            ("sort_out(n)", "sort_out(n, sink)"),
            ("/*FIRST*/", "sink = more;"),
        ],
        &[("sort_out(", "sort_out_anew(")],
        // The hash is the same again, but the counters would be on other edges.
        &[("(n < 100)", "(n < 100) [[likely]]")],
        &[("KEPT void large", "__attribute__((cold)) KEPT void large")],
        // Only the indirect call's target has changed.
        &[("template <int Step>", "template <long Step>")],
    ];
    for edit in edits {
        project.write("sorter.cc", &original);
        edit.iter().for_each(|(old, new)| project.edit("sorter.cc", old, new));
        let [carried, fresh] = carried_and_fresh(&project);
        assert!(fresh.counts("sort_out").len() >= 5);
        assert_eq!(carried.counts("sort_out"), fresh.counts("sort_out"), "{edit:?}");
    }
}

#[test]
fn a_new_branch_leaves_the_old_ones_their_counts_and_is_not_marked_dead() {
    require!("clang++", "llvm-config", "llvm-profdata", "c++");
    let project = trained();
    project.edit("sorter.cc", "/*FIRST*/", "if (sink == 77) { fresh(); return 0; }");
    let stale = project
        .annotated(&format!("dwindle pgo merge raw; {BUILD} -fprofile-use=dwindle.profdata"));
    assert!(stale.counts("sort_out").is_empty());

    let [carried, fresh] = carried_and_fresh(&project).map(|it| it.counts("sort_out"));
    assert_eq!(carried[1], "branch_weights 1 1000");
    assert_eq!(carried[2..], fresh[2..]);
    let report = project.check(&format!("raw -- {BUILD}"));
    assert!(report["lost"] == 0 && report["carried"].as_u64() > Some(3000), "{report}");
}

#[test]
fn counts_that_do_not_fit_are_withheld_though_llvms_hash_is_the_same() {
    require!("clang++", "llvm-config", "llvm-profdata", "c++");
    let project = trained();
    project.edit(
        "sorter.cc",
        "if (n % 10 == 0) small(); else large();",
        "if (sink & 64) fresh(); else seventh();",
    );
    let stale = project
        .annotated(&format!("dwindle pgo merge raw; {BUILD} -fprofile-use=dwindle.profdata"));
    assert_eq!(stale.entries("4lone"), Some(1000));

    let ours = project.annotated(&format!("dwindle cc --profile-use raw {BUILD} -Werror"));
    assert!(ours.counts("4lone").is_empty() && ours.entries("sort_out") == Some(1000));
    assert!(ours.0.contains("1 of the functions in \"sorter.cc\" is too unlike"));
    assert_eq!(
        losses(&project.check(&format!("raw -- {BUILD}"))),
        [("lone(int)", "changed source")]
    );
}

#[test]
fn counts_follow_a_function_into_its_caller_and_out_of_it() {
    require!("clang++", "llvm-config", "llvm-profdata", "c++");
    let inlined = "__attribute__((always_inline)) int lone";
    for (before, after, holder) in
        [("KEPT int lone", inlined, "@main"), (inlined, "KEPT int lone", "4lone")]
    {
        let project = Project::new("clang++");
        project.edit("sorter.cc", "KEPT int lone", before);
        project.train("", BUILD);
        project.edit("sorter.cc", before, after);
        let [carried, fresh] = carried_and_fresh(&project).map(|it| it.counts(holder));
        assert!(fresh.contains(&"branch_weights 100 900".into()));
        assert_eq!(carried, fresh);
    }
}

#[test]
fn a_merged_profile_needs_neither_the_cache_nor_the_old_path() {
    require!("clang++", "llvm-config", "llvm-profdata", "c++");
    let project = trained();
    let before =
        project.annotated(&format!("dwindle cc --profile-use raw {BUILD}")).counts("sort_out");
    project.run("dwindle pgo merge raw -o one; llvm-profdata merge raw -o plain; mkdir moved; mv sorter.cc moved");
    let after = |profile| {
        project
            .annotated(&format!("dwindle cc --profile-use {profile} clang++ -O2 moved/sorter.cc"))
    };
    assert_eq!(after("plain").counts("sort_out"), before);

    project.run("dwindle cache --clear; cp one 'new\nline'; dwindle pgo merge one new?line -o two");
    assert_eq!(after("one").counts("sort_out"), before);
    assert_eq!(after("two").entries("sort_out"), Some(2000));
    let bare = after("plain");
    assert!(bare.0.contains("have no shapes, and may lose counts"));
    assert_eq!((bare.entries("4lone"), bare.entries("sort_out")), (Some(1000), None));
}

#[test]
fn runs_add_up_also_from_programs_to_which_llvm_gives_one_file() {
    require!("clang++", "llvm-config", "llvm-profdata", "c++");
    let project = trained();
    project.run(&format!("dwindle cc --profile-generate=raw {BUILD} -DOTHER"));
    project.run("./a.out; ./a.out");
    assert_eq!(project.run("ls raw | wc -l"), "2\n", "one file for each program");
    project.run("llvm-profdata merge raw -o once; llvm-profdata merge once -o twice");
    project.edit("sorter.cc", "/*FIRST*/", "fresh();");
    let counts =
        project.annotated(&format!("dwindle cc --profile-use twice {BUILD}")).counts("sort_out");
    assert!(
        counts[0] == "function_entry_count 3000" && counts.last().unwrap().starts_with("VP 0 3000"),
        "{counts:?}"
    );
}

#[test]
fn runs_of_versions_with_opposite_tests_are_not_added_up() {
    require!("clang++", "llvm-config", "llvm-profdata", "c++");
    let project = trained();
    project.run("dwindle pgo merge raw -o old; dwindle cache --clear");
    project.edit("sorter.cc", "(n < 100)", "(n >= 100)");
    project.train("", BUILD);
    let warning = project.run("dwindle pgo merge old raw -o sum 2>&1");
    assert!(warning.contains("different versions of \"_ZL8sort_outi\" and 0 more"), "{warning}");
    let counts = project.annotated(&format!("dwindle cc --profile-use sum {BUILD}"));
    assert_eq!(counts.counts("sort_out"), [""; 0]);
    assert_eq!(
        losses(&project.check(&format!("sum -- {BUILD}"))),
        [("sort_out(int)", "changed source")]
    );
}

#[test]
fn rust_keeps_its_counts_under_other_settings() {
    require!("llvm-config-23", "llvm-profdata-23", "c++");
    let project = Project::new("rustc").with_manifest("opt-level = 2");
    project.run("dwindle cargo --profile-generate=raw run --release");
    let project = project.with_manifest("codegen-units = 1\nlto = true\npanic = 'abort'");
    let build =
        format!("dwindle cargo --profile-use raw rustc -q --release -- -Cllvm-args={PRINT} 2>&1");
    let counts = Annotated(project.run(&build)).counts("6vowels");
    assert_eq!(counts[0], "function_entry_count 200");
    assert!(counts.contains(&"branch_weights 30000 70000".into()), "{counts:?}");
    assert_eq!(project.run("target/release/tally"), "40000\n");
    assert!(
        project.check("raw -- dwindle cargo --profile-use raw build --release")["used_percent"]
            .as_f64()
            > Some(99.0)
    );
}
