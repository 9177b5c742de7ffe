//! Builds dwindle's LLVM plugin, and loads it into stock clang, lld and rustc.
//!
//! This crate needs no LLVM. It carries the plugin's sources (`pass/`), and [`Plugin::build`]
//! compiles them against the headers of the user's LLVM. The plugin links to no LLVM library, so
//! one file serves every compiler and linker of that major version.
//!
//! Loading knows nothing of what the plugin does: a [`Job`] says that, through the environment.
//!
//! ```
//! # if !dwindle_testkit::has_tools(&["clang", "llvm-config", "c++", "ld.lld", "llvm-profdata"]) { return Ok(()); }
//! # let scratch = dwindle_testkit::Scratch::entered();
//! # scratch.write_sample(1);
//! use dwindle_plugin::{BuildTools, Compiler, Inlining, Job, Plugin, clang, tool};
//!
//! let compiler = Compiler::identify("clang")?;
//! let plugin = Plugin::build(&compiler, &BuildTools::default())?;
//! let job = Job::inline_for_size(Inlining::default())?;
//! let arguments = ["-Oz", "-c", "main.c"].map(Into::into);
//! let mut clang = std::process::Command::new(&compiler.program);
//! clang.args(clang::flags(&compiler, &plugin, &job, &arguments)?).args(arguments);
//! tool::run(clang.envs(job.environment))?;
//! assert!(std::fs::exists("main.o")?);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod build;
pub mod clang;
mod compiler;
pub mod database;
mod error;
pub mod file;
mod job;
mod pgo;
pub mod rustc;
pub mod tool;

use std::env;
use std::path::{self, Path, PathBuf};

pub use build::BuildTools;
pub use compiler::{Compiler, Family};
pub use error::Error;
pub use job::{Inlining, Job};
pub use pgo::Pgo;

/// The LLVM major versions that the plugin is tested with.
pub const SUPPORTED_LLVM: [u32; 3] = [19, 22, 23];
const FOLDER_VARIABLE: &str = "DWINDLE_PLUGIN_DIR";

#[derive(Clone, Debug)]
pub struct Plugin {
    pub path: PathBuf,
    pub llvm: u32,
}

impl Plugin {
    /// The plugin that was built for this compiler's LLVM, from this dwindle's sources.
    ///
    /// One that the user built comes before one in `../lib/dwindle` from this program's folder,
    /// where a package puts it.
    pub fn find(compiler: &Compiler) -> Result<Self, Error> {
        let llvm = compiler.llvm;
        let built = Self::place(llvm).ok().filter(|plugin| plugin.path.is_file());
        let found = built.or_else(|| Self::packaged(llvm).filter(|plugin| plugin.path.is_file()));
        found.ok_or_else(|| Error::NoPlugin { llvm, compiler: compiler.program.clone() })
    }

    fn packaged(llvm: u32) -> Option<Self> {
        let program = env::current_exe().ok()?;
        Some(Self::within(&program.parent()?.with_file_name("lib/dwindle"), llvm))
    }

    /// Where [`Self::build`] puts it.
    fn place(llvm: u32) -> Result<Self, Error> {
        let folder = |name| path::absolute(env::var_os(name)?).ok();
        let data =
            || folder("XDG_DATA_HOME").or_else(|| Some(folder("HOME")?.join(".local/share")));
        let folder = folder(FOLDER_VARIABLE).or_else(|| Some(data()?.join("dwindle")));
        Ok(Self::within(&folder.ok_or(Error::NoFolder)?, llvm))
    }

    fn within(folder: &Path, llvm: u32) -> Self {
        Self { path: folder.join(format!("llvm{llvm}-{:016x}.so", *build::FINGERPRINT)), llvm }
    }
}
