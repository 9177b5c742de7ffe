//! Tells the addresses of real code and data from what linkers write for what they discard.
//!
//! GNU ld and lld write 0 (1 in old lists), gold writes the offset within the discarded section,
//! and lld can be told to write all ones. None of these is dead if something really is there.

use dwindle_dwarf::Region;

use super::Encoding;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct AddressRange {
    pub start: u64,
    pub end: u64,
}

pub struct CodeMap {
    /// In order, where each region starts, and the last address that it or an earlier one holds.
    reaches: Vec<(u64, u64)>,
    lowest_code: u64,
}

impl CodeMap {
    pub fn new(regions: &[Region]) -> Self {
        let code = regions.iter().filter(|region| region.executable && region.size > 0);
        let lowest_code = code.map(|region| region.address).min().unwrap_or(0);
        let filled = regions.iter().filter(|region| region.size > 0);
        let mut reaches: Vec<_> =
            filled.map(|it| (it.address, it.address.saturating_add(it.size - 1))).collect();
        reaches.sort_unstable();
        for index in 1..reaches.len() {
            reaches[index].1 = reaches[index].1.max(reaches[index - 1].1);
        }
        CodeMap { reaches, lowest_code }
    }

    pub fn is_below_code(&self, address: u64) -> bool {
        address < self.lowest_code
    }

    pub fn is_dead_code(&self, address: u64, encoding: Encoding) -> bool {
        self.is_below_code(address) || self.is_high_tombstone(address, encoding)
    }

    pub fn is_dead_data(&self, address: u64, encoding: Encoding) -> bool {
        (address == 0 && !self.is_allocated(0)) || self.is_high_tombstone(address, encoding)
    }

    /// For tables that list both code and data.
    pub fn is_dead(&self, address: u64, encoding: Encoding) -> bool {
        self.is_dead_code(address, encoding) && !self.is_allocated(address)
    }

    fn is_high_tombstone(&self, address: u64, encoding: Encoding) -> bool {
        address >= encoding.highest_address() - 1 && !self.is_allocated(address)
    }

    fn is_allocated(&self, address: u64) -> bool {
        let started = self.reaches.partition_point(|&(start, _)| start <= address);
        self.reaches[..started].last().is_some_and(|&(_, last)| address <= last)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn regions_may_be_nested_empty_or_out_of_order() {
        let regions = [(30, 2), (12, 1), (25, 0), (10, 10)];
        let map = CodeMap::new(&regions.map(|(address, size)| Region {
            address,
            size,
            executable: false,
        }));
        assert!((0..40).filter(|&address| map.is_allocated(address)).eq((10..20).chain(30..32)));
    }
}
