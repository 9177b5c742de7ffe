//! The bytes of an open file, or of one archive member. All mapping happens here.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::sync::Arc;

use memmap2::Mmap;

#[derive(Debug)]
struct Mapped {
    map: Mmap,
}

/// A window on a mapped file.
#[derive(Clone, Debug)]
pub(crate) struct Source {
    mapped: Arc<Mapped>,
    window: Range<usize>,
}

impl Source {
    #[allow(unsafe_code)]
    pub fn new(file: File) -> io::Result<Self> {
        // SAFETY: we only read the mapping, and never write to a file that we have mapped. Like
        // any linker or debugger, we cannot stop another process from doing so.
        let map = unsafe { Mmap::map(&file) }?;
        Ok(Self { window: 0..map.len(), mapped: Arc::new(Mapped { map }) })
    }

    pub fn bytes(&self) -> &[u8] {
        &self.mapped.map[self.window.clone()]
    }
}
