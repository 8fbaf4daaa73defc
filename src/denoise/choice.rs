//! Whether a generator's prior suits some samples better than the prior of pictures does.
//!
//! A generator also explains what is fainter or plainer than its own samples. So both priors denoise one copy of the
//! first samples, and are judged on another whose noise is independent (Pang et al., 2021): the noise n is added to
//! one as αn, and taken from the other as n/α.

use super::refine::Denoiser;
use super::restorer::{Recording, Restorer, Sensing};
use super::samples::Samples;
use super::settings::Settings;
use crate::context::Context;
use crate::error::Result;
use crate::frames::filter::filled;
use crate::frames::{Array, ArrayExt, stats};
use crate::noise::NoiseMap;
use crate::prior::{Checkpoint, Frozen};
use crate::simulate::gaussian;

/// α.
const ADDED: f32 = 0.5;

/// The samples that are tried. Fewer are repeated, with other noise.
const TRIED: usize = 64;

/// The best blend of both results is the generator's alone if its prior is the true one, and the other's if that is.
/// It must have more than this share.
const LEAST_SHARE: f64 = 0.7;

/// Whether the `prior`, which found noise of level `sigma` in the `samples`, beats the `photo` network on them.
pub fn suits_better(
    samples: &Samples,
    prior: &Checkpoint,
    sigma: f32,
    photo: &Frozen,
    context: &Context,
) -> Result<bool> {
    let (context, recording) = (&context.inner(0), samples.recording());
    let first = (recording.read)(0..recording.count.min(TRIED))?;
    let size = first.shape()[1];
    let recorded = filled(first.window(&[0, 0], &[TRIED, size]), 1);
    let noise = gaussian(recorded.shape(), &mut context.random(0)) * sigma;
    let (given, held_out, sigma) = (&recorded + &noise * ADDED, recorded - noise / ADDED, sigma * ADDED.hypot(1.0));

    let copy = Recording {
        read: Box::new(|range| Ok(given.parts_in(&range))),
        count: TRIED,
        depth: recording.depth,
        sensing: Sensing::Whole,
    };
    let (settings, mut own) = (Settings { sigma: Some(sigma), ..Settings::default() }, Vec::new());
    let keep = |_, restored: Array| {
        own.extend(restored.into_values());
        Ok(())
    };
    Restorer::new(prior, copy, &settings, context)?.run(keep, context)?;

    // The samples are one picture, as wide as they were stored.
    let picture = given.clone().reshaped(&[1, given.len() / samples.width(), samples.width()]);
    let other = Denoiser { network: photo, white: None, context }
        .in_tiles(&picture, &NoiseMap::white(sigma, picture.shape()))?;
    let [towards_own, towards_truth] =
        [Array::new(given.shape(), own), held_out].map(|values| values.zip(&other, |a, b| a - b).into_values());
    Ok(stats::dot(&towards_own, &towards_truth) >= LEAST_SHARE * stats::dot(&towards_own, &towards_own))
}
