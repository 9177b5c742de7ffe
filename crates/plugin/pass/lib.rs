//! The Rust half of the plugin: what `inline_advisor.h` calls. `pgo` has what `pgo_hooks.h` does.

#![allow(unsafe_code)]

mod advisor;
mod ir;
mod log;
mod pgo;
mod registers;
mod shape;
mod site;

use std::fmt::Display;
use std::path::PathBuf;
use std::sync::LazyLock;
use std::{env, slice};

use dwindle_policy::{Policy, Stage, variables};

use advisor::{Advice, Advisor};
use log::Log;

unsafe extern "C" {
    fn dwindle_fail(message: *const u8, length: usize) -> !;
}

static POLICY: LazyLock<Policy> = LazyLock::new(|| {
    let [model, rules] = [variables::MODEL, variables::RULES].map(path_in);
    let mut policy =
        Policy::load(model.as_deref(), rules.as_deref()).unwrap_or_else(|error| fail(error));
    let stages = &mut policy.model.stages;
    if path_in(variables::JOINS_CRATES).is_some() && !stages.contains(&Stage::BeforeFullLink) {
        stages.retain(|&stage| stage != Stage::BeforeThinLink);
    }
    policy
});

fn path_in(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// Ends the compilation with an error.
fn fail(cause: impl Display) -> ! {
    let message = format!("dwindle: {cause}");
    // SAFETY: the pointer and the length describe `message`.
    unsafe { dwindle_fail(message.as_ptr(), message.len()) }
}

#[unsafe(no_mangle)]
extern "C" fn dwindle_inlining_is_on() -> bool {
    env::var_os(variables::INLINE).is_some_and(|goal| goal == "size")
}

/// # Safety
/// `source` points to `length` bytes.
#[unsafe(no_mangle)]
unsafe extern "C" fn dwindle_advisor_new(
    source: *const u8,
    length: usize,
    stage: i32,
    machine: i32,
) -> Box<Advisor> {
    // SAFETY: the caller promises it.
    let source = String::from_utf8_lossy(unsafe { slice::from_raw_parts(source, length) });
    let is_brief = path_in(variables::BRIEF_LOG).is_some();
    let log = path_in(variables::LOG).map(|path| Log::new(path, &source, is_brief));
    Box::new(Advisor::new(&POLICY, stage, machine, log))
}

/// 1 for `s`, 2 for `z`, else 0.
#[unsafe(no_mangle)]
extern "C" fn dwindle_rust_size_level() -> i32 {
    match env::var(variables::RUST_LEVEL).as_deref() {
        Ok("s") => 1,
        Ok("z") => 2,
        _ => 0,
    }
}

#[unsafe(no_mangle)]
extern "C" fn dwindle_advisor_is_trained(advisor: &Advisor) -> bool {
    advisor.is_trained()
}

#[unsafe(no_mangle)]
extern "C" fn dwindle_advisor_has_say(advisor: &Advisor) -> bool {
    advisor.has_say()
}

#[unsafe(no_mangle)]
extern "C" fn dwindle_advisor_decide(advisor: &mut Advisor, call: ir::Value, llvm: Advice) -> bool {
    advisor.decide(call, llvm)
}

#[unsafe(no_mangle)]
extern "C" fn dwindle_advisor_end_pass(advisor: &mut Advisor) {
    advisor.end_pass().unwrap_or_else(|error| fail(error));
}

#[unsafe(no_mangle)]
extern "C" fn dwindle_advisor_drop(mut advisor: Box<Advisor>) {
    dwindle_advisor_end_pass(&mut advisor);
}
