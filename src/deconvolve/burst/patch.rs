//! The frames' brightness in one window, on which a grey picture and the kernels are improved in turn.

use std::ops::Range;

use burn::tensor::Tensor;

use super::field::Node;
use super::frames::Windows;
use super::kernel::without_specks;
use super::kernel_step::{Constraints, KernelStep};
use crate::compute::{Spectra, both, map_parts, rows, scalar, values};
use crate::frames::detail::energy;
use crate::frames::filter::box_mean;
use crate::frames::{Array, ArrayExt, stats};
use crate::operator::{FrameBlurs, Gradient, Grid, Operator};

/// The least unit of contrast, in noise levels. It keeps a blank window from dividing by nothing.
const LEAST_UNIT: f32 = 0.1;

/// The power that noise alone gives the gradients of a smoothed frame, over its own.
const NOISE_DETAIL: f32 = 0.15;

/// Brightness is counted from the window's mean, in a `unit` of contrast.
pub struct Patch<'a> {
    pub grid: &'a Grid,
    pub gradient: Gradient,
    pub unit: f32,
    /// The noise level, in that unit.
    pub noise: f32,
    /// The frames' mean, `[1, size]`.
    pub mean: Tensor<2>,
    /// How far the picture's edges are to be believed, `[1, size]`; and the sum of that.
    pub taper: Tensor<2>,
    pub area: f32,
    /// How much the stored value rises with a unit of brightness, `[1, size]`.
    slope: Tensor<2>,
    /// The sharpest frame's typical gradient.
    detail: f32,
    parts: Vec<Part>,
    step: KernelStep<'a>,
}

/// A few frames, and where they are seen: `[frames, size]`.
struct Part {
    frames: Range<usize>,
    values: Tensor<2>,
    seen: Tensor<2>,
}

/// Each part's kernels, `[frames, taps]`.
pub type Taps = Vec<Tensor<2>>;

/// The frames, with what is unseen filled in from a picture; and the size of what that leaves unexplained, `[1]`.
pub struct Filled {
    spectra: Vec<Spectra>,
    pub loss: Tensor<1>,
    /// The tapered mean of the squares in each place, `[1, size]`.
    squares: Tensor<2>,
}

impl<'a> Patch<'a> {
    /// `noise` is the level in the stored values. `unit` gives a contrast, from the frames `[count, ...grid]` and the
    /// sharpest one's typical gradient.
    pub fn new(windows: &Windows, grid: &'a Grid, noise: f32, unit: impl Fn(&Array, f32) -> f32) -> Self {
        let (device, (frames, clipped)) = (grid.device(), brightness(windows));
        let seen = clipped.as_ref().map_or_else(
            || windows.seen.clone(),
            |clipped| box_mean(clipped, 2, 1).zip(&windows.seen, |near, seen| seen * f32::from(near == 0.0)),
        );
        let taper = taper(&windows.seen, clipped.as_ref(), grid);
        let level = stats::mean(&frames.values());
        let noise = noise / windows.tone.slope(level);
        let detail = sharpest(&frames, &taper).1;
        let unit = unit(&frames, detail).max(noise * LEAST_UNIT).max(f32::EPSILON);
        let slope =
            rows(Array::stack(&[frames.mean_part().mapv_into(|light| windows.tone.slope(light) * unit)]), device);
        let frames = frames.mapv_into(|value| (value - level) / unit);
        let part = |part: Range<usize>| Part {
            values: rows(frames.parts_in(&part), device),
            seen: rows(seen.parts_in(&part), device),
            frames: part,
        };
        Self {
            grid,
            gradient: Gradient::new(&grid.fourier),
            unit,
            noise: noise / unit,
            slope,
            detail: detail / unit,
            mean: rows(Array::stack(&[seen_mean(&frames, &windows.seen)]), device),
            area: taper.sum().max(1.0),
            taper: rows(Array::stack(&[taper]), device),
            parts: grid.parts(frames.shape()[0]).into_iter().map(part).collect(),
            step: KernelStep::new(grid),
        }
    }

    pub fn count(&self) -> usize {
        self.parts[self.parts.len() - 1].frames.end
    }

    pub fn taps(&self, kernels: &Array) -> Taps {
        self.parts.iter().map(|part| rows(kernels.parts_in(&part.frames), self.grid.device())).collect()
    }

    pub fn kernels(&self, taps: Taps) -> Array {
        Array::new(&[&[self.count()], &self.grid.support[..]].concat(), values(Tensor::cat(taps, 0)))
    }

    /// See [`without_specks`].
    pub fn cleaned(&self, taps: Taps, share: f32) -> Taps {
        self.taps(&Array::stack(
            &self.kernels(taps).parts().map(|kernel| without_specks(kernel, share)).collect::<Vec<_>>(),
        ))
    }

    pub fn fill(&self, blurs: &FrameBlurs, picture: &Tensor<2>) -> Filled {
        let each = blurs.map_frames(picture.clone(), |_, i, model| {
            let Part { values, seen, .. } = &self.parts[i];
            let residual = (values.clone() - model.clone()) * seen.clone();
            (residual.clone().square().sum_dim(0), self.grid.fourier.spectra(model + residual))
        });
        let (squares, spectra): (Vec<_>, Vec<_>) = each.into_iter().unzip();
        let squares = squares.into_iter().reduce(|a, b| a + b).expect("there are frames") * self.taper.clone();
        Filled { spectra, loss: (squares.clone().sum() / (self.area * self.count() as f32)).sqrt(), squares }
    }

    /// The result, given the frames as they were last `filled`.
    pub fn node(&self, taps: Taps, filled: Filled, losses: Vec<Tensor<1>>) -> Node {
        let stored = (filled.squares * self.slope.clone().square()).sum() / (self.area * self.count() as f32);
        Node {
            kernels: self.kernels(taps),
            confidence: (self.detail.powi(2)
                / (scalar(filled.loss).powi(2).max(self.noise.powi(2) / 3.0) + f32::EPSILON)
                - NOISE_DETAIL)
                .max(1e-3)
                .powi(2)
                * self.area,
            losses: values(Tensor::cat(losses, 0) * self.unit),
            stored_misfit: scalar(stored).sqrt(),
        }
    }

    pub fn backprojection(&self, blurs: &FrameBlurs, filled: &Filled) -> Tensor<2> {
        let parts: Vec<_> = filled.spectra.iter().enumerate().collect();
        blurs.gather(&map_parts(self.grid.device(), &parts, |&(i, frames)| blurs.correlate(i, frames)))
    }

    /// Fits the kernels to some of a `picture`'s `edges`, where they stand out and brightness does not count. The frames
    /// were `filled` from it. `uncertainty` is what its errors add to the edges' spectrum.
    pub fn fit_kernels(
        &self,
        taps: &Taps,
        [picture, edges]: [&Tensor<2>; 2],
        uncertainty: Tensor<1>,
        filled: &Filled,
        constraints: Constraints,
    ) -> Taps {
        let (fourier, device, edges) = (&self.grid.fourier, self.grid.device(), edges.clone() * self.taper.clone());
        let tapered_off = || {
            let gradients = self.gradient.apply(picture.clone());
            fourier.spectra(gradients.clone() - gradients * self.taper.clone())
        };
        let (own, tapered_off) = both(device, || fourier.spectra(edges.clone()), tapered_off);
        // Noise lets a tap move by about the taps' own size, so where there are no edges it stays.
        let peakedness = Tensor::cat(taps.clone(), 0).square().sum() / self.count() as f32;
        let damping = peakedness.square().recip() * (constraints.damping * self.noise.powi(2)) + 1e-6;
        let normal = || {
            let known = fourier.correlation(&own, &tapered_off);
            self.step.normal(fourier.cross(&own, &own).re + uncertainty, &known, damping)
        };
        let correlations = || {
            let reversed = fourier.spectrum(self.gradient.adjoint(edges).flatten(0, 1)).conj();
            map_parts(device, &filled.spectra, |frames| {
                fourier.around_origin(fourier.frames(frames, Some(&reversed)), &self.grid.support)
            })
        };
        let (normal, correlations) = both(device, normal, correlations);
        map_parts(device, &taps.iter().zip(correlations).collect::<Vec<_>>(), |(taps, correlation)| {
            self.step.apply(&normal, Tensor::clone(taps), correlation.clone(), constraints)
        })
    }
}

/// The frames' brightness, and where it is clipped. A colour that is clipped far more than another is left out of it.
pub fn brightness(windows: &Windows) -> (Array, Option<Array>) {
    const FAR_MORE: f32 = 0.05;
    let Some(clipped) = &windows.clipped else { return (windows.light.mean_part(), None) };
    let shares: Vec<f32> = clipped.outer_iter().map(|own| own.sum() / own.len() as f32).collect();
    let kept: Vec<usize> =
        (0..shares.len()).filter(|&channel| shares[channel] < stats::extremes(&shares).0 + FAR_MORE).collect();
    let mean = |all: &Array| {
        if kept.len() == shares.len() {
            all.mean_part()
        } else {
            Array::stack(&kept.iter().map(|&channel| all.part(channel)).collect::<Vec<_>>()).mean_part()
        }
    };
    (mean(&windows.light), Some(mean(clipped)))
}

/// The mean of the `frames` that are `seen`, and where none is, of all.
fn seen_mean(frames: &Array, seen: &Array) -> Array {
    let weights = seen.mapv(|seen| seen.max(1e-4));
    (frames * &weights).mean_part() / weights.mean_part()
}

/// A weight that fades towards where most frames are unseen, and towards `clipped` highlights. Their edges came after
/// the blur, and would pin every kernel to a dot.
pub fn taper(seen: &Array, clipped: Option<&Array>, grid: &Grid) -> Array {
    /// Highlights are given a narrower berth if less than this share would be left.
    const ENOUGH: f32 = 0.25;
    let (radius, mut good) = (grid.support[0] / 2, seen.mean_part().mapv_into(|share| f32::from(share > 0.5)));
    if let Some(anywhere) = clipped.map(Array::mean_part) {
        let clear = |halo: usize| box_mean(&anywhere, 2, halo).zip(&good, |near, good| good * f32::from(near == 0.0));
        let enough = |clear: &Array| clear.sum() > ENOUGH * good.sum();
        good = [radius, radius / 2].into_iter().map(clear).find(enough).unwrap_or_else(|| clear(2));
    }
    // It is zero at an edge, where half of the box is good.
    let fade = (radius / 4).max(2);
    grid.box_mean(&good, fade).zip(&good, |share, good| good * (2.0 * share - 1.0).max(0.0).powi(2))
}

/// The sharpest of some `frames` `[count, height, width]` where there are these `weights`, and its typical gradient.
pub fn sharpest(frames: &Array, weights: &Array) -> (usize, f32) {
    let area = f64::from(weights.sum().max(1.0));
    let detail =
        |frame: Array| (stats::dot(&energy(&box_mean(&frame, 2, 1)).values(), &weights.values()) / area).sqrt() as f32;
    let details: Vec<f32> = frames.parts().map(detail).collect();
    let best = stats::argmax(details.iter().copied());
    (best, details[best])
}
