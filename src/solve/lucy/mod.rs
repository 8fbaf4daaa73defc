//! Richardson–Lucy deconvolution of a volume.

mod formulas;
mod solver;

pub use solver::{Counts, LEAST_BACKGROUND, MOST_ROUNDS, richardson_lucy};
