//! Decides claims that depend on each other, in cycles too.
//!
//! "This entry is the counterpart of that one" is true when their own attributes agree and the
//! same is true of what they refer to. Types refer to themselves, so no order of checking starts
//! from the bottom. Instead every claim is assumed true when it is first made, and is examined
//! once. When one turns out false, so does each claim that needs it, unless that claim has another
//! candidate left. Once no claim awaits examination, those still standing support each other, and
//! are true. The work is linear in the number of claims and needs, and nothing recurses.

use foldhash::HashMap;

use super::Finding;
use crate::read::{Entry, Position};

pub type ClaimId = u32;

const NONE: u32 = u32::MAX;
/// Marks a need's holder as a choice.
const CHOICE: u32 = 1 << 31;

/// How much of the original entry the rewritten one is claimed to hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    Whole,
    /// The entry itself, without its code and its children: a ghost, a shell, or a part of a ghost.
    Head,
    /// Only the symbol of a function that was dropped.
    Stub,
}

#[derive(Clone, Copy)]
pub struct Claim<'a> {
    pub before: Entry<'a>,
    pub after: Entry<'a>,
    pub extent: Extent,
    /// The finding that refutes it, or that refutes something it needs.
    refutation: u32,
    last_need: u32,
}

/// Says that a claim is needed by a holder: another claim, or a choice.
struct Need {
    holder: u32,
    previous: u32,
}

/// A claim's need for any one of several others.
struct Choice {
    holder: ClaimId,
    standing: u32,
}

pub struct Graph<'a> {
    claims: Vec<Claim<'a>>,
    /// The unit under check, and for each of its items the first claim about the whole of it.
    unit: u32,
    first_ids: Vec<(Position, ClaimId)>,
    /// All other claims, by their two positions and extent.
    ids: HashMap<(u64, u64), ClaimId>,
    needs: Vec<Need>,
    choices: Vec<Choice>,
    findings: Vec<Finding>,
    examined: usize,
}

impl<'a> Graph<'a> {
    pub fn new(root: Entry) -> Self {
        let items = root.tree.items.len();
        Self {
            claims: Vec::with_capacity(items + items / 4),
            unit: root.tree.unit,
            first_ids: vec![(0, NONE); items],
            ids: HashMap::default(),
            needs: Vec::with_capacity(5 * items),
            choices: Vec::new(),
            findings: Vec::new(),
            examined: 0,
        }
    }

    #[inline]
    fn first_slot(&self, before: Entry) -> Option<usize> {
        (before.tree.unit == self.unit && before.is_item()).then(|| before.node().slot as usize)
    }

    /// Looks only where that is cheap, so it may miss.
    #[inline]
    pub fn whole_claim(&self, before: Entry, after: Position) -> Option<ClaimId> {
        let (position, id) = self.first_ids[self.first_slot(before)?];
        (position == after && id != NONE).then_some(id)
    }

    #[inline]
    pub fn claim(&mut self, before: Entry<'a>, after: Entry<'a>, extent: Extent) -> ClaimId {
        let (position, next) = (after.position(), self.claims.len() as u32);
        let first = self.first_slot(before).filter(|_| extent == Extent::Whole);
        let id = match first.map(|slot| &mut self.first_ids[slot]) {
            Some(&mut (other, id)) if other == position && id != NONE => id,
            Some(first @ (_, NONE)) => {
                *first = (position, next);
                next
            }
            _ => {
                *self.ids.entry((before.position(), position << 2 | extent as u64)).or_insert(next)
            }
        };
        if id == next {
            self.claims.push(Claim { before, after, extent, refutation: NONE, last_need: NONE });
        }
        id
    }

    /// Whether the first claim about the whole of an item stands. Looks as `whole_claim` does.
    pub fn is_matched(&self, before: Entry) -> bool {
        let first = self.first_slot(before).map(|slot| self.first_ids[slot].1);
        first.is_some_and(|id| id != NONE && self.refutation(id).is_none())
    }

    pub fn get(&self, id: ClaimId) -> Claim<'a> {
        self.claims[id as usize]
    }

    /// The number of claims and needs: a measure of the work done.
    pub fn size(&self) -> usize {
        self.claims.len() + self.needs.len()
    }

    pub fn next_to_examine(&mut self) -> Option<ClaimId> {
        let next = self.examined;
        self.examined = self.claims.len().min(next + 1);
        (next < self.claims.len()).then_some(next as u32)
    }

    pub fn need(&mut self, holder: ClaimId, needed: ClaimId) {
        match self.claims[needed as usize].refutation {
            NONE => self.add_need(holder, needed),
            refutation => self.spread(holder, refutation),
        }
    }

    /// There must be at least one candidate.
    pub fn need_any(&mut self, holder: ClaimId, candidates: &[ClaimId]) {
        if let [only] = candidates {
            return self.need(holder, *only);
        }
        let choice = self.choices.len() as u32;
        let mut standing = 0;
        for &candidate in candidates {
            if self.refutation(candidate).is_none() {
                self.add_need(choice | CHOICE, candidate);
                standing += 1;
            }
        }
        self.choices.push(Choice { holder, standing });
        if standing == 0 {
            self.need(holder, candidates[0]);
        }
    }

    fn add_need(&mut self, holder: u32, needed: ClaimId) {
        let last = &mut self.claims[needed as usize].last_need;
        let previous = std::mem::replace(last, self.needs.len() as u32);
        self.needs.push(Need { holder, previous });
    }

    pub fn refute(&mut self, id: ClaimId, finding: Finding) {
        self.findings.push(finding);
        self.spread(id, self.findings.len() as u32 - 1);
    }

    fn spread(&mut self, id: ClaimId, refutation: u32) {
        let mut falling = vec![id];
        while let Some(id) = falling.pop() {
            let claim = &mut self.claims[id as usize];
            if claim.refutation != NONE {
                continue;
            }
            claim.refutation = refutation;
            let mut next = claim.last_need;
            while let Some(&Need { holder, previous }) = self.needs.get(next as usize) {
                if holder & CHOICE == 0 {
                    falling.push(holder);
                } else {
                    let choice = &mut self.choices[(holder & !CHOICE) as usize];
                    choice.standing -= 1;
                    falling.extend((choice.standing == 0).then_some(choice.holder));
                }
                next = previous;
            }
        }
    }

    /// Final once nothing awaits examination.
    pub fn refutation(&self, id: ClaimId) -> Option<&Finding> {
        self.findings.get(self.claims[id as usize].refutation as usize)
    }

    pub fn standing(&self) -> impl Iterator<Item = (ClaimId, &Claim<'a>)> {
        (0..).zip(&self.claims).filter(|(_, claim)| claim.refutation == NONE)
    }

    /// The standing claims that need this one and have no other candidate.
    pub fn holders(&self, id: ClaimId) -> impl Iterator<Item = ClaimId> {
        let last = self.needs.get(self.claims[id as usize].last_need as usize);
        let needs = std::iter::successors(last, |need| self.needs.get(need.previous as usize));
        let holders = needs.map(|need| need.holder).filter(|holder| holder & CHOICE == 0);
        holders.filter(|&holder| self.refutation(holder).is_none())
    }
}
