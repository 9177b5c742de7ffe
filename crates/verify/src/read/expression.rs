//! Digests DWARF expressions operation by operation.

use dwindle_dwarf::Reader;
use gimli::{DebugInfoOffset, DieReference, DwAt, Operation, UnitOffset};

use super::{Reference, Unit};
use crate::digest::{mix, mix_all, of_bytes};
use crate::error::Fault;

const NO_ADDRESS: Fault = Fault::Invalid("an address is an expression other than a sum");

/// Optimized code names the same few registers and stack slots over and over.
const REMEMBERED: usize = 1 << 11;

/// Whether an expression names one place for the whole run of the program.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Storage {
    #[default]
    Dynamic,
    /// It mentions an address, but that was discarded or is the value and not the place.
    Addressed,
    Static,
}

/// For the expressions of one unit.
pub struct Expressions {
    /// The entries that attributes and expressions point to, in the order read.
    pub references: Vec<Reference>,
    starts: Vec<usize>,
    jumps: Vec<usize>,
    /// Of some that mention no entry and no address: a digest of the bytes, and that of the meaning.
    recent: Vec<(u64, u64)>,
}

impl Expressions {
    pub fn new(unit: &Unit) -> Self {
        let slots = (unit.inner.length_including_self() / 128).next_power_of_two().min(REMEMBERED);
        Self { references: vec![], starts: vec![], jumps: vec![], recent: vec![(0, 0); slots] }
    }

    #[inline]
    pub fn digest(
        &mut self,
        unit: &Unit,
        attribute: DwAt,
        bytes: Reader,
    ) -> Result<(u64, Storage), Fault> {
        let spelling = of_bytes(&bytes);
        let slot = spelling as usize & (self.recent.len() - 1);
        if self.recent[slot].0 == spelling {
            return Ok((self.recent[slot].1, Storage::Dynamic));
        }
        let reference_count = self.references.len();
        let (digest, storage) = self.interpret(unit, attribute, bytes)?;
        if storage == Storage::Dynamic && self.references.len() == reference_count {
            self.recent[slot] = (spelling, digest);
        }
        Ok((digest, storage))
    }

    #[inline(never)]
    fn interpret(
        &mut self,
        unit: &Unit,
        attribute: DwAt,
        bytes: Reader,
    ) -> Result<(u64, Storage), Fault> {
        let Self { references, starts, jumps, .. } = self;
        let mut refer = |position| references.push(Reference::new(attribute, position));
        let local = |offset: UnitOffset| unit.position_of(offset.0 as u64);
        let global = |offset: DebugInfoOffset| unit.program.position_of(offset.0 as u64);
        let encoding = unit.inner.encoding();
        let (mut digest, mut addressed, mut live, mut computed) = (1, false, false, false);
        let mut rest = bytes;
        starts.clear();
        jumps.clear();
        while !rest.is_empty() {
            let start = bytes.len() - rest.len();
            starts.push(start);
            let Ok(operation) = Operation::parse(&mut rest, encoding) else {
                // An operation of some vendor: the length is unknown, so the bytes must stay.
                return Ok((mix(digest, of_bytes(&bytes.slice()[start..])), Storage::Addressed));
            };
            let end = bytes.len() - rest.len();
            let mut typed = |offset: UnitOffset| {
                if offset.0 != 0 {
                    refer(local(offset));
                }
                u64::from(offset.0 != 0)
            };
            let mut address = |address| {
                addressed = true;
                live |= unit.program.liveness.is_data(address, encoding.address_size);
                (gimli::DW_OP_addr, address)
            };
            let (opcode, operand) = match operation {
                Operation::Address { address: value } => address(value),
                Operation::AddressIndex { index } => address(unit.address(index)?),
                Operation::ConstantIndex { index } => (gimli::DW_OP_constu, unit.address(index)?),
                Operation::UnsignedConstant { value } => (gimli::DW_OP_constu, value),
                Operation::SignedConstant { value } => (gimli::DW_OP_consts, value as u64),
                Operation::PlusConstant { value } => (gimli::DW_OP_plus_uconst, value),
                Operation::Plus => (gimli::DW_OP_plus, 0),
                Operation::Piece { size_in_bits, bit_offset } => (
                    gimli::DW_OP_piece,
                    bit_offset.map_or(size_in_bits, |at| mix(size_in_bits, at)),
                ),
                Operation::TLS => {
                    (addressed, live) = (true, true);
                    (gimli::DW_OP_form_tls_address, 0)
                }
                Operation::FrameOffset { offset } => (gimli::DW_OP_fbreg, offset as u64),
                Operation::Register { register } => (gimli::DW_OP_regx, register.0.into()),
                Operation::RegisterOffset { register, offset, base_type } => {
                    let register = u64::from(register.0) << 1 | typed(base_type);
                    (gimli::DW_OP_bregx, mix(register, offset as u64))
                }
                Operation::Deref { base_type, size, space } => {
                    let access = u64::from(size) << 2 | u64::from(space) << 1;
                    (gimli::DW_OP_deref, access | typed(base_type))
                }
                Operation::Convert { base_type } => (gimli::DW_OP_convert, typed(base_type)),
                Operation::Reinterpret { base_type } => {
                    (gimli::DW_OP_reinterpret, typed(base_type))
                }
                Operation::TypedLiteral { base_type, value } => {
                    (gimli::DW_OP_const_type, mix(typed(base_type), of_bytes(&value)))
                }
                Operation::ParameterRef { offset } => {
                    (gimli::DW_OP_GNU_parameter_ref, typed(offset))
                }
                Operation::Call { offset } => {
                    refer(match offset {
                        DieReference::UnitRef(offset) => local(offset),
                        DieReference::DebugInfoRef(offset) => global(offset),
                    });
                    (gimli::DW_OP_call_ref, 0)
                }
                Operation::VariableValue { offset } => {
                    refer(global(offset));
                    (gimli::DW_OP_GNU_variable_value, 0)
                }
                Operation::ImplicitPointer { value, byte_offset } => {
                    // GCC leaves 0 when the variable pointed to was not written.
                    if value.0 != 0 {
                        refer(global(value));
                    }
                    (gimli::DW_OP_implicit_pointer, mix((value.0 != 0).into(), byte_offset as u64))
                }
                Operation::Bra { target } | Operation::Skip { target } => {
                    jumps.push(end.wrapping_add_signed(target.into()));
                    (gimli::DwOp(bytes.slice()[start]), 0)
                }
                Operation::EntryValue { expression } => {
                    // Read on into the inner expression, and note where it ends as for a jump.
                    jumps.push(end);
                    rest = bytes.range_from(end - expression.len()..);
                    (gimli::DW_OP_entry_value, 0)
                }
                _ if end == start + 1 => (gimli::DwOp(bytes.slice()[start]), 0),
                _ => (gimli::DwOp(bytes.slice()[start]), of_bytes(&bytes.slice()[start..end])),
            };
            computed |= !matches!(
                opcode,
                gimli::DW_OP_addr
                    | gimli::DW_OP_constu
                    | gimli::DW_OP_plus_uconst
                    | gimli::DW_OP_plus
                    | gimli::DW_OP_piece
                    | gimli::DW_OP_form_tls_address
            );
            digest = mix(digest.wrapping_add(opcode.0.into()), operand);
        }
        starts.push(bytes.len());
        for jump in jumps {
            let (Ok(index) | Err(index)) = starts.binary_search(jump);
            digest = mix_all([digest, index as u64, (starts.get(index) == Some(jump)).into()]);
        }
        let storage = match (addressed, live && !computed) {
            (false, _) => Storage::Dynamic,
            (true, false) => Storage::Addressed,
            (true, true) => Storage::Static,
        };
        Ok((digest, storage))
    }
}

impl Unit<'_> {
    /// LLVM can write the start of some code as an indexed address plus a constant.
    pub(super) fn computed_address(&self, mut bytes: Reader) -> Result<u64, Fault> {
        let mut terms = Vec::new();
        while !bytes.is_empty() {
            match (Operation::parse(&mut bytes, self.inner.encoding())?, &mut terms[..]) {
                (Operation::Address { address }, []) => terms.push(address),
                (Operation::AddressIndex { index }, []) => terms.push(self.address(index)?),
                (Operation::UnsignedConstant { value }, [_]) => terms.push(value),
                (Operation::PlusConstant { value }, [base]) => *base = base.saturating_add(value),
                (Operation::Plus, &mut [base, offset]) => terms = vec![base.saturating_add(offset)],
                _ => return Err(NO_ADDRESS),
            }
        }
        if let [address] = terms[..] { Ok(address) } else { Err(NO_ADDRESS) }
    }
}
