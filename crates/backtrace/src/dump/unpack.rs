//! Gives random access to a core that is compressed, or comes through a pipe.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::os::unix::fs::FileExt;

use rustix::fs::{MemfdFlags, memfd_create};

use crate::{Error, Result};

const BLOCK_SIZE: u64 = 64 << 10;

pub fn seekable(mut file: File) -> Result<File> {
    let mut magic = Vec::new();
    file.by_ref().take(4).read_to_end(&mut magic)?;
    if magic == object::elf::ELFMAG && file.metadata()?.is_file() {
        return Ok(file);
    }
    let stream = BufReader::new(magic.as_slice().chain(file));
    match magic.as_slice() {
        b"\x7fELF" => spool(stream),
        b"\x28\xb5\x2f\xfd" => spool(zstd::Decoder::with_buffer(stream)?),
        b"\xfd7zX" => spool(lzma_rust2::XzReader::new(stream, true)),
        b"\x04\x22\x4d\x18" | [0x1f, 0x8b, ..] => Err(Error::Unsupported(
            "lz4 and gzip are not supported; pipe the core through lz4cat or zcat",
        )),
        _ => Err(Error::NotACore),
    }
}

/// Copies into a nameless file, which is in memory if no disk is writable. Zeros take no room.
fn spool(mut stream: impl Read) -> Result<File> {
    let in_memory = |_| memfd_create("core", MemfdFlags::CLOEXEC).map(File::from);
    let file = tempfile::tempfile().or_else(in_memory).map_err(io::Error::from)?;
    let (mut block, mut size) = (Vec::new(), 0);
    loop {
        block.clear();
        let outcome = stream.by_ref().take(BLOCK_SIZE).read_to_end(&mut block);
        if block.iter().fold(0, |any, byte| any | byte) != 0 {
            file.write_all_at(&block, size)?;
        }
        size += block.len() as u64;
        match outcome {
            Ok(0) => break,
            Ok(_) => {}
            // A stream that was cut short is a truncated core.
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => break,
            Err(error) => return Err(error.into()),
        }
    }
    file.set_len(size)?;
    Ok(file)
}
