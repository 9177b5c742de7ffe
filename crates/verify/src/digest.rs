//! 64-bit digests. Values are compared by digest, so a chance change hides once in 2^64 times.

/// Extends a digest with one more value. Order matters, and for a fixed digest no two values meet.
#[inline]
pub fn mix(digest: u64, value: u64) -> u64 {
    let mut bits = (digest ^ 0x6a09_e667_f3bc_c908).wrapping_mul(0x9e37_79b9_7f4a_7c15) ^ value;
    bits = (bits ^ (bits >> 32)).wrapping_mul(0xd6e8_feb8_6659_fd93);
    bits = (bits ^ (bits >> 32)).wrapping_mul(0xd6e8_feb8_6659_fd93);
    bits ^ (bits >> 32)
}

#[inline]
pub fn mix_all<const N: usize>(values: [u64; N]) -> u64 {
    values.into_iter().reduce(mix).unwrap_or(0)
}

/// Extends a digest whose terms may come in any order.
#[inline]
pub fn add(sum: &mut u64, term: u64) {
    *sum = sum.wrapping_add(term);
}

#[inline]
pub fn of_bytes(bytes: &[u8]) -> u64 {
    xxhash_rust::xxh3::xxh3_64(bytes)
}
