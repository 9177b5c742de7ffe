//! Reads LLVM's IR through its C interface, which is nearly the same in every supported version.
//!
//! The host process provides the functions. Handles borrow the IR for one question of the
//! inliner's, and each method checks the kind of a value before LLVM would cast it.

pub mod edit;
pub mod parts;

use std::borrow::Cow;
use std::ffi::{c_int, c_uint, c_void};
use std::marker::PhantomData;
use std::ptr::NonNull;
use std::{iter, slice};

use dwindle_policy::Linkage;

use parts::linkage;

/// The index of the attributes of a function or a call itself.
const OF_FUNCTION: c_uint = c_uint::MAX;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Value<'ir>(NonNull<c_void>, PhantomData<&'ir ()>);

#[derive(Clone, Copy, PartialEq)]
#[repr(transparent)]
pub struct Function<'ir>(Value<'ir>);

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Block<'ir>(Value<'ir>);

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Instruction<'ir>(Value<'ir>);

/// A `call` or an `invoke`.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Call<'ir>(Instruction<'ir>);

#[derive(Clone, Copy)]
#[repr(transparent)]
struct Use<'ir>(Value<'ir>);

/// Values of `LLVMOpcode`.
pub mod opcode {
    use std::ops::RangeInclusive;

    pub const RET: i32 = 1;
    pub const BRANCH: i32 = 2;
    /// LLVM 23 has these two in place of `BRANCH`.
    pub(super) const KINDS_OF_BRANCH: [i32; 2] = [70, 71];
    pub const SWITCH: i32 = 3;
    pub const INDIRECT_BRANCH: i32 = 4;
    pub const INVOKE: i32 = 5;
    pub const UNREACHABLE: i32 = 7;
    pub const FLOAT_ARITHMETIC: [i32; 6] = [9, 11, 13, 16, 19, 66];
    pub const ARITHMETIC: RangeInclusive<i32> = 8..=25;
    pub const ALLOCA: i32 = 26;
    pub const LOAD: i32 = 27;
    pub const STORE: i32 = 28;
    pub const ELEMENT_ADDRESS: i32 = 29;
    pub const CASTS: RangeInclusive<i32> = 30..=41;
    /// `trunc`, `zext` and `sext`.
    pub const RESIZES: RangeInclusive<i32> = 30..=32;
    pub const COMPARE: i32 = 42;
    pub const FLOAT_COMPARE: i32 = 43;
    pub const PHI: i32 = 44;
    pub const CALL: i32 = 45;
    pub const SELECT: i32 = 46;
    pub const EXTRACT_VALUE: i32 = 53;
    pub const INSERT_VALUE: i32 = 54;
    pub const RESUME: i32 = 58;
    pub const LANDING_PAD: i32 = 59;
}

// SAFETY: each safe function accepts any live value of its parameter's type.
unsafe extern "C" {
    safe fn LLVMIsAFunction(value: Value) -> Option<Function>;
    safe fn LLVMIsAInstruction(value: Value) -> Option<Instruction>;
    safe fn LLVMIsConstant(value: Value) -> c_int;
    safe fn LLVMGetFirstUse(value: Value) -> Option<Use>;
    safe fn LLVMGetNextUse(of: Use) -> Option<Use>;
    safe fn LLVMGetUser(of: Use) -> Value;
    safe fn LLVMGetValueName2(function: Function, length: &mut usize) -> *const u8;
    safe fn LLVMGetLinkage(function: Function) -> c_int;
    safe fn LLVMIsDeclaration(function: Function) -> c_int;
    safe fn LLVMGetIntrinsicID(function: Function) -> c_uint;
    safe fn LLVMGetEnumAttributeAtIndex(of: Function, index: c_uint, kind: c_uint)
    -> *const c_void;
    safe fn LLVMGetFirstBasicBlock(function: Function) -> Option<Block>;
    safe fn LLVMGetNextBasicBlock(block: Block) -> Option<Block>;
    safe fn LLVMBasicBlockAsValue(block: Block) -> Value;
    safe fn LLVMGetBasicBlockParent(block: Block) -> Function;
    safe fn LLVMGetBasicBlockTerminator(block: Block) -> Option<Instruction>;
    safe fn LLVMGetFirstInstruction(block: Block) -> Option<Instruction>;
    safe fn LLVMGetNextInstruction(instruction: Instruction) -> Option<Instruction>;
    safe fn LLVMGetInstructionParent(instruction: Instruction) -> Block;
    safe fn LLVMGetInstructionOpcode(instruction: Instruction) -> c_int;
    safe fn LLVMGetCalledValue(call: Call) -> Value;
    safe fn LLVMGetNumArgOperands(call: Call) -> c_uint;
    safe fn LLVMGetNumOperands(instruction: Instruction) -> c_int;
    safe fn LLVMIsAGlobalValue(value: Value) -> Option<Value>;
    safe fn LLVMIsAArgument(value: Value) -> Option<Value>;
    safe fn LLVMGetPreviousFunction(function: Function) -> Option<Function>;
    safe fn LLVMGetNextFunction(function: Function) -> Option<Function>;
    safe fn dwindle_stack_bytes(instruction: Instruction) -> c_int;
    fn LLVMGetOperand(instruction: Instruction, index: c_uint) -> Value;
    fn LLVMGetNumSuccessors(terminator: Instruction) -> c_uint;
    fn LLVMGetEnumAttributeKindForName(name: *const u8, length: usize) -> c_uint;
}

fn attribute_kind(name: &str) -> c_uint {
    // SAFETY: the pointer and the length describe `name`.
    unsafe { LLVMGetEnumAttributeKindForName(name.as_ptr(), name.len()) }
}

impl<'ir> Value<'ir> {
    pub fn as_instruction(self) -> Option<Instruction<'ir>> {
        LLVMIsAInstruction(self)
    }

    pub fn as_call(self) -> Option<Call<'ir>> {
        self.as_instruction()?.as_call()
    }

    pub fn is_constant(self) -> bool {
        LLVMIsConstant(self) != 0
    }

    pub fn is_global(self) -> bool {
        LLVMIsAGlobalValue(self).is_some()
    }

    pub fn is_parameter(self) -> bool {
        LLVMIsAArgument(self).is_some()
    }

    pub fn users(self) -> impl Iterator<Item = Value<'ir>> {
        iter::successors(LLVMGetFirstUse(self), |&of| LLVMGetNextUse(of)).map(|of| LLVMGetUser(of))
    }
}

impl<'ir> Function<'ir> {
    pub fn name(self) -> Cow<'ir, str> {
        let mut length = 0;
        let name = LLVMGetValueName2(self, &mut length);
        if length == 0 {
            return Cow::default();
        }
        // SAFETY: LLVM gave the length, and keeps the name while the function lives.
        String::from_utf8_lossy(unsafe { slice::from_raw_parts(name, length) })
    }

    pub fn linkage(self) -> Linkage {
        match self.llvm_linkage() {
            linkage::AVAILABLE_EXTERNALLY => Linkage::Borrowed,
            linkage::LINK_ONCE_ANY | linkage::LINK_ONCE_ODR => Linkage::Shared,
            linkage::INTERNAL | linkage::PRIVATE => Linkage::Local,
            _ => Linkage::Exported,
        }
    }

    pub fn has_body(self) -> bool {
        LLVMIsDeclaration(self) == 0
    }

    pub fn is_intrinsic(self) -> bool {
        LLVMGetIntrinsicID(self) != 0
    }

    pub fn has_attribute(self, name: &str) -> bool {
        !LLVMGetEnumAttributeAtIndex(self, OF_FUNCTION, attribute_kind(name)).is_null()
    }

    pub fn users(self) -> impl Iterator<Item = Value<'ir>> {
        self.0.users()
    }

    /// All functions of its module, itself included.
    pub fn neighbours(self) -> impl Iterator<Item = Self> {
        iter::successors(LLVMGetPreviousFunction(self), |&last| LLVMGetPreviousFunction(last))
            .chain(iter::successors(Some(self), |&last| LLVMGetNextFunction(last)))
    }

    pub fn blocks(self) -> impl Iterator<Item = Block<'ir>> {
        iter::successors(LLVMGetFirstBasicBlock(self), |&block| LLVMGetNextBasicBlock(block))
    }
}

impl<'ir> Block<'ir> {
    /// As a branch's operand names it.
    pub fn value(self) -> Value<'ir> {
        LLVMBasicBlockAsValue(self)
    }

    pub fn function(self) -> Function<'ir> {
        LLVMGetBasicBlockParent(self)
    }

    pub fn instructions(self) -> impl Iterator<Item = Instruction<'ir>> {
        iter::successors(LLVMGetFirstInstruction(self), |&last| LLVMGetNextInstruction(last))
    }

    pub fn terminator(self) -> Option<Instruction<'ir>> {
        LLVMGetBasicBlockTerminator(self)
    }
}

impl<'ir> Instruction<'ir> {
    pub fn value(self) -> Value<'ir> {
        self.0
    }

    /// For an address at a fixed offset, which needs no instruction of its own: what it is from.
    pub fn field_base(self) -> Option<Value<'ir>> {
        let is_field = self.opcode() == opcode::ELEMENT_ADDRESS
            && self.operands().skip(1).all(Value::is_constant);
        is_field.then(|| self.operands().next())?
    }

    pub fn opcode(self) -> i32 {
        match LLVMGetInstructionOpcode(self) {
            code if opcode::KINDS_OF_BRANCH.contains(&code) => opcode::BRANCH,
            code => code,
        }
    }

    pub fn as_call(self) -> Option<Call<'ir>> {
        matches!(self.opcode(), opcode::CALL | opcode::INVOKE).then_some(Call(self))
    }

    pub fn block(self) -> Block<'ir> {
        LLVMGetInstructionParent(self)
    }

    pub fn following(self) -> impl Iterator<Item = Instruction<'ir>> {
        iter::successors(LLVMGetNextInstruction(self), |&last| LLVMGetNextInstruction(last))
    }

    pub fn users(self) -> impl Iterator<Item = Value<'ir>> {
        self.0.users()
    }

    pub fn operands(self) -> impl ExactSizeIterator<Item = Value<'ir>> {
        // SAFETY: the index is below the count.
        (0..LLVMGetNumOperands(self) as c_uint).map(move |at| unsafe { LLVMGetOperand(self, at) })
    }

    /// The blocks that a branch or a switch can go to, else 0.
    pub fn ways(self) -> i32 {
        match self.opcode() {
            // SAFETY: both are terminators.
            opcode::BRANCH | opcode::SWITCH => unsafe { LLVMGetNumSuccessors(self) as i32 },
            _ => 0,
        }
    }

    /// What an `alloca` of a fixed size takes, else 0.
    pub fn stack_bytes(self) -> i32 {
        dwindle_stack_bytes(self)
    }
}

impl<'ir> Call<'ir> {
    pub fn instruction(self) -> Instruction<'ir> {
        self.0
    }

    pub fn callee(self) -> Option<Function<'ir>> {
        LLVMIsAFunction(LLVMGetCalledValue(self))
    }

    pub fn arguments(self) -> impl Iterator<Item = Value<'ir>> {
        self.0.operands().take(LLVMGetNumArgOperands(self) as usize)
    }
}
