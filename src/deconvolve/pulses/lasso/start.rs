//! A first pulse: its length from the autocorrelation, its gains from the power spectrum, and the
//! phase that the power spectrum lacks from the sphere.

use burn::tensor::{Device, Tensor};

use super::background::Scales;
use crate::compute::{Spectra, Spectrum, map_parts, value_and_gradient};
use crate::deconvolve::pulses::shape::centred;
use crate::frames::{Array, ArrayExt, stats};
use crate::operator::Grid;

/// The autocorrelation reaches as far as it exceeds this share of its peak: 2.75 σ for a Gaussian
/// spot, and above the scatter of the estimate.
const REACH: f32 = 0.15;

/// In a short recording it must stand so many standard errors high besides.
const BY_CHANCE: f32 = 3.0;

/// A ring-shaped PSF needed 8.
const SPHERE_STEPS: usize = 12;

/// The longest lag that is looked at, and the longest first guess at the reach: in traces, and in pictures or
/// volumes. Neither is more than a quarter or a sixteenth of the frame.
const LONGEST_LAG: [usize; 2] = [2048, 32];
const LONGEST_GUESS: [usize; 2] = [256, 6];

/// The preconditioner amplifies nothing whose power is under this share of the strongest: 20 dB.
const DYNAMIC_RANGE: f32 = 0.01;

/// Per axis, the last lag at which the frames' autocorrelation stands out, ignoring what is far slower.
pub fn reach(frames: &Array, device: &Device) -> Vec<f32> {
    let extent = &frames.shape()[1..];
    let [longest, guess] = [LONGEST_LAG, LONGEST_GUESS].map(|by_rank| by_rank[usize::from(extent.len() > 1)]);
    let grid =
        Grid::new(extent, &extent.iter().map(|length| (length / 4).min(longest) * 2 + 1).collect::<Vec<_>>(), device);
    let first = extent.iter().map(|length| (length / 16).clamp(2, guess) as f32).collect();
    let placed = grid.place(frames);
    // Neighbouring traces of a seismic stack are nearly one and the same.
    let values = frames.values();
    let pairs = values.chunks(grid.area()).zip(values.chunks(grid.area()).skip(1));
    let alike = stats::median(pairs.take(8).map(|(a, b)| stats::cosine(a, b).powi(2)));
    let distinct = grid.area() as f32 + (frames.len() - grid.area()) as f32 * (1.0 - alike) / (1.0 + alike);
    (0..2).fold(first, |reach: Vec<f32>, _| {
        let scales = Scales::new(grid.clone(), &reach);
        let flat = grid.fourier.spectra(scales.flat(placed.clone()));
        let signal = grid.fourier.cross(&flat, &flat).re / frames.len() as f32 - scales.detail.square();
        let lags = grid.near_origin(&Spectrum::real(signal)).abs();
        let peak = lags.values()[lags.len() / 2];
        // Bartlett's standard error of a correlation, from the lags that stand out in any case.
        let width: f32 =
            lags.iter().map(|lag| lag / peak).filter(|&share| share > 0.5).map(|share| share * share).sum();
        let least = peak * (BY_CHANCE * (width / distinct).sqrt()).clamp(REACH, 0.7);
        let strong: Vec<_> = lags.indexed_iter().filter(|(_, lag)| **lag > least).map(|(at, _)| at).collect();
        let furthest =
            |axis: usize| strong.iter().map(|at| at[axis].abs_diff(lags.shape()[axis] / 2)).fold(1, usize::max);
        (0..extent.len()).map(|axis| furthest(axis) as f32 + 0.5).collect()
    })
}

/// The pulse whose inverse makes the `flat` frames spikiest.
pub fn on_sphere(grid: &Grid, flat: &Array, signed: bool) -> Array {
    let (fourier, device, samples) = (&grid.fourier, grid.device(), flat.len() as f32);
    let taper = Array::from_fn(&grid.extent, |at| {
        let fade = |axis: usize| {
            (at[axis].min(grid.extent[axis] - 1 - at[axis]) as f32 + 0.5) / (grid.support[axis] / 2).max(1) as f32
        };
        (0..at.len()).map(|axis| fade(axis).min(1.0)).product()
    });
    let tapered = grid.place(&flat.clone().zip(&taper, |value, weight| value * weight));
    let parts = grid.parts(flat.shape()[0]);
    let spectra = map_parts(device, &parts, |part| fourier.spectra(tapered.clone().narrow(0, part.start, part.len())));

    // The preconditioner whitens only what stands above the noise, whose power is 1.
    let raw = spectra.iter().map(|part| fourier.cross(part, part)).reduce(|a, b| a + b).expect("there are frames");
    let power = (grid.shortened(&raw).re / samples).clamp_min(1.0);
    let gain = (power.clone() - 1.0).sqrt();
    let whiten = gain.clone() / (power.clone() + power.max() * DYNAMIC_RANGE);
    let spread = ((raw.re * whiten.clone().square()).mean() / samples).sqrt().clamp_min(1e-20);
    let whiten = Spectrum::real(whiten / spread);
    let white: Vec<Spectra> = spectra.iter().map(|part| fourier.filtered(part, &whiten)).collect();

    // Fixed-point steps, as for the periodic model, among the filters that change phase alone.
    let spikiness =
        |z: Tensor<2>| if signed { (z.clone().square() - 3.0).square().sum() } else { (z.clone().square() * z).sum() };
    let mut phase = Spectrum::real(gain.ones_like());
    for _ in 0..SPHERE_STEPS {
        let h = fourier.signal(&phase);
        let pulls =
            map_parts(device, &white, |part| value_and_gradient(&h, |h| spikiness(fourier.convolve(part, h))).1);
        let pull = grid
            .shortened(&fourier.spectrum(pulls.into_iter().reduce(|a, b| a + b).expect("there are frames") / samples));
        phase = pull.scaled(pull.power().sqrt().clamp_min(1e-20).recip());
    }
    centred(&grid.near_origin(&phase.conj().scaled(gain)).unit())
}
