//! Large buffers for decompressed bytes.
#![allow(unsafe_code)]

use crate::{Error, Result};

/// A buffer that is about to be filled.
pub(crate) fn zeroed(size: u64) -> Result<Vec<u8>> {
    let bytes = usize::try_from(size).ok().and_then(|size| bytemuck::try_zeroed_vec(size).ok());
    let mut bytes = bytes.ok_or(Error::OutOfMemory { size })?;
    expect_all_of(bytes.as_mut_ptr(), bytes.len());
    Ok(bytes)
}

/// Asks for huge pages. Faulting in small ones is a good part of the time that inflating takes.
pub(crate) fn expect_all_of(start: *mut u8, len: usize) {
    const HUGE_PAGE: usize = 2 << 20;
    let skipped = start.addr().wrapping_neg() % HUGE_PAGE;
    let len = len.saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
    if len > 0 {
        // SAFETY: this advice changes no memory's contents, wherever it points.
        #[cfg(target_os = "linux")]
        let _ = unsafe {
            let advice = rustix::mm::Advice::LinuxHugepage;
            rustix::mm::madvise(start.wrapping_add(skipped).cast(), len, advice)
        };
    }
}
