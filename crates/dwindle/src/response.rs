//! Response files: `@FILE` stands for the words in FILE, quoted as GNU tools quote them.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::io::{self, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use anyhow::{Context, ensure};
use tempfile::{NamedTempFile, TempPath};

/// GNU ld stops at the same number. It ends files that name each other.
const MAX_FILES: usize = 2000;

pub fn expand_all(arguments: &[OsString]) -> anyhow::Result<Vec<OsString>> {
    let words = arguments.iter().map(|argument| expand(argument));
    Ok(words.collect::<anyhow::Result<Vec<_>>>()?.concat())
}

/// The words that one argument stands for.
pub fn expand(argument: &OsStr) -> anyhow::Result<Vec<OsString>> {
    expand_from(Path::new(""), argument)
}

/// Of a command that runs in `folder`.
pub fn expand_command(folder: &Path, command: &[String]) -> anyhow::Result<Vec<String>> {
    let mut words = command[..1].to_vec();
    for word in &command[1..] {
        let expanded = expand_from(folder, word.as_ref())?;
        words.extend(expanded.iter().map(|word| word.to_string_lossy().into_owned()));
    }
    Ok(words)
}

fn expand_from(folder: &Path, argument: &OsStr) -> anyhow::Result<Vec<OsString>> {
    let mut words = Vec::new();
    let mut pending = vec![argument.to_owned()];
    let mut files = 0;
    while let Some(word) = pending.pop() {
        let Some(text) = read(folder, &word) else {
            words.push(word);
            continue;
        };
        files += 1;
        ensure!(files <= MAX_FILES, "{}: response files name each other", argument.display());
        pending.extend(split(&text).into_iter().rev());
    }
    Ok(words)
}

/// Saves the words. Returns the argument that stands for them, and the file, deleted on drop.
pub fn write(words: &[OsString]) -> anyhow::Result<(OsString, TempPath)> {
    let write = || -> io::Result<_> {
        let mut file = NamedTempFile::with_prefix("dwindle-")?;
        file.write_all(&join(words))?;
        Ok(file.into_temp_path())
    };
    let path = write().context("cannot write a response file")?;
    Ok(([OsStr::new("@"), path.as_os_str()].into_iter().collect(), path))
}

/// A pipe stays unread: the real linker would find it empty.
fn read(folder: &Path, word: &OsStr) -> Option<Vec<u8>> {
    let path = folder.join(OsStr::from_bytes(word.as_bytes().strip_prefix(b"@")?));
    path.is_file().then(|| fs::read(path).ok())?
}

fn split(text: &[u8]) -> Vec<OsString> {
    let mut words = Vec::new();
    let mut word: Option<Vec<u8>> = None;
    let mut quote = None;
    let mut bytes = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text).iter().copied();
    while let Some(byte) = bytes.next() {
        if quote.is_none() && byte.is_ascii_whitespace() {
            words.extend(word.take());
            continue;
        }
        let word = word.get_or_insert_default();
        match byte {
            b'\\' => word.extend(bytes.next()),
            _ if quote == Some(byte) => quote = None,
            b'"' | b'\'' if quote.is_none() => quote = Some(byte),
            _ => word.push(byte),
        }
    }
    words.into_iter().chain(word).map(OsString::from_vec).collect()
}

fn join(words: &[OsString]) -> Vec<u8> {
    let mut text = Vec::new();
    for word in words {
        text.push(b'"');
        for &byte in word.as_bytes() {
            text.extend(matches!(byte, b'"' | b'\\').then_some(b'\\'));
            text.push(byte);
        }
        text.extend(b"\"\n");
    }
    text
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn quotes_and_backslashes_hold_words_together() {
        let words = split(br#" a\ b 'c "d'e "" f\"#);
        assert_eq!(words, ["a b", "c \"de", "", "f"]);
    }

    #[test]
    fn marks_of_a_windows_editor_are_no_part_of_a_word() {
        assert_eq!(split("\u{feff}-r\r\na.o\r\n".as_bytes()), ["-r", "a.o"]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_text_gives_words_that_survive_a_copy(text in r#"[a'"\\ \n\x00é]*"#) {
            let words = split(text.as_bytes());
            prop_assert_eq!(split(&join(&words)), words);
        }
    }
}
