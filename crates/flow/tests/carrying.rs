//! Random control flow, run by random walks, keeps its counts through the catalog.

use dwindle_flow::wire::Wire;
use dwindle_flow::{
    Catalog, Copies, Function, Kind, Marker, Node, Plan, Record, Records, Shape, Site, Subject,
    Unit, Usage,
};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// Each block but the last tests something, and goes on to the next block or to `jumps[block]`.
#[derive(Clone, Debug)]
struct Program {
    jumps: Vec<usize>,
    /// How often each block went each way.
    arms: Vec<[u64; 2]>,
    runs: u64,
}

fn programs() -> impl Strategy<Value = Program> {
    let jumps = (2..30usize).prop_flat_map(|tests| prop::collection::vec(1..=tests, tests));
    (jumps, prop::collection::vec(prop::collection::vec(any::<bool>(), 0..60), 1..20)).prop_map(
        |(jumps, walks)| {
            let mut arms = vec![[0; 2]; jumps.len()];
            for walk in &walks {
                let (mut block, mut choices) = (0, walk.iter());
                while block < jumps.len() {
                    let does_jump = choices.next() == Some(&true);
                    arms[block][usize::from(does_jump)] += 1;
                    block = if does_jump { jumps[block] } else { block + 1 };
                }
            }
            Program { jumps, arms, runs: walks.len() as u64 }
        },
    )
}

fn choice(block: usize, test: u32) -> Site {
    let (kind, labels) = (Kind::Choice, Vec::new());
    Site {
        kind,
        block,
        is_end: true,
        tag: None,
        test,
        form: test,
        operation: test,
        is_reversed: false,
        labels,
    }
}

impl Program {
    fn shape(&self) -> Shape {
        let blocks = self.jumps.iter().enumerate().map(|(block, &jump)| vec![block + 1, jump]);
        let sites = (0..self.jumps.len()).map(|block| choice(block, block as u32 + 1)).collect();
        Shape { successors: blocks.chain([Vec::new()]).collect(), sites, hints: 0 }
    }

    /// Only the jumps and the exit are counted; the rest must be worked out.
    fn profile(&self) -> Vec<u8> {
        let tests = self.jumps.len();
        let test = |block| Node { successors: vec![block + 1, tests + 1 + block], counter: None };
        let jump =
            |block: usize| Node { successors: vec![self.jumps[block]], counter: Some(block) };
        let exit = Node { successors: Vec::new(), counter: Some(tests) };
        let nodes = (0..tests).map(test).chain([exit]).chain((0..tests).map(jump)).collect();
        let function = Function { name: "old.c;walk".into(), hash: 7, shape: self.shape(), nodes };
        let counters = self.arms.iter().map(|arms| arms[1]).chain([self.runs]).collect();
        let records =
            Records::from([((function.name.clone(), 7), Record { counters, ..Record::default() })]);
        let unit =
            Unit { source: "old.c".into(), settings: String::new(), functions: vec![function] };
        let unit = Unit::from_bytes(&unit.to_bytes()).unwrap();
        let mut bytes = vec![0; 32];
        Catalog::append(&mut bytes, Some(Copies::Split), [unit], &[], &records);
        bytes
    }

    fn weights(&self, block: usize) -> Vec<u64> {
        if self.arms[block] == [0; 2] { Vec::new() } else { self.arms[block].into() }
    }
}

fn plan(profile: &[u8], shape: &Shape) -> Option<Plan> {
    let subject = Subject {
        name: "new.c;walk",
        source: "new.c",
        is_shared: false,
        shape,
        is_renamed: &|_| false,
    };
    Some(Catalog::find(profile)?.plan(subject, &mut Usage::default()))
}

/// They share a name, so looking each one up would take quadratic time.
#[test]
fn markers_add_nothing_to_a_catalog() {
    let size = |modules: u32| {
        let marker = |module: u32| Marker::new(22, Copies::Split, &module.to_le_bytes()).hash();
        let record = |module| ((Marker::NAME.into(), marker(module)), Record::default());
        let mut bytes = vec![0; 32];
        Catalog::append(&mut bytes, None, [], &[], &(0..modules).map(record).collect());
        bytes.len()
    };
    assert_eq!(size(1000), size(0));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(8), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn every_test_keeps_its_counts_when_blocks_move(program in programs(), turn in 0..30usize) {
        let (old, blocks) = (program.shape(), program.jumps.len());
        let moved = |block: usize| if block == 0 { 0 } else { (block + turn) % blocks + 1 };
        let mut new = old.clone();
        for (block, targets) in old.successors.iter().enumerate() {
            new.successors[moved(block)] = targets.iter().map(|&target| moved(target)).collect();
        }
        new.sites.iter_mut().for_each(|site| site.block = moved(site.block));
        new.sites.sort_by_key(|site| site.block);
        let Some(Plan::Carry(counts)) = plan(&program.profile(), &new) else { panic!("not carried") };
        for (site, weights) in new.sites.iter().zip(&counts.weights) {
            prop_assert_eq!(weights, &program.weights(site.test as usize - 1));
        }
        prop_assert_eq!(counts.blocks[moved(blocks)], Some(program.runs));
    }

    #[test]
    fn a_new_early_exit_takes_nothing_from_the_rest(program in programs()) {
        let (mut new, exit) = (program.shape(), program.jumps.len());
        new.successors.push(vec![1, exit]);
        new.successors[0][0] = exit + 1;
        new.sites.push(choice(exit + 1, 999));
        let Some(Plan::Carry(counts)) = plan(&program.profile(), &new) else { panic!("not carried") };
        for (block, weights) in counts.weights[..exit].iter().enumerate() {
            prop_assert_eq!(weights, &program.weights(block));
        }
        let passed = program.arms[0][0];
        prop_assert!(passed == 0 || counts.weights[exit] == [passed, 1], "{:?}", counts.weights[exit]);
    }

    #[test]
    fn the_same_blocks_with_other_tests_get_nothing(program in programs()) {
        let mut new = program.shape();
        new.sites.iter_mut().for_each(|site| *site = choice(site.block, site.test + 1000));
        prop_assert_eq!(plan(&program.profile(), &new), Some(Plan::Misfit));
    }

    #[test]
    fn damage_is_noticed_and_never_panics(program in programs(), at in any::<prop::sample::Index>(), flip in 1..=255u8) {
        let mut profile = program.profile();
        // The version has a check of its own.
        let at = at.index(profile.len() - 16);
        profile[at] ^= flip;
        prop_assert!(!Catalog::find(&profile).is_some_and(|catalog| catalog.is_intact()));
        plan(&profile, &program.shape());
    }
}
