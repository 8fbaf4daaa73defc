//! Devices, Fourier transforms and custom differentiable operations.
//!
//! Backends and vector instructions are named only here. Each operation is a plain burn tensor
//! expression; those that dominate a profile also have a CPU kernel, tested against it.

mod adam;
mod chunks;
mod conv;
mod custom;
mod device;
mod dft;
mod fft;
mod fourier;
mod host;
pub(crate) mod linalg;
mod origin;
mod penalty;
mod quantile;
mod rectified;
mod simd;
mod sparse;
mod spectrum;
mod winograd;

pub(crate) use adam::Adam;
pub(crate) use chunks::{frame_parts, lanes, map_parts, ranges, stream};
pub(crate) use conv::conv3x3;
pub(crate) use custom::{value_and_gradient, value_and_gradients};
pub use device::Backend;
pub(crate) use device::on_cpu;
pub(crate) use fourier::{Fourier, fast_length};
pub(crate) use host::{indices, interleaved, rows, scalar, tensor, values, vector};
pub use penalty::Penalty;
pub(crate) use quantile::quantile;
pub(crate) use rectified::rectified_product;
pub(crate) use spectrum::{Spectra, Spectrum};
pub(crate) use winograd::CHANNEL_STEP;

#[cfg(test)]
pub(crate) mod testing;
