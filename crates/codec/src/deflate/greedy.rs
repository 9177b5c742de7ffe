//! The parser of the fast level. It compares bytes only where the output will go, and never looks back.
//!
//! One step takes the literals up to the next position with a candidate, and then a match. It has no
//! branch that depends on the data, but each of its loads waits for the one before. So a chunk is cut
//! into parts that take turns.

use std::hint::select_unpredictable;

use bytemuck::{Pod, Zeroable};

use super::alphabet::{FAR, MAX_DISTANCE, MAX_MATCH, MIN_MATCH, Token};
use super::finder::Finder;
use super::kernels::{Kernels, PROBE, compiled_for};
use super::stretch::Window;
use super::{CHUNK, LANES, PerPosition};

const PARTS: usize = 8;
const PART: usize = CHUNK / PARTS;
/// How many bytes a step looks through for a candidate.
pub const RUN: usize = 8;
/// Room for a part's drafts, and for a step and a kernel to run over.
const DRAFTS: usize = PART + 2 * RUN;
/// Any `u16` is in range of an array this long, so indexing needs no checks. Most is never touched.
const UNCHECKED: usize = (1 << 16) + LANES;

/// A byte, and a match that starts there if it is worth taking.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Draft {
    byte: u8,
    /// The greatest value stands for the longest match.
    len: u8,
    gap: u16,
}

#[inline(always)]
fn is_worth_taking(len: u32, gap: u32) -> bool {
    len + u32::from(gap < FAR) > MIN_MATCH as u32
}

#[derive(Zeroable)]
#[repr(C, align(64))]
pub struct Greedy {
    /// The distance minus one of each position's candidate, or else zero.
    gaps: [u16; UNCHECKED],
    /// Not zero where a step's literals end: at a candidate, and at the last byte of a part.
    stops: [u8; UNCHECKED],
    drafts: [Draft; UNCHECKED],
}

#[derive(Clone, Copy, Default)]
struct Cursor {
    at: u32,
    end: u32,
    draft: u32,
    /// What the step has found so far.
    gap: u32,
    len: u32,
}

impl Greedy {
    /// Writes the tokens of a chunk of `len` bytes to `path`, and returns their number.
    pub fn parse(
        &mut self,
        kernels: impl Kernels,
        finder: &mut Finder,
        offset: usize,
        len: usize,
        path: &mut PerPosition<Token>,
    ) -> usize {
        let window = finder.look_up(kernels, offset, len, |at, stamps, earlier| {
            kernels.note_gaps(stamps, earlier, &mut self.gaps[at..], &mut self.stops[at..]);
        });
        // What a step sees past the end must not depend on the chunk before.
        self.gaps[len..][..PROBE].fill(0);
        let ends = if window.offset < MAX_DISTANCE {
            compiled_for!(kernels, self.walk::<true>(kernels, window, len))
        } else {
            compiled_for!(kernels, self.walk::<false>(kernels, window, len))
        };
        compiled_for!(kernels, {
            let mut total = 0;
            for (part, end) in ends.into_iter().enumerate().take(len.div_ceil(PART)) {
                let count = end - part * DRAFTS;
                let drafts = &self.drafts[part * DRAFTS..][..count.next_multiple_of(2 * RUN)];
                for (token, &draft) in path[total..].iter_mut().zip(drafts) {
                    let draft = u32::from_le_bytes(bytemuck::cast(draft));
                    let (len, gap) = (draft >> 8 & 0xff, u16::from_le((draft >> 16) as u16).into());
                    let len = if len == u8::MAX.into() { MAX_MATCH as u32 } else { len };
                    let literal = Token::literal(draft as u8);
                    *token = select_unpredictable(
                        is_worth_taking(len, gap),
                        Token::matched(len, gap),
                        literal,
                    );
                }
                total += count;
            }
            total
        })
    }

    /// Returns where the drafts of each part end.
    #[inline(always)]
    fn walk<const NEAR_START: bool>(
        &mut self,
        kernels: impl Kernels,
        window: Window,
        len: usize,
    ) -> [usize; PARTS] {
        let (mut cursors, mut ends) = ([Cursor::default(); PARTS], [0; PARTS]);
        let mut running = len.div_ceil(PART).min(PARTS);
        for (part, cursor) in cursors[..running].iter_mut().enumerate() {
            let (at, end) = (part * PART, len.min((part + 1) * PART));
            *cursor = Cursor {
                at: at as u32,
                end: end as u32,
                draft: (part * DRAFTS) as u32,
                gap: 0,
                len: 0,
            };
            self.stops[end - 1] = 1;
        }
        while running > 0 {
            let cursors = &mut cursors[..running.min(PARTS)];
            let mut is_any_done = false;
            for cursor in &mut *cursors {
                self.take_literals(kernels, window, cursor);
            }
            for cursor in &mut *cursors {
                cursor.len = probe(kernels, window, cursor.at, cursor.gap);
            }
            for cursor in &mut *cursors {
                self.try_another(kernels, window, cursor);
            }
            for cursor in &mut *cursors {
                self.take_match::<NEAR_START>(kernels, window, cursor, &mut is_any_done);
            }
            if is_any_done {
                for index in (0..cursors.len()).rev() {
                    let Cursor { at, end, draft, .. } = cursors[index];
                    if at == end {
                        ends[(end as usize - 1) / PART] = draft as usize;
                        running -= 1;
                        cursors.swap(index, running);
                    }
                }
            }
        }
        ends
    }

    #[inline(always)]
    fn take_literals(&mut self, kernels: impl Kernels, window: Window, cursor: &mut Cursor) {
        let stops = self.stops[index(cursor.at)..].first_chunk().expect("there is slack");
        let run = (u64::from_le_bytes(*stops) | 1 << 63).trailing_zeros() / 8;
        let [bytes, _] = window.at_gap(cursor.at, 0);
        self.drafts[index(cursor.draft)..][..RUN]
            .copy_from_slice(&bytemuck::cast::<_, [Draft; RUN]>(kernels.widen(bytes)));
        cursor.gap = self.gaps[index(cursor.at) + run as usize].into();
        cursor.at += run;
        cursor.draft += run;
    }

    /// A longer match must also hold the three bytes at which the first one failed.
    #[inline(always)]
    fn try_another(&self, kernels: impl Kernels, window: Window, cursor: &mut Cursor) {
        let gap = self.gaps[index((cursor.at + cursor.len).wrapping_sub(2))].into();
        let len = probe(kernels, window, cursor.at, gap);
        cursor.gap = select_unpredictable(len > cursor.len, gap, cursor.gap);
        cursor.len = len.max(cursor.len);
    }

    #[inline(always)]
    fn take_match<const NEAR_START: bool>(
        &mut self,
        kernels: impl Kernels,
        window: Window,
        cursor: &mut Cursor,
        is_any_done: &mut bool,
    ) {
        let Cursor { at, end, draft, gap, mut len } = *cursor;
        if NEAR_START && gap >= window.offset as u32 + at {
            len = 0;
        }
        let draft = &mut self.drafts[index(draft)];
        (draft.len, draft.gap) = (len as u8, gap as u16);
        let mut step = select_unpredictable(is_worth_taking(len, gap), len, 1);
        if step == PROBE as u32 || at + step >= end {
            std::hint::cold_path();
            for probed in (PROBE as u32..MAX_MATCH as u32).step_by(PROBE) {
                if len < probed {
                    break;
                }
                len += probe(kernels, window, at + probed, gap);
            }
            len = len.min(end - at);
            (len, draft.len) = match len as usize {
                MAX_MATCH.. => (MAX_MATCH as u32, u8::MAX),
                _ => (len.min(254), len.min(254) as u8),
            };
            step = if is_worth_taking(len, gap) { len } else { 1 };
            *is_any_done |= at + step == end;
        }
        cursor.at += step;
        cursor.draft += 1;
    }
}

#[inline(always)]
fn index(value: u32) -> usize {
    usize::from(value as u16)
}

#[inline(always)]
fn probe(kernels: impl Kernels, window: Window, at: u32, gap: u32) -> u32 {
    let [here, there] = window.at_gap(at, gap);
    kernels.common_prefix(here, there) as u32
}
