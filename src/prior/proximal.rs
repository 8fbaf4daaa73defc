//! What every prior can do.

use burn::tensor::Tensor;

use crate::compute::tensor;
use crate::error::Result;
use crate::frames::colour::OPPONENT;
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

/// A prior of grey planes, applied to three colours in the basis that leaves nearly all detail in one.
pub struct InOpponentColours<P>(pub P);

impl<P: Prior> Prior for InOpponentColours<P> {
    fn step(&self, noisy: Tensor<2>, level: f32) -> Result<Tensor<2>> {
        if noisy.dims()[0] != OPPONENT.len() {
            return self.0.step(noisy, level);
        }
        let basis = tensor(OPPONENT.concat(), [3, 3], &noisy.device());
        // One plane at a time holds a third of the memory.
        let planes = basis.clone().matmul(noisy).split(1, 0).into_iter().map(|plane| self.0.step(plane, level));
        Ok(basis.transpose().matmul(Tensor::cat(planes.collect::<Result<_>>()?, 0)))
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
