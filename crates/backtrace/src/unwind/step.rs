//! The ways to get from one frame's registers to its caller's.

use gimli::{CfaRule, EvaluationResult, LittleEndian, RegisterRule, UnwindExpression, Value};

use super::tables::{Bytes, Rules};
use crate::End;
use crate::machine::Registers;
use crate::space::Space;

const ENCODING: gimli::Encoding =
    gimli::Encoding { address_size: 8, format: gimli::Format::Dwarf32, version: 4 };
/// Expressions can loop.
pub const MAX_OPERATIONS: u32 = 1000;

/// One frame, about to be left. A caller without a program counter is the end of the stack.
pub struct Step<'a> {
    pub space: &'a Space<'a>,
    pub registers: &'a Registers,
}

impl Step<'_> {
    fn load(&self, address: u64, size: u8) -> Result<u64, End> {
        let mut word = [0; 8];
        let part = word.get_mut(..size.into()).ok_or(End::NoRule)?;
        self.space.read_stack(address, part).ok_or(End::Unreadable(address))?;
        Ok(u64::from_le_bytes(word))
    }

    fn register(&self, register: gimli::Register) -> Result<u64, End> {
        self.registers.get(register).ok_or(End::NoRule)
    }

    /// The canonical frame address: the stack pointer just before the call.
    pub fn frame_address(&self, rules: &Rules) -> Result<u64, End> {
        match rules.frame_address {
            CfaRule::RegisterAndOffset { register, offset } => {
                Ok(self.register(register)?.wrapping_add_signed(offset))
            }
            CfaRule::Expression(expression) => self.evaluate(rules, expression, None),
        }
    }

    pub fn by_rules(&self, rules: &Rules, base: u64) -> Result<Registers, End> {
        let machine = self.space.snapshot.machine;
        let mut caller = machine.preserved(self.registers);
        caller.set(machine.stack_pointer(), Some(base));
        let mut return_address =
            machine.link_register().ok_or(End::NoRule).and_then(|it| self.register(it));
        for (register, rule) in &rules.registers {
            let value = match *rule {
                RegisterRule::Undefined if *register == rules.return_address => {
                    return Ok(Registers::UNKNOWN);
                }
                RegisterRule::Undefined | RegisterRule::Architectural => Err(End::NoRule),
                RegisterRule::SameValue => self.register(*register),
                RegisterRule::Register(other) => self.register(other),
                RegisterRule::Constant(value) => Ok(value),
                RegisterRule::Offset(offset) => self.load(base.wrapping_add_signed(offset), 8),
                RegisterRule::ValOffset(offset) => Ok(base.wrapping_add_signed(offset)),
                RegisterRule::Expression(it) => {
                    self.evaluate(rules, it, Some(base)).and_then(|at| self.load(at, 8))
                }
                RegisterRule::ValExpression(it) => self.evaluate(rules, it, Some(base)),
            };
            if *register == rules.return_address {
                return_address = value;
            } else if *register < machine.program_counter() {
                caller.set(*register, value.ok());
            }
        }
        caller.set(machine.program_counter(), Some(return_address?));
        Ok(caller)
    }

    /// From the code that a signal handler returns to.
    pub fn by_signal_context(&self) -> Result<Registers, End> {
        let machine = self.space.snapshot.machine;
        let (offset, size) = machine.signal_context();
        let address = self.register(machine.stack_pointer())?.wrapping_add(offset);
        let mut context = vec![0; size];
        self.space.read_stack(address, &mut context).ok_or(End::Unreadable(address))?;
        machine.interrupted_registers(&context).ok_or(End::NoRule)
    }

    /// From a call that went where there is no code, so that nothing has run since.
    pub fn by_undoing_call(&self) -> Result<Registers, End> {
        let (machine, mut caller) = (self.space.snapshot.machine, *self.registers);
        let return_address = match machine.link_register() {
            Some(link) => self.register(link)?,
            None => {
                let top = self.register(machine.stack_pointer())?;
                caller.set(machine.stack_pointer(), Some(top.wrapping_add(8)));
                self.load(top, 8)?
            }
        };
        caller.set(machine.program_counter(), Some(return_address));
        Ok(caller)
    }

    /// Where the function saved other registers is not known, so the caller has none.
    pub fn by_frame_pointer(&self) -> Result<Registers, End> {
        let snapshot = self.space.snapshot;
        let (machine, mut caller) = (snapshot.machine, Registers::UNKNOWN);
        let record = self.register(machine.frame_pointer())?;
        let top = self.registers.get(machine.stack_pointer()).unwrap_or(record);
        let stack = &snapshot.area_at(top).ok_or(End::NoRule)?.range;
        if record % 8 != 0 || !(top..stack.end).contains(&record) {
            return Err(End::NoRule);
        }
        let return_address = self.load(record.wrapping_add(8), 8)?;
        if !snapshot.may_be_code(machine.code_address(return_address)) {
            return Err(End::NoRule);
        }
        caller.set(machine.program_counter(), Some(return_address));
        caller.set(machine.frame_pointer(), Some(self.load(record, 8)?));
        // AArch64 may keep the record anywhere in the frame.
        let is_at_base = machine.link_register().is_none();
        caller.set(machine.stack_pointer(), is_at_base.then_some(record.wrapping_add(16)));
        Ok(caller)
    }

    fn evaluate(
        &self,
        rules: &Rules,
        expression: UnwindExpression<usize>,
        base: Option<u64>,
    ) -> Result<u64, End> {
        let bytes =
            rules.section.get(expression.offset..).and_then(|it| it.get(..expression.length));
        let bytes = Bytes::new(bytes.ok_or(End::NoRule)?, LittleEndian);
        let mut evaluation = gimli::Expression(bytes).evaluation(ENCODING);
        evaluation.set_max_iterations(MAX_OPERATIONS);
        if let Some(base) = base {
            evaluation.set_initial_value(base);
        }
        let mut state = evaluation.evaluate();
        loop {
            state = match state {
                Ok(EvaluationResult::RequiresMemory { address, size, .. }) => {
                    evaluation.resume_with_memory(Value::Generic(self.load(address, size)?))
                }
                Ok(EvaluationResult::RequiresRegister { register, .. }) => {
                    evaluation.resume_with_register(Value::Generic(self.register(register)?))
                }
                Ok(EvaluationResult::Complete) => {
                    let value = evaluation.value_result().and_then(|it| it.to_u64(u64::MAX).ok());
                    return value.ok_or(End::NoRule);
                }
                _ => return Err(End::NoRule),
            }
        }
    }
}
