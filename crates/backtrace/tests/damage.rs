//! A damaged size or count in a core is found out long before that much has been read.

use std::os::unix::fs::FileExt;

use dwindle_backtrace::{Report, Result, of_core};

const NOTES: u64 = 4096;

/// A core of a gigabyte, nearly all zeros, whose notes claim all of it and hold one thread.
fn read_core(segments: u32, thread_at: u64) -> Result<Report> {
    let core = tempfile::tempfile()?;
    core.set_len(1 << 30)?;
    core.write_all_at(b"\x7fELF\x02\x01\x01", 0)?;
    let header = [(16, 4), (18, 62), (20, 1), (32, 128), (40, 64), (54, 56), (56, 0xffff)];
    let tables = [(64 + 44, segments), (128, 4), (128 + 8, NOTES as u32), (128 + 32, 1 << 30)];
    let thread = [(0, 5), (4, 336), (8, 1), (12, u32::from_le_bytes(*b"CORE"))];
    let thread = thread.map(|(offset, value)| (thread_at + offset, value));
    for (offset, value) in header.into_iter().chain(tables).chain(thread) {
        core.write_all_at(&u32::to_le_bytes(value), offset)?;
    }
    of_core(core, &Default::default())
}

#[test]
fn notes_end_at_the_first_damaged_one() {
    assert_eq!(read_core(1, NOTES).unwrap().stacks.len(), 1);
    assert!(read_core(1, NOTES + 1200).unwrap_err().to_string().contains("no thread"));
}

#[test]
fn damaged_count_of_segments_is_refused() {
    assert!(read_core(1 << 24, NOTES).unwrap_err().to_string().contains("fewer segments"));
}
