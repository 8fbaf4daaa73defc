//! TIFF pictures, stacks and hyperstacks.

mod describe;
mod description;
mod objective;
mod read;
mod relabel;
mod write;

pub use read::open;
pub use write::writer;
