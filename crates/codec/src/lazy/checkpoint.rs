//! What it takes to resume inflating at the start of a chunk.
//!
//! Saved checkpoints are records of one size, one for each chunk but the first. So any one is found,
//! checked and used without reading the others.

use std::io::{self, Write};
use std::sync::OnceLock;

use bytemuck::{Pod, Zeroable};
use zlib_rs::crc32::crc32;

use crate::deflate::alphabet::MAX_DISTANCE;

/// Changes with the meaning of a record. Being in the machine's byte order, it tells that too.
const VERSION: u64 = 1;

/// The state after the first token that reaches a chunk.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
pub struct Checkpoint {
    /// The bits of the stream at which the current block and the next token start.
    pub block: u64,
    pub token: u64,
    /// The Adler-32 sum of all chunks before.
    pub sum: u32,
    /// How many bytes at the end of the window belong to the chunk.
    pub overshoot: u16,
    pub window: [u8; MAX_DISTANCE],
}

/// A record is a checkpoint and its seal.
const RECORD: usize = size_of::<Checkpoint>() + size_of::<u32>();

pub struct Checkpoints<'a> {
    pub saved: Box<dyn AsRef<[u8]> + Send + Sync + 'a>,
    new: Vec<OnceLock<Box<Checkpoint>>>,
    seed: u32,
}

impl Checkpoints<'_> {
    /// `identity` tells this stream from others.
    pub fn new(count: usize, identity: &[u64]) -> Self {
        let seed = crc32(crc32(0, &VERSION.to_ne_bytes()), bytemuck::cast_slice(identity));
        let new = (0..count).map(|_| OnceLock::new()).collect();
        Checkpoints { saved: Box::new([]), new, seed }
    }

    /// `None` for the first chunk, which needs none.
    pub fn get(&self, index: usize) -> Option<&Checkpoint> {
        self.new[index].get().map(|new| &**new).or_else(|| {
            let record =
                (*self.saved).as_ref().as_chunks::<RECORD>().0.get(index.checked_sub(1)?)?;
            let (checkpoint, seal) = record.split_last_chunk()?;
            let checkpoint = bytemuck::from_bytes(checkpoint);
            (*seal == self.seal(index, checkpoint)).then_some(checkpoint)
        })
    }

    pub fn add(&self, index: usize, checkpoint: impl FnOnce() -> Checkpoint) {
        if self.get(index).is_none() {
            self.new[index].get_or_init(|| Box::new(checkpoint()));
        }
    }

    pub fn new_count(&self) -> usize {
        self.new.iter().filter(|new| new.get().is_some()).count()
    }

    pub fn write(&self, sink: &mut dyn Write) -> io::Result<()> {
        let last = (0..self.new.len()).rfind(|&index| self.get(index).is_some());
        (1..=last.unwrap_or(0)).try_for_each(|index| match self.get(index) {
            Some(checkpoint) => {
                let seal = self.seal(index, checkpoint);
                sink.write_all(&[bytemuck::bytes_of(checkpoint), &seal].concat())
            }
            None => sink.write_all(&[0; RECORD]),
        })
    }

    fn seal(&self, index: usize, checkpoint: &Checkpoint) -> [u8; 4] {
        let seed = crc32(self.seed, &(index as u64).to_ne_bytes());
        crc32(seed, bytemuck::bytes_of(checkpoint)).to_ne_bytes()
    }
}
