//! A CMake build folder, and how dwindle becomes its compiler launcher.

use std::ffi::OsString;
use std::path::{self, Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, ensure};
use dwindle_plugin::{Compiler, tool};

use crate::report::text::{self, complain};
use crate::wrap::cc::LAUNCHER;

pub const CACHE: &str = "CMakeCache.txt";
const SCRIPT: &str = "dwindle-launcher.cmake";
const LANGUAGES: [&str; 2] = ["C", "CXX"];

pub struct BuildFolder {
    pub path: PathBuf,
    cache: String,
}

impl BuildFolder {
    /// The folder itself, or `build` in it.
    pub fn find(folder: &Path) -> Option<Self> {
        [folder.into(), folder.join("build")].into_iter().find_map(|path: PathBuf| {
            let cache = String::from_utf8_lossy(&fs::read(path.join(CACHE)).ok()?).into();
            Some(Self { path, cache })
        })
    }

    /// In a source folder that has none yet, sets one up for clang.
    pub fn find_or_make(folder: &Path) -> anyhow::Result<Self> {
        if Self::find(folder).is_none() && folder.join("CMakeLists.txt").is_file() {
            let build = folder.join("build");
            ensure!(
                visible_entries(&build).next().is_none(),
                "{} is not CMake's: configure another folder for clang, and name that",
                text::path(&build)
            );
            let mut cmake = Command::new("cmake");
            for (variable, clang) in [("CC", "clang"), ("CXX", "clang++")] {
                cmake.env(variable, env::var_os(variable).unwrap_or(clang.into()));
            }
            cmake.arg("-S").arg(folder).arg("-B").arg(&build);
            // The next run would take a half-made cache for the user's own.
            configure(cmake.arg("-DCMAKE_BUILD_TYPE=Release")).inspect_err(|_| {
                for made in visible_entries(&build) {
                    _ = fs::remove_file(&made).or_else(|_| fs::remove_dir_all(&made));
                }
            })?;
        }
        let lacks =
            || format!("{} has no {CACHE}, CMakeLists.txt or Cargo.toml", text::path(folder));
        Self::find(folder).with_context(lacks)
    }

    /// From a line `NAME:TYPE=VALUE`.
    fn value(&self, name: &str) -> Option<&str> {
        let mut settings =
            self.cache.lines().filter_map(|it| it.strip_prefix(name)?.strip_prefix(':'));
        Some(settings.next()?.split_once('=')?.1)
    }

    pub fn compiler(&self) -> anyhow::Result<Compiler> {
        let values = |kind| LANGUAGES.map(|it| self.value(&format!("CMAKE_{it}_{kind}")));
        let is_optimized = values("FLAGS").iter().flatten().any(|flags| flags.contains("-O"));
        if !is_optimized && matches!(self.value("CMAKE_BUILD_TYPE"), Some("" | "Debug")) {
            complain(
                "warning: PGO needs an optimized build: configure with -DCMAKE_BUILD_TYPE=Release",
            );
        }
        // A toolchain file names the compilers outside the cache, but CMake notes them here.
        let versions = fs::read_dir(self.path.join("CMakeFiles")).into_iter().flatten().flatten();
        let notes = versions.flat_map(|it| {
            LANGUAGES.map(|language| it.path().join(format!("CMake{language}Compiler.cmake")))
        });
        let noted = notes
            .filter_map(|path| Some(fs::read_to_string(path).ok()?.split('"').nth(1)?.to_owned()));
        // With `CC='ccache clang'`, CMake takes the launcher for the compiler.
        let named =
            values("COMPILER").into_iter().zip(values("COMPILER_ARG1")).filter_map(|it| match it {
                (Some(first), Some(rest)) if first.ends_with(LAUNCHER) => {
                    rest.split_whitespace().next()
                }
                (first, _) => first,
            });
        // A project may enable a language that it does not use.
        let compilers = named.map(String::from).chain(noted).map(Compiler::identify);
        let lacks = || format!("{} has no C or C++ compiler", text::path(&self.path));
        Ok(compilers.min_by_key(Result::is_err).with_context(lacks)??)
    }

    /// Whether one of several configurations is chosen at build time, and `Release` is one.
    pub fn offers_release(&self) -> bool {
        self.value("CMAKE_CONFIGURATION_TYPES")
            .is_some_and(|all| all.split(';').any(|it| it == "Release"))
    }

    pub fn compile_commands(&self) -> anyhow::Result<PathBuf> {
        let path = self.path.join("compile_commands.json");
        if !path.exists() {
            tool::run(
                Command::new("cmake").arg("-DCMAKE_EXPORT_COMPILE_COMMANDS=ON").arg(&self.path),
            )?;
        }
        Ok(path)
    }

    /// It stays in CMake's cache, so later builds use it too.
    pub fn set_launcher(&self, launcher: &[OsString]) -> anyhow::Result<()> {
        let has_semicolon = launcher.iter().any(|word| word.as_encoded_bytes().contains(&b';'));
        ensure!(!has_semicolon, "CMake cannot pass on a path with a semicolon");
        let project =
            self.value("CMAKE_PROJECT_NAME").context("CMake has not configured the project")?;
        let hook = format!("CMAKE_PROJECT_{project}_INCLUDE");
        let is_free = self.value(&hook).is_none_or(|it| it.is_empty() || it.ends_with(SCRIPT));
        ensure!(is_free, "dwindle needs {hook}, which is in use; use `dwindle cc` as the launcher");
        let script = path::absolute(self.path.join(SCRIPT))?;
        fs::write(&script, include_str!("launcher.cmake")).with_context(|| text::path(&script))?;
        let set =
            |name: &str, value| OsString::from_iter([format!("-D{name}:STRING=").into(), value]);
        let settings =
            [set(&hook, script.into()), set("DWINDLE_LAUNCHER", launcher.join(";".as_ref()))];
        configure(Command::new("cmake").args(settings).arg(&self.path))
    }
}

/// A `.gitkeep` makes no folder the user's.
fn visible_entries(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    entries.filter(|it| !it.file_name().as_encoded_bytes().starts_with(b".")).map(|it| it.path())
}

/// CMake's errors are shown, and its progress is not.
fn configure(cmake: &mut Command) -> anyhow::Result<()> {
    super::project::run(cmake, crate::cli::Style { json: false, quiet: true })
}
