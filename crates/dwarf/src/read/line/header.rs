//! The header of a line table: how its program is encoded, and its files.

use std::ops::Range;

use gimli::{DwForm, DwLnct, constants as dw};

use crate::read::cursor::Cursor;
use crate::read::{Encoding, LazySection, Result, value};

pub struct Header {
    pub encoding: Encoding,
    pub program: Range<u64>,
    pub instruction_size: u8,
    pub starts_as_statement: bool,
    pub first_special: u8,
    /// How many operands each standard opcode has, from opcode 1 on.
    pub operand_counts: Vec<u8>,
    /// What each special opcode adds to the address and to the line.
    pub specials: [(u16, i16); 256],
    pub directories: Vec<Name>,
    pub files: Vec<File>,
}

/// Where a name is stored. Most are never asked for.
#[derive(Clone, Copy)]
pub struct Name {
    pub offset: u64,
    pub form: DwForm,
}

#[derive(Clone, Copy)]
pub struct File {
    pub name: Name,
    pub directory: u64,
}

impl Header {
    pub fn parse(section: &LazySection, offset: u64) -> Result<Self> {
        let (encoding, program, fields) = section.parse(offset, |cursor| {
            let here = |cursor: &Cursor| offset + cursor.position() as u64;
            let (length, offset_size) = cursor.initial_length();
            let end = here(cursor).saturating_add(length);
            let version = cursor.uint(2) as u16;
            let (address_size, _segment_size) =
                if version >= 5 { (cursor.byte(), cursor.byte()) } else { (8, 0) };
            let program = cursor.uint(offset_size).saturating_add(here(cursor));
            Ok((Encoding { version, address_size, offset_size }, program..end, here(cursor)))
        })?;
        let damaged = || section.damaged(offset, "no line table starts here");
        let is_sound =
            (2..=5).contains(&encoding.version) && (1..=8).contains(&encoding.address_size);
        if !is_sound || program.start > program.end || program.end > section.size()? {
            return Err(damaged());
        }
        let mut cursor = section.cursor(section.bytes(fields..program.start)?);
        Self::parse_fields(&mut cursor, fields, encoding, program).ok_or_else(damaged)
    }

    fn parse_fields(
        cursor: &mut Cursor,
        offset: u64,
        encoding: Encoding,
        program: Range<u64>,
    ) -> Option<Self> {
        let instruction_size = cursor.byte();
        // Only VLIW processors have several operations in an instruction.
        cursor.skip((encoding.version >= 4).into());
        let starts_as_statement = cursor.byte() != 0;
        let (line_base, line_range, first_special) =
            (cursor.byte() as i8, cursor.byte(), cursor.byte());
        let operand_counts = cursor.take(first_special.checked_sub(1)?.into()).to_vec();
        let mut specials = [(0, 0); 256];
        for (special, index) in specials[first_special.into()..].iter_mut().zip(0..=u8::MAX) {
            let advance = u16::from(index.checked_div(line_range)?) * u16::from(instruction_size);
            *special = (advance, i16::from(line_base) + i16::from(index % line_range));
        }
        let (directories, files) = if encoding.version >= 5 {
            (described_list(cursor, offset, encoding)?, described_list(cursor, offset, encoding)?)
        } else {
            (plain_list(cursor, offset, false), plain_list(cursor, offset, true))
        };
        (!cursor.overran()).then(|| Self {
            encoding,
            program,
            instruction_size,
            starts_as_statement,
            first_special,
            operand_counts,
            specials,
            directories: directories.iter().map(|directory| directory.name).collect(),
            files,
        })
    }
}

fn plain_list(cursor: &mut Cursor, offset: u64, has_details: bool) -> Vec<File> {
    let next = || {
        let name = Name { offset: offset + cursor.position() as u64, form: dw::DW_FORM_string };
        (!cursor.text().is_empty()).then(|| {
            let [directory, _time, _size] =
                [(); 3].map(|()| if has_details { cursor.uleb() } else { 0 });
            File { name, directory }
        })
    };
    std::iter::from_fn(next).collect()
}

fn described_list(cursor: &mut Cursor, offset: u64, encoding: Encoding) -> Option<Vec<File>> {
    let fields: Vec<_> = (0..cursor.byte())
        .map(|_| (DwLnct(cursor.uleb() as u16), DwForm(cursor.uleb() as u16)))
        .collect();
    let mut files = Vec::new();
    for _ in 0..cursor.uleb() {
        let (start, mut name, mut directory) = (cursor.position(), None, 0);
        for &(content, form) in &fields {
            let offset = offset + cursor.position() as u64;
            let value = value::read(cursor, form, encoding)?;
            match content {
                dw::DW_LNCT_path => name = Some(Name { offset, form }),
                dw::DW_LNCT_directory_index => directory = value.constant()?,
                _ => {}
            }
        }
        // Entries that take no bytes could be as many as the count claims.
        let name = name.filter(|_| cursor.position() > start && !cursor.overran())?;
        files.push(File { name, directory });
    }
    Some(files)
}
