//! Whether one picture and one blur per frame explain a burst, everywhere in it.
//!
//! Each limit lies between the figures of good bursts and of those that break the model: identical
//! frames, focus stacks, and blur that varies across the picture.

use super::shots::{Windows, shrunk};
use super::slopes::softened;
use crate::deconvolve::Judgement;
use crate::deconvolve::Verdict::{Doubtful, Failed};
use crate::frames::{Array, stats};

/// The power, in one square of the picture, of the residual and of the frames' differences.
pub struct Region {
    left_over: f32,
    spread: f32,
}

/// The squares of this `side` in a part of the windows, given the frames' `residual`.
pub fn regions(
    windows: &Windows,
    residual: &Array,
    (corner, extent): ([isize; 2], [usize; 2]),
    side: usize,
) -> Vec<Region> {
    let frames = windows.light.mean_part();
    let mean = frames
        .clone()
        .zip(&windows.seen, |value, seen| value * seen)
        .mean_part()
        .zip(&windows.seen.mean_part(), |sum, share| sum / share.max(1e-9));
    let spread = frames.zip(&mean, |value, mean| value - mean).zip(&windows.seen, |value, seen| value * seen);
    let [left_over, spread] = [residual, &spread].map(|values| {
        shrunk(softened(values, 1).map(|value| value * value).mean_part().window(&corner, &extent), side).values
    });
    left_over.into_iter().zip(spread).map(|(left_over, spread)| Region { left_over, spread }).collect()
}

/// The centre of a kernel's mass, from the middle of its box.
pub fn centre(kernel: &Array) -> [f32; 2] {
    [0, 1].map(|axis| moment(kernel, |at| at[axis]))
}

fn moment(kernel: &Array, of: impl Fn([f32; 2]) -> f32) -> f32 {
    let weights =
        Array::from_fn(&kernel.shape, |at| of([0, 1].map(|axis| at[axis] as f32 - (kernel.shape[axis] / 2) as f32)));
    stats::dot(&kernel.values, &weights.values) as f32
}

pub fn judge(regions: &[Region], kernels: &Array, noise: f32) -> Judgement {
    // The regions were softened over nine pixels.
    let floor = (noise * noise / 9.0).max(1e-30);
    let mean = |of: fn(&Region) -> f32| stats::mean(&regions.iter().map(of).collect::<Vec<_>>());
    let spread = mean(|region| region.spread).max(1e-30);
    let unexplained = ((mean(|region| region.left_over) - floor).max(0.0) / spread).sqrt();
    let worst = stats::quantile(
        regions.iter().map(|region| (region.left_over - floor).max(0.0) / (region.spread + 0.25 * spread)),
        0.9,
    )
    .sqrt();
    let difference = (spread / floor).sqrt();

    // Blur that all frames share cannot be told from the scene. Shake differs in direction.
    let shape = |kernel: Array| {
        let [y, x] = centre(&kernel);
        let [yy, xx, xy] = [(0, 0, y * y), (1, 1, x * x), (0, 1, x * y)]
            .map(|(a, b, mean)| moment(&kernel, |at| at[a] * at[b]) - mean);
        [yy - xx, 2.0 * xy, yy + xx]
    };
    let shapes: Vec<[f32; 3]> = kernels.parts().map(shape).collect();
    let [upright, slanted, size] = [0, 1, 2].map(|i| shapes.iter().map(|shape| shape[i]).collect::<Vec<_>>());
    let variety = stats::deviation(&upright).hypot(stats::deviation(&slanted)) / (stats::mean(&size) + 1.0);

    let alike = "the frames have the same blur, or differ only in focus; use hand-held frames, each shaken its own way";
    Judgement::new("one picture and a blur for each frame explain the frames everywhere".into())
        .test("unexplained", unexplained, unexplained < 0.5, Failed, "one blur for each frame does not explain the frames, so this is just the sharpest; use --crop on a part at one distance")
        .test("variety_of_blur", variety, variety > 0.07, Doubtful, alike)
        .test("difference_over_noise", difference, difference > 1.3, Doubtful, alike)
        .test("worst_region", worst, worst < 0.3, Doubtful, "the blur varies across the picture, or something moved; use --crop on the part that matters")
}
