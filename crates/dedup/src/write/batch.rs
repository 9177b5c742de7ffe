//! Writes neighbouring units together, with one abbreviation table.

use gimli::constants::{DW_FORM_ref_udata, DW_FORM_ref2};

use super::abbrev::Abbreviations;
use super::draft::{Layout, Settled};
use super::link::FinishedUnit;
use super::unit::{DraftedUnit, draft_unit};
use super::{Buffer, EntryKey, Linker, Shared};
use crate::error::Result;
use crate::graph::Flags;
use crate::read::PageReleaser;

/// Units share an abbreviation table until they hold this many input bytes, or are this many.
/// Some readers decode the table again for each unit, so it must stay small beside them.
const BATCH_WEIGHT: u64 = 512 << 10;
const BATCH_UNITS: usize = 32;
/// Any number of units may share a table up to this weight, since it cannot be large.
const SLIGHT_WEIGHT: u64 = 32 << 10;

/// Up to this weight, a file's units take so little time that they are written in two ways.
const SMALL_FILE_WEIGHT: u64 = 256 << 10;

struct Batch {
    abbreviations: Buffer,
    units: Vec<FinishedUnit>,
}

impl Batch {
    fn size(&self) -> usize {
        self.abbreviations.len() + self.units.iter().map(|it| it.body.buffer.len()).sum::<usize>()
    }
}

pub fn write_units(shared: &Shared, mut units: &[u32], linker: &mut Linker) -> Result<()> {
    let weight = |unit: u32| shared.plan.units[unit as usize].weight;
    let total = units.iter().copied().map(weight).sum();
    let mut pages = PageReleaser::new(shared.input, total);
    let batches = std::iter::from_fn(|| {
        let weights = units.iter().copied().map(weight);
        let totals = weights.scan(0, |total, weight| {
            *total += weight;
            Some(*total)
        });
        let fits = |&(count, total): &(usize, u64)| {
            total <= if count < BATCH_UNITS { BATCH_WEIGHT } else { SLIGHT_WEIGHT }
        };
        units.split_off(..totals.enumerate().take_while(fits).count().max(1))
    });
    crate::ordered::stream(
        batches,
        |homes| in_best_style(shared, homes, total <= SMALL_FILE_WEIGHT),
        |batch| {
            pages.advance(batch.units.iter().map(|unit| weight(unit.home)).sum());
            linker.append(&batch.abbreviations.bytes, batch.units)
        },
    )
}

/// The constants that a compiler put in abbreviations save bytes in their unit, but can swell a
/// table that several units share.
fn in_best_style(shared: &Shared, homes: &[u32], tries_both: bool) -> Result<Batch> {
    let batch = write_batch(shared, homes, homes.len() == 1)?;
    let source = |home: u32| &shared.input.units[shared.plan.units[home as usize].source];
    if homes.len() == 1
        || !tries_both
        || !homes.iter().any(|&it| source(it).has_implicit_constants())
    {
        return Ok(batch);
    }
    Ok(std::cmp::min_by_key(batch, write_batch(shared, homes, true)?, Batch::size))
}

/// In a unit of 16 to 64 KiB, most references can take three bytes where two would do.
fn wants_short_references(layouts: &[Layout]) -> bool {
    let total = |size: fn(&Layout) -> usize| layouts.iter().map(size).sum::<usize>();
    layouts.iter().all(|layout| layout.short_size <= u16::MAX.into())
        && total(|layout| layout.short_size) < total(|layout| layout.size)
}

fn write_batch(shared: &Shared, homes: &[u32], keeps_implicit_constants: bool) -> Result<Batch> {
    let mut abbreviations = Abbreviations::default();
    let draft =
        |&home: &u32| draft_unit(shared, home, keeps_implicit_constants, &mut abbreviations);
    let drafted = homes.iter().map(draft).collect::<Result<Vec<_>>>()?;
    let codes = abbreviations.codes();
    let lay_out = |is_short| -> Result<Vec<_>> {
        drafted.iter().map(|unit| unit.draft.lay_out(&codes, is_short)).collect()
    };
    let (layouts, reference_form) = match lay_out(false)? {
        layouts if wants_short_references(&layouts) => (lay_out(true)?, DW_FORM_ref2),
        layouts => (layouts, DW_FORM_ref_udata),
    };
    let mut table = Buffer::new(shared.input.big_endian);
    abbreviations.write(&mut table, &codes, reference_form);
    let mut batch = Batch { abbreviations: table, units: Vec::new() };
    for ((unit, layout), &home) in drafted.into_iter().zip(layouts).zip(homes) {
        let DraftedUnit { draft, mut locations, ranges, files, code, root, described, namespaces } =
            unit;
        let Settled { body, offsets, labels } = draft.finish(&codes, layout)?;
        locations.settle(&offsets)?;
        let is_exported = |key: EntryKey| {
            files.is_some() || shared.graph[key.node()].is(Flags::FOREIGN_TARGET | Flags::INDEXED)
        };
        let exported = labels.into_iter().filter(|&(key, _)| is_exported(key));
        let exports = exported.map(|(key, label)| (key, offsets[label as usize])).collect();
        batch.units.push(FinishedUnit {
            home,
            body,
            locations,
            ranges,
            files,
            code,
            root: offsets[root as usize],
            described: offsets[described as usize],
            namespaces: namespaces.into_iter().map(|(id, at)| (id, offsets[at as usize])).collect(),
            exports,
        });
    }
    Ok(batch)
}
