//! Reads a core that the kernel, gdb or qemu wrote. Only its headers and notes are read at once.

mod notes;
mod unpack;

use std::cmp::Reverse;
use std::fs::File;
use std::io::{BufReader, Read, Seek, SeekFrom};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;

use dwindle_elf::Segment;
use object::read::elf::FileHeader;
use object::{LittleEndian, elf};

use crate::headers::{self, Header, RawSegment, field, has_flag, loaded};
use crate::machine::{Machine, RED_ZONE};
use crate::memory::{CoreFile, Extent, Memory, Store};
use crate::snapshot::{Area, MappedFile, Snapshot, VDSO};
use crate::{Error, Result, module};
use notes::Notes;

/// A thread takes up to 12 KB, so this is enough for some 90,000.
const MAX_NOTE_BYTES: u64 = 1 << 30;
/// In `e_phnum`: the real count is in the first section header.
const MANY_SEGMENTS: u64 = 0xffff;
/// A damaged count is found out after this many.
const SEGMENTS_PER_READ: u64 = 4096;
/// `PT_AARCH64_MEMTAG_MTE`.
const MEMORY_TAGS: u32 = 0x7000_0002;
/// How much of a stack is worth keeping when room is short.
const MAX_STACK_SIZE: u64 = 64 << 20;
/// Enough for the headers of a library, or for the vDSO.
const SEGMENT_START: u64 = 16 << 10;

/// What a core says of itself.
struct Layout {
    size: u64,
    machine: Machine,
    /// By address.
    segments: Vec<Segment>,
    notes: Notes,
}

impl Layout {
    fn read(mut file: &File) -> Result<Self> {
        let size = file.metadata()?.len();
        let read = move |offset: u64, len: u64| -> Result<Vec<u8>> {
            let mut bytes = vec![0; len.min(size.saturating_sub(offset)) as usize];
            file.read_exact_at(&mut bytes, offset.min(size))?;
            Ok(bytes)
        };
        let (machine, mut segments) = read_headers(read)?;
        let (mut notes, mut budget) = (Notes::default(), MAX_NOTE_BYTES.min(size));
        for segment in segments.iter().filter(|segment| segment.kind == elf::PT_NOTE) {
            file.seek(SeekFrom::Start(segment.offset.min(size)))?;
            budget -=
                notes.read(machine, BufReader::new(file.take(segment.file_size.min(budget))))?;
        }
        segments.sort_by_key(|segment| segment.address);
        Ok(Self { size, machine, segments, notes })
    }

    /// Where notes, stacks and the starts of libraries are in the file, the last first. gcore writes
    /// its notes at the end, so until then any small segment may be a stack.
    fn vital_parts(&self) -> Vec<Range<u64>> {
        let Self { machine, segments, notes, .. } = self;
        let tops = notes.threads.iter().filter_map(|it| it.registers?.get(machine.stack_pointer()));
        let stacks = tops.filter_map(|top| {
            let segment = segments[..segments.partition_point(|it| it.address <= top)].last()?;
            Some((segment, (top - segment.address).saturating_sub(RED_ZONE), MAX_STACK_SIZE))
        });
        let starts = segments.iter().map(|it| {
            let may_be_stack = notes.threads.is_empty() && it.file_size <= MAX_STACK_SIZE;
            (it, 0, if it.kind == elf::PT_NOTE || may_be_stack { u64::MAX } else { SEGMENT_START })
        });
        let parts = stacks.chain(starts).map(|(segment, start, len)| {
            let end = start.saturating_add(len).min(segment.file_size);
            segment.offset.saturating_add(start)..segment.offset.saturating_add(end)
        });
        let mut parts: Vec<_> = parts.collect();
        parts.sort_by_key(|part| Reverse(part.start));
        parts
    }
}

pub fn read(file: File, executable: Option<&Path>) -> Result<Snapshot> {
    let (file, gaps) = unpack::seekable(file)?;
    let Layout { size, machine, segments, notes } = Layout::read(&file)?;
    if notes.threads.is_empty() {
        return Err(Error::Corrupt("it holds no thread's registers"));
    }
    let span = |segment: &Segment, len| segment.address..segment.address.saturating_add(len);
    let extents =
        loaded(&segments).map(|it| Extent { range: span(it, it.file_size), offset: it.offset });
    let areas = loaded(&segments).map(|it| Area {
        range: span(it, it.memory_size),
        is_writable: has_flag(it, elf::PF_W),
        is_executable: has_flag(it, elf::PF_X),
    });
    let areas: Vec<_> = areas.collect();
    let mut files = notes.files;
    if let (true, Some(path), Some(entry)) = (files.is_empty(), executable, notes.entry) {
        files = mappings_of(path, entry)?;
    }
    let vdso = areas.iter().find(|area| Some(area.range.start) == notes.vdso);
    files.extend(vdso.map(|it| MappedFile {
        range: it.range.clone(),
        offset: 0,
        path: VDSO.into(),
        inode: 0,
    }));
    files.sort_by_key(|file| file.range.start);
    let program = notes.entry.and_then(|entry| files.iter().find(|it| it.range.contains(&entry)));

    let stored = segments.iter().filter(|it| it.file_size > 0);
    let whole = stored.map(|it| it.offset.saturating_add(it.file_size)).max().unwrap_or(0);
    let truncated = (size < whole)
        .then(|| format!("the core is truncated: it has {size} of its {whole} bytes"));
    let unnamed = program.is_none().then(|| "the core does not name its program".into());
    let dropped = gaps.iter().map(|gap| gap.end - gap.start).sum::<u64>();
    let dropped = (dropped > 0).then(|| {
        format!(
            "{dropped} bytes outside the stacks were passed over; set TMPDIR to a disk with room"
        )
    });
    let core = CoreFile { file, gaps, blocks: Default::default() };
    Ok(Snapshot {
        machine,
        pid: notes.pid.unwrap_or(notes.threads[0].thread.id),
        name: notes.name,
        signal: notes.signal,
        threads: notes.threads,
        areas,
        executable: program.map(|file| file.path.clone()),
        files,
        memory: Memory { extents: extents.collect(), store: Store::Core(core.into()) },
        proc_folder: None,
        notes: truncated.into_iter().chain(unnamed).chain(dropped).collect(),
    })
}

fn read_headers(read: impl Fn(u64, u64) -> Result<Vec<u8>>) -> Result<(Machine, Vec<Segment>)> {
    let unsupported = Error::Unsupported("only cores of x86-64 and AArch64 programs are supported");
    let bytes = read(0, size_of::<Header>() as u64)?;
    let is_core = matches!(bytes.get(16..18), Some([4, 0] | [0, 4]));
    if !bytes.starts_with(&elf::ELFMAG) || !is_core {
        return Err(Error::NotACore);
    } else if bytes.len() < size_of::<Header>() {
        return Err(Error::Corrupt("it ends inside its header"));
    }
    let Ok(header) = Header::parse(&*bytes) else { return Err(unsupported) };
    let machine = match header.endian().map(|endian| header.e_machine(endian)) {
        Ok(elf::EM_X86_64) => Machine::X86_64,
        Ok(elf::EM_AARCH64) => Machine::Aarch64,
        _ => return Err(unsupported),
    };
    let count = match field(&bytes, 56, 2) {
        Some(MANY_SEGMENTS) => field(&read(header.e_shoff(LittleEndian), 64)?, 44, 4),
        count => count,
    };
    let cut = || Error::Corrupt("it ends inside its table of segments");
    let count = count.ok_or_else(cut)?;
    let (mut segments, width) = (Vec::new(), size_of::<RawSegment>() as u64);
    for first in (0..count).step_by(SEGMENTS_PER_READ as usize) {
        let len = SEGMENTS_PER_READ.min(count - first);
        let table = read(header.e_phoff(LittleEndian).saturating_add(first * width), len * width)?;
        let (table, _) = object::slice_from_bytes(&table, len as usize).map_err(|()| cut())?;
        segments.extend(table.iter().map(headers::segment));
        let is_memory = |it: &&Segment| it.kind == elf::PT_LOAD || it.kind.0 == MEMORY_TAGS;
        let others = len - segments[first as usize..].iter().filter(is_memory).count() as u64;
        if others > SEGMENTS_PER_READ / 2 {
            return Err(Error::Corrupt("it has fewer segments than it says"));
        }
    }
    Ok((machine, segments))
}

/// qemu lists no files. The program's place follows from where its entry point was.
fn mappings_of(path: &Path, entry: u64) -> Result<Vec<MappedFile>> {
    let program = module::open_executable(path)?;
    let bias = entry.wrapping_sub(field(program.bytes(), 24, 8).unwrap_or(entry));
    let mappings = loaded(program.segments()).map(|segment| {
        let start = segment.address.wrapping_add(bias);
        let range = start..start.saturating_add(segment.file_size);
        MappedFile { range, offset: segment.offset, path: path.into(), inode: 0 }
    });
    Ok(mappings.collect())
}
