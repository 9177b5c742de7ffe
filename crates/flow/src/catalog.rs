//! Shapes joined with their counts, in a form that a compiler can search without reading it all.
//!
//! A catalog follows an indexed profile in the same file, where LLVM's tools do not look:
//! items, a sorted table of keys and the offsets of items, and a footer.

use std::collections::{BTreeMap, BTreeSet};

use crate::align::{Junction, Map};
use crate::carry::Moved;
use crate::wire::{Wire, fields, hash, hash_all, mix};
use crate::{Copies, Function, Kind, Marker, Reading, Record, Shape, Tag, Unit, names};

const MAGIC: u64 = u64::from_le_bytes(*b"dwindle\0");
/// A word in the header of an indexed profile that LLVM writes as zero and never reads.
const SPARE_WORD: std::ops::Range<usize> = 16..24;

/// A profile's records, by name and hash.
pub type Records = BTreeMap<(String, u64), Record>;
/// The copies that share a record, by digest, each with its homes.
type Shapes = BTreeMap<u64, (Function, Vec<u64>)>;

/// A function of the training build.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Entry {
    pub function: Function,
    /// Empty if the linker dropped the function.
    pub record: Record,
}
fields!(Entry: function, record);

/// What is known of an [`Entry`] without reading it.
#[derive(Clone, Debug, PartialEq)]
pub struct Header {
    pub name: String,
    pub hash: u64,
    /// Of its shape, unless its unit was not found.
    pub digest: Option<u64>,
    /// The sum of its counters.
    pub total: u64,
    /// A hash of the [home](names::home) of each unit that has it.
    pub(crate) homes: Vec<u64>,
    /// Whether a copy with other indirect calls shares its counters, so that the targets are mixed.
    pub(crate) is_mixed: bool,
    /// Whether two versions of one source, with other tests, added up in it. It then fits neither.
    pub is_blend: bool,
    /// Only what ran has its entry stored.
    pub(crate) offset: Option<usize>,
}
fields!(Header: name, hash, digest, total, homes, is_mixed, is_blend, offset);

/// A site with the sum of its readings from everywhere that it was inlined.
pub(crate) struct Pooled {
    pub junction: Junction,
    pub reading: Reading,
}
fields!(Pooled: junction, reading);

#[derive(Clone, Copy)]
pub(crate) enum Key {
    Name,
    Stable,
    Family,
    Digest,
    ExactSite,
    NearSite,
    Settings,
}

/// The end of a file that has a catalog.
#[derive(Clone, Copy, Debug)]
pub struct Footer {
    items: u64,
    table: u64,
    /// `None` if dwindle did not instrument the program.
    pub copies: Option<Copies>,
    /// A hash of the rest of the file.
    pub fingerprint: u64,
    pub version: u64,
}

impl Footer {
    pub const SIZE: usize = 6 * 8;
    /// Goes up when the form of a catalog or the meaning of a hash in it changes.
    pub const VERSION: u64 = 1;

    pub fn parse(bytes: &[u8; Self::SIZE]) -> Option<Self> {
        let word = |index: usize| u64::from_le_bytes(bytes.as_chunks().0[index]);
        let [items, table, copies, fingerprint, version, magic] = std::array::from_fn(word);
        let copies = Copies::ALL.get(copies as usize).copied();
        (magic == MAGIC).then_some(Self { items, table, copies, fingerprint, version })
    }
}

#[derive(Clone, Copy)]
pub struct Catalog<'a> {
    profile: &'a [u8],
    items: &'a [u8],
    table: &'a [[u8; 16]],
    pub footer: Footer,
}

impl<'a> Catalog<'a> {
    /// Whether a file that starts so must end in a catalog.
    pub fn is_announced(start: &[u8]) -> bool {
        start.get(SPARE_WORD) == Some(&MAGIC.to_le_bytes())
    }

    /// The catalog at the end of this file, if there is one.
    pub fn find(file: &'a [u8]) -> Option<Self> {
        let (rest, footer) = file.split_last_chunk()?;
        let footer = Footer::parse(footer)?;
        let (rest, table) = rest.split_at_checked(footer.table.try_into().ok()?)?;
        let (profile, items) = rest.split_at_checked(footer.items.try_into().ok()?)?;
        Some(Self { profile, items, table: table.as_chunks().0, footer })
    }

    /// Reads the whole file.
    pub fn is_intact(&self) -> bool {
        let parts = [self.profile, self.items, self.table.as_flattened()];
        self.footer.fingerprint == fingerprint(parts, self.footer.copies)
    }

    pub(crate) fn look_up<T: Wire>(&self, key: Key, value: u64) -> impl Iterator<Item = T> {
        let wanted = mix(key as u64, value);
        let half = |row: &[u8; 16], index: usize| u64::from_le_bytes(row.as_chunks().0[index]);
        let start = self.table.partition_point(|row| half(row, 0) < wanted);
        let rows = self.table[start..].iter().take_while(move |row| half(row, 0) == wanted);
        rows.filter_map(move |row| self.item(half(row, 1) as usize))
    }

    fn item<T: Wire>(&self, offset: usize) -> Option<T> {
        T::from_bytes(self.items.get(offset..)?)
    }

    /// The functions of this name in the profile.
    pub fn named(&self, name: &str) -> impl Iterator<Item = Header> {
        self.copies(names::original(name)).filter(move |header| header.name == name)
    }

    /// Those and their split copies.
    pub(crate) fn copies(&self, name: &str) -> impl Iterator<Item = Header> {
        self.look_up(Key::Name, hash(name))
            .filter(move |it: &Header| names::original(&it.name) == name)
    }

    pub fn entry(&self, header: &Header) -> Option<Entry> {
        self.stored_entry(header).filter(|_| !header.is_blend)
    }

    fn stored_entry(&self, header: &Header) -> Option<Entry> {
        self.item(header.offset?).filter(|entry: &Entry| entry.function.is_sound())
    }

    /// The settings with which the units of this source's [home](names::home) were trained.
    pub fn settings(&self, source: &str) -> impl Iterator<Item = String> {
        self.look_up(Key::Settings, hash(names::home(source)))
    }

    /// The readings that a site had wherever it was inlined.
    pub(crate) fn pooled(&self, junction: &Junction) -> Option<Moved> {
        keys_of(junction.site.tag?).into_iter().find_map(|(key, value)| {
            let pooled: Pooled = self.look_up(key, value).next()?;
            Moved::new(&pooled.reading, &pooled.junction, junction)
        })
    }

    /// Appends a catalog to an indexed profile that has these records. The catalogs of `earlier`
    /// merges have the shapes of units that may since have been lost.
    pub fn append(
        profile: &mut Vec<u8>,
        copies: Option<Copies>,
        units: impl IntoIterator<Item = Unit>,
        earlier: &[Catalog],
        records: &Records,
    ) {
        let mut writer = Writer::default();
        // All markers have one name, so each search for one would read them all.
        let keys = records.keys().filter(|key| Marker::of_record(key).is_none());
        let mut functions: BTreeMap<_, _> = keys.map(|key| (key.clone(), Shapes::new())).collect();
        let mut settings = BTreeSet::new();
        for unit in units {
            let home = hash(names::home(&unit.source));
            settings.insert((home, unit.settings));
            for function in unit.functions.into_iter().filter(Function::is_sound) {
                let shapes = functions.entry((function.name.clone(), function.hash)).or_default();
                shapes
                    .entry(function.shape.digest())
                    .or_insert((function, Vec::new()))
                    .1
                    .push(home);
            }
        }
        for catalog in earlier {
            for ((name, llvm_hash), shapes) in &mut functions {
                for header in catalog.named(name).filter(|header| header.hash == *llvm_hash) {
                    let Some(Entry { function, .. }) = catalog.stored_entry(&header) else {
                        continue;
                    };
                    for &home in &header.homes {
                        settings.extend(catalog.look_up(Key::Settings, home).map(|it| (home, it)));
                    }
                    let digest = function.shape.digest();
                    shapes.entry(digest).or_insert((function, Vec::new())).1.extend(header.homes);
                }
            }
        }
        for (home, text) in settings {
            writer.add(&text, [(Key::Settings, home)]);
        }
        for (key, shapes) in functions {
            writer.add_record(&key, records.get(&key).cloned().unwrap_or_default(), shapes);
        }
        writer.finish(profile, copies);
    }
}

fn keys_of(tag: Tag) -> [(Key, u64); 2] {
    [(Key::ExactSite, tag.exact.into()), (Key::NearSite, tag.near.into())]
}

fn fingerprint(parts: [&[u8]; 3], copies: Option<Copies>) -> u64 {
    mix(hash_all(parts.map(hash)), hash(copies.map_or("", Copies::name)))
}

/// A function is known by its body alone only if that has enough in it.
pub(crate) fn is_distinctive(shape: &Shape) -> bool {
    shape.sites.iter().filter(|site| site.decides()).count() >= 2
}

/// Copies in other sources may test other expressions too, as they inline other callees.
fn has_rival_versions(shapes: &Shapes) -> bool {
    let mut by_home = BTreeMap::new();
    shapes.len() > 1
        && shapes.values().any(|(function, homes)| {
            let decisions = function.shape.decisions();
            homes.iter().any(|home| *by_home.entry(home).or_insert(decisions) != decisions)
        })
}

#[derive(Default)]
struct Writer {
    items: Vec<u8>,
    table: Vec<(u64, u64)>,
    pool: BTreeMap<(u8, u64), (Key, Junction, Moved)>,
}

impl Writer {
    fn add(&mut self, item: &impl Wire, keys: impl IntoIterator<Item = (Key, u64)>) -> usize {
        let offset = self.items.len();
        item.write(&mut self.items);
        self.table.extend(keys.into_iter().map(|(key, it)| (mix(key as u64, it), offset as u64)));
        offset
    }

    /// Copies that differ only in straight code have one hash, and so one record.
    fn add_record(
        &mut self,
        (name, llvm_hash): &(String, u64),
        mut record: Record,
        shapes: Shapes,
    ) {
        let calls = |(function, _): &(Function, _)| -> Vec<u32> {
            let sites = function.shape.sites.iter().filter(|site| site.kind == Kind::IndirectCall);
            sites.map(|site| site.test).collect()
        };
        let calls: Vec<_> = shapes.values().map(calls).collect();
        let mut is_mixed = false;
        for (index, targets) in record.targets.iter_mut().enumerate() {
            if calls.iter().any(|of_copy| of_copy.get(index) != calls[0].get(index)) {
                is_mixed = true;
                targets.clear();
            }
        }
        let total = record.total();
        let bare = Header {
            name: name.clone(),
            hash: *llvm_hash,
            digest: None,
            total,
            homes: Vec::new(),
            is_mixed,
            is_blend: total > 0 && has_rival_versions(&shapes),
            offset: None,
        };
        let original = names::original(name);
        if shapes.is_empty() {
            self.add(&bare, [(Key::Name, hash(original))]);
        }
        let symbol = names::symbol(original);
        for (index, (digest, (function, mut homes))) in shapes.into_iter().enumerate() {
            homes.sort_unstable();
            homes.dedup();
            let mut keys = vec![(Key::Name, hash(original)), (Key::Stable, names::stable(symbol))];
            let mut header = Header { digest: Some(digest), homes, ..bare.clone() };
            if total > 0 {
                keys.push((Key::Family, names::family(symbol)));
                keys.extend(is_distinctive(&function.shape).then_some((Key::Digest, digest)));
                let entry = Entry { function, record: record.clone() };
                header.offset = Some(self.add(&entry, []));
                if index == 0 && !header.is_blend {
                    self.add_to_pool(&entry);
                }
            }
            self.add(&header, keys);
        }
    }

    fn add_to_pool(&mut self, entry: &Entry) {
        let (_, readings) = entry.function.read(&entry.record).unwrap_or_default();
        for (junction, reading) in Map::of(&entry.function.shape).junctions.iter().zip(readings) {
            for (key, value) in
                junction.site.tag.filter(|_| reading.count > 0).into_iter().flat_map(keys_of)
            {
                let fresh = || (key, junction.clone(), Moved::default());
                let (_, first, total) = self.pool.entry((key as u8, value)).or_insert_with(fresh);
                Moved::new(&reading, junction, first).into_iter().for_each(|more| total.add(more));
            }
        }
    }

    fn finish(mut self, profile: &mut Vec<u8>, copies: Option<Copies>) {
        for ((_, value), (key, junction, moved)) in std::mem::take(&mut self.pool) {
            let arms = moved.arms.iter().map(|arm| arm.unwrap_or(0)).collect();
            let reading = Reading { count: moved.count, arms, samples: moved.samples };
            self.add(&Pooled { junction, reading }, [(key, value)]);
        }
        self.table.sort_unstable();
        let words = self.table.iter().flat_map(|&(key, offset)| [key, offset]);
        let table: Vec<u8> = words.flat_map(u64::to_le_bytes).collect();
        if let Some(spare) = profile.get_mut(SPARE_WORD) {
            spare.copy_from_slice(&MAGIC.to_le_bytes());
        }
        let footer = [
            profile.len() as u64,
            (profile.len() + self.items.len()) as u64,
            copies.map_or(u64::MAX, |copies| copies as u64),
            fingerprint([profile, &self.items, &table], copies),
            Footer::VERSION,
            MAGIC,
        ];
        profile.extend(self.items.into_iter().chain(table));
        profile.extend(footer.into_iter().flat_map(u64::to_le_bytes));
    }
}
