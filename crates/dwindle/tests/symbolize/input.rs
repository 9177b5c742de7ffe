//! What `dwindle symbolize` takes, and what it prints.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use dwindle_testkit::require;
use serde_json::{Value, json};

use crate::{Folder, assert_same};

fn sample() -> Folder {
    Folder::built("g++ -g -O1 -fdebug-prefix-map=$PWD=/src")
}

#[test]
fn answers_come_in_the_order_asked_on_any_number_of_threads() {
    require!("g++", "llvm-nm");
    let folder = sample();
    folder.run("(rev addresses | sort | rev; head -n 5 addresses) > mixed; mv mixed addresses");
    let one_by_one = folder.run("xargs -n 20 dwindle symbolize -e program < addresses");
    for threads in ["-j 1", "-j 5"] {
        assert_same(&folder.answers(&format!("-e program {threads}")), &one_by_one, threads);
    }
}

#[test]
fn malformed_line_gets_an_error_and_the_stream_goes_on() {
    require!("g++", "llvm-nm");
    let folder = sample();
    let long = "9".repeat(3 << 20);
    folder.write("addresses", format!("0xzz\nmain\n-4\n10000000000000000\n{long}\n1\n\u{1b}[2J"));
    let outcome = folder.try_run("dwindle symbolize -e program --json < addresses");
    let answers: Vec<Value> =
        outcome.stdout.lines().map(|it| serde_json::from_str(it).unwrap()).collect();
    let is_error: Vec<_> = answers.iter().map(|answer| answer["error"].is_string()).collect();
    assert_eq!(
        (outcome.code, is_error),
        (Some(1), vec![true, false, true, true, true, false, true])
    );
    assert_eq!(answers[1]["frames"][0]["function"], "main");
    assert!(
        outcome.stderr.starts_with("dwindle: line 1: `0xzz` is neither an address nor a symbol\n")
    );
    assert!(
        outcome.stderr.len() < 1000 && !outcome.stderr.contains('\u{1b}'),
        "{}",
        outcome.stderr
    );
    let missing = folder.try_run("dwindle symbolize -e main.cc 1");
    assert_eq!((missing.code, &*missing.stderr), (Some(2), "dwindle: main.cc: not an ELF file\n"));
}

#[test]
fn lists_read_the_same_however_they_were_saved() {
    require!("g++", "llvm-nm");
    let folder = sample();
    let (expected, list) =
        (folder.answers("-e program"), String::from_utf8(folder.read("addresses")).unwrap());
    for variant in [
        format!("\u{feff}{}", list.replace('\n', "\r\n")),
        list.replace('\n', "\r"),
        list.replace('\n', " \t\n\n  "),
        list.replace("0x", "").to_uppercase().trim_end().into(),
        list.replace("0x", "\"0x000").replace('\n', "\", "),
    ] {
        folder.write("addresses", &variant);
        assert_same(&folder.answers("-e program"), &expected, &format!("{:?}", &variant[..20]));
    }
}

#[test]
fn json_has_code_and_data() {
    require!("g++", "llvm-nm");
    let folder = sample();
    let answers = folder.answers("-e program --json");
    let answers = answers.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let deepest = answers
        .filter(|it| it["symbol"]["name"] == "main")
        .max_by_key(|it| it["frames"].as_array().unwrap().len());
    let frames = &deepest.unwrap()["frames"];
    assert_eq!(frames[0]["function"], "geometry::Box<long>::scaled(long) const");
    assert_eq!(
        [&frames[1]["file"], &frames[1]["line"], &frames[1]["inlined"]],
        [&json!("/src/shapes.h"), &json!(5), &json!(true)]
    );
    assert_eq!(
        [&frames[2]["function"], &frames[2]["line"], &frames[2]["inlined"]],
        [&json!("main"), &json!(6), &json!(false)]
    );
    let data: Value =
        serde_json::from_str(&folder.run("dwindle symbolize -e program --json geometry::totals+9"))
            .unwrap();
    assert_eq!(
        [&data["data"]["name"], &data["data"]["size"]],
        [&json!("geometry::totals"), &json!(64)]
    );
    let text = folder.run("dwindle symbolize -e program geometry::totals+9");
    assert!(
        text.ends_with(" geometry::totals+0x9 (data, 64 bytes) at /src/shapes.cc:3\n"),
        "{text}"
    );
}

#[test]
fn names_and_paths_stay_text() {
    require!("gcc");
    let folder = Folder::new();
    folder.write("odd.c", "#line 7 \"/a\\033[2J\\n\\\"b\\377é.c\"\nint main(void) { return 0; }\n");
    folder.run("gcc -g odd.c -o program");
    for tool in ["dwindle symbolize", "shims/addr2line", "shims/llvm-symbolizer"] {
        let answer = folder.run(&format!("{tool} -e program main"));
        assert!(answer.contains(r#"/a\u{1b}[2J\n"b\xffé.c:7"#), "{answer}");
    }
    let answer: Value =
        serde_json::from_str(&folder.run("dwindle symbolize --json -e program main")).unwrap();
    assert_eq!(answer["frames"][0]["file"], "/a\u{1b}[2J\n\"b\u{fffd}é.c");
}

#[test]
fn each_answer_is_flushed_before_the_next_question() {
    require!("g++", "llvm-nm");
    let folder = sample();
    for tool in
        ["dwindle symbolize", "shims/addr2line", "shims/llvm-symbolizer -f=none --output-style=GNU"]
    {
        let mut command = folder.command(&format!("timeout 60 {tool} -e program"));
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut answers = BufReader::new(child.stdout.take().unwrap()).lines();
        for _ in 0..3 {
            child.stdin.as_ref().unwrap().write_all(b"main\n").unwrap();
            assert!(answers.next().unwrap().unwrap().contains("/src/main.cc:3"));
        }
        assert!(child.wait().unwrap().success());
    }
}
