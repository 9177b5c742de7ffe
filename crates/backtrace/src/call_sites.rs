//! What a function's debug info says of the calls that it makes.

use dwindle_dwarf::read::{Entry, Value};
use gimli::{DwAt, constants as dw};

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

    /// The expression for what was passed in the register that `location` names.
    pub fn argument(self, location: &[u8]) -> Option<&'a [u8]> {
        let mut arguments = self.0.children().ok()?.into_iter();
        let found =
            arguments.find(|it| it.value(dw::DW_AT_location) == Some(Value::Block(location)))?;
        block(Self(found).either(dw::DW_AT_call_value, dw::DW_AT_GNU_call_site_value)?)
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
