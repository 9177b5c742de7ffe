//! Keeps, for each position of a chunk, the match that reaches furthest from it.

use super::finder::Finder;
use super::kernels::Kernels;
use super::stretch::Reach;
use super::{CHUNK, LANES, PerPosition};

pub type Reaches = PerPosition<Reach>;

/// Each match is noted at its start only. A running maximum then carries it over all that it covers.
pub fn find(
    kernels: impl Kernels,
    finder: &mut Finder,
    shard: &[u8],
    offset: usize,
    is_repetitive: bool,
    reaches: &mut Reaches,
) {
    let padded = CHUNK.min(shard.len() - offset).next_multiple_of(LANES);
    reaches[..=padded].fill(Reach::default());
    let mut is_first = true;
    finder.find(kernels, shard, offset, is_repetitive, |starts, found| {
        // In the first batch, the later of two matches with one start reaches further, so what it
        // replaces need not be read.
        if std::mem::take(&mut is_first) {
            note(starts, found, reaches, |_, new| new);
        } else {
            note(starts, found, reaches, Reach::max);
        }
    });
    kernels.running_maximum(bytemuck::cast_slice_mut(&mut reaches[..padded]));
}

#[inline(never)]
fn note(
    starts: &[u16],
    found: &[Reach],
    reaches: &mut Reaches,
    keep: impl Fn(Reach, Reach) -> Reach,
) {
    for (&start, &found) in starts.iter().zip(found) {
        let reach = &mut reaches[usize::from(start) % CHUNK];
        *reach = keep(*reach, found);
    }
}
