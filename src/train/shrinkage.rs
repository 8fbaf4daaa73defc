//! Cleaning noisy samples by what they share, so that a generator does not learn their noise.
//!
//! Their principal components are kept as far as they stand above those of noise, with the gains that Gavish and
//! Donoho (2017) show to be best.

use ndarray::{Array1, Array2, Axis, Ix2, s};

use super::components::principal_components;
use crate::compute::{array, rows};
use crate::context::Context;
use crate::frames::{Array, ArrayExt, stats};
use crate::noise::Noise;

/// Samples are noisy if their noise has this share of their standard deviation.
const NOISY: f32 = 0.05;

/// The samples in which it is measured, and the most components.
const MEASURED: usize = 64;
const MOST_COMPONENTS: usize = 128;

pub struct Shrinkage {
    /// The noise's standard deviation.
    pub sigma: f32,
    /// The mean square of the signal that the components miss, because they were learnt in noise.
    pub lost: f32,
    mean: Array1<f32>,
    /// `[n, rank]`, and each one's gain.
    axes: Array2<f32>,
    gains: Array1<f32>,
}

fn matrix(samples: Array) -> Array2<f32> {
    let shape = [samples.shape()[0], samples.len() / samples.shape()[0]];
    samples.reshaped(&shape).into_dimensionality::<Ix2>().expect("it has two axes")
}

impl Shrinkage {
    /// For a `survey` `[count, ...shape]` of the samples, if they are noisy.
    pub fn new(survey: Array, context: &Context) -> Option<Self> {
        let least = NOISY * stats::deviation(&survey.values());
        let within = stats::median(
            survey.parts().take(MEASURED).map(|sample| Noise::of_sample(&sample.values(), sample.shape()).sigma),
        );
        if within <= least {
            return None;
        }
        let survey = matrix(survey);
        let (mean, (count, size)) = (survey.mean_axis(Axis(0))?, survey.dim());
        let centred = (survey - &mean).into_dyn();
        let total = stats::rms(&centred.values()).powi(2) * size as f32;
        let (variances, axes) = principal_components(
            rows(centred, &context.device),
            MOST_COMPONENTS.min(count.min(size) / 2).max(1),
            &mut context.random(2),
        );

        // Rough samples pass for noisy one by one, but together they leave nothing beyond their components.
        let ratio = size as f32 / count as f32;
        let rank_at =
            |variance: f32| variances.iter().take_while(|&&own| own > variance * (1.0 + ratio.sqrt()).powi(2)).count();
        let beyond = |rank: usize| {
            (total - variances[..rank].iter().sum::<f32>()).max(0.0)
                / ((size - rank) * (count - rank - 1)).max(1) as f32
                * count as f32
        };
        let variance = (0..4).fold(within * within, |variance, _| beyond(rank_at(variance)));
        let rank = rank_at(variance);
        let gain = |own: &f32| ((own / variance - ratio - 1.0).powi(2) - 4.0 * ratio).max(0.0).sqrt() * variance / own;
        let (gains, axes) =
            (variances[..rank].iter().map(gain).collect(), matrix(array(axes)).slice_move(s![.., ..rank]));
        (variance.sqrt() > least).then(|| Self {
            sigma: variance.sqrt(),
            lost: variance * (rank + 1) as f32 / count as f32,
            mean,
            axes,
            gains,
        })
    }

    /// The number of components that stand above the noise.
    pub fn rank(&self) -> usize {
        self.gains.len()
    }

    /// The `samples` `[count, ...shape]` with less noise.
    pub fn apply(&self, samples: Array) -> Array {
        let shape = samples.shape().to_vec();
        let components = (matrix(samples) - &self.mean).dot(&self.axes) * &self.gains;
        (components.dot(&self.axes.t()) + &self.mean).into_dyn().reshaped(&shape)
    }
}
