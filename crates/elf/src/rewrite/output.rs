//! The file being written: a position, a running CRC-32, and a way back.

use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;

use crc32fast::Hasher;

use crate::source::Source;

pub(crate) trait Sink: Write + Seek {}
impl<T: Write + Seek> Sink for T {}

/// A place in the output to come back to.
#[derive(Clone, Default)]
pub(crate) struct Mark {
    position: u64,
    crc: Option<Hasher>,
}

/// Offsets count from where the sink stood at the start, so this also writes archive members.
pub(crate) struct Output<'sink> {
    sink: &'sink mut dyn Sink,
    end: Mark,
}

impl<'sink> Output<'sink> {
    pub fn new(sink: &'sink mut dyn Sink) -> Self {
        Self { sink, end: Mark::default() }
    }

    /// Lets `write` produce a file inside this one, with offsets of its own.
    pub fn nest<T>(&mut self, write: impl FnOnce(&mut Output) -> T) -> T {
        let mut inner = Output::new(self.sink);
        let result = write(&mut inner);
        self.end.position += inner.position();
        result
    }

    pub fn position(&self) -> u64 {
        self.end.position
    }

    /// Sums all that is written from here on.
    pub fn start_crc(&mut self) {
        self.end.crc = Some(Hasher::new());
    }

    pub fn take_crc(&mut self) -> Option<Hasher> {
        self.end.crc.take()
    }

    pub fn mark(&self) -> Mark {
        self.end.clone()
    }

    /// Forgets what was written since the mark. The sink's owner must cut off any remains.
    pub fn rewind(&mut self, mark: Mark) -> io::Result<()> {
        self.sink.seek_relative(-((self.position() - mark.position) as i64))?;
        self.end = mark;
        Ok(())
    }

    /// Overwrites earlier bytes, which must not have been summed.
    pub fn patch(&mut self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        let distance = (self.position() - offset) as i64;
        self.sink.seek(SeekFrom::Current(-distance))?;
        self.sink.write_all(bytes)?;
        self.sink.seek_relative(distance - bytes.len() as i64)
    }

    pub fn pad_to(&mut self, offset: u64) -> io::Result<()> {
        io::copy(&mut io::repeat(0).take(offset - self.position()), self).map(drop)
    }

    /// Leaves a hole, which is not summed.
    pub fn skip_to(&mut self, offset: u64) -> io::Result<()> {
        self.sink.seek_relative((offset - self.position()) as i64)?;
        self.end.position = offset;
        Ok(())
    }

    pub fn align(&mut self, alignment: u64) -> io::Result<()> {
        self.pad_to(self.position().next_multiple_of(alignment.max(1)))
    }

    pub fn copy(&mut self, source: &Source, range: Range<u64>) -> io::Result<()> {
        source.stream(range, |chunk| self.write_all(chunk))
    }
}

impl Write for Output<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.sink.write_all(bytes)?;
        self.end.position += bytes.len() as u64;
        if let Some(crc) = &mut self.end.crc {
            crc.update(bytes);
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.sink.flush()
    }
}
