//! A microscope's z-stack: the known blur in three dimensions, with the noise of photons.

mod job;
mod mismatch;
mod survey;
mod tiles;

pub use job::restore_volumes;
