//! The one model of noise: how it is estimated from data that was never seen clean, evened out, and drawn.

mod blocks;
mod clipping;
mod model;
mod photons;

pub(crate) use clipping::Levels;
pub use model::Noise;
