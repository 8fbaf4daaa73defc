//! Whether the PSF was the input's blur. `benches/verdicts` counts how often these limits are wrong.

use super::assess::fit_spectrum;
use super::deblur::{Conditions, ROUGH, deblur};
use super::psf::Psf;
use crate::context::Context;
use crate::error::Result;
use crate::frames::{Array, ArrayExt, stats};
use crate::outcome::{Judgement, Limit, Measure};
use crate::prior::Frozen;

const MOST_MISMATCH: f32 = 0.35;
const MOST_GAIN_OF_TURNING: f32 = 1.03;
const MOST_GAIN_OF_NARROWING: f32 = 0.005;

/// Noise alone leaves one level or less.
const MOST_RESIDUAL: f32 = 1.25;

/// A PSF that is too wide by a tenth rings. These are tried in its place.
const NARROWER: [f32; 2] = [0.9, 0.8];

/// A PSF whose cosine with itself turned is above this restores alike both ways.
const SYMMETRIC: f32 = 0.99;

/// The verdict on a restoration that left this `residual`, from the input's `mismatch` and its most detailed `patch`.
pub fn judge(
    patch: &Array,
    psf: &Psf,
    conditions: &Conditions,
    [mismatch, residual]: [f32; 2],
    network: &Frozen,
    context: &Context,
) -> Result<Judgement> {
    Ok(Judgement::new("the PSF explains which detail the input lacks")
        .expect(
            Measure::PsfMismatch,
            mismatch,
            Limit::Below(MOST_MISMATCH),
            "the input has detail that this PSF would have removed, so either it is not the input's blur, or the input \
             has hot pixels or strong JPEG compression; check the PSF's scale and direction",
        )
        .expect(
            Measure::GainOfTurning,
            gain_of_turning(patch, psf, conditions, network, context)?,
            Limit::Below(MOST_GAIN_OF_TURNING),
            "the input comes out sharper under the PSF turned by 180°; reverse each of its axes",
        )
        .expect(
            Measure::GainOfNarrowing,
            gain_of_narrowing(patch, psf, conditions),
            Limit::Below(MOST_GAIN_OF_NARROWING),
            "a narrower PSF explains the input better, so the result rings; try one that is a tenth or a fifth smaller",
        )
        .expect(
            Measure::Residual,
            residual,
            Limit::Below(MOST_RESIDUAL),
            "under this PSF the input needs negative light, so the result rings; try a narrower PSF, or a larger `sigma`",
        ))
}

/// How much likelier each frequency of a `patch` is under a narrower PSF, as a logarithm, beyond chance.
fn gain_of_narrowing(patch: &Array, psf: &Psf, conditions: &Conditions) -> f32 {
    let fit = |psf: &Psf| fit_spectrum(patch, psf, conditions).0;
    let given = fit(psf);
    NARROWER.map(|scale| fit(&psf.narrowed(scale)).gain_over(given)).into_iter().fold(0.0, f32::max)
}

/// How many times sparser a `patch` `[channels, ...extent]` comes out under the PSF turned by half a circle. The
/// two have one power spectrum, but the wrong one leaves ghosts of every edge.
fn gain_of_turning(
    patch: &Array,
    psf: &Psf,
    conditions: &Conditions,
    network: &Frozen,
    context: &Context,
) -> Result<f32> {
    let turned = psf.turned();
    if stats::cosine(&psf.taps().values(), &turned.taps().values()) > SYMMETRIC {
        return Ok(1.0);
    }
    let grey = Array::stack(&[patch.mean_part()]);
    // The gradients' ℓ1 norm over their ℓ2 norm (Krishnan et al., 2011), after a rough restoration.
    let density = |psf: &Psf| {
        let (sharp, _) = deblur(&grey, psf, conditions, network, ROUGH, context)?;
        let steps =
            (1..sharp.ndim()).filter(|&axis| sharp.shape()[axis] > 1).map(|axis| sharp.diff(1, ndarray::Axis(axis)));
        let sizes: Vec<f32> = steps.flat_map(|steps| steps.abs()).collect();
        Ok((stats::mean(&sizes) / stats::rms(&sizes).max(f32::MIN_POSITIVE)).max(f32::MIN_POSITIVE))
    };
    Ok(density(psf)? / density(&turned)?)
}
