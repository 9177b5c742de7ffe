//! The loop in two commands, and the caches around it.

use dwindle_testkit::require;

use crate::Project;

#[test]
fn a_cmake_project_takes_two_commands() {
    require!("clang++", "llvm-config", "llvm-profdata", "c++", "cmake", "make", "readelf");
    let project = Project::without_plugin();
    project.write(
        "CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.21)\nset(CMAKE_CXX_COMPILER_LAUNCHER env CACHE PATH \"\" FORCE)
         project(app CXX)\nadd_subdirectory(parts)
         add_executable(app main.cc)\ntarget_link_libraries(app parts)\n",
    );
    project.write("parts/CMakeLists.txt", "add_library(parts SHARED ../owner.cc ../guest.cc)");
    let refused = project.try_run("mkdir build; touch build/Makefile; dwindle pgo train . -- true");
    assert!(refused.stderr.contains("is not CMake's"), "{refused:?}");
    project.run("mv build/Makefile build/.gitkeep");
    assert_eq!(project.try_run("CXX=missing dwindle pgo train . -- true").code, Some(2));
    project.run("dwindle pgo train . -- env -i build/app");
    project.run("dwindle pgo build .");
    let sections =
        project.run("readelf -SW build/parts/CMakeFiles/parts.dir/__/guest.cc.o build/app");
    assert!(sections.contains(".text.hot.") && !sections.contains("__llvm_prf"), "{sections}");
    assert!(project.run("build/app").ends_with("one address\n"));
    let report = project.check("dwindle.profdata build");
    assert!(report["lost"] == 0 && report["build"] == "dwindle", "{report}");

    let rules = "cat build/CMakeFiles/app.dir/build.make";
    assert!(project.run(rules).contains("--profile-use"));
    assert!(
        !project
            .run(&format!("cmake -DDWINDLE_LAUNCHER= build; {rules}"))
            .contains("--profile-use")
    );
}

#[test]
fn cmake_may_have_configurations_a_launcher_and_an_unused_compiler() {
    require!("clang", "llvm-config", "llvm-profdata", "c++", "cmake", "ninja", "ccache");
    let project = Project::without_plugin();
    project.write("CMakeLists.txt", "project(app)\nadd_executable(app app.cc)\n");
    project.write("app.cc", "int main() {}");
    // The C library keeps the signals from 32 on to itself.
    let settings = "ulimit -n; grep SigIgn /proc/self/status | cut -c 18-";
    project.run(&format!(
        "export CCACHE_DIR=$PWD/ccache; ulimit -Sn 500; sh -c '{settings}' > before
         CC=gcc CXX='ccache clang++' cmake -Wno-dev -B build -G 'Ninja Multi-Config'
         dwindle pgo train . -- sh -c 'build/Release/app; ({settings}) > inside'"
    ));
    assert_eq!(project.run("cat inside"), project.run("cat before"));
}

#[test]
fn a_cargo_project_takes_two_commands_and_is_rebuilt_for_a_new_profile() {
    require!("llvm-config-23", "llvm-profdata-23", "c++");
    let project = Project::without_plugin().with_manifest("");
    project.write("build.rs", "fn main() {}");
    project.run("dwindle pgo train . -o 'a%p' -- target/release/tally; mv 'a%p' dwindle.profdata");
    let is_rebuilt = || project.run("dwindle pgo build . 2>&1").contains("Compiling");
    assert!(is_rebuilt() && !is_rebuilt());
    assert_eq!(project.run("target/release/tally; find . -name '*.profraw'"), "40000\n");
    project.run("dwindle pgo merge dwindle.profdata dwindle.profdata");
    assert!(is_rebuilt());

    for (workload, cause) in [("true", "did not run the program"), ("false", "the workload failed")]
    {
        let before = project.read("dwindle.profdata");
        let outcome = project.try_run(&format!("dwindle pgo train . -- {workload}"));
        assert!(outcome.code == Some(2) && outcome.stderr.contains(cause), "{outcome:?}");
        assert!(project.read("dwindle.profdata") == before);
    }

    // The pipe ends when the workload does.
    project.run(
        "mkfifo pipe; dwindle pgo train . -- sh -c 'exec sleep 300 >pipe' >log 2>&1 &
         exec 3<pipe; kill -TERM $!; timeout 100 cat <&3",
    );
}

#[test]
fn the_code_that_names_a_raw_profile_is_hardened_like_the_rest() {
    require!("clang", "llvm-config", "llvm-objdump", "c++");
    let code = Project::new("clang").run(
        "echo 'int one(void) { return 1; }' >one.c
         dwindle cc --profile-generate clang --target=aarch64-linux-gnu -O2 -c one.c \
             -mbranch-protection=standard
         llvm-objdump --disassemble-symbols=dwindle.name_profile one.o",
    );
    assert!(code.contains("bti\tc"), "{code}");
}

#[test]
fn cargo_dwindle_keeps_the_configured_wrapper() {
    require!("llvm-config-23", "c++");
    let project = Project::new("rustc").with_manifest("");
    project.write(".cargo/config.toml", "[build]\nrustc-wrapper = 'tools/wrapper'\n");
    project.write("tools/wrapper", "#!/bin/sh\necho \"$@\" >> \"$0.log\"\nexec \"$@\"\n");
    let programs = std::path::Path::new(env!("CARGO_BIN_EXE_cargo-dwindle")).with_file_name("");
    let log = project.run(&format!(
        "chmod +x tools/wrapper; cd src; PATH='{}':$PATH RUSTC_WORKSPACE_WRAPPER=env cargo dwindle --profile-generate build --release
         cat ../tools/wrapper.log",
        programs.display()
    ));
    assert!(log.contains("-C profile-generate"), "{log}");
}

#[test]
fn ccache_compiles_again_once_the_shapes_are_cleared() {
    require!("clang++", "llvm-config", "llvm-profdata", "c++", "ccache");
    let project = Project::new("clang++");
    let train = "export CCACHE_DIR=$PWD/ccache; rm -rf raw
                 dwindle cc --profile-generate=raw ccache clang++ -O2 -c sorter.cc
                 dwindle cc --profile-generate=raw clang++ sorter.o; ./a.out >/dev/null
                 dwindle pgo merge -q raw 2>&1; ccache --print-stats | grep ^cache_miss";
    assert_eq!(project.run(train), "cache_miss\t1\n");
    assert_eq!(project.run(train), "cache_miss\t1\n");
    project.run("dwindle cache --clear");
    assert_eq!(project.run(train), "cache_miss\t2\n");
}
