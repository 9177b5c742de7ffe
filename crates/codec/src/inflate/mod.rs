//! Inflates several shards at once on one thread.
//!
//! On DWARF, whether a literal or a match comes next is a coin toss, and an ordinary decoder loses half
//! its time to that branch. Without the branch, each table look-up has to wait for the one before. Shards
//! are independent, so they take turns at a step with no such branch, and fill each other's waits.
//!
//! This decoder only says whether a shard was good. It takes nothing that zlib refuses, and what it does
//! not take is read again by zlib-rs, which names the fault.

mod lane;
mod quick;
mod tables;

use crate::deflate::kernels::{self, Kernels, compiled_for};
pub(crate) use lane::{Ending, Lane};

/// How many shards keep a core busy.
pub(crate) const LANES: usize = 3;

/// Inflates each input, from an empty window, into an output that it must fill exactly.
pub(crate) fn inflate<'a>(
    shards: impl Iterator<Item = (&'a [u8], &'a mut [u8])>,
) -> Vec<Option<Ending>> {
    let mut lanes: Vec<_> = shards.map(|(input, output)| Lane::new(input, output)).collect();
    run(&mut lanes)
}

/// Runs every lane until it stops. Leaves them in any order.
pub(crate) fn run(lanes: &mut [Lane]) -> Vec<Option<Ending>> {
    #[cfg(target_arch = "x86_64")]
    if let Some(kernels) = kernels::Avx2::detect() {
        return finish(kernels, lanes);
    }
    finish(kernels::Portable, lanes)
}

fn finish(kernels: impl Kernels, lanes: &mut [Lane]) -> Vec<Option<Ending>> {
    let mut order: Vec<_> = (0..lanes.len()).collect();
    let mut endings = vec![None; lanes.len()];
    for running in (1..=lanes.len()).rev() {
        let (stopped, ending) = match running {
            1 => until_one_stops::<1>(kernels, lanes),
            2 => until_one_stops::<2>(kernels, lanes),
            _ => until_one_stops::<LANES>(kernels, lanes),
        };
        endings[order[stopped]] = ending;
        lanes.swap(stopped, running - 1);
        order.swap(stopped, running - 1);
    }
    endings
}

/// Runs the first `N` lanes. Returns which one stopped, and how.
fn until_one_stops<const N: usize>(
    kernels: impl Kernels,
    lanes: &mut [Lane],
) -> (usize, Option<Ending>) {
    let lanes: &mut [Lane; N] = lanes.first_chunk_mut().expect("as many lanes are running");
    loop {
        let stuck = compiled_for!(kernels, quick::run(lanes));
        if let Some(ending) = compiled_for!(kernels, lanes[stuck].careful_step().break_value()) {
            return (stuck, ending);
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::inputs::{Random, mixed, recipe, seeded};
    use crate::{Level, deflate::deflate};

    proptest! {
        #![proptest_config(seeded(60))]

        /// From outside, a shard that this decoder wrongly refuses is only slow.
        #[test]
        fn takes_every_good_shard(recipes in prop::collection::vec(recipe(17), 1..6), last: bool) {
            let shards: Vec<_> = recipes.iter().map(|&(seed, len)| mixed(seed, len)).collect();
            let mut inputs = vec![Vec::new(); shards.len()];
            for (shard, input) in shards.iter().zip(&mut inputs) {
                deflate(shard, Level::Fast, last, input);
            }
            let mut outputs: Vec<_> = shards.iter().map(|shard| vec![0; shard.len()]).collect();
            let pairs = inputs.iter().zip(&mut outputs);
            let endings = inflate(pairs.map(|(input, output)| (&input[..], &mut output[..])));
            assert!(outputs == shards);
            for (input, ending) in inputs.iter().zip(endings) {
                let expected = if last { Ending::Final(input.len()) } else { Ending::Flushed };
                assert_eq!(ending, Some(expected));
            }
        }

        /// No checksum stands guard here.
        #[test]
        fn takes_no_damaged_shard_that_zlib_reads_otherwise((seed, len) in recipe(12)) {
            let (mut good, mut random) = (Vec::new(), Random(seed));
            deflate(&mixed(seed, len), Level::Fast, true, &mut good);
            for _ in 0..200 {
                let (mut input, mut ours, mut theirs) = (good.clone(), vec![0; len], vec![0; len]);
                input[random.below(good.len())] ^= 1 << random.below(8);
                let ending = inflate([(&input[..], &mut ours[..])].into_iter())[0];
                if let Some(Ending::Final(_)) = ending {
                    let flush = zlib_rs::InflateFlush::Finish;
                    let status = zlib_rs::Inflate::new(false, 15).decompress(&input, &mut theirs, flush);
                    assert!(status == Ok(zlib_rs::Status::StreamEnd) && ours == theirs);
                }
            }
        }
    }
}
