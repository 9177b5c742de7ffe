//! An abbreviation table that some neighbouring units share.

use gimli::constants::*;
use hashbrown::HashTable;

use super::Buffer;

/// A tag with its attributes, digested as they are added.
#[derive(Clone, Default)]
pub struct Abbreviation {
    /// The tag; each name with its form, and then its value if that is implicit; the children flag.
    words: Vec<u64>,
    digest: u64,
}

impl Abbreviation {
    #[inline]
    pub fn restart(&mut self, tag: DwTag) {
        self.words.clear();
        self.digest = 0;
        self.push(tag.0.into());
    }

    #[inline]
    fn push(&mut self, word: u64) {
        self.words.push(word);
        self.digest = (self.digest.rotate_left(26) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    }

    #[inline]
    pub fn attribute(&mut self, name: DwAt, form: DwForm) {
        self.push(u64::from(name.0) << 16 | u64::from(form.0));
    }

    #[inline]
    pub fn implicit_const(&mut self, name: DwAt, value: i64) {
        self.attribute(name, DW_FORM_implicit_const);
        self.push(value as u64);
    }

    fn is_root(&self) -> bool {
        let tag = DwTag(self.words[0] as u16);
        matches!(tag, DW_TAG_compile_unit | DW_TAG_partial_unit | DW_TAG_type_unit)
    }

    fn hash(&self) -> u64 {
        self.digest ^ self.digest >> 32
    }

    fn write(&self, table: &mut Buffer, reference_form: DwForm) {
        let [tag, attributes @ .., has_children] = &self.words[..] else { return };
        table.uleb(*tag);
        table.uleb(*has_children);
        let mut words = attributes.iter();
        while let Some(&word) = words.next() {
            let form = DwForm(word as u16);
            table.uleb(word >> 16);
            table.uleb(if form == DW_FORM_ref_udata { reference_form } else { form }.0.into());
            if form == DW_FORM_implicit_const {
                table.sleb(words.next().map_or(0, |&value| value as i64));
            }
        }
        table.extend(&[0, 0]);
    }
}

#[derive(Default)]
pub struct Abbreviations {
    /// Each with its count of uses.
    all: Vec<(Abbreviation, u64)>,
    indexes: HashTable<u32>,
}

impl Abbreviations {
    /// Completes an abbreviation, counts a use of it, and gives its index.
    #[inline]
    pub fn note(&mut self, new: &mut Abbreviation, has_children: bool) -> u32 {
        new.push(has_children.into());
        let Self { all, indexes } = self;
        let is_same = |&index: &u32| {
            let known = &all[index as usize].0.words;
            // Too short to pay for a call to `memcmp`.
            known.len() == new.words.len()
                && known.iter().zip(&new.words).fold(0, |bits, (a, b)| bits | a ^ b) == 0
        };
        let index = indexes.find(new.hash(), is_same).copied().unwrap_or_else(|| {
            all.push((new.clone(), 0));
            let index = all.len() as u32 - 1;
            indexes.insert_unique(new.hash(), index, |&index| all[index as usize].0.hash());
            index
        });
        all[index as usize].1 += 1;
        index
    }

    /// The code for each index. The most used get the shortest. Those of roots come first, since
    /// libdw decodes the table up to there for every unit that it passes.
    pub fn codes(&self) -> Vec<u32> {
        let mut sorted = Vec::from_iter(0..self.all.len());
        let is_inner = |index: usize| !self.all[index].0.is_root();
        sorted.sort_unstable_by_key(|&index| (is_inner(index), !self.all[index].1, index));
        // Among codes of one length, similar abbreviations side by side compress best.
        let (short, long) = sorted.split_at_mut(self.all.len().min(127));
        for part in [short, long] {
            part.sort_unstable_by_key(|&index| (is_inner(index), &self.all[index].0.words));
        }
        let mut codes = vec![0; sorted.len()];
        sorted.into_iter().zip(1..).for_each(|(index, code)| codes[index] = code);
        codes
    }

    /// `reference_form` takes the place of `DW_FORM_ref_udata`.
    pub fn write(&self, table: &mut Buffer, codes: &[u32], reference_form: DwForm) {
        let mut sorted: Vec<_> = codes.iter().zip(&self.all).collect();
        sorted.sort_unstable_by_key(|&(code, _)| code);
        for (&code, (abbreviation, _)) in sorted {
            table.uleb(code.into());
            abbreviation.write(table, reference_form);
        }
        table.u8(0);
    }
}
