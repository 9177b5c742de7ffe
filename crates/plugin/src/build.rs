//! Compiles the plugin on the user's machine.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{panic, thread};

use dwindle_flow::wire::{hash, hash_all};

use crate::{Compiler, Error, Family, Job, Plugin, clang, rustc, tool};

const PASS: &[(&str, &str)] = &[
    ("shim.cpp", include_str!("../pass/shim.cpp")),
    ("inline_advisor.h", include_str!("../pass/inline_advisor.h")),
    ("lib.rs", include_str!("../pass/lib.rs")),
    ("advisor.rs", include_str!("../pass/advisor.rs")),
    ("ir.rs", include_str!("../pass/ir.rs")),
    ("log.rs", include_str!("../pass/log.rs")),
    ("registers.rs", include_str!("../pass/registers.rs")),
    ("shape.rs", include_str!("../pass/shape.rs")),
    ("pgo_hooks.h", include_str!("../pass/pgo_hooks.h")),
    ("ir/edit.rs", include_str!("../pass/ir/edit.rs")),
    ("ir/parts.rs", include_str!("../pass/ir/parts.rs")),
    ("pgo/mod.rs", include_str!("../pass/pgo/mod.rs")),
    ("pgo/annotate.rs", include_str!("../pass/pgo/annotate.rs")),
    ("pgo/copies.rs", include_str!("../pass/pgo/copies.rs")),
    ("pgo/describe.rs", include_str!("../pass/pgo/describe.rs")),
    ("pgo/instrument.rs", include_str!("../pass/pgo/instrument.rs")),
    ("site.rs", include_str!("../pass/site.rs")),
];
const FOLDERS: [(&str, &[(&str, &str)]); 3] =
    [("policy", dwindle_policy::SOURCES), ("flow", dwindle_flow::SOURCES), ("pass", PASS)];

/// Part of the plugin's file name, so that no dwindle ever loads another's plugin.
pub(crate) static FINGERPRINT: LazyLock<u64> = LazyLock::new(|| {
    let files = FOLDERS.iter().flat_map(|(_, files)| *files);
    hash_all(files.map(|(_, text)| hash(text)))
});

pub struct BuildTools {
    /// Without it, the one for the compiler's LLVM is searched for.
    pub llvm_config: Option<PathBuf>,
    /// It must use the same C++ library as LLVM does.
    pub cxx: PathBuf,
}

impl Default for BuildTools {
    fn default() -> Self {
        Self { llvm_config: None, cxx: "c++".into() }
    }
}

impl Plugin {
    /// Builds the plugin unless it is there already, and checks that the compiler can load it.
    pub fn build(compiler: &Compiler, tools: &BuildTools) -> Result<Self, Error> {
        if let (Ok(found), Ok(scratch)) = (Self::find(compiler), tempfile::tempdir())
            && found.try_in(compiler, scratch.path()).is_ok()
        {
            return Ok(found);
        }
        let plugin = Self::place(compiler.llvm)?;
        let folder = plugin.path.parent().ok_or(Error::NoFolder)?;
        fs::create_dir_all(folder).map_err(Error::at(folder))?;
        let lock = folder.join(format!("llvm{}.lock", plugin.llvm));
        let lock = File::create(&lock).and_then(|file| file.lock().map(|()| file));
        let _lock = lock.map_err(Error::at(folder))?;
        let scratch = tempfile::tempdir_in(folder).map_err(Error::at(folder))?;
        // Another process may have built it while we waited.
        if plugin.path.is_file() && plugin.try_in(compiler, scratch.path()).is_ok() {
            return Ok(plugin);
        }
        let headers = find_headers(compiler, tools)?;
        let draft = Self { path: compile(scratch.path(), &headers, &tools.cxx)?, ..plugin };
        draft.try_in(compiler, scratch.path())?;
        fs::rename(&draft.path, &plugin.path).map_err(Error::at(&plugin.path))?;
        Ok(plugin)
    }

    fn try_in(&self, compiler: &Compiler, scratch: &Path) -> Result<(), Error> {
        let mut command = Command::new(&compiler.program);
        let job = Job::default();
        match compiler.family {
            Family::Clang => {
                command.args(clang::compile_flags(self, &job)).args(["-Oz", "-c", "-xc"])
            }
            Family::Rustc { .. } => {
                rustc::load(&mut command, compiler, self, &job, "probe");
                command.args([
                    "--crate-name=probe",
                    "--crate-type=lib",
                    "-Copt-level=z",
                    "--emit=obj",
                ])
            }
        };
        tool::run(command.arg("-").arg("-o").arg(scratch.join("probe.o"))).map(drop)
    }
}

/// Returns the flags that find them.
fn find_headers(compiler: &Compiler, tools: &BuildTools) -> Result<Vec<String>, Error> {
    let llvm = compiler.llvm;
    let beside = tool::resolve(&compiler.program).map(|real| real.with_file_name("llvm-config"));
    let candidates: Vec<PathBuf> = match &tools.llvm_config {
        Some(chosen) => vec![chosen.clone()],
        None => beside
            .into_iter()
            .chain([format!("llvm-config-{llvm}").into(), "llvm-config".into()])
            .collect(),
    };
    let flags = candidates.iter().find_map(|config| {
        let ask = |question| tool::run(Command::new(config).arg(question)).ok();
        let folder = ask("--includedir")?.trim_end().to_owned();
        let fits = tool::major_after("", &ask("--version")?) == Some(llvm)
            && Path::new(&folder).join("llvm/Analysis/InlineAdvisor.h").is_file();
        let all = ask("--cxxflags")?;
        let abi = all
            .split_whitespace()
            .filter(|flag| flag.starts_with("-D") || flag.starts_with("-std"));
        fits.then(|| abi.map(String::from).chain([format!("-I{folder}")]).collect())
    });
    flags.ok_or(Error::NoHeaders { llvm })
}

fn compile(scratch: &Path, headers: &[String], cxx: &Path) -> Result<PathBuf, Error> {
    for (folder, files) in FOLDERS {
        for (name, text) in files {
            let path = scratch.join(folder).join(name);
            let made = fs::create_dir_all(path.with_file_name(""));
            made.and_then(|()| fs::write(&path, text)).map_err(Error::at(&path))?;
        }
    }
    let (shim, library) = thread::scope(|scope| {
        let shim =
            thread::Builder::new().spawn_scoped(scope, || compile_shim(scratch, headers, cxx));
        let library = compile_library(scratch);
        let shim = match shim {
            Ok(thread) => thread.join().unwrap_or_else(|payload| panic::resume_unwind(payload)),
            Err(_) => compile_shim(scratch, headers, cxx),
        };
        (shim, library)
    });
    let plugin = scratch.join("plugin.so");
    let mut command = Command::new(cxx);
    command.arg("-shared").arg(shim?).arg(library?);
    // Our Rust library stays hidden from rustc's own, and a missing symbol fails at once.
    command.args(["-s", "-Wl,--exclude-libs,ALL,--gc-sections,-z,now", "-pthread", "-ldl", "-o"]);
    tool::run(command.arg(&plugin))?;
    Ok(plugin)
}

fn compile_shim(scratch: &Path, headers: &[String], cxx: &Path) -> Result<PathBuf, Error> {
    let (mut command, object) = (Command::new(cxx), scratch.join("shim.o"));
    command.args(headers).args(["-c", "-O1", "-DNDEBUG", "-fPIC", "-pthread"]);
    // rustc's LLVM has no type information to derive from.
    command.args(["-fno-rtti", "-fno-exceptions"]);
    tool::run(command.arg(scratch.join("pass/shim.cpp")).arg("-o").arg(&object))?;
    Ok(object)
}

fn compile_library(scratch: &Path) -> Result<PathBuf, Error> {
    let rustc = |name: &str, folder: &str, flags: &[&str]| {
        let mut command = Command::new("rustc");
        command.args(["--edition=2024", "-O", "-Cpanic=abort", "-Ccodegen-units=1"]);
        command.args(["--crate-name", name]).arg(scratch.join(folder).join("lib.rs")).args(flags);
        tool::run(command.arg("--out-dir").arg(scratch).arg("-L").arg(scratch))
    };
    rustc("dwindle_policy", "policy", &["--crate-type=rlib"])?;
    rustc("dwindle_flow", "flow", &["--crate-type=rlib"])?;
    let flags = ["--crate-type=staticlib", "--extern=dwindle_policy", "--extern=dwindle_flow"];
    rustc("pass", "pass", &flags)?;
    Ok(scratch.join("libpass.a"))
}
