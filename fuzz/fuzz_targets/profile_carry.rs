//! No unit or catalog makes merging or carrying panic or hang.
#![no_main]

use dwindle_flow::wire::Wire;
use dwindle_flow::{Catalog, Function, Record, Records, Subject, Unit, Usage};

/// Carries each function's counts to the next function's shape, under a name that LLVM lacks.
fn carry(catalog: Catalog, names: impl Iterator<Item = String>) {
    let entries: Vec<_> =
        names.filter_map(|name| catalog.entry(&catalog.named(&name).next()?)).collect();
    for (one, other) in entries.iter().zip(entries.iter().cycle().skip(1)) {
        let name = format!("moved;{}", one.function.name);
        for shape in [&one.function.shape, &other.function.shape] {
            let subject = Subject {
                name: &name,
                source: "moved",
                is_shared: true,
                shape,
                is_renamed: &|_| true,
            };
            catalog.plan(subject, &mut Usage::default());
        }
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Some((catalog, records)) =
        Catalog::find(bytes).zip(dwindle_profile::indexed::read(bytes))
    {
        carry(catalog, records.into_keys().map(|(name, _)| name));
    }
    if let Some(unit) = Unit::from_bytes(bytes) {
        let record = |function: &Function| {
            let counters = (0..function.nodes.len() as u32)
                .map(|index| function.hash.rotate_left(index) >> (index % 64));
            (
                (function.name.clone(), function.hash),
                Record { counters: counters.collect(), ..Record::default() },
            )
        };
        let records: Records = unit.functions.iter().map(record).collect();
        let mut profile = Vec::new();
        Catalog::append(&mut profile, None, [unit], &[], &records);
        carry(Catalog::find(&profile).unwrap(), records.into_keys().map(|(name, _)| name));
    }
});
