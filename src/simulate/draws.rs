//! The random objects of both papers' experiments.

use std::f32::consts::TAU;

use burn::tensor::Device;
use rand::RngExt;
use rand_distr::{Distribution, StandardNormal};

use crate::compute::{Fourier, vector};
use crate::context::Random;
use crate::frames::filter::box_blurred;
use crate::frames::{Array, ArrayExt, coordinates, flat_index};
use crate::noise::Noise;

/// Independent standard Gaussian values.
pub fn gaussian(shape: &[usize], random: &mut Random) -> Array {
    Array::from_shape_simple_fn(shape, || StandardNormal.sample(random))
}

/// The array with white Gaussian noise of standard deviation `sigma`.
pub fn with_noise(clean: Array, sigma: f32, random: &mut Random) -> Array {
    Noise::white(sigma).draw(clean, random)
}

/// Shi & Chi's Definition 1: standard Gaussian with probability `theta`, and otherwise zero.
pub fn bernoulli_gaussian(shape: &[usize], theta: f32, random: &mut Random) -> Array {
    Array::from_shape_simple_fn(
        shape,
        || if random.random::<f32>() < theta { StandardNormal.sample(random) } else { 0.0 },
    )
}

/// Shi & Chi, §4.1: a real filter with gains uniform on `1..=kappa` and uniform phases.
pub fn random_filter(shape: &[usize], kappa: f32, random: &mut Random) -> Array {
    let fourier = Fourier::new(shape, &Device::flex());
    let white = fourier.spectrum(vector(gaussian(shape, random).into_values(), fourier.device()));
    // A frequency and its negative must have one gain.
    let draws = Array::from_shape_simple_fn(shape, || random.random_range(1.0..=kappa));
    let gains = fourier.per_frequency(|radians| {
        let index = |sign: f32| {
            let steps = radians
                .iter()
                .zip(shape)
                .map(|(w, &n)| (sign * w / TAU * n as f32).round().rem_euclid(n as f32) as usize);
            flat_index(&steps.collect::<Vec<_>>(), shape)
        };
        draws.values()[index(1.0).min(index(-1.0))]
    });
    fourier.array(&white.scaled(gains / white.power().sqrt()))
}

/// The blur of a shaking hand: a smooth random track on a grid of `side × side`, centred, with sum 1.
pub fn camera_track(side: usize, random: &mut Random) -> Array {
    /// Moments of the exposure, and over how many the hand keeps its speed.
    const STEPS: usize = 500;
    const INERTIA: usize = 25;
    let mut track = box_blurred(&box_blurred(&gaussian(&[2, STEPS], random), 1, INERTIA), 1, INERTIA);
    for axis in track.values_mut().chunks_mut(STEPS) {
        (1..STEPS).for_each(|i| axis[i] += axis[i - 1]);
        let centre = crate::frames::stats::mean(axis);
        axis.iter_mut().for_each(|position| *position -= centre);
    }
    let furthest = track.values().iter().fold(1e-9, |most: f32, position| most.max(position.abs()));
    let scale = random.random_range(0.5..1.0) * (side / 2).saturating_sub(1) as f32 / furthest;
    let mut kernel = Array::zeros(vec![side, side]);
    for step in 0..STEPS {
        let point = [0, 1].map(|axis| track[[axis, step]] * scale + (side / 2) as f32);
        for corner in (0..4).map(|corner| coordinates(corner, &[2, 2])) {
            let at = [0, 1].map(|axis| (point[axis] as usize + corner[axis]).min(side - 1));
            let share: f32 =
                (0..2).map(|axis| (1.0 - (point[axis].fract() - corner[axis] as f32).abs()).max(0.0)).product();
            kernel[at] += share / STEPS as f32;
        }
    }
    kernel
}

/// A number between the two whose logarithm is uniform.
pub(crate) fn log_uniform(low: f32, high: f32, random: &mut Random) -> f32 {
    low * (high / low).powf(random.random())
}
