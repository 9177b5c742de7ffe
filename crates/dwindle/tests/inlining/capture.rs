//! `dwindle train corpus`, on what build systems really write.

use dwindle_testkit::require;
use serde_json::{Value, json};

use crate::Project;

fn manifest(project: &Project, program: &str) -> Value {
    project.json(&format!("cat {program}/program.json"))
}

#[test]
fn launchers_cross_compilers_and_gccs_own_flags_are_understood() {
    require!("clang", "ld.lld", "llvm-config", "c++");
    let project = Project::new("clang");
    project.write("f.c", "int twice(int x) { return 2 * x; }");
    project.write("flags", "-m32 -MD -MF f.d");
    for (name, command, flags) in [
        ("meson", "ccache cc -fdiagnostics-color=always -fno-gnu-unique -fno-ipa-sra", json!([])),
        (
            "ours",
            "dwindle cc --inline size --log clang.log clang -flto -fwhole-program-vtables",
            json!([]),
        ),
        (
            "arm",
            "/opt/arm-none-eabi-gcc-12.2 -mthumb",
            json!(["--target=arm-none-eabi", "-mthumb"]),
        ),
        ("narrow", "gcc @flags", json!(["-m32"])),
        ("passed", "clang -mllvm -optimize-regalloc", json!([])),
    ] {
        let entry =
            json!([{ "directory": ".", "file": "f.c", "command": format!("{command} -c f.c") }]);
        project.write("compile_commands.json", entry.to_string());
        project.run(&format!("dwindle train corpus . -o {name}"));
        let manifest = manifest(&project, name);
        assert_eq!(manifest["modules"][0]["flags"], flags);
        assert_eq!(manifest["lto"][0], if name == "ours" { "full" } else { "off" });
    }
    assert!(!project.path("f.d").exists());
}

#[test]
fn a_precompiled_header_need_not_be_built() {
    require!("clang++", "ld.lld", "llvm-config", "c++", "cmake", "ninja");
    let project = Project::new("clang");
    project.write(
        "CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.21)\nproject(p CXX)\nadd_executable(p main.cc stock.cc)\n\
         target_precompile_headers(p PRIVATE <vector>)\n",
    );
    let messages = project.run(
        "CXX=clang++ cmake -G Ninja -B b -DCMAKE_EXPORT_COMPILE_COMMANDS=1 -DCMAKE_BUILD_TYPE=Release
         dwindle train corpus b -o p 2>&1",
    );
    assert!(messages.contains("p: 2 modules") && messages.contains("built with -Oz or -Os"));
}

#[test]
fn a_rust_library_for_c_keeps_only_what_it_exports() {
    require!("clang-23", "llvm-config-23", "c++");
    let project = Project::new("rustc");
    for (name, text) in [
        (
            "Cargo.toml",
            "[package]\nname = 'w'\nedition = '2021'\n[lib]\ncrate-type = ['cdylib', 'rlib']\n",
        ),
        (
            ".cargo/config.toml",
            "build.build-dir = 'own'\nbuild.rustflags = ['--cfg=ours']\nprofile.release.build-override.opt-level = 3",
        ),
        ("build.rs", "fn main() {}"),
        (
            "src/lib.rs",
            "#[cfg(ours)] #[no_mangle] extern \"C\" fn seen() {}\n#[inline(never)] pub fn unseen() { println!() }",
        ),
    ] {
        project.write(&format!("w/{name}"), text);
    }
    let messages = project.run("dwindle train corpus w -o library 2>&1");
    assert!(messages.contains("built with opt-level"), "{messages}");
    assert_eq!(manifest(&project, "library")["roots"], json!(["seen"]));
}
