//! CSV and TSV: each column is a trace.

mod read;
mod write;

pub use read::open;
pub use write::{Rows, write};

/// A cell's number, which may have a decimal comma or a typographic minus.
fn number(cell: &str) -> Option<f64> {
    cell.parse().or_else(|_| cell.replace(',', ".").replace('−', "-").parse()).ok()
}
