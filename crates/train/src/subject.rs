//! Builds and links a captured program as its own compiler would.

use std::collections::BTreeMap;
use std::fs;
use std::path::{self, Path, PathBuf};
use std::process::Command;

use dwindle_plugin::{Compiler, Family, Plugin, clang, tool};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use crate::corpus::module_path;
use crate::linked::{self, Linked};
use crate::{Error, Program};

pub struct Toolchain {
    pub(crate) clang: PathBuf,
    lld: PathBuf,
    pub(crate) plugin: Plugin,
}

impl Toolchain {
    /// Tools that read the modules of this version of LLVM: the `chosen` clang's, or else those of
    /// plain `clang` if it is new enough, or else that version's own.
    pub fn for_modules(llvm: u32, chosen: Option<&Path>) -> Result<Self, Error> {
        let is_too_old = |clang: &Path| match Compiler::identify(clang) {
            Ok(compiler) => compiler.llvm < llvm,
            Err(_) => chosen.is_none() && llvm > 0,
        };
        let clang = chosen.unwrap_or("clang".as_ref());
        if !is_too_old(clang) {
            return Self::find(clang);
        }
        let own = PathBuf::from(format!("clang-{llvm}"));
        if chosen.is_some() || tool::resolve(&own).is_none() {
            return Err(Error::at(clang)(format!(
                "cannot read the modules of LLVM {llvm}: install clang-{llvm} and lld-{llvm}, or \
                 name such a clang with --clang"
            )));
        }
        Self::find(&own)
    }

    pub fn find(clang: &Path) -> Result<Self, Error> {
        let compiler = Compiler::identify(clang)?;
        if compiler.family != Family::Clang {
            return Err(Error::at(clang)("training builds every language with clang"));
        }
        // Commands run in other folders.
        let is_path = clang.components().count() > 1;
        let clang =
            if is_path { path::absolute(clang).map_err(Error::at(clang))? } else { clang.into() };
        Ok(Self { clang, plugin: Plugin::find(&compiler)?, lld: clang::find_lld(&compiler)? })
    }

    /// Another program of clang's LLVM.
    pub(crate) fn beside(&self, name: &str) -> Result<Command, Error> {
        let path = tool::run(Command::new(&self.clang).arg(format!("-print-prog-name={name}")))?;
        Ok(Command::new(path.trim_end()))
    }
}

/// A kind of link-time optimization.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Lto {
    Off,
    /// ThinLTO within each crate, which is cargo's default.
    Local,
    Thin,
    Full,
}

/// One way to build a program.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub tools: &'a Toolchain,
    pub program: &'a Program,
    pub lto: Lto,
    /// Whether the linker folds identical code.
    pub folds: bool,
    /// Whether the size includes what it takes to call into shared libraries. That depends on the
    /// rest of the program, so no model could learn it.
    pub counts_imports: bool,
}

/// Adds to a command that may run the inliner.
pub(crate) type Prepare<'a> = &'a (dyn Fn(&mut Command) + Sync);

pub(crate) fn object_name(index: usize) -> String {
    format!("{index}.o")
}

pub(crate) fn scratch() -> Result<TempDir, Error> {
    let parent = tempfile::env::temp_dir();
    path::absolute(&parent).and_then(tempfile::tempdir_in).map_err(Error::at(parent))
}

impl Subject<'_> {
    /// The linked size without the plugin, at -Oz's own inlining threshold or at another.
    pub fn stock_size(&self, threshold: Option<i32>) -> Result<u64, Error> {
        let scratch = scratch()?;
        let flags = threshold.map(|limit| ["-mllvm".into(), format!("-inline-threshold={limit}")]);
        let add_flags = |command: &mut Command| _ = command.args(flags.iter().flatten());
        self.compile_all(scratch.path(), &add_flags)?;
        Ok(self.link(scratch.path(), &add_flags)?.size)
    }

    /// The indexes of the modules that this build takes.
    pub(crate) fn modules(&self) -> Vec<usize> {
        let modules = &self.program.manifest.modules;
        (0..modules.len()).filter(|&at| self.lto == Lto::Full || !modules[at].is_library).collect()
    }

    pub(crate) fn compile_all(&self, scratch: &Path, prepare: Prepare) -> Result<(), Error> {
        self.modules().into_par_iter().try_for_each(|index| self.compile(scratch, index, prepare))
    }

    pub(crate) fn compile(&self, to: &Path, index: usize, prepare: Prepare) -> Result<(), Error> {
        let manifest = &self.program.manifest;
        let module = &manifest.modules[index];
        let mut command = Command::new(&self.tools.clang);
        command.args(["-c", "-w", "-ffunction-sections", "-fdata-sections"]);
        command.arg(if module.is_library { "-O0" } else { "-Oz" });
        command.args::<&[_], _>(match self.lto {
            Lto::Off => &["-fno-lto"],
            Lto::Local | Lto::Thin => &["-flto=thin"],
            // Under cargo, rustc prepares each crate for ThinLTO even if the link is full.
            Lto::Full if manifest.is_rust => &["-flto=full", "-funified-lto"],
            Lto::Full => &["-flto=full"],
        });
        command.args(&module.flags).arg(module_path(&self.program.folder, index));
        prepare(&mut command);
        tool::run(command.arg("-o").arg(to.join(object_name(index))))?;
        Ok(())
    }

    /// Links the program's own code alone, so that no library need be found.
    pub(crate) fn link(&self, scratch: &Path, prepare: Prepare) -> Result<Linked, Error> {
        let manifest = &self.program.manifest;
        let objects = match self.lto {
            Lto::Local => self.optimize_each_crate(scratch, prepare)?,
            _ => self.modules().into_iter().map(object_name).collect(),
        };
        let roots = manifest.roots.iter().map(|root| format!("--undefined={root}"));
        let quote =
            |word: String| format!("\"{}\"\n", word.replace('\\', r"\\").replace('"', "\\\""));
        let list = scratch.join("inputs");
        let words: String = roots.chain(objects).map(quote).collect();
        fs::write(&list, words).map_err(Error::at(&list))?;
        let mut command = self.linker(scratch, prepare);
        command.args(["--gc-sections", "--eh-frame-hdr", "--entry=0", "--no-dynamic-linker"]);
        command.args(self.folds.then_some("--icf=all"));
        command.args(manifest.is_position_independent.then_some("-pie"));
        tool::run(command.args(["@inputs", "-o", "linked"]))?;
        linked::measure(&scratch.join("linked"), self.counts_imports && !manifest.is_rust)
    }

    /// Returns the native objects.
    fn optimize_each_crate(&self, scratch: &Path, prepare: Prepare) -> Result<Vec<String>, Error> {
        let mut crates: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for index in self.modules() {
            let key = self.program.manifest.modules[index].crate_index;
            crates.entry(key).or_default().push(object_name(index));
        }
        let mut objects = Vec::new();
        for (key, modules) in crates {
            let mut command = self.linker(scratch, prepare);
            command.args(["-shared", "-Bsymbolic", "--noinhibit-exec", "-o", "crate.so"]);
            tool::run(command.arg(format!("--lto-obj-path=crate{key}.")).args(&modules))?;
            objects.extend((1..=modules.len()).map(|task| format!("crate{key}.{task}")));
        }
        Ok(objects)
    }

    fn linker(&self, scratch: &Path, prepare: Prepare) -> Command {
        let mut command = Command::new(&self.tools.lld);
        // ThinLTO names symbols after module paths, which must not vary. One thread keeps the log
        // in order; builds run side by side instead.
        command.current_dir(scratch).args(["--threads=1", "--unresolved-symbols=ignore-all"]);
        if self.program.manifest.is_rust && self.lto != Lto::Off {
            // rustc's own pipeline: for size, with neither vectorizing nor unrolling.
            command.args(["--lto-O1", "--lto-CGO2", "-mllvm=-unroll-threshold=0"]);
            let is_full = self.lto == Lto::Full;
            let pipeline = if is_full { "lto" } else { "thinlto" };
            // LLVM 23 reads from each function whether it is for size.
            let level = if self.tools.plugin.llvm < 23 { "Oz" } else { "O2" };
            command.args(is_full.then_some("--lto=full"));
            command.arg(format!("--lto-newpm-passes={pipeline}<{level}>,mergefunc"));
            // A program's own allocator replaces the library's.
            command.arg("--allow-multiple-definition");
        }
        prepare(&mut command);
        command
    }
}
