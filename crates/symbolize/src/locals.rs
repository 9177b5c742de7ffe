//! The variables in a function's stack frame. Sanitizers use them to say which one was overrun.

use dwindle_dwarf::read::{Entry, Error, Value};
use gimli::{Operation, Register, constants as dw};

use crate::Symbolizer;
use crate::data::{Declaration, operations};

const LLVM_TAG_OFFSET: gimli::DwAt = gimli::DwAt(0x3e03);

/// A variable or parameter of a function, or of one that was inlined into it.
#[derive(Clone, Copy)]
pub struct Local<'s> {
    pub function: Option<&'s [u8]>,
    pub name: Option<&'s [u8]>,
    pub declaration: Declaration<'s>,
    /// From the frame base, if it lives on the stack.
    pub frame_offset: Option<i64>,
    pub size: Option<u64>,
    /// What HWAddressSanitizer adds to the frame's tag.
    pub tag_offset: Option<u64>,
}

impl Symbolizer {
    /// All locals of the function at an address, whether or not they are in scope there.
    pub fn locals(&self, address: u64) -> Result<Vec<Local<'_>>, Error> {
        let Some(unit) = self.unit_at(address, || self.symbols.before(address))? else {
            return Ok(Vec::new());
        };
        let Some(function) = self.reader(unit).function_at(address)? else { return Ok(Vec::new()) };
        let base = match function.value(dw::DW_AT_frame_base) {
            Some(Value::Block(base)) => match operations(function, base).next() {
                Some(Operation::Register { register }) => Some(register),
                _ => None,
            },
            _ => None,
        };
        let (mut locals, mut owners, mut tree) = (Vec::new(), Vec::new(), function.tree());
        while let Some((depth, entry)) = tree.next_entry()? {
            while owners.pop_if(|(outer, _)| *outer >= depth).is_some() {}
            match entry.tag() {
                dw::DW_TAG_subprogram if depth == 0 => owners.push((depth, entry.name()?)),
                dw::DW_TAG_inlined_subroutine => owners.push((depth, entry.name()?)),
                dw::DW_TAG_lexical_block => {}
                dw::DW_TAG_variable | dw::DW_TAG_formal_parameter => locals.push(Local {
                    function: owners.last().and_then(|(_, name)| *name),
                    name: entry.name()?,
                    declaration: Declaration::of(entry)?,
                    frame_offset: frame_offset(entry, base)?,
                    size: entry.type_entry()?.map_or(Ok(None), Entry::type_size)?,
                    tag_offset: entry.constant(LLVM_TAG_OFFSET),
                }),
                _ => tree.skip_children(entry)?,
            }
        }
        Ok(locals)
    }
}

fn frame_offset(variable: Entry, base: Option<Register>) -> Result<Option<i64>, Error> {
    let Some(location) = variable.value(dw::DW_AT_location) else { return Ok(None) };
    Ok(variable.locations(location)?.into_iter().find_map(|(_, expression)| {
        let mut operations = operations(variable, expression);
        let offset = match operations.next()? {
            Operation::FrameOffset { offset } => offset,
            Operation::RegisterOffset { register, offset, .. } if Some(register) == base => offset,
            _ => return None,
        };
        // Fortran's arrays are reached through a descriptor. Anything longer computes a value.
        let rest = (operations.next(), operations.next());
        matches!(rest, (None | Some(Operation::Deref { .. }), None)).then_some(offset)
    }))
}
