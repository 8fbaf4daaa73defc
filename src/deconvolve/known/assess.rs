//! A first look at a frame: its noise, its range, and whether the PSF is its blur.

use std::ops::Range;

use super::deblur::Conditions;
use super::psf::Psf;
use crate::context::Context;
use crate::deconvolve::spectrum::{Mismatch, mismatch};
use crate::error::Result;
use crate::frames::filter::{box_mean, filled};
use crate::frames::{Array, ArrayExt, Stack, stats};
use crate::noise::{Levels, Noise};
use crate::solve::{Cut, Tiling};

/// The samples of the part of a frame that the PSF is checked on, and the fewest PSFs across it.
const PATCH: usize = 1 << 16;
const PSFS_ACROSS: usize = 6;

/// Detail is what differs from the mean over this radius.
const DETAIL_RADIUS: usize = 4;

/// What a first look at some channels of a frame shows.
pub struct Assessment {
    pub conditions: Conditions,
    /// See [`Mismatch::share`](crate::deconvolve::spectrum::Mismatch::share).
    pub mismatch: f32,
    /// The frame's most detailed part, and how much detail it has in noise levels.
    pub patch: Vec<Range<usize>>,
    pub detail: f32,
}

/// Looks at one frame, with its `noise` and `srgb` as in [`Conditions`].
pub fn assess(
    stack: &Stack,
    frame: usize,
    psf: &Psf,
    noise: Noise,
    srgb: Option<f32>,
    context: &Context,
) -> Result<Assessment> {
    let (extent, rank) = (stack.extent(), psf.taps().ndim());
    let side = |psf: usize| if rank == 1 { PATCH } else { PATCH.isqrt() }.max(PSFS_ACROSS * psf);
    let cuts = extent.iter().zip(psf.taps().shape()).map(|(&length, &psf)| (length, Cut::every(side(psf))));
    let regions: Vec<_> = Tiling::new(cuts).tiles().map(|tile| tile.own).collect();
    let (mut levels, mut details) = (Vec::new(), Vec::new());
    for region in &regions {
        context.proceed()?;
        let patch = stack.read_part(frame..frame + 1, region)?.part(0);
        let grey = filled(patch.mean_part(), rank);
        levels.push(Levels::of(&patch.values()));
        details.push(stats::rms(&(&grey - box_mean(&grey, rank, DETAIL_RADIUS)).values()));
    }
    let levels = levels.into_iter().reduce(|a, b| a + b).expect("there is a patch");
    let mut conditions = Conditions { noise, srgb, model_error: 0.0, levels };
    let best = stats::argmax(details.iter().copied());
    let patch = stack.read_part(frame..frame + 1, &regions[best])?.part(0);
    let (found, level) = fit_spectrum(&patch, psf, &conditions);
    conditions.model_error = found.as_noise;
    Ok(Assessment { conditions, mismatch: found.share, patch: regions[best].clone(), detail: details[best] / level })
}

/// How well the PSF explains the spectrum of a `patch` `[channels, ...extent]`, and the noise level there.
pub fn fit_spectrum(patch: &Array, psf: &Psf, conditions: &Conditions) -> (Mismatch, f32) {
    let (grey, noise_alone) =
        (filled(patch.mean_part(), patch.ndim() - 1), Conditions { model_error: 0.0, ..conditions.clone() });
    let (weights, smooth) = (trusted(patch, conditions.levels), box_mean(&grey, grey.ndim(), 1));
    let levels = smooth.mapv_into(|value| noise_alone.level_at(value)) * &weights;
    let level = (stats::rms(&levels.values()) / stats::rms(&weights.values()))
        .max(noise_alone.level_at(conditions.levels.low))
        .max(f32::MIN_POSITIVE);
    // The channels' mean, times the root of their number, has one channel's noise.
    (mismatch(&(grey * (patch.shape()[0] as f32).sqrt()), &weights, psf.taps(), level), level)
}

/// A weight for each sample of a `patch` that falls smoothly to zero around clipped highlights and holes. They
/// came after the blur, so their edges are sharp under any PSF.
fn trusted(patch: &Array, levels: Levels) -> Array {
    let rank = patch.ndim() - 1;
    let holes = box_mean(&patch.seen(), rank, 1).mapv_into(|share| f32::from(share < f32::EPSILON));
    let spoilt = (patch.mapv(|value| f32::from(value >= levels.ceiling())) + holes).mean_part();
    let far = box_mean(&spoilt, rank, 2 * DETAIL_RADIUS).mapv_into(|share| f32::from(share < f32::EPSILON));
    box_mean(&box_mean(&far, rank, DETAIL_RADIUS), rank, DETAIL_RADIUS)
}
