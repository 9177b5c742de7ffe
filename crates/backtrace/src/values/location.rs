//! Evaluates location expressions in one frame.

use std::cell::Cell;
use std::iter;

use dwindle_dwarf::read::{Entry, Unit, Value};
use gimli::{
    DwAt, EvaluationResult as Need, LittleEndian, Location, Operation, Piece, Register, UnitOffset,
    ValueType, constants as dw,
};

use super::aggregate::offset_of;
use super::object::{Known, Object, Unknown};
use super::print::type_of;
use crate::activation::Activation;
use crate::call_sites::{CallSite, Passed, entrance, lone_register};
use crate::snapshot::ThreadState;
use crate::space::Space;
use crate::unwind::{Bytes, Call, MAX_OPERATIONS};

/// Compilers only take small objects apart.
const MAX_PIECED_SIZE: u64 = 64 << 10;

/// How many other expressions one variable's may lead to: frame bases, and those in its callers.
const MAX_EXPRESSIONS: u32 = 64;

/// A frame in which expressions are evaluated.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub space: &'a Space<'a>,
    /// This one, and then its callers.
    activations: &'a [Activation<'a>],
    thread: &'a ThreadState,
    /// Only the innermost frame has floating-point registers.
    is_innermost: bool,
    expressions_left: &'a Cell<u32>,
}

impl<'a> Context<'a> {
    pub fn new(
        space: &'a Space<'a>,
        activations: &'a [Activation<'a>],
        thread: &'a ThreadState,
        is_innermost: bool,
        expressions_left: &'a Cell<u32>,
    ) -> Self {
        Self { space, activations, thread, is_innermost, expressions_left }
    }

    /// Starts on another variable.
    pub fn renew(&self) {
        self.expressions_left.set(MAX_EXPRESSIONS);
    }

    fn call(&self) -> &'a Call {
        self.activations[0].call
    }

    fn bias(&self) -> u64 {
        self.activations[0].site.bias
    }

    /// What an argument was when the function was entered.
    pub fn locate_on_entry(&self, argument: Entry<'a>, is_inlined: bool) -> Option<Object> {
        self.activations[0].route?;
        // A lone expression of an inlined call says nothing of the code before it.
        let list = argument.value(dw::DW_AT_location);
        let list = list.filter(|it| !is_inlined || !matches!(it, Value::Block(_)))?;
        let start = entrance(self.function().ok()?)?;
        let place = expression_at(argument, list, start).ok()?;
        self.entry_value(Passed::In(lone_register(place, argument.unit())?)).ok()
    }

    /// A number that an attribute states, computes, or names the variable of.
    pub fn bound(&self, entry: Entry<'a>, name: DwAt) -> Known<Option<u64>> {
        let (unit, Some(value)) = (entry.unit(), entry.value(name)) else { return Ok(None) };
        Ok(Some(match (value, value.constant()) {
            (_, Some(number)) => number,
            (Value::Block(expression), _) => self.number(unit, expression, None)?,
            _ => {
                let variable = unit.follow(value)?;
                let size = type_of(variable)?.type_size()?.ok_or(Unknown::Damaged)?;
                self.locate(variable)?.number(self.space, size)? as u64
            }
        }))
    }

    /// Where a member is. That of a virtual base is read from the object.
    pub fn member(&self, object: &Object, member: Entry<'a>) -> Known<Object> {
        match (member.value(dw::DW_AT_data_member_location), object) {
            (Some(Value::Block(expression)), &Object::Memory(address)) => {
                self.renew();
                self.number(member.unit(), expression, Some(address)).map(Object::Memory)
            }
            _ => Ok(object.at(offset_of(member)?)),
        }
    }

    pub fn locate(&self, variable: Entry<'a>) -> Known<Object> {
        let own = |entry: Entry<'a>| {
            let place = entry.value(dw::DW_AT_location).map(|it| (true, it));
            Some((entry, place.or(entry.value(dw::DW_AT_const_value).map(|it| (false, it)))?))
        };
        let (entry, (is_location, value)) =
            variable.find_inherited(own)?.ok_or(Unknown::OptimizedOut)?;
        let unit = entry.unit();
        match value {
            _ if is_location => {
                self.gather(&self.evaluate(unit, self.expression(entry, value)?, None)?)
            }
            Value::Block(bytes) => Ok(Object::from_bytes(bytes)),
            Value::Signed(number) => Ok(Object::from_bytes(&i128::from(number).to_le_bytes())),
            Value::Unsigned(number) => Ok(Object::from_bytes(&u128::from(number).to_le_bytes())),
            text => Ok(Object::from_bytes(&[unit.text(text)?, b"\0"].concat())),
        }
    }

    fn expression(&self, entry: Entry<'a>, list: Value<'a>) -> Known<&'a [u8]> {
        expression_at(entry, list, self.call().instruction().wrapping_sub(self.bias()))
    }

    fn register(&self, register: Register) -> Known<Object> {
        let (machine, registers) = (self.space.snapshot.machine, &self.call().registers);
        if register > machine.program_counter() {
            let vector = machine.vector_register(&self.thread.vectors, register);
            let vector = vector.filter(|_| self.is_innermost);
            return vector.map(Object::from_bytes).ok_or(Unknown::OptimizedOut);
        }
        let is_exact = || self.activations[0].site.call.is_some_and(CallSite::locations_are_exact);
        let untouched = || registers.get_if_untouched(register).filter(|_| is_exact());
        let value = registers.get(register).or_else(untouched).ok_or(Unknown::OptimizedOut)?;
        Ok(Object::from_bytes(&value.to_le_bytes()))
    }

    /// Where a library's are is known only to the loader.
    fn thread_local(&self, offset: u64) -> Option<u64> {
        let (size, alignment) = self.activations[0].site.module?.0.thread_block()?;
        let machine = self.space.snapshot.machine;
        machine.thread_block(self.thread.thread_pointer?, size, alignment)?.checked_add(offset)
    }

    fn function(&self) -> Known<Entry<'a>> {
        self.activations[0].site.function().ok_or(Unknown::OptimizedOut)
    }

    fn frame_base(&self) -> Known<u64> {
        let function = self.function()?;
        let list = function.value(dw::DW_AT_frame_base).ok_or(Unknown::OptimizedOut)?;
        self.number(function.unit(), self.expression(function, list)?, None)
    }

    /// The result of an expression that gives a number, and not a place.
    fn number(&self, unit: Unit<'a>, expression: &[u8], first: Option<u64>) -> Known<u64> {
        match self.evaluate(unit, expression, first)?[..] {
            [Piece { location: Location::Address { address }, .. }] => Ok(address),
            [Piece { ref location, size_in_bits: None, .. }] => {
                Ok(self.object(location)?.number(self.space, 8)? as u64)
            }
            _ => Err(Unknown::Unsupported),
        }
    }

    /// What the function was given, as its caller tells.
    fn entry_value(&self, passed: Passed) -> Known<Object> {
        let [Activation { route: Some(route), .. }, Activation { site, .. }, ..] = self.activations
        else {
            return Err(Unknown::OptimizedOut);
        };
        let caller = Self { activations: &self.activations[1..], is_innermost: false, ..*self };
        let call_site = site.call.ok_or(Unknown::OptimizedOut)?;
        let (unit, argument) = (call_site.0.unit(), call_site.argument(passed));
        let argument =
            [argument.ok_or(Unknown::OptimizedOut)?, &[dw::DW_OP_stack_value.0]].concat();
        // An indirect call may have gone to another function, which jumped to this one.
        if call_site.callee().is_none() {
            let start = entrance(self.function()?).map(|start| start.wrapping_add(self.bias()));
            let target = call_site.target().and_then(|it| caller.number(unit, it, None).ok());
            target.filter(|_| target == start).ok_or(Unknown::OptimizedOut)?;
        }
        let value = caller.evaluate(unit, &argument, None).and_then(|it| caller.gather(&it));
        value.ok().filter(|_| route.is_only_entry(self.space)).ok_or(Unknown::OptimizedOut)
    }

    /// `first` is on the stack at the start.
    fn evaluate<'e>(
        &self,
        unit: Unit<'a>,
        expression: &'e [u8],
        first: Option<u64>,
    ) -> Known<Vec<Piece<Bytes<'e>>>> {
        let left = self.expressions_left.get().checked_sub(1).ok_or(Unknown::OptimizedOut)?;
        self.expressions_left.set(left);
        let expression = gimli::Expression(Bytes::new(expression, LittleEndian));
        let mut run = expression.evaluation(unit.encoding().into());
        run.set_max_iterations(MAX_OPERATIONS);
        first.inspect(|&first| run.set_initial_value(first));
        let typed = |object: Object, size: Option<u8>, base_type| -> Known<gimli::Value> {
            let kind = value_type(unit, base_type)?;
            let size = size.map_or(kind.bit_size(u64::MAX) / 8, u32::from);
            let bytes = object.number(self.space, size.into())?.to_le_bytes();
            Ok(match kind {
                ValueType::Generic => gimli::Value::Generic(u128::from_le_bytes(bytes) as u64),
                _ => gimli::Value::parse(kind, Bytes::new(&bytes, LittleEndian))?,
            })
        };
        let mut need = run.evaluate()?;
        loop {
            need = match need {
                Need::Complete => return Ok(run.result()),
                Need::RequiresMemory { address, size, base_type, space: None } => {
                    run.resume_with_memory(typed(Object::Memory(address), Some(size), base_type)?)
                }
                Need::RequiresRegister { register, base_type } => {
                    run.resume_with_register(typed(self.register(register)?, None, base_type)?)
                }
                Need::RequiresFrameBase => run.resume_with_frame_base(self.frame_base()?),
                Need::RequiresCallFrameCfa => run.resume_with_call_frame_cfa(
                    self.call().frame_address.ok_or(Unknown::OptimizedOut)?,
                ),
                // Linkers give address 0 to a variable that they discard.
                Need::RequiresRelocatedAddress(0) => return Err(Unknown::OptimizedOut),
                Need::RequiresRelocatedAddress(address) => {
                    run.resume_with_relocated_address(address.wrapping_add(self.bias()))
                }
                Need::RequiresIndexedAddress { index, relocate } => {
                    let address = unit.address(Value::AddressIndex(index.0 as u64))?;
                    if relocate && address == 0 {
                        return Err(Unknown::OptimizedOut);
                    }
                    let bias = if relocate { self.bias() } else { 0 };
                    run.resume_with_indexed_address(address.wrapping_add(bias))
                }
                Need::RequiresTls(offset) => {
                    run.resume_with_tls(self.thread_local(offset).ok_or(Unknown::Unsupported)?)
                }
                Need::RequiresBaseType(offset) => {
                    run.resume_with_base_type(value_type(unit, offset)?)
                }
                Need::RequiresEntryValue(gimli::Expression(mut operand)) => {
                    let register = lone_register(operand.slice(), unit);
                    let value =
                        self.entry_value(Passed::In(register.ok_or(Unknown::OptimizedOut)?))?;
                    let base_type = match Operation::parse(&mut operand, unit.encoding().into())? {
                        Operation::RegisterOffset { base_type, .. } => base_type,
                        _ => UnitOffset(0),
                    };
                    run.resume_with_entry_value(typed(value, None, base_type)?)
                }
                Need::RequiresParameterRef(UnitOffset(offset)) => {
                    let parameter = unit.span().start.wrapping_add(offset as u64);
                    let value = self.entry_value(Passed::As(parameter))?;
                    run.resume_with_parameter_ref(value.number(self.space, 8)? as u64)
                }
                _ => return Err(Unknown::Unsupported),
            }?;
        }
    }

    fn gather(&self, pieces: &[Piece<Bytes>]) -> Known<Object> {
        if let [Piece { size_in_bits: None, location, .. }] = pieces {
            return self.object(location);
        }
        let mut bytes = Vec::new();
        for piece in pieces {
            let (bits, skipped) = (piece.size_in_bits.unwrap_or(0), piece.bit_offset.unwrap_or(0));
            if bits % 8 != 0 || skipped % 8 != 0 || bytes.len() as u64 + bits / 8 > MAX_PIECED_SIZE
            {
                return Err(Unknown::Unsupported);
            }
            let mut part = vec![0; bits as usize / 8];
            let object = self.object(&piece.location);
            match object.and_then(|it| it.at(skipped / 8).read(self.space, &mut part)) {
                Ok(()) => bytes.extend(part.into_iter().map(Ok)),
                Err(unknown) => bytes.extend(iter::repeat_n(Err(unknown), part.len())),
            }
        }
        Ok(Object::Bytes(bytes.into(), 0))
    }

    fn object(&self, location: &Location<Bytes>) -> Known<Object> {
        match *location {
            Location::Empty => Err(Unknown::OptimizedOut),
            Location::ImplicitPointer { .. } => Err(Unknown::SyntheticPointer),
            Location::Address { address } => Ok(Object::Memory(address)),
            Location::Register { register } => self.register(register),
            Location::Bytes { value } => Ok(Object::from_bytes(value.slice())),
            Location::Value { value: gimli::Value::F32(it) } => {
                Ok(Object::from_bytes(&it.to_le_bytes()))
            }
            Location::Value { value: gimli::Value::F64(it) } => {
                Ok(Object::from_bytes(&it.to_le_bytes()))
            }
            Location::Value { value } => {
                Ok(Object::from_bytes(&value.to_u64(u64::MAX)?.to_le_bytes()))
            }
        }
    }
}

/// The expression of a location list that holds at an address.
fn expression_at<'a>(entry: Entry<'a>, list: Value<'a>, address: u64) -> Known<&'a [u8]> {
    let found = entry.locations(list)?.into_iter().find(|(range, _)| range.contains(&address));
    found.map(|(_, bytes)| bytes).filter(|it| !it.is_empty()).ok_or(Unknown::OptimizedOut)
}

fn value_type(unit: Unit, UnitOffset(offset): UnitOffset) -> Known<ValueType> {
    if offset == 0 {
        return Ok(ValueType::Generic);
    }
    let entry = unit.follow(Value::UnitReference(offset as u64))?;
    let shape = entry.constant(dw::DW_AT_encoding).zip(entry.constant(dw::DW_AT_byte_size));
    let kind = shape
        .and_then(|(encoding, size)| ValueType::from_encoding(gimli::DwAte(encoding as u8), size));
    kind.ok_or(Unknown::Unsupported)
}
