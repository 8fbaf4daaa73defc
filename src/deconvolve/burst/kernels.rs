//! Each frame's blur, by improving the kernels and a grey picture in turn.
//!
//! The model is frame = gain · (kernel ⊛ picture) + offset. Brightness is in units of the sharpest
//! frame's typical slope. Early rounds pretend that there is much noise, so that the picture is a
//! cartoon of strong edges, which pulls the kernels away from the answer that explains nothing: a dot.

use std::ops::Range;

use burn::tensor::Tensor;

use super::restore::{Observed, patched};
use super::shots::Windows;
use super::simplex::KernelStep;
use super::slopes::{KNEE, Sharpener, Smoothness, energy, shape, slopes, slopes_adjoint, softened};
use crate::compute::{Spectra, map_parts, rows, scalar, tensor, values};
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

/// How a frame is exposed: its values are gain · light + offset.
#[derive(Clone, Copy)]
pub struct Exposure {
    pub gain: f32,
    pub offset: f32,
}

/// The result, in the windows' units.
pub struct Estimate {
    /// `[frames, side, side]`.
    pub kernels: Array,
    /// Against the sharpest frame's.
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
    mut kernels: Array,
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

    let small = Grid::new(&grid.support, &grid.support, device);
    let mut picture = rows(Array::stack(&[softened(&start, 1)]), device);
    let (mut ahead, mut sharpener) = (picture.clone(), Sharpener::new(grid, &picture));
    let mut blurs: Vec<Spectra> = map_parts(device, &parts, |part| grid.kernels(&kernels.slice(&part.frames)));
    let (mut doubt, mut losses, numbers) =
        (sharpener.roughness.zeros_like(), Vec::new(), (0..parts.len()).collect::<Vec<_>>());
    for round in 0.. {
        let sharp = fourier.spectrum(ahead.clone().flatten(0, 1));
        let (models, exposures): (Vec<_>, Vec<_>) =
            map_parts(device, &numbers, |&i| parts[i].exposed(fourier.frames(&blurs[i], Some(&sharp)), round > 0))
                .into_iter()
                .unzip();
        let exposures = against(&exposures.concat(), sharpest);
        let residuals = map_parts(device, &numbers, |&i| {
            let residual = parts[i].observed.exposed(&exposures[parts[i].frames.clone()]).misfit(models[i].clone());
            (scalar((residual.clone().square() * parts[i].trust.clone()).sum()), residual)
        });
        let loss = (residuals.iter().map(|(squares, _)| squares).sum::<f32>() / areas.iter().sum::<f32>()).sqrt();
        losses.push(loss * unit);
        if round == rounds {
            let restored = |exposure: &Exposure| Exposure {
                offset: exposure.offset * unit + level * (1.0 - exposure.gain),
                ..*exposure
            };
            let residual = Array::new(
                &frames.shape,
                values(Tensor::cat(residuals.into_iter().map(|(_, residual)| residual).collect(), 0) * unit),
            );
            let (picture, exposures) =
                (Array::new(&shape, values(picture * unit + level)), exposures.iter().map(restored).collect());
            return Estimate {
                kernels,
                exposures,
                picture,
                residual,
                trust,
                sharpest,
                unit,
                noise: noise.max(SMOOTHED_NOISE * loss) * unit,
                losses,
            };
        }

        // The kernels are fitted on slopes, where edges stand out and brightness does not count.
        let fading = DECAY.powi(round as i32);
        let sigma = (first_noise * fading).max(noise).max(if round > 3 { loss } else { 0.0 });
        let edges =
            fourier.spectra(Tensor::cat(slopes(ahead.clone(), shape).map(|slope| slope * window.clone()).into(), 0));
        let (step, reversed) = (KernelStep::new(grid, &small, fourier.cross(&edges, &edges).re, doubt), sharp.conj());
        let stepped = map_parts(device, &numbers, |&i| {
            let (part, residual) = (&parts[i], residuals[i].1.clone());
            let steep = slopes_adjoint(slopes(residual.clone(), shape).map(|slope| slope * part.trust.clone()), shape);
            let pull = Array::new(&[part.frames.len(), shape[0], shape[1]], values(grid.filter(steep, &reversed)));
            let pull = pull.window(
                &[0, -(grid.support[0] as isize / 2), -(grid.support[1] as isize / 2)],
                &[part.frames.len(), grid.support[0], grid.support[1]],
            );
            // Cutting 4% of the peak loses real tails, and under 1% leaves a haze in noise.
            let kernels = step.apply(&kernels.slice(&part.frames), pull, (sigma / 10.0).clamp(0.01, 0.02));
            let blur = grid.kernels(&kernels);
            let sums =
                (fourier.cross(&blur, &fourier.spectra(models[i].clone() + residual)), fourier.cross(&blur, &blur).re);
            ((kernels.values, blur), sums)
        });
        let (each, sums): (Vec<_>, Vec<_>) = stepped.into_iter().unzip();
        let (data, power) = sums.into_iter().reduce(|a, b| (a.0 + b.0, a.1 + b.1)).expect("there are frames");
        let taps: Vec<Vec<f32>>;
        (taps, blurs) = each.into_iter().unzip();
        kernels.values = taps.concat();

        // Half this weight leaves ghosts, and twice loses 0.7 dB.
        let weight = (count.min(8) as f32 / 4.0).sqrt() * sigma * sigma;
        let next = sharpener.run(
            ahead,
            &[data],
            &power,
            Smoothness { weight, sparing: SPARING / count as f32 * fading, pooled: false },
        );
        let push = if round + 1 < rounds { MOMENTUM * (round as f32 / 4.0).min(1.0) } else { 0.0 };
        (ahead, picture) = (next.clone() + (next.clone() - picture) * push, next);
        // The picture's posterior variance. In faint noise, counting all of it oversharpens.
        let variance =
            ((2.0 * noise).min(1.0) * noise * noise).max(EARLY_DOUBT / (count * count) as f32 * sigma * sigma * fading);
        let roughness = sharpener.roughness.clone();
        doubt = roughness.clone() * (variance * stats::mean(&areas))
            / (power + roughness * (weight / KNEE)).clamp_min(1e-12);
    }
    unreachable!("the last round returns")
}

impl Part {
    /// The model, and each frame's exposure against it by regression, or else a neutral one.
    fn exposed(&self, model: Tensor<2>, regress: bool) -> (Tensor<2>, Vec<Exposure>) {
        if !regress {
            return (model, vec![Exposure { gain: 1.0, offset: 0.0 }; self.frames.len()]);
        }
        let (frames, area) = (self.observed.values.clone(), self.trust.clone().sum_dim(1) + 1e-6);
        let [mean, centre] =
            [&frames, &model].map(|values| (values.clone() * self.trust.clone()).sum_dim(1) / area.clone());
        let weighted = (model.clone() - centre.clone()) * self.trust.clone();
        let gain = ((weighted.clone() * frames).sum_dim(1) / (weighted * model.clone()).sum_dim(1).clamp_min(1e-20))
            .clamp(0.25, 4.0);
        let both = values(Tensor::cat(vec![gain.clone(), mean - gain * centre], 1));
        (model, both.chunks(2).map(|both| Exposure { gain: both[0], offset: both[1] }).collect())
    }
}

/// The exposures against one of them.
pub fn against(exposures: &[Exposure], reference: usize) -> Vec<Exposure> {
    let Exposure { gain, offset } = exposures[reference];
    exposures
        .iter()
        .map(|own| Exposure { gain: own.gain / gain, offset: own.offset - own.gain / gain * offset })
        .collect()
}

impl Observed {
    fn exposed(&self, exposures: &[Exposure]) -> Self {
        let column = |of: fn(&Exposure) -> f32| {
            tensor(exposures.iter().map(of).collect(), [exposures.len(), 1], &self.values.device())
        };
        Self {
            values: (self.values.clone() - column(|own| own.offset)) * column(|own| own.gain.recip()),
            ..self.clone()
        }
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
