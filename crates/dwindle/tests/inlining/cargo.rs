//! `dwindle cargo`.

use dwindle_policy::Stage;
use dwindle_testkit::require;

use crate::Project;

const BUILD: &str = "dwindle cargo --inline size --model model build --release 2>&1";

#[test]
fn cargo_rebuilds_when_the_model_changes_and_only_then() {
    require!("llvm-config-23", "c++");
    let project = Project::new("rustc").with_rust("");
    let build = |line: &str, output: &str| {
        let said = project.run(&format!("{line}; cp target/release/tally {output}"));
        said.contains("Compiling")
    };
    assert!(build("cargo build --release 2>&1", "stock"));
    assert!(build(&format!("cp never model; {BUILD}"), "first"));
    assert!(!build(BUILD, "again"));
    assert!(build(&format!("cp always model; {BUILD}"), "changed"));
    build("cargo build --release 2>&1", "back");
    assert!(!project.are_equal("first", "changed"));
    assert!(project.are_equal("stock", "back"));
    assert_eq!(project.run("./changed ab skip cde"), project.run("./stock ab skip cde"));
}

#[test]
fn the_projects_flags_stay_and_nightly_features_stay_locked() {
    require!("llvm-config-23", "c++");
    let project = Project::new("rustc").with_rust("");
    project.write("build.rs", include_str!("sources/build.rs"));
    let output = project.run("dwindle cargo --inline size --log log run -q --release ab cde");
    assert_eq!(output, "5 3 (true, false)\n");
    assert_eq!(project.stages_in("log"), [Stage::BeforeThinLink, Stage::ThinLink]);

    project.write("src/main.rs", "#![feature(rustc_attrs)]\nfn main() {}");
    let outcome = project.try_run("dwindle cargo --inline size build --release");
    assert!(outcome.code != Some(0) && outcome.stderr.contains("rustc_attrs"), "{outcome:?}");
}

#[test]
fn rustc_gives_stock_bytes_when_the_plugin_follows_llvm() {
    require!("llvm-config-23", "c++");
    let project = Project::new("rustc").with_rust("lto = true");
    // The same wrapper line in `rustc -vV` gives the same symbol names.
    project.write(
        "wrapper",
        "#!/bin/sh\n\"$@\" || exit\nif [ \"$2\" = -vV ]; then echo 'wrapper: dwindle'; fi\n",
    );
    project.run(
        "chmod +x wrapper; RUSTC_WRAPPER=$PWD/wrapper cargo build --release
         mv target/release/tally stock; rm -r target
         dwindle cargo --inline size --model llvm --log log build --release",
    );
    assert!(project.stages_in("log").contains(&Stage::FullLink));
    assert!(project.are_equal("stock", "target/release/tally"));
}
