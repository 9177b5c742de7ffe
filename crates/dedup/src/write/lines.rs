//! Copies line tables without the sequences of code that their units no longer describe.
//!
//! File tables stay whole: gdb finds a header by name only in the table of a compile unit.

use hashbrown::HashMap;

use super::{Buffer, Moved};
use crate::error::{Result, corrupt, unsupported};
use crate::live::DroppedCode;
use crate::read::{Input, LineTable, Program, Role};

/// Who uses a line table.
#[derive(Default)]
struct Users<'u, 'a> {
    table: Option<&'u LineTable<'a>>,
    /// The units that can have code.
    compile_units: Vec<usize>,
    is_needed: bool,
}

pub fn write_line_tables(
    input: &Input,
    program: &Program,
    dropped: &DroppedCode,
) -> Result<(Buffer, Moved)> {
    let mut users = HashMap::<u64, Users>::new();
    for (index, unit) in program.units.clone().map(|index| (index, &input.units[index])) {
        let Some(table) = input.line_table(unit) else { continue };
        let users = users.entry(table.offset).or_default();
        users.table = Some(table);
        users.is_needed |= unit.role != Role::Partial || table.has_rows();
        if matches!(unit.role, Role::Compile | Role::Skeleton { .. }) {
            users.compile_units.push(index);
        }
    }
    let mut tables = Vec::new();
    let mut cursor = program.cursor(".debug_line", 0);
    while !cursor.is_done() {
        let offset = cursor.position();
        cursor
            .table()
            .ok_or_else(|| corrupt!(".debug_line ends inside the table at {offset:#x}"))?;
        tables.push((offset as u64, cursor.since(offset), users.remove(&(offset as u64))));
    }
    if let Some(offset) = users.keys().min() {
        return Err(unsupported!("the line table at {offset:#x} overlaps another"));
    }

    let (mut section, mut moved) = (Buffer::new(input.big_endian), Moved::new());
    crate::ordered::stream(
        tables.into_iter(),
        |(offset, bytes, users)| match users {
            Some(users) => Ok((offset, rewrite(input, dropped, &users)?)),
            None => Ok((offset, bytes.to_vec())),
        },
        |(offset, bytes)| {
            moved.insert(offset, section.len() as u64);
            section.extend(&bytes);
            Ok(())
        },
    )?;
    Ok((section, moved))
}

fn rewrite(input: &Input, dropped: &DroppedCode, users: &Users) -> Result<Vec<u8>> {
    let Some(table) = users.table.filter(|_| users.is_needed) else { return Ok(Vec::new()) };
    let is_unwanted = |range: crate::read::AddressRange| match users.compile_units[..] {
        [] => false,
        [only] if dropped.covers(only, range) => true,
        [first, ..] => {
            let unit = &input.units[first];
            input.program(unit).code.is_dead_code(range.start, unit.encoding)
        }
    };
    let mut output = Buffer::new(input.big_endian);
    let length = output.open_table(table.offset_size);
    output.extend(table.header);
    for sequence in table.sequences(input)? {
        if !sequence.range.is_some_and(is_unwanted) {
            output.extend(sequence.bytes);
        }
    }
    output.close_table(&length)?;
    Ok(output.bytes)
}
