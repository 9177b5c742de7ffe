//! Puts findings in words. Only this reads names as text, and only for the few that are reported.

use gimli::UnitOffset;

use super::witness::Mark;
use super::{Comparison, Finding, Job, Problem};
use crate::error::{Fault, Result};
use crate::read::{Entry, Kind, Position, Program, Reference, describe_attributes};
use crate::{Difference, Site};

/// A title shows this many names at most, the innermost.
const MAX_SCOPES: usize = 8;

const MADE_UP: Problem = Problem::Stated("nothing in the original matches it");

impl<'a> Comparison<'a> {
    /// `job` has the units in which the finding shows.
    pub(super) fn explain(&self, job: Option<Job>, finding: &Finding) -> Result<Difference> {
        let entry = |program: &'a Program<'a>, position: Option<Position>| {
            position.map_or(Ok(None), |position| program.entry(position))
        };
        let (mut before, mut after) =
            (entry(self.before, finding.before)?, entry(self.after, finding.after)?);
        let mut problem = finding.problem.clone();
        if let (Problem::Body, Some(old), Some(new)) = (&problem, before, after) {
            (before, after, problem) = locate(old, new)?;
        }
        let what = match (&problem, before, after) {
            (Problem::InIndex(section, what), ..) => format!("{section} {what}"),
            (Problem::Names, ..) => "its name or scope changed".into(),
            (Problem::References, Some(before), Some(after)) => reference_change(before, after)?,
            (Problem::Stated(what), ..) => (*what).to_owned(),
            (Problem::At(what, range), ..) => {
                format!("{what} at {:#x}..{:#x}", range.begin, range.end)
            }
            (Problem::Attributes, Some(before), Some(after)) => {
                attribute_change(before, after)?.unwrap_or("it stands at another place".into())
            }
            (_, Some(before), _) => {
                after = self.namesake(before, job.and_then(|job| job.new))?;
                let change = after.map(|after| attribute_change(before, after)).transpose()?;
                match change {
                    Some(change) => {
                        change.unwrap_or("it is out of the unit's or its owner's sight".into())
                    }
                    None => "it is gone".into(),
                }
            }
            _ => "it changed".into(),
        };
        let unit = job.map(|job| own_name(self.before.root(job.old)?)).transpose()?.flatten();
        let (before, after) = (before.map(site).transpose()?, after.map(site).transpose()?);
        Ok(Difference { unit, before, after, what })
    }

    /// The likeliest changed form of a missing item: one of its name, best one that matched nothing.
    fn namesake(&self, item: Entry, unit: Option<u32>) -> Result<Option<Entry<'a>>> {
        if !item.is_item() {
            return Ok(None);
        }
        let (names, tag) = (item.names()?, item.node().tag);
        let mut matched = None;
        for unit in unit.into_iter().chain(self.after.partial_units()) {
            for other in self.after.root(unit)?.tree_items() {
                if other.node().tag != tag || names.name == 0 || other.names()? != names {
                    continue;
                }
                if !self.witnesses.item_has(other.id(), Mark::Whole) && !other.is_relay()? {
                    return Ok(Some(other));
                }
                matched = matched.or((other.key()? == item.key()?).then_some(other));
            }
        }
        Ok(matched)
    }
}

/// The first entry that differs among two items and their parts.
fn locate<'a>(
    before: Entry<'a>,
    after: Entry<'a>,
) -> Result<(Option<Entry<'a>>, Option<Entry<'a>>, Problem)> {
    let same_attributes = |old: Entry, new: Entry| {
        old.node().digest == new.node().digest
            && old.comparable_code() == new.comparable_code()
            && old.references().len() == new.references().len()
    };
    let (old_count, new_count) = (before.item().part_count, after.item().part_count);
    let mut new_parts = [after].into_iter().chain(after.parts());
    for old in [before].into_iter().chain(before.parts()) {
        let Some(new) = new_parts.next() else { return Ok((Some(old), None, Problem::Missing)) };
        if !same_attributes(old, new) {
            let is_among =
                |one: Entry, item: Entry| item.parts().any(|it| same_attributes(one, it));
            return Ok(match old.is_item() {
                false if new_count < old_count && !is_among(old, after) => {
                    (Some(old), None, Problem::Missing)
                }
                false if new_count > old_count && !is_among(new, before) => {
                    (None, Some(new), MADE_UP)
                }
                _ => (Some(old), Some(new), Problem::Attributes),
            });
        }
        if changed_reference(old, new)?.is_some() {
            return Ok((Some(old), Some(new), Problem::References));
        }
    }
    Ok(match new_parts.next() {
        Some(new) => (None, Some(new), MADE_UP),
        None if attribute_change(before, after)?.is_some() => {
            (Some(before), Some(after), Problem::Attributes)
        }
        None => (Some(before), Some(after), Problem::Names),
    })
}

fn changed_reference(before: Entry, after: Entry) -> Result<Option<(Reference, Reference)>> {
    for (&old, &new) in before.references().iter().zip(after.references()) {
        if before.edge(old)?.0 != after.edge(new)?.0 {
            return Ok(Some((old, new)));
        }
    }
    Ok(None)
}

fn reference_change(before: Entry, after: Entry) -> Result<String> {
    let Some((old, new)) = changed_reference(before, after)? else {
        return Ok("it refers to another entry".into());
    };
    let (from, to) = (site(before.follow(old)?)?, site(after.follow(new)?)?);
    Ok(format!(
        "{} led to {} at {:#x}, and leads to {} at {:#x}, which is unlike it",
        old.attribute(),
        from.title,
        from.offset,
        to.title,
        to.offset
    ))
}

fn attribute_change(before: Entry, after: Entry) -> Result<Option<String>> {
    if before.node().tag != after.node().tag {
        return Ok(Some("the tag changed".into()));
    }
    let describe = |entry: Entry| {
        let unit = entry.program.open(entry.tree.unit)?;
        describe_attributes(&unit, entry.position()).map_err(|cause| unit.error(cause))
    };
    let (old, new) = (describe(before)?, describe(after)?);
    let mut changes = Vec::new();
    for (name, digests, text) in &old {
        match new.iter().find(|other| other.0 == *name) {
            Some((_, other, _)) if other == digests => {}
            Some((_, _, other)) if other == text => {
                changes.push(format!("{name}, {text}, changed"))
            }
            Some((_, _, other)) => changes.push(format!("{name} was {text} and is {other}")),
            None => changes.push(format!("{name} was {text} and is gone")),
        }
    }
    let added = new.iter().filter(|(name, ..)| old.iter().all(|other| other.0 != *name));
    changes.extend(added.map(|(name, _, text)| format!("{name} was added as {text}")));
    changes.truncate(4);
    Ok((!changes.is_empty()).then(|| changes.join("; ")))
}

fn site(entry: Entry) -> Result<Site> {
    let header = entry.program.header(entry.tree.unit);
    let offset = header.offset().0 as u64 + u64::from(entry.node().offset);
    let mut scopes = Vec::new();
    let mut scope = entry;
    while !scope.is(Kind::Root) && scopes.len() < MAX_SCOPES {
        // A part takes only its name from its origin, and an item its scope too.
        let mut named = scope;
        for _ in 0..MAX_SCOPES {
            let Some(link) = named.link() else { break };
            named = named.follow(link)?;
        }
        scopes.push(own_name(named)?.unwrap_or("(unnamed)".into()));
        scope = if scope.is_item() { named.owner() } else { scope.owner() };
    }
    scopes.reverse();
    let tag = entry.node().tag.to_string();
    let title = format!("{} {}", tag.trim_start_matches("DW_TAG_"), scopes.join("::"));
    Ok(Site { offset, title: title.trim_end().to_owned() })
}

fn own_name(entry: Entry) -> Result<Option<String>> {
    let unit = entry.program.open(entry.tree.unit)?;
    let read = || -> Result<_, Fault> {
        let raw = unit.inner.entry(UnitOffset(entry.node().offset as usize))?;
        Ok(raw.attr_value(gimli::DW_AT_name).or(raw.attr_value(gimli::DW_AT_linkage_name)))
    };
    let name = read().map_err(|cause| unit.error(cause))?;
    Ok(name.and_then(|name| unit.text(name)))
}
