//! Line tables: their files, and the sequences of their programs.

use std::borrow::Cow;

use dwindle_dwarf::Reader;
use gimli::constants::*;
use gimli::{AttributeValue, DebugLine, DebugLineOffset, LineProgramHeader};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{AddressRange, Input, Unit};
use crate::error::{Result, corrupt, unsupported};

pub struct File<'a> {
    pub name: &'a [u8],
    /// Directory 0 is the compilation directory.
    pub directory: u32,
    /// Equal for two spellings of one path.
    pub key: u64,
}

pub struct LineTable<'a> {
    pub offset: u64,
    pub directories: Vec<&'a [u8]>,
    pub files: Vec<File<'a>>,
    /// One for each file, or none.
    pub checksums: Vec<[u8; 16]>,
    /// The offset of the compilation directory's name, if that is in a common file.
    pub hidden_directory: Option<u64>,
    /// 1 before DWARF 5, where file 0 means none.
    pub first_file: u64,
    pub offset_size: u8,
    /// From the version to the end of the file table.
    pub header: &'a [u8],
    program: &'a [u8],
    line_encoding: gimli::LineEncoding,
    opcode_lengths: &'a [u8],
}

/// A run of instructions that ends with `DW_LNE_end_sequence`, or with the table.
pub struct Sequence<'a> {
    pub bytes: &'a [u8],
    /// `None` if later sequences depend on this one, or if its extent is not plain.
    pub range: Option<AddressRange>,
}

impl<'a> LineTable<'a> {
    pub(super) fn read(input: &Input<'a>, unit: &Unit<'a>, offset: u64) -> Result<Self> {
        unit.allowance.check()?;
        let sections = input.program(unit).sections;
        let section = sections.get(".debug_line");
        let program = DebugLine::new(section, sections.endian)
            .program(DebugLineOffset(offset as usize), unit.encoding.address_size, None, None)
            .map_err(|cause| corrupt!("the line table at {offset:#x} is malformed: {cause}"))?;
        let header = program.header();
        let start = offset as usize + usize::from(header.format().initial_length_size());
        let program = header.raw_program_buf().slice();
        let mut table = LineTable {
            offset,
            directories: Vec::new(),
            files: Vec::new(),
            checksums: Vec::new(),
            hidden_directory: None,
            first_file: (header.version() < 5).into(),
            offset_size: header.format().word_size(),
            header: &section[start..start + header.unit_length() - program.len()],
            program,
            line_encoding: header.line_encoding(),
            opcode_lengths: header.standard_opcode_lengths().slice(),
        };
        unit.allowance.spend(table.header.len())?;
        table.read_files(input, unit, header)?;
        Ok(table)
    }

    fn read_files(
        &mut self,
        input: &Input<'a>,
        unit: &Unit<'a>,
        header: &LineProgramHeader<Reader<'a>>,
    ) -> Result<()> {
        let offset = self.offset;
        let text = |value| match value {
            AttributeValue::<Reader>::String(text) => Ok(text.slice()),
            AttributeValue::DebugLineStrRef(at) => input.program(unit).path(at.0 as u64),
            _ => Err(unsupported!("the line table at {offset:#x} takes paths from .debug_str")),
        };
        if header.version() < 5 {
            let attribute = unit.attribute(DW_AT_comp_dir);
            let directory = attribute.map(|dir| input.text(unit, dir)).transpose()?.flatten();
            self.hidden_directory = attribute.filter(|_| directory.is_none()).map(|dir| dir.value);
            self.directories.push(directory.unwrap_or_default());
        }
        for directory in header.include_directories() {
            self.directories.push(text(*directory)?);
        }
        self.directories.resize(self.directories.len().max(1), b"");
        let keys: Vec<_> = (0..self.directories.len() as u32)
            .map(|index| PathKey::default().joined(&self.rooted_directory(index)))
            .collect();
        self.files.reserve_exact(header.file_names().len());
        for file in header.file_names() {
            let Some(directory) = keys.get(file.directory_index() as usize) else {
                return Err(corrupt!("the line table at {offset:#x} names a missing directory"));
            };
            let name = text(file.path_name())?;
            let key = directory.clone().joined(name).last();
            self.files.push(File { name, directory: file.directory_index() as u32, key });
            self.checksums.extend(header.file_has_md5().then(|| *file.md5()));
            file.source().map(text).transpose()?;
        }
        Ok(())
    }

    /// The index in [`LineTable::files`] of the file that entries call `number`.
    pub fn file_index(&self, number: u64) -> Option<usize> {
        Some(number.checked_sub(self.first_file)? as usize).filter(|&at| at < self.files.len())
    }

    pub fn file_key(&self, number: u64) -> Option<u64> {
        self.file_index(number).map(|index| self.files[index].key)
    }

    /// A directory, spelled so that it does not depend on the compilation directory.
    pub fn rooted_directory(&self, index: u32) -> Cow<'a, [u8]> {
        let (base, directory) = (self.directories[0], self.directories[index as usize]);
        // `-ffile-prefix-map=ROOT=.` makes both relative to ROOT, not one to the other.
        let is_remapped =
            !base.starts_with(b"/") && (directory == b"." || directory.starts_with(b"./"));
        if index == 0 || base.is_empty() || is_remapped || directory.starts_with(b"/") {
            return directory.into();
        }
        [base, b"/", directory].concat().into()
    }

    pub fn has_rows(&self) -> bool {
        !self.program.is_empty()
    }

    pub fn sequences(&self, input: &Input<'a>) -> Result<Vec<Sequence<'a>>> {
        let encoding = self.line_encoding;
        let opcode_base = self.opcode_lengths.len() as u64 + 1;
        let step = u64::from(encoding.minimum_instruction_length);
        let advances: [u64; 256] = std::array::from_fn(|opcode| {
            (opcode as u64).saturating_sub(opcode_base) / u64::from(encoding.line_range) * step
        });
        let mut cursor = super::Cursor::new(self.program, input.big_endian);
        let mut sequences = Vec::new();
        let (mut begin, mut first, mut address) = (0, None, 0u64);
        let mut is_plain = encoding.maximum_operations_per_instruction == 1;
        while !cursor.is_done() {
            let opcode = cursor.byte();
            let advance = match DwLns(opcode) {
                _ if u64::from(opcode) >= opcode_base => advances[usize::from(opcode)],
                DW_LNS_advance_pc => cursor.uleb().wrapping_mul(step),
                DW_LNS_const_add_pc => advances[255],
                DW_LNS_fixed_advance_pc => cursor.uint(2),
                DwLns(0) => {
                    let length = cursor.uleb();
                    let mut operands = super::Cursor::new(cursor.take(length), input.big_endian);
                    match DwLne(operands.byte()) {
                        DW_LNE_set_address => {
                            let previous = address;
                            address = operands.uint((length as u8).wrapping_sub(1));
                            // A sequence that jumps can join dead code to live code.
                            is_plain &=
                                first.is_none() || address.wrapping_sub(previous) < LONGEST_JUMP;
                            first.get_or_insert(address);
                        }
                        DW_LNE_define_file => is_plain = false,
                        DW_LNE_end_sequence => {
                            let start = first.take().filter(|_| is_plain);
                            let range = start.map(|start| AddressRange { start, end: address });
                            sequences.push(Sequence { bytes: cursor.since(begin), range });
                            (begin, address) = (cursor.position(), 0);
                            is_plain = encoding.maximum_operations_per_instruction == 1;
                        }
                        _ => {}
                    }
                    0
                }
                _ => {
                    (0..self.opcode_lengths[usize::from(opcode) - 1])
                        .for_each(|_| _ = cursor.uleb());
                    0
                }
            };
            address = address.wrapping_add(advance);
        }
        if cursor.overran() {
            return Err(corrupt!("the line table at {:#x} ends inside a row", self.offset));
        }
        sequences.push(Sequence { bytes: cursor.since(begin), range: None });
        Ok(sequences)
    }
}

const LONGEST_JUMP: u64 = 1024;

/// The hashes of a path's prefixes, with `.` and `name/..` folded away.
#[derive(Clone, Default)]
struct PathKey {
    /// Stands for the root, and for the `..` that could not be folded.
    start: u64,
    prefixes: Vec<u64>,
}

impl PathKey {
    fn joined(mut self, path: &[u8]) -> Self {
        if path.starts_with(b"/") {
            self = PathKey { start: 1, prefixes: Vec::new() };
        }
        for component in path.split(|&byte| byte == b'/') {
            match component {
                b"" | b"." => {}
                b".." if self.prefixes.pop().is_some() => {}
                b".." => self.start += 2,
                _ => self.prefixes.push(xxh3_64_with_seed(component, self.last())),
            }
        }
        self
    }

    fn last(&self) -> u64 {
        self.prefixes.last().copied().unwrap_or(self.start)
    }
}
