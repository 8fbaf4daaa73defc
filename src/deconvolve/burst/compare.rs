//! Comparing each frame with the first, without knowing the picture: each is blurred by the other's kernel, after
//! which they differ only in exposure, and where something has moved.

use ndarray::Axis;

use super::frames::Windows;
use super::tone::Tone;
use crate::compute::{rows, values};
use crate::frames::colour::to_light;
use crate::frames::filter::box_mean;
use crate::frames::{Array, ArrayExt, stats};
use crate::operator::{Convolution, FrameBlurs, Grid, Operator};

/// Exposures may differ by two stops each way.
const LARGEST_GAIN: f32 = 4.0;

/// Something has moved where the squared difference is this many times its median, and the difference at least this
/// share of white.
const UNUSUAL: f32 = 16.0;
const FAINTEST: f32 = 0.03;

/// The radius over which the contrast of nearby edges is taken.
const NEARBY: usize = 6;

/// A frame is left out this far around what has moved, unless that is under this share of the pixels there.
const BERTH: usize = 5;
const STRAY: f32 = 0.03;

/// A frame's values are `gain` times the light plus `offset`.
#[derive(Clone, Copy)]
pub struct Exposure {
    pub gain: f32,
    pub offset: f32,
}

impl Exposure {
    pub const REFERENCE: Self = Self { gain: 1.0, offset: 0.0 };

    /// The same in the light that the files' sRGB stands for, around this `level` of a camera's.
    pub fn in_srgb(self, level: f32) -> Self {
        let light = |own: f32| to_light(Tone::Camera.stored(own));
        let [[low, dark], [high, bright]] =
            [0.5, 1.5].map(|share| [share * level, self.gain * share * level + self.offset].map(light));
        let gain = (bright - dark) / (high - low).max(f32::MIN_POSITIVE);
        Self { gain, offset: dark - gain * low }
    }
}

/// The first frame and another under both of their blurs, and where neither is spoilt.
struct Pair {
    first: Array,
    other: Array,
    valid: Array,
}

/// Brings all `windows` to the first one's exposure, and returns what each one's was. If the `kernels` are `exact` enough,
/// a frame is no longer seen where it shows something else than the first.
pub fn even_out(windows: &mut Windows, grid: &Grid, kernels: &Array, exact: bool) -> Vec<Exposure> {
    let mut exposures = vec![Exposure::REFERENCE];
    let mut pairs = pairs(windows, grid, kernels);
    if exact && !pairs.is_empty() {
        let mismatches: Vec<Array> = pairs.iter().map(|pair| pair.mismatch(windows)).collect();
        let some = |(pair, own): (&Pair, &Array)| -> Vec<f32> {
            own.values()
                .iter()
                .zip(pair.valid.values().iter())
                .step_by(17)
                .filter(|(_, valid)| **valid > 0.0)
                .map(|(&own, _)| own)
                .collect()
        };
        let usual = stats::median(pairs.iter().zip(&mismatches).flat_map(some));
        for ((pair, mismatch), mut seen) in pairs.iter_mut().zip(mismatches).zip(windows.seen.outer_iter_mut().skip(1))
        {
            let least = (UNUSUAL * usual).max(FAINTEST.powi(2));
            if let Some(still) = pair.still(mismatch, least, windows.tone) {
                seen *= &still;
                pair.valid *= &still;
            }
        }
    }
    exposures.extend(pairs.iter().map(Pair::exposure));
    for (mut frame, exposure) in windows.light.axis_iter_mut(Axis(1)).zip(&exposures).skip(1) {
        frame
            .outer_iter_mut()
            .for_each(|mut plane| plane.mapv_inplace(|value| (value - exposure.offset) / exposure.gain));
    }
    exposures
}

fn pairs(windows: &Windows, grid: &Grid, kernels: &Array) -> Vec<Pair> {
    let (device, count, radius) = (grid.device(), kernels.shape()[0], grid.support[0] / 2);
    if count == 1 {
        return Vec::new();
    }
    let (grey, shape) = (windows.light.mean_part(), [&[count - 1], grid.fourier.shape()].concat());
    let firsts = FrameBlurs::new(grid, &[rows(kernels.parts_in(&(1..count)), device)])
        .apply(rows(grey.parts_in(&(0..1)), device));
    let others = Convolution::new(&grid.fourier, grid.fourier.kernel(&kernels.part(0)))
        .apply(rows(grey.parts_in(&(1..count)), device));
    let [firsts, others] = [firsts, others].map(|frames| Array::new(&shape, values(frames)));

    // Both kernels together reach twice as far as one, but with little of their light.
    let mut valid = Array::ones(&grid.extent[..]).padded(grid.fourier.shape());
    if let Some(clipped) = &windows.clipped {
        // A lamp clips most frames, and something white that passes does not.
        let near = box_mean(&clipped.mean_part(), 2, radius).mapv_into(|share| f32::from(share > 0.0)).mean_part();
        valid = valid.zip(&near, |valid, share| valid * f32::from(share <= 0.5));
    }
    let both = |frame: usize| {
        let inside = windows.inside.part(0) * windows.inside.part(frame);
        if inside.values().iter().all(|&inside| inside == 1.0) {
            valid.clone()
        } else {
            grid.box_mean(&inside, radius).zip(&valid, |share, valid| valid * f32::from(share > 0.9))
        }
    };
    firsts
        .parts()
        .zip(others.parts())
        .zip(1..)
        .map(|((first, other), frame)| Pair { first, other, valid: both(frame) })
        .collect()
}

impl Pair {
    /// An exposure multiplies the light, so the gain is the ratio of the values' sizes. That holds in a blank window too.
    fn exposure(&self) -> Exposure {
        /// What is spoilt counts this much, for a window that has nothing else.
        const SPOILT: f32 = 1e-3;
        let weights = self.valid.mapv(|valid| valid.max(SPOILT));
        let moments = |own: &Array| {
            [stats::dot(&own.values(), &weights.values()), stats::dot(&own.values(), &(own * &weights).values())]
        };
        let ([first, other], area) = ([&self.first, &self.other].map(moments), weights.sum());
        let gain = (((other[1] + f64::MIN_POSITIVE) / (first[1] + f64::MIN_POSITIVE)).sqrt() as f32)
            .clamp(LARGEST_GAIN.recip(), LARGEST_GAIN);
        Exposure { gain, offset: (other[0] - f64::from(gain) * first[0]) as f32 / area }
    }

    /// The square of their difference at equal exposure, as it would be stored.
    fn mismatch(&self, windows: &Windows) -> Array {
        let Exposure { gain, offset } = self.exposure();
        self.other.clone().zip(&self.first, |other, first| {
            let other = (other - offset) / gain;
            ((other - first) * windows.tone.slope(other.midpoint(first))).powi(2)
        })
    }

    /// 0 around the places where the `mismatch` is more than the `least`, and more than a small error in the kernels
    /// makes of the edges there; if there are any.
    fn still(&self, mismatch: Array, least: f32, tone: Tone) -> Option<Array> {
        let mismatch = mismatch * &self.valid;
        if mismatch.values().iter().all(|&own| own < least) {
            return None;
        }
        let [first, other] = [&self.first, &self.other].map(|own| {
            box_mean(&own.pow2(), 2, NEARBY)
                .zip(&box_mean(own, 2, NEARBY), |square, mean| (square - mean * mean) * tone.slope(mean).powi(2))
        });
        let tolerance = first.zip(&other, |first, other| least + first.min(other));
        let moved = box_mean(&mismatch, 2, 1).zip(&tolerance, |mismatch, tolerance| f32::from(mismatch > tolerance));
        Some(box_mean(&moved, 2, BERTH).mapv_into(|share| f32::from(share < STRAY)))
    }
}
