//! Kernels from a cartoon: the picture with the fewest edges that explains the frames.
//!
//! A cartoon's edges are sharp whatever the kernel, which pulls the kernel away from the answer that explains nothing: a
//! dot. It needs no second frame, and finds the shape of a large blur from a poor start.

use burn::tensor::Tensor;
use burn::tensor::activation::relu;

use super::field::Node;
use super::frames::Windows;
use super::kernel_step::Constraints;
use super::patch::{Filled, Patch};
use crate::compute::{both, extrapolate, scalar};
use crate::context::Context;
use crate::error::Result;
use crate::frames::detail::energy;
use crate::frames::filter::shrunk;
use crate::frames::{Array, ArrayExt, stats};
use crate::operator::{FrameBlurs, Grid, Operator};
use crate::prior::FewEdges;
use crate::solve::{Admm, Problem};

/// The shorter side of the picture on which an edge costs this much, in squared typical gradients. Each octave up keeps
/// this share of the cost.
const COARSEST: f32 = 58.0;
const FIRST_COST: f32 = 3.5;
const PER_OCTAVE: f32 = 0.3025;

/// An edge costs at least this many noise variances.
const LEAST_COST: f32 = 11.0;

/// Rounds on each level, and on the last; and those that are added on the coarsest, where they cost little.
const ROUNDS: [f32; 2] = [6.0, 3.0];
const CHEAP_ROUNDS: f32 = 3.31;

/// While the kernel finds its shape, and in the last rounds, which find its taps.
const COARSE: Round = Round { cost: FINE.cost, weakest: 0.06, ridge: 0.09, pruning: 0.2 };
const FINE: Round = Round { cost: 0.047, weakest: 0.02, ridge: 0.03, pruning: 0.1 };
const FINE_ROUNDS: usize = 4;

const CONSTRAINTS: Constraints =
    Constraints { simplex: false, steps: 20, pruning: 0.0, compactness: 0.0, damping: 20.0 };

/// A part of a kernel with under this share of its light is a speck.
const SPECK: f32 = 0.035;

/// The kernels are extrapolated between rounds.
const MOMENTUM: f32 = 0.3;

/// A cartoon is drawn in this many steps. The power at which an edge is kept falls from the first of these to the second
/// times the root of its cost.
const STEPS: usize = 4;
const THRESHOLDS: [f32; 2] = [12.5, 0.26];

/// How much an edge's neighbours count towards keeping it.
const POOLING: f32 = 0.06;

/// The side of the thumbnail that gives the unit.
const THUMBNAIL: f32 = 96.0;

/// What one round assumes.
#[derive(Clone, Copy)]
pub struct Round {
    /// What an edge costs, in squared typical gradients.
    cost: f32,
    /// Edges with under this share of the typical one's power are left out of the kernels' fit.
    weakest: f32,
    /// The edges' errors, as a share of their power.
    ridge: f32,
    pruning: f32,
}

/// The rounds on a picture whose shorter side is this long, and whether it is the `last` of the pyramid.
pub fn rounds(side: usize, last: bool) -> Vec<Round> {
    let size = side as f32 / COARSEST;
    let count = (ROUNDS[usize::from(last)] + CHEAP_ROUNDS / size).round() as usize;
    // A level is half an octave.
    let cost = |round: usize| FIRST_COST * PER_OCTAVE.powf(size.log2() + 0.5 * round as f32 / count as f32);
    let coarse = (0..count).map(|round| Round { cost: cost(round).max(COARSE.cost), ..COARSE });
    coarse.chain(vec![FINE; if last { FINE_ROUNDS } else { 0 }]).collect()
}

/// The unit is the typical gradient of a thumbnail, which the blur has not yet flattened.
pub fn patch<'a>(windows: &Windows, grid: &'a Grid, noise: f32) -> Patch<'a> {
    Patch::new(windows, grid, noise, |frames, _| {
        let view = frames.part(0).window(&[0, 0], &grid.extent);
        let thumbnail = shrunk(&view, (grid.extent[0].min(grid.extent[1]) as f32 / THUMBNAIL).max(1.0));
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
        let (edges, power);
        (filled, (edges, power)) = both(
            patch.grid.device(),
            || patch.fill(&blurs, &admm.fitted),
            || strong_edges(&admm.clean, round.weakest, &patch.taper),
        );
        losses.push(filled.loss.clone());
        let (ridge, constraints) =
            (power * (round.ridge / patch.count() as f32), Constraints { pruning: round.pruning, ..CONSTRAINTS });
        let fitted = patch.fit_kernels(&taps, [&admm.fitted, &edges], ridge, &filled, constraints);
        let next = patch.cleaned(fitted, SPECK);
        let ahead = |(next, last)| {
            let ahead = relu(extrapolate(next, last, MOMENTUM));
            ahead.clone() / ahead.sum_dim(1)
        };
        blurs = FrameBlurs::new(patch.grid, &next.iter().zip(&taps).map(ahead).collect::<Vec<_>>());
        taps = next;
    }
    Ok(patch.node(taps, filled, losses))
}

/// The `edges` that have at least this share of the typical one's power; and all their power under the `taper`.
fn strong_edges(edges: &Tensor<2>, weakest: f32, taper: &Tensor<2>) -> (Tensor<2>, Tensor<1>) {
    let squares = edges.clone().square().sum_dim(0);
    let typical = squares.clone().square().sum() / squares.clone().sum().clamp_min(f32::MIN_POSITIVE);
    let strong = relu(squares.clone() - (typical * weakest).unsqueeze()).sign();
    (edges.clone() * strong.clone(), (squares * strong * taper.clone()).sum())
}

/// How far the edges of the cartoon under these `kernels` are spread: their ℓ1 norm over their ℓ2 norm (Krishnan et al.,
/// 2011). Blur that is left spreads them, and so do the ghosts of a wrong kernel.
pub fn density(patch: &Patch, kernels: &Array, context: &Context) -> Result<f32> {
    const COST: f32 = 0.5;
    const REFILLS: usize = 3;
    let blurs = FrameBlurs::new(patch.grid, &patch.taps(kernels));
    let mut admm = Admm::new(patch.mean.clone(), Some(&patch.gradient));
    for _ in 0..REFILLS {
        draw(patch, &blurs, &patch.fill(&blurs, &admm.fitted), COST, &mut admm, context)?;
    }
    let squares = patch.gradient.apply(admm.fitted).square().sum_dim(0) * patch.taper.clone();
    Ok(scalar(squares.clone().sqrt().sum() / (squares.sum() * patch.area).sqrt().clamp_min(f32::MIN_POSITIVE)))
}

/// Improves the cartoon, by keeping ever weaker edges and holding it ever closer to them.
fn draw(
    patch: &Patch,
    blurs: &FrameBlurs,
    filled: &Filled,
    cost: f32,
    admm: &mut Admm,
    context: &Context,
) -> Result<()> {
    let (cost, backprojection) = (cost.max(LEAST_COST * patch.noise.powi(2)), patch.backprojection(blurs, filled));
    let prior = &FewEdges { gradient: &patch.gradient, pooling: POOLING };
    let (first, last) = (THRESHOLDS[0], THRESHOLDS[1] * cost.sqrt());
    (0..STEPS).try_for_each(|step| {
        let level = (first * (last / first).powf(step as f32 / (STEPS - 1) as f32)).sqrt();
        let variance = Tensor::full([1], cost, patch.grid.device());
        admm.split(
            &Problem { operator: blurs, backprojection: backprojection.clone(), variance, prior, level },
            context,
        )
    })
}
