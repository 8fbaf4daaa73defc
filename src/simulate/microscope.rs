//! Fluorescent specimens, and the detectors that count their photons.
//!
//! The ranges that are drawn from are the definition of the training set, not settings of a solver.

use std::f32::consts::TAU;

use rand::RngExt;
use rand_distr::{Gamma, Poisson, StandardNormal};

use super::draws::{gaussian, log_uniform};
use crate::context::Random;
use crate::frames::filter::gaussian_mean;
use crate::frames::{Array, ArrayExt, stats};

/// Cells, fibres and spots through a lens, on a dim background: any of them, or none. The cells are filled with
/// the `texture` `[height, width]`, whose values are about 0..1, as the result's are.
pub fn specimen(texture: &Array, random: &mut Random) -> Array {
    let ([height, width], mut light) = ([0, 1].map(|axis| texture.shape()[axis]), Array::zeros(texture.shape()));
    let field = |width: f32, random: &mut Random| {
        let field = gaussian_mean(&gaussian(texture.shape(), random), 2, width);
        &field / stats::deviation(&field.values()).max(f32::MIN_POSITIVE)
    };
    if random.random_bool(0.6) {
        let (outline, level) = (field(log_uniform(2.5, 16.0, random), random), random.random_range(-0.5..1.8));
        let (edge, membrane, contrast) =
            (log_uniform(2.0, 20.0, random), random.random_bool(0.3), random.random::<f32>());
        let texture = if random.random_bool(0.5) {
            texture.clone()
        } else {
            field(log_uniform(0.7, 3.0, random), random) * 0.2 + 0.5
        };
        light = outline.zip(&texture, |outline, texture| {
            let depth = (outline - level) * edge;
            let stain = if membrane { 1.0 / (1.0 + depth * depth) } else { (depth + 0.5).clamp(0.0, 1.0) };
            stain * (1.0 - contrast + contrast * 2.0 * texture.max(0.0)) / 2.0
        });
    }
    let fibres = if random.random_bool(0.55) { log_uniform(2.0, 400.0, random) as usize } else { 0 };
    let spots = if random.random_bool(0.4) { log_uniform(1.0, 200.0, random) as usize } else { 0 };
    let (longest, bend, direction) =
        (log_uniform(8.0, 200.0, random), log_uniform(0.01, 0.4, random), random.random_range(0.0..TAU));
    let (spread, lens) = (log_uniform(0.1, TAU, random), log_uniform(0.5, 2.6, random));
    for object in 0..fibres + spots {
        let (length, area) =
            if object < fibres { (longest * random.random::<f32>(), 2.5 * lens) } else { (0.0, TAU * lens * lens) };
        let mut at = [height, width].map(|length| random.random_range(0.0..length as f32));
        let (mut angle, strength) = (
            direction + spread * random.random::<f32>(),
            area * log_uniform(0.08, 1.0, random) / (1.0 + (fibres + spots) as f32 / 50.0).sqrt(),
        );
        let strength = if object >= fibres && random.random_bool(0.1) {
            strength * log_uniform(1.0, 30.0, random)
        } else {
            strength
        };
        for _ in 0..=length as usize {
            for corner in [[0, 0], [0, 1], [1, 0], [1, 1]] {
                let share: f32 = (0..2).map(|axis| 1.0 - (at[axis].fract() - corner[axis] as f32).abs()).product();
                let pixel = light
                    .get_mut([0, 1].map(|axis| at[axis] as usize + corner[axis]))
                    .filter(|_| at[0].min(at[1]) >= 0.0);
                pixel.into_iter().for_each(|pixel| *pixel += strength * share);
            }
            angle += bend * random.sample::<f32, _>(StandardNormal);
            at = [at[0] + angle.sin(), at[1] + angle.cos()];
        }
    }
    if random.random_bool(0.4) {
        let mottle = field(log_uniform(0.7, 2.0, random), random) + field(log_uniform(2.0, 6.0, random), random);
        light = (light + log_uniform(0.02, 0.3, random)) * (mottle * log_uniform(0.05, 0.4, random)).exp();
    }
    let (sharp, haze) = (gaussian_mean(&light, 2, lens), random.random::<f32>().powi(2));
    let background = if random.random_bool(0.15) && fibres + spots > 0 { 0.0 } else { log_uniform(0.005, 0.5, random) };
    gaussian_mean(&sharp, 2, log_uniform(3.0, 8.0, random)) * haze + sharp + background
}

/// Counts photons. All is in units of one photon's mean signal.
#[derive(Clone, Copy, Debug)]
pub struct Detector {
    /// The variance of a photon's signal: 0 in a camera, and up to 1 in a photomultiplier or an EMCCD.
    pub pulse_variance: f32,
    /// The standard deviation of the electronics' noise.
    pub read_noise: f32,
}

impl Detector {
    pub fn draw(random: &mut Random) -> Self {
        Self {
            pulse_variance: if random.random_bool(0.5) { log_uniform(0.1, 1.0, random) } else { 0.0 },
            read_noise: if random.random_bool(0.3) { 0.0 } else { log_uniform(0.05, 3.0, random) },
        }
    }

    /// What it records of these mean numbers of `photons`.
    pub fn record(self, photons: &Array, random: &mut Random) -> Array {
        photons.mapv(|mean| {
            let count = Poisson::new(mean).map_or(0.0, |poisson| random.sample(poisson));
            let pulses =
                Gamma::new(count / self.pulse_variance, self.pulse_variance).ok().filter(|_| self.pulse_variance > 0.0);
            pulses.map_or(count, |pulses| random.sample(pulses))
                + self.read_noise * random.sample::<f32, _>(StandardNormal)
        })
    }

    /// The variance of that.
    pub fn variance(self, photons: f32) -> f32 {
        (1.0 + self.pulse_variance) * photons + self.read_noise * self.read_noise
    }
}
