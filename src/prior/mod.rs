//! What is believed of clean signals: networks that were trained on them, and sparsity.

mod checkpoint;
mod dense;
mod generator;
mod proximal;
mod refiner;
mod roughness;
mod sparsity;
pub(crate) mod tensors;
mod unet;
pub(crate) mod view;

pub use checkpoint::{BUILT_IN, Checkpoint, FORMAT_VERSION};
pub use dense::Dense;
pub(crate) use dense::{compose, linear};
pub use generator::{Generator, Misfit, Samples};
pub(crate) use proximal::{Bounds, Prior};
pub(crate) use refiner::{Refiner, refined};
pub(crate) use roughness::{POOLED, Roughness, edge_weight, pull};
pub(crate) use sparsity::{FewEdges, Sparsity, TotalVariation};
pub(crate) use unet::Architecture;
pub use unet::{Frozen, UNet};
