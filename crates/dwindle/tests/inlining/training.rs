//! `dwindle train` and `dwindle tune`.

use dwindle_testkit::{require, skip};
use serde_json::json;

use crate::{ANSWER, Project};

/// The C++ program, captured in `corpus/stock`.
fn captured() -> Project {
    let project = Project::new("clang");
    let folder = project.path("");
    let commands = json!([
        { "directory": folder, "file": "main.cc", "command": "g++ -O2 -MD -MF main.d -o main.o -c 'main.cc'" },
        { "directory": folder, "file": "stock.cc", "arguments": ["g++", "-c", "stock.cc"] },
    ]);
    project.write("compile_commands.json", commands.to_string());
    let report = project.json("dwindle train corpus compile_commands.json -o corpus/stock --json");
    assert_eq!(report["modules"], 2);
    assert!(!project.path("main.o").exists() && !project.path("main.d").exists());
    project
}

#[test]
fn fitting_shrinks_its_corpus_and_gives_one_model_however_it_is_run() {
    require!("clang", "ld.lld", "llvm-config", "c++");
    let project = captured();
    let fit = "dwindle train fit corpus --lto off --rounds 2 --trials 6 --seed 3 --json";
    let ratio = project.json(&format!("{fit} -o whole -j2"))["ratio"].as_f64().unwrap();
    assert!(ratio < 1.0, "{ratio}");

    // As after a kill: one step is missing, and another is cut short.
    project.run(&format!(
        "cp -r whole.state resumed.state; set -- $(ls -S resumed.state/*); rm $1; truncate -s 9 $2
         {fit} -o resumed -j1"
    ));
    assert!(project.are_equal("whole", "resumed"));

    let report = project.json(
        "dwindle train eval corpus --lto off --model whole --thresholds 25 --chart c.svg --json",
    );
    let [stock, model] =
        ["stock_bytes", "model_bytes"].map(|key| report["programs"][0][key].as_f64().unwrap());
    assert!((model / stock - ratio).abs() < 1e-9, "{report}");
    assert!(project.run("cat c.svg").contains(&format!("{:+.1}%", (ratio - 1.0) * 100.0)));
}

#[test]
fn slurm_gives_the_same_model_though_a_node_dies() {
    require!(
        "clang",
        "ld.lld",
        "llvm-config",
        "c++",
        "slurmctld",
        "slurmd",
        "sbatch",
        "unshare",
        "ip"
    );
    let project = captured();
    let isolated = "unshare --net --uts --pid --fork --kill-child --mount-proc";
    if project.try_run(&format!("{isolated} true")).code != Some(0) {
        return skip("a Slurm cluster needs root and namespaces");
    }
    project.write("cluster", include_str!("sources/cluster"));
    let fit = "dwindle train fit corpus --lto off,full --rounds 1 --trials 3";
    project.run(&format!(
        "{fit} -o local
         timeout -s KILL 200 {isolated} sh cluster {fit} -o spread --clang ./stalling-clang --slurm='-p both'"
    ));
    assert!(project.are_equal("local", "spread"));
    let jobs = project.run("cat jobs.txt");
    assert!(jobs.contains("NODE_FAIL") && jobs.contains("COMPLETED one"), "{jobs}");
}

#[test]
fn tuned_decisions_shrink_the_real_build_and_outlive_an_edit() {
    require!("clang", "ld.lld", "llvm-config", "c++", "size");
    let project = captured();
    project.write("rules", "dwindle-decisions 1\n# ours\nkeep gone # why\n");
    let report = project.json("dwindle tune corpus/stock --model llvm -o rules --time 5 --json");
    let [before, after] = ["bytes_before", "bytes"].map(|key| report[key].as_u64().unwrap());
    assert!(after < before, "{report}");
    assert_eq!(project.run("head -2 rules"), "# ours\n# keep gone # why\n");
    let resumed = project.json("dwindle tune corpus/stock --model llvm -o rules --time 0 --json");
    assert_eq!(resumed["bytes"], after);

    project.run("sed -i 's/label/title/g' stock.cc");
    let [plain, tuned] = ["", "--decisions rules"].map(|flags| {
        let sizes = project.run(&format!(
            "dwindle cc --inline size --model llvm {flags} clang++ -Oz -ffunction-sections \
             -fuse-ld=lld -Wl,--gc-sections,--icf=all main.cc stock.cc; size a.out | tail -1"
        ));
        sizes.split_whitespace().next().unwrap().parse::<u64>().unwrap()
    });
    assert!(tuned < plain, "{tuned} {plain}");
    assert_eq!(project.run("./a.out"), ANSWER);
}

#[test]
fn a_cargo_project_links_in_every_way_and_its_decisions_reach_cargo() {
    require!("clang-22", "clang-23", "llvm-config-23", "c++");
    let project = Project::new("rustc").with_rust("codegen-units = 1");
    let refused = project.try_run("dwindle train corpus Cargo.toml -o tally --clang clang-22");
    assert!(refused.stderr.contains("cannot read the modules of LLVM 23"), "{refused:?}");
    project.run("dwindle train corpus Cargo.toml -o tally");
    let report = project.json(
        "dwindle train eval tally --lto off,local,thin,full --model llvm --thresholds 0 --json",
    );
    let rows = report["programs"].as_array().unwrap();
    assert_eq!(rows.len(), 4);
    for row in rows {
        assert!(row["stock_bytes"].as_u64() > Some(1000), "{row}");
        assert_eq!(row["stock_bytes"], row["model_bytes"]);
    }
    assert!(report["size_errors"]["functions"].as_u64() > Some(0), "{report}");
    assert!(!project.path("target").exists());

    project.run(
        "dwindle tune tally --model llvm -o rules --time 5
         dwindle cargo --inline size --model llvm --decisions rules --log log build --release",
    );
    assert!(project.log("log").iter().any(|decision| decision["by"] == "rule"));
}

#[test]
fn a_capture_reads_a_pipe_once_and_leaves_no_draft_when_it_is_stopped() {
    require!("clang", "ld.lld", "llvm-config", "c++");
    let project = captured();
    let left = project.run(
        "mkfifo pipe.json; dwindle train corpus pipe.json -o out/stopped &
         exec 3>pipe.json; kill -TERM $!; wait $! || true; exec 3>&-
         dwindle train corpus main.cc -o out/failed/too || true; test -z \"$(find . -name '.tmp*')\"
         cat compile_commands.json >pipe.json &
         timeout 100 dwindle train corpus -q pipe.json -o out/whole; ls -A out",
    );
    assert_eq!(left, "whole\n");
}

#[test]
fn a_damaged_or_newer_corpus_is_refused() {
    require!("clang", "ld.lld", "llvm-config", "c++");
    let project = captured();
    for (line, cause) in [
        ("dwindle train corpus compile_commands.json -o corpus/stock", "is in use"),
        ("dwindle train corpus compile_commands.json --only none -o x", "a text of --only"),
        ("dwindle train corpus main.cc -o x", "name a compile_commands.json"),
        ("dwindle train fit corpus -o no/model", "cannot write no/model"),
        ("dwindle tune corpus -o rules", "corpus: not a program"),
        ("dwindle train eval .", "no programs here"),
        ("truncate -s 100 corpus/stock/1.bc; dwindle train eval corpus", "1.bc: damaged"),
        (
            "rm corpus/stock/0.bc; mkfifo corpus/stock/0.bc; dwindle train eval corpus",
            "0.bc: not a regular file",
        ),
        (
            "echo '{\"format\": 2}' > corpus/stock/program.json; dwindle train eval corpus",
            "format version 2",
        ),
    ] {
        let outcome = project.try_run(line);
        assert!(outcome.code == Some(2) && outcome.stderr.contains(cause), "{line}: {outcome:?}");
    }
}
