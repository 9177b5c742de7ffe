//! Tells the addresses of code and data from the marks that a linker leaves for discarded ones.

use dwindle_dwarf::Region;

#[derive(Clone, Copy, Debug)]
pub struct Liveness {
    lowest_code: u64,
    zero_is_allocated: bool,
}

impl Liveness {
    pub fn new(regions: &[Region]) -> Self {
        // With no sections to go by, only the tombstones that no program can use are dead.
        if regions.is_empty() {
            return Self { lowest_code: 0, zero_is_allocated: true };
        }
        let filled = || regions.iter().filter(|region| region.size > 0);
        let code = filled().filter(|region| region.executable).map(|region| region.address);
        Self {
            lowest_code: code.min().unwrap_or(u64::MAX),
            zero_is_allocated: filled().any(|region| region.address == 0),
        }
    }

    pub fn is_code(self, address: u64, address_size: u8) -> bool {
        address >= self.lowest_code && !is_tombstone(address, address_size)
    }

    pub fn is_data(self, address: u64, address_size: u8) -> bool {
        (address != 0 || self.zero_is_allocated) && !is_tombstone(address, address_size)
    }
}

pub fn address_mask(address_size: u8) -> u64 {
    u64::MAX >> (64 - 8 * u32::from(address_size.clamp(1, 8)))
}

pub fn is_tombstone(address: u64, address_size: u8) -> bool {
    address >= address_mask(address_size) - 1
}
