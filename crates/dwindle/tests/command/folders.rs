//! Folders, and several paths at once.

use std::os::unix::fs::MetadataExt;

use dwindle_testkit::require;
use object::CompressionFormat;

use crate::inspect::Inspect;
use crate::{scratch, with_program};

#[test]
fn one_bad_file_does_not_stop_the_others() {
    require!("gcc", "strip");
    let scratch = with_program();
    scratch.run(
        "mkdir -p tree/deep; cp program tree/a; head -c 5000 program > tree/bad
         cp program tree/deep/z; strip program -o tree/bare; cp main.c tree; mkfifo tree/pipe",
    );
    let outcome = scratch.try_run("dwindle shrink tree");
    assert_eq!(outcome.code, Some(1));
    assert_eq!(outcome.stderr.lines().count(), 1, "{outcome:?}");
    assert!(outcome.stderr.contains("tree/bad: truncated"), "{outcome:?}");
    let summary = "2 rewritten and verified, 1 failed, 2 passed over";
    assert!(outcome.stdout.contains(summary), "{outcome:?}");
    scratch.run("dwindle shrink program; cmp program tree/a; cmp program tree/deep/z");
    scratch.run("cmp main.c tree/main.c");
}

#[test]
fn symlinks_in_a_folder_lead_nowhere_outside_it() {
    require!("gcc");
    let scratch = with_program();
    scratch.run("mkdir tree; ln -s ../program tree/file; ln -s .. tree/loop; dwindle shrink tree");
    scratch.run("cmp program original; test -L tree/file");
}

#[test]
fn output_folder_is_a_whole_copy_of_the_input() {
    require!("gcc");
    let scratch = with_program();
    scratch.run(
        "mkdir -p tree/bin tree/empty; cp program tree/bin; cp main.c tree
         ln tree/bin/program tree/twin; ln -s bin/program tree/alias; chmod 700 tree tree/bin",
    );
    let list = |root| scratch.run(&format!("cd {root}; find . -printf '%p %y %m %l\\n' | sort"));
    for _ in 0..2 {
        scratch.run("dwindle shrink tree -o out");
        assert_eq!(list("out"), list("tree"));
    }
    scratch.run("cmp original tree/twin; test out/twin -ef out/bin/program; out/alias");
    assert!(scratch.size("out/twin") < scratch.size("original"));
    scratch.run("ln -sf alias tree/twin; dwindle shrink tree -o out");
    assert_eq!(list("out"), list("tree"));
    for name in ["main.c", "alias"] {
        let line = format!("ln -sf ../out/{name} tree; dwindle shrink tree -o out");
        assert!(scratch.try_run(&line).stderr.contains("over what it leads to"), "{name}");
        scratch.run(&format!("rm tree/{name}; cmp main.c out/main.c; out/alias"));
    }
}

#[test]
fn copy_of_a_sparse_file_keeps_its_holes() {
    let scratch = scratch();
    scratch.run(
        "mkdir tree; for _ in 1 2; do truncate -s +20M tree/disk; echo data >> tree/disk; done
         truncate -s +20M tree/disk; dwindle shrink tree -o out; cmp tree/disk out/disk",
    );
    let blocks = |root| scratch.path(format!("{root}/disk")).metadata().unwrap().blocks();
    assert!(blocks("out") <= 2 * blocks("tree"));
}

#[test]
fn output_folder_inside_the_input_is_not_read() {
    require!("gcc");
    let scratch = with_program();
    scratch
        .run("mkdir tree; cp program tree; for _ in 1 2; do dwindle shrink tree -o tree/out; done");
    assert_eq!(scratch.run("ls tree/out"), "program\n");
}

#[test]
fn two_inputs_for_one_output_are_refused_before_any_work() {
    require!("gcc");
    let scratch = with_program();
    let outcome = scratch.try_run("mkdir a; cp program a; dwindle shrink program a/program -o out");
    assert_eq!(outcome.code, Some(2));
    assert!(outcome.stderr.contains("two files"), "{outcome:?}");
    assert!(!scratch.path("out").exists());
}

#[test]
fn tree_with_a_dwz_common_file_still_works() {
    require!("gcc", "dwz", "gdb", "readelf");
    let scratch = with_program();
    scratch.run(
        "mkdir tree; cp program tree/first; gcc -g -O1 *.c -o tree/second
         dwz -m tree/common -M common tree/first tree/second; cp -r tree before",
    );
    let ask = |root| {
        scratch.run(&format!(
            "cd {root}; readelf -wi common
             for file in first second; do
               gdb -nx -batch -ex 'ptype struct shape_42' -ex 'info scope measure_1' $file 2>&1
             done"
        ))
    };
    scratch.run("dwindle shrink tree; dwindle verify before/first tree/first");
    assert_eq!(scratch.compression("tree/common"), CompressionFormat::Zlib);
    assert!(ask("tree").contains("long width_42;"));
    assert_eq!(ask("tree"), ask("before"));
}

#[test]
fn output_that_ends_in_a_slash_is_a_folder() {
    require!("gcc");
    let scratch = with_program();
    scratch.run("dwindle shrink program -o new/deep/; dwindle verify original new/deep/program");
}

#[test]
fn tree_deeper_than_the_limit_of_open_files_is_walked() {
    require!("gcc");
    let scratch = with_program();
    let deep = "d/".repeat(200);
    scratch.run(&format!("mkdir -p {deep}; cp program {deep}; ulimit -n 64; dwindle shrink d"));
    assert!(scratch.size(&format!("{deep}program")) < scratch.size("original"));
}
