//! What survives when a file is replaced.

use dwindle_testkit::{require, skip};

use crate::inspect::Inspect;
use crate::with_program;

#[test]
fn mode_owner_and_date_survive() {
    require!("gcc");
    let scratch = with_program();
    scratch.run("[ $(id -u) != 0 ] || chown 12:34 program; chmod 2550 program");
    let describe = || scratch.run("stat -c '%a %u %g %y' program");
    let before = describe();
    assert_eq!(scratch.report("shrink program")["total"]["rewritten"], 1);
    assert_eq!(describe(), before);
}

#[test]
fn extended_attributes_survive() {
    require!("gcc");
    let scratch = with_program();
    if xattr::set(scratch.path("program"), "user.origin", b"here").is_err() {
        return skip("the temporary folder takes no extended attributes");
    }
    assert_eq!(scratch.report("shrink program")["total"]["rewritten"], 1);
    assert_eq!(xattr::get(scratch.path("program"), "user.origin").unwrap().unwrap(), b"here");
}

#[test]
fn named_symlink_stays_and_its_target_shrinks() {
    require!("gcc");
    let scratch = with_program();
    scratch.run("ln -s program alias; dwindle shrink alias program; test -L alias");
    assert!(scratch.size("program") < scratch.size("original"));
}

#[test]
fn given_hard_links_stay_links_and_others_are_reported() {
    require!("gcc");
    let scratch = with_program();
    scratch.run("mkdir tree; ln program tree/twin; ln program stranger");
    let report = scratch.report("shrink program tree");
    assert_eq!(report["files"][0]["notes"][0], "1 other hard link still names the old file");
    scratch.run("test program -ef tree/twin; cmp stranger original");
    assert!(scratch.size("program") < scratch.size("original"));
}

#[test]
fn output_that_leads_to_the_input_by_another_way_is_refused() {
    require!("gcc");
    let scratch = with_program();
    scratch.run("ln -s program alias");
    for line in ["program -o alias", "program -o .", "program main.c -o .", ". -o new/.."] {
        let outcome = scratch.try_run(&format!("dwindle shrink {line}"));
        assert_eq!(outcome.code, Some(2), "{line}");
        assert!(outcome.stderr.contains("this input itself"), "{outcome:?}");
    }
    scratch.run("! dwindle shrink program -o program/; cmp program original");

    let Some(unshare) = dwindle_testkit::own_mounts() else { return };
    scratch.run("mkdir -p tree/bin out/bin; ln program tree/bin");
    for line in ["tree/bin/program -o out/bin/program", "tree -o out"] {
        let line = format!("{unshare} 'mount --bind tree/bin out/bin; dwindle shrink {line}'");
        assert!(scratch.try_run(&line).stderr.contains("this input itself"), "{line}");
    }
}

#[test]
fn output_that_names_the_input_works_in_place() {
    require!("gcc");
    let scratch = with_program();
    scratch.run("dwindle shrink program -o ./program; dwindle verify original program");
    assert!(scratch.size("program") < scratch.size("original"));
}

#[test]
fn output_that_is_no_regular_file_is_not_replaced() {
    require!("gcc");
    let scratch = with_program();
    scratch.expect_failure("mkfifo pipe; dwindle shrink program -o pipe", &["not a regular file"]);
    scratch.run("test -p pipe");
}
