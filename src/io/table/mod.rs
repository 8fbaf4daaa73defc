//! CSV and TSV: each column is a trace.

mod column;
mod header;
mod number;
mod read;
mod rows;
mod write;

pub use read::open;
pub use write::{Rows, write};
