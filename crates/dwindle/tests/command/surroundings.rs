//! Odd machines, odd paths and other programs: each command does its job or says why not.

use std::io::{self, BufRead, BufReader, Write};
use std::process::Stdio;

use dwindle_testkit::{Scratch, own_mounts, require};

use crate::inspect::Inspect;
use crate::{scratch, with_program};

/// Commands that only read FILE, which is like `original`. `shims/` must exist.
const READERS: [&str; 6] = [
    "dwindle verify original FILE",
    "dwindle sizes FILE",
    "dwindle symbolize --exe=FILE main",
    "shims/addr2line --exe=FILE main",
    "shims/llvm-symbolizer --obj=FILE main",
    "dwindle shrink FILE -o out",
];

fn with_shims() -> Scratch {
    let scratch = with_program();
    scratch.run("dwindle shims shims");
    scratch
}

#[test]
fn fifos_loops_and_devices_are_refused_by_name() {
    require!("gcc");
    let scratch = with_shims();
    scratch.run("mkfifo fifo; ln -s loop loop");
    let writers = ["shims/dwz FILE", "dwindle shrink program -m FILE"];
    for (file, cause) in [("fifo", "regular"), ("loop", "symbolic"), ("/dev/zero", "regular")] {
        for line in READERS.iter().chain(&writers).map(|line| line.replace("FILE", file)) {
            let outcome = scratch.try_run(&format!("timeout 60 {line}"));
            let is_told = outcome.stderr.contains(file) && outcome.stderr.contains(cause);
            assert!(matches!(outcome.code, Some(1 | 2)) && is_told, "{line}: {outcome:?}");
        }
    }
    scratch.run("cmp program original");
}

#[test]
fn odd_names_and_a_missing_build_id_are_no_obstacle() {
    require!("gcc");
    let scratch = with_shims();
    scratch.sample("gcc -g -Wl,--build-id=none", "original");
    for line in READERS.iter().chain(&["shims/dwz FILE"]) {
        let line = line.replace("=FILE", "=\"$name\"").replace("FILE -o out", "-o out FILE");
        let line = line.replace("FILE", "-- \"$name\"");
        scratch.run(&format!("name=$(printf -- '-a \\377'); cp -- original \"$name\"; {line}"));
    }
}

#[test]
fn no_home_no_variables_and_no_proc_are_needed() {
    require!("gcc");
    let scratch = with_shims();
    let Some(unshare) = own_mounts() else { return };
    for line in READERS.iter().chain(&["dwindle shrink FILE"]) {
        let line = line.replace("FILE", "program");
        scratch.run(&format!("{unshare} 'mount -t tmpfs none /proc; env -i PATH=../bin {line}'"));
    }
    assert!(scratch.size("program") < scratch.size("original"));
}

#[test]
fn closed_pipe_is_no_error_and_a_full_one_is() {
    require!("gcc");
    let scratch = with_shims();
    for line in READERS.map(|line| line.replace("FILE", "program")) {
        let (_, writer) = io::pipe().unwrap();
        let output = scratch.command(&line).stdout(writer).output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{line}: {output:?}");
        let outcome = scratch.try_run(&format!("{line} > /dev/full"));
        assert!(outcome.code != Some(0) && outcome.stderr.contains("No space"), "{outcome:?}");
    }
}

#[test]
fn full_disk_and_mount_point_leave_the_file_as_it_was() {
    require!("gcc");
    let scratch = with_program();
    let Some(unshare) = own_mounts() else { return };
    let full = "mount -t tmpfs -o size=256k none disk; cp original disk/program
                cat /dev/zero > disk/filler || true";
    let bound = "touch disk/filler disk/program; mount --bind program disk/program";
    for (setting, cause) in [(full, "No space left"), (bound, "a mount point")] {
        let outcome = scratch.try_run(&format!(
            "mkdir -p disk; {unshare} '{setting}; dwindle shrink -q disk/program || echo $?
             cmp original disk/program; ls -A disk'"
        ));
        assert_eq!(outcome.stdout, "1\nfiller\nprogram\n", "{outcome:?}");
        assert!(outcome.stderr.lines().last().unwrap().contains(cause), "{outcome:?}");
    }
}

#[test]
fn no_name_of_a_file_changes_unless_all_can() {
    require!("gcc");
    let scratch = with_program();
    let Some(unshare) = own_mounts() else { return };
    scratch.run("mkdir a b c; touch bound; ln program a; ln program b; ln program c");
    for (setting, paths) in
        [("mount -o bind,ro c c", "a b c"), ("mount --bind program bound", "bound program")]
    {
        let line = format!("{unshare} '{setting}; dwindle shrink -q {paths} || echo $?'");
        assert_eq!(scratch.run(&line), "1\n");
        assert_eq!(scratch.run("stat -c %h program; ls -A b"), "4\nprogram\n", "{setting}");
    }
    scratch.run(&format!("{unshare} 'mount --bind a b; dwindle shrink a b'"));
    assert!(scratch.size("a/program") < scratch.size("original"));
}

#[test]
fn symlinks_in_the_output_are_never_followed() {
    require!("gcc");
    let scratch = with_program();
    scratch.run(
        r#"mkdir -p in/v1 new/in/current; echo precious >in/v1/program; cp program new/in/current
           ln -s "$PWD/in/v1" in/current; ln -s "$PWD/in/v1/program" in/program
           dwindle shrink in -o out; dwindle shrink in -o out"#,
    );
    for (paths, cause) in [
        ("new/in -o out", "out/current: -o must make a folder here"),
        ("new/in/current original -o out", "out/current: -o must make a folder here"),
        ("program -o out", "out/program: cannot write the output"),
        ("in new/in -o both", "both/in/current: -o would write two files"),
        ("new/in in -o both", "both/in/current: -o would write two files"),
    ] {
        let outcome = scratch.try_run(&format!("dwindle shrink {paths}"));
        assert!(outcome.code != Some(0) && outcome.stderr.contains(cause), "{outcome:?}");
        assert_eq!(scratch.run("cat in/v1/program"), "precious\n", "{paths}");
    }
}

#[test]
fn runs_on_one_file_leave_the_whole_result_of_one() {
    require!("gcc");
    let scratch = with_program();
    scratch.run("dwindle shrink original -o shrunk; mkdir folder");
    for _ in 0..10 {
        let outcome = scratch.try_run(
            "cp original folder/program
             for _ in 1 2 3; do dwindle shrink -q folder/program & done; wait
             cmp shrunk folder/program; ls -A folder",
        );
        assert_eq!(outcome.stdout, "program\n", "{outcome:?}");
        assert!(outcome.stderr.lines().all(|line| line.contains("another")), "{outcome:?}");
    }
}

#[test]
fn file_that_is_cut_short_while_mapped_is_named() {
    require!("gcc");
    let scratch = with_program();
    let mut command = scratch.command("exec dwindle symbolize --json -e program");
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    child.stdin.as_ref().unwrap().write_all(b"main\n").unwrap();
    BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    scratch.write("program", "");
    child.stdin.as_ref().unwrap().write_all(b"measure_1\n").unwrap();
    let output = child.wait_with_output().unwrap();
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code() == Some(2) && message.contains("/program: cut"), "{output:?}");
    assert!(String::from_utf8_lossy(&output.stdout).contains(r#""failed""#), "{output:?}");
}

#[test]
fn user_shrinks_their_own_files_and_takes_over_no_others() {
    require!("gcc", "setpriv");
    let scratch = with_program();
    if scratch.run("id -u") != "0\n" {
        // Only root can make another user's file, and every other test is then run by a user.
        return;
    }
    // The user may not be allowed into the folder of the build.
    scratch.run("cp ../bin/dwindle .; chmod a+rwx . ..; cp program own; chown 65534:65534 own");
    let as_user = "setpriv --reuid 65534 --regid 65534 --clear-groups ./dwindle shrink";
    scratch.expect_failure(&format!("{as_user} program own"), &["program: cannot keep the owner"]);
    scratch.run("cmp program original; dwindle verify original own");
    assert!(scratch.size("own") < scratch.size("original"));
}

#[test]
fn absurd_number_of_threads_still_ends() {
    let scratch = scratch();
    scratch.run("mkdir empty; timeout 60 dwindle shrink -j 1000000 empty");
}

#[test]
fn signal_leaves_no_temporary_files_and_nohup_holds() {
    require!("gcc");
    let scratch = with_program();
    // Nobody reads the page yet, so the command waits.
    let start = "TMPDIR=tmp dwindle sizes -q program --html page &
                 until [ -e tmp/dwindle-*/. ]; do sleep 0.1; done; sleep 0.5";
    scratch.run("mkdir tmp; mkfifo page");
    let ended = scratch.run(&format!("{start}; kill -TERM $!; wait $! || echo $?; ls -A tmp"));
    assert_eq!(ended, "143\n");
    let line =
        format!("trap '' HUP; {start}; kill -HUP $!; timeout 60 cat page; wait $!; rmdir tmp");
    assert!(scratch.run(&line).contains("<table"));
}
