//! Whether one picture and one blur per frame explain a burst, everywhere in it.
//!
//! Each limit lies between the figures of good bursts and of those that break the model: identical
//! frames, focus stacks, and blur that varies across the picture. `benches/verdicts.rs` counts how often
//! they are wrong.

use super::frames::Windows;
use super::kernels::Kernels;
use crate::frames::filter::{binned, box_mean};
use crate::frames::{Array, ArrayExt, stats};
use crate::outcome::Limit::{Above, Below};
use crate::outcome::{Judgement, Measure};
use crate::solve::Tile;

/// The residual against the frames' own differences: over the whole picture, and in the worst tenth of it.
const MOST_UNEXPLAINED: f32 = 0.5;
const MOST_IN_A_REGION: f32 = 0.3;
const WORST_SHARE: f32 = 0.1;

/// A region is credited with this share of the mean difference, so that a blank one is not judged by its own.
const BLANK_CREDIT: f32 = 0.25;

/// The least scatter of the blurs' shapes, and the least difference between frames in noise levels.
const LEAST_VARIETY: f32 = 0.07;
const LEAST_DIFFERENCE: f32 = 1.3;

/// The side of a region, and the fewest across the picture.
const REGION: usize = 64;
const FEWEST_ACROSS: usize = 4;

/// Noise counts as at least this many typical gradients, which is the solver's own error.
const LEAST_NOISE: f32 = 1e-3;

/// The power, in one square of the picture, of the residual and of the frames' differences. Both are first
/// averaged over 3×3 pixels.
pub struct Region {
    left_over: f32,
    spread: f32,
}

/// The regions in a tile's own part of the windows, given the frames' `residual` and the picture's `extent`.
pub fn regions(windows: &Windows, residual: &Array, tile: &Tile, extent: [usize; 2]) -> Vec<Region> {
    let (frames, side) = (windows.light.mean_part(), (extent[0].min(extent[1]) / FEWEST_ACROSS).min(REGION));
    let mean = (&frames * &windows.seen)
        .mean_part()
        .zip(&windows.seen.mean_part(), |sum, share| sum / share.max(f32::MIN_POSITIVE));
    let spread = frames.zip(&mean, |value, mean| value - mean) * &windows.seen;
    let own = [0, 1].map(|axis| tile.own[axis].len());
    let [left_over, spread] = [residual, &spread]
        .map(|values| binned(box_mean(values, 2, 1).pow2().mean_part().window(&tile.corner(), &own), side));
    left_over.into_iter().zip(spread).map(|(left_over, spread)| Region { left_over, spread }).collect()
}

/// The centre of a kernel's mass, from the middle of its box.
pub fn centre(kernel: &Array) -> [f32; 2] {
    [0, 1].map(|axis| moment(kernel, |at| at[axis]))
}

fn moment(kernel: &Array, of: impl Fn([f32; 2]) -> f32) -> f32 {
    let weights =
        Array::from_fn(kernel.shape(), |at| of([0, 1].map(|axis| at[axis] as f32 - (kernel.shape()[axis] / 2) as f32)));
    stats::dot(&kernel.values(), &weights.values()) as f32
}

pub fn judge(regions: &[Region], found: &Kernels) -> Judgement {
    let floor = (found.noise.max(LEAST_NOISE * found.unit).powi(2) / 9.0).max(f32::MIN_POSITIVE);
    let mean = |of: fn(&Region) -> f32| stats::mean(&regions.iter().map(of).collect::<Vec<_>>());
    let spread = mean(|region| region.spread).max(f32::MIN_POSITIVE);
    let unexplained = ((mean(|region| region.left_over) - floor).max(0.0) / spread).sqrt();
    let local =
        regions.iter().map(|region| (region.left_over - floor).max(0.0) / (region.spread + BLANK_CREDIT * spread));
    let worst = stats::quantile(local, 1.0 - WORST_SHARE).sqrt();

    // Blur that all frames share cannot be told from the scene. Shake differs in direction.
    let shape = |kernel: Array| {
        let [y, x] = centre(&kernel);
        let [yy, xx, xy] = [(0, 0, y * y), (1, 1, x * x), (0, 1, x * y)]
            .map(|(a, b, mean)| moment(&kernel, |at| at[a] * at[b]) - mean);
        [yy - xx, 2.0 * xy, yy + xx]
    };
    let shapes: Vec<[f32; 3]> = found.kernels.parts().map(shape).collect();
    let [upright, slanted, size] = [0, 1, 2].map(|i| shapes.iter().map(|shape| shape[i]).collect::<Vec<_>>());
    let variety = stats::deviation(&upright).hypot(stats::deviation(&slanted)) / (stats::mean(&size) + 1.0);

    let alike = "the frames have the same blur, or differ only in focus; use hand-held frames, each shaken its own way";
    Judgement::new("one picture and a blur for each frame explain the frames everywhere")
        .require(Measure::Unexplained, unexplained, Below(MOST_UNEXPLAINED), "one blur for each frame does not explain the frames, so this is just the sharpest; use `crop` on a part at one distance")
        .expect(Measure::VarietyOfBlur, variety, Above(LEAST_VARIETY), alike)
        .expect(Measure::DifferenceOverNoise, (spread / floor).sqrt(), Above(LEAST_DIFFERENCE), alike)
        .expect(Measure::WorstRegion, worst, Below(MOST_IN_A_REGION), "the blur varies across the picture, or something moved; use `crop` on the part that matters")
}
