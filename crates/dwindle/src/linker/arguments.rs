//! Splits a linker's command line into what is ours and what is the real linker's.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use anyhow::{anyhow, bail};
use clap::ValueEnum;
use dwindle_shrink::{Format, Job, Level, Options};
use tempfile::TempPath;

use crate::commands::rewrite;
use crate::response;

const COMPRESS: &str = "compress-debug-sections";
/// Options whose value, in the next word, may itself look like an option.
const WITH_OPTION_AS_VALUE: [&str; 2] = ["mllvm", "plugin-opt"];

#[derive(Clone, Copy, Default, PartialEq)]
enum Request {
    #[default]
    Unstated,
    Compress(Format),
    /// No compression, or a kind that we do not write.
    LeaveToLinker,
}

#[derive(Default)]
pub struct Link {
    pub passed_on: Vec<OsString>,
    pub output: PathBuf,
    pub linker: Option<OsString>,
    pub library_folders: Vec<PathBuf>,
    request: Request,
    level: Option<Level>,
    shrink: bool,
    is_relocatable: bool,
    /// Copies of response files without our options. They last as long as this does.
    response_files: Vec<TempPath>,
}

impl Link {
    pub fn parse(arguments: Vec<OsString>) -> anyhow::Result<Self> {
        let expanded = arguments.iter().map(|argument| response::expand(argument));
        let expanded = expanded.collect::<anyhow::Result<Vec<_>>>()?;
        let words: Vec<_> = expanded.iter().flatten().map(OsString::as_os_str).collect();
        let mut link = Self { output: "a.out".into(), ..Self::default() };
        let mut is_ours = link.read(&words)?.into_iter();
        for (argument, mut words) in arguments.into_iter().zip(expanded) {
            let count = words.len();
            words.retain(|_| is_ours.next() != Some(true));
            if words.len() == count {
                link.passed_on.push(argument);
            } else if !words.is_empty() {
                let (argument, file) = response::write(&words)?;
                link.passed_on.push(argument);
                link.response_files.push(file);
            }
        }
        Ok(link)
    }

    /// What to do to the output, if anything.
    pub fn options(&self) -> Option<Options> {
        let (format, compat) = match self.request {
            Request::Compress(format) => (format, Some(false)),
            // Other tools will read this object, and not all of them take compressed sections.
            Request::Unstated if self.is_relocatable => return None,
            Request::LeaveToLinker if !self.shrink => return None,
            _ => (Format::default(), None),
        };
        let (job, level) = match (self.shrink, self.request) {
            (true, Request::LeaveToLinker) => (Job::Dedup, Level::Default),
            (true, _) => (Job::Shrink, Level::Default),
            (false, _) => (Job::Compress, Level::Fast),
        };
        let level = self.level.unwrap_or(level);
        Some(Options { job, format, level, compat, just_linked: true, ..Options::default() })
    }

    /// Deletes the copies of response files.
    pub fn into_output(self) -> PathBuf {
        self.output
    }

    /// Takes in the options, and says of each word whether the real linker must not see it.
    fn read(&mut self, words: &[&OsStr]) -> anyhow::Result<Vec<bool>> {
        let mut is_ours = vec![false; words.len()];
        let mut requests = Vec::new();
        let mut has_second_output = false;
        let mut index = 0;
        while let Some(word) = words.get(index) {
            let start = index;
            index += 1;
            let Some((name, joined)) = split_option(word) else { continue };
            let mut value = || {
                let value = joined.or(words.get(index).copied());
                index = (index + usize::from(joined.is_none())).min(words.len());
                value
            };
            match name {
                "o" | "output" => self.output = value().unwrap_or_default().into(),
                "L" => self.library_folders.extend(value().map(PathBuf::from)),
                "r" | "i" | "Ur" | "relocatable" => self.is_relocatable = true,
                "separate-debug-file" => has_second_output = true,
                COMPRESS => {
                    self.request = match value().and_then(OsStr::to_str) {
                        Some("zlib" | "zlib-gabi") => Request::Compress(Format::Zlib),
                        Some("zstd") => Request::Compress(Format::Zstd),
                        _ => Request::LeaveToLinker,
                    };
                    requests.push((start..index, self.request));
                }
                _ if WITH_OPTION_AS_VALUE.contains(&name) => drop(value()),
                _ if name.starts_with("dwindle-") => {
                    self.read_own_option(name, joined)?;
                    is_ours[start] = true;
                }
                _ => {}
            }
        }
        // mold writes its separate debug file after it has returned, out of our reach.
        if has_second_output {
            self.request = Request::LeaveToLinker;
        }
        for (range, request) in requests {
            let is_taken = request != Request::LeaveToLinker && !has_second_output;
            is_ours[range].fill(is_taken || self.request != Request::LeaveToLinker);
        }
        Ok(is_ours)
    }

    fn read_own_option(&mut self, name: &str, value: Option<&OsStr>) -> anyhow::Result<()> {
        match (name, value) {
            ("dwindle-shrink", None) => self.shrink = true,
            ("dwindle-linker", Some(linker)) => self.linker = Some(linker.into()),
            ("dwindle-level", Some(level)) => {
                let level = rewrite::Level::from_str(&level.to_string_lossy(), false);
                let level = level.map_err(|_| anyhow!("--{name} takes fast, default or best"))?;
                self.level = Some(level.into());
            }
            _ => bail!(
                "cannot use --{name}: the options are --dwindle-shrink, --dwindle-level=LEVEL and \
                 --dwindle-linker=PROGRAM"
            ),
        }
        Ok(())
    }
}

/// The name of an option, and the value that is joined to it. Linkers take one dash or two, but
/// after a single dash an `o` starts `-oFILE`, but for one option of lld's.
fn split_option(word: &OsStr) -> Option<(&str, Option<&OsStr>)> {
    let (name, value) = match word.as_bytes() {
        [b'-', b'o', file @ ..] if !file.is_empty() && !file.starts_with(b"rphan-handling") => {
            (&b"o"[..], Some(file))
        }
        [b'-', b'L', folder @ ..] if !folder.is_empty() => (&b"L"[..], Some(folder)),
        [b'-', b'-', rest @ ..] | [b'-', rest @ ..] => {
            let mut parts = rest.splitn(2, |&byte| byte == b'=');
            (parts.next()?, parts.next())
        }
        _ => return None,
    };
    Some((str::from_utf8(name).ok()?, value.map(OsStr::from_bytes)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Link {
        Link::parse(line.split(' ').map(OsString::from).collect()).unwrap()
    }

    #[test]
    fn output_is_found_in_every_spelling() {
        for line in [
            "-o x=y",
            "-ox=y",
            "--output x=y",
            "-o z --output=x=y",
            "-ox=y -mllvm -opt",
            "-o x=y -orphan-handling=place",
        ] {
            assert_eq!(parse(line).output, PathBuf::from("x=y"), "{line}");
        }
        assert_eq!(parse("a.o --oformat binary").output, PathBuf::from("a.out"));
    }

    #[test]
    fn last_request_for_compression_wins() {
        let link = parse("--compress-debug-sections=zlib-gnu a.o -compress-debug-sections zstd");
        assert_eq!(link.passed_on, ["a.o"]);
        assert_eq!(link.options().unwrap().format, Format::Zstd);

        let link = parse("--compress-debug-sections=zlib --compress-debug-sections=none");
        assert_eq!(link.passed_on, ["--compress-debug-sections=none"]);
        assert!(link.options().is_none());
    }

    #[test]
    fn separate_debug_file_is_compressed_by_its_linker() {
        let link = parse("--compress-debug-sections=zlib --separate-debug-file");
        assert_eq!(link.passed_on.len(), 2);
        assert!(link.options().is_none());
    }

    #[test]
    fn option_without_its_value_is_left_for_the_linker_to_refuse() {
        assert_eq!(parse("--compress-debug-sections").passed_on.len(), 1);
        assert_eq!(parse("-o").passed_on, ["-o"]);
    }
}
