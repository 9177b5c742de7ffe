//! Answers the inliner's questions about one module.

use std::collections::HashMap;

use dwindle_policy::{Feature, Features, Policy, stable_name};

use crate::ir::{Call, Function, Value};
use crate::log::Log;
use crate::shape::{self, Shape};

/// What LLVM's heuristic says of a call.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Advice {
    cost: i32,
    threshold: i32,
    inlines: bool,
}

/// What the inliner has done with a function so far.
#[derive(Clone, Copy, Default)]
struct History {
    times_inlined: i32,
    absorbed: i32,
    height: i32,
}

/// Functions are known by name: the address of a deleted one is reused.
pub struct Advisor {
    policy: &'static Policy,
    stage: i32,
    log: Option<Log>,
    histories: HashMap<String, History>,
    /// Valid until the pass ends and other passes simplify the functions.
    shapes: HashMap<String, Shape>,
}

impl Advisor {
    pub fn new(policy: &'static Policy, stage: i32, log: Option<Log>) -> Self {
        Self { policy, stage, log, histories: HashMap::new(), shapes: HashMap::new() }
    }

    pub fn decide(&mut self, call: Value, llvm: Advice) -> bool {
        let Some((call, callee)) = call.as_call().and_then(|call| Some((call, call.callee()?)))
        else {
            return llvm.inlines;
        };
        let caller = call.instruction().block().function();
        let features = self.describe(call, caller, callee, llvm);
        let names = [caller.name(), callee.name()];
        let [caller_name, callee_name] = names.each_ref().map(|name| stable_name(name));
        let (inline, decider) = self.policy.decide(caller_name, callee_name, &features);
        if let Some(log) = &mut self.log {
            log.add(caller_name, callee_name, inline, decider, &features);
        }
        self.remember(caller, callee, inline);
        inline
    }

    pub fn end_pass(&mut self) -> Result<(), String> {
        self.shapes.clear();
        self.log.as_mut().map_or(Ok(()), Log::flush)
    }

    fn describe(
        &mut self,
        call: Call,
        caller: Function,
        callee: Function,
        llvm: Advice,
    ) -> Features {
        let (outer, inner) = (*self.shape(caller), *self.shape(callee));
        let history = *self.history(callee);
        let (calls_left, is_address_taken) = shape::count_uses(callee);
        let uses = calls_left + history.times_inlined;
        let mut features = Features::default();
        for (feature, value) in [
            (Feature::Stage, self.stage),
            (Feature::LlvmInlines, llvm.inlines.into()),
            (Feature::Cost, llvm.cost),
            (Feature::Threshold, llvm.threshold),
            (Feature::CostOfAllCalls, llvm.cost.saturating_mul(uses)),
            (Feature::CostOfOtherCalls, llvm.cost.saturating_mul(uses - 1)),
            (Feature::CalleeLinkage, callee.linkage() as i32),
            (Feature::CalleeUses, uses),
            (Feature::CalleeAddressTaken, is_address_taken.into()),
            (Feature::CalleeInstructions, inner.instructions),
            (Feature::CalleeBlocks, inner.blocks),
            (Feature::CalleeLoads, inner.loads),
            (Feature::CalleeStores, inner.stores),
            (Feature::CalleeAllocas, inner.allocas),
            (Feature::CalleeCalls, inner.calls),
            (Feature::CalleeKnownCalls, inner.known_calls),
            (Feature::CalleeLandingPads, inner.landing_pads),
            (Feature::CalleeHeight, history.height),
            (Feature::CalleeAbsorbed, history.absorbed),
            (Feature::CalleeHasHint, callee.has_attribute("inlinehint").into()),
            (Feature::CalleeCanUnwind, (!callee.has_attribute("nounwind")).into()),
            (Feature::CallerLinkage, caller.linkage() as i32),
            (Feature::CallerUses, shape::count_uses(caller).0),
            (Feature::CallerInstructions, outer.instructions),
            (Feature::CallerBlocks, outer.blocks),
            (Feature::CallerCalls, outer.calls),
        ] {
            features[feature] = value;
        }
        shape::describe_site(call, &mut features);
        shape::describe_name(&callee.name(), &mut features);
        features
    }

    fn remember(&mut self, caller: Function, callee: Function, inline: bool) {
        let inner = self.history(callee);
        inner.times_inlined += i32::from(inline);
        let height = inner.height + 1;
        let outer = self.history(caller);
        outer.height = outer.height.max(height);
        outer.absorbed += i32::from(inline);
        if inline {
            let inner = *self.shape(callee);
            self.shape(caller).absorb(inner);
        }
    }

    fn shape(&mut self, function: Function) -> &mut Shape {
        self.shapes.entry(function.name().into()).or_insert_with(|| Shape::of(function))
    }

    fn history(&mut self, function: Function) -> &mut History {
        self.histories.entry(function.name().into()).or_default()
    }
}
