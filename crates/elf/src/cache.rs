//! The user's cache folder: inflate checkpoints, address indexes and downloaded debug files.
//!
//! It is private to the user and bounded, and an entry appears whole or not at all. Readers check
//! what they get from it, so any entry may be deleted or damaged at any time.

use std::fs::{self, DirBuilder, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{cmp, env};

use crate::source::Source;
use crate::{ElfFile, Section};

/// Every file that we put in the folder ends in this, and we touch no other.
const SUFFIX: &str = ".dwindle-cache";
const DEFAULT_LIMIT: u64 = 4 << 30;
/// The time of an entry's last use is kept to this precision, to spare a write on most runs.
const USE_PRECISION: Duration = Duration::from_secs(3600);

#[derive(Clone, Debug)]
pub struct Cache {
    pub folder: PathBuf,
    /// Past this many bytes, the entries that were used longest ago go.
    pub limit: u64,
}

/// A file in the cache.
#[derive(Clone, Debug)]
pub struct CacheEntry {
    pub path: PathBuf,
    pub size: u64,
    pub last_used: SystemTime,
}

/// The contents of an entry, mapped.
pub struct CachedBytes(Source);

impl AsRef<[u8]> for CachedBytes {
    fn as_ref(&self) -> &[u8] {
        self.0.bytes()
    }
}

/// Where programs keep their caches, if the user has such a place.
pub(crate) fn user_folder() -> Option<PathBuf> {
    let absolute = |name| env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    absolute("XDG_CACHE_HOME").or_else(|| Some(absolute("HOME")?.join(".cache")))
}

impl Cache {
    /// `$DWINDLE_CACHE_DIR`, or `dwindle` in the user's cache folder. `$DWINDLE_CACHE_MB` is the limit.
    pub fn from_environment() -> Option<Self> {
        let chosen = env::var_os("DWINDLE_CACHE_DIR").filter(|folder| !folder.is_empty());
        let folder = chosen.map(PathBuf::from).or_else(|| Some(user_folder()?.join("dwindle")))?;
        let megabytes = env::var("DWINDLE_CACHE_MB").ok().and_then(|it| it.trim().parse().ok());
        Some(Self {
            folder,
            limit: megabytes.map_or(DEFAULT_LIMIT, |mb: u64| mb.saturating_mul(1 << 20)),
        })
    }

    /// The name for what is known about one section of one version of one file. A build ID would
    /// not do: stripping, shrinking and compressing all keep it.
    pub fn name_for(file: &ElfFile, section: &Section, kind: &str) -> io::Result<String> {
        let about = file.source.file().metadata()?;
        let mut key = DefaultHasher::new();
        (about.dev(), about.ino(), about.size(), about.mtime(), about.mtime_nsec()).hash(&mut key);
        (section.offset, section.size, file.build_id()).hash(&mut key);
        // A zlib stream ends in the checksum of its contents.
        let range = section.file_range();
        let tail = &mut [0; 32][..cmp::min(32, range.end - range.start) as usize];
        file.source.read_at(range.end - tail.len() as u64, tail)?;
        tail.hash(&mut key);
        Ok(format!("{:016x}{}.{kind}", key.finish(), section.plain_name()))
    }

    /// Where an entry is, for another program to read or write.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.join(format!("{name}{SUFFIX}"))
    }

    pub fn read(&self, name: &str) -> Option<CachedBytes> {
        self.open(name).map(CachedBytes)
    }

    pub(crate) fn open(&self, name: &str) -> Option<Source> {
        let source = Source::open(&self.path(name)).ok()?;
        let about = source.file().metadata().ok()?;
        if about.modified().ok()?.elapsed().is_ok_and(|age| age > USE_PRECISION) {
            let _ = source.file().set_modified(SystemTime::now());
        }
        // Another user could have planted an entry that gives wrong answers.
        (about.uid() == rustix::process::geteuid().as_raw()).then_some(source)
    }

    /// Adds or replaces an entry.
    pub fn write(
        &self,
        name: &str,
        fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut draft = self.draft()?;
        let mut buffered = BufWriter::new(draft.as_file_mut());
        fill(&mut buffered)?;
        buffered.into_inner()?;
        self.keep(draft, name).map(drop)
    }

    pub(crate) fn draft(&self) -> io::Result<tempfile::NamedTempFile> {
        // Under sudo with the caller's home, we would leave a folder there that they cannot use.
        let nearest = self.folder.ancestors().find_map(|folder| folder.metadata().ok());
        let (user, sticky) = (rustix::process::geteuid().as_raw(), 0o1000);
        if nearest.is_some_and(|folder| folder.uid() != user && folder.mode() & sticky == 0) {
            return Err(io::Error::other("the cache folder belongs to another user"));
        }
        DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
        tempfile::Builder::new().prefix("draft-").suffix(SUFFIX).tempfile_in(&self.folder)
    }

    pub(crate) fn keep(&self, draft: tempfile::NamedTempFile, name: &str) -> io::Result<File> {
        let file = draft.persist(self.path(name))?;
        let mut total = 0;
        for entry in self.entries()? {
            total += entry.size;
            if total > self.limit {
                total -= entry.size;
                remove(&entry.path)?;
            }
        }
        Ok(file)
    }

    /// All entries, the last used first.
    pub fn entries(&self) -> io::Result<Vec<CacheEntry>> {
        let listing = match fs::read_dir(&self.folder) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            listing => listing?,
        };
        let describe = |entry: fs::DirEntry| {
            let about = entry.metadata().ok().filter(|about| about.is_file())?;
            let is_ours = entry.file_name().to_str()?.ends_with(SUFFIX);
            let last_used = about.modified().ok()?;
            is_ours.then(|| CacheEntry { path: entry.path(), size: about.len(), last_used })
        };
        let mut entries: Vec<_> = listing.flatten().filter_map(describe).collect();
        entries.sort_by_key(|entry| cmp::Reverse(entry.last_used));
        Ok(entries)
    }

    /// Removes all entries, and says which they were.
    pub fn clear(&self) -> io::Result<Vec<CacheEntry>> {
        let entries = self.entries()?;
        entries.iter().try_for_each(|entry| remove(&entry.path))?;
        Ok(entries)
    }
}

fn remove(path: &Path) -> io::Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        result => result,
    }
}
