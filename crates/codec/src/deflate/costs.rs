//! What symbols cost, estimated from how often they occur.
//!
//! Only exactly rounded float operations are used, so every CPU gets the same answers.

use super::alphabet::{
    Histogram, MIN_MATCH, distance_extra_bits, length_extra_bits, length_symbol,
};

/// Costs are in fractions of a bit.
pub const BIT: u32 = 8;

pub struct Costs {
    pub literal: [u8; 256],
    /// By length minus the shortest, extra bits included.
    pub length: [u8; 256],
    /// By symbol, extra bits included.
    pub distance: [u8; 256],
}

impl Costs {
    #[inline(always)]
    pub fn from_histogram(histogram: &Histogram) -> Self {
        let litlen = symbol_costs(&histogram.litlen);
        let mut costs = Costs { literal: [0; _], length: [0; _], distance: [0; _] };
        costs.literal.copy_from_slice(&litlen[..256]);
        for (cost, len) in costs.length.iter_mut().zip(MIN_MATCH as u32..) {
            let symbol = length_symbol(len);
            *cost = litlen[symbol as usize] + (length_extra_bits(symbol) * BIT) as u8;
        }
        for (symbol, cost) in symbol_costs(&histogram.distance).into_iter().enumerate() {
            costs.distance[symbol] = cost + (distance_extra_bits(symbol as u32) * BIT) as u8;
        }
        costs
    }
}

/// Each count gets a half added, so that an unseen symbol is dear but not out of reach.
#[inline(always)]
fn symbol_costs<const N: usize>(counts: &[u32; N]) -> [u8; N] {
    let total = log2(2 * counts.iter().sum::<u32>() + N as u32);
    let mut costs = [0; N];
    for (cost, &count) in costs.iter_mut().zip(counts) {
        let bits = (total - log2(2 * count + 1)) * BIT as i32 + ONE / 2;
        *cost = (bits / ONE).clamp(BIT as i32, 14 * BIT as i32) as u8;
    }
    costs
}

/// About how many bits a block with these symbols takes, with its header but without extra bits.
#[inline(always)]
pub fn estimate_block_bits(histogram: &Histogram) -> u32 {
    const HEADER_BITS: u32 = 100;
    HEADER_BITS + estimate_bits(&histogram.litlen) + estimate_bits(&histogram.distance)
}

#[inline(always)]
fn estimate_bits(counts: &[u32]) -> u32 {
    let header_bits_per_symbol: u64 = 3;
    let total = log2(counts.iter().sum::<u32>() + 1);
    let mut sum = 0;
    for &count in counts {
        let bits = (total - log2(count.max(1))).max(ONE) as u32;
        sum += u64::from(count) * u64::from(bits)
            + u64::from(count != 0) * header_bits_per_symbol * ONE as u64;
    }
    (sum / ONE as u64) as u32
}

const ONE: i32 = 1 << 15;

/// The logarithm in units of `ONE`, good to 0.002: a float's bits, and a cubic for the mantissa's bend.
#[inline(always)]
fn log2(value: u32) -> i32 {
    let linear = ((value as i32 as f32).to_bits() >> 8) as i32 - 127 * ONE;
    let fraction = linear & (ONE - 1);
    let arch = (fraction * (ONE - fraction)) >> 15;
    linear + ((arch * (13_856 - ((5_217 * fraction) >> 15))) >> 15)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn logarithm_is_close() {
        for value in (1..4_000_000).step_by(7) {
            assert!(
                (f64::from(log2(value)) / f64::from(ONE) - f64::from(value).log2()).abs() < 0.002
            );
        }
    }
}
