//! Finds what the output must hold: all that describes live code, data and types.

mod duplicates;
mod mark;

pub use duplicates::DroppedCode;

use crate::error::Result;
use crate::graph::Graph;
use crate::read::Input;

/// Sets how much of each node is kept.
pub fn mark_live(input: &Input, graph: &mut Graph) -> Result<DroppedCode> {
    duplicates::flag_duplicates(input, graph)?;
    mark::mark(input, graph)?;
    Ok(DroppedCode::new(graph))
}
