//! Reads modules, operands and edges. As in the parent, kinds are checked before LLVM would cast.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::{iter, slice};

use super::{Block, Call, Function, Instruction, Value, opcode};
use super::{LLVMGetNextFunction, LLVMGetNumSuccessors};

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Module<'ir>(Value<'ir>);

/// Values of `LLVMLinkage`.
pub mod linkage {
    pub const EXTERNAL: i32 = 0;
    pub const AVAILABLE_EXTERNALLY: i32 = 1;
    pub const LINK_ONCE_ANY: i32 = 2;
    pub const LINK_ONCE_ODR: i32 = 3;
    pub const WEAK_ODR: i32 = 6;
    pub const INTERNAL: i32 = 8;
    pub const PRIVATE: i32 = 9;
}

/// What a value is, as far as PGO cares.
pub enum Sort<'ir> {
    Argument,
    Number(u64),
    /// A function, a variable or an alias.
    Global(Global<'ir>),
    Instruction(Instruction<'ir>),
    Other,
}

#[derive(Clone, Copy)]
pub struct Global<'ir>(Value<'ir>);

// SAFETY: each safe function accepts any live value of its parameter's type.
unsafe extern "C" {
    safe fn LLVMIsAConstantInt(value: Value) -> Option<Value>;
    safe fn LLVMIsAInlineAsm(value: Value) -> Option<Value>;
    safe fn LLVMTypeOf(value: Value) -> *const c_void;
    fn LLVMGetTypeKind(of: *const c_void) -> c_int;
    fn LLVMGetIntTypeWidth(of: *const c_void) -> c_uint;
    fn LLVMConstIntGetSExtValue(number: Value) -> i64;
    fn LLVMGetICmpPredicate(instruction: Instruction) -> c_int;
    fn LLVMGetFCmpPredicate(instruction: Instruction) -> c_int;
    fn LLVMGetSuccessor(end: Instruction, index: c_uint) -> Block;
    safe fn LLVMGetFirstParam(function: Function) -> Option<Value>;
    fn LLVMGetNextParam(parameter: Value) -> Option<Value>;
    safe fn LLVMGetFirstFunction(module: Module) -> Option<Function>;
    safe fn LLVMGetNamedFunction<'ir>(module: Module<'ir>, name: &c_char) -> Option<Function<'ir>>;
    safe fn LLVMGetSourceFileName(module: Module, length: &mut usize) -> *const u8;
    fn LLVMDisposeMessage(text: *mut c_char);
    safe fn dwindle_profile_name(function: Function) -> *mut c_char;
    safe fn dwindle_has_groups(module: Module) -> bool;
    safe fn dwindle_is_dso_local(function: Function) -> bool;
    safe fn dwindle_profile_id(function: Function) -> u64;
    fn dwindle_case_value(switch: Instruction, case: c_uint) -> Value;
}

impl<'ir> Module<'ir> {
    pub fn functions(self) -> impl Iterator<Item = Function<'ir>> {
        iter::successors(LLVMGetFirstFunction(self), |&last| LLVMGetNextFunction(last))
    }

    pub fn definitions(self) -> impl Iterator<Item = Function<'ir>> {
        self.functions().filter(|function| function.has_body())
    }

    pub fn function(self, name: &CStr) -> Option<Function<'ir>> {
        // SAFETY: even an empty C string has its last byte.
        LLVMGetNamedFunction(self, unsafe { &*name.as_ptr() })
    }

    /// Whether its object format has COMDAT groups.
    pub fn has_groups(self) -> bool {
        dwindle_has_groups(self)
    }

    pub fn source(self) -> String {
        let mut length = 0;
        let name = LLVMGetSourceFileName(self, &mut length);
        // SAFETY: LLVM gave the length of this C++ string.
        String::from_utf8_lossy(unsafe { slice::from_raw_parts(name, length) }).into()
    }
}

impl<'ir> Value<'ir> {
    pub fn sort(self) -> Sort<'ir> {
        if let Some(instruction) = self.as_instruction() {
            return Sort::Instruction(instruction);
        }
        match LLVMIsAConstantInt(self).filter(|_| !self.is_vector()) {
            // SAFETY: it is a `ConstantInt`, and is read only if it is one word.
            Some(_) if unsafe { LLVMGetIntTypeWidth(LLVMTypeOf(self)) } <= 64 => {
                Sort::Number(unsafe { LLVMConstIntGetSExtValue(self) } as u64)
            }
            _ if self.is_parameter() => Sort::Argument,
            _ if self.is_global() => Sort::Global(Global(self)),
            _ => Sort::Other,
        }
    }

    pub fn is_vector(self) -> bool {
        // SAFETY: every value has a type. These are the two vector kinds of `LLVMTypeKind`.
        matches!(unsafe { LLVMGetTypeKind(LLVMTypeOf(self)) }, 13 | 17)
    }

    pub fn is_assembly(self) -> bool {
        LLVMIsAInlineAsm(self).is_some()
    }

    /// Whether a call to it is not known to go to one place.
    pub fn is_computed(self) -> bool {
        matches!(self.sort(), Sort::Argument | Sort::Instruction(_))
    }
}

impl<'ir> Global<'ir> {
    /// The name of a private one is a number or a hash, and says nothing.
    pub fn telling_name(self) -> Option<std::borrow::Cow<'ir, str>> {
        // Both calls take any global.
        let global = Function(self.0);
        (global.llvm_linkage() != linkage::PRIVATE).then(|| global.name())
    }
}

impl<'ir> Function<'ir> {
    pub fn value(self) -> Value<'ir> {
        self.0
    }

    pub fn llvm_linkage(self) -> i32 {
        super::LLVMGetLinkage(self)
    }

    pub fn parameters(self) -> impl Iterator<Item = Value<'ir>> {
        // SAFETY: each is a parameter.
        iter::successors(LLVMGetFirstParam(self), |&last| unsafe { LLVMGetNextParam(last) })
    }

    /// The calls that name it as their callee.
    pub fn calls(self) -> impl Iterator<Item = Call<'ir>> {
        self.users().filter_map(Value::as_call).filter(move |call| call.callee() == Some(self))
    }

    /// Whether no other library can put its own definition first.
    pub fn is_dso_local(self) -> bool {
        dwindle_is_dso_local(self)
    }

    pub fn profile_name(self) -> String {
        let text = dwindle_profile_name(self);
        // SAFETY: it is a C string that we own, and it is copied before it is freed.
        unsafe {
            let name = CStr::from_ptr(text).to_string_lossy().into_owned();
            LLVMDisposeMessage(text);
            name
        }
    }

    /// How a profile names it as the target of a call.
    pub fn profile_id(self) -> u64 {
        dwindle_profile_id(self)
    }
}

impl<'ir> Block<'ir> {
    pub fn successors(self) -> impl Iterator<Item = Block<'ir>> {
        // SAFETY: it is a terminator, and the index is in range.
        self.terminator().into_iter().flat_map(|end| unsafe {
            (0..LLVMGetNumSuccessors(end)).map(move |index| LLVMGetSuccessor(end, index))
        })
    }
}

impl<'ir> Instruction<'ir> {
    /// Zero if it is no comparison.
    pub fn predicate(self) -> i32 {
        // SAFETY: the opcode is checked.
        match self.opcode() {
            opcode::COMPARE => unsafe { LLVMGetICmpPredicate(self) },
            opcode::FLOAT_COMPARE => unsafe { LLVMGetFCmpPredicate(self) },
            _ => 0,
        }
    }

    /// Of a `switch`, for each successor after the default.
    pub fn cases(self) -> impl Iterator<Item = Value<'ir>> {
        // SAFETY: it is a switch, and the index is in range.
        let arms =
            if self.opcode() == opcode::SWITCH { unsafe { LLVMGetNumSuccessors(self) } } else { 0 };
        (1..arms).map(move |arm| unsafe { dwindle_case_value(self, arm - 1) })
    }
}

impl<'ir> Call<'ir> {
    pub fn target(self) -> Value<'ir> {
        super::LLVMGetCalledValue(self)
    }

    pub fn caller(self) -> Function<'ir> {
        self.instruction().block().function()
    }
}
