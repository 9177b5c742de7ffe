//! Takes a snapshot of a running process.

mod kernel;
mod procfs;
mod stop;

use std::fs;
use std::ops::Range;
use std::path::PathBuf;

use hashbrown::HashSet;

use crate::headers::{FIRST_PAGE, field};
use crate::machine::{Machine, RED_ZONE};
use crate::memory::{Extent, Memory, Store};
use crate::snapshot::{Snapshot, ThreadState, VDSO};
use crate::{Error, Result, Thread};

/// How much of each stack is copied unasked. A stack may lie in a mapping of gigabytes.
const STACK_TOP: u64 = 256 << 10;
const MAX_COPY: usize = 2 << 30;

/// The root folder of a process that sees other mounts than we do.
pub fn foreign_root(pid: u32) -> Option<PathBuf> {
    let theirs = fs::read_link(procfs::folder(pid).join("ns/mnt")).ok()?;
    (theirs != fs::read_link("/proc/self/ns/mnt").ok()?).then(|| procfs::folder(pid).join("root"))
}

/// Copies registers, the tops of the stacks, what identifies each library, and the `wanted` memory.
pub fn capture(pid: u32, wanted: &[Range<u64>]) -> Result<Snapshot> {
    let mut snapshot = stop::while_stopped(pid, |threads| copy(pid, threads, wanted))?;
    for state in &mut snapshot.threads {
        state.thread.name = procfs::name(state.thread.id);
    }
    snapshot.name = procfs::name(pid);
    Ok(snapshot)
}

fn copy(pid: u32, stopped: stop::Threads, wanted: &[Range<u64>]) -> Result<Snapshot> {
    let unsupported = || Error::Unsupported("only x86-64 and AArch64 processes are supported");
    let machine = Machine::HOST.ok_or_else(unsupported)?;
    let mut threads = Vec::new();
    for (id, bytes) in stopped {
        let apart = || field(&kernel::registers(id, kernel::AARCH64_THREAD_POINTER).ok()?, 0, 8);
        let thread_pointer =
            bytes.as_ref().and_then(|it| machine.thread_pointer(it).or_else(apart));
        let registers = bytes.map(|bytes| machine.thread_registers(&bytes).ok_or_else(unsupported));
        let registers = registers.transpose()?;
        if registers.is_some() || !procfs::has_ended(id) {
            let blocked = registers.is_none().then(|| procfs::blocked(id));
            let vectors = kernel::registers(id, kernel::VECTOR_REGISTERS).unwrap_or_default();
            threads.push(ThreadState {
                thread: Thread { id, name: None, blocked },
                registers,
                vectors,
                thread_pointer,
            });
        }
    }
    threads.sort_by_key(|state| state.thread.id != pid);
    // A main thread that has ended has no mappings any more.
    let living = threads.first().ok_or(Error::NoProcess)?.thread.id;
    let (areas, files) = procfs::mappings(living)?;
    let mut snapshot = Snapshot {
        machine,
        pid,
        name: None,
        signal: None,
        threads,
        areas,
        files,
        memory: Memory { extents: Vec::new(), store: Store::Copy(Vec::new()) },
        executable: fs::read_link(procfs::folder(living).join("exe")).ok(),
        proc_folder: Some(procfs::folder(living)),
        notes: Vec::new(),
    };
    let ranges = stack_tops(&snapshot).chain(identities(&snapshot)).chain(wanted.iter().cloned());
    snapshot.memory = copy_memory(living, ranges.collect());
    Ok(snapshot)
}

fn stack_tops(snapshot: &Snapshot) -> impl Iterator<Item = Range<u64>> {
    snapshot.threads.iter().filter_map(|state| {
        let top = state.registers?.get(snapshot.machine.stack_pointer())?;
        let area = &snapshot.area_at(top)?.range;
        Some(
            top.saturating_sub(RED_ZONE).max(area.start)
                ..top.saturating_add(STACK_TOP).min(area.end),
        )
    })
}

/// The first page of each file that holds code, and all of the vDSO.
fn identities(snapshot: &Snapshot) -> impl Iterator<Item = Range<u64>> {
    let code = snapshot.files.iter().filter(|file| snapshot.may_be_code(file.range.start));
    let code: HashSet<_> = code.map(|file| &file.path).collect();
    let starts = snapshot.files.iter().filter(move |it| it.offset == 0 && code.contains(&it.path));
    starts.map(|file| match file.range.clone() {
        whole if file.path.as_os_str() == VDSO => whole,
        Range { start, .. } => start..start + FIRST_PAGE as u64,
    })
}

fn copy_memory(thread: u32, mut ranges: Vec<Range<u64>>) -> Memory {
    ranges.sort_by_key(|range| range.start);
    let (mut extents, mut bytes, mut done) = (Vec::new(), Vec::new(), 0);
    for range in ranges {
        let (start, offset) = (range.start.max(done), bytes.len());
        let len = (range.end.saturating_sub(start) as usize).min(MAX_COPY - offset);
        if len > 0 {
            bytes.resize(offset + len, 0);
            let len = kernel::read_memory(thread, start, &mut bytes[offset..]);
            bytes.truncate(offset + len);
            done = start + len as u64;
            extents.push(Extent { range: start..done, offset: offset as u64 });
        }
    }
    Memory { extents, store: Store::Copy(bytes) }
}
