//! Digests the rows of a line table, sequence by sequence.
//!
//! gimli's own row iterator drops the rows after an address that goes backwards, which other
//! readers keep. So the instructions are gimli's, and the registers are kept here.

use gimli::{LineEncoding, LineInstruction as Instruction, Range};

use super::Unit;
use super::liveness::address_mask;
use super::paths::Spelling;
use crate::digest::{mix, mix_all};
use crate::error::Fault;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Sequence {
    pub range: Range,
    pub rows: u64,
}

const STATEMENT: u64 = 1;
const BASIC_BLOCK: u64 = 2;
const PROLOGUE_END: u64 = 4;
const EPILOGUE_BEGIN: u64 = 8;

struct Registers {
    address: u64,
    operation: u64,
    file: u64,
    line: u64,
    column: u64,
    flags: u64,
    isa: u64,
    discriminator: u64,
    /// Of the sequence so far: its first address and its rows.
    begin: Option<u64>,
    is_live: bool,
    rows: u64,
}

impl Registers {
    fn new(encoding: LineEncoding) -> Self {
        Self {
            address: 0,
            operation: 0,
            file: 1,
            line: 1,
            column: 0,
            flags: if encoding.default_is_stmt { STATEMENT } else { 0 },
            isa: 0,
            discriminator: 0,
            begin: None,
            is_live: false,
            rows: 0,
        }
    }

    #[inline]
    fn advance(&mut self, mut operations: u64, encoding: LineEncoding) {
        let per_instruction = u64::from(encoding.maximum_operations_per_instruction);
        if per_instruction > 1 {
            let total = self.operation.wrapping_add(operations);
            (operations, self.operation) = (total / per_instruction, total % per_instruction);
        }
        let bytes = operations.wrapping_mul(encoding.minimum_instruction_length.into());
        self.address = self.address.wrapping_add(bytes);
    }

    #[inline]
    fn add_row(&mut self, unit: &Unit) -> Result<(), Fault> {
        if self.is_live {
            self.begin.get_or_insert(self.address);
            let file = unit.file_digest(self.file, Spelling::Exact)?;
            let mut row = mix(file ^ self.address, self.line << 32 ^ self.column << 4 ^ self.flags);
            if self.operation | self.isa | self.discriminator != 0 {
                row = mix_all([row, self.operation << 32 ^ self.isa, self.discriminator]);
            }
            self.rows = mix(self.rows, row);
        }
        self.flags &= STATEMENT;
        self.discriminator = 0;
        Ok(())
    }
}

impl Unit<'_> {
    /// Readers trust these fields even where no row depends on them.
    pub(super) fn line_header_flaw(&self) -> Option<&'static str> {
        const OPERAND_COUNTS: [u8; 12] = [0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1];
        let header = self.lines.as_ref()?.header();
        let mut counts = header.standard_opcode_lengths().iter().zip(OPERAND_COUNTS);
        let directories = header.include_directories().len() + usize::from(header.version() < 5);
        if counts.any(|(&stated, count)| stated != count) {
            Some("its line table misstates the length of an opcode")
        } else if header
            .file_names()
            .iter()
            .any(|file| file.directory_index() >= directories as u64)
        {
            Some("its line table names a directory that it does not have")
        } else {
            None
        }
    }

    /// The sequences that describe live code, sorted.
    pub fn line_sequences(&self) -> Result<Vec<Sequence>, Fault> {
        let mut sequences = Vec::new();
        let Some(header) = self.lines.as_ref().map(|lines| lines.header()) else {
            return Ok(sequences);
        };
        self.program.patience.spend(header.raw_program_buf().len())?;
        let encoding = header.line_encoding();
        let fresh = || Registers { is_live: self.is_code(0), ..Registers::new(encoding) };
        let mut now = fresh();
        let mut instructions = header.instructions();
        while let Some(instruction) = instructions.next_instruction(header)? {
            match instruction {
                Instruction::Special(opcode) => {
                    let adjusted = opcode - header.opcode_base();
                    let lines =
                        i64::from(encoding.line_base) + i64::from(adjusted % encoding.line_range);
                    now.line = now.line.wrapping_add_signed(lines);
                    now.advance((adjusted / encoding.line_range).into(), encoding);
                    now.add_row(self)?;
                }
                Instruction::Copy => now.add_row(self)?,
                Instruction::AdvancePc(operations) => now.advance(operations, encoding),
                Instruction::ConstAddPc => {
                    now.advance(
                        ((255 - header.opcode_base()) / encoding.line_range).into(),
                        encoding,
                    );
                }
                Instruction::FixedAddPc(bytes) => {
                    (now.address, now.operation) = (now.address.wrapping_add(bytes.into()), 0);
                }
                Instruction::SetAddress(address) => {
                    (now.address, now.operation) = (address, 0);
                    now.is_live = self.is_code(address) || now.begin.is_some();
                }
                Instruction::AdvanceLine(lines) => now.line = now.line.wrapping_add_signed(lines),
                Instruction::SetFile(file) => now.file = file,
                Instruction::SetColumn(column) => now.column = column,
                Instruction::NegateStatement => now.flags ^= STATEMENT,
                Instruction::SetBasicBlock => now.flags |= BASIC_BLOCK,
                Instruction::SetPrologueEnd => now.flags |= PROLOGUE_END,
                Instruction::SetEpilogueBegin => now.flags |= EPILOGUE_BEGIN,
                Instruction::SetIsa(isa) => now.isa = isa,
                Instruction::SetDiscriminator(discriminator) => now.discriminator = discriminator,
                Instruction::EndSequence => {
                    let end = now.address & address_mask(self.inner.address_size());
                    sequences.extend(
                        now.begin
                            .map(|begin| Sequence { range: Range { begin, end }, rows: now.rows }),
                    );
                    now = fresh();
                }
                Instruction::DefineFile(_) => {
                    return Err(Fault::Invalid("DW_LNE_define_file is not supported"));
                }
                Instruction::UnknownStandard0(_)
                | Instruction::UnknownStandard1(..)
                | Instruction::UnknownStandardN(..)
                | Instruction::UnknownExtended(..) => {}
            }
        }
        // Readers disagree on rows that no end follows, so such a sequence equals only its like.
        sequences.extend(
            now.begin.map(|begin| Sequence { range: Range { begin, end: begin }, rows: !now.rows }),
        );
        sequences.sort_unstable();
        Ok(sequences)
    }
}
