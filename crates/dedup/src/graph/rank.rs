//! A set of offsets that counts its members below any offset in constant time.

#[derive(Default)]
pub struct RankedOffsets {
    /// A bit for each of 32 offsets, and how many members come before them.
    words: Vec<(u32, u32)>,
    count: u32,
}

impl RankedOffsets {
    /// Adds an offset greater than all before it.
    #[inline]
    pub fn push(&mut self, offset: u32) {
        let word = offset as usize / 32;
        while self.words.len() <= word {
            self.words.push((0, self.count));
        }
        self.words[word].0 |= 1 << (offset % 32);
        self.count += 1;
    }

    /// How many members are at or below `offset`, and whether it is one.
    #[inline]
    pub fn rank(&self, offset: u32) -> (u32, bool) {
        let Some(&(bits, before)) = self.words.get(offset as usize / 32) else {
            return (self.count, false);
        };
        let up_to_offset = bits << (31 - offset % 32);
        (before + up_to_offset.count_ones(), up_to_offset >> 31 == 1)
    }
}
