//! A new file, from its first byte until it takes its place.

use std::fs::{self, File, OpenOptions};
use std::io::{self, BufWriter, Seek, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, OFlags, RenameFlags, StatxAttributes, StatxFlags};
use rustix::io::Errno;
use tempfile::TempPath;

use super::{Original, attributes, draft_name, remove_stale_draft};
use crate::rewrite::Output;
use crate::source::Source;
use crate::{Archive, Contents, Encoding, Error, Plan, Result, Written};

const BUFFER_SIZE: usize = 64 << 10;
/// A nameless file gets its name through this folder, which a chroot may lack.
const OPEN_FILES: &str = "/proc/self/fd";
const MOUNT_POINT: &str = "that is a mount point, so mount its folder or write elsewhere";

/// A file that nobody sees until it is complete. Dropping it leaves nothing behind.
#[derive(Debug)]
pub struct Draft {
    file: File,
    target: PathBuf,
    /// Its temporary name, while it has one.
    name: Option<PathBuf>,
}

impl Draft {
    /// Starts a file that will replace the original at `target`, which must not be a symlink.
    pub fn replacing(target: &Path) -> Result<Self> {
        Self::create(target, 0o600)
    }

    /// Starts a new file at `target`, with the original's permissions less the umask.
    pub fn beside(original: &Original, target: &Path) -> Result<Self> {
        if fs::symlink_metadata(target).is_ok_and(|existing| !existing.is_file()) {
            return Err(Error::cannot("write the output")(io::Error::other("not a regular file")));
        }
        Self::create(target, original.metadata().mode() & 0o777)
    }

    /// Starts a file that others will depend on, for [`publish_first`](Self::publish_first). The
    /// folders that lead to `target`, an absolute path, are made.
    pub fn companion(target: &Path, mode: u32) -> Result<Self> {
        let folder = target.parent().unwrap_or(target);
        fs::create_dir_all(folder).map_err(Error::cannot("make the folder"))?;
        Self::create(target, mode & 0o666)
    }

    /// Lets those read it who may read the original, whoever runs us and whatever the umask.
    pub fn copy_readers(&self, original: &Original) -> Result<()> {
        attributes::copy_readers(original, &self.file)
    }

    fn create(target: &Path, mode: u32) -> Result<Self> {
        remove_stale_draft(target);
        Self::create_nameless(target, mode)
            .or_else(|_| Self::create_named(target, mode))
            .map_err(Error::cannot("create a file in the folder"))
    }

    fn create_nameless(target: &Path, mode: u32) -> io::Result<Self> {
        fs::metadata(OPEN_FILES)?;
        let mut options = OpenOptions::new();
        options.read(true).write(true).mode(mode).custom_flags(OFlags::TMPFILE.bits() as i32);
        let file = options.open(target.with_file_name("."))?;
        draft_name::lock(&file);
        Ok(Self { file, target: target.into(), name: None })
    }

    fn create_named(target: &Path, mode: u32) -> io::Result<Self> {
        let name = draft_name::for_target(target);
        let file =
            OpenOptions::new().read(true).write(true).mode(mode).create_new(true).open(&name);
        let file = file.map_err(|error| draft_name::explain(error, &name))?;
        // Until it is locked, another run can take it for a stale one.
        if !draft_name::lock(&file) || !draft_name::is_named(&file, &name) {
            return Err(draft_name::explain(io::ErrorKind::AlreadyExists.into(), &name));
        }
        Ok(Self { file, target: target.into(), name: Some(name) })
    }

    pub fn write_elf(&mut self, plan: Plan) -> Result<Written> {
        self.fill(|output| plan.write(output))
    }

    pub fn write_archive(&mut self, archive: &Archive, encoding: Encoding) -> Result<Written> {
        self.fill(|output| archive.write(encoding, output))
    }

    /// Holes stay holes, so the draft must be new.
    pub fn write_copy(&mut self, original: &Original) -> Result<()> {
        let source = &original.source;
        self.fill(|output| {
            while output.position() < source.len() {
                let data = source.next_data(output.position());
                output.skip_to(data.start)?;
                output.copy(source, data)?;
            }
            Ok(())
        })
    }

    /// Replaces whatever the draft held.
    pub(crate) fn fill<T>(&mut self, write: impl FnOnce(&mut Output) -> Result<T>) -> Result<T> {
        let fill = || {
            (&self.file).rewind()?;
            let mut sink = BufWriter::with_capacity(BUFFER_SIZE, &self.file);
            let mut output = Output::new(&mut sink);
            let result = write(&mut output)?;
            output.flush()?;
            self.file.set_len(output.position())?;
            Ok(result)
        };
        fill().map_err(|error| match error {
            Error::Io(cause) if cause.kind() == io::ErrorKind::UnexpectedEof => {
                Error::ChangedMeanwhile
            }
            Error::Io(cause) => Error::cannot("write the new file")(cause),
            error => error,
        })
    }

    /// Opens the very bytes that were written.
    pub fn read_back(&self) -> Result<Contents> {
        Contents::parse(Source::new(self.file.try_clone()?)?)
    }

    /// Takes the original's place and attributes, unless the original has changed since it was
    /// opened. `links` are other names of the original, which become names of the new file.
    pub fn replace(mut self, original: &Original, links: &[PathBuf], sync: bool) -> Result<()> {
        attributes::copy(original, &self.file)?;
        if sync {
            self.file.sync_all().map_err(Error::cannot("write the new file"))?;
        }
        original.check_untouched()?;
        if !links.iter().chain([&self.target]).all(|path| original.is_at(path)) {
            return Err(Error::ChangedMeanwhile);
        }
        if !sync && links.is_empty() && self.trade_places().is_ok() {
            return Ok(());
        }
        self.take_names(links)
    }

    /// Gives the original the temporary name, under which it goes when the draft is dropped. A
    /// rename over it would make ext4 write the new file out at once.
    fn trade_places(&mut self) -> io::Result<()> {
        let name = self.name()?;
        Ok(rustix::fs::renameat_with(CWD, name, CWD, &self.target, RenameFlags::EXCHANGE)?)
    }

    /// Takes the target's name, and the names in `links` too.
    pub fn publish(mut self, original: &Original, links: &[PathBuf]) -> Result<()> {
        original.check_untouched()?;
        self.take_names(links)
    }

    /// Takes the target's name unless a file has it, and says whether it did. Either way, the file
    /// of that name is on disk on return.
    pub fn publish_first(self) -> Result<bool> {
        self.file.sync_all().map_err(Error::cannot("write the new file"))?;
        let is_first = match self.link_as(&self.target) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => false,
            result => result.map(|()| true).map_err(Error::cannot("name the new file"))?,
        };
        // Nobody can sync a folder that they may not read, and some file systems sync none.
        let ancestors = self.target.ancestors().filter(|path| path.is_dir() || path.is_file());
        for file in ancestors.filter_map(|path| File::open(path).ok()) {
            match file.sync_all() {
                Err(error) if error.raw_os_error() == Some(Errno::IO.raw_os_error()) => {
                    return Err(Error::cannot("write the new file")(error));
                }
                _ => {}
            }
        }
        Ok(is_first)
    }

    /// All that can be foreseen to fail comes before the first rename, so that a failure leaves
    /// each name as it was.
    fn take_names(&mut self, links: &[PathBuf]) -> Result<()> {
        let cannot_place = || Error::cannot("put the new file in place");
        if links.iter().chain([&self.target]).any(|path| is_mount_point(path)) {
            return Err(cannot_place()(io::Error::other(MOUNT_POINT)));
        }
        let name = self.name().map_err(Error::cannot("name the new file"))?;
        let mut ready = Vec::new();
        for link in links {
            remove_stale_draft(link);
            let link_name = draft_name::for_target(link);
            // Through a bind mount, two paths lead to one name.
            if !draft_name::is_named(&self.file, &link_name) {
                let linked = fs::hard_link(&name, &link_name);
                let linked = linked.and_then(|()| TempPath::try_from_path(link_name));
                ready.push((linked.map_err(Error::cannot("keep a hard link"))?, link));
            }
        }
        fs::rename(name, &self.target).map_err(cannot_place())?;
        self.name = None;
        let renamed = ready.into_iter().try_for_each(|(name, link)| name.persist(link));
        renamed.map_err(|failure| Error::cannot("keep a hard link")(failure.error))
    }

    /// The temporary name, which a nameless draft gets now.
    fn name(&mut self) -> io::Result<PathBuf> {
        if let Some(name) = &self.name {
            return Ok(name.clone());
        }
        let name = draft_name::for_target(&self.target);
        self.link_as(&name).map_err(|error| draft_name::explain(error, &name))?;
        Ok(self.name.insert(name).clone())
    }

    fn link_as(&self, name: &Path) -> io::Result<()> {
        let handle = || format!("{OPEN_FILES}/{}", self.file.as_raw_fd()).into();
        let source = self.name.clone().unwrap_or_else(handle);
        Ok(rustix::fs::linkat(CWD, source, CWD, name, AtFlags::SYMLINK_FOLLOW)?)
    }
}

fn is_mount_point(path: &Path) -> bool {
    let status = rustix::fs::statx(CWD, path, AtFlags::SYMLINK_NOFOLLOW, StatxFlags::empty());
    status.is_ok_and(|status| status.stx_attributes.contains(StatxAttributes::MOUNT_ROOT))
}

impl Drop for Draft {
    fn drop(&mut self) {
        if let Some(name) = &self.name {
            let _ = fs::remove_file(name);
        }
    }
}

#[cfg(test)]
mod tests {
    use dwindle_testkit::Scratch;

    use super::*;

    #[test]
    fn named_draft_is_safe_from_cleaning_and_leaves_nothing_when_dropped() {
        let scratch = Scratch::new();
        let target = scratch.path("program");
        let draft = Draft::create_named(&target, 0o600).unwrap();
        remove_stale_draft(&target);
        assert!(scratch.run("ls -A").starts_with(".dwindle-"));
        let error = Draft::create_named(&target, 0o600).unwrap_err();
        assert!(error.to_string().contains("another dwindle"), "{error}");
        drop(draft);
        assert_eq!(scratch.run("ls -A"), "");
    }

    #[test]
    fn named_draft_replaces_its_target() {
        let scratch = Scratch::new();
        let target = scratch.write("program", "old");
        let mut draft = Draft::create_named(&target, 0o600).unwrap();
        draft.fill(|output| Ok(output.write_all(b"new")?)).unwrap();
        draft.replace(&Original::open(&target).unwrap(), &[], true).unwrap();
        assert_eq!(scratch.run("ls -A; cat program"), "program\nnew");
    }
}
