//! Joins the calls of all stacks with their debug info, and puts the tail calls back between them.

use std::collections::BTreeSet;

use dwindle_symbolize::Demangler;
use hashbrown::{HashMap, HashSet};
use rayon::prelude::*;

use crate::Values;
use crate::site::Site;
use crate::space::Space;
use crate::tail_calls::{self, Route};
use crate::unwind::{Call, Place};

/// A function that has been entered and has not returned.
pub struct Activation<'a> {
    pub call: &'a Call,
    pub site: &'a Site<'a>,
    pub is_tail: bool,
    /// The way here from the nearest caller that has a frame.
    pub route: Option<&'a Route<'a>>,
}

/// Each instruction is looked up once, however many frames it is in.
pub struct Catalog<'a> {
    sites: HashMap<Place, Site<'a>>,
    /// By the places of the callee and of the caller.
    routes: HashMap<(Place, Place), Route<'a>>,
}

impl<'a> Catalog<'a> {
    pub fn new(space: &'a Space, stacks: &[&[Call]], values: Values) -> Self {
        let mut catalog = Self { sites: HashMap::new(), routes: HashMap::new() };
        let calls = stacks.iter().copied().flatten();
        catalog.look_up(space, calls.map(Call::place).collect(), values);
        let pairs = stacks.iter().flat_map(|calls| calls.array_windows());
        let pairs: HashSet<_> = pairs.filter_map(|[callee, caller]| pair(callee, caller)).collect();
        let route = |key @ (callee, caller): (Place, Place)| {
            Some((key, tail_calls::route(space, &catalog.sites[&caller], &catalog.sites[&callee])?))
        };
        let routes: Vec<_> = Vec::from_iter(pairs).into_par_iter().filter_map(route).collect();
        let jumps = routes.iter().flat_map(|(_, route)| &route.jumps);
        catalog.look_up(space, jumps.map(Call::place).collect(), values);
        catalog.routes.extend(routes);
        catalog
    }

    fn look_up(&mut self, space: &'a Space, places: BTreeSet<Place>, values: Values) {
        let look_up = |demangler: &mut _, at| (at, Site::new(space, at, values, demangler));
        let sites: Vec<_> = places.into_par_iter().map_init(Demangler::default, look_up).collect();
        self.sites.extend(sites);
    }

    pub fn sites(&self) -> impl Iterator<Item = &Site<'a>> {
        self.sites.values()
    }

    /// The innermost first.
    pub fn activations<'s>(&'s self, calls: &'s [Call]) -> Vec<Activation<'s>> {
        let mut activations = Vec::with_capacity(calls.len());
        for (index, callee) in calls.iter().enumerate() {
            let route =
                calls.get(index + 1).and_then(|caller| self.routes.get(&pair(callee, caller)?));
            let mut add = |call: &'s Call, is_tail| {
                let site = &self.sites[&call.place()];
                activations.push(Activation { call, site, is_tail, route });
            };
            add(callee, false);
            route.iter().flat_map(|it| it.jumps.iter().rev()).for_each(|jump| add(jump, true));
        }
        activations
    }
}

/// `None` unless it is certain that the one returns to the other.
fn pair(callee: &Call, caller: &Call) -> Option<(Place, Place)> {
    let is_plain = !caller.is_interrupted && !caller.is_signal && !caller.is_inferred;
    is_plain.then(|| (callee.place(), caller.place()))
}
