//! Changes the IR: names, linkage, attributes and metadata. Nothing here changes control flow.

use std::ffi::{CString, c_char, c_int, c_uint, c_void};
use std::ptr;
use std::sync::LazyLock;

use super::parts::{Module, Sort, linkage};
use super::{Call, Function, Instruction, OF_FUNCTION, Value, attribute_kind};

/// A context, a type, an attribute, a group or a piece of metadata.
type Handle = *const c_void;

/// An operand of a metadata node.
#[derive(Clone, Copy)]
pub enum Datum {
    Text(&'static str),
    Narrow(u32),
    Wide(u64),
}

/// A kind of metadata, such as `prof`.
#[derive(Clone, Copy)]
pub struct Annotation<'ir> {
    module: Module<'ir>,
    kind: c_uint,
}

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Frequency {
    pub per_entry: f64,
    pub heads_irreducible_loop: bool,
}

/// Counts from `hot` up are hot, and those up to `cold` are cold.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Thresholds {
    pub hot: u64,
    pub cold: u64,
}

// SAFETY: each safe function accepts any live value of its parameter's type.
unsafe extern "C" {
    safe fn LLVMGetModuleContext(module: Module) -> Handle;
    safe fn LLVMGetGlobalParent(function: Function) -> Module;
    fn LLVMGetMDKindIDInContext(context: Handle, name: *const u8, length: c_uint) -> c_uint;
    fn LLVMMDStringInContext2(context: Handle, text: *const u8, length: usize) -> Handle;
    fn LLVMMDNodeInContext2(context: Handle, operands: *const Handle, count: usize) -> Handle;
    fn LLVMIntTypeInContext(context: Handle, bits: c_uint) -> Handle;
    fn LLVMConstInt(of: Handle, value: u64, is_signed: c_int) -> Handle;
    fn LLVMValueAsMetadata(value: Handle) -> Handle;
    fn LLVMMetadataAsValue(context: Handle, metadata: Handle) -> Handle;
    fn LLVMSetMetadata(instruction: Instruction, kind: c_uint, node: Handle);
    safe fn LLVMGetMetadata(instruction: Instruction, kind: c_uint) -> Option<Value>;
    fn LLVMSetValueName2(function: Function, name: *const u8, length: usize);
    safe fn LLVMSetLinkage(function: Function, linkage: c_int);

    safe fn LLVMGetComdat(function: Function) -> Handle;
    fn LLVMSetComdat(function: Function, group: Handle);
    fn LLVMGetOrInsertComdat(module: Module, name: *const c_char) -> Handle;
    fn LLVMSetOperand(call: Call, index: c_uint, value: Value);
    fn LLVMCreateEnumAttribute(context: Handle, kind: c_uint, value: u64) -> Handle;
    fn LLVMCreateStringAttribute(
        context: Handle,
        key: *const u8,
        key_length: c_uint,
        value: *const u8,
        length: c_uint,
    ) -> Handle;
    fn LLVMAddAttributeAtIndex(function: Function, index: c_uint, attribute: Handle);
    fn LLVMAddCallSiteAttribute(call: Call, index: c_uint, attribute: Handle);
    safe fn LLVMGetCallSiteEnumAttribute(call: Call, index: c_uint, kind: c_uint) -> Handle;
    safe fn LLVMRemoveCallSiteEnumAttribute(call: Call, index: c_uint, kind: c_uint);
    fn LLVMGetCallSiteStringAttribute(
        call: Call,
        index: c_uint,
        key: *const u8,
        length: c_uint,
    ) -> Handle;
    fn LLVMRemoveCallSiteStringAttribute(call: Call, index: c_uint, key: *const u8, length: c_uint);
    fn dwindle_clone(function: Function) -> Function;
    fn dwindle_add_record(module: Module, name: *const c_char, hash: u64);
    safe fn dwindle_name_profile_by_records(module: Module);
    safe fn dwindle_keep_record(module: Module, hash: u64);
    fn dwindle_frequencies(
        function: Function,
        instructions: *const Instruction,
        count: usize,
        out: *mut Frequency,
    );
    safe fn dwindle_thresholds(module: Module) -> Thresholds;
    safe fn dwindle_set_entry_count(function: Function, count: u64);
    safe fn dwindle_forget_address(function: Function);
    safe fn dwindle_has_entry_count(function: Function) -> bool;
}

impl<'ir> Module<'ir> {
    pub fn annotation(self, name: &str) -> Annotation<'ir> {
        let context = LLVMGetModuleContext(self);
        // SAFETY: the pointer and the length describe `name`.
        let kind =
            unsafe { LLVMGetMDKindIDInContext(context, name.as_ptr(), name.len() as c_uint) };
        Annotation { module: self, kind }
    }

    /// Adds a record to the profile of an instrumented module.
    pub fn add_record(self, name: &str, hash: u64) {
        let is_instrumented = self.function(c"llvm.instrprof.increment").is_some();
        if let Some(name) = CString::new(name).ok().filter(|_| is_instrumented) {
            // SAFETY: `name` is a C string, and the intrinsic is declared.
            unsafe { dwindle_add_record(self, name.as_ptr(), hash) }
        }
    }

    pub fn name_profile_by_records(self) {
        dwindle_name_profile_by_records(self);
    }

    pub fn keep_record(self, hash: u64) {
        dwindle_keep_record(self, hash);
    }

    pub fn thresholds(self) -> Thresholds {
        dwindle_thresholds(self)
    }

    fn attribute(self, name: &str) -> Handle {
        // SAFETY: the context is the module's.
        unsafe { LLVMCreateEnumAttribute(LLVMGetModuleContext(self), attribute_kind(name), 0) }
    }
}

impl<'ir> Annotation<'ir> {
    pub fn set(self, instruction: Instruction<'ir>, data: impl IntoIterator<Item = Datum>) {
        let context = LLVMGetModuleContext(self.module);
        // SAFETY: each handle comes from the call that makes its type, in the module's context.
        unsafe {
            let number = |bits, value| {
                LLVMValueAsMetadata(LLVMConstInt(LLVMIntTypeInContext(context, bits), value, 0))
            };
            let operand = |datum| match datum {
                Datum::Text(text) => LLVMMDStringInContext2(context, text.as_ptr(), text.len()),
                Datum::Narrow(value) => number(32, value.into()),
                Datum::Wide(value) => number(64, value),
            };
            let operands: Vec<_> = data.into_iter().map(operand).collect();
            let node = LLVMMDNodeInContext2(context, operands.as_ptr(), operands.len());
            LLVMSetMetadata(instruction, self.kind, LLVMMetadataAsValue(context, node));
        }
    }

    /// For a kind whose nodes have no null operand.
    pub fn numbers(self, instruction: Instruction<'ir>) -> impl Iterator<Item = u64> {
        // LLVM's calls for operands take a node too.
        let node = LLVMGetMetadata(instruction, self.kind).map(Instruction);
        node.into_iter().flat_map(Instruction::operands).filter_map(|operand| {
            match operand.sort() {
                Sort::Number(number) => Some(number),
                _ => None,
            }
        })
    }

    pub fn clear(self, instruction: Instruction<'ir>) {
        // SAFETY: null removes it.
        unsafe { LLVMSetMetadata(instruction, self.kind, ptr::null()) }
    }
}

impl<'ir> Function<'ir> {
    pub fn rename(self, name: String) {
        // SAFETY: the pointer and the length describe `name`, which is no borrow of the old one.
        unsafe { LLVMSetValueName2(self, name.as_ptr(), name.len()) }
    }

    pub fn has_group(self) -> bool {
        !LLVMGetComdat(self).is_null()
    }

    /// Puts it in the COMDAT group of its own name.
    pub fn set_own_group(self) {
        let Ok(name) = CString::new(self.name().into_owned()) else { return };
        // SAFETY: `name` is a C string, and the group is of the function's module.
        unsafe {
            LLVMSetComdat(self, LLVMGetOrInsertComdat(LLVMGetGlobalParent(self), name.as_ptr()))
        }
    }

    /// A copy of a definition, for this module alone.
    pub fn local_copy(self, name: String) -> Self {
        assert!(self.has_body());
        // SAFETY: it has a body.
        let copy = unsafe { dwindle_clone(self) };
        copy.rename(name);
        LLVMSetLinkage(copy, linkage::INTERNAL);
        // SAFETY: null takes it out of any group.
        unsafe { LLVMSetComdat(copy, ptr::null()) };
        copy
    }

    pub fn add_attribute(self, name: &str) {
        // SAFETY: the attribute is of the function's context.
        unsafe {
            LLVMAddAttributeAtIndex(self, OF_FUNCTION, LLVMGetGlobalParent(self).attribute(name))
        }
    }

    pub fn set_entry_count(self, count: u64) {
        dwindle_set_entry_count(self, count);
    }

    /// The profile will not name it as the target of an indirect call.
    pub fn forget_address(self) {
        dwindle_forget_address(self);
    }

    pub fn has_entry_count(self) -> bool {
        dwindle_has_entry_count(self)
    }

    /// Of the blocks that hold these instructions of a definition.
    pub fn frequencies(self, instructions: &[Instruction<'ir>]) -> Vec<Frequency> {
        assert!(self.has_body());
        let mut all = vec![Frequency::default(); instructions.len()];
        // SAFETY: both arrays have this length.
        unsafe { dwindle_frequencies(self, instructions.as_ptr(), all.len(), all.as_mut_ptr()) };
        all
    }
}

/// Tells our `noinline` from the user's.
const DEFERRED: &str = "dwindle-deferred";

impl<'ir> Call<'ir> {
    /// `callee` has the type of the old one.
    pub fn redirect(self, callee: Function<'ir>) {
        let last = self.0.operands().len() - 1;
        // SAFETY: the callee is a call's last operand.
        unsafe { LLVMSetOperand(self, last as c_uint, callee.0) }
    }

    pub fn is_cold(self) -> bool {
        static COLD: LazyLock<c_uint> = LazyLock::new(|| attribute_kind("cold"));
        let is_marked =
            |callee| !super::LLVMGetEnumAttributeAtIndex(callee, OF_FUNCTION, *COLD).is_null();
        !LLVMGetCallSiteEnumAttribute(self, OF_FUNCTION, *COLD).is_null()
            || self.callee().is_some_and(is_marked)
    }

    /// Forbids inlining it until [`Self::allow_inlining`].
    pub fn defer_inlining(self) {
        let has =
            |name| !LLVMGetCallSiteEnumAttribute(self, OF_FUNCTION, attribute_kind(name)).is_null();
        if has("noinline") || has("alwaysinline") {
            return;
        }
        let module = LLVMGetGlobalParent(self.caller());
        let (key, length) = (DEFERRED.as_ptr(), DEFERRED.len() as c_uint);
        // SAFETY: the pointer and the length describe the key, and the context is the call's.
        unsafe {
            let mark = LLVMCreateStringAttribute(LLVMGetModuleContext(module), key, length, key, 0);
            LLVMAddCallSiteAttribute(self, OF_FUNCTION, mark);
            LLVMAddCallSiteAttribute(self, OF_FUNCTION, module.attribute("noinline"));
        }
    }

    pub fn allow_inlining(self) {
        let (key, length) = (DEFERRED.as_ptr(), DEFERRED.len() as c_uint);
        // SAFETY: the pointer and the length describe the key.
        unsafe {
            if !LLVMGetCallSiteStringAttribute(self, OF_FUNCTION, key, length).is_null() {
                LLVMRemoveCallSiteStringAttribute(self, OF_FUNCTION, key, length);
                LLVMRemoveCallSiteEnumAttribute(self, OF_FUNCTION, attribute_kind("noinline"));
            }
        }
    }
}
