//! TIFF pictures, stacks and hyperstacks.

mod description;
mod read;
mod relabel;
mod write;

pub use read::open;
pub use write::writer;
