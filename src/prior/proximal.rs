//! What every prior can do.

use burn::tensor::Tensor;

use crate::error::Result;
use crate::operator::Gradient;

/// A belief about clean signals, in the form of a denoiser. For a penalty g that is its proximal
/// operator: the z that minimises ‖z − v‖² / 2 level² + g(z).
pub trait Prior {
    /// One step from `noisy` signals `[count, size]`, with white noise of this `level`, towards clean ones.
    fn step(&self, noisy: Tensor<2>, level: f32) -> Result<Tensor<2>>;

    /// The gradient, if that is what it judges and is given, instead of the signals themselves.
    fn gradient(&self) -> Option<&Gradient> {
        None
    }
}

/// Every value lies between two, and is otherwise as likely as any other.
pub struct Bounds(pub f32, pub f32);

impl Prior for Bounds {
    fn step(&self, noisy: Tensor<2>, _: f32) -> Result<Tensor<2>> {
        Ok(noisy.clamp(self.0, self.1))
    }
}

/// One belief and then another.
impl<A: Prior, B: Prior> Prior for (A, B) {
    fn step(&self, noisy: Tensor<2>, level: f32) -> Result<Tensor<2>> {
        self.1.step(self.0.step(noisy, level)?, level)
    }
}
