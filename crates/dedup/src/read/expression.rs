//! Splits DWARF expressions into operations, and finds those that cannot be copied as they are.

use gimli::constants::*;

use super::{Cursor, Unit};
use crate::error::{Result, corrupt, unsupported};

/// Compilers nest `DW_OP_entry_value` one deep.
const DEEPEST_NESTING: u8 = 16;

/// How far an operand that names an entry can reach.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// A base type in the same unit, as an LEB128 number.
    BaseType,
    /// An entry in the same unit, in so many bytes.
    Unit(u8),
    Section,
}

pub enum Operand<'u, 'a> {
    /// Means the same anywhere.
    Plain,
    /// From the address table.
    Address(u64),
    /// From the address table, but not an address: the offset of a thread-local variable.
    Constant(u64),
    /// The offset in the expression that the branch leads to.
    Branch(usize),
    Nested(Operations<'u, 'a>),
    /// The operation's bytes are `before`, the reference, and `after`.
    Entry {
        before: &'a [u8],
        target: u64,
        reach: Reach,
        after: &'a [u8],
    },
}

pub struct Operation<'u, 'a> {
    pub offset: usize,
    pub bytes: &'a [u8],
    pub operand: Operand<'u, 'a>,
}

#[derive(Clone)]
pub struct Operations<'u, 'a> {
    unit: &'u Unit<'a>,
    cursor: Cursor<'a>,
    depth: u8,
}

impl<'u, 'a> Operations<'u, 'a> {
    pub fn new(unit: &'u Unit<'a>, expression: &'a [u8]) -> Self {
        Operations { unit, cursor: unit.cursor(expression, 0), depth: 0 }
    }

    /// The bytes of the operations read so far.
    pub fn consumed(&self) -> &'a [u8] {
        self.cursor.since(0)
    }

    /// Calls `visit` with each entry that the expression names.
    pub fn for_each_reference(mut self, visit: &mut impl FnMut(u64, Reach)) -> Result<()> {
        while let Some(operation) = self.next()? {
            match operation.operand {
                Operand::Nested(inner) => inner.for_each_reference(visit)?,
                Operand::Entry { target, reach, .. } => visit(target, reach),
                _ => {}
            }
        }
        Ok(())
    }

    #[inline(always)]
    pub fn next(&mut self) -> Result<Option<Operation<'u, 'a>>> {
        if self.cursor.is_done() {
            return Ok(None);
        }
        let offset = self.cursor.position();
        let opcode = DwOp(self.cursor.byte());
        let operand = match self.skip_plain_operands(opcode) {
            true => Operand::Plain,
            false => self.special_operand(opcode, offset)?,
        };
        if self.cursor.overran() {
            return Err(corrupt!("an expression in {} ends inside a {opcode}", self.unit));
        }
        Ok(Some(Operation { offset, bytes: self.cursor.since(offset), operand }))
    }

    #[inline(always)]
    fn skip_plain_operands(&mut self, opcode: DwOp) -> bool {
        let cursor = &mut self.cursor;
        let length = match opcode {
            DW_OP_addr => self.unit.encoding.address_size.into(),
            DW_OP_const1u | DW_OP_const1s | DW_OP_pick | DW_OP_deref_size | DW_OP_xderef_size => 1,
            DW_OP_const2u | DW_OP_const2s => 2,
            DW_OP_const4u | DW_OP_const4s => 4,
            DW_OP_const8u | DW_OP_const8s => 8,
            DW_OP_implicit_value => cursor.uleb(),
            // The range is `DW_OP_breg0` to `DW_OP_breg31`.
            DW_OP_constu | DW_OP_consts | DW_OP_plus_uconst | DW_OP_regx | DW_OP_fbreg
            | DW_OP_piece | DwOp(0x70..=0x8f) => {
                cursor.uleb();
                0
            }
            DW_OP_bregx | DW_OP_bit_piece => {
                cursor.uleb();
                cursor.uleb();
                0
            }
            DW_OP_bra | DW_OP_skip => return false,
            // Stack and arithmetic operations, literals and registers.
            DW_OP_deref | DwOp(0x12..=0x6f) => return true,
            DW_OP_nop
            | DW_OP_push_object_address
            | DW_OP_form_tls_address
            | DW_OP_stack_value
            | DW_OP_call_frame_cfa
            | DW_OP_GNU_push_tls_address
            | DW_OP_GNU_uninit => return true,
            _ => return false,
        };
        cursor.take(length);
        true
    }

    fn special_operand(&mut self, opcode: DwOp, offset: usize) -> Result<Operand<'u, 'a>> {
        let (unit, cursor) = (self.unit, &mut self.cursor);
        let reach = match opcode {
            DW_OP_addrx | DW_OP_GNU_addr_index => {
                return unit.address(cursor.uleb()).map(Operand::Address);
            }
            DW_OP_constx | DW_OP_GNU_const_index => {
                return unit.address(cursor.uleb()).map(Operand::Constant);
            }
            DW_OP_bra | DW_OP_skip => {
                let distance = cursor.uint(2) as i16;
                return Ok(Operand::Branch(cursor.position().wrapping_add_signed(distance.into())));
            }
            DW_OP_entry_value | DW_OP_GNU_entry_value if self.depth < DEEPEST_NESTING => {
                let length = cursor.uleb();
                let inner = unit.cursor(cursor.take(length), 0);
                return Ok(Operand::Nested(Operations {
                    unit,
                    cursor: inner,
                    depth: self.depth + 1,
                }));
            }
            DW_OP_regval_type | DW_OP_GNU_regval_type => {
                cursor.uleb();
                Reach::BaseType
            }
            DW_OP_deref_type | DW_OP_GNU_deref_type | DW_OP_xderef_type => {
                cursor.byte();
                Reach::BaseType
            }
            DW_OP_convert
            | DW_OP_GNU_convert
            | DW_OP_reinterpret
            | DW_OP_GNU_reinterpret
            | DW_OP_const_type
            | DW_OP_GNU_const_type => Reach::BaseType,
            DW_OP_call2 => Reach::Unit(2),
            DW_OP_call4 | DW_OP_GNU_parameter_ref => Reach::Unit(4),
            DW_OP_call_ref
            | DW_OP_GNU_variable_value
            | DW_OP_implicit_pointer
            | DW_OP_GNU_implicit_pointer => Reach::Section,
            _ => return Err(unsupported!("an expression in {unit} holds {opcode}")),
        };
        let before = cursor.since(offset);
        let (base, number) = match reach {
            Reach::BaseType => (unit.start, cursor.uleb()),
            Reach::Unit(width) => (unit.start, cursor.uint(width)),
            Reach::Section => (unit.program_origin(), cursor.uint(unit.encoding.reference_size())),
        };
        let rest = cursor.position();
        match opcode {
            DW_OP_const_type | DW_OP_GNU_const_type => {
                let length = cursor.byte();
                cursor.take(length.into());
            }
            DW_OP_implicit_pointer | DW_OP_GNU_implicit_pointer => _ = cursor.sleb(),
            _ => {}
        }
        // No entry is at offset 0: it stands for the generic type, or for a discarded entry.
        Ok(match number {
            0 => Operand::Plain,
            _ => {
                let target = base.saturating_add(number);
                Operand::Entry { before, target, reach, after: cursor.since(rest) }
            }
        })
    }
}
