//! Prints text that may come from a user's file, so that it stays text.

use std::fmt::{Display, Write as _};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::Context;

/// Whether a terminal would act on this character, or reorder the text around it.
pub fn is_command(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

pub fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        if is_command(character) {
            escaped.extend(character.escape_default());
        } else {
            escaped.push(character);
        }
    }
    escaped
}

/// A path for people to read. Bytes that are not UTF-8 appear as `\xNN`.
pub fn path(path: &Path) -> String {
    let mut text = String::new();
    for chunk in path.as_os_str().as_bytes().utf8_chunks() {
        let _ = write!(text, "{}{}", escape(chunk.valid()), chunk.invalid().escape_ascii());
    }
    text
}

/// Writes to standard output. A reader that has left, as `head` does, is no error.
pub fn print(text: &str) -> anyhow::Result<()> {
    print_bytes(text.as_bytes()).map(drop)
}

/// Says whether the reader is still there.
pub fn print_bytes(bytes: &[u8]) -> anyhow::Result<bool> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(false),
        result => result.map(|()| true).context("cannot write the report"),
    }
}

/// Writes one line to standard error.
pub fn complain(message: impl Display) {
    let line = format!("dwindle: {}\n", escape(&message.to_string()));
    // There is nowhere left to report a failure to.
    let _ = io::stderr().write_all(line.as_bytes());
}
