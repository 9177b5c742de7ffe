//! Finds out how a caller reached its callee.
//!
//! A function that ends by jumping to another leaves no frame. If the caller names some other function
//! than the one that is running, and only one chain of such jumps leads from there to here, that
//! chain is what happened. Any jump to an unknown place could open a second way, so then we say nothing.

use std::sync::OnceLock;

use dwindle_dwarf::read::Entry;

use crate::call_sites::{CallSite, entrance};
use crate::machine::Registers;
use crate::module::Module;
use crate::site::Site;
use crate::space::Space;
use crate::unwind::Call;

/// How many jumps one search may follow.
const MAX_JUMPS: usize = 64;

/// The way from a call to the function that is running.
pub struct Route<'a> {
    /// The outermost first.
    pub jumps: Vec<Call>,
    goal: Function<'a>,
    is_only_entry: OnceLock<bool>,
}

impl Route<'_> {
    /// Whether the running function cannot have been entered a second time, by a jump. Only then does
    /// each call site tell what its callee was given. Finding out may open more units.
    pub fn is_only_entry(&self, space: &Space) -> bool {
        *self.is_only_entry.get_or_init(|| {
            let mut search = Search::new(space, self.goal);
            search.explore_from(self.goal).is_some() && search.found.is_empty()
        })
    }
}

#[derive(Clone, Copy)]
struct Function<'a> {
    module: &'a Module,
    bias: u64,
    entry: Entry<'a>,
    /// In the process.
    start: u64,
}

impl<'a> Function<'a> {
    fn of(site: &Site<'a>) -> Option<Self> {
        let ((module, _), entry) = (site.module?, site.function()?);
        Some(Self {
            module,
            bias: site.bias,
            entry,
            start: entrance(entry)?.wrapping_add(site.bias),
        })
    }

    fn starting_at(space: &'a Space, start: u64) -> Option<Self> {
        let (module, address) = space.module_at(start)?;
        let entry = module.program.as_ref()?.symbolizer().code(address).frames.last()?.entry?;
        (entrance(entry)? == address).then_some(Self {
            module,
            bias: start.wrapping_sub(address),
            entry,
            start,
        })
    }

    /// The one symbol of this function's file that has a name.
    fn neighbour(&self, name: &[u8]) -> Option<u64> {
        Some(self.module.program.as_ref()?.function_named(name)?.wrapping_add(self.bias))
    }

    fn has_symbol(&self, name: &[u8]) -> bool {
        let symbolizer = self.module.program.as_ref().map(|it| it.symbolizer());
        let symbol = symbolizer.and_then(|it| it.symbol(self.start.wrapping_sub(self.bias)));
        symbol.is_some_and(|symbol| symbol.name == name)
    }
}

struct Search<'a> {
    space: &'a Space<'a>,
    goal: Function<'a>,
    jumps_left: usize,
    /// The functions that we are inside, and the jump that leaves each.
    path: Vec<(u64, Call)>,
    found: Vec<Vec<Call>>,
}

pub fn route<'a>(space: &'a Space, caller: &Site<'a>, callee: &Site<'a>) -> Option<Route<'a>> {
    let (site, from, goal) = (caller.call?, Function::of(caller)?, Function::of(callee)?);
    let mut search = Search::new(space, goal);
    // Where an indirect call went is checked when a value depends on it.
    let first = if site.callee().is_some() { search.destination(from, site)? } else { goal.start };
    search.explore(first)?;
    let [jumps] = <[_; 1]>::try_from(search.found).ok()?;
    Some(Route { jumps, goal, is_only_entry: OnceLock::new() })
}

impl<'a> Search<'a> {
    fn new(space: &'a Space<'a>, goal: Function<'a>) -> Self {
        Self { space, goal, jumps_left: MAX_JUMPS, path: Vec::new(), found: Vec::new() }
    }

    fn destination(&self, from: Function<'a>, site: CallSite<'a>) -> Option<u64> {
        let callee = site.callee()?;
        if let Some(start) = entrance(callee) {
            return Some(start.wrapping_add(from.bias));
        }
        let name = callee.linkage_name().ok()??;
        // The usual case needs no index of symbols by name.
        if self.goal.has_symbol(name) {
            return Some(self.goal.start);
        }
        self.goal.neighbour(name).or_else(|| from.neighbour(name))
    }

    /// Collects the ways from a function to the goal. `None` if some cannot be followed, or loop.
    fn explore(&mut self, start: u64) -> Option<()> {
        if start == self.goal.start {
            self.found.push(self.path.iter().map(|&(_, jump)| jump).collect());
            return Some(());
        } else if self.path.iter().any(|&(inside, _)| inside == start) {
            return None;
        }
        self.explore_from(Function::starting_at(self.space, start)?)
    }

    fn explore_from(&mut self, function: Function<'a>) -> Option<()> {
        for site in CallSite::tail_calls(function.entry)? {
            self.jumps_left = self.jumps_left.checked_sub(1)?;
            let instruction = site.instruction()?.wrapping_add(function.bias);
            // Without a return address, the debug info names the first byte of the jump.
            let is_interrupted = site.return_address().is_none();
            let address = instruction.wrapping_add(u64::from(!is_interrupted));
            self.path
                .push((function.start, Call::new(address, is_interrupted, Registers::UNKNOWN)));
            self.explore(self.destination(function, site)?)?;
            self.path.pop();
        }
        Some(())
    }
}
