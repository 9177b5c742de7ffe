//! What a function's debug info says of the calls that it makes.

use dwindle_dwarf::read::{Entry, Unit, Value};
use gimli::{DwAt, Operation, Register, constants as dw};

use crate::unwind::Bytes;

/// With one of these, a function's list of tail calls is complete.
const COMPLETE: [DwAt; 4] = [
    dw::DW_AT_call_all_calls,
    dw::DW_AT_call_all_tail_calls,
    dw::DW_AT_GNU_all_call_sites,
    dw::DW_AT_GNU_all_tail_call_sites,
];

/// A call, as DWARF 5 or GNU's earlier extension describes it. Addresses are the file's own.
#[derive(Clone, Copy)]
pub struct CallSite<'a>(pub Entry<'a>);

impl<'a> CallSite<'a> {
    fn all(function: Entry<'a>) -> Option<Vec<Self>> {
        let (mut tree, mut sites) = (function.tree(), Vec::new());
        while let Some((depth, entry)) = tree.next_entry().ok()? {
            match entry.tag() {
                dw::DW_TAG_call_site | dw::DW_TAG_GNU_call_site => sites.push(Self(entry)),
                dw::DW_TAG_subprogram if depth > 0 => tree.skip_children(entry).ok()?,
                _ => {}
            }
        }
        Some(sites)
    }

    /// The call that an instruction belongs to: either its last byte, or the start of a jump.
    pub fn at(function: Entry<'a>, instruction: u64) -> Option<Self> {
        Self::all(function)?.into_iter().find(|site| site.instruction() == Some(instruction))
    }

    /// `None` if the function may have others.
    pub fn tail_calls(function: Entry<'a>) -> Option<Vec<Self>> {
        COMPLETE.into_iter().find_map(|name| function.value(name))?;
        let mut sites = Self::all(function)?;
        sites.retain(|site| {
            site.either(dw::DW_AT_call_tail_call, dw::DW_AT_GNU_tail_call).is_some()
        });
        Some(sites)
    }

    fn either(self, standard: DwAt, gnu: DwAt) -> Option<Value<'a>> {
        self.0.value(standard).or_else(|| self.0.value(gnu))
    }

    pub fn return_address(self) -> Option<u64> {
        self.0.unit().address(self.either(dw::DW_AT_call_return_pc, dw::DW_AT_low_pc)?).ok()
    }

    pub fn instruction(self) -> Option<u64> {
        let jump = || self.0.unit().address(self.0.value(dw::DW_AT_call_pc)?).ok();
        self.return_address().map(|address| address.wrapping_sub(1)).or_else(jump)
    }

    /// The function that a direct call names.
    pub fn callee(self) -> Option<Entry<'a>> {
        self.0.unit().follow(self.either(dw::DW_AT_call_origin, dw::DW_AT_abstract_origin)?).ok()
    }

    /// The expression for where an indirect call went.
    pub fn target(self) -> Option<&'a [u8]> {
        block(self.either(dw::DW_AT_call_target, dw::DW_AT_GNU_call_site_target)?)
    }

    /// The expression for what was passed.
    pub fn argument(self, wanted: Passed) -> Option<&'a [u8]> {
        let is_wanted = |it: &Entry<'a>| match wanted {
            Passed::In(register) => {
                let location = it.value(dw::DW_AT_location).and_then(block);
                location.and_then(|bytes| lone_register(bytes, it.unit())) == Some(register)
            }
            Passed::As(offset) => {
                let link = Self(*it).either(dw::DW_AT_call_parameter, dw::DW_AT_abstract_origin);
                link.and_then(|link| it.unit().follow(link).ok()).map(Entry::offset) == Some(offset)
            }
        };
        let found = self.0.children().ok()?.into_iter().find(is_wanted)?;
        block(Self(found).either(dw::DW_AT_call_value, dw::DW_AT_GNU_call_site_value)?)
    }

    /// Whether a location in a scratch register still holds during this call. GCC ends such a location
    /// before the call does, unless it has compiled the callee and knows better. LLVM never does.
    pub fn locations_are_exact(self) -> bool {
        let producer = self.0.unit().root().and_then(|root| root.text(dw::DW_AT_producer));
        matches!(producer, Ok(Some(name)) if name.starts_with(b"GNU "))
            && self.callee().is_some_and(|callee| callee.value(dw::DW_AT_declaration).is_none())
    }
}

/// How an argument is known to its call.
#[derive(Clone, Copy)]
pub enum Passed {
    In(Register),
    /// The offset of the entry of a parameter that the compiler has removed.
    As(u64),
}

/// The register that an expression names, if it does nothing else.
pub fn lone_register(expression: &[u8], unit: Unit) -> Option<Register> {
    let mut rest = Bytes::new(expression, gimli::LittleEndian);
    match Operation::parse(&mut rest, unit.encoding().into()).ok().filter(|_| rest.is_empty())? {
        Operation::Register { register } => Some(register),
        Operation::RegisterOffset { register, base_type, .. } if base_type.0 != 0 => Some(register),
        _ => None,
    }
}

fn block(value: Value<'_>) -> Option<&[u8]> {
    if let Value::Block(bytes) = value { Some(bytes) } else { None }
}

/// Where calls enter a function. Of a function in several parts, the first holds the entrance.
pub fn entrance(function: Entry) -> Option<u64> {
    let mut ranges = Vec::new();
    function.code_ranges(&mut ranges).ok()?;
    Some(ranges.first()?.start)
}
