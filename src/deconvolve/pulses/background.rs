//! What lies under the events: a static scene, a smooth drift, and noise.

use std::f32::consts::{FRAC_PI_2, TAU};

use burn::tensor::Tensor;

use crate::compute::Spectrum;
use crate::deconvolve::grid::Grid;
use crate::error::Result;
use crate::frames::{Array, Stack, stats};

/// From this many pictures on, each pixel's lower quartile is within a third of the noise.
const STATIC_FRAMES: usize = 16;

/// Background is what has a period of more than this many reaches of the pulse. At 12, a curved
/// background got into the PSF.
const DRIFT: f32 = 8.0;

/// What a movie shows in every frame: each pixel's lower quartile. Traces have no such thing.
pub fn static_scene(stack: &Stack) -> Result<Array> {
    if stack.extent().len() == 1 || stack.count() < STATIC_FRAMES {
        return Ok(Array::zeros(&stack.extent()));
    }
    let frames = stack.survey(((1 << 24) / stack.size()).clamp(STATIC_FRAMES, 100), usize::MAX)?;
    let count = frames.shape[0];
    let mut pixels = frames.moved(0, stack.extent().len());
    let quartiles =
        pixels.values.chunks_mut(count).map(|pixel| *pixel.select_nth_unstable_by((count - 1) / 4, f32::total_cmp).1);
    Ok(Array::new(&stack.extent(), quartiles.collect()))
}

/// Frames `[count, ...extent]` without the static scene and their means, in units of their noise;
/// and each frame's noise level.
pub fn normalise(frames: Array, scene: &Array) -> (Array, Vec<f32>) {
    let mut frames = frames.zip(scene, |value, scene| value - scene);
    let normalise = |frame: &mut [f32]| {
        let mean = stats::mean(frame);
        frame.iter_mut().for_each(|value| *value -= mean);
        // No model of real data holds beyond 40 dB, so cleaner data is treated as that noisy.
        let noise = roughness(frame, &scene.shape).max(0.01 * stats::rms(frame)).max(1e-30);
        frame.iter_mut().for_each(|value| *value /= noise);
        noise
    };
    let noises = frames.values.chunks_mut(scene.values.len()).map(normalise).collect();
    (frames, noises)
}

/// The noise level, from differences of so high an order that no smooth pulse survives them.
fn roughness(frame: &[f32], shape: &[usize]) -> f32 {
    let (mut rough, mut gain, mut valid) = (frame.to_vec(), 1.0, shape.to_vec());
    for axis in 0..shape.len() {
        let stride: usize = shape[axis + 1..].iter().product();
        for order in 1..=(6 / shape.len()).min(shape[axis] / 4) {
            rough = rough[stride..].iter().zip(&rough).map(|(next, value)| next - value).collect();
            (gain, valid[axis]) = (gain * (4.0 - 2.0 / order as f32), valid[axis] - 1);
        }
    }
    rough.resize(frame.len(), 0.0);
    let inside = Array::new(shape, rough).resampled(&valid, |_, i| i).map(f32::abs);
    stats::mean(&inside.values) * (FRAC_PI_2 / gain).sqrt()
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
        let coverage = grid.filter(grid.seen.clone(), &low_pass).clamp_min(0.2).recip();
        Self { grid, detail, low_pass, coverage }
    }

    /// The smooth part of frames `[count, size]` that are zero in the margin, continued over it.
    pub fn smooth(&self, frames: Tensor<2>) -> Tensor<2> {
        let mean = frames.clone().sum_dim(1) / self.grid.area() as f32;
        self.grid.filter((frames - mean.clone()) * self.grid.seen.clone(), &self.low_pass) * self.coverage.clone()
            + mean
    }

    /// The rest of them, still zero in the margin.
    pub fn flat(&self, frames: Tensor<2>) -> Tensor<2> {
        (frames.clone() - self.smooth(frames)) * self.grid.seen.clone()
    }
}
