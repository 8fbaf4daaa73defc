//! Step sizes for a generator that comes with none, from a fixed probe of its curvature.

use burn::tensor::Tensor;

use super::Operator;
use crate::Context;
use crate::compute::{rows, scalar, value_and_gradient};
use crate::prior::Generator;
use crate::simulate::gaussian;

/// One over the loss's mean curvature: a first step for L-BFGS.
pub fn typical_step(generator: &Generator, operator: &Operator) -> f32 {
    step_after(generator, operator, 0)
}

/// One over its largest curvature: a fixed step that is stable.
pub fn safe_step(generator: &Generator, operator: &Operator) -> f32 {
    step_after(generator, operator, 6)
}

/// One over the curvature along a random direction, after some power iterations on it.
fn step_after(generator: &Generator, operator: &Operator, iterations: usize) -> f32 {
    let mut random = Context::default().random(0);
    let [draws, direction] =
        [(); 2].map(|()| rows(gaussian(&[8, generator.latent()], &mut random), &generator.device()));
    let at = generator.typical(draws);
    let (sample, size) = (generator.generate(at.clone()), 0.03 * scalar(at.clone().square().mean()).sqrt().max(1e-3));
    let nudge =
        |direction: Tensor<2>| direction.clone() / direction.square().mean_dim(1).sqrt().clamp_min(1e-20) * size;
    let moved = |nudge: Tensor<2>| {
        let moved = generator.generate(at.clone() + nudge) - sample.clone();
        // A mask only lowers the curvature, and differs from sample to sample.
        if matches!(operator, Operator::Mask(_)) { moved } else { operator.apply(moved) }.square().sum()
    };
    let nudge = (0..iterations).fold(nudge(direction), |last, _| nudge(value_and_gradient(&last, moved).1));
    scalar(nudge.clone().square().sum() / moved(nudge).clamp_min(1e-20))
}
