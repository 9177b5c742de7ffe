//! What a build with the plugin loses, from its own account.

use std::collections::{BTreeSet, HashMap, HashSet};

use dwindle_flow::{Catalog, Kind, Usage};

use super::{Cause, Report};
use crate::Profile;

/// What the build's functions did with one record.
#[derive(Clone, Copy, Default)]
struct Fate {
    share: u32,
    is_exact: bool,
    is_refused_by_copy: bool,
    has_other_settings: bool,
}

pub fn with_plugin(profile: &Profile, modules: &[Usage]) -> Report {
    let catalog = profile.catalog();
    let mut report = Report::new(&profile.records);
    let mut fates = HashMap::<_, Fate>::new();
    let mut has_run = HashSet::new();
    for module in modules {
        let has_other_settings = compare_settings(&catalog, module, &mut report);
        for asked in &module.uses {
            let fate = fates.entry((asked.name.as_str(), asked.hash)).or_default();
            fate.share = fate.share.max(asked.share.unwrap_or(0));
            fate.is_exact |= asked.is_exact;
            fate.is_refused_by_copy |= asked.is_other_copy && asked.share.is_none();
            fate.has_other_settings |= has_other_settings;
            has_run.insert(&asked.name);
        }
    }
    let never_run = modules.iter().flat_map(|module| &module.never_run);
    report.never_run = never_run.filter(|name| !has_run.contains(name)).cloned().collect();
    let sites: HashSet<u32> =
        modules.iter().flat_map(|module| module.sites.iter().copied()).collect();
    let has_other_settings = !report.training_flags.is_empty() || !report.new_flags.is_empty();
    for ((name, hash), record) in &profile.records {
        let fate = fates
            .get(&(name.as_str(), *hash))
            .copied()
            .unwrap_or(Fate { has_other_settings, ..Fate::default() });
        let counts = record.total();
        let (share, cause) = match fate {
            Fate { is_refused_by_copy: true, .. } => (0, Cause::DifferingCopies),
            Fate { is_exact: true, .. } => continue,
            _ => {
                let cause = if fate.has_other_settings {
                    Cause::ChangedSettings
                } else {
                    Cause::ChangedSource
                };
                (fate.share.max(share_by_sites(&catalog, name, *hash, &sites).unwrap_or(0)), cause)
            }
        };
        let carried = (u128::from(counts) * u128::from(share.min(1000)) / 1000) as u64;
        report.carried = report.carried.saturating_add(carried);
        report.lose(name, counts, counts - carried, cause);
    }
    report.sorted()
}

/// A function may now be inlined everywhere. These are the thousandths of it that arrived there.
fn share_by_sites(catalog: &Catalog, name: &str, hash: u64, counted: &HashSet<u32>) -> Option<u32> {
    let entry = catalog.entry(&catalog.named(name).find(|header| header.hash == hash)?)?;
    let (_, readings) = entry.function.read(&entry.record)?;
    let (mut found, mut all) = (0, 0);
    for (site, reading) in
        entry.function.shape.sites.iter().zip(readings).filter(|(site, _)| site.kind != Kind::Call)
    {
        all += u128::from(reading.count);
        found += u128::from(reading.count)
            * u128::from(site.tag.is_some_and(|it| counted.contains(&it.exact)));
    }
    (found * 1000).checked_div(all).map(|share| share as u32)
}

/// Notes the flags that differ from the nearest that this source was trained with, if any do.
fn compare_settings(catalog: &Catalog, module: &Usage, report: &mut Report) -> bool {
    let flags = |text: &str| -> BTreeSet<String> { text.lines().map(String::from).collect() };
    let now = flags(&module.settings);
    let trained = catalog.settings(&module.source).map(|text| flags(&text));
    let Some(trained) = trained.min_by_key(|it| it.symmetric_difference(&now).count()) else {
        return false;
    };
    report.training_flags.extend(trained.difference(&now).cloned());
    report.new_flags.extend(now.difference(&trained).cloned());
    trained != now
}
