//! What lies under the events: a smooth drift, and noise.

use std::f32::consts::TAU;

use burn::tensor::Tensor;

use crate::compute::Spectrum;
use crate::frames::filter::filled;
use crate::frames::{Array, ArrayExt, stats};
use crate::noise::Noise;
use crate::operator::Grid;

/// Background is what has a period of more than this many reaches of the pulse. At 12, a curved
/// background got into the PSF.
const DRIFT: f32 = 8.0;

/// No model of real data holds beyond 40 dB, so cleaner data is treated as that noisy.
const LEAST_NOISE: f32 = 0.01;

/// The background is continued only as far into the margin as this share of its filter lies in the frame.
const LEAST_COVERAGE: f32 = 0.2;

/// Frames `[count, ...extent]` without the static scene and their means, in units of their noise.
pub struct Normalised {
    /// With a first guess where samples are missing.
    pub frames: Array,
    /// 0 there and 1 elsewhere, if there are any.
    seen: Option<Array>,
    /// Each frame's noise level.
    pub noises: Vec<f32>,
}

/// Frames on their grid, `[count, size]`.
#[derive(Clone)]
pub struct Observed {
    /// Zero in the margin.
    pub frames: Tensor<2>,
    /// 1 where there is a sample; one row stands for all if they are alike.
    pub seen: Tensor<2>,
}

impl Normalised {
    pub fn new(frames: Array, scene: &Array) -> Self {
        let mut frames = frames.zip(scene, |value, scene| value - scene);
        let normalise = |frame: &mut [f32]| {
            let mean = stats::mean(frame);
            frame.iter_mut().for_each(|value| *value -= mean);
            let noise = Noise::estimate_white(frame, scene.shape()).sigma.max(LEAST_NOISE * stats::rms(frame));
            frame.iter_mut().for_each(|value| *value /= noise.max(f32::MIN_POSITIVE));
            noise
        };
        let noises = frames.values_mut().chunks_mut(scene.len()).map(normalise).collect();
        Self { seen: frames.has_gaps().then(|| frames.seen()), frames: filled(frames, scene.ndim()), noises }
    }

    /// The first or the `later` half of each frame's first axis. Neighbouring frames may be alike, but these are not.
    pub fn half(&self, later: bool) -> Self {
        let mut shape = self.frames.shape().to_vec();
        shape[1] /= 2;
        let part = |all: &Array| all.resampled(&shape, |axis, i| if axis == 1 && later { i + shape[1] } else { i });
        Self { frames: part(&self.frames), seen: self.seen.as_ref().map(part), noises: self.noises.clone() }
    }

    /// The frames on a grid, times a `sign`.
    pub fn on(&self, grid: &Grid, sign: f32) -> Observed {
        let seen = self.seen.as_ref().map_or_else(|| grid.seen.clone(), |seen| grid.place(seen));
        Observed { frames: grid.place(&self.frames) * sign, seen }
    }
}

impl Observed {
    /// Some of the frames.
    pub fn part(&self, part: &std::ops::Range<usize>) -> Self {
        let own = |all: &Tensor<2>| {
            if all.dims()[0] == 1 { all.clone() } else { all.clone().narrow(0, part.start, part.len()) }
        };
        Self { frames: own(&self.frames), seen: own(&self.seen) }
    }
}

/// A grid, and the part of each frequency on it that a smooth background cannot explain.
#[derive(Clone)]
pub struct Scales {
    pub grid: Grid,
    /// A high-pass filter. Weighting the misfit by it is solving for the background.
    pub detail: Tensor<1>,
    low_pass: Spectrum,
    /// One over how much of the low-pass filter lies in the frame, `[1, size]`.
    coverage: Tensor<2>,
}

impl Scales {
    /// For a pulse whose autocorrelation has this `reach` along each axis.
    pub fn new(grid: Grid, reach: &[f32]) -> Self {
        let detail = grid.fourier.per_frequency(|radians| {
            let pace: f32 = radians.iter().zip(reach).map(|(w, reach)| (w / TAU * DRIFT * reach).powi(2)).sum();
            pace * pace / (1.0 + pace * pace)
        });
        let low_pass = Spectrum::real(1f32 - detail.clone());
        let coverage = grid.fourier.filter(grid.seen.clone(), &low_pass).clamp_min(LEAST_COVERAGE).recip();
        Self { grid, detail, low_pass, coverage }
    }

    /// The smooth part of frames `[count, size]` that are zero in the margin, continued over it.
    pub fn smooth(&self, frames: Tensor<2>) -> Tensor<2> {
        let mean = frames.clone().sum_dim(1) / self.grid.area() as f32;
        self.grid.fourier.filter((frames - mean.clone()) * self.grid.seen.clone(), &self.low_pass)
            * self.coverage.clone()
            + mean
    }

    /// The rest of them, still zero in the margin.
    pub fn flat(&self, frames: Tensor<2>) -> Tensor<2> {
        (frames.clone() - self.smooth(frames)) * self.grid.seen.clone()
    }
}
