//! Each frame's blur, by improving the kernels and a grey picture in turn.
//!
//! The model is frame = gain · (kernel ⊛ picture) + offset. Brightness is in units of the sharpest
//! frame's typical slope. Early rounds pretend that there is much noise, so that the picture is a
//! cartoon of strong edges, which pulls the kernels away from the answer that explains nothing: a dot.

use std::ops::Range;

use burn::tensor::Tensor;

use super::exposure::{Exposure, Exposures};
use super::restore::{Observed, patched};
use super::shots::Windows;
use super::simplex::KernelStep;
use super::slopes::{KNEE, Sharpener, Smoothness, energy, shape, slopes, slopes_adjoint, softened};
use crate::compute::{Spectra, map_parts, rows, values};
use crate::deconvolve::grid::Grid;
use crate::frames::{Array, stats};

/// The pretended noise falls by this factor each round.
const DECAY: f32 = 0.85;

/// The picture is extrapolated between rounds, which are slow to move blur that all frames share.
/// From 0.6 to 0.8 did alike.
pub const MOMENTUM: f32 = 0.7;

/// Strong edges are spared by this much over the number of frames: early that keeps kernels off a
/// dot, and late it would oversharpen.
const SPARING: f32 = 1.2;

/// The pretended noise makes the picture uncertain too, by this over the frames' number squared.
/// Without that, two or three frames fall into dotty kernels.
const EARLY_DOUBT: f32 = 7.0;

/// Compression leaves little noise in the finest detail, so at least this share of the last residual
/// is taken for noise.
const SMOOTHED_NOISE: f32 = 0.6;

/// The result, in the windows' units.
pub struct Estimate {
    /// `[frames, side, side]`.
    pub kernels: Array,
    /// Against the first frame's.
    pub exposures: Vec<Exposure>,
    /// On the grid.
    pub picture: Array,
    /// `[frames, ...grid]`.
    pub residual: Array,
    /// How far each pixel's slopes count, `[frames, ...grid]`.
    pub trust: Array,
    pub sharpest: usize,
    /// The sharpest frame's typical slope, and the noise level.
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

/// Improves `kernels`, and a `picture` on the grid if there is one yet, for some `rounds`.
pub fn estimate(
    windows: &Windows,
    grid: &Grid,
    kernels: Array,
    picture: Option<&Array>,
    (rounds, first_noise): (usize, f32),
) -> Estimate {
    let (fourier, device, shape, count) = (&grid.fourier, grid.device(), shape(grid), kernels.shape[0]);
    let (frames, clipped) = (windows.light.mean_part(), windows.clipped.mean_part().map(f32::ceil));
    let (good, trust) = trusted(&windows.seen, &clipped, grid.support[0] / 2);
    let areas: Vec<f32> = trust.parts().map(|trust| trust.values.iter().sum::<f32>() + 1e-6).collect();
    let details: Vec<f32> = (energy(&softened(&frames, 1)).parts().zip(trust.parts()).zip(&areas))
        .map(|((energy, trust), area)| (stats::dot(&energy.values, &trust.values) as f32 / area).sqrt())
        .collect();
    let sharpest = stats::argmax(details.iter().copied());
    let (unit, level) = (details[sharpest].max(1e-12), stats::mean(&frames.part(sharpest).values));
    let frames = frames.map(|value| (value - level) / unit);
    let start = picture.map_or_else(
        || patched(&frames, &windows.seen, sharpest),
        |picture| picture.clone().map(|value| (value - level) / unit),
    );
    let noise = noise_level(&frames, &good);
    // A power of 0.5 would make the Hessian unbiased; a little less makes its steps safe.
    let window = rows(Array::stack(&[trust.mean_part().map(|trust| trust.powf(0.4))]), device);
    let parts: Vec<Part> = (grid.parts(count).into_iter())
        .map(|part| Part {
            observed: Observed::new(frames.slice(&part), rows(windows.seen.slice(&part), device), clipped.slice(&part)),
            trust: rows(trust.slice(&part), device),
            frames: part,
        })
        .collect();

    let step = KernelStep::new(grid);
    let mut picture = rows(Array::stack(&[softened(&start, 1)]), device);
    let (mut ahead, mut sharpener) = (picture.clone(), Sharpener::new(grid, &picture));
    let blur = |taps: Tensor<2>| (taps.clone(), grid.kernels(taps));
    let mut blurs: Vec<(Tensor<2>, Spectra)> =
        map_parts(device, &parts, |part| blur(rows(kernels.slice(&part.frames), device)));
    let (mut doubt, mut losses, numbers) =
        (sharpener.roughness.zeros_like(), Vec::new(), (0..parts.len()).collect::<Vec<_>>());
    let (exposures, residuals) = loop {
        let (round, sharp) = (losses.len(), fourier.spectrum(ahead.clone().flatten(0, 1)));
        let modelled = map_parts(device, &numbers, |&i| {
            let (part, model) = (&parts[i], fourier.frames(&blurs[i].1, Some(&sharp)));
            let exposures = if round > 0 {
                Exposures::fit(&part.observed.values, &model, &part.trust)
            } else {
                Exposures::neutral(part.frames.len(), device)
            };
            (model, exposures)
        });
        let (models, exposures): (Vec<_>, Vec<_>) = modelled.into_iter().unzip();
        let exposures = Exposures::joined(exposures).against(sharpest);
        let misfits = map_parts(device, &numbers, |&i| {
            let Part { frames, observed, trust } = &parts[i];
            let evened = Observed { values: exposures.undo(frames, observed.values.clone()), ..observed.clone() };
            let residual = evened.misfit(models[i].clone());
            ((residual.clone().square() * trust.clone()).sum(), residual)
        });
        let (squares, residuals): (Vec<_>, Vec<_>) = misfits.into_iter().unzip();
        let loss = (Tensor::cat(squares, 0).sum() / areas.iter().sum::<f32>()).sqrt();
        losses.push(loss.clone());
        if round == rounds {
            break (exposures, residuals);
        }

        // The kernels are fitted on slopes, where edges stand out and brightness does not count.
        let fading = DECAY.powi(round as i32);
        let sigma = (loss * f32::from(round > 3)).clamp_min((first_noise * fading).max(noise));
        let edges =
            fourier.spectra(Tensor::cat(slopes(ahead.clone(), shape).map(|slope| slope * window.clone()).into(), 0));
        let (hessian, reversed) = (step.hessian(fourier.cross(&edges, &edges).re, doubt), sharp.conj());
        // Cutting 4% of the peak loses real tails, and under 1% leaves a haze in noise.
        let prune = (sigma.clone() / 10.0).clamp(0.01, 0.02);
        let stepped = map_parts(device, &numbers, |&i| {
            let (trust, residual) = (&parts[i].trust, residuals[i].clone());
            let steep = slopes_adjoint(slopes(residual.clone(), shape).map(|slope| slope * trust.clone()), shape);
            let pull = fourier.around_origin(grid.filter(steep, &reversed), &grid.support);
            let (taps, blur) = blur(step.apply(&hessian, blurs[i].0.clone(), pull, prune.clone()));
            let sums =
                (fourier.cross(&blur, &fourier.spectra(models[i].clone() + residual)), fourier.cross(&blur, &blur).re);
            ((taps, blur), sums)
        });
        let sums: Vec<_>;
        (blurs, sums) = stepped.into_iter().unzip();
        let (data, power) = sums.into_iter().reduce(|a, b| (a.0 + b.0, a.1 + b.1)).expect("there are frames");

        // Half this weight leaves ghosts, and twice loses 0.7 dB.
        let weight = sigma.clone().square() * (count.min(8) as f32 / 4.0).sqrt();
        let smoothness = Smoothness { weight: weight.clone(), sparing: SPARING / count as f32 * fading, pooled: false };
        let next = sharpener.run(ahead, &[data], &power, smoothness);
        let push = if round + 1 < rounds { MOMENTUM * (round as f32 / 4.0).min(1.0) } else { 0.0 };
        (ahead, picture) = (next.clone() + (next.clone() - picture) * push, next);
        // The picture's posterior variance. In faint noise, counting all of it oversharpens.
        let variance = (sigma.square() * (EARLY_DOUBT / (count * count) as f32 * fading))
            .clamp_min((2.0 * noise).min(1.0) * noise * noise);
        let roughness = sharpener.roughness.clone();
        doubt = roughness.clone() * (variance * stats::mean(&areas))
            / (power + roughness * (weight / KNEE)).clamp_min(1e-12);
    };

    let losses = values(Tensor::cat(losses, 0) * unit);
    Estimate {
        kernels: Array::new(&kernels.shape, values(Tensor::cat(blurs.into_iter().map(|blur| blur.0).collect(), 0))),
        exposures: exposures.in_units(unit, level).against(0).each(),
        picture: Array::new(&shape, values(picture * unit + level)),
        residual: Array::new(&frames.shape, values(Tensor::cat(residuals, 0) * unit)),
        trust,
        sharpest,
        unit,
        noise: (noise * unit).max(SMOOTHED_NOISE * losses[rounds]),
        losses,
    }
}

/// Where pixels are seen and clear of clipped highlights; and a weight that fades towards the rest,
/// whose edges would otherwise pin every kernel to a dot.
fn trusted(seen: &Array, clipped: &Array, radius: usize) -> (Array, Array) {
    let anywhere = clipped.mean_part();
    let clear = |halo: usize| seen.clone().zip(&softened(&anywhere, halo), |seen, near| seen * f32::from(near == 0.0));
    let enough = |good: &Array| stats::mean(&good.values) > stats::mean(&seen.values) / 4.0;
    let good = [radius, radius / 2].into_iter().map(clear).find(enough).unwrap_or_else(|| clear(1));
    // The blur does not wrap around, so the margin is first brought to both sides.
    let fade = (radius / 4).max(2);
    let around = |radius: usize| {
        softened(&good.window(&[0, -(fade as isize), -(fade as isize)], &good.shape), radius)
            .window(&[0, fade as isize, fade as isize], &good.shape)
    };
    let trust =
        around(fade).zip(&around(1), |wide, close| (2.0 * wide - 1.0).max(0.0).powi(2) * f32::from(close > 0.999));
    (good, trust)
}

/// From the median of the finest diagonal detail, which blur leaves to the noise.
fn noise_level(frames: &Array, good: &Array) -> f32 {
    let width = frames.shape[2];
    let bend = |i: usize| frames.values[i - 1] - 2.0 * frames.values[i] + frames.values[i + 1];
    let inside = (width + 1..frames.values.len() - width - 1).step_by(frames.values.len() >> 17 | 1);
    let inside = inside.filter(|&i| good.values[i - width - 1] * good.values[i] * good.values[i + width + 1] > 0.0);
    stats::median(inside.map(|i| (bend(i - width) - 2.0 * bend(i) + bend(i + width)).abs())) * stats::MEDIAN_TO_SIGMA
        / 6.0
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compute::testing::{Trips, gpus, noise};
    use crate::deconvolve::burst::restore::restore;

    #[test]
    fn on_a_gpu_no_round_or_refill_visits_the_host() {
        for device in gpus() {
            let grid = Grid::new(&[14, 14], &[3, 3], &device);
            let (light, seen) = (noise(&[1, 2, 16, 16], 1), Array::zeros(&[2, 16, 16]).map(|_| 1.0));
            let mut windows = Windows { clipped: Array::zeros(&light.shape), light, seen };
            let kernels = Array::zeros(&[2, 3, 3]).map(|_| 1.0 / 9.0);
            let found = |rounds| estimate(&windows, &grid, kernels.clone(), None, (rounds, 0.5));
            assert_eq!(Trips::of_an_iteration(found), Trips::default());

            // A clipped pixel brings more refills, and one upload of where it is.
            let found = found(1);
            let few = Trips::of(|| restore(&windows, &grid, &found));
            windows.clipped.values[0] = 1.0;
            assert_eq!(Trips::of(|| restore(&windows, &grid, &found)), Trips { uploads: few.uploads + 1, ..few });
        }
    }
}
