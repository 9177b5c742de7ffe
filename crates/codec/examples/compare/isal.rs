//! ISA-L's encoder, if its shared library is installed. Building it would need nasm.
#![allow(unsafe_code)]

use std::sync::LazyLock;

use libloading::Library;

/// `isal_zstream` of `igzip_lib.h`, with more than enough room for its private state.
#[repr(C)]
#[derive(bytemuck::Zeroable)]
struct Stream {
    next_in: *const u8,
    avail_in: u32,
    total_in: u32,
    next_out: *mut u8,
    avail_out: u32,
    total_out: u32,
    hufftables: *const u8,
    level: u32,
    level_buf_size: u32,
    level_buf: *mut u8,
    end_of_stream: u16,
    flush: u16,
    gzip_flag: u16,
    hist_bits: u16,
    internal_state: [u64; 1 << 15],
}

const ZLIB_WRAPPER: u16 = 3;

// SAFETY: loading this library has no side effects.
static LIBRARY: LazyLock<Option<Library>> =
    LazyLock::new(|| unsafe { Library::new("libisal.so.2") }.ok());

/// Returns how much of `output` it filled.
pub fn compress(input: &[u8], level: u32, output: &mut [u8]) -> Option<usize> {
    let library = LIBRARY.as_ref()?;
    let (mut stream, mut tables) = (bytemuck::zeroed_box::<Stream>(), vec![0u8; 1 << 20]);
    // SAFETY: the signatures are those of the header, and each pointer comes with its slice's length.
    unsafe {
        let init = library.get::<unsafe extern "C" fn(*mut Stream)>(b"isal_deflate_stateless_init");
        let run =
            library.get::<unsafe extern "C" fn(*mut Stream) -> i32>(b"isal_deflate_stateless");
        init.ok()?(&mut *stream);
        (stream.next_in, stream.avail_in) = (input.as_ptr(), input.len().try_into().ok()?);
        (stream.next_out, stream.avail_out) = (output.as_mut_ptr(), output.len().try_into().ok()?);
        (stream.level_buf, stream.level_buf_size) = (tables.as_mut_ptr(), tables.len() as u32);
        (stream.level, stream.end_of_stream, stream.gzip_flag) = (level, 1, ZLIB_WRAPPER);
        (run.ok()?(&mut *stream) == 0).then_some(stream.total_out as usize)
    }
}
