//! Reads requests in batches: all that have arrived, but never waiting for one that may depend on an answer.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsFd;

use rustix::event::{PollFd, PollFlags, Timespec, poll};

/// Bounds the answers that are held back to be put in order.
const MAX_BATCH_BYTES: usize = 4 << 20;
/// A longer line is no request. It is cut, and fails to parse.
const MAX_LINE: usize = 1 << 20;
const READ_SIZE: usize = 64 << 10;
/// Whoever sends this much at once is not waiting for answers, and more is probably on its way.
const FLOOD: usize = 1 << 10;
const FLOOD_PATIENCE: Timespec = Timespec { tv_sec: 0, tv_nsec: 5_000_000 };
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

pub struct Input {
    stdin: File,
    scratch: Vec<u8>,
    /// The start of a line whose end has not come yet.
    unfinished: Vec<u8>,
    has_ended: bool,
}

impl Input {
    pub fn new() -> io::Result<Self> {
        // The standard handle has a buffer, which would hide input from `poll`.
        let stdin = io::stdin().as_fd().try_clone_to_owned()?.into();
        Ok(Self { stdin, scratch: vec![0; READ_SIZE], unfinished: Vec::new(), has_ended: false })
    }

    /// One or more whole lines, without the last line's end. `None` when the input is over.
    pub fn next_batch(&mut self) -> io::Result<Option<Vec<u8>>> {
        let mut batch = Vec::new();
        while !self.has_ended && (batch.is_empty() || self.has_more(batch.len())) {
            let len = match self.stdin.read(&mut self.scratch) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                len => len?,
            };
            self.has_ended = len == 0;
            let fresh = &self.scratch[..len];
            let (lines, rest) =
                fresh.split_at(memchr::memrchr(b'\n', fresh).map_or(0, |at| at + 1));
            if !lines.is_empty() || self.has_ended {
                batch.append(&mut self.unfinished);
                batch.extend_from_slice(lines);
            }
            self.unfinished.extend_from_slice(rest);
            self.unfinished.truncate(MAX_LINE);
        }
        if batch.is_empty() {
            return Ok(None);
        }
        batch.pop_if(|last| *last == b'\n');
        Ok(Some(batch))
    }

    fn has_more(&self, so_far: usize) -> bool {
        let patience = if so_far >= FLOOD { FLOOD_PATIENCE } else { Timespec::default() };
        let mut stdin = [PollFd::new(&self.stdin, PollFlags::IN)];
        so_far < MAX_BATCH_BYTES && poll(&mut stdin, Some(&patience)).is_ok_and(|ready| ready > 0)
    }
}

pub fn lines(batch: &[u8]) -> impl Iterator<Item = &[u8]> {
    batch.split(|&byte| byte == b'\n')
}

/// A line without what editors put around it.
pub fn trim(line: &[u8]) -> &[u8] {
    let line = line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line);
    str::from_utf8(line).map_or(line.trim_ascii(), |line| line.trim().as_bytes())
}
