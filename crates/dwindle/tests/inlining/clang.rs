//! `dwindle cc`.

use dwindle_policy::Stage;
use dwindle_testkit::require;

use crate::{ANSWER, Project};

fn check_every_kind_of_lto(clang: &str) {
    let project = Project::new(clang);
    for (lto, stages) in [
        ("-fno-lto", &[Stage::NoLto][..]),
        ("-flto=thin", &[Stage::BeforeThinLink, Stage::ThinLink]),
        ("-flto", &[Stage::BeforeFullLink, Stage::FullLink]),
    ] {
        let build = |wrapper: &str, output: &str| {
            let command = format!("{wrapper} {clang} -Oz -Werror {lto}");
            project.run(&format!(
                "{command} -c main.cc stock.cc; {command} -fuse-ld=lld main.o stock.o -o {output}"
            ));
        };
        build("", "stock");
        build("dwindle cc --inline size --model llvm", "followed");
        project.run("rm -f log");
        build("dwindle cc --inline size --model never --log log", "kept");
        assert!(project.are_equal("stock", "followed"), "{lto}");
        assert!(!project.are_equal("stock", "kept"), "{lto}");
        assert_eq!(project.run("./kept"), ANSWER);
        assert_eq!(project.stages_in("log"), stages);
    }
}

#[test]
fn llvm_23_gives_stock_bytes_until_the_model_departs() {
    require!("clang++-23", "ld.lld-23", "llvm-config-23", "c++");
    check_every_kind_of_lto("clang++-23");
}

#[test]
fn llvm_22_gives_stock_bytes_until_the_model_departs() {
    require!("clang++-22", "ld.lld-22", "llvm-config-22", "c++");
    check_every_kind_of_lto("clang++-22");
}

#[test]
fn llvm_19_gives_stock_bytes_until_the_model_departs() {
    require!("clang++-19", "ld.lld-19", "llvm-config-19", "c++");
    check_every_kind_of_lto("clang++-19");
}

#[test]
fn no_model_overrules_what_is_demanded_or_forbidden() {
    require!("clang++", "llvm-config", "c++", "nm");
    let project = Project::new("clang++");
    for (model, expected) in
        [("always", [true, true, false, false]), ("never", [true, true, false, true])]
    {
        project
            .run(&format!("dwindle cc --inline size --model {model} clang++ -Oz main.cc stock.cc"));
        let symbols = project.run("nm a.out");
        let present =
            ["forbidden", "recursive", "demanded", "weigh"].map(|name| symbols.contains(name));
        assert_eq!(present, expected, "{model}");
        assert_eq!(project.run("./a.out"), ANSWER);
    }
}

#[test]
fn the_shipped_model_moves_no_large_frame_into_a_caller() {
    require!("clang++", "llvm-config", "c++");
    let project = Project::new("clang++");
    project.write(
        "deep.cc",
        "void fill(char *), other(int);
         inline void rare() { char buffer[65536]; fill(buffer); }
         void walk(int depth) { depth < 0 ? rare() : other(depth); other(0); }",
    );
    let [shipped, bold] = ["", "--model always"].map(|flags| {
        let line = format!("dwindle cc --inline size {flags} clang++ -Oz -c -fstack-usage deep.cc");
        project.run(&format!("{line}; grep walk deep.su | cut -f 2")).trim().parse::<u32>().unwrap()
    });
    assert!(shipped < 100 && bold > 65536, "{shipped} {bold}");
}

#[test]
fn what_is_no_elf_link_gets_no_flag_for_one() {
    require!("clang", "llvm-config", "c++", "wasm-ld");
    let project = Project::new("clang");
    project.write("f.c", "int f(void) { return 1; }");
    project.run(
        "dwindle cc --inline size clang -Oz -flto -x c-header f.c -o f.pch
         dwindle cc --inline size clang -Oz --target=wasm32 -nostdlib -Wl,--no-entry -fuse-ld=lld f.c -o f.wasm",
    );
    assert!(project.read("f.wasm").starts_with(b"\0asm") && project.path("f.pch").exists());
}

#[test]
fn remarks_are_llvms_own_and_name_each_departure() {
    require!("clang++", "llvm-config", "c++");
    let project = Project::new("clang++");
    let remarks = |wrapper: &str| {
        project.run(&format!(
            "{wrapper} clang++ -Oz -c -Rpass=inline -Rpass-missed=inline main.cc 2>&1"
        ))
    };
    assert_eq!(remarks("dwindle cc --inline size --model llvm"), remarks(""));
    project.write("rules", "dwindle-decisions 1\ninline _Z5weighRK4Item in main\nkeep gone\n");
    let departed = remarks("dwindle cc --inline size --model llvm --decisions rules");
    let departures: Vec<_> = departed.lines().filter(|line| line.contains("dwindle's")).collect();
    assert_eq!(departures.len(), 1, "{departed}");
    assert!(departures[0].contains("'_Z5weighRK4Item' inlined into 'main'"));
}

#[test]
fn debug_info_and_remarks_change_no_decision() {
    require!("clang++", "llvm-config", "c++");
    let project = Project::new("clang++");
    for (log, flags) in [("plain", ""), ("verbose", "-g -Rpass-missed=inline")] {
        project
            .run(&format!("dwindle cc --inline size --log {log} clang++ -Oz {flags} -c stock.cc"));
    }
    assert!(project.log("plain").len() > 50);
    assert!(project.are_equal("plain", "verbose"));
}

#[test]
fn code_built_for_speed_is_left_alone_with_a_warning() {
    require!("clang++", "llvm-config", "c++");
    let project = Project::new("clang++");
    let warning = project.run(
        "clang++ -O2 -c main.cc -o stock.o
         dwindle cc --inline size --model never clang++ -O2 -c main.cc 2>&1",
    );
    assert!(warning.contains("only code built with -Oz or -Os"));
    assert!(project.are_equal("stock.o", "main.o"));
}

#[test]
fn ccache_hits_until_the_model_changes() {
    require!("clang++", "llvm-config", "c++", "ccache");
    let project = Project::new("clang++");
    for (model, output) in [("never", "first"), ("never", "again"), ("always", "changed")] {
        project.run(&format!(
            "cp {model} model
             CCACHE_DIR=$PWD/cache dwindle cc --inline size --model model ccache clang++ -Oz -c main.cc
             mv main.o {output}"
        ));
    }
    assert!(!project.are_equal("first", "changed"));
    assert!(
        project.run("CCACHE_DIR=$PWD/cache ccache --print-stats").contains("direct_cache_hit\t1\n")
    );
}

#[test]
fn the_thin_lto_cache_notices_another_model() {
    require!("clang++", "ld.lld", "llvm-config", "c++");
    let project = Project::new("clang++");
    project.run("clang++ -Oz -flto=thin -c main.cc stock.cc");
    for model in ["never", "always"] {
        project.run(&format!(
            "dwindle cc --inline size --model {model} clang++ -flto=thin -fuse-ld=lld \
             -Wl,--thinlto-cache-dir=cache main.o stock.o -o {model}.out"
        ));
    }
    assert!(!project.are_equal("never.out", "always.out"));
}

#[test]
fn cmake_takes_it_as_a_launcher() {
    require!("clang++", "ld.lld", "llvm-config", "c++", "cmake", "ninja");
    let project = Project::new("clang++");
    project.write(
        "CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.21)\nproject(p CXX)\nadd_executable(p main.cc stock.cc)\n",
    );
    project.run(
        r#"launcher="dwindle;cc;--inline;size;--log;$PWD/log"
           cmake -G Ninja -B build -DCMAKE_CXX_COMPILER=clang++ -DCMAKE_CXX_FLAGS="-Oz -flto" \
             -DCMAKE_EXE_LINKER_FLAGS=-fuse-ld=lld \
             -DCMAKE_CXX_COMPILER_LAUNCHER="$launcher" -DCMAKE_CXX_LINKER_LAUNCHER="$launcher"
           cmake --build build"#,
    );
    assert_eq!(project.run("build/p"), ANSWER);
    assert_eq!(project.stages_in("log"), [Stage::BeforeFullLink, Stage::FullLink]);
}
