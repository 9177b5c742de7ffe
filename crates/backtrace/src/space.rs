//! The address space of a snapshot: its memory, and the files behind its mappings.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use dwindle_dwarf::read::Memo;
use dwindle_symbolize::Search;
use hashbrown::{HashMap, HashSet};

use crate::module::{self, Module};
use crate::snapshot::{Snapshot, index_at};
use crate::{Options, Result, live};

const PAGE_SIZE: u64 = 4096;
/// How much more of a stack the next stop copies, once unwinding has left what was copied.
const STACK_EXTENSION: u64 = 32 << 20;

/// The files of a process. Each is opened when first needed, and kept from one stop to the next.
pub struct Modules {
    search: Arc<Search>,
    executable: Option<PathBuf>,
    by_file: HashMap<(PathBuf, u64), Arc<OnceLock<Module>>>,
}

impl Modules {
    /// `root` is that of a process in another mount namespace.
    pub fn new(options: &Options, root: Option<PathBuf>) -> Result<Self> {
        options.executable.as_deref().map(module::open_executable).transpose()?;
        let mut search = options.search.clone();
        if search.sysroot.is_none() && root.is_some() {
            search.debug_dirs.push("/usr/lib/debug".into());
            search.sysroot = root;
        }
        let executable = options.executable.clone();
        Ok(Self { search: search.into(), executable, by_file: HashMap::new() })
    }

    pub fn save_to_cache(&self) {
        let opened =
            self.by_file.values().filter_map(|it| it.get()?.program.as_ref()?.opened_symbolizer());
        // A cache that cannot be written only costs time.
        opened.for_each(|symbolizer| drop(symbolizer.save_to_cache()));
    }
}

pub struct Space<'a> {
    pub snapshot: &'a Snapshot,
    modules: &'a Modules,
    /// For each of the snapshot's mapped files.
    slots: Vec<Arc<OnceLock<Module>>>,
    /// Memory that a running process has, and its snapshot lacks.
    missed: Mutex<HashSet<Range<u64>>>,
    /// By page.
    pristine: Memo<u64, bool>,
    /// The namespace of a type, by the address of its debug file and its offset there.
    pub namespaces: Memo<(usize, u64), Option<Vec<u8>>>,
}

impl<'a> Space<'a> {
    pub fn new(snapshot: &'a Snapshot, modules: &'a mut Modules) -> Self {
        let keys = snapshot.files.iter().map(|file| (file.path.clone(), file.inode));
        let slots = keys.map(|key| modules.by_file.entry(key).or_default().clone()).collect();
        let (missed, pristine, namespaces) = Default::default();
        Self { snapshot, modules, slots, missed, pristine, namespaces }
    }

    /// The file that is mapped at an address, and the offset in it.
    fn file_at(&self, address: u64) -> Option<(&Module, u64)> {
        let index = self.snapshot.file_index_at(address)?;
        let (file, Modules { executable, search, .. }) =
            (&self.snapshot.files[index], self.modules);
        let open = || Module::open(self.snapshot, file, executable.as_deref(), search);
        Some((
            self.slots[index].get_or_init(open),
            file.offset.wrapping_add(address - file.range.start),
        ))
    }

    /// The file that is mapped at an address, and that address as the linker knew it. Where not even
    /// the file's headers are known, the offset in the file stands in.
    pub fn module_at(&self, address: u64) -> Option<(&Module, u64)> {
        let (module, offset) = self.file_at(address)?;
        Some((module, module.address_of(offset).unwrap_or(offset)))
    }

    /// Reads from the snapshot, or from the constant part of a trusted file.
    pub fn peek(&self, address: u64, buffer: &mut [u8]) -> Option<()> {
        self.snapshot.memory.read(address, buffer).or_else(|| {
            if self.snapshot.area_at(address).is_some_and(|area| area.is_writable) {
                return None;
            }
            let (module, offset) = self.file_at(address)?;
            let bytes = module.constant_bytes(offset, buffer.len())?;
            let last = address.saturating_add(buffer.len().saturating_sub(1) as u64);
            (self.is_pristine(address) && self.is_pristine(last))
                .then(|| buffer.copy_from_slice(bytes))
        })
    }

    /// A page that is read-only now may have been written to before. A core has room for such pages.
    fn is_pristine(&self, address: u64) -> bool {
        let Some(folder) = &self.snapshot.proc_folder else {
            return index_at(&self.snapshot.memory.extents, address, |it| &it.range).is_none();
        };
        *self.pristine.get(address / PAGE_SIZE, || live::is_pristine(folder, address))
    }

    /// Like [`Self::peek`], and notes what is missing for the next stop.
    pub fn read(&self, address: u64, buffer: &mut [u8]) -> Option<()> {
        self.read_or_want(address, buffer, PAGE_SIZE)
    }

    pub fn read_stack(&self, address: u64, buffer: &mut [u8]) -> Option<()> {
        self.read_or_want(address, buffer, STACK_EXTENSION)
    }

    fn read_or_want(&self, address: u64, buffer: &mut [u8], ahead: u64) -> Option<()> {
        let outcome = self.peek(address, buffer);
        if outcome.is_none()
            && self.snapshot.proc_folder.is_some()
            && let Some(area) = self.snapshot.area_at(address)
        {
            let start = address - address % PAGE_SIZE;
            let end = start.saturating_add(PAGE_SIZE + ahead).min(area.range.end);
            self.missed.lock().unwrap_or_else(PoisonError::into_inner).insert(start..end);
        }
        outcome
    }

    pub fn into_missed(self) -> HashSet<Range<u64>> {
        self.missed.into_inner().unwrap_or_else(PoisonError::into_inner)
    }
}
