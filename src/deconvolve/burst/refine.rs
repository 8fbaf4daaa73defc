//! Exact kernels from several frames, in turn with a total-variation picture.
//!
//! The frames pin each other's kernels, but for a blur that all share. Early rounds pretend that there is much noise,
//! so that the picture has strong edges only, which settles that.

use burn::tensor::Tensor;

use super::field::Node;
use super::frames::Windows;
use super::kernel_step::Constraints;
use super::patch::Patch;
use crate::compute::extrapolate;
use crate::context::Context;
use crate::error::Result;
use crate::frames::Array;
use crate::operator::{FrameBlurs, Grid, Operator};
use crate::prior::TotalVariation;
use crate::solve::{Admm, Problem};

/// ADMM's shrinkage threshold, in typical gradients. From 0.4 to 2 did alike.
pub const KNEE: f32 = 0.8;

/// ADMM steps between two refills of what is unseen.
pub const STEPS: usize = 3;

/// The picture is extrapolated between rounds, which are slow to move blur that all frames share.
/// From 0.6 to 0.8 did alike.
pub const MOMENTUM: f32 = 0.7;

/// In the first rounds the residual is the kernels' own error. So the momentum rises over these, and only
/// after them does the residual count as noise.
const WARM_UP: usize = 4;

/// The first round pretends to this much noise, in typical gradients, and each one keeps this share of what is pretended.
const PRETENDED: f32 = 0.23;
const FADING: f32 = 0.83;

/// The total variation's weight is this many noise variances for this number of frames, and grows with their root. Half this
/// weight leaves ghosts, and twice loses 0.7 dB.
const WEIGHT: f32 = 1.2;
const WEIGHED_FRAMES: f32 = 4.0;

/// Noise below this level counts only in proportion towards the picture's uncertainty; all of it oversharpens.
const FAINT_NOISE: f32 = 0.5;

/// The early picture's uncertainty, in pretended variances over the squared number of frames.
const UNCERTAINTY: f32 = 8.0;

const CONSTRAINTS: Constraints =
    Constraints { simplex: true, steps: 25, pruning: 0.075, compactness: 0.016, damping: 2.0 };

/// Parts of a kernel with under this share of its light are removed, in the last round and once in this many before.
const SPECK: f32 = 0.02;
const CLEANED_EVERY: usize = 3;

/// The unit is the sharpest frame's typical gradient.
pub fn patch<'a>(windows: &Windows, grid: &'a Grid, noise: f32) -> Patch<'a> {
    Patch::new(windows, grid, noise, |_, detail| detail)
}

/// Improves the `kernels`.
pub fn estimate(patch: &Patch, kernels: &Array, rounds: usize, context: &Context) -> Result<Node> {
    let (gradient, count, noise, device) = (&patch.gradient, patch.count() as f32, patch.noise, patch.grid.device());
    let (mut picture, mut ahead) = (patch.mean.clone(), patch.mean.clone());
    let (mut admm, mut taps, mut losses) =
        (Admm::new(picture.clone(), Some(gradient)), patch.taps(kernels), Vec::new());
    let mut blurs = FrameBlurs::new(patch.grid, &taps);
    let mut filled = patch.fill(&blurs, &picture);
    // The first pass only finds the picture.
    for pass in 0..=rounds {
        let round = pass.saturating_sub(1);
        let fading = FADING.powi(round as i32);
        let pretended = Tensor::full([1], (PRETENDED * fading).max(noise), device);
        let sigma = if round >= WARM_UP { filled.loss.clone().max_pair(pretended) } else { pretended };
        let weight = sigma.clone().square() * (WEIGHT * (count / WEIGHED_FRAMES).sqrt());
        let prior = &TotalVariation { gradient, concavity: fading / count, pooled: false };
        let backprojection = patch.backprojection(&blurs, &filled);
        let problem = Problem { operator: &blurs, backprojection, variance: weight.clone(), prior, level: KNEE.sqrt() };
        admm.run_from(ahead, &problem, STEPS, context)?;
        let rising = (round as f32 / WARM_UP as f32).min(1.0) * f32::from(pass < rounds);
        (ahead, picture) = (extrapolate(&admm.fitted, &picture, MOMENTUM * rising), admm.fitted.clone());
        filled = patch.fill(&blurs, &ahead);
        losses.push(filled.loss.clone());
        if pass == 0 {
            continue;
        }

        // The posterior variance of the picture's gradients.
        let variance = (sigma.square() * (UNCERTAINTY / (count * count) * fading))
            .clamp_min((noise / FAINT_NOISE).min(1.0) * noise * noise);
        let precision = blurs.power.clone() + gradient.laplacian() * (weight / KNEE);
        let uncertainty =
            gradient.laplacian() * (variance * patch.area) / precision.clamp_min(f32::MIN_POSITIVE.sqrt());
        let edges = gradient.apply(ahead.clone());
        taps = patch.fit_kernels(&taps, [&ahead, &edges], uncertainty, &filled, CONSTRAINTS);
        if (rounds - pass).is_multiple_of(CLEANED_EVERY) {
            taps = patch.cleaned(taps, SPECK);
        }
        blurs = FrameBlurs::new(patch.grid, &taps);
    }
    Ok(patch.node(taps, filled, losses))
}

#[cfg(test)]
mod tests {
    use super::super::tone::Tone;
    use super::*;
    use crate::compute::testing::{Trips, gpus, noise};

    #[test]
    fn on_a_gpu_a_round_visits_the_host_only_to_remove_specks() {
        for device in gpus() {
            let (grid, context) = (Grid::new(&[14, 14], &[3, 3], &device), Context::on(device));
            let (light, seen) = (noise(&[1, 2, 16, 16], 1), Array::ones(vec![2, 16, 16]));
            let windows = Windows { light, inside: seen.clone(), seen, clipped: None, white: 9.0, tone: Tone::Linear };
            let kernels = Array::from_elem(vec![2, 3, 3], 1.0 / 9.0);
            let found = |rounds| estimate(&patch(&windows, &grid, 0.1), &kernels, rounds, &context).unwrap();
            assert_eq!(Trips::of_an_iteration(found), Trips::default());
        }
    }
}
