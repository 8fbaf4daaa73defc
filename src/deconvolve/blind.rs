//! Blind deconvolution: choosing a kind, and trying another if it does not hold up.

use super::choose::choose;
use super::estimate::Estimate;
use super::settings::{Kind, Settings};
use super::solution::{Details, Solution};
use super::{burst, periodic, pulses};
use crate::context::Context;
use crate::error::{Error, Result, require};
use crate::frames::Stack;
use crate::outcome::{Outcome, Verdict};

/// Finds the common signal, and with it the sparse ones. Missing samples are not fitted.
///
/// ```
/// use unsmear::deconvolve::{Settings, Verdict, deconvolve};
/// use unsmear::frames::{Array, ArrayExt, Stack};
/// use unsmear::{Context, simulate};
///
/// let (context, mut random) = (Context::default(), Context::default().random(0));
/// let filter = simulate::random_filter(&[50], 8.0, &mut random);
/// let recording = simulate::periodic(Array::stack(&[filter.clone()]), 100, 0.2, &mut random);
///
/// let frames = Stack::new(&recording.frames)?;
/// let solution = deconvolve(&frames, &Settings::default(), &context)?;
/// assert_eq!(solution.judgement.verdict, Verdict::Recovered);
/// assert!(simulate::inverse_filter_score(&solution.common.part(0), &filter) > 0.999);
/// # Ok::<(), unsmear::Error>(())
/// ```
///
/// # Errors
/// If the settings are wrong, or the frames are too few or too small for any model or cannot be read. A
/// result that should not be trusted is no error; see [`Outcome::judgement`].
pub fn deconvolve(frames: &Stack, settings: &Settings, context: &Context) -> Result<Outcome<Solution>> {
    let mut outcome = best_kind(frames, settings, context)?;
    if frames.may_have_depth() && outcome.judgement.verdict != Verdict::Recovered {
        outcome.judgement.reason += ". If it is a z-stack, give `psf`: a stack of a bead, widefield or confocal";
    }
    Ok(outcome)
}

fn best_kind(frames: &Stack, settings: &Settings, context: &Context) -> Result<Outcome<Solution>> {
    let kind = settings.validate()?;
    require!(frames.size() >= 2, "a frame of one sample has no blur to find");
    if kind != Kind::Auto {
        return solve(frames, kind, None, settings, context);
    }
    let choice = choose(frames, settings.size.is_none())?;
    let first = solve(frames, choice.kind, Some(choice.because), settings, context)?;
    if first.judgement.verdict == Verdict::Recovered {
        return Ok(first);
    }
    for kind in choice.others {
        match solve(frames, kind, Some("the likelier kind does not explain the frames"), settings, context) {
            Ok(other) if other.judgement.verdict == Verdict::Recovered => return Ok(other),
            // Frames that wrap around are rare, so between equal doubts pulses are likelier.
            Ok(other) if kind == Kind::Pulses && other.judgement.verdict >= first.judgement.verdict => {
                return Ok(other);
            }
            // A kind may not suit such frames at all.
            Ok(_) | Err(Error::Data(_)) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(first)
}

fn solve(
    frames: &Stack,
    kind: Kind,
    chosen_because: Option<&'static str>,
    settings: &Settings,
    context: &Context,
) -> Result<Outcome<Solution>> {
    fn widen<D>(outcome: Outcome<Estimate<D>>, variant: fn(D) -> Details) -> Outcome<Estimate<Details>> {
        outcome.map(|Estimate { common, losses, details }| Estimate { common, losses, details: variant(details) })
    }
    let outcome = match kind {
        Kind::Burst => widen(burst::solve(frames, settings.size, context)?, Details::Burst),
        Kind::Pulses => widen(pulses::solve(frames, settings, context)?, Details::Pulses),
        Kind::Periodic | Kind::Auto => widen(periodic::solve(frames, settings, context)?, Details::Periodic),
    };
    let extent = frames.extent();
    Ok(outcome.map(|Estimate { common, losses, details }| Solution {
        kind,
        chosen_because,
        common,
        losses,
        details,
        extent,
    }))
}
