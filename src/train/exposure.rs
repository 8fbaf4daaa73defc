//! Crops as instruments would record them, with what an estimate of their noise would say.
//!
//! The ranges that are drawn from are the definition of the training set, not settings of a solver.

use rand::RngExt;
use rand_distr::StandardNormal;

use crate::context::Random;
use crate::frames::filter::{correlated, gaussian_mean};
use crate::frames::{Array, ArrayExt, stats};
use crate::noise::{Curve, Grain, Knot, Noise, NoiseMap};
use crate::simulate::{Detector, compressed, gaussian, log_uniform, photographed, specimen};

/// Where a crop's noise comes from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Instrument {
    /// White Gaussian noise, on a grey picture or on colours.
    Grey,
    Colour,
    /// A colour camera; and the same turned grey, as microscopes' often are.
    Camera,
    GreyCamera,
    /// A detector of photons.
    Counter,
    /// Three unrelated channels, each with its own detector.
    Composite,
}

use Instrument::{Camera, Colour, Composite, Counter, Grey, GreyCamera};

impl Instrument {
    /// Consecutive crops go through these in turn. Their number is odd, so each gets both photographs and leaves.
    pub const TURNS: [Self; 29] = [
        Grey, Camera, Counter, Grey, Camera, Grey, Colour, Grey, Camera, GreyCamera, Grey, Counter, Grey, Camera, Grey,
        Composite, Grey, Camera, GreyCamera, Grey, Counter, Camera, Grey, Colour, Grey, GreyCamera, Camera, Grey,
        Counter,
    ];

    /// Whether it needs a picture, and cannot record a trace.
    pub fn needs_picture(self) -> bool {
        matches!(self, Camera | GreyCamera)
    }
}

/// One example. Each array is `[1 or 3, height, width]`.
pub struct Exposure {
    pub clean: Array,
    pub noisy: Array,
    pub shown: NoiseMap,
}

impl Exposure {
    /// Of a `scene` `[3, height, width]` with values about 0..1.
    pub fn new(scene: &Array, instrument: Instrument, random: &mut Random) -> Self {
        match instrument {
            Grey => Self::gaussian(grey(scene, random), random),
            Colour => Self::gaussian(scene.clone(), random),
            Camera => Self::measured(photographed(&softened(&mottled(scene, random), random), random), random),
            GreyCamera => {
                let scene = if random.random_bool(0.6) {
                    Array::stack(&vec![specimen(&scene.part(1), random); 3])
                } else {
                    softened(scene, random)
                };
                // Both pictures must lose their colour in the same way.
                let way = random.clone();
                Self::measured(photographed(&scene, random).map(|picture| grey(&picture, &mut way.clone())), random)
            }
            Counter => Self::counted(&grey(scene, random), random),
            Composite => {
                let (level, mut parts) = (log_uniform(0.02, 0.2, random), Vec::new());
                for (i, mut plane) in scene.parts().enumerate() {
                    (0..2).filter(|&axis| axis + 1 == i).for_each(|axis| plane.invert_axis(ndarray::Axis(axis)));
                    let own = Self::counted(&plane.insert_axis(ndarray::Axis(0)), random);
                    let gain = level * log_uniform(0.6, 1.7, random) / stats::rms(&own.shown.levels.values());
                    parts.push([own.clean, own.noisy, own.shown.levels].map(|part| part.part(0) * gain));
                }
                let [clean, noisy, levels] =
                    [0, 1, 2].map(|i| Array::stack(&parts.iter().map(|part| part[i].clone()).collect::<Vec<_>>()));
                Self { clean, noisy, shown: NoiseMap { levels, grain: Grain::WHITE } }
            }
        }
    }

    /// Mostly at levels where denoising matters. Some are clipped to 8 bits, and a few of those compressed.
    fn gaussian(clean: Array, random: &mut Random) -> Self {
        let level =
            if random.random_bool(0.15) { log_uniform(0.004, 0.4, random) } else { log_uniform(0.035, 0.24, random) };
        let (noise, shown) = (gaussian(clean.shape(), random) * level, NoiseMap::white(level, clean.shape()));
        let colours = clean.shape()[0] == 3;
        if !is_picture(&clean) || !random.random_bool(if colours { 0.5 } else { 0.1 }) {
            return Self { noisy: noise + &clean, clean, shown };
        }
        let clean = clean * log_uniform(0.8, 1.6, random);
        let [noisy, clean] = [noise + &clean, clean].map(|picture| picture.mapv_into(|value| value.clamp(0.0, 1.0)));
        match random.random_range(0..3) {
            0 => Self { clean, noisy, shown },
            1 if colours => Self::measured([clean, compressed(noisy, random)], random),
            _ => Self {
                shown: NoiseMap { grain: Grain::WHITE, ..NoiseMap::of_known(&noisy, &noisy - &clean) },
                clean,
                noisy,
            },
        }
    }

    /// From a tenth of a photon a pixel to hundreds.
    fn counted(scene: &Array, random: &mut Random) -> Self {
        let light = if random.random_bool(0.65) {
            specimen(&scene.part(0), random).reshaped(scene.shape())
        } else {
            let contrast = log_uniform(1.0, 2.5, random);
            softened(scene, random).mapv_into(|value| value.max(0.0).powf(contrast) + 0.01)
        };
        let (clean, detector) = (light * log_uniform(0.6, 400.0, random), Detector::draw(random));
        let mut noisy = detector.record(&clean, random);
        // A scanner's amplifier carries some of each pulse into the next pixel.
        if random.random_bool(0.25) {
            let (carried, axis) = (random.random_range(0.0..0.2), random.random_range(1..3));
            noisy = correlated(&(noisy - &clean), axis, &[carried, 1.0 - carried, 0.0]) + &clean;
        }
        let mean = stats::mean(&clean.values()).max(0.01);
        // An estimate knows little of the darkest parts.
        let darkest = stats::extremes(&clean.values()).0.max(mean * log_uniform(0.02, 0.5, random));
        let knots = [darkest, darkest + 2.0 * mean]
            .map(|value| Knot { value, variance: detector.variance(value) * error(0.15, random) });
        Self { shown: NoiseMap::new(&noisy, &[Curve { knots: knots.into() }], Grain::WHITE), clean, noisy }
    }

    /// Shown its own noise, as roughly as correlated noise can be told from a picture.
    fn measured([clean, noisy]: [Array; 2], random: &mut Random) -> Self {
        // A crop has fewer plain parts than a picture, so its own estimate errs more, but in the same ways.
        let estimate = random.random_bool(0.7).then(|| Noise::estimate(std::slice::from_ref(&noisy)));
        if let Some(estimate) = estimate.filter(|own| own.character.correlated && !own.withholds())
            && let [(_, shown)] = &estimate.maps(&noisy)[..]
        {
            return Self { shown: shown.clone(), clean, noisy };
        }
        let NoiseMap { mut levels, grain } = NoiseMap::of_known(&noisy, &noisy - &clean);
        let bands = grain.levels.map(|bands| {
            let mut drift = error(0.08, random);
            bands.map(|level| {
                drift *= error(0.11, random);
                level * drift
            })
        });
        let (grain, factor) = Grain::with_variance_one(if clean.shape()[0] == 1 { [bands[0]; 2] } else { bands });
        let (factor, evenness) = (factor * error(0.08, random), random.random::<f32>().powi(3));
        for mut channel in levels.outer_iter_mut() {
            // Rounding to 8 bits is noise too.
            let (mean, factor) = (channel.mean().unwrap_or(0.0), factor * error(0.05, random));
            channel.mapv_inplace(|level| factor * (level + (mean - level) * evenness).max(1e-3));
        }
        Self { clean, noisy, shown: NoiseMap { levels, grain } }
    }
}

/// A factor that is about this share off 1.
fn error(share: f32, random: &mut Random) -> f32 {
    (share * random.sample::<f32, _>(StandardNormal)).exp()
}

fn is_picture(channels: &Array) -> bool {
    channels.shape()[1..].iter().all(|&length| length >= 64)
}

/// The brightness, or else one colour.
fn grey(colours: &Array, random: &mut Random) -> Array {
    let which = random.random_range(0..6);
    (if which < 3 { colours.part(which) } else { colours.mean_part() }).insert_axis(ndarray::Axis(0))
}

/// Most pictures at their full size are softer than ones that were shrunk, and many were sharpened again.
fn softened(scene: &Array, random: &mut Random) -> Array {
    let soft = gaussian_mean(scene, 2, 2.0 * random.random::<f32>().powi(3));
    (&soft - gaussian_mean(&soft, 2, log_uniform(0.8, 2.0, random))) * random.random_range(-1.5..1.0_f32).max(0.0)
        + soft
}

/// With fine detail in its colours, which the pictures that are learnt from lost when they were compressed.
fn mottled(scene: &Array, random: &mut Random) -> Array {
    let grey = scene.mean_part();
    let strength = gaussian_mean(&(&grey - gaussian_mean(&grey, 2, 2.0)).pow2(), 2, 3.0).sqrt()
        * random.random_range(-0.5..0.8_f32).max(0.0);
    let width = log_uniform(0.8, 2.5, random);
    gaussian_mean(&gaussian(scene.shape(), random), 2, width) * strength * 3.5 * width + scene
}
