//! What an item is called, and the digests that find its counterpart. None of them changes when
//! entries move, classes merge or definitions replace declarations.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::{Entry, Flags, Kind};
use crate::digest::mix;
use crate::error::Result;

/// Scopes and links that are longer than this are taken for a cycle.
const MAX_CHAIN: usize = 1 << 16;
/// Real chains of declarations and origins have a few links, and each entry on one follows it.
const MAX_LINKS: usize = 64;
/// How many pointers and qualifiers a label looks through.
const LABEL_DEPTH: usize = 8;

/// Where a label ends.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reach {
    FirstName,
    PastTypedefs,
}

/// Digests of an item's names, inherited ones included. A missing name is 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Names {
    /// The name with its scopes. Tags, namespaces and ordinary names are kept apart.
    pub path: u64,
    pub name: u64,
    pub linkage_name: u64,
}

impl Names {
    /// The name that the linker knows.
    pub fn symbol(self) -> u64 {
        if self.linkage_name == 0 { self.name } else { self.linkage_name }
    }
}

impl<'a> Entry<'a> {
    /// A part answers with the names of its owner.
    #[inline]
    pub fn names(self) -> Result<Names> {
        match self.known_names() {
            Some(names) => Ok(names),
            None => self.resolve_names(),
        }
    }

    #[inline]
    fn known_names(self) -> Option<Names> {
        let item = self.facts();
        let path = item.path.load(Acquire);
        let (name, linkage_name) = (item.name.load(Relaxed), item.linkage_name.load(Relaxed));
        (path != 0).then_some(Names { path, name, linkage_name })
    }

    fn resolve_names(self) -> Result<Names> {
        let mut waiting = Vec::new();
        let mut entry = self;
        loop {
            entry = entry.with_item(entry.id().index());
            let link = entry.link().filter(|_| !entry.is(Kind::Root));
            let source = link.map_or(Ok(entry.owner()), |link| entry.follow(link))?;
            let inherited = match entry.id().index() {
                0 => Some(Names { path: 0, name: 0, linkage_name: 0 }),
                _ => source.known_names(),
            };
            if let Some(inherited) = inherited {
                let names = entry.store_names(source, inherited, link.is_some());
                let Some(next) = waiting.pop() else { return Ok(names) };
                entry = next;
            } else if waiting.len() < MAX_CHAIN {
                waiting.push(entry);
                entry = source;
            } else {
                return Err(self.error("an entry is its own scope, declaration or origin"));
            }
        }
    }

    /// Threads that race here store the same values.
    fn store_names(self, source: Self, from: Names, is_linked: bool) -> Names {
        let (item, kind) = (self.facts(), self.item().kind);
        let (name, linkage_name) = (item.name.load(Relaxed), item.linkage_name.load(Relaxed));
        let mut names = Names { path: 1, name, linkage_name };
        if is_linked {
            names.path = from.path;
            if name == 0 {
                names.name = from.name;
            } else if name != from.name {
                names.path = mix(from.path, name);
            }
            if kind == Kind::Function && self.has(Flags::EXTERNAL) && !source.has(Flags::EXTERNAL) {
                names.path = mix(names.path, gimli::DW_AT_external.0.into());
            }
            if linkage_name == 0 {
                names.linkage_name = from.linkage_name;
            }
        } else if kind != Kind::Root {
            let overload = if source.is(Kind::Function) { from.linkage_name } else { 0 };
            let (space, name) = match kind {
                Kind::Aggregate if name == 0 => (1, mix(self.node().digest, item.layout)),
                Kind::Aggregate => (1, name),
                Kind::Namespace => (2 + u64::from(self.has(Flags::RESCOPES)), name),
                _ => (0, name),
            };
            names.path = mix(from.path ^ overload, name.wrapping_add(space));
        }
        names.path = names.path.max(1);
        item.name.store(names.name, Relaxed);
        item.linkage_name.store(names.linkage_name, Relaxed);
        item.path.store(names.path, Release);
        names
    }

    /// An enum's enumerators, each with the path that it has in the scope around the enum.
    pub fn enumerator_paths(self) -> Result<impl Iterator<Item = (Self, u64)>> {
        let scope = self.owner().names()?.path;
        let all = &self.tree.enumerators;
        let own = all[all.partition_point(|&(node, _)| node < self.node_index())..].iter();
        let own = own.take_while(move |&&(node, _)| node < self.node().end);
        Ok(own.map(move |&(node, name)| (self.with_node(node), mix(scope, name))))
    }

    /// What an item and its counterpart have in common, and few other items have.
    pub fn key(self) -> Result<u64> {
        Ok(match self.item().kind {
            Kind::Aggregate => self.names()?.path,
            Kind::Root | Kind::Namespace => mix(self.names()?.path, self.node().digest),
            Kind::Function if self.has(Flags::DEAD) => self.key_with_code(1)?,
            Kind::Function => self.key_with_code(self.node().code)?,
            // GCC gives all instances of an alias or variable template one name and place.
            _ => self.mix_surface(self.key_with_code(self.node().code)?, Reach::PastTypedefs)?,
        })
    }

    /// The key of this function once its code is gone.
    pub fn ghost_key(self) -> Result<u64> {
        self.key_with_code(0)
    }

    fn key_with_code(self, code: u64) -> Result<u64> {
        let names = self.names()?;
        Ok(mix(names.path ^ code, self.node().digest ^ names.linkage_name))
    }

    /// What a type or variable is, as far as names show it, wherever it was declared.
    pub fn meaning(self) -> Result<u64> {
        let item = self.facts();
        let mut meaning = item.meaning.load(Relaxed);
        if meaning == 0 {
            meaning = if self.is(Kind::Variable) && self.has(Flags::EXTERNAL) {
                self.mix_labels(0, Reach::FirstName)?
            } else {
                self.mix_surface(item.shape, Reach::FirstName)?
            };
            item.meaning.store(meaning, Relaxed);
        }
        Ok(meaning)
    }

    /// Mixes in the labels of all that an item and its parts refer to.
    fn mix_surface(self, digest: u64, reach: Reach) -> Result<u64> {
        self.parts().try_fold(self.mix_labels(digest, reach)?, |digest, part| {
            part.mix_labels(digest, reach)
        })
    }

    fn mix_labels(self, digest: u64, reach: Reach) -> Result<u64> {
        let mut references = self.references().iter();
        references.try_fold(digest, |digest, &it| Ok(mix(digest, self.follow(it)?.label(reach)?)))
    }

    /// A name for any entry: `const node *` for a pointer, and the symbol for a function.
    fn label(self, reach: Reach) -> Result<u64> {
        let (mut entry, mut digest) = (self, 0);
        for _ in 0..LABEL_DEPTH {
            match entry.kind() {
                Some(Kind::Nameless) => digest = mix(digest, entry.node().digest),
                Some(Kind::Function) => return Ok(mix(digest, entry.names()?.symbol())),
                Some(Kind::Other) if reach == Reach::PastTypedefs => {
                    digest = mix(digest, entry.names()?.path)
                }
                Some(_) => return Ok(mix(digest, entry.names()?.path)),
                None => break,
            }
            let Some(next) = entry.follow_attribute(gimli::DW_AT_type)? else { break };
            entry = next;
        }
        Ok(digest)
    }

    /// The end of the chain of declarations or origins along which `next` leads.
    #[inline]
    pub fn end_of_chain(self, next: impl Fn(Self) -> Result<Option<Self>>) -> Result<Self> {
        let mut entry = self;
        for _ in 0..=MAX_LINKS {
            let Some(further) = next(entry)? else { return Ok(entry) };
            entry = further;
        }
        Err(self.error("a chain of declarations or origins has over 64 links"))
    }

    /// Whether this entry says nothing but where its declaration is.
    #[inline]
    pub fn is_relay(self) -> Result<bool> {
        if !self.has(Flags::BARE) || !self.has(Flags::INHERITS) {
            return Ok(false);
        }
        let &[reference] = self.references() else { return Ok(false) };
        Ok(reference.attribute() == gimli::DW_AT_specification
            && !self.has_children()
            && matches!(self.kind(), Some(Kind::Function | Kind::Variable))
            && self.names()? == self.follow(reference)?.names()?)
    }
}
