//! From a snapshot to its report: unwind, group, look up each instruction once, read the values.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::ptr;

use dwindle_dwarf::read::prefetch_locations;
use hashbrown::{HashMap, HashSet};
use rayon::prelude::*;

use crate::activation::{Activation, Catalog};
use crate::site::Site;
use crate::snapshot::ThreadState;
use crate::space::Space;
use crate::unwind::{Call, Unwinder};
use crate::values::Context;
use crate::{End, Frame, FrameKind, Options, Report, Stack, Thread, Values};

const MAX_START_UP_CALLS: usize = 6;

/// Threads with the same calls. The registers are those of the first.
struct Group<'a> {
    threads: Vec<Thread>,
    calls: Vec<Call>,
    state: &'a ThreadState,
    end: Option<End>,
}

pub fn report(space: &Space, options: &Options) -> Report {
    let mut groups = unwind_and_group(space, options.each_thread);
    prefetch(space, &groups, options.values);
    groups.iter_mut().for_each(|group| cut_start_up(space, group));
    let calls: Vec<_> = groups.iter().map(|group| group.calls.as_slice()).collect();
    let catalog = Catalog::new(space, &calls, options.values);
    let levels = catalog.sites().flat_map(|site| &site.levels);
    prefetch_locations(levels.flat_map(|level| level.scope.locations()));
    let stacks = groups.into_par_iter().map(|group| stack(space, &catalog, group, options.values));
    let snapshot = space.snapshot;
    Report {
        pid: snapshot.pid,
        name: snapshot.name.clone(),
        signal: snapshot.signal,
        stacks: stacks.collect(),
        notes: snapshot.notes.iter().cloned().chain(doubts(&catalog)).collect(),
    }
}

fn unwind_and_group<'a>(space: &'a Space, each_thread: bool) -> Vec<Group<'a>> {
    let (mut unwinder, mut groups, mut places) =
        (Unwinder::new(space), Vec::<Group>::new(), HashMap::new());
    for (index, state) in space.snapshot.threads.iter().enumerate() {
        let (calls, end) = state.registers.map(|it| unwinder.unwind(it)).unwrap_or_default();
        let has_crashed = index == 0 && space.snapshot.signal.is_some();
        let place = if each_thread || has_crashed || calls.is_empty() {
            groups.len()
        } else {
            let addresses: Vec<_> = calls.iter().map(|call| call.address).collect();
            *places.entry((addresses, end)).or_insert(groups.len())
        };
        if place == groups.len() {
            groups.push(Group { threads: Vec::new(), calls, state, end });
        }
        groups[place].threads.push(state.thread.clone());
    }
    groups
}

fn prefetch(space: &Space, groups: &[Group], values: Values) {
    let instructions = groups.iter().flat_map(|group| &group.calls).map(Call::instruction);
    let places = HashSet::<u64>::from_iter(instructions).into_iter().filter_map(|instruction| {
        let (module, address) = space.module_at(instruction)?;
        Some((module.program.as_ref()?, address))
    });
    let mut places: Vec<_> = places.collect();
    places.sort_by_key(|&(program, _)| ptr::from_ref(program));
    places.par_chunk_by(|one, next| ptr::eq(one.0, next.0)).for_each(|places| {
        let addresses: Vec<_> = places.iter().map(|&(_, address)| address).collect();
        places[0].0.symbolizer().prefetch(&addresses, values != Values::None);
    });
}

/// Leaves out the code that calls `main`. It is never shown, and it often has no debug info, which it
/// takes a look at every unit to prove.
fn cut_start_up(space: &Space, group: &mut Group) {
    let name = |call: &Call| {
        let (module, address) = space.module_at(call.instruction())?;
        Some(module.program.as_ref()?.symbolizer().symbol(address)?.name)
    };
    let mut outermost = group.calls.iter().enumerate().rev().take(MAX_START_UP_CALLS);
    let Some((main, _)) = outermost.find(|(_, call)| name(call) == Some(b"main")) else { return };
    // rustc's own `main` only starts the runtime, which calls the program's.
    let is_runtime =
        |call: &Call| name(call).is_some_and(|name| name.windows(10).any(|it| it == b"lang_start"));
    let is_rust = main.checked_sub(1).is_some_and(|callee| is_runtime(&group.calls[callee]));
    group.calls.truncate(main + usize::from(!is_rust));
    group.end = None;
}

/// What is wrong with the files that hold the frames.
fn doubts(catalog: &Catalog) -> BTreeSet<String> {
    let doubt = |site: &Site| {
        let (module, _) = site.module?;
        let doubt = module.doubt.as_ref().or(site.fault.as_ref())?;
        Some(format!("{}: {doubt}", module.image.path.display()))
    };
    catalog.sites().filter_map(doubt).collect()
}

fn stack(space: &Space, catalog: &Catalog, group: Group, values: Values) -> Stack {
    let (mut frames, mut marked_main, mut named_main) = (Vec::new(), None, None);
    let (activations, budget) = (catalog.activations(&group.calls), Cell::default());
    for (depth, Activation { call, site, is_tail, .. }) in activations.iter().enumerate() {
        let offset = call.address.wrapping_sub(site.bias);
        let image = site.module.map(|(module, _)| (module.image.clone(), offset));
        let mut frame = |kind, source, (arguments, locals)| {
            let (address, is_inferred, image) = (call.address, call.is_inferred, image.clone());
            frames.push(Frame { address, kind, is_inferred, source, image, arguments, locals });
            frames.len()
        };
        if call.is_signal {
            frame(FrameKind::Signal, Default::default(), Default::default());
            continue;
        }
        let context = Context::new(space, &activations[depth..], group.state, depth == 0, &budget);
        for (index, level) in site.levels.iter().enumerate() {
            let kind = match is_tail {
                _ if index + 1 < site.levels.len() => FrameKind::Inlined,
                true => FrameKind::Tail,
                false => FrameKind::Call,
            };
            let count = frame(kind, level.source.clone(), level.scope.read(&context, values));
            if level.is_marked_main {
                marked_main = Some(count);
            } else if level.source.function.as_deref() == Some("main") {
                named_main = Some(count);
            }
        }
    }
    // What calls `main` is the same in every program.
    let main = marked_main.or(named_main);
    frames.truncate(main.unwrap_or(usize::MAX));
    Stack { threads: group.threads, frames, end: group.end.filter(|_| main.is_none()) }
}
