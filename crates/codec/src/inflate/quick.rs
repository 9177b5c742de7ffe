//! The decoder's inner loop. It is bound by its number of instructions, so it checks how many steps
//! fit the buffers once, and not at every access.
#![allow(unsafe_code)]

use std::hint::select_unpredictable;

use super::lane::{Lane, low};
use super::tables::{DISTANCE_BITS, Distance, LITLEN_BITS, Litlen, QUICK_LEN, Tables};

/// A step moves on by fewer bytes than this, and loads from up to twice as many.
const STEP_INPUT: usize = 8;
/// A step writes to this many bytes at most: two literals and a match.
const STEP_OUTPUT: usize = 2 + QUICK_LEN;

/// Runs the lanes in turn, and returns the first that needs a careful step.
#[inline(always)]
pub fn run<const N: usize>(lanes: &mut [Lane; N]) -> usize {
    loop {
        let room = |lane: &Lane| {
            let input = lane.input.len().saturating_sub(lane.bits_read / 8 + STEP_INPUT);
            let output = lane.output.len().min(lane.pause_at).saturating_sub(lane.written);
            (input / STEP_INPUT).min(output / STEP_OUTPUT)
        };
        let (mut steps, mut tightest) = (usize::MAX, 0);
        for (index, lane) in lanes.iter().enumerate() {
            (steps, tightest) = (steps, tightest).min((room(lane), index));
        }
        if steps == 0 {
            return tightest;
        }
        let starts: [*mut u8; N] = std::array::from_fn(
            #[inline(always)]
            |index| lanes[index].output.as_mut_ptr(),
        );
        let mut cursors: [Cursor; N] = std::array::from_fn(
            #[inline(always)]
            |index| Cursor {
                bits_read: lanes[index].bits_read,
                bits: if N == 1 { lanes[index].peek_word() } else { 0 },
                next: starts[index].wrapping_add(lanes[index].written),
            },
        );
        let stuck = 'steps: {
            for _ in 0..steps {
                // Written out, so that every cursor stays in registers.
                macro_rules! step {
                    ($($index:literal)*) => {$(
                        if let (Some(lane), Some(cursor)) = (lanes.get($index), cursors.get_mut($index))
                            // SAFETY: both buffers of every lane have room for `steps` steps.
                            && !unsafe { cursor.step::<N>(lane.input, starts[$index % N], &lane.tables) }
                        {
                            break 'steps Some($index);
                        }
                    )*};
                }
                step!(0 1 2);
            }
            None
        };
        for index in 0..N {
            lanes[index].bits_read = cursors[index].bits_read;
            lanes[index].written = cursors[index].next.addr() - starts[index].addr();
        }
        if let Some(stuck) = stuck {
            return stuck;
        }
    }
}

struct Cursor {
    bits_read: usize,
    /// The next 64 bits, for a lane that runs alone: nothing would fill its wait for a load.
    bits: u64,
    next: *mut u8,
}

impl Cursor {
    /// Reads up to two literals and then up to one match, which all fit the 57 bits of one load.
    /// Returns `false` if it stopped before a token that needs a careful step.
    ///
    /// # Safety
    /// `input` has twice `STEP_INPUT` bytes from the cursor on. `next` points into the buffer that begins
    /// at `start`, with `STEP_OUTPUT` bytes left. No entry of `tables` counts more than one literal, or
    /// more bits than its index and the extra bits of a distance have.
    #[inline(always)]
    unsafe fn step<const N: usize>(
        &mut self,
        input: &[u8],
        start: *mut u8,
        tables: &Tables,
    ) -> bool {
        let (before, ahead) = (self.bits_read, if N == 1 { STEP_INPUT } else { 0 });
        let word = unsafe { input.as_ptr().add(before / 8 + ahead).cast::<u64>().read_unaligned() };
        let loaded = u64::from_le(word) >> (before % 8);
        let mut bits = if N == 1 { self.bits } else { loaded };
        let mut steps = 0;
        // If the first token is no literal, the second look-up finds the same entry.
        for index in 0..2 {
            let entry = &tables.litlen[low(bits, LITLEN_BITS)];
            let step = u32::from(entry.literal_step);
            unsafe { self.next.add(index).write(entry.literal) };
            bits = bits.wrapping_shr(step);
            steps += step;
        }
        self.bits_read += (steps % Litlen::ONE_LITERAL) as usize;
        self.next = unsafe { self.next.add((steps / Litlen::ONE_LITERAL) as usize) };

        let entry = &tables.litlen[low(bits, LITLEN_BITS)];
        let (len, len_bits) = (usize::from(entry.match_len), entry.match_bits);
        bits = bits.wrapping_shr(len_bits.into());
        let index = select_unpredictable(len == 0, Distance::NONE_INDEX, low(bits, DISTANCE_BITS));
        let entry = &tables.distance[index];
        let distance_bits = entry.total_bits;
        let extra = (bits as usize & entry.mask as usize).wrapping_shr(entry.code_bits.into());
        let distance = usize::from(entry.base) + extra;
        if len > QUICK_LEN {
            std::hint::cold_path();
            return false;
        }
        if len > distance || distance > self.next.addr() - start.addr() {
            return false;
        }
        // SAFETY: the source starts between `start` and `next`. What is copied past `len` is overwritten later.
        unsafe {
            self.next.copy_from(self.next.sub(distance), QUICK_LEN);
            self.next = self.next.add(len);
        }
        self.bits_read += usize::from(len_bits) + usize::from(distance_bits);
        let left = 63usize.wrapping_sub(self.bits_read - before) as u32;
        self.bits = bits.wrapping_shr(distance_bits.into()) | (loaded << 1).wrapping_shl(left);
        true
    }
}
