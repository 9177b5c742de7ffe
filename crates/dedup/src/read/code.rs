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
    regions: Vec<Region>,
    lowest_code: u64,
}

impl CodeMap {
    pub fn new(regions: &[Region]) -> Self {
        let code = regions.iter().filter(|region| region.executable && region.size > 0);
        let lowest_code = code.map(|region| region.address).min().unwrap_or(0);
        CodeMap { regions: regions.to_vec(), lowest_code }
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
        self.regions.iter().any(|region| address.wrapping_sub(region.address) < region.size)
    }
}
