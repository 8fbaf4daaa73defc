//! What the fit of one frame says of the PSF and of the noise.

use super::background::DARKEST;
use super::camera::grain_of;
use super::frame::{Candidate, Frame};
use super::prior::Prior;
use super::psf::interpolated;
use super::region::Region;
use crate::frames::filter::{chequerboard, correlated};
use crate::frames::{Array, ArrayExt, stats};

/// What one frame's fit leaves for learning.
pub struct Lesson {
    pub candidates: Vec<Candidate>,
    /// The weighted residuals around the molecules, each moved onto the PSF's samples, and their weights.
    pub sums: Array,
    pub weights: Array,
    /// Expected counts, each with the square of a draw of its noise.
    pub noises: Vec<[f32; 2]>,
    /// The sum of the squared residuals in noise levels, and the number of samples.
    pub squares: f32,
    pub samples: f32,
    /// The variance of what the matched filter leaves, from its lower tail.
    pub dispersion: f32,
    /// The side of the chequerboard that the noise was drawn from.
    pub grain: usize,
}

impl Lesson {
    pub fn new(frame: &Frame, Prior { psf, tolerance, .. }: &Prior, grain: usize) -> Self {
        let (rank, residual, expected) =
            (psf.rank(), frame.residual(), (&frame.background + &frame.light).mapv_into(|sum| sum.max(DARKEST)));
        let precisions = frame.counts.seen() / &expected;
        let pulls = residual
            .clone()
            .zip(&precisions, |residual, precision| if precision > 0.0 { residual * precision } else { 0.0 });
        // One sample more on each side shows whether the PSF goes on.
        let shape: Vec<usize> = psf.samples.shape().iter().map(|side| side + 2).collect();
        let (mut sums, mut weights) = (Array::zeros(&shape[..]), Array::zeros(&shape[..]));
        for own in frame.candidates().map(|candidate| candidate.molecule) {
            let mut region = Region { shape: Region::whole(&shape).shape, ..psf.region(own.at) };
            psf.axes().for_each(|axis| region.corner[axis] -= 1);
            let [pull, precision] = [&pulls, &precisions].map(|all| {
                let mut part = Array::zeros(&shape[..]);
                region.update(part.values_mut(), frame.region, &all.values(), |_, value| value);
                part
            });
            let moved = psf.axes().enumerate().fold(pull, |pull, (axis, own_axis)| {
                let offset = own.at[own_axis] - (own.at[own_axis] + 0.5).floor();
                interpolated(&pull, axis, shape[axis], |i| i as f32 + offset)
            });
            // A bright molecule's own difference from the PSF outweighs its noise, though that is spread over a hundred samples.
            let trust = (1.0 + tolerance * own.power / 100.0).recip();
            sums.scaled_add(trust * own.photons, &moved);
            weights.scaled_add(trust * own.photons.powi(2), &precision);
        }
        let local =
            (rank - 2..rank).fold(expected, |mean, axis| correlated(&mean, axis, &[1.0 / 6.0, 4.0 / 6.0, 1.0 / 6.0]));
        let grain = if grain > 1 { grain_of(&residual).0 } else { grain };
        let (chequer, light, background) =
            (chequerboard(&residual, grain).into_values(), frame.light.values(), frame.background.values());
        let (local, scores, seen) = (local.into_values(), frame.scores.values(), precisions.values());
        // Lit pixels are few, and the gain rests on them.
        let kept = (0..local.len()).filter(|&i| i % 13 == 0 || (i % 2 == 0 && light[i].powi(2) > background[i]));
        let dark = (0..local.len()).step_by(3).filter(|&i| seen[i] > 0.0 && light[i].powi(2) < 0.01 * background[i]);
        let dark: Vec<f32> = dark.map(|i| scores[i]).collect();
        let [low, middle] = [0.1587, 0.5].map(|share| stats::quantile(dark.iter().copied(), share));
        Self {
            candidates: frame.candidates().copied().collect(),
            grain,
            sums,
            weights,
            noises: kept.map(|i| [local[i], chequer[i].powi(2)]).collect(),
            squares: residual.zip(&pulls, |residual, pull| if pull == 0.0 { 0.0 } else { residual * pull }).sum(),
            samples: frame.counts.seen().sum(),
            dispersion: (middle - low).powi(2),
        }
    }
}
