//! Gradient descent on the unit sphere.

use burn::tensor::Tensor;

use crate::compute::{scalar, values};
use crate::error::Result;

/// Armijo's rule: the share of the promised decrease that a step must deliver.
const SUFFICIENT: f32 = 0.1;

/// A move this short is lost in the rounding of an `f32` loss.
const SHORTEST_MOVE: f32 = 2e-5;

/// Newton steps converge at least quadratically, so after a move this short little is left.
const SHORTEST_NEWTON_MOVE: f32 = 0.05;

/// How long each step is.
#[derive(Clone, Copy, Debug)]
pub enum Step {
    /// Always this η.
    Fixed(f32),
    /// At most this η, halved until the loss falls enough.
    Backtracking(f32),
    /// Newton's step, for a loss whose Hessian near the answer is about this multiple of the identity.
    Newton {
        /// The multiple.
        curvature: f32,
    },
}

/// Why a descent ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Stop {
    /// Steps no longer moved the point.
    Converged,
    /// It used all its iterations.
    Exhausted,
}

/// A finished descent.
pub struct Descent {
    /// The last point, of unit length.
    pub point: Tensor<1>,
    /// The loss at the start and after each iteration.
    pub losses: Vec<f32>,
    /// Why it ended.
    pub stop: Stop,
}

/// The nearest point on the sphere.
pub fn retract(vector: Tensor<1>) -> Tensor<1> {
    vector.clone() / vector.square().sum().sqrt().clamp_min(1e-30)
}

/// The part of `vector` that is tangent to the sphere at `point`: (I − hhᵀ) v.
pub fn project(point: &Tensor<1>, vector: Tensor<1>) -> Tensor<1> {
    vector.clone() - point.clone() * point.clone().dot(vector)
}

/// Minimises a loss, given with its Euclidean gradient, by h ← retract(h − η ∂f(h)). `visit` sees
/// the point after each iteration.
///
/// # Errors
/// Those of `loss`.
pub fn descend(
    start: Tensor<1>,
    loss: impl Fn(&Tensor<1>) -> Result<(Tensor<1>, Tensor<1>)>,
    step: Step,
    iterations: usize,
    mut visit: impl FnMut(&Tensor<1>),
) -> Result<Descent> {
    let evaluate = |point: Tensor<1>| loss(&point).map(|(value, gradient)| (point, value, gradient));
    let (mut point, mut value, mut gradient) = evaluate(retract(start))?;
    let (mut losses, mut last_step) = (value.clone().pad([(0, iterations)], 0.0), f32::INFINITY);
    for iteration in 1..=iterations {
        let tangent = project(&point, gradient.clone());
        let after = |change: Tensor<1>| evaluate(retract(point.clone() - change));
        let length = |vector: &Tensor<1>| scalar(vector.clone().square().sum()).sqrt();
        let next = match step {
            Step::Fixed(eta) => Some(after(tangent * eta)?),
            Step::Newton { curvature } => {
                let change = tangent / (curvature - point.clone().dot(gradient));
                (SHORTEST_NEWTON_MOVE..f32::INFINITY).contains(&length(&change)).then(|| after(change)).transpose()?
            }
            Step::Backtracking(longest) => {
                let (mut eta, slope) = (longest.min(1.5 * last_step), length(&tangent));
                loop {
                    if eta * slope < SHORTEST_MOVE || !slope.is_finite() {
                        break None;
                    }
                    let trial = after(tangent.clone() * eta)?;
                    if scalar(value.clone() - trial.1.clone()) > SUFFICIENT * eta * slope * slope {
                        last_step = eta;
                        break Some(trial);
                    }
                    eta /= 2.0;
                }
            }
        };
        let Some(next) = next else {
            return Ok(Descent { point, losses: values(losses.narrow(0, 0, iteration)), stop: Stop::Converged });
        };
        (point, value, gradient) = next;
        losses = losses.slice_assign(iteration..iteration + 1, value.clone());
        visit(&point);
    }
    Ok(Descent { point, losses: values(losses), stop: Stop::Exhausted })
}

#[cfg(test)]
mod tests {
    use burn::tensor::Device;

    use super::*;
    use crate::compute::testing::assert_close;
    use crate::compute::{value_and_gradient, vector};

    #[test]
    fn a_quadratic_form_is_least_along_its_smallest_eigenvector() {
        let [weights, start] =
            [vec![3.0, 1.0, 2.0], vec![1.0, 0.5, -1.0]].map(|values| vector(values, &Device::flex()));
        let loss = |point: &Tensor<1>| Ok(value_and_gradient(point, |h| (h.square() * weights.clone()).sum()));
        for (step, stop) in [(Step::Fixed(0.1), Stop::Exhausted), (Step::Backtracking(10.0), Stop::Converged)] {
            let descent = descend(start.clone(), loss, step, 100, |_| ()).unwrap();
            assert_close(&values(descent.point), &[0.0, 1.0, 0.0], 2e-3);
            assert_eq!(descent.stop, stop);
        }
    }
}
