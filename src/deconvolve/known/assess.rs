//! A first look at a frame: its noise, its range, and whether the PSF is its blur.

use std::ops::Range;

use super::deblur::{Conditions, DECAY, deblur};
use super::psf::Psf;
use super::spectrum::mismatch;
use crate::compute::ranges;
use crate::context::Context;
use crate::error::Result;
use crate::frames::filter::{box_mean, filled};
use crate::frames::{Array, ArrayExt, Stack, coordinates, stats};
use crate::noise::{Levels, Noise};
use crate::prior::UNet;

/// The samples of the part of a frame that the PSF is checked on, and the fewest PSFs across it.
const PATCH: usize = 1 << 16;
const PSFS_ACROSS: usize = 6;

/// Detail is what differs from the mean over this radius.
const DETAIL_RADIUS: usize = 4;

/// A PSF whose cosine with itself turned is above this restores alike both ways.
const SYMMETRIC: f32 = 0.99;

/// What a first look at some channels of a frame shows.
pub struct Assessment {
    pub conditions: Conditions,
    /// See [`Mismatch::share`](super::spectrum::Mismatch::share).
    pub mismatch: f32,
    /// The frame's most detailed part, and how much detail it has in noise levels.
    pub patch: Vec<Range<usize>>,
    pub detail: f32,
}

/// Looks at one frame. A given `sigma` stands for all that the blur does not explain.
pub fn assess(stack: &Stack, frame: usize, psf: &Psf, sigma: Option<f32>, context: &Context) -> Result<Assessment> {
    let (extent, rank) = (stack.extent(), psf.taps().ndim());
    let side = |psf: usize| if rank == 1 { PATCH } else { PATCH.isqrt() }.max(PSFS_ACROSS * psf);
    let spans: Vec<_> =
        extent.iter().zip(psf.taps().shape()).map(|(&length, &psf)| ranges(length, side(psf))).collect();
    let counts: Vec<usize> = spans.iter().map(Vec::len).collect();
    let region = |index| {
        coordinates(index, &counts).into_iter().zip(&spans).map(|(i, spans)| spans[i].clone()).collect::<Vec<_>>()
    };
    let brightness = |channels: &Array| filled(channels.mean_part(), rank);
    let (mut levels, mut details) = (Vec::new(), Vec::new());
    for index in 0..counts.iter().product() {
        context.proceed()?;
        let patch = stack.read_part(frame..frame + 1, &region(index))?.part(0);
        let grey = brightness(&patch);
        levels.push(Levels::of(&patch.values()));
        details.push(stats::rms(&(&grey - box_mean(&grey, rank, DETAIL_RADIUS)).values()));
    }
    let levels = levels.into_iter().reduce(|a, b| a + b).expect("there is a patch");
    let noise = sigma.map_or_else(|| Noise::of_frame(stack, frame), |sigma| Ok(Noise::white(sigma)))?;
    let mut conditions = Conditions { noise, model_error: 0.0, levels };
    let best = stats::argmax(details.iter().copied());
    let patch = stack.read_part(frame..frame + 1, &region(best))?.part(0);
    let grey = brightness(&patch);
    let level = conditions.level_at(stats::mean(&grey.values())).max(f32::MIN_POSITIVE);
    // The channels' mean, times the root of their number, has one channel's noise.
    let found = mismatch(&(grey * (stack.channels() as f32).sqrt()), &unclipped(&patch, levels), psf, level);
    conditions.model_error = if sigma.is_some() { 0.0 } else { found.as_noise };
    Ok(Assessment { conditions, mismatch: found.share, patch: region(best), detail: details[best] / level })
}

/// A weight for each sample of a `patch` that falls smoothly to zero around clipped highlights. Clipping
/// came after the blur, so their edges are sharp under any PSF.
fn unclipped(patch: &Array, levels: Levels) -> Array {
    let (rank, clipped) = (patch.ndim() - 1, patch.mapv(|value| f32::from(value >= levels.ceiling())).mean_part());
    let far = box_mean(&clipped, rank, 2 * DETAIL_RADIUS).mapv_into(|share| f32::from(share < f32::EPSILON));
    box_mean(&box_mean(&far, rank, DETAIL_RADIUS), rank, DETAIL_RADIUS)
}

/// How many times sparser a `patch` `[channels, ...extent]` comes out under the PSF turned by half a circle. The
/// two have one power spectrum, but the wrong one leaves ghosts of every edge.
pub fn gain_of_turning(
    patch: &Array,
    psf: &Psf,
    conditions: &Conditions,
    network: &UNet,
    context: &Context,
) -> Result<f32> {
    let turned = psf.turned();
    if stats::cosine(&psf.taps().values(), &turned.taps().values()) > SYMMETRIC {
        return Ok(1.0);
    }
    let grey = Array::stack(&[patch.mean_part()]);
    // The gradients' ℓ1 norm over their ℓ2 norm (Krishnan et al., 2011), after a rough restoration.
    let density = |psf: &Psf| {
        let sharp = deblur(&grey, psf, conditions, network, DECAY.powi(3), context)?;
        let steps =
            (1..sharp.ndim()).filter(|&axis| sharp.shape()[axis] > 1).map(|axis| sharp.diff(1, ndarray::Axis(axis)));
        let sizes: Vec<f32> = steps.flat_map(|steps| steps.abs()).collect();
        Ok((stats::mean(&sizes) / stats::rms(&sizes).max(f32::MIN_POSITIVE)).max(f32::MIN_POSITIVE))
    };
    Ok(density(psf)? / density(&turned)?)
}
