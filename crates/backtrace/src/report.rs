//! The answer. Its text comes from the user's files and memory, and is not escaped for a terminal.

use std::path::PathBuf;
use std::sync::Arc;

#[derive(Debug)]
pub struct Report {
    pub pid: u32,
    pub name: Option<String>,
    /// The signal that ended the process. The first stack is that of the thread that got it.
    pub signal: Option<Signal>,
    pub stacks: Vec<Stack>,
    /// What was missing or not to be trusted.
    pub notes: Vec<String>,
}

#[derive(Clone, Copy, Debug)]
pub struct Signal {
    pub number: u32,
    /// The address whose use caused a fault.
    pub address: Option<u64>,
}

impl Signal {
    pub fn name(self) -> Option<String> {
        let names = "HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT \
                     CHLD CONT STOP TSTP TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH IO PWR SYS";
        let name = names.split(' ').nth(self.number.checked_sub(1)? as usize)?;
        Some(format!("SIG{name}"))
    }
}

/// Frames, and the threads that have them. Values are those of the first thread.
#[derive(Debug)]
pub struct Stack {
    pub threads: Vec<Thread>,
    /// The innermost first. Empty for a thread that would not stop.
    pub frames: Vec<Frame>,
    /// Why the frames end before the thread's first function.
    pub end: Option<End>,
}

#[derive(Clone, Debug)]
pub struct Thread {
    pub id: u32,
    /// Cores do not record it.
    pub name: Option<String>,
    pub blocked: Option<Blocked>,
}

/// What the kernel says of a thread that would not stop.
#[derive(Clone, Debug)]
pub struct Blocked {
    pub state: String,
    pub wait_channel: Option<String>,
    pub system_call: Option<u32>,
}

#[derive(Debug)]
pub struct Frame {
    /// The next instruction to run in this frame.
    pub address: u64,
    pub kind: FrameKind,
    /// Found by a frame pointer and not by unwind tables, so frames before it may be missing.
    pub is_inferred: bool,
    pub source: Arc<Source>,
    /// The file that holds the code, and the address in that file's own terms.
    pub image: Option<(Arc<Image>, u64)>,
    pub arguments: Vec<Variable>,
    pub locals: Vec<Variable>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FrameKind {
    Call,
    /// Inlined into the next frame.
    Inlined,
    /// It jumped to the frame before it, and is known only from the debug info.
    Tail,
    /// The kernel called a signal handler here.
    Signal,
}

#[derive(Debug, Default)]
pub struct Source {
    pub function: Option<String>,
    pub file: Option<String>,
    /// 0 if it is not known.
    pub line: u32,
}

/// A program or a library.
#[derive(Debug)]
pub struct Image {
    pub path: PathBuf,
    /// In hexadecimal.
    pub build_id: Option<String>,
}

#[derive(Debug)]
pub struct Variable {
    pub name: String,
    /// Written much as gdb would.
    pub value: String,
    /// What an argument was when the function was called, if the caller's debug info tells.
    pub on_entry: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
pub enum End {
    #[error("the stack at {0:#x} is missing from the core or the copy")]
    Unreadable(u64),
    #[error("the return address {0:#x} is in no code: the stack may be smashed")]
    NotCode(u64),
    #[error("the last frame has neither usable unwind tables nor a frame pointer")]
    NoRule,
    #[error("the frames repeat without end: the stack may be smashed")]
    Cycle,
    #[error("the stack has over {0} frames")]
    TooDeep(usize),
}
