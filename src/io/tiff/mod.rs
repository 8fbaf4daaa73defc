//! TIFF pictures, stacks and hyperstacks. `pages` decodes values; each program's file says how its pages are arranged.

mod arrangement;
mod describe;
mod directory;
mod imagej;
mod objective;
mod ome;
mod pages;
mod read;
mod scanimage;
mod shaped;
mod tags;
mod units;
mod write;

pub use read::open;
pub use write::writer;
