//! Lends a compressed section without decompressing all of it.

use dwindle_codec::LazyBytes;

use crate::compressed::Compressed;
use crate::{ElfFile, Error, Result, Section};

impl ElfFile {
    /// Takes the pages that have been read out of this process's memory. They stay readable.
    pub fn release_pages(&self) {
        self.source.release(0..self.source.len());
    }

    /// A compressed section of this file, to be decompressed piece by piece. `None` for a plain one.
    pub fn lazy_bytes(&self, section: &Section) -> Result<Option<LazyBytes<'static>>> {
        let Some(compressed) = Compressed::parse(self, section)? else { return Ok(None) };
        let stream = compressed.source(self, section);
        let len = stream.len();
        let read_at = move |offset, buffer: &mut [u8]| stream.read_at(offset, buffer);
        let bytes = LazyBytes::open(len, read_at, compressed.format, compressed.size);
        bytes.map(Some).map_err(|error| Error::Corrupt(format!("{}: {error}", section.name)))
    }
}
