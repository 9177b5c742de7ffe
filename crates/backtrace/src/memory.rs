//! The memory that a snapshot holds. A core's stays in its file, and is read as it is needed.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use dwindle_dwarf::read::Memo;

use crate::snapshot::index_at;

const BLOCK_SIZE: u64 = 1 << 10;

pub struct Memory {
    /// By address.
    pub extents: Vec<Extent>,
    pub store: Store,
}

/// Addresses, and where in the store their bytes start.
pub struct Extent {
    pub range: Range<u64>,
    pub offset: u64,
}

pub enum Store {
    Core(Box<CoreFile>),
    Copy(Vec<u8>),
}

pub struct CoreFile {
    pub file: File,
    /// The parts of the file that were not kept, in order.
    pub gaps: Vec<Range<u64>>,
    /// By number, those that have been read. Most reads are of a word or a byte.
    pub blocks: Memo<u64, Vec<u8>>,
}

impl CoreFile {
    fn read(&self, offset: u64, buffer: &mut [u8]) -> Option<()> {
        let next = self.gaps.get(self.gaps.partition_point(|gap| gap.end <= offset));
        if next.is_some_and(|gap| gap.start.saturating_sub(offset) < buffer.len() as u64) {
            return None;
        }
        let inside = (offset % BLOCK_SIZE) as usize;
        let block = self.blocks.get(offset / BLOCK_SIZE, || {
            let mut block = vec![0; BLOCK_SIZE as usize];
            let outcome = self.file.read_exact_at(&mut block, offset - inside as u64);
            outcome.map(|()| block).unwrap_or_default()
        });
        match block.get(inside..inside + buffer.len()) {
            Some(bytes) => buffer.copy_from_slice(bytes),
            None => self.file.read_exact_at(buffer, offset).ok()?,
        }
        Some(())
    }
}

impl Memory {
    /// Fills the whole buffer, or fails.
    pub fn read(&self, mut address: u64, mut buffer: &mut [u8]) -> Option<()> {
        while !buffer.is_empty() {
            let extent = &self.extents[index_at(&self.extents, address, |it| &it.range)?];
            let len = (extent.range.end - address).min(buffer.len() as u64);
            let offset = extent.offset.checked_add(address - extent.range.start)?;
            let part = buffer.split_off_mut(..len as usize)?;
            match &self.store {
                Store::Core(core) => core.read(offset, part)?,
                Store::Copy(bytes) => {
                    part.copy_from_slice(bytes.get(offset as usize..)?.get(..part.len())?);
                }
            }
            address += len;
        }
        Some(())
    }

    pub fn bytes(&self, address: u64, len: usize) -> Option<Vec<u8>> {
        let mut bytes = vec![0; len];
        self.read(address, &mut bytes).map(|()| bytes)
    }
}
