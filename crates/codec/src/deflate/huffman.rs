//! Length-limited canonical Huffman codes.

use super::alphabet::LITLEN_SYMBOLS;

pub const MAX_BITS: usize = 15;
const SYMBOL_BITS: u32 = 9;

/// Code lengths of at most `limit` bits for `counts`, each below 2^23. The code is always complete,
/// with two symbols at the least, because some decoders take no other.
pub fn code_lengths<const N: usize>(counts: &[u32; N], limit: usize) -> [u8; N] {
    let mut leaves = [0; LITLEN_SYMBOLS];
    let mut used = 0;
    for (symbol, &count) in counts.iter().enumerate() {
        leaves[used] = count << SYMBOL_BITS | symbol as u32;
        used += usize::from(count != 0);
    }
    for unused in (0..N).filter(|&symbol| counts[symbol] == 0).take(2usize.saturating_sub(used)) {
        leaves[used] = unused as u32;
        used += 1;
    }
    let leaves = &mut leaves[..used];
    leaves.sort_unstable();

    let per_length = leaves_per_length(leaves, limit);
    let mut lengths = [0; N];
    let mut rarest_first = leaves.iter();
    for length in (1..=limit).rev() {
        for leaf in rarest_first.by_ref().take(per_length[length]) {
            lengths[(leaf % (1 << SYMBOL_BITS)) as usize] = length as u8;
        }
    }
    lengths
}

/// Builds the tree from two queues: the sorted leaves, and the inner nodes, which are born sorted.
fn leaves_per_length(leaves: &[u32], limit: usize) -> [usize; MAX_BITS + 1] {
    let mut weights = [u32::MAX; LITLEN_SYMBOLS + 1];
    let mut parents = [0u16; LITLEN_SYMBOLS + 1];
    let (mut leaf, mut inner) = (0, 0);
    let root = leaves.len() - 2;
    for node in 0..=root {
        let mut weight = 0;
        for _ in 0..2 {
            let leaf_weight = leaves.get(leaf).map_or(u32::MAX, |leaf| leaf >> SYMBOL_BITS);
            let take_leaf = leaf_weight <= weights[inner];
            weight += leaf_weight.min(weights[inner]);
            // Written again when the node is really taken.
            parents[inner] = node as u16;
            leaf += usize::from(take_leaf);
            inner += usize::from(!take_leaf);
        }
        weights[node] = weight;
    }

    // From the root down, each inner node turns a leaf into two. One that would pass the limit
    // splits the deepest leaf that still may be split.
    let mut per_length = [0; MAX_BITS + 1];
    per_length[1] = 2;
    let mut depths = [0u16; LITLEN_SYMBOLS];
    for node in (0..root).rev() {
        depths[node] = depths[usize::from(parents[node])] + 1;
        let mut depth = usize::from(depths[node]).min(limit - 1);
        while per_length[depth] == 0 {
            depth -= 1;
        }
        per_length[depth] -= 1;
        per_length[depth + 1] += 2;
    }
    per_length
}

/// The canonical codes for `lengths`, bit-reversed as deflate sends them.
pub fn codes<const N: usize>(lengths: &[u8; N]) -> [u16; N] {
    let mut per_length = [0u32; MAX_BITS + 1];
    for &length in lengths {
        per_length[usize::from(length)] += 1;
    }
    // Codes are kept in the top bits, where reversing the word leaves just the code.
    let mut next = [0u32; MAX_BITS + 1];
    for length in 1..MAX_BITS {
        next[length + 1] = next[length] + (per_length[length] << (16 - length));
    }
    lengths.map(|length| {
        let code = next[usize::from(length)];
        next[usize::from(length)] += 1 << (16 - length);
        (code as u16).reverse_bits()
    })
}

/// The bits that `counts` take under `lengths`.
pub fn weighted_length(counts: &[u32], lengths: &[u8]) -> u32 {
    counts.iter().zip(lengths).map(|(count, &length)| count * u32::from(length)).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn codes_are_complete_and_within_the_limit_for_any_skew() {
        for used in 0..=LITLEN_SYMBOLS {
            for growth in [1.0, 1.05, 1.62, 2.0f64] {
                let counts: [u32; LITLEN_SYMBOLS] = std::array::from_fn(|i| {
                    if i < used { growth.powi(i as i32).min(4e6) as u32 } else { 0 }
                });
                let lengths = code_lengths(&counts, MAX_BITS);
                let space: u32 = lengths
                    .iter()
                    .filter(|&&n| n > 0)
                    .map(|&n| 1 << (MAX_BITS - usize::from(n)))
                    .sum();
                assert_eq!(space, 1 << MAX_BITS);
                assert!(lengths[..used].iter().all(|&length| length > 0));
            }
        }
    }

    #[test]
    fn powers_of_two_get_their_exact_lengths() {
        assert_eq!(code_lengths(&[8, 1, 0, 4, 2, 1], 7), [1, 4, 0, 2, 3, 4]);
    }
}
