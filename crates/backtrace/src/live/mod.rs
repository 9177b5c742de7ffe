//! Takes a snapshot of a running process.

mod kernel;
mod procfs;
mod stop;

use std::fs;
use std::ops::Range;
use std::path::PathBuf;

use hashbrown::HashSet;
pub use procfs::{is_pristine, process_of};

use crate::headers::{FIRST_PAGE, field};
use crate::machine::{Machine, RED_ZONE};
use crate::memory::{Extent, Memory, Store};
use crate::snapshot::{Area, MappedFile, Snapshot, ThreadState, VDSO, index_at};
use crate::{Error, Result, Thread};

/// How much of each stack is copied unasked. A stack may lie in a mapping of gigabytes.
const STACK_TOP: u64 = 256 << 10;
const USUAL_STACK: u64 = 12 << 10;
const MAX_PREPARED: u64 = 256 << 20;
const MAX_COPY: usize = 2 << 30;

/// The root folder of a process that sees other mounts than we do.
pub fn foreign_root(pid: u32) -> Option<PathBuf> {
    let theirs = fs::read_link(procfs::folder(pid).join("ns/mnt")).ok()?;
    (theirs != fs::read_link("/proc/self/ns/mnt").ok()?).then(|| procfs::folder(pid).join("root"))
}

/// Copies registers, the tops of the stacks, what identifies each library, and the `wanted` memory.
///
/// Libraries seldom change, so they are read before the stop and checked after it. Only if they did
/// change is the process stopped again, and for longer.
pub fn capture(pid: u32, wanted: &[Range<u64>]) -> Result<Snapshot> {
    let early = survey(pid, wanted)?;
    let mut snapshot = stop::while_stopped(pid, |threads| copy(early, threads, wanted))?;
    let has_stack =
        |it: &ThreadState| top(&snapshot, it).is_none_or(|it| snapshot.area_at(it).is_some());
    let has_changed = procfs::mappings(pid).is_ok_and(|(_, areas, files)| {
        !code(&areas, &files).eq(code(&snapshot.areas, &snapshot.files))
    });
    if has_changed || !snapshot.threads.iter().all(has_stack) {
        let late = |threads| copy(survey(pid, wanted)?, threads, wanted);
        snapshot = stop::while_stopped(pid, late)?;
    }
    for state in &mut snapshot.threads {
        state.thread.name = procfs::name(state.thread.id);
    }
    snapshot.name = procfs::name(pid);
    Ok(snapshot)
}

fn code<'a>(areas: &[Area], files: &'a [MappedFile]) -> impl Iterator<Item = &'a MappedFile> {
    let area = |file: &MappedFile| index_at(areas, file.range.start, |area| &area.range);
    files.iter().filter(move |file| area(file).is_some_and(|index| areas[index].is_executable))
}

fn unsupported() -> Error {
    Error::Unsupported("only x86-64 and AArch64 processes are supported")
}

/// All but the threads, with room for their stacks.
fn survey(pid: u32, wanted: &[Range<u64>]) -> Result<Snapshot> {
    let (living, areas, files) = procfs::mappings(pid)?;
    let stacks = procfs::threads(pid).map_or(0, |it| it.len()) as u64 * USUAL_STACK;
    let room = wanted.iter().fold(stacks, |sum, it| sum + (it.end - it.start));
    let mut snapshot = Snapshot {
        machine: Machine::HOST.ok_or_else(unsupported)?,
        pid,
        name: None,
        signal: None,
        threads: Vec::new(),
        areas,
        files,
        memory: Memory { extents: Vec::new(), store: Store::Copy(Vec::new()) },
        executable: fs::read_link(procfs::folder(living).join("exe")).ok(),
        proc_folder: Some(procfs::folder(living)),
        notes: Vec::new(),
    };
    let ranges = identities(&snapshot).collect();
    add_memory(&mut snapshot.memory, living, ranges);
    if let Store::Copy(bytes) = &mut snapshot.memory.store {
        // Written once now, these pages cost no faults during the stop.
        bytes.resize(bytes.len() + room.min(MAX_PREPARED) as usize, 0);
    }
    Ok(snapshot)
}

fn copy(mut snapshot: Snapshot, stopped: stop::Threads, wanted: &[Range<u64>]) -> Result<Snapshot> {
    let (machine, pid) = (snapshot.machine, snapshot.pid);
    for (id, bytes) in stopped {
        let apart = || field(&kernel::registers(id, kernel::AARCH64_THREAD_POINTER).ok()?, 0, 8);
        let thread_pointer =
            bytes.as_ref().and_then(|it| machine.thread_pointer(it).or_else(apart));
        let registers = bytes.map(|bytes| machine.thread_registers(&bytes).ok_or_else(unsupported));
        let registers = registers.transpose()?;
        if registers.is_some() || !procfs::has_ended(id) {
            let blocked = registers.is_none().then(|| procfs::blocked(id));
            let vectors = kernel::registers(id, kernel::VECTOR_REGISTERS).unwrap_or_default();
            let thread = Thread { id, name: None, blocked };
            snapshot.threads.push(ThreadState { thread, registers, vectors, thread_pointer });
        }
    }
    snapshot.threads.sort_by_key(|state| state.thread.id != pid);
    let living = snapshot.threads.first().ok_or(Error::NoProcess)?.thread.id;
    let ranges = stack_tops(&snapshot).chain(wanted.iter().cloned()).collect();
    add_memory(&mut snapshot.memory, living, ranges);
    Ok(snapshot)
}

fn top(snapshot: &Snapshot, state: &ThreadState) -> Option<u64> {
    state.registers?.get(snapshot.machine.stack_pointer())
}

fn stack_tops(snapshot: &Snapshot) -> impl Iterator<Item = Range<u64>> {
    snapshot.threads.iter().filter_map(|state| {
        let top = top(snapshot, state)?;
        let Range { start, end } = snapshot.area_at(top)?.range;
        Some(top.saturating_sub(RED_ZONE).max(start)..top.saturating_add(STACK_TOP).min(end))
    })
}

/// The first page of each file that holds code, and all of the vDSO.
fn identities(snapshot: &Snapshot) -> impl Iterator<Item = Range<u64>> {
    let code: HashSet<_> = code(&snapshot.areas, &snapshot.files).map(|file| &file.path).collect();
    let starts = snapshot.files.iter().filter(move |it| it.offset == 0 && code.contains(&it.path));
    starts.map(|file| match file.range.clone() {
        whole if file.path.as_os_str() == VDSO => whole,
        Range { start, .. } => start..start + FIRST_PAGE as u64,
    })
}

fn add_memory(Memory { extents, store }: &mut Memory, thread: u32, mut ranges: Vec<Range<u64>>) {
    let Store::Copy(bytes) = store else { return };
    ranges.sort_by_key(|range| range.start);
    let mut used = extents.iter().map(|it| (it.range.end - it.range.start) as usize).sum();
    let mut done = 0;
    for range in ranges {
        let start = range.start.max(done);
        let len = (range.end.saturating_sub(start) as usize).min(MAX_COPY - used);
        bytes.resize(bytes.len().max(used + len), 0);
        let len = kernel::read_memory(thread, start, &mut bytes[used..used + len]);
        if len > 0 {
            done = start + len as u64;
            extents.push(Extent { range: start..done, offset: used as u64 });
            used += len;
        }
    }
    extents.sort_by_key(|extent| extent.range.start);
}
