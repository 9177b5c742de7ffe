//! Model files and decision files, and what a policy makes of them.

use dwindle_policy::{
    Decider, Estimate, Fault, Feature, Features, Model, Plan, Policy, Rules, Stage, Tree,
};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn inlines_cheap_calls() -> Model {
    let branches = Box::new([Tree::Leaf(7), Tree::Leaf(-1)]);
    let split = Tree::Split { feature: Feature::Cost, limit: 20, branches };
    let branches = Box::new([Tree::Leaf(-1), Tree::Leaf(1)]);
    Model {
        stages: vec![Stage::NoLto],
        bytes: Estimate { base: 40 * Estimate::UNITS, weights: vec![(Feature::Loads, 1024)] },
        growth: Estimate { base: 0, weights: vec![(Feature::Cost, Estimate::UNITS)] },
        all_calls: vec![Tree::Split { feature: Feature::EstimatedSaving, limit: 1, branches }],
        one_call: vec![split, Tree::Leaf(-2)],
    }
}

fn decide(policy: &Policy, caller: &str, callee: &str, call: &Features) -> (bool, Decider) {
    policy.decide(caller, callee, call, &mut Plan::Open)
}

fn call(values: &[(Feature, i32)]) -> Features {
    let mut features = Features::default();
    values.iter().for_each(|&(feature, value)| features[feature] = value);
    features
}

#[test]
fn rules_come_before_the_model_and_the_model_before_llvm() {
    let rules = Rules::parse("dwindle-decisions 1\ninline f in g\nkeep f\n").unwrap();
    let policy = Policy { model: inlines_cheap_calls(), rules };
    let cheap = call(&[(Feature::Cost, 19)]);
    let dear = call(&[(Feature::Cost, 20), (Feature::LlvmInlines, 1)]);
    assert_eq!(decide(&policy, "g", "other", &cheap), (true, Decider::Model));
    assert_eq!(decide(&policy, "g", "other", &dear), (false, Decider::Model));
    assert_eq!(decide(&policy, "g", "f", &dear), (true, Decider::Rule));
    assert_eq!(decide(&policy, "h", "f", &cheap), (false, Decider::Rule));
}

#[test]
fn a_rule_holds_either_in_the_compiler_or_at_the_link() {
    let rules =
        Rules::parse("dwindle-decisions 1\nkeep f\nlink: inline f\nlink: keep g\n").unwrap();
    let answers = ["f", "g"].map(|callee| [false, true].map(|at| rules.decide("h", callee, at)));
    assert_eq!(answers, [[Some(false), Some(true)], [None, Some(false)]]);
}

/// The answers for the calls of a function of 60 bytes, given the cost of each.
fn answers_for_all_calls(costs: &[i32]) -> Vec<bool> {
    let (model, mut plan, mut sites) = (inlines_cheap_calls(), Plan::Open, costs.len() as i32);
    let answer = |&cost| {
        let mut features = call(&[
            (Feature::CalleeCanVanish, 1),
            (Feature::Loads, 5),
            (Feature::Sites, sites),
            (Feature::Cost, cost),
        ]);
        model.estimate(&mut features);
        let inline = model.decide(&features, &mut plan).unwrap();
        sites -= i32::from(inline);
        inline
    };
    costs.iter().map(answer).collect()
}

#[test]
fn the_calls_of_one_function_follow_one_plan() {
    assert_eq!(answers_for_all_calls(&[25, 70]), [true, true]);
    assert_eq!(answers_for_all_calls(&[40, 25]), [false, false]);
    // A cheap call goes in any case, and then the rest are few enough.
    assert_eq!(answers_for_all_calls(&[19, 19, 25, 25]), [true; 4]);
}

#[test]
fn untrained_stages_and_huge_callers_are_left_to_llvm() {
    let policy = Policy { model: inlines_cheap_calls(), ..Policy::default() };
    for odd in [(Feature::Stage, Stage::FullLink as i32), (Feature::CallerInstructions, 50_000)] {
        assert_eq!(decide(&policy, "g", "f", &call(&[odd])), (false, Decider::Llvm));
    }
}

#[test]
fn windows_line_ends_and_comments_change_nothing() {
    for model in [inlines_cheap_calls(), Model::shipped()] {
        let text = format!("\u{feff}# ours\n\n{model}").replace('\n', " \r\n");
        assert_eq!(Model::parse(&text).unwrap(), model);
    }
}

#[test]
fn other_versions_and_endless_trees_are_refused() {
    assert!(matches!(Model::parse("dwindle-model 2\n"), Err(Fault::WrongVersion { .. })));
    assert!(matches!(Model::parse("dwindle-decisions 1\n"), Err(Fault::WrongKind { .. })));
    let deep = format!("dwindle-model 1\nall {}", "cost<1 ".repeat(100_000));
    assert!(matches!(Model::parse(&deep), Err(Fault::BadLine { line: 2, .. })));
}

#[test]
fn a_demangled_name_is_refused() {
    for name in ["check(int)", "tally::main"] {
        let rules = Rules::parse(&format!("dwindle-decisions 1\nkeep {name}\n"));
        assert!(matches!(rules, Err(Fault::BadLine { line: 2, .. })));
    }
}

#[test]
fn a_rule_may_have_the_suffixes_that_nm_shows() {
    let rules = Rules::parse("dwindle-decisions 1\nkeep f.llvm.8841 in g.12\n").unwrap();
    assert_eq!(rules.decide("g", "f", false), Some(false));
}

#[test]
fn names_lose_only_the_suffixes_that_llvm_adds() {
    let names = ["f.3.llvm.8841", "f.12", "f.cold", "_ZN1a..b17h01E", "f.", ".0.1"];
    assert_eq!(
        names.map(dwindle_policy::stable_name),
        ["f", "f", "f.cold", "_ZN1a..b17h01E", "f.", ".0"]
    );
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn a_damaged_model_is_never_read_as_another(at: prop::sample::Index, byte in 0u8..128, cut: bool) {
        let model = inlines_cheap_calls();
        let mut bytes = model.to_string().into_bytes();
        let at = at.index(bytes.len());
        if cut { bytes.truncate(at) } else { bytes[at] = byte }
        if let Ok(read) = Model::parse(str::from_utf8(&bytes).unwrap()) {
            prop_assert_eq!(read, model);
        }
    }

    #[test]
    fn rules_survive_a_copy(lines in "((link: )?(inline|keep) [a-c]( in [a-c])?( # why)?\n){0,8}") {
        let rules = Rules::parse(&format!("dwindle-decisions 1\n{lines}")).unwrap();
        prop_assert_eq!(Rules::parse(&rules.to_string()).unwrap(), rules);
    }
}
