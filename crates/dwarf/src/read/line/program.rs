//! Runs the program of a line table.

use std::ops::ControlFlow;

use gimli::{DwLne, DwLns, constants as dw};

use super::header::Header;
use crate::read::cursor::Cursor;
use crate::read::{DebugFile, LazySection, Offer, Result, SectionId};

const ROWS_PER_MARK: u32 = 32;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Row {
    /// Where the row starts to apply.
    pub address: u64,
    pub file: u32,
    pub line: u32,
    pub column: u32,
    pub discriminator: u32,
    pub is_statement: bool,
}

/// A row, and where the program goes on after it.
#[derive(Clone, Copy)]
pub struct Mark {
    row: Row,
    offset: u64,
}

enum Event {
    Row,
    EndOfSequence,
    EndOfBytes,
}

fn initial_row(header: &Header) -> Row {
    Row { file: 1, line: 1, is_statement: header.starts_as_statement, ..Row::default() }
}

/// Offers marks, each with the code that it and the rows up to the next one cover.
pub fn scan(file: &DebugFile, header: &Header, offer: Offer<Mark>) -> Result<()> {
    let section = file.section(SectionId::DebugLine);
    let (mut saved, mut mark, mut rows, mut is_live) =
        (initial_row(header), None::<Mark>, 0, false);
    section.stream(header.program.clone(), |offset, bytes| {
        let (mut cursor, mut row) = (section.cursor(bytes), saved);
        loop {
            let (before, used) = (row, cursor.position());
            let event = step(&mut cursor, header, &mut row);
            rows += 1;
            let ends = match event {
                Event::Row if rows < ROWS_PER_MARK && mark.is_some() => continue,
                // Rows of one address stay together, so that one mark leads to them all.
                Event::Row
                    if rows < 4 * ROWS_PER_MARK
                        && mark.is_some()
                        && row.address == before.address =>
                {
                    continue;
                }
                Event::Row => false,
                Event::EndOfSequence => true,
                Event::EndOfBytes => {
                    saved = before;
                    // Padding may follow the last sequence.
                    let is_last = offset + bytes.len() as u64 == header.program.end;
                    return Ok(ControlFlow::Continue(if is_last { bytes.len() } else { used }));
                }
            };
            match mark {
                None => is_live = file.is_live(&(row.address..u64::MAX)),
                Some(mark) if is_live && offer(mark.row.address..row.address, mark).is_break() => {
                    return Ok(ControlFlow::Break(()));
                }
                Some(_) => {}
            }
            mark = (!ends).then(|| Mark { row, offset: offset + cursor.position() as u64 });
            rows = 0;
            if ends {
                row = initial_row(header);
            }
        }
    })
}

/// The last row at or before `address`, which lies in the code of this mark.
pub fn resume(section: &LazySection, header: &Header, mark: Mark, address: u64) -> Result<Row> {
    section.parse(mark.offset, |cursor| {
        let mut row = mark.row;
        loop {
            let last = row;
            match step(cursor, header, &mut row) {
                Event::Row if row.address <= address => {}
                _ => return Ok(last),
            }
        }
    })
}

/// Like [`resume`], but of the rows at one address, a statement is replaced by no other kind of row
/// from another file. If `is_next`, it is not by one from its own file either.
pub fn resume_to_statement(
    section: &LazySection,
    header: &Header,
    mark: Mark,
    address: u64,
    is_next: bool,
) -> Result<Row> {
    section.parse(mark.offset, |cursor| {
        let (mut row, mut best) = (mark.row, mark.row);
        let mut statement = row.is_statement.then_some(row.address);
        while matches!(step(cursor, header, &mut row), Event::Row) && row.address <= address {
            let follows_statement = !row.is_statement && statement == Some(row.address);
            let is_worse = follows_statement && (is_next || row.file != best.file);
            if best.line == 0 || row.line != 0 && !is_worse {
                best = row;
                statement = row.is_statement.then_some(row.address).or(statement);
            }
        }
        Ok(best)
    })
}

/// Runs up to the next row. At the end of the bytes, the cursor has overrun.
#[inline(always)]
fn step(cursor: &mut Cursor, header: &Header, row: &mut Row) -> Event {
    let advance = |row: &mut Row, bytes: u64| row.address = row.address.wrapping_add(bytes);
    row.discriminator = 0;
    loop {
        let opcode = cursor.byte();
        if opcode >= header.first_special {
            let (bytes, lines) = header.specials[usize::from(opcode)];
            advance(row, bytes.into());
            row.line = row.line.wrapping_add_signed(lines.into());
            return Event::Row;
        }
        match DwLns(opcode) {
            dw::DW_LNS_copy => return Event::Row,
            dw::DW_LNS_set_column => row.column = cursor.uleb() as u32,
            dw::DW_LNS_advance_line => row.line = row.line.wrapping_add(cursor.sleb() as u32),
            dw::DW_LNS_set_file => row.file = cursor.uleb() as u32,
            dw::DW_LNS_negate_stmt => row.is_statement = !row.is_statement,
            dw::DW_LNS_advance_pc => {
                advance(row, cursor.uleb().wrapping_mul(header.instruction_size.into()))
            }
            dw::DW_LNS_const_add_pc => advance(row, header.specials[255].0.into()),
            dw::DW_LNS_fixed_advance_pc => advance(row, cursor.uint(2)),
            DwLns(0) => {
                let len = cursor.uleb();
                let mut operands = *cursor;
                cursor.skip(len);
                match DwLne(operands.byte()) {
                    _ if cursor.overran() => return Event::EndOfBytes,
                    _ if len == 0 => {}
                    dw::DW_LNE_end_sequence => return Event::EndOfSequence,
                    dw::DW_LNE_set_address => {
                        row.address = operands.uint((len - 1).clamp(1, 8) as u8)
                    }
                    dw::DW_LNE_set_discriminator => row.discriminator = operands.uleb() as u32,
                    _ => {}
                }
            }
            _ => (0..header.operand_counts[usize::from(opcode) - 1]).for_each(|_| {
                cursor.uleb();
            }),
        }
    }
}
