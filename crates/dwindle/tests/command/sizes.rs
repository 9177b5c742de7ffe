//! `sizes`.

use dwindle_testkit::require;
use serde_json::Value;

use crate::inspect::Inspect;
use crate::{scratch, with_program};

fn row<'a>(report: &'a Value, list: &str, name: &str) -> &'a Value {
    let found = report[list].as_array().unwrap().iter().find(|row| row["name"] == name);
    found.unwrap_or_else(|| panic!("no {name} in {}", report[list]))
}

#[test]
fn parts_add_up_and_results_are_those_of_the_jobs() {
    require!("gcc", "xz");
    let scratch = with_program();
    let report = scratch.report("sizes program --packages --top 1000");
    let info = scratch.section_range("program", ".debug_info").len() as u64;
    let sum = |list: &str| -> u64 {
        report[list].as_array().unwrap().iter().map(|row| row["bytes"].as_u64().unwrap()).sum()
    };
    assert_eq!(row(&report, "sections", ".debug_info")["bytes"], info);
    assert_eq!(sum("units"), info);
    assert!((info * 9 / 10..info).contains(&sum("kinds")));
    assert_eq!(row(&report, "kinds", "member")["count"], 4 * 100 * 3);
    assert_eq!(row(&report, "types", "shape_42")["count"], 4);
    for job in ["dedup", "shrink"] {
        scratch.run(&format!("dwindle {job} program -o out; xz -fk out"));
        let near = |field: &str, file| {
            let bytes = row(&report, "results", job)[field].as_u64().unwrap();
            bytes.abs_diff(scratch.size(file)) <= bytes / 30
        };
        assert!(near("bytes", "out") && near("xz_bytes", "out.xz"), "{report}");
    }
    scratch.run("cmp program original");
}

#[test]
fn crates_and_their_types_are_named() {
    require!("rustc");
    let scratch = scratch();
    let source = "mod shapes { pub struct Square(pub u8); }
                  fn main() { std::hint::black_box(shapes::Square(1)); }";
    scratch.compile("rustc -g -Cprefer-dynamic", &[("app.rs", source)], "program");
    let report = scratch.report("sizes program --top 1000");
    assert_eq!(row(&report, "types", "app::shapes::Square")["count"], 1);
    assert_eq!(row(&report, "namespaces", "app")["count"], 1);
}

#[test]
fn page_shows_hostile_names_as_text_in_a_browser() {
    require!("gcc", "chromium");
    const HOSTILE: &str = "\"><img src=x onerror=alert(1)></div><script>'&lt;\x1b[2J";
    let scratch = scratch();
    let placeholder = "x".repeat(HOSTILE.len());
    let source = format!("struct {placeholder} {{ int a, b, c; }} value; int main(void) {{}}");
    scratch.compile("gcc -g", &[("main.c", &source)], "program");
    let mut bytes = scratch.read("program");
    let start = bytes.windows(HOSTILE.len()).position(|it| it == placeholder.as_bytes()).unwrap();
    bytes[start..][..HOSTILE.len()].copy_from_slice(HOSTILE.as_bytes());
    scratch.write("<i>", bytes);
    assert!(!scratch.run("dwindle sizes '<i>' --html page.html").contains('\x1b'));
    assert_eq!(scratch.try_run("dwindle sizes program --html ./program").code, Some(2));
    assert_eq!(scratch.try_run("dwindle sizes --html program '<i>'").code, Some(2));

    // The browser may reach nothing but the page.
    let document = scratch.run(
        "HOME=$PWD DBUS_SESSION_BUS_ADDRESS=disabled: DBUS_SYSTEM_BUS_ADDRESS=disabled: \
         chromium --headless --no-sandbox --disable-gpu --disable-background-networking \
         --no-proxy-server --host-resolver-rules='MAP * ~NOTFOUND' --dump-dom file://$PWD/page.html",
    );
    let shown = "</b> \"&gt;&lt;img src=x onerror=alert(1)&gt;&lt;/div&gt;&lt;script&gt;'&amp;lt;";
    assert!(document.contains(shown) && document.contains("<h1>&lt;i&gt;</h1>"), "{document}");
    // Outside the quotes of attributes, every `<` opens a tag.
    let tags = document.split("title=\"").map(|part| part.split_once('"').map_or(part, |it| it.1));
    assert!(tags.into_iter().all(|part| !part.contains("<img") && !part.contains("<script")));
}
