//! The random objects of both papers' experiments.

use std::f32::consts::TAU;

use burn::tensor::Device;
use rand::RngExt;
use rand_distr::{Distribution, StandardNormal};

use crate::Random;
use crate::compute::{Fourier, rows, vector};
use crate::frames::{Array, coordinates, flat_index};
use crate::prior::{Dense, Generator, Layer, Samples};

/// Independent standard Gaussian values.
pub fn gaussian(shape: &[usize], random: &mut Random) -> Array {
    Array::zeros(shape).map(|_| StandardNormal.sample(random))
}

/// The array with white Gaussian noise of standard deviation `sigma`.
pub fn with_noise(clean: Array, sigma: f32, random: &mut Random) -> Array {
    if sigma == 0.0 { clean } else { clean.map(|value| value + sigma * random.sample::<f32, _>(StandardNormal)) }
}

/// Shi & Chi's Definition 1: standard Gaussian with probability `theta`, and otherwise zero.
pub fn bernoulli_gaussian(shape: &[usize], theta: f32, random: &mut Random) -> Array {
    Array::zeros(shape).map(|_| if random.random::<f32>() < theta { StandardNormal.sample(random) } else { 0.0 })
}

/// Shi & Chi, §4.1: a real filter with gains uniform on `1..=kappa` and uniform phases.
pub fn random_filter(shape: &[usize], kappa: f32, random: &mut Random) -> Array {
    let fourier = Fourier::new(shape, &Device::flex());
    let white = fourier.spectrum(vector(gaussian(shape, random).values, fourier.device()));
    // A frequency and its negative must have one gain.
    let draws = Array::zeros(shape).map(|_| random.random_range(1.0..=kappa));
    let gains = fourier.per_frequency(|radians| {
        let index = |sign: f32| {
            let steps = radians
                .iter()
                .zip(shape)
                .map(|(w, &n)| (sign * w / TAU * n as f32).round().rem_euclid(n as f32) as usize);
            flat_index(&steps.collect::<Vec<_>>(), shape)
        };
        draws.values[index(1.0).min(index(-1.0))]
    });
    fourier.array(&white.scaled(gains / white.power().sqrt()))
}

/// The blur of a shaking hand: a smooth random track on a grid of `side × side`, centred, with sum 1.
pub fn camera_track(side: usize, random: &mut Random) -> Array {
    const STEPS: usize = 500;
    let mut track = gaussian(&[2, STEPS], random).box_blurred(1, 25).box_blurred(1, 25);
    for axis in track.values.chunks_mut(STEPS) {
        (1..STEPS).for_each(|i| axis[i] += axis[i - 1]);
        let centre = crate::frames::stats::mean(axis);
        axis.iter_mut().for_each(|position| *position -= centre);
    }
    let furthest = track.values.iter().fold(1e-9, |most: f32, position| most.max(position.abs()));
    let scale = random.random_range(0.5..1.0) * (side / 2).saturating_sub(1) as f32 / furthest;
    let mut kernel = Array::zeros(&[side, side]);
    for step in 0..STEPS {
        let point = [0, 1].map(|axis| track.at(&[axis, step]) * scale + (side / 2) as f32);
        for corner in (0..4).map(|corner| coordinates(corner, &[2, 2])) {
            let at = [0, 1].map(|axis| (point[axis] as usize + corner[axis]).min(side - 1));
            let share: f32 =
                (0..2).map(|axis| (1.0 - (point[axis].fract() - corner[axis] as f32).abs()).max(0.0)).product();
            kernel.values[flat_index(&at, &[side, side])] += share / STEPS as f32;
        }
    }
    kernel
}

/// Heckel et al., §7.1: layers of these widths with Gaussian weights, scaled so that G keeps lengths.
pub fn random_generator(widths: &[usize], random: &mut Random, device: &Device) -> Generator {
    let layer = |pair: &[usize]| Layer {
        weight: rows(gaussian(pair, random), device) * (2.0 / pair[1] as f32).sqrt(),
        bias: None,
    };
    let decoder = Dense { layers: widths.windows(2).map(layer).collect() };
    Generator { decoder, encoder: None, samples: Samples::undescribed(widths[widths.len() - 1]) }
}
