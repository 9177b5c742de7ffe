//! The input of a coder: in memory, or read piece by piece.

use std::io;

pub(crate) type ReadAt<'a> = dyn Fn(u64, &mut [u8]) -> io::Result<()> + Sync + 'a;

#[derive(Clone, Copy)]
pub(crate) enum Source<'a> {
    Memory(&'a [u8]),
    Reader { len: u64, read_at: &'a ReadAt<'a> },
}

impl Source<'_> {
    pub fn len(&self) -> u64 {
        match *self {
            Source::Memory(bytes) => bytes.len() as u64,
            Source::Reader { len, .. } => len,
        }
    }

    /// How many pieces of `size` bytes cover the input. Empty input is one empty piece.
    pub fn piece_count(&self, size: usize) -> usize {
        self.len().div_ceil(size as u64).max(1) as usize
    }

    /// Lends one piece, reading it into `buffer` if it is not in memory.
    pub fn piece<'b>(
        &'b self,
        index: usize,
        size: usize,
        buffer: &'b mut Vec<u8>,
    ) -> io::Result<&'b [u8]> {
        self.read(index as u64 * size as u64, size, buffer)
    }

    /// Lends `len` bytes from `offset` on, or as many as there are.
    pub fn read<'b>(
        &'b self,
        offset: u64,
        len: usize,
        buffer: &'b mut Vec<u8>,
    ) -> io::Result<&'b [u8]> {
        let offset = offset.min(self.len());
        let len = (self.len() - offset).min(len as u64) as usize;
        match self {
            Source::Memory(bytes) => Ok(&bytes[offset as usize..][..len]),
            Source::Reader { read_at, .. } => {
                if buffer.len() < len {
                    *buffer = vec![0; len];
                }
                read_at(offset, &mut buffer[..len])?;
                Ok(&buffer[..len])
            }
        }
    }
}
