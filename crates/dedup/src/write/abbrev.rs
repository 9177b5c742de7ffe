//! An abbreviation table that some neighbouring units share.

use hashbrown::HashMap;

use super::Buffer;

/// Abbreviations by their encoded form, each with an index and a count of uses.
#[derive(Default)]
pub struct Abbreviations {
    indexes: HashMap<Vec<u8>, u32>,
    uses: Vec<u64>,
}

impl Abbreviations {
    /// Counts a use of the abbreviation with this tag, children flag and attributes.
    #[inline]
    pub fn note(&mut self, encoded: &[u8]) -> u32 {
        let index = *self.indexes.entry_ref(encoded).or_insert_with(|| {
            self.uses.push(0);
            self.uses.len() as u32 - 1
        });
        self.uses[index as usize] += 1;
        index
    }

    /// Writes the table, and gives the code for each index. The most used get the shortest codes.
    pub fn write(&self, table: &mut Buffer) -> Vec<u32> {
        let mut sorted: Vec<_> =
            self.indexes.iter().map(|(encoded, &index)| (index, encoded)).collect();
        sorted.sort_unstable_by_key(|&(index, _)| (!self.uses[index as usize], index));
        // Among codes of one length, similar abbreviations side by side compress best.
        let (short, long) = sorted.split_at_mut(self.uses.len().min(127));
        short.sort_unstable_by_key(|&(_, encoded)| encoded);
        long.sort_unstable_by_key(|&(_, encoded)| encoded);
        let mut codes = vec![0; sorted.len()];
        for (code, (index, encoded)) in (1..).zip(sorted) {
            codes[index as usize] = code;
            table.uleb(code.into());
            table.extend(encoded);
            table.extend(&[0, 0]);
        }
        table.u8(0);
        codes
    }
}
