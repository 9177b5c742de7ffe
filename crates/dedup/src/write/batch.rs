//! Writes neighbouring units together, with one abbreviation table.

use super::abbrev::Abbreviations;
use super::draft::Settled;
use super::link::FinishedUnit;
use super::unit::{DraftedUnit, Style, draft_unit};
use super::{Buffer, EntryKey, Linker, Shared};
use crate::error::Result;
use crate::graph::Flags;

/// Units share an abbreviation table until they hold this many input bytes, or are this many.
/// Some readers decode the table again for each unit, so it must stay small beside them.
const BATCH_WEIGHT: u64 = 512 << 10;
const BATCH_UNITS: usize = 32;

struct Batch {
    abbreviations: Buffer,
    units: Vec<FinishedUnit>,
    /// How many bytes short references would save.
    excess: i64,
}

pub fn write_units(shared: &Shared, mut units: &[u32], linker: &mut Linker) -> Result<()> {
    let batches = std::iter::from_fn(|| {
        let weights = units.iter().map(|&unit| shared.plan.units[unit as usize].weight);
        let totals = weights.take(BATCH_UNITS).scan(0, |total, weight| {
            *total += weight;
            Some(*total)
        });
        units.split_off(..totals.take_while(|&total| total <= BATCH_WEIGHT).count().max(1))
    });
    crate::ordered::stream(
        batches,
        |homes| in_best_style(shared, homes),
        |batch| linker.append(&batch.abbreviations.bytes, batch.units),
    )
}

/// In a unit of 16 to 64 KiB, most references can take three bytes where two would do.
fn in_best_style(shared: &Shared, homes: &[u32]) -> Result<Batch> {
    let style = Style { is_alone: homes.len() == 1, has_short_references: false };
    let batch = write_batch(shared, homes, style)?;
    let is_short = |unit: &FinishedUnit| unit.body.buffer.len() <= u16::MAX.into();
    if batch.excess <= 0 || !batch.units.iter().all(is_short) {
        return Ok(batch);
    }
    Ok(write_batch(shared, homes, Style { has_short_references: true, ..style }).unwrap_or(batch))
}

fn write_batch(shared: &Shared, homes: &[u32], style: Style) -> Result<Batch> {
    let mut abbreviations = Abbreviations::default();
    let drafted: Result<Vec<_>> =
        homes.iter().map(|&home| draft_unit(shared, home, style, &mut abbreviations)).collect();
    let mut table = Buffer::new(shared.input.big_endian);
    let codes = abbreviations.write(&mut table);
    let mut batch = Batch { abbreviations: table, units: Vec::new(), excess: 0 };
    for (unit, &home) in drafted?.into_iter().zip(homes) {
        let DraftedUnit { draft, mut locations, ranges, files, code, root, described, namespaces } =
            unit;
        let Settled { body, offsets, labels, excess } = draft.finish(&codes)?;
        locations.settle(&offsets)?;
        let is_exported = |key: EntryKey| {
            files.is_some() || shared.graph[key.node()].is(Flags::FOREIGN_TARGET | Flags::INDEXED)
        };
        let exported = labels.into_iter().filter(|&(key, _)| is_exported(key));
        let exports = exported.map(|(key, label)| (key, offsets[label as usize])).collect();
        batch.excess += excess;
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
