//! Running processes: what is shown, and that they run on unharmed.

use std::assert_matches;
use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::process::{Child, Stdio};
use std::thread::sleep;
use std::time::Duration;

use dwindle_testkit::{Scratch, own_mounts, require};
use serde_json::Value;

use crate::{bt, built, functions, list, text, value};

struct Server {
    scratch: Scratch,
    child: Child,
}

impl Server {
    fn start(state: &str) -> Self {
        Self::start_with(&format!("exec ./program {state}"))
    }

    fn start_with(line: &str) -> Self {
        let scratch = built("gcc -g -pthread server.c");
        let mut command = scratch.command(line);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
        Self { scratch, child }
    }

    fn bt(&self) -> Value {
        bt(&self.scratch, &format!("--pid {}", self.child.id()))
    }

    /// It fails if it missed a signal, and hangs if it is still stopped.
    fn assert_ends_well(mut self) {
        assert!(self.child.wait().unwrap().success());
    }
}

#[test]
fn deleted_program_shows_names_heap_strings_and_a_deep_stack() {
    require!("gcc");
    let server = Server::start("10000");
    server.scratch.run("rm program");
    let report = server.bt();
    assert!(value(&report, "serve", "greeting").ends_with(" \"from the heap\""));
    let names = functions(&report["stacks"][0]);
    assert_eq!(names.iter().filter(|&&name| name == "dive").count(), 10001);
    assert_eq!(names.last(), Some(&"main"));
    let idlers = list(&report["stacks"][1]["threads"]).iter().map(|it| text(&it["name"]));
    assert_eq!(idlers.collect::<Vec<_>>(), ["idler"; 3]);
    assert!(report["stacks"][1]["end"].is_null() && report["signal"].is_null());
    server.assert_ends_well();
}

#[test]
fn loaded_library_keeps_its_frames_after_another_replaces_it() {
    require!("gcc", "setpriv");
    let build = "gcc -g -fomit-frame-pointer -shared -fPIC plugin.c -o plugin.so -Wl,--build-id";
    let server = Server::start_with(&format!("{build}=0xabcdef; exec ./program ./plugin.so"));
    let expected = ["serve", "dive", "relay", "main"];
    assert!(functions(&server.bt()["stacks"][0]).ends_with(&expected));
    let keep = "install -D plugin.so debug/.build-id/ab/cdef.debug";
    server.scratch.run(&format!("{keep}; rm plugin.so; {build}=0x123456 -Drelay=other"));
    let is_root = server.scratch.run("id -u") == "0\n";
    if is_root {
        assert!(functions(&server.bt()["stacks"][0]).ends_with(&expected));
    }
    // Others may not open the deleted file. Its code is in the process, and its names in the debug file.
    let lower = if is_root { "setpriv --bounding-set -sys_admin,-checkpoint_restore" } else { "" };
    let line = format!("{lower} dwindle bt --json --debug-dir debug -p {}", server.child.id());
    let report: Value = serde_json::from_str(&server.scratch.run(&line)).unwrap();
    assert!(functions(&report["stacks"][0]).ends_with(&expected), "{report:#}");
    assert!(list(&report["stacks"][0]["frames"]).iter().all(|frame| frame["inferred"] == false));
    server.assert_ends_well();
}

#[test]
fn debug_file_is_found_in_the_mount_namespace_of_the_process() {
    require!("gcc", "objcopy");
    let Some(unshare) = own_mounts() else { return };
    let inside =
        "mount -t tmpfs none private; cd private; objcopy --only-keep-debug ../program info
                  objcopy -S --add-gnu-debuglink=info ../program server; exec ./server 2";
    let server = Server::start_with(&format!("mkdir private; exec {unshare} '{inside}'"));
    assert_eq!(server.scratch.run("ls private"), "");
    assert_eq!(value(&server.bt(), "dive", "depth"), "0");
    server.assert_ends_well();
}

#[test]
fn process_that_execs_meanwhile_hangs_neither_us_nor_itself() {
    require!("gcc");
    let server = Server::start("exec");
    let line = format!("exec timeout 20 dwindle bt --no-values -p {}", server.child.id());
    for _ in 0..40 {
        let outcome = server.scratch.try_run(&line);
        assert_matches!(outcome.code, Some(0 | 2), "{outcome:?}");
    }
    server.scratch.run("touch enough");
    server.assert_ends_well();
}

#[test]
fn constant_that_the_process_has_changed_is_not_read_from_its_file() {
    require!("gcc");
    let server = Server::start("patch");
    assert!(value(&server.bt(), "serve", "greeting").ends_with(" \"patched\""));
    server.assert_ends_well();
}

#[test]
fn no_signal_is_lost_even_if_we_are_killed() {
    require!("gcc");
    let server = Server::start("storm");
    for round in 0..20 {
        assert!(functions(&server.bt()["stacks"][0]).contains(&"serve"));
        let mut command =
            server.scratch.command(&format!("exec dwindle bt -p {}", server.child.id()));
        let mut doomed = command.stdout(Stdio::null()).spawn().unwrap();
        sleep(Duration::from_micros(300 * round));
        doomed.kill().and_then(|()| doomed.wait()).unwrap();
    }
    server.assert_ends_well();
}

#[test]
fn suspending_us_does_not_hold_the_process() {
    require!("gcc");
    let server = Server::start("10000");
    let line = format!(
        r#"look() {{ state=Z; read _ _ state _ 2> /dev/null < /proc/$1/stat || :; }}
        for _ in 1 2 3; do
            dwindle bt -p {0} > /dev/null &
            until look {0}; [ $state = t ] || {{ look $!; [ "${{state:-Z}}" = Z ]; }}; do :; done
            kill -TSTP $! || :; sleep 0.2; look $!; ours=$state; look {0}; both=$ours$state
            until look $!; [ "${{state:-Z}}" = Z ]; do kill -CONT $! || :; sleep 0.01; done
            [ "$both" != Tt ]
        done"#,
        server.child.id()
    );
    // The kernel does not suspend a group that has no parent outside it.
    assert!(server.scratch.command(&line).process_group(0).status().unwrap().success());
    server.assert_ends_well();
}

#[test]
fn thread_that_will_not_stop_is_described_and_holds_up_no_other() {
    require!("gcc");
    let server = Server::start("stuck");
    let report = server.bt();
    assert!(functions(&report["stacks"][0]).contains(&"serve"));
    let blocked = &list(&report["stacks"]).last().unwrap()["threads"][0]["blocked"];
    assert!(text(&blocked["state"]).starts_with('D'), "{report:#}");
    assert_eq!(blocked["system_call"], libc::SYS_vfork);
    server.assert_ends_well();
}

#[test]
fn process_whose_main_thread_has_ended_is_read() {
    require!("gcc");
    let server = Server::start("headless");
    let report = server.bt();
    assert!(
        list(&report["stacks"]).iter().any(|it| functions(it).contains(&"outlive")),
        "{report:#}"
    );
    server.assert_ends_well();
}

#[test]
fn stopped_process_stays_stopped() {
    require!("gcc");
    let server = Server::start("0");
    let pid = server.child.id();
    let await_stop =
        format!("timeout 10 sh -c 'until grep -q \"^State:.T\" /proc/{pid}/status; do :; done'");
    server.scratch.run(&format!("kill -STOP {pid}; {await_stop}"));
    assert!(functions(&server.bt()["stacks"][0]).contains(&"serve"));
    server.scratch.run(&format!("{await_stop}; kill -CONT {pid}"));
    server.assert_ends_well();
}

#[test]
fn refused_attach_says_why() {
    let scratch = Scratch::new().with_program(env!("CARGO_BIN_EXE_dwindle"));
    // No process may trace itself, and none has so high an ID.
    for (pid, why) in [("$$", "CAP_SYS_PTRACE"), ("99999999", "no such process")] {
        let outcome = scratch.try_run(&format!("exec dwindle bt --pid {pid}"));
        assert!(outcome.code == Some(2) && outcome.stderr.contains(why), "{outcome:?}");
    }
}
