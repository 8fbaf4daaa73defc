//! How far a generator's samples move with its latents and layers, from fixed random probes.

use burn::tensor::Tensor;

use crate::compute::{rows, scalar, value_and_gradient};
use crate::context::Context;
use crate::operator::Operator;
use crate::prior::Generator;
use crate::simulate::gaussian;

/// The latents that are probed. Their mean only sets step sizes and prices, for which a tenth is close enough.
const PROBES: usize = 16;

/// A probe's length against a latent's: far above rounding, and short enough to cross few of the ReLUs' kinks.
const NUDGE: f32 = 0.03;

/// Power iterations towards the direction of the largest curvature. Steps of up to twice its inverse are
/// stable, so they need only get within a factor of two.
const POWER_ITERATIONS: usize = 6;

/// One over the loss's mean curvature: a first step for L-BFGS.
pub fn typical_step(generator: &Generator, operator: &dyn Operator) -> f32 {
    step_after(generator, operator, 0)
}

/// One over its largest curvature: a fixed step that is stable.
pub fn safe_step(generator: &Generator, operator: &dyn Operator) -> f32 {
    step_after(generator, operator, POWER_ITERATIONS)
}

/// One over the curvature along a random direction, after some power iterations on it.
fn step_after(generator: &Generator, operator: &dyn Operator, iterations: usize) -> f32 {
    let mut draw = probes(generator);
    let (at, direction) = (generator.typical(draw(generator.latent())), draw(generator.latent()));
    let (sample, size) = (generator.generate(at.clone()), NUDGE * scalar(at.clone().square().mean()).sqrt().max(NUDGE));
    let nudge = |along: Tensor<2>| along.clone() / along.square().mean_dim(1).sqrt().clamp_min(1e-20) * size;
    let moved =
        |nudge: Tensor<2>| operator.apply(generator.generate(at.clone() + nudge) - sample.clone()).square().sum();
    let nudge = (0..iterations).fold(nudge(direction), |last, _| nudge(value_and_gradient(&last, moved).1));
    scalar(nudge.clone().square().sum() / moved(nudge).clamp_min(1e-20))
}

/// The squared change of the sample per squared change of the latent, and of each layer's output.
pub fn sensitivities(generator: &Generator) -> Vec<f32> {
    let (mut draw, widths) = (probes(generator), generator.decoder.widths());
    let latents = generator.typical(draw(widths[0]));
    let sample = generator.generate(latents.clone());
    let sensitivity = |(place, &width): (usize, &usize)| {
        let nudge = draw(width) * NUDGE;
        let nudged = |at: usize, values: Tensor<2>| if at == place { values + nudge.clone() } else { values };
        let output =
            generator.decoder.forward_with(nudged(0, latents.clone()), |layer, output| nudged(layer + 1, output));
        scalar((generator.finish(output) - sample.clone()).square().sum() / nudge.square().sum()).max(1e-12)
    };
    widths.iter().enumerate().map(sensitivity).collect()
}

/// Draws Gaussian rows of any width, the same for every job.
fn probes(generator: &Generator) -> impl FnMut(usize) -> Tensor<2> {
    let (mut random, device) = (Context::default().random(0), generator.device());
    move |width| rows(gaussian(&[PROBES, width], &mut random), &device)
}
