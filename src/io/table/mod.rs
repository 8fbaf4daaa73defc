//! CSV and TSV: each column is a trace.

mod cell;
mod read;
mod write;

pub use read::open;
pub use write::{Rows, write};
