//! Finds the matches in one chunk of a shard.
//!
//! The usual deflate encoder searches at one position, decides, and moves on. On DWARF, where a match
//! is a few bytes long, nearly all of its time goes to mispredicted branches. Here each step is a
//! plain loop over the whole chunk instead:
//!
//! 1. Hash every position, and look up where that hash was last seen.
//! 2. Drop a position whose distance equals that of the one before: it is inside the same match.
//! 3. Stretch what is left both ways, to where the match really starts and ends.
//!
//! Stretching backwards does the work of a deep hash chain. A long match is easily hidden at its start,
//! behind nearer copies of its first bytes, but somewhere inside it is a rare string that gives it away.
//! Each further table hashes a longer string than the last, and so sees past more such copies.

use super::alphabet::{MAX_DISTANCE, MIN_MATCH};
use super::kernels::{Kernels, compiled_for};
use super::stretch::{Candidate, Matches, Padded, Reach, Window};
use super::{CHUNK, LANES, PerPosition};

const MAX_HASH_BITS: u32 = 16;
/// Out of reach for as long as a distance could lead to before the shard.
const NOWHERE: u32 = MAX_DISTANCE as u32 - 1;

/// A position, plus the low half of its hash times 2^16. One stamp less another is their distance if
/// those halves agree, and too far if not. So most false hits are dropped without a look at the bytes.
pub type Stamp = u32;

#[inline(always)]
pub fn stamp(hash: u32, position: u32) -> Stamp {
    (hash << 16).wrapping_add(position)
}

/// One hash table.
#[derive(Clone, Copy)]
pub struct Search {
    /// How many bytes longer its strings are than the last table's: at most as many again.
    /// The first table adds to three bytes.
    pub growth: usize,
    /// How many earlier places with the same hash are tried.
    pub depth: usize,
    pub need: Need,
}

/// Where a table is worth its time.
#[derive(Clone, Copy)]
pub enum Need {
    Always,
    /// Not in repetitive data, where the next table finds nearly all that this one would.
    ShortMatches,
    /// In repetitive data, and where the table before found this many long matches.
    LongMatches(usize),
}

#[derive(bytemuck::Zeroable)]
#[repr(C, align(64))]
struct Scratch {
    /// These run past the chunk, for longer hashes to build on.
    hashes: [PerPosition<u32>; 2],
    stamps: PerPosition<Stamp>,
    /// For each position, an earlier one: from this search, and from the one before.
    earlier: [PerPosition<Stamp>; 2],
    candidates: PerPosition<Candidate>,
    matches: Matches,
}

struct Table {
    latest: Box<[Stamp; 1 << MAX_HASH_BITS]>,
    /// The position before each one with the same hash. Only deep searches have it.
    links: Option<Box<[Stamp; 1 << 16]>>,
}

pub struct Finder {
    searches: &'static [Search],
    tables: Vec<Table>,
    hash_bits: u32,
    shard: Padded,
    scratch: Box<Scratch>,
}

impl Finder {
    pub fn new(searches: &'static [Search]) -> Self {
        let table = |search: &Search| Table {
            latest: bytemuck::zeroed_box(),
            links: (search.depth > 1).then(bytemuck::zeroed_box),
        };
        Finder {
            searches,
            tables: searches.iter().map(table).collect(),
            hash_bits: 0,
            shard: Padded::default(),
            scratch: bytemuck::zeroed_box(),
        }
    }

    /// Forgets everything. A short shard uses, and clears, only the start of each table.
    pub fn start_shard(&mut self, shard: &[u8], max_hash_bits: u32) {
        self.shard.load(shard);
        self.hash_bits = (shard.len().max(1).ilog2() + 4).min(max_hash_bits);
        for table in &mut self.tables {
            table.latest[..1 << self.hash_bits].fill(NOWHERE);
            if let Some(links) = &mut table.links {
                links[NOWHERE as usize] = NOWHERE;
            }
        }
    }

    /// Only the first step, with the first table. Reports a position of the chunk, the stamps from
    /// there on, and an earlier one for each, in pieces that stay in the fastest cache.
    pub fn look_up(
        &mut self,
        kernels: impl Kernels,
        offset: usize,
        len: usize,
        mut found: impl FnMut(usize, &[Stamp], &[Stamp]),
    ) -> Window<'_> {
        const PIECE: usize = 256;
        let Scratch { hashes: [hashes, _], .. } = &mut *self.scratch;
        let [hashes, stamps, earlier, ..] = hashes.as_chunks_mut::<PIECE>().0 else {
            unreachable!()
        };
        let window = self.shard.window(offset);
        for at in (0..len).step_by(PIECE) {
            kernels.hash_triples(&window.chunk_onwards()[at..], hashes);
            compiled_for!(
                kernels,
                make_stamps(hashes, self.hash_bits, (offset + at) as u32, stamps, earlier)
            );
            exchange(&mut self.tables[0].latest, stamps, earlier);
            found(at, stamps, earlier);
        }
        window
    }

    /// Reports the starts and reaches of matches in the chunk at `offset`, in several batches.
    pub fn find(
        &mut self,
        kernels: impl Kernels,
        shard: &[u8],
        offset: usize,
        is_repetitive: bool,
        mut found: impl FnMut(&[u16], &[Reach]),
    ) {
        let len = CHUNK.min(shard.len() - offset).next_multiple_of(LANES);
        let Scratch {
            hashes: [hashes, spare],
            stamps,
            earlier: [earlier, known],
            candidates,
            matches,
        } = &mut *self.scratch;
        let window = self.shard.window(offset);

        let (mut hashes, mut spare) = (&mut hashes[..len + LANES], &mut spare[..len + LANES]);
        let (stamps, mut earlier, mut known) =
            (&mut stamps[..len], &mut earlier[..len], &mut known[..len]);
        let mut has_known = false;
        let (mut span, mut count) = (MIN_MATCH, 0);
        kernels.hash_triples(window.chunk_onwards(), hashes);
        for (search, table) in self.searches.iter().zip(&mut self.tables) {
            span += search.growth;
            if let Need::LongMatches(wanted) = search.need
                && !is_repetitive
                && compiled_for!(kernels, matches.count_as_long_as(count, span))
                    < wanted * len / CHUNK
            {
                break;
            }
            if search.growth > 0 {
                compiled_for!(kernels, lengthen_hashes(hashes, search.growth, spare));
                (hashes, spare) = (spare, hashes);
            }
            if is_repetitive && matches!(search.need, Need::ShortMatches) {
                continue;
            }
            compiled_for!(
                kernels,
                make_stamps(hashes, self.hash_bits, offset as u32, stamps, earlier)
            );
            exchange(&mut table.latest, stamps, earlier);
            for depth in 0..search.depth {
                match &mut table.links {
                    Some(links) if depth == 0 => {
                        links[usize::from(offset as u16)..][..len].copy_from_slice(earlier)
                    }
                    Some(links) => follow_links(links, known, earlier),
                    None => {}
                }
                count = kernels.list_candidates(
                    stamps,
                    earlier,
                    has_known.then_some(known),
                    candidates,
                );
                kernels.stretch(window, &candidates[..count], matches);
                found(&matches.starts[..count], &matches.reaches[..count]);
                (earlier, known, has_known) = (known, earlier, true);
            }
        }
    }
}

/// Joins the hashes of two strings that overlap or touch.
#[inline(always)]
fn lengthen_hashes(short: &[u32], growth: usize, long: &mut [u32]) {
    for ((long, first), second) in long.iter_mut().zip(short).zip(&short[growth..]) {
        *long = (first.rotate_left(15) ^ second).wrapping_mul(0x85eb_ca6b);
    }
}

#[inline(always)]
fn make_stamps(hashes: &[u32], bits: u32, offset: u32, stamps: &mut [Stamp], slots: &mut [u32]) {
    for (index, ((entry, slot), &hash)) in stamps.iter_mut().zip(slots).zip(hashes).enumerate() {
        *entry = stamp(hash, offset + index as u32);
        *slot = hash >> (32 - bits);
    }
}

/// Puts each stamp in its slot of the table, and replaces the slot's number with what it held.
#[inline(never)]
fn exchange(latest: &mut [Stamp; 1 << MAX_HASH_BITS], stamps: &[Stamp], slots: &mut [u32]) {
    for (slots, stamps) in slots.as_chunks_mut::<8>().0.iter_mut().zip(stamps.as_chunks::<8>().0) {
        for (slot, &stamp) in slots.iter_mut().zip(stamps) {
            *slot = std::mem::replace(&mut latest[usize::from(*slot as u16)], stamp);
        }
    }
}

#[inline(never)]
fn follow_links(links: &[Stamp; 1 << 16], from: &[Stamp], to: &mut [Stamp]) {
    for (to, &from) in to.iter_mut().zip(from) {
        *to = links[usize::from(from as u16)];
    }
}
