//! A debuginfod client. It asks only the servers that the user named, and sends only a build ID.

use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::sync::mpsc::{self, RecvTimeoutError, SyncSender};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use super::{Found, Judge, NotFound};
use crate::source::Source;
use crate::{Cache, ElfFile, cache};

/// As in elfutils: a server has `timeout` to send each this many bytes.
const PROGRESS_STEP: usize = 100 << 10;
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(90);
const DEFAULT_MAX_SIZE: u64 = 32 << 30;

#[derive(Clone, Debug)]
pub struct Debuginfod {
    pub urls: Vec<String>,
    /// How long a server may take to send the next 100 KiB.
    pub timeout: Duration,
    pub max_size: u64,
    /// Where elfutils and gdb keep their downloads. We only read it.
    pub shared_cache: Option<PathBuf>,
    /// A server that stalled once is not waited for again.
    stalled: Arc<Mutex<Vec<String>>>,
}

impl Default for Debuginfod {
    fn default() -> Self {
        Self {
            urls: Vec::new(),
            timeout: DEFAULT_TIMEOUT,
            max_size: DEFAULT_MAX_SIZE,
            shared_cache: None,
            stalled: Arc::default(),
        }
    }
}

impl Debuginfod {
    /// Reads `DEBUGINFOD_URLS`, `DEBUGINFOD_TIMEOUT`, `DEBUGINFOD_MAXSIZE` and `DEBUGINFOD_CACHE_PATH`.
    pub fn from_environment() -> Self {
        let number = |name| env::var(name).ok()?.trim().parse().ok().filter(|&it: &u64| it > 0);
        let urls = env::var("DEBUGINFOD_URLS").unwrap_or_default();
        // Words such as `ima:ignore` set a policy, and name no server.
        let urls = urls.split_whitespace().filter(|word| !word.starts_with("ima:"));
        let shared_cache = env::var_os("DEBUGINFOD_CACHE_PATH").map(PathBuf::from);
        Self {
            urls: urls.map(|url| url.trim_end_matches('/').into()).collect(),
            timeout: number("DEBUGINFOD_TIMEOUT")
                .map_or(DEFAULT_TIMEOUT, |seconds| Duration::from_secs(seconds.min(1 << 20))),
            max_size: number("DEBUGINFOD_MAXSIZE").unwrap_or(DEFAULT_MAX_SIZE),
            shared_cache: shared_cache
                .or_else(|| Some(cache::user_folder()?.join("debuginfod_client"))),
            stalled: Arc::default(),
        }
    }

    pub(super) fn fetch(
        &self,
        id: &str,
        cache: Option<&Cache>,
        judge: Judge,
        attempts: &mut NotFound,
    ) -> Option<Found> {
        let name = format!("{id}.debug");
        if let Some(cache) = cache.filter(|_| !self.urls.is_empty()) {
            let own = cache.open(&name).and_then(|source| ElfFile::parse(source).ok());
            if let Some(file) = own.filter(|file| judge(file).is_ok()) {
                return Some(Found { path: cache.path(&name), file });
            }
            let shared = self.shared_cache.iter().map(|folder| folder.join(id).join("debuginfo"));
            if let Some(found) = NotFound::new("").try_paths(shared, judge) {
                return Some(found);
            }
        }
        self.urls.iter().find_map(|server| {
            let fault = match self.ask(server, id, cache.map(|cache| (cache, &*name)), judge) {
                Ok(Some(found)) => return Some(found),
                Ok(None) => None,
                Err(error) => Some(error.to_string()),
            };
            attempts.add(without_password(server), fault);
            None
        })
    }

    fn ask(
        &self,
        server: &str,
        id: &str,
        cache: Option<(&Cache, &str)>,
        judge: Judge,
    ) -> crate::Result<Option<Found>> {
        let stalled = || self.stalled.lock().unwrap_or_else(|poison| poison.into_inner());
        if stalled().iter().any(|other| other == server) {
            return Err(io::Error::other("it stalled before").into());
        }
        let kept = cache.and_then(|(cache, name)| Some((cache, name, cache.draft().ok()?)));
        let mut file = match &kept {
            Some((.., draft)) => draft.reopen()?,
            None => tempfile::tempfile()?,
        };
        let scheme = if server.contains("://") { "" } else { "http://" };
        let url = format!("{scheme}{}/buildid/{id}/debuginfo", server.trim_end_matches("/buildid"));
        match self.download(url, &mut file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            Err(error) if error.kind() == io::ErrorKind::TimedOut => {
                stalled().push(server.into());
                return Err(error.into());
            }
            result => result?,
        }
        let file = ElfFile::parse(Source::new(file)?)?;
        judge(&file).map_err(io::Error::other)?;
        let mut path = PathBuf::from(format!("{id}.debug"));
        if let Some((cache, name, draft)) = kept {
            path = cache.path(name);
            // The file is open, so it serves this run even if it cannot be kept.
            let _ = cache.keep(draft, name);
        }
        Ok(Some(Found { path, file }))
    }

    /// The transfer runs on a thread of its own, so that one deadline covers every way to stall:
    /// name look-up, connection, handshake, and a body that only trickles.
    fn download(&self, url: String, file: &mut fs::File) -> io::Result<()> {
        let (sender, steps) = mpsc::sync_channel(8);
        let timeout = self.timeout;
        thread::Builder::new().spawn(move || {
            if let Err(error) = transfer(&url, timeout, &sender) {
                let _ = sender.send(Err(error));
            }
        })?;
        let mut size = 0;
        loop {
            let waiting_since = Instant::now();
            let bytes = match steps.recv_timeout(timeout) {
                Ok(Ok(bytes)) if bytes.is_empty() => return Ok(()),
                Ok(Ok(bytes)) => bytes,
                Ok(Err(error)) if waiting_since.elapsed() < timeout => return Err(error),
                Err(RecvTimeoutError::Disconnected) => return Err(io::ErrorKind::BrokenPipe.into()),
                _ => {
                    let message = format!("it stalled for {} s", timeout.as_secs());
                    return Err(io::Error::new(io::ErrorKind::TimedOut, message));
                }
            };
            size += bytes.len() as u64;
            if size > self.max_size {
                return Err(io::Error::other("the file is larger than DEBUGINFOD_MAXSIZE"));
            }
            file.write_all(&bytes)?;
        }
    }
}

/// Sends the body in steps, and then an empty one.
#[cfg_attr(not(feature = "http"), allow(unused_variables))]
fn transfer(
    url: &str,
    timeout: Duration,
    steps: &SyncSender<io::Result<Vec<u8>>>,
) -> io::Result<()> {
    let mut body: Box<dyn Read> = match url.strip_prefix("file://") {
        Some(path) => Box::new(fs::File::open(path)?),
        #[cfg(feature = "http")]
        None => Box::new(super::http::get(url, 2 * timeout)?),
        #[cfg(not(feature = "http"))]
        None => return Err(io::Error::other("this build has no HTTP client")),
    };
    loop {
        let mut bytes = Vec::with_capacity(PROGRESS_STEP);
        let len = body.by_ref().take(PROGRESS_STEP as u64).read_to_end(&mut bytes)?;
        if steps.send(Ok(bytes)).is_err() || len == 0 {
            return Ok(());
        }
    }
}

fn without_password(url: &str) -> String {
    let (scheme, rest) = url.split_at(url.find("://").map_or(0, |at| at + 3));
    format!("{scheme}{}", rest.rsplit_once('@').map_or(rest, |(_, host)| host))
}
