//! Kernels from a cartoon: the picture with the fewest edges that explains the frames.
//!
//! A cartoon's edges are sharp whatever the kernel, which pulls the kernel away from the answer that explains nothing: a
//! dot. It needs no second frame, and finds the shape of a large blur from a poor start.

use burn::tensor::Tensor;
use burn::tensor::activation::relu;

use super::field::Node;
use super::frames::Windows;
use super::kernel_step::Constraints;
use super::knob::knob;
use super::patch::{Filled, Patch};
use crate::compute::{extrapolate, scalar};
use crate::context::Context;
use crate::error::Result;
use crate::frames::detail::energy;
use crate::frames::filter::shrunk;
use crate::frames::{Array, ArrayExt, stats};
use crate::operator::{FrameBlurs, Grid, Operator};
use crate::prior::FewEdges;
use crate::solve::{Admm, Problem};

/// What one round assumes.
#[derive(Clone, Copy)]
pub struct Round {
    /// What an edge costs, in squared typical gradients.
    pub cost: f32,
    /// Edges with under this share of the typical one's power are left out of the kernels' fit.
    pub weakest: f32,
    /// The edges' errors, as a share of their power.
    pub ridge: f32,
    pub pruning: f32,
}

/// The rounds on a picture whose shorter side is this long, and whether it is the `last` of the pyramid.
pub fn rounds(side: usize, last: bool) -> Vec<Round> {
    let count = (knob(if last {"lrounds"} else {"rounds"}, if last {3.0} else {6.0}) + knob("r0", 4.0) * 48.0 / side as f32).round() as usize;
    let cost = |round: usize| (knob("w0", 3.5) * knob("lwd", 0.55).powf(2.0 * (side as f32 / 58.0).log2() + round as f32 / count as f32)).max(knob("wmin", 0.047));
    let coarse = (0..count).map(|round| Round { cost: cost(round), weakest: knob("tz", 0.06), ridge: knob("ra", 0.09), pruning: knob("prune", 0.2) });
    let fine = Round { cost: knob("fw", 0.047), weakest: knob("ftz", 0.02), ridge: knob("fra", 0.03), pruning: knob("fp", 0.1) };
    coarse.chain(vec![fine; if last { knob("fr", 4.0) as usize } else { 0 }]).collect()
}

/// The unit is the typical gradient of a thumbnail, which the blur has not yet flattened.
pub fn patch<'a>(windows: &Windows, grid: &'a Grid, noise: f32) -> Patch<'a> {
    Patch::new(windows, grid, noise, |frames, _| {
        let view = frames.part(0).window(&[0, 0], &grid.extent);
        let thumbnail = shrunk(&view, (grid.extent[0].min(grid.extent[1]) as f32 / knob("u", 96.0)).max(1.0));
        let inner: Vec<usize> = thumbnail.shape().iter().map(|length| length - 1).collect();
        stats::mean(&energy(&thumbnail).window(&[0, 0], &inner).values()).sqrt()
    })
}

/// Improves the `kernels`.
pub fn estimate(patch: &Patch, kernels: &Array, rounds: &[Round], context: &Context) -> Result<Node> {
    let mut admm = Admm::new(patch.mean.clone(), Some(&patch.gradient));
    let (mut taps, mut losses) = (patch.taps(kernels), Vec::new());
    let mut blurs = FrameBlurs::new(patch.grid, &taps);
    let mut filled = patch.fill(&blurs, &admm.fitted);
    for round in rounds {
        draw(patch, &blurs, &filled, round.cost, &mut admm, context)?;
        filled = patch.fill(&blurs, &admm.fitted);
        losses.push(filled.loss.clone());

        let squares = admm.clean.clone().square().sum_dim(0);
        let typical = squares.clone().square().sum() / squares.clone().sum().clamp_min(f32::MIN_POSITIVE);
        let strong = relu(squares.clone() - (typical * (round.weakest / (patch.count() as f32).powf(knob("rn2", 0.0)))).unsqueeze()).sign();
        let power = (squares * strong.clone() * patch.taper.clone()).sum();
        let constraints = Constraints { simplex: false, steps: knob("ks", 20.0) as usize, pruning: round.pruning, compactness: if patch.count() == 1 { knob("c1", 0.0) } else { knob("c2", 0.0) } };
        let fitted = patch.fit_kernels(&taps, [&admm.fitted, &(admm.clean.clone() * strong)], power * (round.ridge / (patch.count() as f32).powf(knob("rn", 1.0))), &filled, constraints);
        let next = patch.cleaned(fitted, knob("parts", 0.035));
        let ahead = |(next, last)| {
            let ahead = relu(extrapolate(next, last, knob("mk", 0.3)));
            ahead.clone() / ahead.sum_dim(1)
        };
        blurs = FrameBlurs::new(patch.grid, &next.iter().zip(&taps).map(ahead).collect::<Vec<_>>());
        taps = next;
    }
    Ok(patch.node(taps, filled, losses))
}

/// How far the edges of the cartoon under these `kernels` are spread: their ℓ1 norm over their ℓ2 norm (Krishnan et al.,
/// 2011). Blur that is left spreads them, and so do the ghosts of a wrong kernel.
pub fn density(patch: &Patch, kernels: &Array, context: &Context) -> Result<f32> {
    let blurs = FrameBlurs::new(patch.grid, &patch.taps(kernels));
    let mut admm = Admm::new(patch.mean.clone(), Some(&patch.gradient));
    for _ in 0..knob("dr", 3.0) as usize {
        draw(patch, &blurs, &patch.fill(&blurs, &admm.fitted), knob("cw", 0.5), &mut admm, context)?;
    }
    let squares = patch.gradient.apply(admm.fitted).square().sum_dim(0) * patch.taper.clone();
    Ok(scalar(squares.clone().sqrt().sum() / (squares.sum() * patch.area).sqrt().clamp_min(f32::MIN_POSITIVE)))
}

/// Improves the cartoon, by keeping ever weaker edges and holding it ever closer to them.
fn draw(patch: &Patch, blurs: &FrameBlurs, filled: &Filled, cost: f32, admm: &mut Admm, context: &Context) -> Result<()> {
    let (cost, backprojection) = (cost.max(knob("nz", 11.0) * patch.noise.powi(2)), patch.backprojection(blurs, filled));
    let (prior, steps) = (&FewEdges { gradient: &patch.gradient, pooling: knob("pl", 0.06) }, knob("n", 4.0) as usize);
    let (first, last) = (knob("t0", 12.5), knob("t1", 0.26) * cost.sqrt());
    (0..steps).try_for_each(|step| {
        let level = (first * (last / first).powf(step as f32 / (steps - 1) as f32)).sqrt();
        let variance = Tensor::full([1], cost, patch.grid.device());
        admm.split(&Problem { operator: blurs, backprojection: backprojection.clone(), variance, prior, level }, context)
    })
}
