//! How a signal becomes a recording: linear maps, their adjoints, and their least-squares steps.

mod convolution;
mod gradient;
mod grid;
mod linear;
mod masked;
mod matrix;
mod volume;
mod weighted;

pub(crate) use convolution::{Convolution, FrameBlurs};
pub(crate) use gradient::Gradient;
pub(crate) use grid::Grid;
pub use linear::{Damping, Identity, LeastSquares, Operator};
pub use masked::Masked;
pub(crate) use masked::Restricted;
pub use matrix::Matrix;
pub(crate) use volume::VolumeBlur;
pub(crate) use weighted::WeightedBlur;

#[cfg(test)]
mod tests;
