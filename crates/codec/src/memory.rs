//! Large buffers for decompressed bytes.
#![allow(unsafe_code)]

use std::slice::ChunksMut;

use rustix::mm::{Advice, madvise};

use crate::{Error, Result};

const PAGE: usize = 4 << 10;
const HUGE_PAGE: usize = 2 << 20;

/// A buffer that is about to be filled.
pub(crate) fn zeroed(size: u64) -> Result<Vec<u8>> {
    let bytes = usize::try_from(size).ok().and_then(|size| bytemuck::try_zeroed_vec(size).ok());
    let mut bytes = bytes.ok_or(Error::OutOfMemory { size })?;
    expect_all_of(bytes.as_mut_ptr(), bytes.len());
    Ok(bytes)
}

/// Cuts buffers from one new block, so that even those under 2 MiB can be in huge pages.
pub(crate) fn buffers(block: &mut Vec<u8>, count: usize, size: usize) -> ChunksMut<'_, u8> {
    let slack = if count * size > HUGE_PAGE { 2 * HUGE_PAGE } else { 0 };
    *block = vec![0; count * size + slack];
    expect_all_of(block.as_mut_ptr(), block.len());
    let skipped = if slack > 0 { block.as_ptr().addr().wrapping_neg() % HUGE_PAGE } else { 0 };
    block[skipped..].chunks_mut(size.max(1))
}

/// Has the pages of a range mapped in one call, which costs much less than a fault for each.
pub(crate) fn populate(start: *mut u8, len: usize) {
    advise(start, len, PAGE, Advice::LinuxPopulateWrite);
}

/// Asks for huge pages. Faulting in small ones is a good part of the time that inflating takes.
pub(crate) fn expect_all_of(start: *mut u8, len: usize) {
    advise(start, len, HUGE_PAGE, Advice::LinuxHugepage);
}

/// Covers the whole pages in a range. If the kernel declines, only time is lost.
fn advise(start: *mut u8, len: usize, page: usize, advice: Advice) {
    let skipped = start.addr().wrapping_neg() % page;
    let len = len.saturating_sub(skipped) / page * page;
    if len > 0 {
        // SAFETY: neither advice changes any memory's contents, wherever it points.
        let _ = unsafe { madvise(start.wrapping_add(skipped).cast(), len, advice) };
    }
}
