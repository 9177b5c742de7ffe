//! A split unit's `.dwo` file indexes tables of the main file through its skeleton. Nothing in the
//! main file tells which parts it uses, so all that it can reach must stay as it is.

use crate::error::Result;
use crate::read::{Program, Unit};

/// Where the units of the original start in the tables that a `.dwo` file indexes, sorted.
#[derive(Default)]
pub struct TableStarts {
    addresses: Vec<usize>,
    ranges: Vec<usize>,
}

impl TableStarts {
    /// Empty unless some unit is a skeleton.
    pub fn find(program: &Program) -> Result<Self> {
        let mut starts = Self::default();
        if program.sections.get(".debug_addr").is_empty() {
            return Ok(starts);
        }
        for unit in program.full_units() {
            let header = program.header(unit);
            // A DWARF 5 table states its own length, and its unit's ranges are in the .dwo file.
            if header.version() < 5 {
                let unit = program.open(unit)?;
                starts.addresses.push(unit.inner.addr_base.0);
                starts.ranges.push(unit.inner.rnglists_base.0);
            }
        }
        starts.addresses.sort_unstable();
        starts.ranges.sort_unstable();
        Ok(starts)
    }

    /// What changed for the `.dwo` file of a skeleton unit.
    pub fn compare(&self, before: &Unit, after: &Unit) -> Result<Option<&'static str>> {
        if before.inner.dwo_id.is_none() {
            return Ok(None);
        }
        let is_old = before.inner.version() < 5;
        let kept = |name, old: usize, new: usize, length: Option<usize>| {
            let old = before.program.sections.get(name).get(old..).unwrap_or_default();
            let new = after.program.sections.get(name).get(new..).unwrap_or_default();
            new.starts_with(length.and_then(|length| old.get(..length)).unwrap_or(old))
        };
        let (addresses, ranges) = (before.inner.addr_base.0, before.inner.rnglists_base.0);
        let address_bytes = if is_old {
            gap_after(&self.addresses, addresses)
        } else {
            address_table_length(before)
        };
        let has_ranges_base =
            before.root().is_ok_and(|it| it.has_attr(gimli::DW_AT_GNU_ranges_base));
        let files = |unit: &Unit| unit.file_table_digest().map_err(|cause| unit.error(cause));
        Ok(if before.inner.low_pc != after.inner.low_pc {
            Some("the base address that its .dwo file relies on changed")
        } else if !kept(".debug_addr", addresses, after.inner.addr_base.0, address_bytes) {
            Some("the addresses that its .dwo file indexes changed")
        } else if has_ranges_base
            && !kept(
                ".debug_ranges",
                ranges,
                after.inner.rnglists_base.0,
                gap_after(&self.ranges, ranges),
            )
        {
            Some("the ranges that its .dwo file indexes changed")
        } else if files(before)? != files(after)? {
            Some("the file table that its .dwo file indexes changed")
        } else {
            None
        })
    }
}

fn gap_after(starts: &[usize], start: usize) -> Option<usize> {
    starts.get(starts.partition_point(|&other| other <= start)).map(|next| next - start)
}

/// The length of a DWARF 5 address table, from the header that precedes its base.
fn address_table_length(unit: &Unit) -> Option<usize> {
    use gimli::Reader as _;
    const AFTER_LENGTH: usize = 4;
    let sections = unit.program.sections;
    let Some(header) = unit
        .inner
        .addr_base
        .0
        .checked_sub(usize::from(unit.inner.format().initial_length_size()) + AFTER_LENGTH)
    else {
        return Some(0);
    };
    let mut reader =
        gimli::EndianSlice::new(sections.get(".debug_addr").get(header..)?, sections.endian);
    reader.read_initial_length().ok()?.0.checked_sub(AFTER_LENGTH)
}
