//! Evaluates location expressions in one frame.

use std::cell::Cell;
use std::iter;

use dwindle_dwarf::read::{Entry, Unit, Value};
use gimli::{
    EvaluationResult as Need, LittleEndian, Location, Piece, Register, UnitOffset, ValueType,
    constants as dw,
};

use super::object::{Known, Object, Unknown};
use crate::activation::Activation;
use crate::call_sites::entrance;
use crate::space::Space;
use crate::unwind::{Bytes, Call, MAX_OPERATIONS};

/// Compilers only take small objects apart.
const MAX_PIECED_SIZE: u64 = 64 << 10;

/// How many other expressions one variable's may lead to: frame bases, and those in its callers.
const MAX_EXPRESSIONS: u32 = 64;

pub struct Context<'a> {
    pub space: &'a Space<'a>,
    /// This one, and then its callers.
    activations: &'a [Activation<'a>],
    /// The floating-point registers, which only the innermost frame has.
    vectors: &'a [u8],
}

/// A frame in which expressions are being evaluated for one variable.
#[derive(Clone, Copy)]
struct Evaluator<'a> {
    space: &'a Space<'a>,
    call: &'a Call,
    bias: u64,
    activations: &'a [Activation<'a>],
    vectors: &'a [u8],
    expressions_left: &'a Cell<u32>,
}

impl<'a> Context<'a> {
    pub fn new(space: &'a Space<'a>, activations: &'a [Activation<'a>], vectors: &'a [u8]) -> Self {
        Self { space, activations, vectors }
    }

    pub fn locate(&self, variable: Entry<'a>) -> Known<Object> {
        let Self { space, activations, vectors } = *self;
        let (Activation { call, site, .. }, expressions_left) =
            (&activations[0], &Cell::new(MAX_EXPRESSIONS));
        Evaluator { space, call, bias: site.bias, activations, vectors, expressions_left }
            .locate(variable)
    }
}

impl<'a> Evaluator<'a> {
    fn locate(&self, variable: Entry<'a>) -> Known<Object> {
        let own = |entry: Entry<'a>| {
            let place = entry.value(dw::DW_AT_location).map(|it| (true, it));
            Some((
                entry.unit(),
                place.or(entry.value(dw::DW_AT_const_value).map(|it| (false, it)))?,
            ))
        };
        let (unit, (is_location, value)) =
            variable.find_inherited(own)?.ok_or(Unknown::OptimizedOut)?;
        match value {
            _ if is_location => self.gather(&self.evaluate(unit, self.expression(unit, value)?)?),
            Value::Block(bytes) => Ok(Object::from_bytes(bytes)),
            Value::Signed(number) => Ok(Object::from_bytes(&i128::from(number).to_le_bytes())),
            Value::Unsigned(number) => Ok(Object::from_bytes(&u128::from(number).to_le_bytes())),
            text => Ok(Object::from_bytes(&[unit.text(text)?, b"\0"].concat())),
        }
    }

    /// The expression of a location list that holds at this frame's instruction.
    fn expression(&self, unit: Unit<'a>, list: Value<'a>) -> Known<&'a [u8]> {
        let address = self.call.instruction().wrapping_sub(self.bias);
        let found = unit.locations(list)?.into_iter().find(|(range, _)| range.contains(&address));
        found.map(|(_, bytes)| bytes).filter(|it| !it.is_empty()).ok_or(Unknown::OptimizedOut)
    }

    fn register(&self, register: Register) -> Known<Object> {
        let machine = self.space.snapshot.machine;
        let general =
            self.call.registers.get(register).filter(|_| register <= machine.program_counter());
        let general = general.map(|value| Object::from_bytes(&value.to_le_bytes()));
        let vector = || machine.vector_register(self.vectors, register).map(Object::from_bytes);
        general.or_else(vector).ok_or(Unknown::OptimizedOut)
    }

    fn function(&self) -> Known<Entry<'a>> {
        self.activations[0].site.function().ok_or(Unknown::OptimizedOut)
    }

    fn frame_base(&self) -> Known<u64> {
        let function = self.function()?;
        let list = function.value(dw::DW_AT_frame_base).ok_or(Unknown::OptimizedOut)?;
        self.number(function.unit(), self.expression(function.unit(), list)?)
    }

    /// The result of an expression that gives a number, and not a place.
    fn number(&self, unit: Unit<'a>, expression: &'a [u8]) -> Known<u64> {
        match self.evaluate(unit, expression)?[..] {
            [Piece { location: Location::Address { address }, .. }] => Ok(address),
            [Piece { ref location, size_in_bits: None, .. }] => {
                Ok(self.object(location)?.number(self.space, 8)? as u64)
            }
            _ => Err(Unknown::Unsupported),
        }
    }

    /// What a register held when the function was entered, as its caller tells.
    fn entry_value(&self, register: &[u8]) -> Known<u64> {
        let [Activation { route: Some(route), .. }, Activation { call, site, .. }, ..] =
            self.activations
        else {
            return Err(Unknown::OptimizedOut);
        };
        let activations = &self.activations[1..];
        let caller = Self { call, bias: site.bias, activations, vectors: &[], ..*self };
        let call_site = site.call.ok_or(Unknown::OptimizedOut)?;
        let ask = |expression: Option<&'a [u8]>| {
            let number = expression.and_then(|it| caller.number(call_site.0.unit(), it).ok());
            number.ok_or(Unknown::OptimizedOut)
        };
        let start = entrance(self.function()?).map(|start| start.wrapping_add(self.bias));
        // An indirect call may have gone to another function, which jumped to this one.
        if call_site.callee().is_none() && Some(ask(call_site.target())?) != start {
            return Err(Unknown::OptimizedOut);
        }
        let value = ask(call_site.argument(register))?;
        route.is_only_entry(self.space).then_some(value).ok_or(Unknown::OptimizedOut)
    }

    fn evaluate(&self, unit: Unit<'a>, expression: &'a [u8]) -> Known<Vec<Piece<Bytes<'a>>>> {
        let left = self.expressions_left.get().checked_sub(1).ok_or(Unknown::OptimizedOut)?;
        self.expressions_left.set(left);
        let expression = gimli::Expression(Bytes::new(expression, LittleEndian));
        let mut run = expression.evaluation(unit.encoding().into());
        run.set_max_iterations(MAX_OPERATIONS);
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
                    self.call.frame_address.ok_or(Unknown::OptimizedOut)?,
                ),
                // Linkers give address 0 to a variable that they discard.
                Need::RequiresRelocatedAddress(0) => return Err(Unknown::OptimizedOut),
                Need::RequiresRelocatedAddress(address) => {
                    run.resume_with_relocated_address(address.wrapping_add(self.bias))
                }
                Need::RequiresIndexedAddress { index, relocate } => {
                    let address = unit.address(Value::AddressIndex(index.0 as u64))?;
                    if relocate && address == 0 {
                        return Err(Unknown::OptimizedOut);
                    }
                    run.resume_with_indexed_address(address.wrapping_add(if relocate {
                        self.bias
                    } else {
                        0
                    }))
                }
                Need::RequiresBaseType(offset) => {
                    run.resume_with_base_type(value_type(unit, offset)?)
                }
                Need::RequiresEntryValue(gimli::Expression(register)) => run
                    .resume_with_entry_value(gimli::Value::Generic(
                        self.entry_value(register.slice())?,
                    )),
                Need::RequiresParameterRef(_) => {
                    return Err(Unknown::OptimizedOut);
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
