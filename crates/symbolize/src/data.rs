//! From an address in data to its variable.

use std::ops::ControlFlow;

use dwindle_dwarf::read::{DebugFile, Entry, Error, Offer, SourceFile, Value};
use gimli::{DwOp, EndianSlice, Operation, RunTimeEndian, constants as dw};

use crate::Symbolizer;
use crate::code::keep_fault;

/// What is known about an address in data.
#[derive(Clone, Default)]
pub struct Data<'s> {
    /// Still mangled. `None` if no variable is there.
    pub name: Option<&'s [u8]>,
    pub start: u64,
    pub size: u64,
    pub declaration: Declaration<'s>,
    /// Why the answer may be incomplete.
    pub fault: Option<Error>,
}

/// Where something is declared.
#[derive(Clone, Copy, Default)]
pub struct Declaration<'s> {
    pub file: Option<SourceFile<'s>>,
    /// 0 if not known.
    pub line: u32,
}

impl<'s> Declaration<'s> {
    pub fn of(entry: Entry<'s>) -> Result<Self, Error> {
        let line = entry.inherited(dw::DW_AT_decl_line)?.and_then(|(_, line)| line.constant());
        let mut file = None;
        if let Some((unit, number)) = entry.inherited(dw::DW_AT_decl_file)?
            && let Some((lines, number)) = unit.lines()?.zip(number.constant())
        {
            file = lines.file(number)?;
        }
        Ok(Self { file, line: line.unwrap_or(0) as u32 })
    }
}

impl Symbolizer {
    /// The global or static variable at an address. Nothing says which unit has it, so the first
    /// question may read all units.
    pub fn data(&self, address: u64) -> Data<'_> {
        let mut data = Data::default();
        if let Some(symbol) = self.symbol(address) {
            (data.name, data.start, data.size) = (Some(symbol.name), symbol.address, symbol.size);
        } else if self.symbols.are_complete() {
            return data;
        }
        let start = if data.name.is_some() { data.start } else { address };
        let mut fault = None;
        if !self.is_code(address)
            && let Some(variable) = keep_fault(self.variable_at(start), &mut fault)
        {
            let described = describe_variable(variable, start, &mut data);
            fault = fault.or(described.err());
        }
        Data { fault, ..data }
    }

    fn variable_at(&self, start: u64) -> Result<Option<Entry<'_>>, Error> {
        let Ok(debug) = &self.debug else { return Ok(None) };
        let found = self.variables.find(start, |offer| scan_variables(debug, offer))?;
        found.map(|(unit, entry)| debug.unit(unit)?.full()?.entry(entry)).transpose()
    }
}

fn describe_variable<'s>(
    variable: Entry<'s>,
    start: u64,
    data: &mut Data<'s>,
) -> Result<(), Error> {
    data.declaration = Declaration::of(variable)?;
    if data.name.is_none() {
        (data.name, data.start) = (variable.linkage_name()?, start);
        data.size = variable.type_entry()?.map_or(Ok(None), Entry::type_size)?.unwrap_or(0);
    }
    Ok(())
}

fn scan_variables(debug: &DebugFile, offer: Offer<(u64, u64)>) -> Result<(), Error> {
    let (mut flow, mut outcome) = (ControlFlow::Continue(()), Ok(()));
    for offset in debug.unit_offsets() {
        let offset = offset?;
        let scanned = debug.unit(offset).and_then(|unit| {
            unit.full()?.scan(
                |kind| kind.has_location && kind.tag == dw::DW_TAG_variable,
                |variable| {
                    if let Some(start) = fixed_address(variable)?.filter(|&start| start != 0) {
                        flow = offer(start..start.saturating_add(1), (offset, variable.offset()));
                    }
                    Ok(flow)
                },
            )
        });
        if flow.is_break() {
            return Ok(());
        }
        outcome = outcome.and(scanned);
    }
    outcome
}

fn fixed_address(variable: Entry) -> Result<Option<u64>, Error> {
    let Some(Value::Block(expression @ [first, ..])) = variable.value(dw::DW_AT_location) else {
        return Ok(None);
    };
    if ![dw::DW_OP_addr, dw::DW_OP_addrx, dw::DW_OP_GNU_addr_index].contains(&DwOp(*first)) {
        return Ok(None);
    }
    let mut operations = operations(variable, expression);
    let start = match operations.next() {
        Some(Operation::Address { address }) => address,
        Some(Operation::AddressIndex { index }) => {
            variable.unit().address(Value::AddressIndex(index.0 as u64))?
        }
        _ => return Ok(None),
    };
    Ok(match (operations.next(), operations.next()) {
        (None, _) => Some(start),
        // Compilers that merge globals describe each as an offset in the whole.
        (Some(Operation::PlusConstant { value }), None) => Some(start.wrapping_add(value)),
        _ => None,
    })
}

/// The operations of an expression of this entry, up to any that cannot be read.
pub(crate) fn operations<'a>(
    entry: Entry,
    expression: &'a [u8],
) -> impl Iterator<Item = Operation<EndianSlice<'a, RunTimeEndian>>> + use<'a> {
    let unit = entry.unit();
    let mut operations = gimli::Expression(EndianSlice::new(expression, unit.file().endian()))
        .operations(unit.encoding().into());
    std::iter::from_fn(move || operations.next().ok()?)
}
