//! Separate debug files are found wherever they usually are, and never used if they do not belong.

use dwindle_testkit::require;

use crate::{Folder, assert_same};

/// Moves the debug info of `program` to `debug`, and returns the answers from before.
pub fn strip(folder: &Folder) -> String {
    let whole = folder.answers("-e program");
    folder.run("objcopy --only-keep-debug program debug; strip program");
    whole
}

#[test]
fn debug_file_is_found_by_build_id() {
    require!("g++", "llvm-nm");
    let folder = Folder::built("g++ -g -O2 -Wl,--build-id");
    let (whole, inner, id) =
        (strip(&folder), folder.build_id_path("program"), folder.build_id("program"));
    folder.run(&format!(
        "install -D debug root/usr/lib/debug/{inner}; install -D program root/opt/server"
    ));
    for flags in [
        "-e program --debug-dir nowhere --debug-dir root/usr/lib/debug",
        "-e program --sysroot root",
        "-e /opt/server --sysroot root",
        &format!("--build-id {id} --sysroot root"),
    ] {
        assert_same(&folder.answers(flags), &whole, flags);
    }
    let by_variable =
        folder.run("DWINDLE_DEBUG_DIRS=a:root/usr/lib/debug shims/addr2line -se program main");
    assert_eq!(by_variable, "main.cc:3\n");
}

#[test]
fn debug_file_is_found_by_debuglink_and_checked_by_its_sum() {
    require!("g++", "llvm-nm");
    let folder = Folder::built("g++ -g -O2 -Wl,--build-id=none");
    let whole = strip(&folder);
    folder.run("objcopy --add-gnu-debuglink=debug program; install -D program root/opt/program");
    for place in ["root/opt", "root/opt/.debug", "root/usr/lib/debug/opt"] {
        folder.run(&format!("install -D debug {place}/debug"));
        assert_same(&folder.answers("-e root/opt/program --sysroot root"), &whole, place);
        folder.run(&format!("rm {place}/debug"));
    }
    folder.run("echo >> debug");
    let (complaint, answers) = folder.complaint("-e program");
    assert!(
        complaint.contains("debug (its checksum is not the one in the debuglink)"),
        "{complaint}"
    );
    assert!(!answers.contains(".cc"), "{answers}");
}

#[test]
fn debug_file_with_another_build_id_is_never_used() {
    require!("g++", "llvm-nm");
    let folder = Folder::built("g++ -g -O2 -Wl,--build-id=0x11112222");
    strip(&folder);
    folder.run(
        "g++ shapes.o main.o -Wl,--build-id=0x33334444 -o other
         objcopy --add-gnu-debuglink=other program; install -D other dir/.build-id/11/112222.debug",
    );
    let (complaint, answers) = folder.complaint("-e program --debug-dir dir");
    assert!(
        complaint
            .contains("program: found no debug info; looked in dir/.build-id/11/112222.debug (")
    );
    assert_eq!(
        complaint.matches("(its build ID is 33334444, not 11112222)").count(),
        2,
        "{complaint}"
    );
    assert!(answers.lines().all(|line| line.ends_with(" ??")), "{answers}");
    assert_eq!(folder.answers("-e program -q"), answers);
}

#[test]
fn common_file_is_found_in_an_unpacked_package_and_missed_aloud() {
    require!("g++", "dwz", "llvm-nm");
    let folder = Folder::built("g++ -g -O2 -Wl,--build-id");
    let (whole, inner) = (strip(&folder), folder.build_id_path("program"));
    folder.run("cp debug twin; dwz -m common -M /usr/lib/debug/.dwz/sample.debug debug twin");
    let (complaint, _) = folder.complaint("-e debug");
    assert!(
        complaint.contains("found no common file /usr/lib/debug/.dwz/sample.debug"),
        "{complaint}"
    );
    folder.run(&format!(
        "install -D debug root/usr/lib/debug/{inner}; install -D common root/usr/lib/debug/.dwz/sample.debug"
    ));
    let direct = format!("-e root/usr/lib/debug/{inner}");
    for flags in ["-e program --sysroot root", "-e program --debug-dir root/usr/lib/debug", &direct]
    {
        assert_same(&folder.answers(flags), &whole, flags);
    }
    folder.run("cp twin root/usr/lib/debug/.dwz/sample.debug");
    assert!(folder.complaint(&direct).0.contains("sample.debug (its build ID is "));
}

#[test]
fn symbols_serve_when_there_is_no_debug_info() {
    require!("g++", "xz", "llvm-nm");
    let folder = Folder::built("g++ -O2");
    let (complaint, by_table) = folder.complaint("-e program");
    assert!(
        complaint.contains("found no debug info; looked in /usr/lib/debug/.build-id/"),
        "{complaint}"
    );
    assert!(by_table.contains(" geometry::measure(long, long)+0x5\n"), "{by_table}");
    folder.run("objcopy --only-keep-debug program mini; strip program");
    folder.run("objcopy --add-gnu-debuglink=mini program linked");
    assert_same(&folder.answers("-e linked"), &by_table, "a debug file with symbols only");
    folder.run(
        "xz mini
         objcopy --add-section .gnu_debugdata=mini.xz program",
    );
    assert_same(&folder.complaint("-e program").1, &by_table, "MiniDebugInfo");
    folder.run("g++ -shared -fPIC -O2 -s shapes.cc -o library");
    let exported = folder.run("dwindle symbolize -qe library _ZN8geometry7measureEll+3");
    assert!(exported.ends_with(" geometry::measure(long, long)+0x3\n"), "{exported}");
}
