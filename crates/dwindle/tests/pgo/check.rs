//! `pgo check` on stock builds, with no plugin.

use dwindle_testkit::require;

use crate::{Project, losses};

const BUILD: &str = "clang++ -O2 sorter.cc";
const REMARKS: &str = "-foptimization-record-file=remarks";

fn check(project: &Project, build: &str) -> serde_json::Value {
    let line =
        format!("DWINDLE_PLUGIN_DIR=/nowhere dwindle --json pgo check stock.profdata {build}");
    serde_json::from_str(&project.run(&line)).unwrap()
}

#[test]
fn a_clean_build_loses_nothing_and_no_file_changes() {
    require!("clang++", "llvm-profdata");
    let project = Project::without_plugin();
    project.train_stock(BUILD);
    let listing = project.run("ls -lR --full-time");
    let report = check(
        &project,
        &format!("--max-lost 0 -- {BUILD} -c -MD -o out.o -fprofile-use=stock.profdata {REMARKS}"),
    );
    assert!(
        report["lost"] == 0 && report["used_percent"] == 100.0 && losses(&report).is_empty(),
        "{report}"
    );
    let never_run: Vec<_> =
        report["never_run"].as_array().unwrap().iter().map(|it| &it["function"]).collect();
    assert_eq!(never_run, ["fresh()", "unused()"]);
    assert_eq!(project.run("ls -lR --full-time"), listing);
}

#[test]
fn differing_copies_are_found_in_a_compilation_database() {
    require!("clang++", "llvm-profdata");
    let project = Project::without_plugin();
    project.train_stock("clang++ -O2 owner.cc guest.cc main.cc");
    let entries = ["owner.cc", "guest.cc", "main.cc"].map(|file| {
        serde_json::json!({ "directory": ".", "file": file, "command": format!("ccache clang++ -O2 -c {file} -o 'a b.o'") })
    });
    project.write("compile_commands.json", serde_json::json!(entries).to_string());
    let report = check(&project, "compile_commands.json");
    let mut losses = losses(&report);
    losses.sort();
    let expected = [
        "Box<int>::get()",
        "Box<long>::Box(long)",
        "Box<long>::get()",
        "addressed(int)",
        "guarded(int)",
        "more_targets(int)",
        "other_targets(int)",
        "plain(int)",
    ];
    assert_eq!(losses, expected.map(|function| (function, "differing copies")));
}

#[test]
fn changed_source_is_found_and_fails_the_gate() {
    require!("clang++", "llvm-profdata");
    let project = Project::without_plugin();
    project.train_stock(BUILD);
    project.edit("sorter.cc", "/*FIRST*/", "if (sink == 77) fresh();");
    let report = check(&project, &format!("-- {BUILD}"));
    assert_eq!(losses(&report), [("sort_out(int)", "changed source")]);
    let lost = report["lost_percent"].as_f64().unwrap();
    let gate = |limit: f64| {
        project.try_run(&format!("dwindle pgo check stock.profdata --max-lost {limit} -- {BUILD}"))
    };
    assert_eq!(gate(lost + 0.1).code, Some(0));
    let failed = gate(lost - 0.1);
    assert!(
        failed.code == Some(1) && failed.stderr.contains("of the counts are lost"),
        "{failed:?}"
    );
    assert!(
        failed.stdout.contains("changed source    sort_out(int)")
            && failed.stdout.contains("Train again")
    );
}

#[test]
fn changed_settings_are_told_from_changed_source() {
    require!("clang++", "llvm-profdata");
    let project = Project::without_plugin();
    project.edit("sorter.cc", "/*FIRST*/", "\n#ifndef NDEBUG\nif (n < 0) fresh();\n#endif\n");
    project.train_stock(BUILD);
    project.edit("sorter.cc", "return n;", "if (sink == 77) fresh(); return n;");
    let report = check(&project, &format!("-- {BUILD} -DNDEBUG"));
    assert_eq!(
        losses(&report),
        [("sort_out(int)", "changed settings"), ("lone(int)", "changed source")]
    );
    assert!(report["losses"][0]["cure"].as_str().unwrap().contains("Training had -UNDEBUG"));

    let report = check(&project, "-- clang++ -O2 $PWD/sorter.cc");
    assert_eq!(losses(&report)[0], ("sort_out(int)", "changed settings"));
}

#[test]
fn rust_is_checked_through_cargo_and_alone() {
    require!("llvm-profdata-23");
    let project = Project::without_plugin().with_manifest("");
    let merge = "llvm-profdata-23 merge raw -o stock.profdata; rm -r raw";
    project.run(&format!("RUSTFLAGS=-Cprofile-generate=$PWD/raw cargo run --release; {merge}"));
    project
        .0
        .write(".cargo/config.toml", "[build]\nrustflags = ['-C', 'profile-use=stock.profdata']\n");
    assert_eq!(check(&project, ".")["lost"], 0);

    let refused = project.try_run("dwindle cargo --profile-use stock.profdata build --release");
    assert!(
        refused.code == Some(2) && refused.stderr.contains("its profiles do not apply"),
        "{refused:?}"
    );

    let project = project.with_manifest("codegen-units = 1");
    let report = check(&project, "-- cargo build --release");
    assert_eq!(losses(&report)[0], ("tally::letters::vowels", "changed settings"));
    assert!(report["lost_percent"].as_f64() > Some(99.0));

    project.run(&format!("rustc -O src/main.rs -Cprofile-generate=raw; ./main; rm main; {merge}"));
    project.write("flags", "--emit\ndep-info=main,link=main\n");
    for output in ["-o main", "-omain", "--emit=link=main", "@flags", "-C incremental=main"] {
        check(&project, &format!("-- rustc -O src/main.rs {output}"));
        assert!(!project.path("main").exists(), "{output}");
    }
    assert_eq!(check(&project, "-- rustc -O src/main.rs")["lost"], 0);
    let install =
        project.try_run("dwindle pgo check stock.profdata -- cargo install --path . --root root");
    assert!(install.stderr.contains("install nothing"), "{install:?}");
    project.edit(
        "src/main.rs",
        "let mut count = 0;",
        "let mut count = 0; if text.len() == 7 { println!() }",
    );
    let report = check(&project, "-- rustc -O src/main.rs");
    assert_eq!(losses(&report)[0], ("main::letters::vowels", "changed source"));
    assert!(!project.path("main").exists());
}
