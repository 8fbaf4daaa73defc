//! Noise as that of counting photons.

use crate::frames::Array;
use crate::frames::filter::correlated;
use crate::frames::stats::{self, Point};

/// Noise that hardly grows with brightness is counted on a background of this many times the signal's range, where
/// counting is nearly Gaussian.
const HIGHEST_BACKGROUND: f32 = 4.0;

/// The most photons that the range of values stands for. `f32` could not tell more apart.
const MOST: f32 = 1e6;

/// Passes of reweighted least squares, in which a square counts as at most this many variances.
const PASSES: usize = 6;
const OUTLIER: f32 = 16.0;

/// About the most samples that are fitted, and the share of them that lies below the line's dark end.
const SAMPLES: usize = 1 << 16;
const DARKEST: f32 = 0.2;

/// The values that a detector makes of photons: their variance is `gain` × (value − `zero`). Read noise counts as more photons.
#[derive(Clone, Copy, Debug)]
pub struct Photons {
    pub gain: f32,
    pub zero: f32,
}

impl Photons {
    /// Of some `slices` `[1, height, width]` of a stack whose values reach up to `high`; or of white noise, if its level `sigma`
    /// is known.
    ///
    /// A [`Noise`](super::Noise)'s curve rests on plain blocks, which a stack of spots has only where it is dark. But no lens
    /// passes a chequerboard, so its strength shows the noise of bright places too.
    pub fn new(slices: &[Array], sigma: Option<f32>, high: f32) -> Self {
        let every = (slices.iter().map(Array::len).sum::<usize>() / SAMPLES) | 1;
        let of_slice = |slice: &Array| {
            let [means, chequer] =
                [&[0.2; 5][..], &[1.0, -2.0, 1.0]].map(|taps| correlated(&correlated(slice, 1, taps), 2, taps));
            means.into_iter().zip(chequer).step_by(every).map(|(mean, chequer)| [mean, (chequer / 6.0).powi(2)])
        };
        let samples: Vec<[f32; 2]> = slices.iter().flat_map(of_slice).filter(|[mean, _]| !mean.is_nan()).collect();
        let dark = stats::quantile(samples.iter().map(|[mean, _]| *mean), DARKEST);
        let line = |least: f32, gain: f32| {
            let gain = gain.max(least / (HIGHEST_BACKGROUND * (high - dark))).max((high - dark) / MOST);
            Self { gain, zero: dark - least.max(0.0) / gain }
        };
        if let Some(sigma) = sigma {
            return line(sigma * sigma, 0.0);
        }
        let usual = stats::mean(&samples.iter().map(|[_, square]| *square).collect::<Vec<_>>());
        (0..PASSES).fold(line(usual, 0.0), |Self { gain, zero }, _| {
            let point = |&[mean, square]: &[f32; 2]| {
                let variance = gain * (mean.max(dark) - zero).max(gain);
                Point {
                    x: (mean - dark).into(),
                    y: square.min(OUTLIER * variance).into(),
                    weight: f64::from(variance).powi(-2),
                }
            };
            let (least, gain) = stats::fit_line(&samples.iter().map(point).collect::<Vec<_>>());
            line(least as f32, gain as f32)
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
    use crate::frames::ArrayExt;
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
        let Photons { gain, zero } = Photons::new(&[recorded], None, 1100.0);
        assert!((gain - 3.0).abs() < 0.5 && (zero - 100.0).abs() < 8.0, "{gain}, {zero}");
    }
}
