//! Which chunks a decoder is asked for, and what becomes of them.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use super::chunks::{Chunks, Claim};
use crate::source::Source;

pub const EVERYTHING: Range<usize> = 0..usize::MAX;

pub struct Request<'a> {
    pub stream: Source<'a>,
    pub chunks: &'a Chunks,
    /// In rising order.
    pub wanted: &'a [usize],
    /// The bytes of those chunks that matter.
    pub range: Range<usize>,
    /// If there are any, only these parts of `range` are kept.
    pub parts: &'a [Range<usize>],
    /// Where they go, if they are not to be kept.
    pub copy: Option<Mutex<&'a mut [u8]>>,
    /// Whether every chunk that is decoded stays whole, wanted or not.
    pub keeps_all: bool,
    pub may_use_pool: bool,
}

impl Request<'_> {
    /// Ask with the chunk claimed: another thread may have filled it meanwhile.
    pub fn needs(&self, claim: &Claim) -> bool {
        self.wanted.binary_search(&claim.index).is_ok()
            && (self.copy.is_some() || self.chunks.lacks(claim.index, &self.range))
    }

    /// Takes any chunk that was decoded. One that is missed a second time is likely to be missed again.
    pub fn deliver(&self, claim: &mut Claim, bytes: &[u8]) {
        match &self.copy {
            _ if !self.needs(claim) => {}
            Some(copy) => {
                let (span, mut copy) = (
                    self.chunks.span(claim.index),
                    copy.lock().unwrap_or_else(PoisonError::into_inner),
                );
                let start = span.start.max(self.range.start);
                copy[start - self.range.start..span.end - self.range.start]
                    .copy_from_slice(&bytes[start - span.start..]);
            }
            None if !self.parts.is_empty() => {
                self.parts.iter().for_each(|part| claim.keep(bytes, part));
            }
            None if claim.is_untouched() => claim.keep(bytes, &self.range),
            None => claim.keep(bytes, &EVERYTHING),
        }
        if self.keeps_all {
            claim.keep(bytes, &EVERYTHING);
        }
    }
}
