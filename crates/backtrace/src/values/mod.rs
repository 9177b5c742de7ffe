//! Arguments and locals: which are in scope, where each is, and how it reads.

mod aggregate;
mod containers;
mod float;
mod location;
mod object;
mod print;
mod scalar;

use dwindle_dwarf::read::{Entry, Error, Unit, Value};
use gimli::constants as dw;
pub use location::Context;
use print::Printer;

use crate::{Values, Variable};

/// Real blocks nest a few levels deep.
const MAX_BLOCK_DEPTH: usize = 200;

/// The variables of a function, or of an inlined call, at one instruction.
#[derive(Default)]
pub struct Scope<'a> {
    arguments: Vec<Named<'a>>,
    /// Those of the innermost block first.
    locals: Vec<Named<'a>>,
    is_inlined: bool,
}

type Named<'a> = (&'a [u8], Entry<'a>);

impl<'a> Scope<'a> {
    pub fn new(function: Entry<'a>, address: u64, values: Values) -> Result<Self, Error> {
        let is_inlined = function.tag() == dw::DW_TAG_inlined_subroutine;
        let mut scope = Self { is_inlined, ..Self::default() };
        if values == Values::None {
            return Ok(scope);
        }
        let children = function.children()?;
        let mut own = parameters(&children)?;
        // A copy of a function may list its parameters in any order, and leave out those that it lost.
        if let Some(origin) = function.follow(dw::DW_AT_abstract_origin)? {
            for (name, declared) in parameters(&origin.children()?)? {
                let place = own.iter().position(|(other, _)| *other == name);
                scope.arguments.push(place.map_or((name, declared), |place| own.remove(place)));
            }
        }
        scope.arguments.extend(own);
        if values == Values::Full {
            scope.add_locals(&children, address, 0)?;
        }
        Ok(scope)
    }

    fn add_locals(
        &mut self,
        children: &[Entry<'a>],
        address: u64,
        depth: usize,
    ) -> Result<(), Error> {
        let blocks = children.iter().filter(|it| it.tag() == dw::DW_TAG_lexical_block);
        for block in blocks.filter(|_| depth < MAX_BLOCK_DEPTH) {
            let mut ranges = Vec::new();
            block.code_ranges(&mut ranges)?;
            if ranges.iter().any(|range| range.contains(&address)) {
                self.add_locals(&block.children()?, address, depth + 1)?;
            }
        }
        for &entry in children.iter().filter(|it| it.tag() == dw::DW_TAG_variable) {
            if entry.inherited(dw::DW_AT_declaration)?.is_none() {
                self.locals.extend(entry.name()?.map(|name| (name, entry)));
            }
        }
        Ok(())
    }

    pub fn locations(&self) -> impl Iterator<Item = (Unit<'a>, Value<'a>)> {
        let entries = self.arguments.iter().chain(&self.locals).map(|&(_, entry)| entry);
        entries.filter_map(|entry| Some((entry.unit(), entry.value(dw::DW_AT_location)?)))
    }

    /// The arguments and the locals.
    pub fn read(&self, context: &Context, values: Values) -> (Vec<Variable>, Vec<Variable>) {
        let read = |&(name, entry): &Named| Variable {
            name: String::from_utf8_lossy(name).into(),
            value: Printer::variable(context, entry, values == Values::Full),
            on_entry: None,
        };
        let arguments = self.arguments.iter().map(|named @ &(_, entry)| {
            let variable = read(named);
            let on_entry = Printer::on_entry(context, entry, self.is_inlined, &variable.value);
            Variable { on_entry, ..variable }
        });
        (arguments.collect(), self.locals.iter().map(read).collect())
    }
}

fn parameters<'a>(children: &[Entry<'a>]) -> Result<Vec<Named<'a>>, Error> {
    let mut found = Vec::new();
    for &child in children {
        let entries = match child.tag() {
            dw::DW_TAG_formal_parameter => vec![child],
            dw::DW_TAG_GNU_formal_parameter_pack => child.children()?,
            _ => continue,
        };
        for entry in entries {
            found.extend(entry.name()?.map(|name| (name, entry)));
        }
    }
    Ok(found)
}
