//! A pulse of any shape, and events on the grid of samples, by a lasso.
//!
//! Each frame is divided by its own noise level, so every threshold here is in units of the noise.

mod background;
mod fit;
mod judge;
mod learn;
mod model;
mod refit;
mod start;

pub use background::Normalised;
pub use learn::{Learner, Sighting};
pub use model::Model;
