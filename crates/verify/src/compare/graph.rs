//! Decides claims that depend on each other, in cycles too.
//!
//! "This entry is the counterpart of that one" is true when their own attributes agree and the
//! same is true of what they refer to. Types refer to themselves, so no order of checking starts
//! from the bottom. Instead every claim is assumed true when it is first made, and is examined
//! once. A claim and all the new ones that it leads to form a round. Each false claim brings down
//! those that need it, unless they have another candidate left. Those still standing at the end
//! support each other, and are true. The work is linear in claims and needs, and nothing recurses.

use foldhash::HashMap;

use super::Finding;
use super::proofs::Proofs;
use crate::read::{Entry, Id};

pub type ClaimId = u32;

const NONE: u32 = u32::MAX;
/// Stands for every claim that the check of another unit has proved.
const PROVED: ClaimId = 0;
/// Marks a need's holder as a choice.
const CHOICE: u32 = 1 << 31;

/// How much of the original entry the rewritten one is claimed to hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Extent {
    Whole,
    /// The item itself, without its code and its children: a ghost or a shell.
    Head,
    /// The same for a part of a ghost. Such a claim names nodes, and all others name items.
    Part,
    /// Only the symbol of a function that was dropped.
    Stub,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Claim {
    pub before: Id,
    pub after: Id,
    pub extent: Extent,
}

/// A claim's need for any one of several others.
struct Choice {
    holder: ClaimId,
    standing: u32,
}

pub struct Graph<'a> {
    /// The unit under check, and for each of its items one claim about the whole of it.
    unit: u32,
    first_ids: Vec<(Id, ClaimId)>,
    /// All other claims.
    ids: HashMap<Claim, ClaimId>,
    proofs: Option<&'a Proofs>,
    /// For each claim, the finding that refutes it or something that it needs.
    refutations: Vec<u32>,
    findings: Vec<Finding>,
    round: Round,
}

#[derive(Default)]
struct Round {
    first: ClaimId,
    claims: Vec<Claim>,
    examined: usize,
    /// For each claim, the last need for it.
    last_needs: Vec<u32>,
    /// Each has the need before it for the same claim, and the claim or choice that needs it.
    needs: Vec<(u32, u32)>,
    choices: Vec<Choice>,
    falling: Vec<ClaimId>,
}

impl Round {
    #[inline]
    fn add_need(&mut self, holder: u32, needed: ClaimId) {
        let last = &mut self.last_needs[(needed - self.first) as usize];
        self.needs.push((std::mem::replace(last, self.needs.len() as u32), holder));
    }
}

impl<'a> Graph<'a> {
    pub fn new(root: Entry, proofs: Option<&'a Proofs>) -> Self {
        Self {
            unit: root.tree.unit,
            first_ids: vec![(Id::default(), NONE); root.tree.items.len()],
            ids: HashMap::default(),
            proofs,
            refutations: vec![NONE],
            findings: Vec::new(),
            round: Round { first: PROVED + 1, ..Round::default() },
        }
    }

    #[inline(always)]
    pub fn claim(&mut self, before: Id, after: Id, extent: Extent) -> ClaimId {
        if before.unit() == self.unit && extent == Extent::Whole {
            let (other, id) = self.first_ids[before.index() as usize];
            if other == after && id != NONE {
                return id;
            }
        }
        self.find_or_add(Claim { before, after, extent })
    }

    fn find_or_add(&mut self, claim: Claim) -> ClaimId {
        let next = self.refutations.len() as u32;
        let is_own = claim.before.unit() == self.unit;
        let first = (is_own && claim.extent == Extent::Whole)
            .then(|| &mut self.first_ids[claim.before.index() as usize]);
        let id = match first {
            Some(first @ (_, NONE)) => {
                *first = (claim.after, next);
                next
            }
            _ => *self.ids.entry(claim).or_insert_with(|| {
                let is_proved = !is_own && self.proofs.is_some_and(|proofs| proofs.has(claim));
                if is_proved { PROVED } else { next }
            }),
        };
        if id == next {
            self.refutations.push(NONE);
            self.round.claims.push(claim);
            self.round.last_needs.push(NONE);
        }
        id
    }

    /// A counterpart of an item of the unit under check. Between rounds it may miss, but not err.
    #[inline]
    pub fn counterpart(&self, before: Id) -> Option<Id> {
        let first =
            self.first_ids.get(before.index() as usize).filter(|_| before.unit() == self.unit);
        first.filter(|(_, id)| *id != NONE && self.stands(*id)).map(|(after, _)| *after)
    }

    #[inline]
    pub fn next_to_examine(&mut self) -> Option<(ClaimId, Claim)> {
        let round = &mut self.round;
        let claim = *round.claims.get(round.examined)?;
        round.examined += 1;
        Some((round.first + round.examined as u32 - 1, claim))
    }

    #[inline]
    pub fn need(&mut self, holder: ClaimId, needed: ClaimId) {
        if !self.stands(needed) {
            self.bring_down(holder, self.refutations[needed as usize]);
        } else if needed >= self.round.first {
            self.round.add_need(holder, needed);
        }
    }

    /// There must be at least one candidate.
    #[inline]
    pub fn need_any(&mut self, holder: ClaimId, candidates: &[ClaimId]) {
        if let [only] = *candidates {
            return self.need(holder, only);
        }
        let Self { refutations, round, .. } = self;
        let standing = || candidates.iter().copied().filter(|&id| refutations[id as usize] == NONE);
        if standing().all(|id| id >= round.first) {
            let choice = round.choices.len() as u32 | CHOICE;
            standing().for_each(|id| round.add_need(choice, id));
            match standing().count() as u32 {
                0 => self.need(holder, candidates[0]),
                standing => round.choices.push(Choice { holder, standing }),
            }
        }
    }

    pub fn refute(&mut self, id: ClaimId, finding: Finding) {
        self.findings.push(finding);
        self.bring_down(id, self.findings.len() as u32 - 1);
    }

    #[cold]
    fn bring_down(&mut self, id: ClaimId, refutation: u32) {
        let Round { first, last_needs, needs, choices, falling, .. } = &mut self.round;
        falling.push(id);
        while let Some(id) = falling.pop() {
            if self.refutations[id as usize] != NONE {
                continue;
            }
            self.refutations[id as usize] = refutation;
            let mut next = last_needs[(id - *first) as usize];
            while let Some(&(previous, holder)) = needs.get(next as usize) {
                next = previous;
                if holder & CHOICE == 0 {
                    falling.push(holder);
                } else {
                    let choice = &mut choices[(holder & !CHOICE) as usize];
                    choice.standing -= 1;
                    falling.extend((choice.standing == 0).then_some(choice.holder));
                }
            }
        }
    }

    /// Ends the round, once nothing awaits examination, and lists the claims that it proved.
    pub fn settle(&mut self, proved: &mut Vec<Claim>) {
        proved.clear();
        std::mem::swap(proved, &mut self.round.claims);
        let mut ids = self.round.first..;
        proved.retain(|_| ids.next().is_some_and(|id| self.stands(id)));
        self.round.first = self.refutations.len() as u32;
        self.round.examined = 0;
        self.round.last_needs.clear();
        self.round.needs.clear();
        self.round.choices.clear();
    }

    #[inline]
    pub fn stands(&self, id: ClaimId) -> bool {
        self.refutations[id as usize] == NONE
    }

    /// Final once its round is settled.
    pub fn refutation(&self, id: ClaimId) -> Option<&Finding> {
        self.findings.get(self.refutations[id as usize] as usize)
    }
}
