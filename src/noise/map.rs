//! A picture's noise, sample by sample.

use super::curve::{Curve, Knot};
use super::grain::Grain;
use crate::frames::filter::{binned, correlated};
use crate::frames::{Array, ArrayExt};

/// What a prior is shown of the noise in one trace or picture.
#[derive(Clone, Debug)]
pub struct NoiseMap {
    /// Each sample's standard deviation, `[channels, ...extent]`.
    pub levels: Array,
    /// The spectrum of the noise once it is divided by them.
    pub grain: Grain,
}

impl NoiseMap {
    /// White noise of one `level`.
    pub fn white(level: f32, shape: &[usize]) -> Self {
        Self { levels: Array::from_elem(shape, level), grain: Grain::WHITE }
    }

    /// That of `noisy` channels `[channels, ...extent]`, each with its curve or all with one.
    pub fn new(noisy: &Array, curves: &[Curve], grain: Grain) -> Self {
        let even = curves.iter().all(|curve| curve.knots.len() == 1);
        let mut levels = if even { noisy.clone() } else { local_brightness(noisy) };
        for (mut channel, curve) in levels.outer_iter_mut().zip(curves.iter().cycle()) {
            channel.mapv_inplace(|value| curve.level_at(value));
        }
        Self { levels, grain }
    }

    /// That of a picture whose `noise` is known by itself, as in a simulation.
    pub fn of_known(noisy: &Array, noise: Array) -> Self {
        /// The side of the blocks whose brightness and variance are compared, and the knots through them.
        const SIDE: usize = 8;
        const KNOTS: usize = 6;
        let curve = |(means, variances): (Array, Array)| {
            let mut blocks: Vec<Knot> =
                means.iter().zip(&variances).map(|(&value, &variance)| Knot { value, variance }).collect();
            blocks.sort_by(|a, b| a.value.total_cmp(&b.value));
            let mean = |bin: &[Knot], of: fn(&Knot) -> f32| bin.iter().map(of).sum::<f32>() / bin.len() as f32;
            let knot = |bin: &[Knot]| Knot {
                value: mean(bin, |block| block.value),
                variance: mean(bin, |block| block.variance),
            };
            Curve { knots: blocks.chunks(blocks.len().div_ceil(KNOTS)).map(knot).collect() }
        };
        let curves: Vec<Curve> =
            binned(noisy.clone(), SIDE).parts().zip(binned(noise.pow2(), SIDE).parts()).map(curve).collect();
        let levels = Self::new(noisy, &curves, Grain::WHITE).levels;
        let even = noise.zip(&levels, |noise, level| if level > 0.0 { noise / level } else { 0.0 });
        Self { levels, grain: Grain::of_noise(even) }
    }

    /// The root mean square of the channels' levels, `[...extent]`.
    pub fn mean_level(&self) -> Array {
        self.levels.mapv(|level| level * level).mean_part().mapv_into(f32::sqrt)
    }

    /// That of one channel.
    pub fn channel(&self, channel: usize) -> Self {
        Self { levels: self.levels.parts_in(&(channel..channel + 1)), grain: self.grain }
    }

    /// The white noise that it would be if nothing had smoothed it: with the level of its coarse brightness.
    pub fn unsmoothed(&self) -> Self {
        Self { levels: &self.levels * self.grain.levels[0][3], grain: Grain::WHITE }
    }

    /// The white noise that stands for that of one opponent colour.
    pub fn as_white(&self, plane: usize) -> Self {
        let levels = self.mean_level().insert_axis(ndarray::Axis(0)) * self.grain.as_white(plane);
        Self { levels, grain: Grain::WHITE }
    }
}

/// The brightness by which a sample's noise level is looked up: the mean of a dozen around it.
fn local_brightness(channels: &Array) -> Array {
    const TRIANGLE: [f32; 5] = [1.0 / 9.0, 2.0 / 9.0, 3.0 / 9.0, 2.0 / 9.0, 1.0 / 9.0];
    (2..channels.ndim()).fold(correlated(channels, 1, &TRIANGLE), |means, axis| correlated(&means, axis, &TRIANGLE))
}
