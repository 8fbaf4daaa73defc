//! A microscope's z-stack: the known blur in three dimensions, with the noise of photons.

mod job;
mod mismatch;
pub(super) mod survey;
mod tiles;

pub use job::restore_volumes;
pub use tiles::division as division_of_volumes;
