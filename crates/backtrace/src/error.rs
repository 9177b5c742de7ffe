//! Why there is no backtrace at all. Messages leave the core's path, or the process ID, to the caller.

use std::io;
use std::path::PathBuf;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("not a core file")]
    NotACore,
    #[error("the core is truncated or corrupt: {0}")]
    Corrupt(&'static str),
    #[error("{0}")]
    Unsupported(&'static str),
    #[error("{}: {cause}", path.display())]
    Executable { path: PathBuf, cause: dwindle_elf::Error },
    #[error("no such process, or it has ended")]
    NoProcess,
    #[error("process {0} is tracing it already; detach that debugger first")]
    Traced(u32),
    #[error(
        "not permitted to attach: that takes root or CAP_SYS_PTRACE (in a container, \
         --cap-add SYS_PTRACE), or being its user while kernel.yama.ptrace_scope is 0"
    )]
    NotPermitted,
}
