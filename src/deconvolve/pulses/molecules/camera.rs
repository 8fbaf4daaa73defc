//! From a frame's values to photons.

use crate::frames::filter::chequerboard;
use crate::frames::{Array, ArrayExt, stats};
use crate::noise::{Levels, Photons, without_blanks};

/// No model of real data holds beyond 40 dB, so cleaner data is treated as that noisy.
const LEAST_NOISE: f32 = 0.01;

/// Frames have been interpolated, as by registration, if they have this many times more noise on a coarser chequerboard.
const INTERPOLATED: f32 = 5.0;

#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub struct Camera {
    /// −1 if the spots are dark.
    pub sign: f32,
    /// Of the values times the sign.
    pub photons: Photons,
    /// The side of the finest [`chequerboard`] that shows the noise.
    pub grain: usize,
    /// The value from which a pixel is saturated, and the range of the others.
    ceiling: f32,
    high: f32,
    least_noise: f32,
}

/// The side of the finest [`chequerboard`] that shows the noise of some `slices`, and the variance on the coarser one. Crowded molecules
/// pass for coarse noise until they are taken off.
pub fn grain_of(slices: &Array) -> (usize, f32) {
    // The lower 40% of χ² with one degree of freedom end at 0.275.
    let [fine, coarse] =
        [1, 2].map(|side| stats::quantile(chequerboard(slices, side).pow2().into_values(), 0.4) / 0.275);
    (if coarse > INTERPOLATED * fine { 2 } else { 1 }, coarse)
}

impl Camera {
    /// Of some `frames` without their blanks, `[count, ...extent]`.
    pub fn new(frames: &Array, sign: f32) -> Self {
        let (signed, slice) = (frames * sign, &frames.shape()[frames.ndim() - 2..]);
        let (high, least_noise) =
            (stats::extremes(&signed.values()).1, LEAST_NOISE * stats::deviation(&frames.values()));
        let slices = signed.reshaped(&[frames.len() / (slice[0] * slice[1]), slice[0], slice[1]]);
        let (grain, coarse_power) = grain_of(&slices.parts_in(&(0..1)));
        let mut photons = Photons::new(&[slices], None, high);
        if grain == 2 {
            photons = Photons::fit(
                [[stats::median(frames.iter().map(|value| sign * value)), coarse_power]].into_iter(),
                high,
            );
        }
        Self { sign, photons, grain, ceiling: Levels::of(&frames.values()).ceiling(), high, least_noise }
    }

    /// A frame in photons, with NaN where it is missing, blank or saturated.
    pub fn counts(&self, frame: Array) -> Array {
        without_blanks(frame)
            .mapv_into(|value| if value < self.ceiling { self.photons.count(self.sign * value) } else { f32::NAN })
    }

    /// The value that so many photons give.
    pub fn value(&self, count: f32) -> f32 {
        self.sign * (self.photons.zero + self.photons.gain * count)
    }

    /// The camera whose noise is that of these `samples`: each an expected count, and the square of a draw of its noise.
    pub fn refitted(self, samples: impl Iterator<Item = [f32; 2]>) -> Self {
        let Photons { gain, zero, .. } = self.photons;
        let values =
            samples.map(|[count, square]| [zero + gain * count, square * gain * gain + self.least_noise.powi(2)]);
        Self { photons: Photons::fit(values, self.high), ..self }
    }
}
