//! Builds and links a captured program.

use std::collections::HashMap;
use std::path::{self, Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use dwindle_plugin::{Compiler, Family, Inlining, Job, Plugin, clang, tool};
use dwindle_policy::{Feature, Features, Policy};
use rayon::prelude::*;
use serde::Deserialize;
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
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Lto {
    Off,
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
}

/// One question of the inliner's, and its answer.
pub(crate) struct Decision {
    pub caller: String,
    pub callee: String,
    pub inline: bool,
    pub features: Features,
}

pub(crate) struct Rollout {
    pub linked: Linked,
    pub decisions: Vec<Decision>,
}

impl Subject<'_> {
    /// The linked size without the plugin, at -Oz's own inlining threshold or at another.
    pub fn stock_size(&self, threshold: Option<i32>) -> Result<u64, Error> {
        let scratch = scratch()?;
        let flags = threshold.map(|limit| ["-mllvm".into(), format!("-inline-threshold={limit}")]);
        let add_flags = |command: &mut Command| {
            command.args(flags.iter().flatten());
            Ok(())
        };
        let objects = self.compile(scratch.path(), &|command, _| add_flags(command))?;
        Ok(self.link(scratch.path(), &objects, &add_flags)?.size)
    }

    pub fn size(&self, policy: &Policy) -> Result<u64, Error> {
        Ok(self.roll_out(policy)?.linked.size)
    }

    pub(crate) fn roll_out(&self, policy: &Policy) -> Result<Rollout, Error> {
        let scratch = scratch()?;
        let [model, rules] = ["model", "decisions"].map(|name| scratch.path().join(name));
        fs::write(&model, policy.model.to_string()).map_err(Error::at(&model))?;
        fs::write(&rules, policy.rules.to_string()).map_err(Error::at(&rules))?;
        let log = |step: usize| scratch.path().join(format!("{step}.log"));
        let job = |step| {
            let (model, decisions) = (Some(model.as_path()), Some(rules.as_path()));
            Job::inline_for_size(Inlining { model, decisions, log: Some(&log(step)) })
        };
        let link_step = self.program.module_count();
        let objects = self.compile(scratch.path(), &|command, step| {
            let job = job(step)?;
            command.args(clang::compile_flags(&self.tools.plugin, &job)).envs(job.environment);
            Ok(())
        })?;
        let linked = self.link(scratch.path(), &objects, &|command| {
            let job = job(link_step)?;
            command.args(clang::lld_flags(&self.tools.plugin, &job)).envs(job.environment);
            Ok(())
        })?;
        let logs = (0..=link_step).map(|step| read_log(&log(step)));
        let decisions = logs.collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect();
        Ok(Rollout { linked, decisions })
    }

    pub(crate) fn compile(
        &self,
        scratch: &Path,
        prepare: &(impl Fn(&mut Command, usize) -> Result<(), Error> + Sync),
    ) -> Result<Vec<PathBuf>, Error> {
        let lto = match self.lto {
            Lto::Off => "-fno-lto",
            Lto::Thin => "-flto=thin",
            Lto::Full => "-flto=full",
        };
        let modules = self.program.manifest.modules.par_iter().enumerate();
        let objects = modules.map(|(index, module)| {
            let object = scratch.join(format!("{index}.o"));
            let mut command = Command::new(&self.tools.clang);
            command.args(["-c", "-w", "-Oz", "-ffunction-sections", "-fdata-sections", lto]);
            command.args(&module.flags).arg(module_path(&self.program.folder, index));
            prepare(&mut command, index)?;
            tool::run(command.arg("-o").arg(&object))?;
            Ok(object)
        });
        objects.collect()
    }

    /// Links the program's own code alone, so that no library need be found.
    pub(crate) fn link(
        &self,
        scratch: &Path,
        objects: &[PathBuf],
        prepare: &impl Fn(&mut Command) -> Result<(), Error>,
    ) -> Result<Linked, Error> {
        let manifest = &self.program.manifest;
        let roots = manifest.roots.iter().map(|root| format!("--undefined={root}"));
        let quote =
            |word: String| format!("\"{}\"\n", word.replace('\\', r"\\").replace('"', "\\\""));
        let [list, output] = ["roots", "linked"].map(|name| scratch.join(name));
        fs::write(&list, roots.map(quote).collect::<String>()).map_err(Error::at(&list))?;
        let mut command = Command::new(&self.tools.lld);
        // One thread keeps the log in order. Builds run side by side instead.
        command.args(["--threads=1", "--gc-sections", "--eh-frame-hdr", "--entry=0", "@roots"]);
        command.args(["--unresolved-symbols=ignore-all", "--no-dynamic-linker", "-o", "linked"]);
        command.args(self.folds.then_some("--icf=all"));
        command.args(manifest.is_position_independent.then_some("-pie"));
        // ThinLTO names symbols after module paths, which must not vary.
        command.current_dir(scratch).args(objects.iter().filter_map(|object| object.file_name()));
        prepare(&mut command)?;
        tool::run(&mut command)?;
        linked::measure(&output)
    }
}

fn scratch() -> Result<TempDir, Error> {
    let folder = path::absolute(env::temp_dir()).and_then(tempfile::tempdir_in);
    folder.map_err(Error::at(env::temp_dir()))
}

fn read_log(path: &Path) -> Result<Vec<Decision>, Error> {
    #[derive(Deserialize)]
    struct Line<'a> {
        caller: String,
        callee: String,
        inline: bool,
        #[serde(borrow)]
        features: HashMap<&'a str, i32>,
    }
    let text = fs::read_to_string(path).map_err(Error::at(path))?;
    let decisions = text.lines().map(|line| {
        let Line { caller, callee, inline, features: named } =
            serde_json::from_str(line).map_err(Error::at(path))?;
        let mut features = Features::default();
        for &feature in Feature::ALL {
            features[feature] = named.get(feature.name()).copied().unwrap_or_default();
        }
        Ok(Decision { caller, callee, inline, features })
    });
    decisions.collect()
}
