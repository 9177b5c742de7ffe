//! Tells which LLVM a compiler has.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::{Error, SUPPORTED_LLVM, tool};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Family {
    Clang,
    Rustc { is_nightly: bool },
}

/// A compiler that can load the plugin.
#[derive(Clone, Debug)]
pub struct Compiler {
    pub program: PathBuf,
    pub family: Family,
    pub llvm: u32,
}

impl Compiler {
    pub fn identify(program: impl Into<PathBuf>) -> Result<Self, Error> {
        Self::identify_with(program, None)
    }

    /// `first` is an argument that picks the compiler, such as rustup's `+nightly`.
    pub fn identify_with(
        program: impl Into<PathBuf>,
        first: Option<&OsStr>,
    ) -> Result<Self, Error> {
        let program = program.into();
        let (family, llvm) = match installed_clang_version(&program) {
            Some(llvm) => (Family::Clang, llvm),
            None => ask(&program, first)?,
        };
        if !SUPPORTED_LLVM.contains(&llvm) {
            return Err(Error::UnsupportedLlvm { program, llvm });
        }
        Ok(Self { program, family, llvm })
    }
}

/// Starting clang only to ask would slow every compilation. It keeps its own headers in
/// `../lib/clang/MAJOR`, which tells as much unless several versions share the folder.
fn installed_clang_version(program: &Path) -> Option<u32> {
    let real = tool::resolve(program)?;
    let suffix = real.file_name()?.to_str()?.strip_prefix("clang")?;
    let mut versions = real.parent()?.with_file_name("lib/clang").read_dir().ok()?;
    let major: u32 = versions.next()?.ok()?.file_name().to_str()?.parse().ok()?;
    let is_plain_name = suffix.is_empty() || suffix == format!("-{major}");
    (is_plain_name && versions.next().is_none()).then_some(major)
}

fn ask(program: &Path, first: Option<&OsStr>) -> Result<(Family, u32), Error> {
    let text = tool::run(Command::new(program).args(first).arg("--version"))?;
    if let Some(llvm) = tool::major_after("clang version ", &text) {
        return Ok((Family::Clang, llvm));
    }
    let says = text.lines().next().unwrap_or_default().to_owned();
    let details = match says.starts_with("rustc ") {
        true => tool::run(Command::new(program).args(first).arg("-vV"))?,
        false => String::new(),
    };
    let llvm = tool::major_after("LLVM version: ", &details);
    let family = Family::Rustc { is_nightly: says.contains("-nightly") || says.contains("-dev") };
    llvm.map(|llvm| (family, llvm)).ok_or(Error::NotLlvm { program: program.into(), says })
}
