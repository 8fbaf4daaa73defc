//! How well a PSF explains a picture, from the picture's power spectrum alone.
//!
//! Where a blur passes nothing, a picture has nothing but noise. A PSF that was measured or estimated is off
//! by some ε at each frequency, so there the picture has the power S (|K|² + ε²) + σ², with S the smooth
//! spectrum of the scene. S and ε are fitted by Whittle's likelihood.

use std::f32::consts::{PI, TAU};

use burn::tensor::Device;
use nalgebra::{SMatrix, SVector};

use crate::compute::{Fourier, Spectrum, values, vector, vectorised};
use crate::frames::{Array, ArrayExt};

/// The PSF's error counts as white noise of the power that it has at this frequency, in radians a sample.
/// That is about where shake leaves off passing detail; `benches/known_blur.py` measures the result.
const TYPICAL_FREQUENCY: f32 = 1.25;

/// Frequencies below this many cycles across the picture hold the leakage of its mean and slope.
const SLOWEST: f32 = 4.0;

/// Steps of Fisher's scoring. Each changes a logarithm by at most 1, and they end when none changes by this.
const MOST_STEPS: usize = 30;
const SETTLED: f64 = 0.02;

/// Where they begin: a photograph's power falls as about this power of the frequency, and ε² as given.
const FIRST_SLOPE: f64 = -2.5;
const FIRST_ERROR: f64 = 1e-3;

/// The noise's power is known to about this share, so less than that above it is no evidence.
const NOISE_TOLERANCE: f64 = 0.1;

/// log S is a parabola in the frequency's logarithm plus two harmonics of its direction, the second for
/// scenes of upright and level edges. The last term is log ε².
const TERMS: usize = 8;
type Terms = SVector<f64, TERMS>;

/// How far a PSF is from a picture's blur.
#[derive(Clone, Copy, Debug, Default)]
pub struct Mismatch {
    /// The level of white noise that does as much harm as its error.
    pub as_noise: f32,
    /// The share of the power of the picture's gradients that lies where the PSF should have left none.
    pub share: f32,
    /// The fit's log-likelihood, and the number of frequencies in it.
    likelihood: f64,
    bins: usize,
}

impl Mismatch {
    /// The log-likelihood that this fit gains on each frequency over another of the same picture, beyond chance.
    pub fn gain_over(self, other: Self) -> f32 {
        /// Hann's window ties about four frequencies together; this is four standard deviations of one term's gain.
        const BY_CHANCE: f64 = 4.0 * 4.0 * 4.0 / 2.0;
        ((self.likelihood - other.likelihood - BY_CHANCE) / self.bins.max(1) as f64) as f32
    }
}

/// One frequency.
struct Bin {
    terms: Terms,
    /// Its square, in radians.
    frequency: f64,
    power: f64,
    /// |K|².
    passed: f64,
}

/// Fits a trace or a `picture` with white noise of this level, where the smooth `weights` are not zero.
pub fn mismatch(picture: &Array, weights: &Array, psf: &Array, sigma: f32) -> Mismatch {
    let bins = periodogram(&(picture / sigma), weights, psf);
    if bins.len().min(weights.sum() as usize) < TERMS * TERMS {
        return Mismatch::default();
    }
    let mut fit = Terms::from([0.0, FIRST_SLOPE, 0.0, 0.0, 0.0, 0.0, 0.0, FIRST_ERROR.ln()]);
    let expected: f64 = bins.iter().map(|bin| scene(&fit, &bin.terms) * (bin.passed + FIRST_ERROR)).sum();
    fit[0] = (bins.iter().map(|bin| bin.power).sum::<f64>() / expected).max(f64::EPSILON).ln();
    for _ in 0..MOST_STEPS {
        let (information, score) = scoring(&bins, &fit);
        let Some(step) = information.cholesky().map(|factors| factors.solve(&score)) else { break };
        fit += step / step.amax().max(1.0);
        if step.amax() < SETTLED {
            break;
        }
    }
    let error = fit[TERMS - 1].exp();
    let total = |power: &dyn Fn(&Bin) -> f64| bins.iter().map(|bin| bin.frequency * power(bin)).sum::<f64>();
    let all = total(&|bin| scene(&fit, &bin.terms) * (bin.passed + error) + NOISE_TOLERANCE);
    let likelihood = |bin: &Bin| {
        let model = scene(&fit, &bin.terms) * (bin.passed + error) + 1.0;
        -model.ln() - bin.power / model
    };
    Mismatch {
        as_noise: sigma * (error * scene(&fit, &terms(TYPICAL_FREQUENCY, None))).sqrt() as f32,
        share: (total(&|bin| scene(&fit, &bin.terms) * error) / all) as f32,
        likelihood: bins.iter().map(likelihood).sum(),
        bins: bins.len(),
    }
}

/// S under a `fit`, at the frequency with these `terms`.
fn scene(fit: &Terms, terms: &Terms) -> f64 {
    fit.dot(terms).exp()
}

/// Fisher's information and the likelihood's gradient at a `fit`.
fn scoring(bins: &[Bin], fit: &Terms) -> (SMatrix<f64, TERMS, TERMS>, Terms) {
    let (mut information, mut score, error) = ([[0.0; TERMS]; TERMS], Terms::zeros(), fit[TERMS - 1].exp());
    let scenes: Vec<f64> = bins.iter().map(|bin| scene(fit, &bin.terms)).collect();
    vectorised(
        #[inline(always)]
        || {
            for (bin, scene) in bins.iter().zip(scenes) {
                let precision = (scene * (bin.passed + error) + 1.0).recip();
                let mut slope = <[f64; TERMS]>::from(bin.terms).map(|term| term * (1.0 - precision));
                slope[TERMS - 1] = scene * error * precision;
                for ((sums, score), own) in information.iter_mut().zip(score.as_mut_slice()).zip(slope) {
                    sums.iter_mut().zip(slope).for_each(|(sum, other)| *sum += own * other);
                    *score += own * (bin.power * precision - 1.0);
                }
            }
        },
    );
    // The identity keeps the step finite where the picture says nothing of a term.
    (SMatrix::from(information) + SMatrix::identity(), score)
}

/// The terms of log S at a frequency in a direction, or on average over all.
fn terms(frequency: f32, direction: Option<f32>) -> Terms {
    let harmonic = |order: f64| direction.map_or((0.0, 0.0), |angle| (order * f64::from(angle)).sin_cos());
    let (log, first, second) = (f64::from(frequency.ln()), harmonic(2.0), harmonic(4.0));
    Terms::from([1.0, log, log * log, first.0, first.1, second.0, second.1, 0.0])
}

/// Half of the picture's frequencies under Hann's window; the other half mirrors them.
fn periodogram(picture: &Array, weights: &Array, psf: &Array) -> Vec<Bin> {
    let (shape, device) = (picture.shape(), Device::flex());
    let fourier = Fourier::new(shape, &device);
    let hann = |at: &[usize]| {
        at.iter().zip(shape).map(|(&i, &length)| (PI * (i as f32 + 0.5) / length as f32).sin().powi(2)).product()
    };
    let window = (Array::from_fn(shape, hann) * weights).unit();
    let power = |signal: Array| fourier.spectrum(vector(signal.into_values(), &device)).power();
    let windowed = (picture - (picture * &window).sum() / window.sum()) * &window;
    // The window smooths the PSF's power just as it does the picture's.
    let [of_psf, of_window] =
        [fourier.kernel(psf).power(), power(window)].map(|power| fourier.signal(&Spectrum::real(power)));
    let passed = values(fourier.spectrum(of_psf * of_window).re);
    let along =
        |axis: usize| values(fourier.per_frequency(|radians| radians.iter().rev().nth(axis).copied().unwrap_or(0.0)));
    let slowest = SLOWEST * TAU / shape.iter().copied().filter(|&length| length > 1).min().unwrap_or(1) as f32;
    let each = values(power(windowed)).into_iter().zip(passed).zip(along(0).into_iter().zip(along(1)));
    each.filter(|&(_, (across, down))| across >= 0.0 && across.hypot(down) > slowest)
        .map(|((power, passed), (across, down))| Bin {
            terms: terms(across.hypot(down), (shape.len() == 2).then(|| down.atan2(across))),
            frequency: (across * across + down * down).into(),
            power: power.into(),
            passed: passed.max(0.0).into(),
        })
        .collect()
}
