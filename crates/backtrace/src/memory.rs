//! The memory that a snapshot holds. A core's stays in its file, and is read as it is needed.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use crate::snapshot::index_at;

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
    /// `gaps` are the parts of the file that were not kept, in order.
    Core {
        file: File,
        gaps: Vec<Range<u64>>,
    },
    Copy(Vec<u8>),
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
                Store::Core { file, gaps } => {
                    let next = gaps.get(gaps.partition_point(|gap| gap.end <= offset));
                    if next.is_some_and(|gap| gap.start.saturating_sub(offset) < len) {
                        return None;
                    }
                    file.read_exact_at(part, offset).ok()?;
                }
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
