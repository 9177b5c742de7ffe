//! The source file that a file number stands for.

use std::borrow::Cow;

use super::Unit;
use super::strings::of_text;
use super::unit::Value;
use crate::digest::{mix, mix_all, of_bytes};
use crate::error::Fault;

const NO_SUCH_FILE: u64 = 0x6e6f_6669_6c65;

/// How strictly two paths are compared.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Spelling {
    /// Without `.` and `x/..`: one header, reached in two ways, is one file.
    Normalized,
    /// As a debugger prints it, and with the checksum and source text if there are any.
    Exact,
}

impl<'a> Unit<'a> {
    #[inline]
    pub(super) fn file_digest(&self, number: u64, spelling: Spelling) -> Result<u64, Fault> {
        let Some(known) = self.files.get(number as usize) else {
            return Ok(mix(NO_SUCH_FILE, number));
        };
        let known = &known[spelling as usize];
        if known.get() == 0 {
            known.set(self.compute_file_digest(number, spelling)?);
        }
        Ok(known.get())
    }

    /// A digest of the whole file table, numbering included.
    pub fn file_table_digest(&self) -> Result<u64, Fault> {
        let mut numbers = 0..self.files.len() as u64;
        numbers.try_fold(0, |all, number| Ok(mix(all, self.file_digest(number, Spelling::Exact)?)))
    }

    #[cold]
    fn compute_file_digest(&self, number: u64, spelling: Spelling) -> Result<u64, Fault> {
        let Some(path) = self.path(number, spelling)? else {
            return Ok(mix(NO_SUCH_FILE, number));
        };
        let file = self.lines.as_ref().and_then(|lines| lines.header().file(number));
        let (Spelling::Exact, Some(file)) = (spelling, file) else {
            return Ok(of_bytes(&path));
        };
        let source = file.source().map_or(Ok(of_text(b"")), |text| self.string_digest(text))?;
        Ok(mix_all([of_bytes(&path), of_bytes(file.md5()), source]))
    }

    pub(super) fn path(&self, number: u64, spelling: Spelling) -> Result<Option<Vec<u8>>, Fault> {
        let Some(header) = self.lines.as_ref().map(|lines| lines.header()) else {
            return Ok(None);
        };
        let Some(file) = header.file(number).filter(|_| number != 0 || header.version() >= 5)
        else {
            return Ok(None);
        };
        let text = |value: Option<Value<'a>>| match value {
            None => Ok(Cow::default()),
            Some(Value::DebugStrRefSup(offset)) if self.program.common.is_none() => {
                Ok(common_file_path(offset.0).into())
            }
            Some(value) => self.string(value).map(Cow::from),
        };
        let directory = text(file.directory(header))?;
        let recorded = join(&directory, &text(Some(file.path_name()))?);
        let base = match self.inner.comp_dir {
            Some(directory) => directory.slice().into(),
            None if header.version() >= 5 => text(header.directory(0))?,
            None => text(self.root()?.attr_value(gimli::DW_AT_comp_dir))?,
        };
        let is_base = file.directory_index() == 0 && directory == base;
        // With -ffile-prefix-map=ROOT=. both are relative to ROOT, not one to the other.
        let is_remapped = spelling == Spelling::Normalized
            && file.directory_index() != 0
            && !base.starts_with(b"/")
            && recorded.starts_with(b"./");
        let is_whole = is_base || is_remapped || recorded.starts_with(b"/");
        let path = if is_whole { recorded } else { join(&base, &recorded) };
        Ok(Some(if spelling == Spelling::Exact { path } else { normalize(&path) }))
    }
}

fn common_file_path(offset: usize) -> Vec<u8> {
    format!("<string {offset:#x} of the common file>").into_bytes()
}

fn join(directory: &[u8], name: &[u8]) -> Vec<u8> {
    if directory.is_empty() || name.starts_with(b"/") {
        return name.to_vec();
    }
    [directory.strip_suffix(b"/").unwrap_or(directory), b"/", name].concat()
}

fn normalize(path: &[u8]) -> Vec<u8> {
    let mut parts: Vec<&[u8]> = Vec::with_capacity(16);
    for part in path.split(|&byte| byte == b'/') {
        match part {
            b"" | b"." => {}
            b".." if parts.last().is_some_and(|last| last != b"..") => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    let root: &[u8] = if path.starts_with(b"/") { b"/" } else { b"" };
    [root, &parts.join(&b'/')].concat()
}
