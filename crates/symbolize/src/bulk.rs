//! Many addresses at once: sorted by unit, so that each unit and function is read once, and in parallel.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use dwindle_dwarf::read::SectionId;
use rayon::prelude::*;

use crate::code::{describe, keep_fault};
use crate::{Code, Symbolizer};

/// A unit with more addresses than this is shared between threads.
const MAX_JOB: usize = 2048;
/// With an address for each this many bytes, hardly a shard of a section stays untouched.
const BYTES_TOUCHED_PER_ADDRESS: u64 = 256 << 10;
const MUCH_READ: [SectionId; 9] = [
    SectionId::DebugInfo,
    SectionId::DebugStr,
    SectionId::DebugLine,
    SectionId::DebugAbbrev,
    SectionId::DebugRngLists,
    SectionId::DebugRanges,
    SectionId::DebugAddr,
    SectionId::DebugStrOffsets,
    SectionId::DebugLineStr,
];

#[derive(Clone, Copy)]
struct Question {
    unit: Option<u64>,
    address: u64,
    index: usize,
}

impl Symbolizer {
    /// Calls `answer` once for each address, with its index, in any order.
    ///
    /// As many threads of the rayon pool take part as there are `workers`, each with one of them.
    pub fn for_each_code<'s, Worker: Send>(
        &'s self,
        addresses: &[u64],
        workers: &mut [Worker],
        answer: impl Fn(&mut Worker, usize, &Code<'s>) + Sync,
    ) {
        let Ok(debug) = &self.debug else { return self.answer_by_unit(addresses, workers, answer) };
        let touched = BYTES_TOUCHED_PER_ADDRESS.saturating_mul(addresses.len() as u64);
        let sections = MUCH_READ.map(|id| debug.section(id)).into_iter();
        for section in sections.filter(|section| section.size().is_ok_and(|size| size <= touched)) {
            section.expect_many();
        }
        debug.expect_many_addresses();
        // An unsharded section inflates on one thread only, so that thread must never pause.
        let is_done = AtomicBool::new(false);
        rayon::join(
            || {
                self.answer_by_unit(addresses, workers, &answer);
                is_done.store(true, Ordering::Relaxed);
            },
            || debug.section(SectionId::DebugInfo).read_ahead(|| !is_done.load(Ordering::Relaxed)),
        );
    }

    /// Gets ready for questions about these addresses: too few for [`Self::for_each_code`] to pay, or
    /// with more to be read of each. Uses the rayon pool.
    pub fn prefetch(&self, addresses: &[u64], wants_locations: bool) {
        let units = || {
            let Ok(debug) = &self.debug else { return };
            debug.expect_many_addresses();
            let mut units = BTreeMap::<_, Vec<_>>::new();
            for &address in addresses {
                if let Ok(Some(unit)) = debug.listed_unit_at(address) {
                    units.entry(unit).or_default().push(address);
                }
            }
            debug.prefetch_units(&Vec::from_iter(units.keys().copied()), wants_locations);
            let units = Vec::from_iter(units).into_par_iter().with_max_len(1);
            let entries = units.flat_map_iter(|(unit, addresses)| {
                self.reader(unit).prepare(&addresses, wants_locations)
            });
            debug.prefetch_links(entries.collect());
        };
        rayon::join(units, || self.symbols.expect_only(addresses));
    }

    fn answer_by_unit<'s, Worker: Send>(
        &'s self,
        addresses: &[u64],
        workers: &mut [Worker],
        answer: impl Fn(&mut Worker, usize, &Code<'s>) + Sync,
    ) {
        // Builds both indexes at once. A fault comes up again with each address.
        let index_units = || self.debug.as_ref().map(|debug| debug.listed_unit_at(0)).is_ok();
        rayon::join(|| self.symbols.build_index(), index_units);
        let locate = |address| self.unit_at(address, || self.symbols.before(address));
        let questions = addresses.iter().enumerate();
        let mut questions: Vec<_> =
            questions.map(|(index, &address)| Question { unit: None, address, index }).collect();
        // In order, one search leaves in the processor's cache what the next one needs.
        questions.par_sort_unstable_by_key(|question| question.address);
        questions.par_iter_mut().for_each(|it| it.unit = locate(it.address).ok().flatten());
        questions.par_sort_by_key(|question| question.unit);
        let units = questions.chunk_by(|one, other| one.unit == other.unit);
        let jobs: Vec<_> = units.flat_map(|unit| unit.chunks(MAX_JOB)).collect();
        // Jobs start in file order, the only order in which an unsharded section inflates quickly.
        let next = AtomicUsize::new(0);
        workers.par_iter_mut().with_max_len(1).for_each(|worker| {
            let mut code = Code::default();
            while let Some(&job) = jobs.get(next.fetch_add(1, Ordering::Relaxed)) {
                let mut reader = job[0].unit.map(|unit| self.reader(unit));
                reader.iter_mut().for_each(|reader| reader.expect(job.len()));
                for &Question { unit, address, index } in job {
                    code.frames.clear();
                    code.fault = None;
                    if unit.is_none() {
                        keep_fault(locate(address), &mut code.fault);
                    }
                    describe(reader.as_mut(), address, self.symbols.before(address), &mut code);
                    answer(worker, index, &code);
                }
            }
        });
    }
}
