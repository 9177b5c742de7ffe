//! The calls that were inlined into one function.

use std::iter;
use std::ops::Range;

use dwindle_dwarf::read::{Entry, Error, Lookup};
use gimli::constants as dw;

/// Sorting a function's ranges costs about as much as this many passes over them.
const SCANS_BEFORE_INDEX: u32 = 32;
const NO_CALLER: u32 = u32::MAX;

pub(crate) struct Inlines {
    calls: Vec<Call>,
    /// The code of each call, callers before their callees.
    ranges: Vec<Range<u64>>,
    owners: Vec<u32>,
    innermost: Lookup<u32>,
    /// What kept us from reading the whole function.
    pub fault: Option<Error>,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Call {
    pub entry: u64,
    caller: u32,
    pub file: Option<u32>,
    pub line: u32,
    pub column: u32,
    pub discriminator: u32,
}

impl Inlines {
    pub fn of(function: Entry) -> Self {
        let (calls, ranges, owners) = Default::default();
        let innermost = Lookup::after_scans(SCANS_BEFORE_INDEX);
        let mut inlines = Self { calls, ranges, owners, innermost, fault: None };
        inlines.fault = inlines.read(function).err();
        inlines
    }

    fn read(&mut self, function: Entry) -> Result<(), Error> {
        // The depth and the number of each call that we are inside.
        let mut open: Vec<(usize, u32)> = Vec::new();
        let mut tree = function.tree();
        while let Some((depth, entry)) = tree.next_entry()? {
            while open.pop_if(|(outer, _)| *outer >= depth).is_some() {}
            if entry.tag() == dw::DW_TAG_subprogram && depth > 0 {
                tree.skip_children(entry)?;
            } else if entry.tag() == dw::DW_TAG_inlined_subroutine {
                let caller = open.last().map_or(NO_CALLER, |&(_, caller)| caller);
                let mut call = Call { entry: entry.offset(), caller, ..Call::default() };
                entry.code_ranges_and(&mut self.ranges, |attribute| {
                    let number = attribute.value.constant().unwrap_or(0) as u32;
                    match attribute.name {
                        dw::DW_AT_call_file => call.file = Some(number),
                        dw::DW_AT_call_line => call.line = number,
                        dw::DW_AT_call_column => call.column = number,
                        dw::DW_AT_GNU_discriminator => call.discriminator = number,
                        _ => {}
                    }
                })?;
                let number = self.calls.len() as u32;
                self.owners.resize(self.ranges.len(), number);
                self.calls.push(call);
                open.push((depth, number));
            }
        }
        Ok(())
    }

    /// The calls that lead to an address, the innermost first.
    pub fn at(&self, address: u64) -> impl Iterator<Item = &Call> {
        let innermost = self.innermost.find(address, |offer| {
            let mut callees_first = self.ranges.iter().zip(&self.owners).rev();
            let _ = callees_first.try_for_each(|(range, &owner)| offer(range.clone(), owner));
            Ok(())
        });
        let innermost = innermost.ok().flatten().map(|number| &self.calls[number as usize]);
        iter::successors(innermost, |call| self.calls.get(call.caller as usize))
    }
}
