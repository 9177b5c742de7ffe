//! Rewrites expressions whose operands name entries or index the address table.

use gimli::constants::*;

use super::draft::{Fragment, Target};
use super::unit::UnitWriter;
use crate::error::{Result, corrupt, unsupported};
use crate::read::{Operand, Operations, Reach};

impl<'a> UnitWriter<'_, 'a> {
    /// Leaves the result in `self.expression`.
    #[inline]
    pub fn rewrite_expression(&mut self, operations: Operations<'_, 'a>) -> Result<()> {
        self.expression.clear();
        let mut probe = operations.clone();
        while let Some(operation) = probe.next()? {
            if !matches!(operation.operand, Operand::Plain | Operand::Branch(_)) {
                self.expression = self.rebuild_expression(operations)?;
                return Ok(());
            }
        }
        self.expression.buffer.extend(probe.consumed());
        Ok(())
    }

    fn rebuild_expression(&mut self, mut operations: Operations<'_, 'a>) -> Result<Fragment> {
        let mut output = Fragment::new(self.expression.buffer.sibling());
        let address_size = self.encoding.address_size;
        // Each operation's offset before and after, and each branch's end and old destination.
        let (mut moves, mut branches) = (Vec::new(), Vec::new());
        while let Some(operation) = operations.next()? {
            moves.push((operation.offset, output.buffer.len()));
            match operation.operand {
                Operand::Plain => output.buffer.extend(operation.bytes),
                Operand::Branch(destination) => {
                    output.buffer.extend(operation.bytes);
                    branches.push((output.buffer.len(), destination));
                }
                Operand::Address(address) => {
                    output.buffer.u8(DW_OP_addr.0);
                    output.buffer.uint(address, address_size);
                }
                Operand::Constant(value) => {
                    let (opcode, width) =
                        if address_size == 8 { (DW_OP_const8u, 8) } else { (DW_OP_const4u, 4) };
                    output.buffer.u8(opcode.0);
                    output.buffer.uint(value, width);
                }
                Operand::Nested(inner) => {
                    let inner = self.rebuild_expression(inner)?;
                    output.buffer.u8(operation.bytes[0]);
                    output.buffer.uleb(inner.buffer.len() as u64);
                    output.append(&inner);
                }
                Operand::Entry { before, target, reach, after } => {
                    let (width, target) = self.operand_target(target, reach)?;
                    output.buffer.extend(before);
                    output.reserve(width, target);
                    output.buffer.extend(after);
                }
            }
        }
        moves.push((operations.consumed().len(), output.buffer.len()));
        for (end, destination) in branches {
            let index = moves.binary_search_by_key(&destination, |&(old, _)| old);
            let index = index.map_err(|_| corrupt!("an expression branches to no operation"))?;
            let distance = i16::try_from(moves[index].1 as isize - end as isize);
            let distance = distance.map_err(|_| unsupported!("an expression branches too far"))?;
            output.buffer.patch(end - 2, distance.cast_unsigned().into(), 2)?;
        }
        Ok(output)
    }

    fn operand_target(&mut self, position: u64, reach: Reach) -> Result<(u8, Target)> {
        if reach == Reach::Section {
            let found = self.targets.find(position)?;
            let target = match found.home == self.outliner.home {
                true => Target::Near(self.draft.label(found.key)),
                false => Target::Far(found.key),
            };
            return Ok((self.encoding.reference_size(), target));
        }
        let (key, is_near_start) = self.targets.find_operand(position)?;
        let label = self.draft.label(key);
        Ok(match reach {
            Reach::Unit(width) => (width, Target::InUnit(label)),
            _ => (if is_near_start { self.operand_width } else { 5 }, Target::InUnitLeb(label)),
        })
    }
}
