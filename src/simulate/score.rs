//! Distances from the truth that forgive only what blind recovery cannot know.

use burn::tensor::Device;

use crate::compute::{Fourier, Spectrum, fast_length, rows, values, vector};
use crate::error::{Result, require};
use crate::frames::{Array, ArrayExt, describe, stats};

/// The peak signal-to-noise ratio in dB, where `peak` is the value of white. At most 300, and NaN if a value is.
pub fn psnr(estimate: &[f32], truth: &[f32], peak: f32) -> f32 {
    (-10.0 * (stats::mean_squared_error(estimate, truth) / f64::from(peak).powi(2) + 1e-30).log10()) as f32
}

/// How near a common signal is to the truth.
#[derive(Clone, Copy, Debug, serde::Serialize)]
pub struct Score {
    /// The PSNR in dB, with the truth's largest value as the peak.
    pub psnr: f32,
    /// The cosine between the two; 1 is the same shape.
    pub cosine: f32,
}

impl Score {
    /// Compares two signals `[channels, ...extent]` after the best shift and scale. A `circular`
    /// shift is by whole samples. Any other may be by a fraction, and the extents may then differ.
    ///
    /// # Errors
    /// If the shapes cannot be compared.
    pub fn new(estimate: &Array, truth: &Array, circular: bool) -> Result<Self> {
        let comparable = if circular {
            estimate.shape() == truth.shape()
        } else {
            estimate.ndim() == truth.ndim() && estimate.shape()[0] == truth.shape()[0]
        };
        require!(
            comparable,
            "the truth is {}, but the result is {}",
            describe(truth.shape()),
            describe(estimate.shape())
        );
        require!(!truth.has_gaps(), "the truth holds NaN; a score needs every sample");
        let (estimate, truth) =
            if circular { (aligned(estimate, truth), truth.clone()) } else { registered(estimate, truth) };
        let (estimate, truth) = (&estimate.values(), &truth.values());
        let scale = (stats::dot(estimate, truth) / stats::dot(estimate, estimate).max(f64::MIN_POSITIVE)) as f32;
        let scaled: Vec<f32> = estimate.iter().map(|value| value * scale).collect();
        let (low, high) = stats::extremes(truth);
        Ok(Self { psnr: psnr(&scaled, truth, high.max(-low)), cosine: stats::cosine(&scaled, truth) })
    }
}

/// Both on one grid, with `estimate` at its best sub-sample shift. Pictures of one size lose a tenth
/// at each border, which a shift leaves undefined; pulses are padded with zeros.
fn registered(estimate: &Array, truth: &Array) -> (Array, Array) {
    let picture = estimate.shape() == truth.shape() && truth.ndim() == 3 && truth.shape()[1].min(truth.shape()[2]) > 60;
    let grid: Vec<usize> =
        (1..truth.ndim()).map(|axis| fast_length(estimate.shape()[axis] + truth.shape()[axis])).collect();
    let fourier = Fourier::new(&grid, &Device::flex());
    let pad = |channel: Array| if picture { channel.mirrored(&[0, 0], &grid) } else { channel.at_origin(&grid) };
    let [estimate_grid, truth_grid] =
        [estimate, truth].map(|array| Array::stack(&array.clone().unit().parts().map(pad).collect::<Vec<_>>()));
    let inner = |array: &Array| match truth.shape()[..] {
        [channels, height, width] if picture => {
            array.window(&[0, height as isize / 10, width as isize / 10], &[channels, height * 4 / 5, width * 4 / 5])
        }
        _ => array.clone(),
    };
    let [found, real] =
        [&estimate_grid, &truth_grid].map(|array| fourier.spectra(rows(array.clone(), fourier.device())));
    let target = inner(&truth_grid);
    let moved = |shift: &[f32]| {
        inner(&Array::new(truth_grid.shape(), values(fourier.frames(&found, Some(&fourier.delay(shift))))))
    };
    let merit = |shift: &[f32]| stats::cosine(&moved(shift).values(), &target.values()).abs();
    let mut shift: Vec<f32> =
        fourier.array(&fourier.cross(&found, &real)).abs().peak().iter().map(|&i| i as f32).collect();
    for (step, axis) in [2.0, 1.0, 0.5, 0.25, 0.12, 0.06, 0.03, 0.015]
        .into_iter()
        .flat_map(|step| (0..grid.len()).map(move |axis| (step, axis)))
    {
        let trials =
            [-step, 0.0, step].map(|offset| [&shift[..axis], &[shift[axis] + offset], &shift[axis + 1..]].concat());
        shift = trials[stats::argmax(trials.iter().map(|trial| merit(trial)))].clone();
    }
    (moved(&shift), target)
}

/// `estimate` after the circular shift and the scale, of either sign, that bring it nearest to
/// `truth`. Both are `[channels, ...extent]`, and all channels move together.
pub fn aligned(estimate: &Array, truth: &Array) -> Array {
    let fourier = Fourier::new(&truth.shape()[1..], &Device::flex());
    let [found, real] = [estimate, truth].map(|array| fourier.spectra(rows(array.clone().unit(), fourier.device())));
    let shift = fourier.array(&fourier.cross(&real, &found)).abs().peak();
    let corner: Vec<isize> = std::iter::once(0).chain(shift.iter().map(|&i| i as isize)).collect();
    let moved = estimate.window(&corner, truth.shape());
    let scale = stats::dot(&moved.values(), &truth.values())
        / stats::dot(&moved.values(), &moved.values()).max(f64::MIN_POSITIVE);
    moved * scale as f32
}

/// Shi & Chi, §4.1: ‖·‖∞/‖·‖₂ of the true filter through the estimate's inverse. Over 0.99 is success.
pub fn inverse_filter_score(estimate: &Array, truth: &Array) -> f32 {
    let fourier = Fourier::new(truth.shape(), &Device::flex());
    let [found, real]: [Spectrum; 2] =
        [estimate, truth].map(|array| fourier.spectrum(vector(array.clone().unit().into_values(), fourier.device())));
    let spike = fourier.array(&(&real * &found.inverse(found.re.zeros_like()))).abs();
    stats::extremes(&spike.values()).1
        / stats::dot(&spike.values(), &spike.values()).sqrt().max(f64::MIN_POSITIVE) as f32
}
