//! Noise as that of counting photons.

use crate::frames::filter::{chequerboard, correlated};
use crate::frames::stats::{self, Point};
use crate::frames::{Array, ArrayExt};

/// Noise that hardly grows with brightness is counted on a background of this many times the signal's range, where
/// counting is nearly Gaussian.
const HIGHEST_BACKGROUND: f32 = 4.0;

/// The most photons that the range of values stands for. `f32` could not tell more apart.
const MOST: f32 = 1e6;

/// Passes of reweighted least squares, in which a square counts as at most this many variances.
const PASSES: usize = 6;
const OUTLIER: f32 = 16.0;

/// A gain is known from this many standard errors on, which overlapping samples understate.
const SIGNIFICANT: f64 = 5.0;

/// About the most samples that are fitted, and the share of them that lies below the line's dark end.
const SAMPLES: usize = 1 << 16;
const DARKEST: f32 = 0.2;

/// A line is too steep if this share of the samples, the darkest, has the second times the variance that it gives them. Lines that
/// were right left 0.8 to 1.2.
const BLACKEST: f32 = 0.05;
const TOO_STEEP: f32 = 1.5;

/// The values that a detector makes of photons: their variance is `gain` × (value − `zero`). Read noise counts as more photons.
#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub struct Photons {
    pub gain: f32,
    pub zero: f32,
    /// Whether the noise grows with brightness. If not, the gain only describes an even noise.
    pub counted: bool,
}

impl Photons {
    /// Of some `slices` `[1, height, width]` of a stack whose values reach up to `high`; or of white noise, if its level `sigma`
    /// is known.
    ///
    /// A [`Noise`](super::Noise)'s curve rests on plain blocks, which a stack of spots has only where it is dark. But a
    /// chequerboard shows the noise of bright places too.
    pub fn new(slices: &[Array], sigma: Option<f32>, high: f32) -> Self {
        let every = (slices.iter().map(Array::len).sum::<usize>() / SAMPLES) | 1;
        let of_slice = |slice: &Array| {
            let means = correlated(&correlated(slice, 1, &[0.2; 5]), 2, &[0.2; 5]);
            means
                .into_values()
                .into_iter()
                .zip(chequerboard(slice, 1).into_values())
                .step_by(every)
                .map(|(mean, chequer)| [mean, chequer * chequer])
        };
        let samples: Vec<[f32; 2]> = slices.iter().flat_map(of_slice).collect();
        let level = |share: f32| stats::quantile(samples.iter().map(|[mean, _]| *mean), share);
        if let Some(sigma) = sigma {
            return Self::line(level(DARKEST), high, sigma * sigma, 0.0);
        }
        let below = |level: f32| samples.iter().copied().filter(move |[mean, _]| *mean <= level);
        // The edges of sharp, bright spots reach the chequerboard too, and would leave dark places with less than no light.
        let (all, black) = (Self::fit(samples.iter().copied(), high), level(BLACKEST));
        let expected = all.gain * (stats::median(below(black).map(|[mean, _]| mean)) - all.zero).max(0.0);
        // The median of χ² with one degree of freedom is 0.455.
        let found = stats::median(below(black).map(|[_, square]| square)) / 0.455;
        if found > TOO_STEEP * expected { Self::fit(below(level(0.5)), high) } else { all }
    }

    /// The line from a `least` variance at a `dark` value on, with this `gain` as far as it is possible.
    fn line(dark: f32, high: f32, least: f32, gain: f32) -> Self {
        let lowest = (least / (HIGHEST_BACKGROUND * (high - dark))).max((high - dark) / MOST);
        Self { gain: gain.max(lowest), zero: dark - least.max(0.0) / gain.max(lowest), counted: gain > lowest }
    }

    /// Of `samples`: each an expected value, and the square of a draw of its noise.
    pub fn fit(samples: impl Iterator<Item = [f32; 2]>, high: f32) -> Self {
        let samples: Vec<[f32; 2]> = samples.filter(|[mean, square]| !(mean + square).is_nan()).collect();
        let dark = stats::quantile(samples.iter().map(|[mean, _]| *mean), DARKEST);
        let usual = stats::mean(&samples.iter().map(|[_, square]| *square).collect::<Vec<_>>());
        (0..PASSES).fold(Self::line(dark, high, usual, 0.0), |Self { gain, zero, .. }, _| {
            let point = |&[mean, square]: &[f32; 2]| {
                let variance = gain * (mean.max(dark) - zero).max(gain);
                Point {
                    x: (mean - dark).into(),
                    y: square.min(OUTLIER * variance).into(),
                    weight: f64::from(variance).powi(-2),
                }
            };
            let points: Vec<Point> = samples.iter().map(point).collect();
            let (least, gain) = stats::fit_line(&points);
            let moment = |power: i32| points.iter().map(|point| point.weight * point.x.powi(power)).sum::<f64>();
            // A square's variance is twice its mean's square.
            let error = (2.0 / (moment(2) - moment(1).powi(2) / moment(0))).sqrt();
            let line = Self::line(dark, high, least as f32, gain as f32);
            Self { counted: line.counted && gain > SIGNIFICANT * error, ..line }
        })
    }

    pub fn count(self, value: f32) -> f32 {
        (value - self.zero) / self.gain
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::context::Context;
    use crate::simulate::Detector;

    #[test]
    fn a_camera_s_gain_and_offset_are_found_from_a_few_spots() {
        let spots = Array::from_fn(&[1, 250, 250], |at| {
            10.0 + 300.0
                * (-(((at[1] % 50).abs_diff(25).pow(2) + (at[2] % 50).abs_diff(25).pow(2)) as f32) / 12.0).exp()
        });
        let recorded =
            Detector { pulse_variance: 0.0, read_noise: 0.0 }.record(&spots, &mut Context::default().random(0)) * 3.0
                + 100.0;
        let Photons { gain, zero, .. } = Photons::new(&[recorded], None, 1100.0);
        assert!((gain - 3.0).abs() < 0.5 && (zero - 100.0).abs() < 8.0, "{gain}, {zero}");
    }

    #[test]
    fn sharp_bright_spots_leave_no_place_with_less_than_no_light() {
        let spots = Array::from_fn(&[1, 200, 200], |at| {
            let distance = ((at[1] % 20).abs_diff(10).pow(2) + (at[2] % 20).abs_diff(10).pow(2)) as f32;
            2.0 + at[1] as f32 + 2e4 * (-distance / 2.0).exp()
        });
        let recorded =
            Detector { pulse_variance: 0.0, read_noise: 0.0 }.record(&spots, &mut Context::default().random(0));
        let Photons { gain, zero, .. } = Photons::new(&[recorded], None, 2e4);
        assert!((gain - 1.0).abs() < 0.2 && zero.abs() < 4.0, "{gain}, {zero}");
    }
}
