//! Chooses the items to share, and fills new partial units with them.

use hashbrown::HashMap;
use rayon::prelude::*;

use super::OutputUnit;
use super::items::{Item, Items};
use crate::equal::Dialect;
use crate::graph::{Flags, Graph, NodeId};
use crate::read::{Family, Input};

/// The input bytes that fill a partial unit. Larger units need fewer imports and shorter
/// references; smaller ones give a debugger less to read.
const POOL_SIZE: u64 = 256 << 10;
/// libdw searches all that a unit imports, and without namespaces it can skip none of it.
const FLAT_POOL_SIZE: u64 = 32 << 10;
/// The bytes of a partial unit's header, root, scopes and file table, roughly.
const UNIT_COST: u64 = 150;
const IMPORT_COST: u64 = 5;
/// What a reference grows by when it leaves its unit.
const REFERENCE_COST: u64 = 3;

/// Items in one group may share a partial unit.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Group {
    program: Option<usize>,
    dialect: Dialect,
    audience: Option<u64>,
}

/// The new partial units, and for each item the one that takes it.
pub fn fill(
    input: &Input,
    graph: &Graph,
    representatives: &[NodeId],
    items: &Items,
) -> (Vec<OutputUnit>, Vec<Option<u32>>) {
    let is_shared = with_all_they_refer_to(graph, representatives, items, worth_sharing(items));
    let spans = items.all.iter().zip(&is_shared).map(|(it, &is)| is && it.has_several_programs);
    let is_common = with_all_they_refer_to(graph, representatives, items, spans.collect());
    let dialects: Vec<_> = input.units.iter().map(|unit| Dialect::of(input, unit)).collect();
    let mut shared: Vec<_> = (items.all.iter().enumerate().filter(|&(index, _)| is_shared[index]))
        .map(|(index, item)| {
            let unit = graph.unit_of(item.representative);
            let group = Group {
                program: (!is_common[index]).then_some(input.units[unit].program),
                dialect: dialects[unit],
                audience: item.audience(is_common[index]),
            };
            // Items that many units see refer mostly to each other.
            let rarity = item.viewers.leading_zeros() / 2;
            (group, rarity, item.representative, index)
        })
        .collect();
    shared.par_sort_unstable();

    let (mut units, mut pool_of_item) = (Vec::<OutputUnit>::new(), vec![None; items.all.len()]);
    // elfutils rejects a common file that holds only strings.
    if input.is_package() && !is_common.contains(&true) {
        units.push(OutputUnit { shared: Some(Vec::new()), ..OutputUnit::new(0, None, true) });
    }
    let mut open_group = None;
    for (group, _, id, item) in shared {
        let limit = if group.dialect.family == Family::C { FLAT_POOL_SIZE } else { POOL_SIZE };
        if open_group.replace(group) != Some(group) || units[units.len() - 1].weight >= limit {
            units.push(OutputUnit::new(graph.unit_of(id), group.program, true));
        }
        let pool = units.len() - 1;
        units[pool].shared.get_or_insert_default().push(id);
        units[pool].weight += items.all[item].size;
        pool_of_item[item] = Some(pool as u32);
    }
    units.par_iter_mut().filter_map(|unit| unit.shared.as_mut()).for_each(|content| {
        content.sort_by_cached_key(|&id| (representatives[graph[id].parent as usize], id));
    });
    (units, pool_of_item)
}

fn worth_sharing(items: &Items) -> Vec<bool> {
    let audience = |item: &Item| item.audience(item.has_several_programs);
    let mut sizes = HashMap::new();
    for (item, audience) in items.all.iter().filter_map(|item| Some((item, audience(item)?))) {
        *sizes.entry(audience).or_insert(0) += item.size;
    }
    let pays = |item: &Item| {
        let viewers = u64::from(item.viewers);
        match audience(item) {
            Some(it) => sizes[&it] * viewers.saturating_sub(1) > UNIT_COST + IMPORT_COST * viewers,
            None => item.size > REFERENCE_COST,
        }
    };
    let is_worth_it = |item: &Item| item.was_shared || (item.has_several_holders && pays(item));
    items.all.iter().map(is_worth_it).collect()
}

fn with_all_they_refer_to(
    graph: &Graph,
    representatives: &[NodeId],
    items: &Items,
    mut is_shared: Vec<bool>,
) -> Vec<bool> {
    if !is_shared.contains(&true) {
        return is_shared;
    }
    let needs_of = |id: NodeId| {
        let source = items.containing(id);
        let class = graph[id].is(Flags::DISSENTING).then_some(graph[id].parent);
        let targets = graph.edges(id).iter().map(|edge| edge.target()).chain(class);
        targets.filter_map(move |target| source.zip(items.containing(target)))
    };
    let mut needs: Vec<_> = (graph.ids().into_par_iter())
        .filter(|&id| representatives[id as usize] == id && graph[id].is_shareable())
        .flat_map_iter(needs_of)
        .filter(|&(source, target)| source != target && !is_shared[target])
        .collect();
    needs.par_sort_unstable();
    let mut pending: Vec<_> =
        needs.iter().map(|need| need.0).filter(|&item| is_shared[item]).collect();
    pending.dedup();
    while let Some(item) = pending.pop() {
        let first = needs.partition_point(|need| need.0 < item);
        for &(_, target) in needs[first..].iter().take_while(|need| need.0 == item) {
            if !std::mem::replace(&mut is_shared[target], true) {
                pending.push(target);
            }
        }
    }
    is_shared
}
