//! Rewrites the tables that lead from addresses and names to units and entries.

mod aranges;

use crate::error::Result;
use crate::write::{Linker, Shared};

pub fn rewrite_indexes(
    shared: &Shared,
    linker: &mut Linker,
) -> Result<Vec<(&'static str, Vec<u8>)>> {
    Ok(vec![(".debug_aranges", aranges::write(shared, linker)?)])
}
