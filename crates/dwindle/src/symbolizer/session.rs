//! The loop that reads requests, has them answered, and writes the answers in order.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, IoSlice, Write};
use std::num::NonZeroUsize;
use std::ops::Range;
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow};
use dwindle_symbolize::{Code, Search, Symbolizer};
use jobserver::{Acquired, Client};

use super::input::{self, Input};
use super::printer::Printer;
use super::request::{Kind, Refusal, Request};
use crate::process;
use crate::report::text;

/// Fewer addresses than this are not worth threads and indexes.
const MIN_BULK: usize = 32;
/// A file with a thousand missing `.dwo` files does not need a thousand lines to say so.
const MAX_FAULTS_TOLD: usize = 10;
/// perf ends its helpers with SIGKILL, so the cache cannot wait for the end of the input.
const SAVE_INTERVAL: Duration = Duration::from_secs(1);

/// One tool's requests and output.
pub trait Dialect: Sync {
    /// Adds the requests on a line.
    fn parse<'a>(
        &'a self,
        line: &'a [u8],
        programs: &mut Programs,
        requests: &mut Vec<Request<'a>>,
    );
    fn print_code(&self, request: &Request, code: &Code, printer: &mut Printer);
    /// Answers a request that was refused, or is not for code.
    fn print_other(&self, request: &Request, printer: &mut Printer);
}

/// The programs that have been asked about. They stay open until the process ends.
pub struct Programs {
    search: Arc<Search>,
    is_quiet: bool,
    /// Whether to say so when a program simply has no debug file.
    pub tells_absence: bool,
    by_name: HashMap<Vec<u8>, Result<&'static Symbolizer, &'static str>>,
    open: Vec<&'static Symbolizer>,
}

impl Programs {
    pub fn new(search: Search, is_quiet: bool) -> Self {
        Self {
            search: search.into(),
            is_quiet,
            tells_absence: true,
            by_name: HashMap::new(),
            open: Vec::new(),
        }
    }

    pub fn open(&mut self, path: &Path) -> anyhow::Result<&'static Symbolizer> {
        let program = Symbolizer::open(path, self.search.clone());
        Ok(self.keep(program.map_err(|error| anyhow!("{}: {error}", text::path(path)))?))
    }

    pub fn open_by_id(&mut self, id: &[u8]) -> anyhow::Result<&'static Symbolizer> {
        let digits = str::from_utf8(id).ok().filter(|id| id.len() % 2 == 0 && !id.is_empty());
        let byte = |pair: &[u8]| super::request::hexadecimal(pair).map(|byte| byte as u8);
        let bytes: Option<Vec<u8>> =
            digits.and_then(|id| id.as_bytes().chunks(2).map(byte).collect());
        let bytes = bytes.with_context(|| format!("`{}` is not a build ID", id.escape_ascii()))?;
        Ok(self.keep(Symbolizer::with_build_id(&bytes, self.search.clone())?))
    }

    /// Opens a program the first time that its name comes up, and says once if that fails.
    pub fn named(
        &mut self,
        name: &[u8],
        open: impl FnOnce(&mut Self) -> anyhow::Result<&'static Symbolizer>,
    ) -> Result<&'static Symbolizer, &'static str> {
        self.by_name.get(name).copied().unwrap_or_else(|| {
            let program = open(self).map_err(|error| &*error.to_string().leak());
            if let Err(why) = program {
                text::complain(why);
            }
            self.by_name.insert(name.into(), program);
            program
        })
    }

    fn keep(&mut self, program: Symbolizer) -> &'static Symbolizer {
        if let (Err(missing), false) = (program.debug_file(), self.is_quiet)
            && (self.tells_absence || missing.places.iter().any(|place| place.fault.is_some()))
        {
            text::complain(format_args!("{}: {missing}", text::path(program.path())));
        }
        self.open.push(Box::leak(program.into()));
        self.open[self.open.len() - 1]
    }

    pub fn save_to_cache(&self) {
        // A cache that cannot be written only costs time.
        self.open.iter().for_each(|program| drop(program.save_to_cache()));
    }
}

pub struct Session {
    programs: Programs,
    /// How to start the threads, until they are needed.
    pool: Option<(Option<NonZeroUsize>, Option<Client>)>,
    tokens: Vec<Acquired>,
    workers: Vec<Worker>,
    faults_told: HashSet<String>,
    lines_read: usize,
    /// Whether any request was malformed.
    pub has_refused: bool,
}

#[derive(Default)]
struct Worker {
    printer: Printer,
    /// Where the answer to each request is in the printer's output.
    answers: Vec<(usize, Range<usize>)>,
}

impl Worker {
    fn print(&mut self, request: usize, print: impl FnOnce(&mut Printer)) {
        let start = self.printer.out.len();
        print(&mut self.printer);
        self.answers.push((request, start..self.printer.out.len()));
    }

    fn print_code(
        &mut self,
        dialect: &dyn Dialect,
        requests: &[Request],
        index: usize,
        code: &Code,
    ) {
        self.printer.faults.extend(code.fault.clone());
        self.print(index, |printer| dialect.print_code(&requests[index], code, printer));
    }
}

impl Session {
    pub fn new(programs: Programs, jobs: Option<NonZeroUsize>, jobserver: Option<Client>) -> Self {
        let (tokens, faults_told, lines_read, has_refused) = Default::default();
        let (pool, workers) = (Some((jobs, jobserver)), vec![Worker::default()]);
        Self { programs, pool, tokens, workers, faults_told, lines_read, has_refused }
    }

    /// Answers the arguments or, if there are none, standard input.
    pub fn run(&mut self, dialect: &dyn Dialect, arguments: &[OsString]) -> anyhow::Result<()> {
        let mut stdout = File::from(io::stdout().as_fd().try_clone_to_owned()?);
        match self.serve(dialect, arguments, &mut stdout) {
            // The reader has left, as `head` does.
            Err(error)
                if error.downcast_ref().map(io::Error::kind) == Some(io::ErrorKind::BrokenPipe) =>
            {
                Ok(())
            }
            outcome => outcome,
        }
    }

    /// Like [`Self::run`], but into any writer.
    pub fn serve(
        &mut self,
        dialect: &dyn Dialect,
        arguments: &[OsString],
        out: &mut dyn Write,
    ) -> anyhow::Result<()> {
        let outcome = self.answer_all(dialect, arguments, out);
        self.programs.save_to_cache();
        outcome
    }

    fn answer_all(
        &mut self,
        dialect: &dyn Dialect,
        arguments: &[OsString],
        out: &mut dyn Write,
    ) -> anyhow::Result<()> {
        if !arguments.is_empty() {
            let lines = arguments.iter().map(|argument| argument.as_bytes());
            return self.answer(dialect, lines, "argument", out);
        }
        let (mut input, mut last_save) = (Input::new()?, None::<Instant>);
        while let Some(batch) = input.next_batch().context("cannot read standard input")? {
            self.answer(dialect, input::lines(&batch), "line", out)?;
            if last_save.is_none_or(|last| last.elapsed() > SAVE_INTERVAL) {
                self.programs.save_to_cache();
                last_save = Some(Instant::now());
            }
        }
        Ok(())
    }

    fn answer<'a>(
        &mut self,
        dialect: &'a dyn Dialect,
        lines: impl Iterator<Item = &'a [u8]>,
        unit: &str,
        out: &mut dyn Write,
    ) -> anyhow::Result<()> {
        let mut requests = Vec::new();
        for line in lines {
            let first = requests.len();
            dialect.parse(input::trim(line), &mut self.programs, &mut requests);
            self.lines_read += 1;
            for request in &requests[first..] {
                if let Err(Refusal::Malformed(why)) = &request.target {
                    text::complain(format_args!("{unit} {}: {why}", self.lines_read));
                    self.has_refused = true;
                }
            }
        }
        let mut code = Vec::new();
        for (index, request) in requests.iter().enumerate() {
            match request.target {
                Ok((program, address)) if request.kind == Kind::Code => {
                    code.push((program, address, index))
                }
                Ok((program, _)) => {
                    self.workers[0].print(index, |printer| dialect.print_other(request, printer));
                    self.tell_faults(program);
                }
                Err(_) => {
                    self.workers[0].print(index, |printer| dialect.print_other(request, printer))
                }
            }
        }
        code.sort_by_key(|(program, ..)| std::ptr::from_ref(*program));
        for questions in code.chunk_by(|one, other| std::ptr::eq(one.0, other.0)) {
            self.answer_code(dialect, &requests, questions)?;
        }
        self.write_in_order(requests.len(), out).context("cannot write the answers")
    }

    /// `questions` are about one program, and each has its address and the index of its request.
    fn answer_code(
        &mut self,
        dialect: &dyn Dialect,
        requests: &[Request],
        questions: &[(&Symbolizer, u64, usize)],
    ) -> anyhow::Result<()> {
        let program = questions[0].0;
        if questions.len() < MIN_BULK {
            for &(_, address, index) in questions {
                self.workers[0].print_code(dialect, requests, index, &program.code(address));
            }
        } else {
            if let Some((jobs, jobserver)) = self.pool.take() {
                self.tokens = process::start_pool(jobs, jobserver)?;
                self.workers.resize_with(rayon::current_num_threads(), Worker::default);
            }
            let addresses: Vec<_> = questions.iter().map(|&(_, address, _)| address).collect();
            program.for_each_code(&addresses, &mut self.workers, |worker, question, code| {
                worker.print_code(dialect, requests, questions[question].2, code);
            });
        }
        self.tell_faults(program);
        Ok(())
    }

    fn tell_faults(&mut self, program: &Symbolizer) {
        let path = program.debug_file().map_or(program.path(), |debug| debug.path());
        for fault in self.workers.iter_mut().flat_map(|worker| worker.printer.faults.drain(..)) {
            if self.faults_told.len() > MAX_FAULTS_TOLD || self.programs.is_quiet {
                continue;
            }
            let message = format!("{}: {fault}", text::path(path));
            if self.faults_told.insert(message.clone()) {
                let is_last = self.faults_told.len() > MAX_FAULTS_TOLD;
                text::complain(if is_last {
                    "further faults in debug info are not shown"
                } else {
                    &message
                });
            }
        }
    }

    fn write_in_order(&mut self, count: usize, out: &mut dyn Write) -> io::Result<()> {
        let mut answers = vec![IoSlice::new(&[]); count];
        for Worker { printer, answers: places } in &self.workers {
            for (index, place) in places {
                answers[*index] = IoSlice::new(&printer.out[place.clone()]);
            }
        }
        let mut rest = &mut answers[..];
        while !rest.is_empty() {
            match out.write_vectored(rest) {
                Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                written => IoSlice::advance_slices(&mut rest, written?),
            }
        }
        for worker in &mut self.workers {
            worker.printer.out.clear();
            worker.answers.clear();
        }
        out.flush()
    }
}
