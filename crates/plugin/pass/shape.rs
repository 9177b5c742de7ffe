//! Counts what a function holds, and describes a call.

use dwindle_policy::{Feature, Features};

use crate::ir::{Call, Function, Instruction, opcode};

/// Counting stops here, so that a much-called function costs no more than others.
const MOST_USES: usize = 64;
const LONGEST_LANDING_PAD_SEARCH: usize = 8;

#[derive(Clone, Copy, Default)]
pub struct Shape {
    pub instructions: i32,
    pub blocks: i32,
    pub loads: i32,
    pub stores: i32,
    pub allocas: i32,
    pub calls: i32,
    pub known_calls: i32,
    pub landing_pads: i32,
}

impl Shape {
    pub fn of(function: Function) -> Self {
        let mut shape = Self::default();
        for block in function.blocks() {
            shape.blocks += 1;
            block.instructions().filter(emits_code).for_each(|found| shape.count(found));
        }
        shape
    }

    fn count(&mut self, instruction: Instruction) {
        self.instructions += 1;
        match instruction.opcode() {
            opcode::LOAD => self.loads += 1,
            opcode::STORE => self.stores += 1,
            opcode::ALLOCA => self.allocas += 1,
            opcode::LANDING_PAD => self.landing_pads += 1,
            _ => {}
        }
        if let Some(callee) = instruction.as_call().map(Call::callee) {
            self.calls += i32::from(!callee.is_some_and(Function::is_intrinsic));
            self.known_calls += i32::from(callee.is_some_and(Function::has_body));
        }
    }

    /// Follows an inlining without counting the caller again, which would be quadratic.
    pub fn absorb(&mut self, callee: Self) {
        self.instructions += callee.instructions - 2;
        self.blocks += callee.blocks - 1;
        self.calls += callee.calls - 1;
    }
}

/// Markers are left out, so that `-g` changes no decision.
fn emits_code(instruction: &Instruction) -> bool {
    const MARKERS: [&str; 4] = ["llvm.dbg.", "llvm.lifetime.", "llvm.assume", "llvm.experimental."];
    let callee = instruction.as_call().and_then(Call::callee);
    !callee.filter(|callee| callee.is_intrinsic()).is_some_and(|intrinsic| {
        let name = intrinsic.name();
        MARKERS.iter().any(|marker| name.starts_with(marker))
    })
}

/// How many calls a function has, and whether anything else may use it.
pub fn count_uses(function: Function) -> (i32, bool) {
    let (mut calls, mut is_address_taken) = (0, false);
    for (index, user) in function.users().enumerate() {
        if index == MOST_USES {
            return (MOST_USES as i32, true);
        }
        match user.as_call().and_then(Call::callee) {
            Some(callee) if callee == function => calls += 1,
            _ => is_address_taken = true,
        }
    }
    (calls, is_address_taken)
}

pub fn describe_site(call: Call, features: &mut Features) {
    let is = |found: Option<Instruction>, codes: &[i32]| {
        found.is_some_and(|found| codes.contains(&found.opcode()))
    };
    for argument in call.arguments() {
        features[Feature::Arguments] += 1;
        features[Feature::ConstantArguments] += i32::from(argument.is_constant());
        features[Feature::StackArguments] +=
            i32::from(is(argument.as_instruction(), &[opcode::ALLOCA]));
    }
    let call = call.instruction();
    let mut opening =
        call.block().instructions().filter(emits_code).take(LONGEST_LANDING_PAD_SEARCH);
    let is_on_error_path = is(call.block().terminator(), &[opcode::UNREACHABLE, opcode::RESUME])
        || opening.any(|found| found.opcode() == opcode::LANDING_PAD);
    features[Feature::IsOnErrorPath] = is_on_error_path.into();
    features[Feature::ResultIsUsed] = call.is_used().into();
    features[Feature::IsInvoke] = (call.opcode() == opcode::INVOKE).into();
    features[Feature::IsBeforeReturn] =
        is(call.following().find(emits_code), &[opcode::RET]).into();
}

/// What the callee's mangled name tells.
pub fn describe_name(name: &str, features: &mut Features) {
    const STANDARD: [&str; 10] = [
        "_ZSt",
        "_ZNSt",
        "_ZNKSt",
        "_ZNSa",
        "_ZN9__gnu_cxx",
        "_ZNK9__gnu_cxx",
        "_ZN4core",
        "_ZN5alloc",
        "_ZN3std",
        "_ZNSs",
    ];
    let has_rust_hash = name.rfind("17h").is_some_and(|at| name.len() - at == 20);
    let is_destructor = ["D0Ev", "D1Ev", "D2Ev"].iter().any(|end| name.ends_with(end))
        || name.contains("drop_in_place");
    features[Feature::CalleeIsStandard] =
        STANDARD.iter().any(|start| name.starts_with(start)).into();
    features[Feature::CalleeIsDestructor] = is_destructor.into();
    features[Feature::CalleeIsRust] = (has_rust_hash || name.starts_with("_R")).into();
}
