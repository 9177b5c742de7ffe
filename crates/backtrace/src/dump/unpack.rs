//! Gives random access to a core that is compressed, or comes through a pipe.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::ops::Range;
use std::os::unix::fs::FileExt;

use rustix::fs::{MemfdFlags, fstatfs, memfd_create};

use super::Layout;
use crate::{Error, Result};

const BLOCK_SIZE: u64 = 64 << 10;
/// How much of a core is kept whatever it is, where the only room is memory.
const ROOM_IN_MEMORY: u64 = 256 << 20;
const TMPFS: u32 = 0x0102_1994;

/// The core, and the parts of it for which there was no room, in order.
pub fn seekable(mut file: File) -> Result<(File, Vec<Range<u64>>)> {
    let mut magic = Vec::new();
    file.by_ref().take(4).read_to_end(&mut magic)?;
    if magic == object::elf::ELFMAG && file.metadata()?.is_file() {
        return Ok((file, Vec::new()));
    }
    let stream = BufReader::new(magic.as_slice().chain(file));
    match magic.as_slice() {
        b"\x7fELF" => spool(stream),
        // pzstd starts with a frame to be skipped.
        b"\x28\xb5\x2f\xfd" | [0x50..0x60, 0x2a, 0x4d, 0x18] => {
            spool(zstd::Decoder::with_buffer(stream)?)
        }
        b"\xfd7zX" => spool(lzma_rust2::XzReader::new(stream, true)),
        b"\x04\x22\x4d\x18" => spool(lz4_flex::frame::FrameDecoder::new(stream)),
        [0x1f, 0x8b, ..] => {
            Err(Error::Unsupported("gzip is not supported; pipe the core through zcat"))
        }
        _ => Err(Error::NotACore),
    }
}

/// Copies into a nameless file, which is in memory if no disk is writable. Zeros take no room. Once the
/// room is used up, only what a backtrace cannot do without is kept.
fn spool(mut stream: impl Read) -> Result<(File, Vec<Range<u64>>)> {
    let in_memory = |_| memfd_create("core", MemfdFlags::CLOEXEC).map(File::from);
    let file = tempfile::tempfile().or_else(in_memory).map_err(io::Error::from)?;
    let mut room = match fstatfs(&file).map_err(io::Error::from)? {
        home if home.f_type as u32 == TMPFS => ROOM_IN_MEMORY,
        home => home.f_bavail.saturating_mul(home.f_bsize as u64) / 2,
    };
    let (mut block, mut size) = (Vec::new(), 0);
    let (mut vital, mut gaps) = (None, Vec::<Range<u64>>::new());
    loop {
        block.clear();
        let outcome = stream.by_ref().take(BLOCK_SIZE).read_to_end(&mut block);
        let span = size..size + block.len() as u64;
        if room < BLOCK_SIZE && size > 0 && vital.is_none() {
            file.set_len(size)?;
            vital = Some(Layout::read(&file)?.vital_parts());
        }
        // The parts are stacked with the nearest on top.
        let is_wanted = vital.as_mut().is_none_or(|parts: &mut Vec<Range<u64>>| {
            while parts.pop_if(|part| part.end <= span.start).is_some() {}
            parts.last().is_some_and(|part| part.start < span.end)
        });
        if !is_wanted {
            let start = gaps.pop_if(|gap| gap.end == size).map_or(size, |gap| gap.start);
            gaps.push(start..span.end);
        } else if block.iter().fold(0, |any, byte| any | byte) != 0 {
            file.write_all_at(&block, size)?;
            room = room.saturating_sub(BLOCK_SIZE);
        }
        size = span.end;
        match outcome {
            Ok(0) => break,
            Ok(_) => {}
            // A stream that was cut short is a truncated core.
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => break,
            Err(error) => return Err(error.into()),
        }
    }
    if size == 0 {
        return Err(Error::Corrupt("it ends inside its first compressed block"));
    }
    file.set_len(size)?;
    Ok((file, gaps))
}
