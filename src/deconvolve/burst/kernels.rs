//! Each frame's blur, by improving the kernels and a grey picture in turn.
//!
//! The model is frame = gain · (kernel ⊛ picture) + offset. Brightness is in units of the sharpest
//! frame's typical gradient. Early rounds pretend that there is much noise, so that the picture is a
//! cartoon of strong edges, which pulls the kernels away from the answer that explains nothing: a dot.

use std::ops::Range;

use burn::tensor::Tensor;

use super::exposure::{Exposure, Exposures};
use super::frames::Windows;
use super::observed::{Observed, patched};
use super::simplex::KernelStep;
use crate::compute::{extrapolate, map_parts, rows, values};
use crate::context::Context;
use crate::error::Result;
use crate::frames::detail::energy;
use crate::frames::filter::box_mean;
use crate::frames::{Array, ArrayExt, stats};
use crate::noise::Noise;
use crate::operator::{FrameBlurs, Gradient, Grid, Operator};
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

/// The pretended noise falls by this factor each round.
const DECAY: f32 = 0.85;

/// Strong edges are spared by this much over the number of frames: early that keeps kernels off a
/// dot, and late it would oversharpen.
const CONCAVITY: f32 = 1.2;

/// The total variation's weight is the noise's variance for the first number of frames, and grows with their
/// root up to the second. Half this weight leaves ghosts, and twice loses 0.7 dB.
const WEIGHED_FRAMES: [usize; 2] = [4, 8];

/// The pretended noise makes the picture uncertain too, by this over the frames' number squared.
/// Without that, two or three frames fall into dotty kernels.
const EARLY_VARIANCE: f32 = 7.0;

/// Noise below this level counts only in proportion towards the picture's uncertainty; all of it oversharpens.
const FAINT_NOISE: f32 = 0.5;

/// A kernel loses what is under this share of its peak per unit of noise, within these limits. Cutting 4% loses
/// real tails, and under 1% leaves a haze in noise.
const PRUNING: f32 = 0.1;
const PRUNED: [f32; 2] = [0.01, 0.02];

/// The gradients of the picture are weighted by this power of the trust. 0.5 would make the Hessian unbiased;
/// a little less makes its steps safe.
const TAPER: f32 = 0.4;

/// Compression leaves little noise in the finest detail, so at least this share of the last residual
/// is taken for noise.
const SMOOTHED_NOISE: f32 = 0.6;

/// How long to go on.
#[derive(Clone, Copy)]
pub struct Schedule {
    pub rounds: usize,
    /// The noise that the first round pretends, in typical gradients.
    pub first_noise: f32,
}

/// The result, in the windows' units.
pub struct Kernels {
    /// `[frames, side, side]`.
    pub kernels: Array,
    /// Against the first frame's.
    pub exposures: Vec<Exposure>,
    /// On the grid.
    pub picture: Array,
    /// `[frames, ...grid]`.
    pub residual: Array,
    /// How far each pixel's gradients count, `[frames, ...grid]`.
    pub trust: Array,
    pub sharpest: usize,
    /// The sharpest frame's typical gradient, and the noise level.
    pub unit: f32,
    pub noise: f32,
    /// The residual's size at the start and after each round.
    pub losses: Vec<f32>,
}

/// A few frames.
struct Part {
    frames: Range<usize>,
    observed: Observed,
    trust: Tensor<2>,
}

/// How well a picture and the kernels explain the frames.
struct Fit {
    exposures: Exposures,
    /// Of each part, at the sharpest frame's exposure.
    models: Vec<Tensor<2>>,
    residuals: Vec<Tensor<2>>,
    /// The trusted residuals' sum of squares, `[1]`.
    squares: Tensor<1>,
}

/// Improves `kernels`, and a `picture` on the grid if there is one yet.
pub fn estimate(
    windows: &Windows,
    grid: &Grid,
    kernels: &Array,
    picture: Option<&Array>,
    schedule: Schedule,
    context: &Context,
) -> Result<Kernels> {
    let (fourier, device, count) = (&grid.fourier, grid.device(), kernels.shape()[0]);
    let (frames, clipped) = (windows.light.mean_part(), windows.clipped.mean_part().mapv_into(f32::ceil));
    let (good, trust) = trusted(&windows.seen, &clipped, grid.support[0] / 2);
    let details = weighted_rms(&energy(&box_mean(&frames, 2, 1)), &trust);
    let sharpest = stats::argmax(details.iter().copied());
    let (unit, level) = (details[sharpest].max(f32::EPSILON.powi(2)), stats::mean(&frames.part(sharpest).values()));
    let normalised = |values: Array| values.mapv_into(|value| (value - level) / unit);
    let frames = normalised(frames);
    let start = picture.map_or_else(|| patched(&frames, &windows.seen, sharpest), |own| normalised(own.clone()));
    let clear = frames.clone().zip(&good, |value, good| if good > 0.0 { value } else { f32::NAN });
    let (noise, area) = (Noise::estimate_white(&clear.values(), clear.shape()).sigma, trust.sum().max(1.0));
    let taper = rows(Array::stack(&[trust.mean_part().powf(TAPER)]), device);
    let part = |part: Range<usize>| Part {
        observed: Observed::new(
            frames.parts_in(&part),
            rows(windows.seen.parts_in(&part), device),
            clipped.parts_in(&part),
        ),
        trust: rows(trust.parts_in(&part), device),
        frames: part,
    };
    let parts: Vec<Part> = grid.parts(count).into_iter().map(part).collect();

    let (step, gradient) = (KernelStep::new(grid), &Gradient::new(fourier));
    let mut picture = rows(Array::stack(&[box_mean(&start, 2, 1)]), device);
    let (mut ahead, mut admm) = (picture.clone(), Admm::new(picture.clone(), Some(gradient)));
    let mut taps: Vec<Tensor<2>> = parts.iter().map(|part| rows(kernels.parts_in(&part.frames), device)).collect();
    let (mut blurs, mut uncertainty, mut losses) =
        (FrameBlurs::new(grid, &taps), gradient.laplacian().zeros_like(), Vec::new());
    let numbers: Vec<usize> = (0..parts.len()).collect();
    let fit = loop {
        let round = losses.len();
        let fit = Fit::new(&parts, &blurs, &ahead, (round > 0).then_some(sharpest));
        let loss = (fit.squares.clone() / area).sqrt();
        losses.push(loss.clone());
        if round == schedule.rounds {
            break fit;
        }
        let fading = DECAY.powi(round as i32);
        let sigma = (loss * f32::from(round >= WARM_UP)).clamp_min((schedule.first_noise * fading).max(noise));

        // The kernels are fitted on gradients, where edges stand out and brightness does not count.
        let edges = fourier.spectra(gradient.apply(ahead.clone()) * taper.clone());
        let hessian = step.hessian(fourier.cross(&edges, &edges).re, uncertainty);
        let reversed = fourier.spectrum(ahead.clone().flatten(0, 1)).conj();
        let prune = (sigma.clone() * PRUNING).clamp(PRUNED[0], PRUNED[1]);
        taps = map_parts(device, &numbers, |&i| {
            let steep = gradient.weighted_laplacian(&fit.residuals[i], &parts[i].trust);
            let pull = fourier.around_origin(fourier.filter(steep, &reversed), &grid.support);
            step.apply(&hessian, taps[i].clone(), pull, prune.clone())
        });
        blurs = FrameBlurs::new(grid, &taps);

        // What is unseen is filled in from the model.
        let filled =
            map_parts(device, &numbers, |&i| blurs.correlate(i, fit.models[i].clone() + fit.residuals[i].clone()));
        let weight = sigma.clone().square() * (count.min(WEIGHED_FRAMES[1]) as f32 / WEIGHED_FRAMES[0] as f32).sqrt();
        let backprojection = blurs.gather(&filled);
        let prior = &TotalVariation { gradient, concavity: CONCAVITY / count as f32 * fading, pooled: false };
        let problem = Problem { operator: &blurs, backprojection, variance: weight.clone(), prior, level: KNEE.sqrt() };
        admm.run_from(ahead, &problem, STEPS, context)?;
        let rising = (round as f32 / WARM_UP as f32).min(1.0) * f32::from(round + 1 < schedule.rounds);
        (ahead, picture) = (extrapolate(&admm.fitted, &picture, MOMENTUM * rising), admm.fitted.clone());

        // The posterior variance of the picture's gradients.
        let variance = (sigma.square() * (EARLY_VARIANCE / (count * count) as f32 * fading))
            .clamp_min((noise / FAINT_NOISE).min(1.0) * noise * noise);
        let precision = blurs.power.clone() + gradient.laplacian() * (weight / KNEE);
        uncertainty =
            gradient.laplacian() * (variance * (area / count as f32)) / precision.clamp_min(f32::MIN_POSITIVE.sqrt());
    };

    let losses = values(Tensor::cat(losses, 0) * unit);
    Ok(Kernels {
        kernels: Array::new(kernels.shape(), values(Tensor::cat(taps, 0))),
        exposures: fit.exposures.in_units(unit, level).against(0).each(),
        picture: Array::new(fourier.shape(), values(picture * unit + level)),
        residual: Array::new(frames.shape(), values(Tensor::cat(fit.residuals, 0) * unit)),
        trust,
        sharpest,
        unit,
        noise: (noise * unit).max(SMOOTHED_NOISE * losses[schedule.rounds]),
        losses,
    })
}

impl Fit {
    /// Given a `reference` frame, each frame's exposure against it is fitted too.
    fn new(parts: &[Part], blurs: &FrameBlurs, picture: &Tensor<2>, reference: Option<usize>) -> Self {
        let device = picture.device();
        let modelled = blurs.map_frames(picture.clone(), |_, i, model| {
            let Part { frames, observed, trust } = &parts[i];
            let exposures = match reference {
                Some(_) => Exposures::fit(&observed.values, &model, trust),
                None => Exposures::neutral(frames.len(), &device),
            };
            (model, exposures)
        });
        let (models, exposures): (Vec<_>, Vec<_>) = modelled.into_iter().unzip();
        let exposures = Exposures::joined(exposures).against(reference.unwrap_or(0));
        let misfits = map_parts(&device, &parts.iter().zip(&models).collect::<Vec<_>>(), |&(part, model)| {
            let evened = Observed {
                values: exposures.undo(&part.frames, part.observed.values.clone()),
                ..part.observed.clone()
            };
            let residual = evened.misfit(model.clone());
            ((residual.clone().square() * part.trust.clone()).sum(), residual)
        });
        let (squares, residuals): (Vec<_>, Vec<_>) = misfits.into_iter().unzip();
        Self { exposures, models, residuals, squares: Tensor::cat(squares, 0).sum() }
    }
}

/// For each frame, the root of the weighted mean of its `squares`.
pub fn weighted_rms(squares: &Array, weights: &Array) -> Vec<f32> {
    let rms = |(squares, weights): (Array, Array)| {
        (stats::dot(&squares.values(), &weights.values()) as f32 / weights.sum().max(f32::MIN_POSITIVE)).sqrt()
    };
    squares.parts().zip(weights.parts()).map(rms).collect()
}

/// Where pixels are seen and clear of clipped highlights; and a weight that fades towards the rest,
/// whose edges would otherwise pin every kernel to a dot. `radius` is the kernels'.
fn trusted(seen: &Array, clipped: &Array, radius: usize) -> (Array, Array) {
    /// Highlights are given a narrower berth if less than this share would be left.
    const ENOUGH: f32 = 0.25;
    let anywhere = clipped.mean_part();
    let clear =
        |halo: usize| seen.clone().zip(&box_mean(&anywhere, 2, halo), |seen, near| seen * f32::from(near == 0.0));
    let enough = |good: &Array| good.sum() > ENOUGH * seen.sum();
    let good = [radius, radius / 2].into_iter().map(clear).find(enough).unwrap_or_else(|| clear(1));
    // The blur does not wrap around, so the margin is first brought to both sides.
    let fade = (radius / 4).max(2) as isize;
    let around = |radius: isize| {
        box_mean(&good.window(&[0, -fade, -fade], good.shape()), 2, radius as usize)
            .window(&[0, fade, fade], good.shape())
    };
    // It is zero at an edge, where half of the box is good, and wherever a neighbour is not.
    let trust = around(fade)
        .zip(&around(1), |wide, close| (2.0 * wide - 1.0).max(0.0).powi(2) * f32::from(close > 17.0 / 18.0));
    (good, trust)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compute::testing::{Trips, gpus, noise};
    use crate::deconvolve::burst::restore::restore;

    #[test]
    fn on_a_gpu_no_round_or_refill_visits_the_host() {
        for device in gpus() {
            let (grid, context) = (Grid::new(&[14, 14], &[3, 3], &device), Context::on(device));
            let (light, seen) = (noise(&[1, 2, 16, 16], 1), Array::ones(vec![2, 16, 16]));
            let mut windows = Windows { clipped: Array::zeros(light.shape()), light, seen };
            let kernels = Array::from_elem(vec![2, 3, 3], 1.0 / 9.0);
            let found = |rounds| {
                estimate(&windows, &grid, &kernels, None, Schedule { rounds, first_noise: 0.5 }, &context).unwrap()
            };
            assert_eq!(Trips::of_an_iteration(found), Trips::default());

            // A clipped pixel brings more refills, and one upload of where it is.
            let found = found(1);
            let few = Trips::of(|| restore(&windows, &grid, &found, &context));
            windows.clipped[[0; 4]] = 1.0;
            assert_eq!(
                Trips::of(|| restore(&windows, &grid, &found, &context)),
                Trips { uploads: few.uploads + 1, ..few }
            );
        }
    }
}
