//! One way in which two files differ.

use std::fmt;

/// Something that the rewritten file lost, changed or made up. Its text is safe to print.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Difference {
    /// The name of the compile unit in which it shows.
    pub unit: Option<String>,
    pub before: Option<Site>,
    pub after: Option<Site>,
    pub what: String,
}

/// An entry of one of the files.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Site {
    /// In `.debug_info`, or for a DWARF 4 type unit in `.debug_types`.
    pub offset: u64,
    /// Its tag and qualified name.
    pub title: String,
}

impl Difference {
    pub(crate) fn new(what: impl Into<String>) -> Self {
        Self { unit: None, before: None, after: None, what: what.into() }
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        if let Some(unit) = &self.unit {
            write!(formatter, "{unit}: ")?;
        }
        match (&self.before, &self.after) {
            (Some(old), Some(new)) if old.title == new.title => {
                write!(
                    formatter,
                    "{} (at {:#x} before, {:#x} after): ",
                    old.title, old.offset, new.offset
                )?;
            }
            (Some(old), Some(new)) => write!(
                formatter,
                "{} (at {:#x} before) and {} (at {:#x} after): ",
                old.title, old.offset, new.title, new.offset
            )?,
            (Some(old), None) => {
                write!(formatter, "{} (at {:#x} before): ", old.title, old.offset)?
            }
            (None, Some(new)) => write!(formatter, "{} (at {:#x} after): ", new.title, new.offset)?,
            (None, None) => {}
        }
        formatter.write_str(&self.what)
    }
}
