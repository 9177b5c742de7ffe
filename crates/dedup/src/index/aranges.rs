//! `.debug_aranges`. Without it, a reader must open every unit to find an address, or cannot.

use hashbrown::HashMap;

use crate::error::{Result, corrupt, unsupported};
use crate::read::{AddressRange, Program};
use crate::write::{Buffer, PlacedUnit, Shared};

/// The addresses that a unit describes, in order. `None` if it needs no table.
pub type UnitCode = Option<Vec<AddressRange>>;

pub fn of_each_unit(
    shared: &Shared,
    program: &Program,
    placed: &[PlacedUnit],
) -> Result<Vec<UnitCode>> {
    let Shared { input, plan, dropped, .. } = *shared;
    let mut listed = read(program)?;
    let code = placed.iter().map(|placed| {
        let unit = &plan.units[placed.home as usize];
        let source = &input.units[unit.source];
        // The input's table can also list data, and the code of a unit that does not say where it is.
        let listed = unit
            .shared
            .is_none()
            .then(|| listed.remove(&(source.start - program.origin)))
            .flatten();
        let had_table = listed.is_some();
        let mut ranges = listed.unwrap_or_else(|| placed.code.clone());
        ranges.retain(|&range| {
            range.start < range.end
                && !program.code.is_dead(range.start, source.encoding)
                && !dropped.covers(unit.source, range)
        });
        ranges.sort_unstable();
        ranges.dedup_by(|next, last| {
            let touches = next.start <= last.end;
            last.end = if touches { last.end.max(next.end) } else { last.end };
            touches
        });
        (had_table || !ranges.is_empty()).then_some(ranges)
    });
    Ok(code.collect())
}

pub fn write(shared: &Shared, placed: &[PlacedUnit], code: &[UnitCode]) -> Result<Vec<u8>> {
    let mut output = Buffer::new(shared.input.big_endian);
    for (placed, ranges) in placed.iter().zip(code) {
        let Some(ranges) = ranges else { continue };
        let unit = &shared.plan.units[placed.home as usize];
        let encoding = shared.input.units[unit.source].encoding;
        let (start, table) = (output.len(), output.open_table(encoding.offset_size));
        output.uint(2, 2);
        output.offset(placed.offset, encoding.offset_size)?;
        output.extend(&[encoding.address_size, 0]);
        let header =
            (output.len() - start).next_multiple_of(2 * usize::from(encoding.address_size));
        output.bytes.resize(start + header, 0);
        for range in ranges.iter().chain([&AddressRange { start: 0, end: 0 }]) {
            output.uint(range.start, encoding.address_size);
            output.uint(range.end - range.start, encoding.address_size);
        }
        output.close_table(&table)?;
    }
    Ok(output.bytes)
}

/// By the offset of each unit, the ranges that the input lists for it.
fn read(program: &Program) -> Result<HashMap<u64, Vec<AddressRange>>> {
    let mut listed = HashMap::<_, Vec<_>>::new();
    let mut section = program.cursor(".debug_aranges", 0);
    while !section.is_done() {
        let start = section.position();
        let truncated = || corrupt!(".debug_aranges ends inside the table at {start:#x}");
        let (mut table, offset_size) = section.table().ok_or_else(truncated)?;
        if table.is_done() {
            continue;
        }
        let (version, unit) = (table.uint(2), table.uint(offset_size));
        let (width, segment_size) = (table.byte(), table.byte());
        if version != 2 || !matches!(width, 2 | 4 | 8) || segment_size != 0 {
            return Err(unsupported!(
                "the table at {start:#x} of .debug_aranges has an unknown layout"
            ));
        }
        table.seek(start + (table.position() - start).next_multiple_of(2 * usize::from(width)));
        let ranges = listed.entry(unit).or_default();
        while !table.is_done() {
            let (start, length) = (table.uint(width), table.uint(width));
            ranges.push(AddressRange { start, end: start.saturating_add(length) });
        }
    }
    Ok(listed)
}
