//! Seeded inputs that reach every kind of block, length and distance.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

pub struct Random(pub u64);

impl Random {
    pub fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_mul(0x5851_f42d_4c95_7f2d).wrapping_add(0x1405_7b7e_f767_814f);
        (((self.0 >> 32) * limit as u64) >> 32) as usize
    }

    /// Below `2^bits`, with every magnitude as likely as the next.
    fn skewed(&mut self, bits: usize) -> usize {
        let bits = self.below(bits + 1);
        self.below(1 << bits)
    }
}

pub fn noise(seed: u64, len: usize) -> Vec<u8> {
    let mut random = Random(seed);
    (0..len).map(|_| random.below(256) as u8).collect()
}

/// Stretches of noise, runs, and copies from up to twice the window away, each in its own mix.
pub fn mixed(seed: u64, len: usize) -> Vec<u8> {
    let mut random = Random(seed);
    let mut bytes = Vec::with_capacity(len);
    while bytes.len() < len {
        let end = len.min(bytes.len() + 1 + random.skewed(17));
        let (copies, len_bits, byte_bits) = (random.below(5), random.below(11), random.below(12));
        while bytes.len() < end {
            let distance = match random.below(16) {
                0 => (32 << 10) - 1 + random.below(3),
                _ => 1 + random.skewed(16),
            };
            if random.below(4) < copies && distance <= bytes.len() {
                for _ in 0..(3 + random.skewed(len_bits)).min(end - bytes.len()) {
                    bytes.push(bytes[bytes.len() - distance]);
                }
            } else {
                let byte = if byte_bits > 8 { random.below(256) } else { random.skewed(byte_bits) };
                bytes.push(byte as u8);
            }
        }
    }
    bytes
}

/// A seed and a length for [`mixed`]. Lengths gather around the powers of two up to `2^max_bits`.
pub fn recipe(max_bits: u32) -> impl Strategy<Value = (u64, usize)> {
    let near_power = (0..=max_bits, 0..5usize).prop_map(|(bits, n)| (n + (1 << bits)).max(2) - 2);
    (any::<u64>(), prop_oneof![near_power, 0..600usize, 0..1usize << max_bits])
}

pub fn seeded(cases: u32) -> ProptestConfig {
    let rng_seed = RngSeed::Fixed(1);
    ProptestConfig { cases, rng_seed, failure_persistence: None, ..ProptestConfig::default() }
}
