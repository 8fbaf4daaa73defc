//! Optimisers. They know nothing of the losses that they minimise.

pub(crate) mod lbfgs;
pub mod sphere;
