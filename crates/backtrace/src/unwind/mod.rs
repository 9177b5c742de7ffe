//! From a thread's registers to the calls on its stack.

mod step;
mod tables;

use hashbrown::{HashMap, HashSet};
pub use step::MAX_OPERATIONS;
use step::Step;
use tables::Rules;
pub use tables::{Bytes, Tables};

use crate::End;
use crate::machine::Registers;
use crate::space::Space;

/// More than fit in a stack of the usual 8 MB.
const MAX_CALLS: usize = 1_000_000;

/// A frame as the processor sees it, with all that was inlined into it.
#[derive(Clone, Copy)]
pub struct Call {
    pub address: u64,
    /// Whether `address` is where the code was stopped, and not where a call returns to.
    pub is_interrupted: bool,
    pub is_signal: bool,
    pub is_inferred: bool,
    pub registers: Registers,
    /// The canonical frame address.
    pub frame_address: Option<u64>,
}

/// An address in an instruction, and whether that has yet to run.
pub type Place = (u64, bool);

impl Call {
    pub fn new(address: u64, is_interrupted: bool, registers: Registers) -> Self {
        let (is_signal, is_inferred, frame_address) = Default::default();
        Self { address, is_interrupted, is_signal, is_inferred, registers, frame_address }
    }

    pub fn place(&self) -> Place {
        (self.instruction(), self.is_interrupted)
    }

    /// An address in the instruction that is running. A return address may be in the next function.
    pub fn instruction(&self) -> u64 {
        self.address.wrapping_sub(u64::from(!self.is_interrupted))
    }
}

pub struct Unwinder<'a> {
    space: &'a Space<'a>,
    rules: HashMap<u64, Option<Rules<'a>>>,
}

impl<'a> Unwinder<'a> {
    pub fn new(space: &'a Space<'a>) -> Self {
        Self { space, rules: HashMap::new() }
    }

    /// The innermost call first, and why they end early if they do.
    pub fn unwind(&mut self, mut registers: Registers) -> (Vec<Call>, Option<End>) {
        let snapshot = self.space.snapshot;
        let (machine, mut calls) = (snapshot.machine, Vec::new());
        let (mut is_interrupted, mut is_inferred) = (true, false);
        // Every cycle has a step that does not go up the stack, so only those are remembered.
        let mut descents = HashSet::new();
        let end = loop {
            let Some(address) = registers.get(machine.program_counter()) else { break None };
            let address = machine.code_address(address);
            let mut call = Call { is_inferred, ..Call::new(address, is_interrupted, registers) };
            if !is_interrupted
                && !snapshot.may_be_code(call.instruction())
                && !self.returns_from_signal(address)
            {
                break Some(End::NotCode(address));
            } else if calls.len() == MAX_CALLS {
                break Some(End::TooDeep(MAX_CALLS));
            }
            let caller;
            (caller, is_inferred) = self.leave(&mut call);
            is_interrupted = call.is_signal;
            calls.push(call);
            let caller = match caller {
                Ok(caller) => caller,
                Err(end) => break Some(end),
            };
            let height = |it: &Registers| {
                it.get(machine.stack_pointer()).or(it.get(machine.frame_pointer()))
            };
            if height(&caller) <= height(&registers)
                && !descents.insert((address, height(&registers)))
            {
                break Some(End::Cycle);
            }
            registers = caller;
        };
        (calls, end)
    }

    /// The caller's registers, and whether they were found without unwind tables.
    fn leave(&mut self, call: &mut Call) -> (Result<Registers, End>, bool) {
        let (space, instruction, registers) = (self.space, call.instruction(), call.registers);
        let step = Step { space, registers: &registers };
        let rules = self.rules.entry(instruction).or_insert_with(|| {
            let (module, address) = space.module_at(instruction)?;
            tables::rules_at(module.program.as_ref()?, address)
        });
        // musl and AArch64 kernels describe the return from a handler poorly, or not at all.
        let is_plain = rules.as_ref().is_some_and(|rules| !rules.is_signal);
        if !is_plain && self.returns_from_signal(call.address) {
            call.is_signal = true;
            return (step.by_signal_context(), false);
        }
        match &self.rules[&instruction] {
            Some(rules) => {
                let base = step.frame_address(rules);
                (call.is_signal, call.frame_address) = (rules.is_signal, base.ok());
                (base.and_then(|base| step.by_rules(rules, base)), false)
            }
            None if !space.snapshot.may_be_code(instruction) => (step.by_undoing_call(), true),
            None => (step.by_frame_pointer(), true),
        }
    }

    fn returns_from_signal(&self, address: u64) -> bool {
        let expected = self.space.snapshot.machine.signal_return();
        let mut code = vec![0; expected.len()];
        self.space.peek(address, &mut code).is_some() && code == expected
    }
}
