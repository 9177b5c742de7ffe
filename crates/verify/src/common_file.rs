//! A common file, read once for all the files that link it.

use std::sync::OnceLock;

use dwindle_dwarf::Sections;

use crate::compare::Catalog;
use crate::error::{Error, Result, Side};
use crate::read::Program;

/// A file that others link by `.gnu_debugaltlink`. It keeps what checks learn of it, so use one
/// value for all of them. They may run at the same time.
pub struct CommonFile<'a> {
    program: Program<'a>,
    catalog: OnceLock<Result<Catalog>>,
}

/// The common files that two files link: none for a file without a link.
#[derive(Clone, Copy, Default)]
pub struct CommonFiles<'a> {
    pub before: Option<&'a CommonFile<'a>>,
    pub after: Option<&'a CommonFile<'a>>,
}

impl<'a> CommonFile<'a> {
    pub fn new(sections: &'a Sections<'a>) -> Result<Self> {
        Ok(Self { program: Program::new(Side::Common, sections, None)?, catalog: OnceLock::new() })
    }

    pub(crate) fn program(&self) -> &Program<'a> {
        &self.program
    }

    /// Built outside the lock: a thread that waits for its helpers takes up other checks
    /// meanwhile, and one of those could ask for the catalog again.
    pub(crate) fn catalog(&self) -> Result<&Catalog> {
        let catalog = self.catalog.get().unwrap_or_else(|| {
            let built = Catalog::of_partial_units(&self.program);
            self.catalog.get_or_init(|| built)
        });
        catalog.as_ref().map_err(Error::clone)
    }
}
