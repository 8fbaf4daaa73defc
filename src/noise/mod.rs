//! The one model of noise: how it is estimated from data that was never seen clean, mapped, and drawn.

mod bands;
mod blank;
mod blocks;
mod character;
mod clipping;
mod curve;
mod fit;
mod grain;
mod map;
mod model;
mod outliers;
mod photons;
mod quiet;
mod survey;
#[cfg(test)]
mod tests;
mod texture;

pub(crate) use blank::without_blanks;
pub use character::{Character, Trend};
pub(crate) use clipping::Levels;
pub(crate) use curve::{Curve, Knot};
pub(crate) use grain::{BANDS, Grain};
pub(crate) use map::NoiseMap;
pub use model::Noise;
pub(crate) use photons::Photons;
