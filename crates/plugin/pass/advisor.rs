//! Answers the inliner's questions about one module.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use dwindle_policy::{Feature, Features, Linkage, Plan, Policy, stable_name};

use crate::ir::{Call, Function, Value};
use crate::log::Log;
use crate::shape::{self, Shape};
use crate::site;

/// What LLVM's heuristic says of a call.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Advice {
    cost: i32,
    threshold: i32,
    inlines: bool,
    /// Of this call and the callee's others, if the shim worked that out.
    has_total: bool,
    total_cost: i32,
}

/// What is known of a function so far.
#[derive(Default)]
struct Record {
    plan: Plan,
    times_inlined: i32,
    absorbed: i32,
    height: i32,
    first_look: u64,
    shape: Shape,
    /// The last pass in which the shape holds. A caller is simplified after each pass, but the
    /// inliner works from the leaves up, so a callee is finished.
    shape_expires: Option<u64>,
    identity: u64,
}

pub struct Advisor {
    /// Read at the first question, which a small module may never ask.
    policy: &'static LazyLock<Policy>,
    stage: i32,
    machine: i32,
    log: Option<Log>,
    pass: u64,
    /// Functions are known by name: the address of a deleted one is reused.
    indexes: HashMap<String, usize>,
    records: Vec<Record>,
    lookalikes: HashMap<u64, i32>,
    twins: HashMap<u64, HashSet<usize>>,
}

impl Advisor {
    pub fn new(
        policy: &'static LazyLock<Policy>,
        stage: i32,
        machine: i32,
        log: Option<Log>,
    ) -> Self {
        let (indexes, records, lookalikes, twins) = Default::default();
        Self { policy, stage, machine, log, pass: 0, indexes, records, lookalikes, twins }
    }

    pub fn is_trained(&self) -> bool {
        self.policy.model.stages.iter().any(|&stage| stage as i32 == self.stage)
    }

    /// If not, describing calls would only take time.
    pub fn has_say(&self) -> bool {
        self.is_trained() || self.log.is_some() || !self.policy.rules.is_empty()
    }

    pub fn decide(&mut self, call: Value, llvm: Advice) -> bool {
        let Some((call, callee)) = call.as_call().and_then(|call| Some((call, call.callee()?)))
        else {
            return llvm.inlines;
        };
        let caller = call.caller();
        if self.records.is_empty() {
            caller.neighbours().filter(|it| it.has_body()).for_each(|it| _ = self.index(it));
        }
        let (outer, inner) = (self.record(caller, self.pass), self.record(callee, u64::MAX));
        let mut features = self.describe(call, (caller, outer), (callee, inner), llvm);
        self.policy.model.estimate(&mut features);
        let names = [caller.name(), callee.name()];
        let [caller, callee] = names.each_ref().map(|name| stable_name(name));
        let (inline, decider) =
            self.policy.decide(caller, callee, &features, &mut self.records[inner].plan);
        if let Some(log) = &mut self.log {
            log.add(caller, callee, inline, decider, &features);
        }
        self.remember(outer, inner, inline);
        inline
    }

    pub fn end_pass(&mut self) -> Result<(), String> {
        self.pass += 1;
        self.log.as_mut().map_or(Ok(()), Log::flush)
    }

    fn describe(
        &self,
        call: Call,
        (caller, outer): (Function, usize),
        (callee, inner): (Function, usize),
        llvm: Advice,
    ) -> Features {
        let (outer, inner) = (&self.records[outer], &self.records[inner]);
        let mut features = inner.shape.counts.clone();
        site::describe_call(call, &mut features);
        site::describe_all_calls(caller, callee, &mut features);
        let (sites, held) = (features[Feature::Sites], &outer.shape.counts);
        let can_vanish =
            callee.linkage() != Linkage::Borrowed && !features.has(Feature::CalleeAddressTaken);
        let total_cost =
            if llvm.has_total { llvm.total_cost } else { llvm.cost.saturating_mul(sites) };
        let size_level = match caller.has_attribute("minsize") {
            true => 2,
            false => caller.has_attribute("optsize").into(),
        };
        for (feature, value) in [
            (Feature::Stage, self.stage),
            (Feature::Machine, self.machine),
            (Feature::LlvmInlines, llvm.inlines.into()),
            (Feature::Cost, llvm.cost),
            (Feature::Threshold, llvm.threshold),
            (Feature::CostOfAllCalls, total_cost),
            (Feature::CostOfOtherCalls, total_cost.saturating_sub(llvm.cost)),
            (Feature::CalleeLinkage, callee.linkage() as i32),
            (Feature::CalleeCanVanish, can_vanish.into()),
            (Feature::CalleeHeight, inner.height),
            (Feature::CalleeAbsorbed, inner.absorbed),
            (Feature::CalleeTimesInlined, inner.times_inlined),
            (Feature::CalleeLookalikes, self.lookalikes[&inner.first_look]),
            (Feature::CalleeTwins, self.twins[&inner.identity].len() as i32),
            (Feature::CalleeHasHint, callee.has_attribute("inlinehint").into()),
            (Feature::CalleeIsCold, callee.has_attribute("cold").into()),
            (Feature::CalleeCanUnwind, (!callee.has_attribute("nounwind")).into()),
            (Feature::CalleeHasUnwindTable, callee.has_attribute("uwtable").into()),
            (Feature::CallerLinkage, caller.linkage() as i32),
            (Feature::CallerSizeLevel, size_level),
            (Feature::CallerSites, site::uses(caller).flatten().count() as i32),
            (Feature::CallerLookalikes, self.lookalikes[&outer.first_look]),
            (Feature::CallerInstructions, held[Feature::Instructions]),
            (Feature::CallerBlocks, held[Feature::Blocks]),
            (Feature::CallerCalls, held[Feature::Calls]),
            (Feature::CallerPhis, held[Feature::Phis]),
            (Feature::CallerLiveValues, held[Feature::LiveValues]),
            (Feature::CallerLiveAtCalls, held[Feature::LiveAtCalls]),
            (Feature::CallerStackBytes, held[Feature::StackBytes]),
            (Feature::CallerLandingPads, held[Feature::LandingPads]),
        ] {
            features[feature] = value;
        }
        site::describe_name(stable_name(&callee.name()), &mut features);
        features
    }

    fn remember(&mut self, caller: usize, callee: usize, inline: bool) {
        let inner = &mut self.records[callee];
        inner.times_inlined += i32::from(inline);
        let (height, counts) = (inner.height + 1, inner.shape.counts.clone());
        let outer = &mut self.records[caller];
        outer.height = outer.height.max(height);
        if inline {
            outer.absorbed += 1;
            outer.shape.absorb(&counts);
        }
    }

    fn index(&mut self, function: Function) -> usize {
        let name = function.name();
        self.indexes.get(&*name).copied().unwrap_or_else(|| {
            let first_look = shape::look(function);
            *self.lookalikes.entry(first_look).or_default() += 1;
            self.indexes.insert(name.into(), self.records.len());
            self.records.push(Record { first_look, ..Record::default() });
            self.records.len() - 1
        })
    }

    /// The index of the function's record, whose shape is then up to date.
    fn record(&mut self, function: Function, expires: u64) -> usize {
        let index = self.index(function);
        let record = &mut self.records[index];
        if record.shape_expires.is_none_or(|last| last < self.pass || last > expires) {
            let shape = Shape::of(function);
            (record.identity, record.shape_expires) = (shape.identity(), Some(expires));
            record.shape = shape;
            self.twins.entry(record.identity).or_default().insert(index);
        }
        index
    }
}
