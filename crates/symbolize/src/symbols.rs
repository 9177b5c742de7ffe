//! Finds the symbol for an address: by one pass over the table at first, and from an index after that.

use std::hash::BuildHasher;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use dwindle_dwarf::read::Memo;
use dwindle_elf::{ElfFile, Section};
use hashbrown::DefaultHashBuilder;
use object::{Endianness, elf};

use crate::Demangler;

/// An index costs about as much as this many searches through all symbols.
const SEARCHES_BEFORE_INDEX: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Symbol<'s> {
    pub name: &'s [u8],
    pub address: u64,
    /// 0 if the table does not say.
    pub size: u64,
    /// The source file of a local symbol.
    pub file: Option<&'s [u8]>,
    /// A symbol without a size is taken to reach the next one, or this.
    section_end: u64,
}

impl Symbol<'_> {
    pub(crate) fn covers(&self, address: u64) -> bool {
        if self.size == 0 { address < self.section_end } else { address - self.address < self.size }
    }
}

#[derive(Default)]
pub(crate) struct Symbols {
    tables: Vec<Table>,
    was_asked: AtomicBool,
    /// The name and the file of the first answer, which is given without the index.
    first_names: OnceLock<[Vec<u8>; 2]>,
    index: OnceLock<Vec<Record>>,
    /// The hash of each name, mangled and then plain, with its place in `index`.
    by_name: [OnceLock<Vec<(u64, usize)>>; 2],
    hasher: DefaultHashBuilder,
    searches: AtomicUsize,
    few: OnceLock<Few>,
}

/// For a few hundred questions, sorting all symbols does not pay.
struct Few {
    /// In the order of their tables.
    records: Vec<Record>,
    /// The addresses that were expected, in order, each with the nearest symbol at or before it.
    answers: Vec<(u64, Option<Record>)>,
    /// Reading a name through the mapping would bring in megabytes around it.
    names: Memo<(u32, u32), Vec<u8>>,
}

struct Table {
    file: Arc<ElfFile>,
    section: Section,
    section_addresses: Vec<u64>,
}

#[derive(Clone, Copy)]
struct Record {
    address: u64,
    size: u64,
    name: u32,
    file_name: u32,
    section: u32,
    table: u32,
}

impl Record {
    /// Of aliases, the largest wins, and then the last: a global one rather than a local one.
    fn rank(&self) -> (u64, u64) {
        (self.address, self.size)
    }
}

impl Table {
    fn of(file: &Arc<ElfFile>, kind: elf::SectionType) -> Option<Self> {
        let section = file.symbol_table(kind)?.clone();
        Some(Self { file: file.clone(), section, section_addresses: file.section_addresses() })
    }
}

impl Symbols {
    pub fn new(debug: &Arc<ElfFile>, program: &Arc<ElfFile>) -> Self {
        let full = |file| Table::of(file, elf::SHT_SYMTAB);
        if let Some(full) = full(debug).or_else(|| full(program)) {
            return Self::in_tables([full]);
        }
        // MiniDebugInfo holds what the dynamic table lacks.
        let mini = program.mini_debug_info().ok().flatten();
        let mini = mini.and_then(|mini| Table::of(&mini.into(), elf::SHT_SYMTAB));
        Self::in_tables(mini.into_iter().chain(Table::of(program, elf::SHT_DYNSYM)))
    }

    /// The dynamic symbols, if the program has no others.
    pub fn left_by_strip(program: &Arc<ElfFile>) -> Option<Self> {
        let is_stripped = program.symbol_table(elf::SHT_SYMTAB).is_none();
        is_stripped.then(|| Self::in_tables(Table::of(program, elf::SHT_DYNSYM)))
    }

    fn in_tables(tables: impl IntoIterator<Item = Table>) -> Self {
        Self { tables: tables.into_iter().collect(), ..Self::default() }
    }

    /// Whether every function has a symbol, and not only the exported ones.
    pub fn are_complete(&self) -> bool {
        self.tables.first().is_some_and(|table| table.section.kind == elf::SHT_SYMTAB)
    }

    /// The nearest symbol at or before an address.
    pub fn before(&self, address: u64) -> Option<Symbol<'_>> {
        if let Some(few) = self.few.get() {
            let next = few.answers.get(few.answers.partition_point(|it| it.0 < address));
            let known = next.filter(|(_, record)| record.is_none_or(|it| it.address <= address));
            let search = || {
                let earlier = few.records.iter().filter(|it| it.address <= address);
                earlier.max_by_key(|it| it.rank()).copied()
            };
            if let Some(record) = known.map(|it| it.1).or_else(|| self.may_search().then(search)) {
                let (record, table) = record.map(|it| (it, &self.tables[it.table as usize]))?;
                let [name, file_name] = [record.name, record.file_name].map(|it| {
                    let read = || table.file.read_symbol_name(&table.section, it);
                    few.names.get((record.table, it), read)
                });
                return Some(self.with_names(record, name, file_name));
            }
        }
        if self.index.get().is_some() || self.was_asked.swap(true, Ordering::Relaxed) {
            let index = self.index();
            let before = &index[..index.partition_point(|record| record.address <= address)];
            return before.last().map(|&record| self.symbol(record));
        }
        let mut best: Option<Record> = None;
        self.for_each(|record| {
            if record.address <= address && best.is_none_or(|best| best.rank() <= record.rank()) {
                best = Some(record);
            }
        });
        let record = best?;
        let Table { file, section, .. } = &self.tables[record.table as usize];
        let read = || [record.name, record.file_name].map(|it| file.read_symbol_name(section, it));
        let [name, file_name] = self.first_names.get_or_init(read);
        Some(self.with_names(record, name, file_name))
    }

    /// By address.
    pub fn all(&self) -> impl Iterator<Item = Symbol<'_>> {
        self.index().iter().map(|&record| self.symbol(record))
    }

    /// The symbols that have this name, mangled or plain.
    pub fn named(&self, name: &[u8]) -> Vec<Symbol<'_>> {
        // Demangling all names is slow, and only these characters can call for it.
        let is_plain = name.iter().any(|byte| b":(".contains(byte));
        if !is_plain && self.may_search() {
            return self.search(name);
        }
        let mut demangler = Demangler::default();
        let hashes = self.by_name[usize::from(is_plain)].get_or_init(|| {
            let hash = |it: Symbol| self.hasher.hash_one(spell(&mut demangler, it.name, is_plain));
            let mut hashes: Vec<_> = self.all().map(hash).zip(0..).collect();
            hashes.sort_unstable();
            hashes
        });
        let wanted = self.hasher.hash_one(name);
        let alike = hashes[hashes.partition_point(|it| it.0 < wanted)..]
            .iter()
            .take_while(|it| it.0 == wanted);
        let alike = alike.map(|&(_, place)| self.symbol(self.index()[place]));
        alike.filter(|symbol| spell(&mut demangler, symbol.name, is_plain) == name).collect()
    }

    /// Finds a name among the strings, and then the symbols that point to it.
    fn search(&self, name: &[u8]) -> Vec<Symbol<'_>> {
        let (text, mut places) = ([name, b"\0"].concat(), Vec::new());
        for (Table { file, section, .. }, table) in self.tables.iter().zip(0u32..) {
            let strings = file.sections().get(section.link as usize).map(|it| file.raw_bytes(it));
            let found = memchr::memmem::find_iter(strings.unwrap_or_default(), &text);
            places.extend(found.map(|at| (table, at)));
        }
        let is_named = |it: &&Record| places.binary_search(&(it.table, it.name as usize)).is_ok();
        let records = self.few.get().map_or_else(|| self.index(), |few| &few.records);
        let mut found: Vec<_> = records.iter().filter(is_named).collect();
        found.sort_by_key(|record| record.rank());
        found.into_iter().map(|&record| self.symbol(record)).collect()
    }

    fn may_search(&self) -> bool {
        self.searches.fetch_add(1, Ordering::Relaxed) < SEARCHES_BEFORE_INDEX
    }

    /// Answers for these addresses in one pass. Few others will be asked about.
    pub fn expect_only(&self, addresses: &[u64]) {
        self.few.get_or_init(|| {
            let mut answers: Vec<_> = addresses.iter().map(|&it| (it, None::<Record>)).collect();
            answers.sort_by_key(|answer| answer.0);
            let records = self.records();
            for record in &records {
                let next = answers.partition_point(|it| it.0 < record.address);
                if let Some((_, best)) = answers.get_mut(next)
                    && best.is_none_or(|best| best.rank() <= record.rank())
                {
                    *best = Some(*record);
                }
            }
            for next in 1..answers.len() {
                answers[next].1 = answers[next].1.or(answers[next - 1].1);
            }
            Few { records, answers, names: Memo::default() }
        });
    }

    fn records(&self) -> Vec<Record> {
        let size = self.tables.iter().map(|table| table.section.size).sum::<u64>();
        let mut records = Vec::with_capacity(size as usize / size_of::<elf::Sym64<Endianness>>());
        self.for_each(|record| records.push(record));
        records
    }

    pub fn build_index(&self) {
        self.index();
    }

    fn index(&self) -> &[Record] {
        self.index.get_or_init(|| {
            let mut records = self.records();
            records.sort_by_key(Record::rank);
            records
        })
    }

    fn symbol(&self, record: Record) -> Symbol<'_> {
        let Table { file, section, .. } = &self.tables[record.table as usize];
        let [name, file_name] =
            [record.name, record.file_name].map(|it| file.symbol_name(section, it));
        self.with_names(record, name, file_name)
    }

    fn with_names<'s>(&self, record: Record, name: &'s [u8], file_name: &'s [u8]) -> Symbol<'s> {
        let Table { file, section_addresses, .. } = &self.tables[record.table as usize];
        let home = record.section as usize;
        Symbol {
            name,
            address: record.address,
            size: record.size,
            file: (record.file_name != 0).then_some(file_name),
            section_end: section_addresses[home].saturating_add(file.sections()[home].size),
        }
    }

    fn for_each(&self, mut visit: impl FnMut(Record)) {
        for (Table { file, section: table, section_addresses }, number) in
            self.tables.iter().zip(0..)
        {
            let (machine, is_object) = (file.machine(), file.file_type() == elf::ET_REL);
            let has_marks = [elf::EM_ARM, elf::EM_AARCH64, elf::EM_RISCV].contains(&machine);
            let is_mark =
                |name| matches!(file.symbol_name(table, name), [b'$', ..] | [b'.', b'L', ..]);
            let mut file_name = 0;
            // If the table cannot be read to its end, the symbols before that still serve.
            let _ = file.for_each_symbol(table, |symbol| {
                let mut address = symbol.value;
                match symbol.kind {
                    elf::STT_FILE => return file_name = symbol.name,
                    // The lowest bit marks Thumb code.
                    elf::STT_FUNC if machine == elf::EM_ARM => address &= !1,
                    elf::STT_FUNC | elf::STT_GNU_IFUNC | elf::STT_OBJECT => {}
                    elf::STT_NOTYPE if !(has_marks && is_mark(symbol.name)) => {}
                    _ => return,
                }
                let Some(section) = symbol.section.filter(|_| symbol.name != 0) else { return };
                if file.sections().get(section as usize).is_some_and(Section::is_allocated) {
                    if is_object {
                        address = address.wrapping_add(section_addresses[section as usize]);
                    }
                    let file_name = if symbol.is_local { file_name } else { 0 };
                    let (size, name) = (symbol.size, symbol.name);
                    visit(Record { address, size, name, file_name, section, table: number });
                }
            });
        }
    }
}

fn spell<'a>(demangler: &'a mut Demangler, name: &'a [u8], is_plain: bool) -> &'a [u8] {
    if is_plain { demangler.demangle(name) } else { name }
}
