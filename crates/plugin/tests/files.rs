//! Links, pipes and devices in the place of files.

use std::{fs, thread};

use dwindle_plugin::{database, file};
use dwindle_testkit::Scratch;

#[test]
fn saving_keeps_links_and_pipes_and_leaves_a_private_file_private() {
    let scratch = Scratch::new();
    scratch.run("echo old > private; chmod 600 private; mkfifo pipe");
    scratch.run("ln -s private link; ln -s later dangling");
    let pipe = scratch.path("pipe");
    let reader = thread::spawn(|| fs::read(pipe));
    for name in ["link", "dangling", "pipe"] {
        file::save(&scratch.path(name), b"new").unwrap();
    }
    scratch.run("test -L link; test -L dangling; test -p pipe");
    assert_eq!(scratch.run("stat -c %a private; cat private later"), "600\nnewnew");
    assert_eq!(reader.join().unwrap().unwrap(), b"new");
}

#[test]
fn a_database_may_come_through_a_pipe_but_an_endless_device_is_refused() {
    let scratch = Scratch::new();
    scratch.run("mkfifo pipe");
    let text = r#"[{"directory": "/", "file": "a.c", "command": "cc a.c"}]"#;
    thread::scope(|scope| {
        scope.spawn(|| fs::write(scratch.path("pipe"), format!("\u{feff}{text}")));
        assert_eq!(database::read(&scratch.path("pipe")).unwrap()[0].arguments, ["cc", "a.c"]);
    });
    let error = database::read("/dev/zero".as_ref()).unwrap_err().to_string();
    assert!(error.contains("line 1 column 1"), "{error}");
}
