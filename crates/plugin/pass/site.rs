//! Describes a call, and the other calls of its callee.

use dwindle_policy::{Feature, Features, Linkage};

use crate::ir::{Call, Function, Instruction, Value, opcode};
use crate::shape::emits_code;

/// Counting stops here, so that a much-called function costs no more than others.
const MOST_USES: usize = 24;
const LONGEST_LANDING_PAD_SEARCH: usize = 8;

/// Each use of a function: its call, or `None` for one that may keep its address.
pub fn uses(function: Function<'_>) -> impl Iterator<Item = Option<Call<'_>>> {
    function.users().enumerate().take(MOST_USES + 1).map(move |(index, user)| {
        user.as_call().filter(|call| index < MOST_USES && call.callee() == Some(function))
    })
}

pub fn describe_all_calls(caller: Function, callee: Function, features: &mut Features) {
    for call in uses(callee) {
        let Some(call) = call else {
            features[Feature::CalleeAddressTaken] = 1;
            continue;
        };
        let holder = call.caller();
        for (feature, holds) in [
            (Feature::Sites, true),
            (Feature::SitesInCaller, holder == caller),
            (Feature::SitesInShared, holder.linkage() == Linkage::Shared),
            (Feature::SitesInBorrowed, holder.linkage() == Linkage::Borrowed),
            (Feature::SitesThatInvoke, call.instruction().opcode() == opcode::INVOKE),
            (Feature::SitesOnErrorPath, is_on_error_path(call.instruction())),
            (Feature::SitesThatTest, is_tested(call.instruction())),
            (Feature::SitesBeforeReturn, is_before_return(call.instruction())),
            (Feature::SitesWithConstants, call.arguments().any(Value::is_constant)),
            (Feature::SitesWithStack, call.arguments().any(is_in_frame)),
        ] {
            features[feature] += i32::from(holds);
        }
    }
}

pub fn describe_call(call: Call, features: &mut Features) {
    for argument in call.arguments() {
        features[Feature::Arguments] += 1;
        features[Feature::ConstantArguments] += i32::from(argument.is_constant());
        features[Feature::StackArguments] += i32::from(is_in_frame(argument));
        features[Feature::ForwardedArguments] += i32::from(argument.is_parameter());
    }
    let call = call.instruction();
    for (feature, holds) in [
        (Feature::IsOnErrorPath, is_on_error_path(call)),
        (Feature::ResultIsUsed, call.users().next().is_some()),
        (Feature::ResultIsTested, is_tested(call)),
        (Feature::IsInvoke, call.opcode() == opcode::INVOKE),
        (Feature::IsBeforeReturn, is_before_return(call)),
    ] {
        features[feature] = holds.into();
    }
}

fn is(instruction: Option<Instruction>, codes: &[i32]) -> bool {
    instruction.is_some_and(|instruction| codes.contains(&instruction.opcode()))
}

fn is_tested(call: Instruction) -> bool {
    const TESTS: [i32; 4] =
        [opcode::COMPARE, opcode::BRANCH, opcode::SWITCH, opcode::EXTRACT_VALUE];
    call.users().take(MOST_USES).any(|user| is(user.as_instruction(), &TESTS))
}

fn is_before_return(call: Instruction) -> bool {
    is(call.following().find(emits_code), &[opcode::RET])
}

fn is_in_frame(address: Value) -> bool {
    let base = address.as_instruction().and_then(Instruction::field_base).unwrap_or(address);
    is(base.as_instruction(), &[opcode::ALLOCA])
}

fn is_on_error_path(call: Instruction) -> bool {
    let mut opening =
        call.block().instructions().filter(emits_code).take(LONGEST_LANDING_PAD_SEARCH);
    is(call.block().terminator(), &[opcode::UNREACHABLE, opcode::RESUME])
        || opening.any(|found| found.opcode() == opcode::LANDING_PAD)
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
        || name.contains("drop_in_place")
        || name.contains("9drop_glue");
    features[Feature::CalleeIsStandard] =
        (STANDARD.iter().any(|start| name.starts_with(start)) || is_in_rusts_library(name)).into();
    features[Feature::CalleeIsDestructor] = is_destructor.into();
    let is_shared = features[Feature::CalleeLinkage] == Linkage::Shared as i32;
    features[Feature::CalleeNameLength] = if is_shared { name.len() as i32 } else { 0 };
    features[Feature::CalleeIsRust] = (has_rust_hash || name.starts_with("_R")).into();
}

/// A v0 symbol names its own crate first, as `Cs<hash>_<name>`. Implementations of traits, `X` and
/// `Y`, are left out: the model learned from legacy symbols, which hide their crate.
fn is_in_rusts_library(name: &str) -> bool {
    let parts = name.strip_prefix("_R").and_then(|path| path.split_once("Cs"));
    let first = parts.filter(|(kinds, _)| !kinds.contains(['X', 'Y']));
    let first = first.and_then(|(_, rest)| rest.split_once('_'));
    first.is_some_and(|(_, rest)| ["4core", "5alloc", "3std"].iter().any(|it| rest.starts_with(it)))
}
