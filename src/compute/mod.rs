//! Devices, Fourier transforms and custom differentiable operations.
//!
//! Backends and vector instructions are named only here. Each operation is a plain burn tensor
//! expression; those that dominate a profile also have a CPU kernel, tested against it.

mod adam;
mod bands;
mod cells;
mod chunks;
mod combine;
mod conv;
mod custom;
mod device;
mod fft;
mod fourier;
mod fused;
mod host;
pub(crate) mod linalg;
pub(crate) mod modules;
mod origin;
mod penalty;
mod planes;
mod products;
mod quantile;
mod rectified;
mod simd;
mod sparse;
mod spectrum;
mod stencil;
#[cfg_attr(not(feature = "wgpu"), path = "no_gpu.rs")]
mod stockham;
mod transpose;
mod volume;
mod winograd;

pub(crate) use adam::Adam;
pub(crate) use bands::in_bands;
pub(crate) use cells::{CELL, cell_means, cell_means_of, of_cells};
pub(crate) use chunks::{aligned_ranges, both, frames_at_once, lanes, map_parts, ranges, stream};
pub(crate) use combine::{add_to_rows, combine, dot, extrapolate, row_dots};
pub(crate) use conv::{Filters, Then, conv3x3};
pub(crate) use custom::value_and_gradient;
pub use device::{Backend, guarded};
pub(crate) use device::{largest_tensor, on_cpu};
pub(crate) use fourier::{Fourier, fast_length};
pub(crate) use fused::{Formula, Operand, Real, fused};
pub(crate) use host::{array, indices, interleaved, map_rows, rows, scalar, swapped, tensor, values, vector};
pub(crate) use penalty::Penalty;
pub(crate) use quantile::quantile;
pub(crate) use rectified::rectified_product;
pub(crate) use simd::vectorised;
pub(crate) use spectrum::{Spectra, Spectrum};
pub(crate) use stencil::stencil;
pub(crate) use volume::VolumeFilter;
pub(crate) use winograd::CHANNEL_STEP;

#[cfg(test)]
pub(crate) mod testing;
