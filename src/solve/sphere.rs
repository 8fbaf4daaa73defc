//! The unit sphere, and how far to step on it.

use burn::tensor::Tensor;

use crate::error::Result;

/// Armijo's rule: the share of the promised decrease that a step must deliver.
const SUFFICIENT: f32 = 0.1;

/// A search begins at this multiple of the last step, so that steps can grow again.
const GROWTH: f32 = 1.5;

/// A move this short is lost in the rounding of an `f32` loss.
const SHORTEST_MOVE: f32 = 2e-5;

/// The nearest point on the sphere.
pub fn retract(vector: Tensor<1>) -> Tensor<1> {
    vector.clone() / vector.square().sum().sqrt().clamp_min(f32::MIN_POSITIVE)
}

/// The part of `vector` that is tangent to the sphere at `point`: (I − hhᵀ) v.
pub fn project(point: &Tensor<1>, vector: Tensor<1>) -> Tensor<1> {
    vector.clone() - point.clone() * point.clone().dot(vector)
}

/// A backtracking line search, which remembers its last step.
pub struct Backtracking {
    longest: f32,
    last: f32,
}

impl Backtracking {
    pub fn new(longest: f32) -> Self {
        Self { longest, last: longest }
    }

    /// Halves the step until the loss falls enough for a gradient of this `length`. `trial` gives a step's
    /// decrease, and what it leads to. `None` if no step moves the point, or the length is not finite.
    pub fn search<T>(&mut self, length: f32, trial: impl Fn(f32) -> Result<(f32, T)>) -> Result<Option<T>> {
        let mut step = self.longest.min(GROWTH * self.last);
        while (SHORTEST_MOVE..f32::INFINITY).contains(&(step * length)) {
            let (decrease, next) = trial(step)?;
            if decrease > SUFFICIENT * step * length * length {
                self.last = step;
                return Ok(Some(next));
            }
            step /= 2.0;
        }
        Ok(None)
    }
}
