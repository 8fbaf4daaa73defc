//! One short pulse, sparse events, noise and a background, in one to three dimensions.
//!
//! The pulse is learnt from a part of the recording, and then applied to all of it, frame by frame.
//! Each frame is divided by its own noise level, so every threshold here is in units of the noise.

mod background;
mod decay;
mod events;
mod fit;
mod judge;
mod learn;
mod model;
mod refit;
mod shape;
mod start;

use std::ops::Range;

use background::{Scales, normalise, static_scene};
pub use events::{Event, events};
use fit::Events;
use learn::learn;

use super::grid::Grid;
use super::{Kind, Settings, Solution};
use crate::Context;
use crate::compute::{stream, tensor};
use crate::error::{Result, require};
use crate::frames::{Array, Stack, describe, stats};

/// Samples that the pulse is learnt from. Half as many changed a PSF's match by only 1e-5, but a
/// sparse movie needs the events.
const SAMPLES: usize = 1 << 19;

pub fn solve<'a>(stack: &'a Stack<'a>, settings: &Settings, context: &Context) -> Result<Solution<'a>> {
    let extent = stack.extent();
    require!(
        extent.iter().all(|&length| length >= 8),
        "frames of {} are too small to hold pulses; they need 8 samples along each axis",
        describe(&extent)
    );
    require!(
        stack.is_grey_or_colour(),
        "its {} channels each have their own pulse; choose one with --channel",
        stack.channels()
    );
    let scene = static_scene(stack)?;
    let side = (SAMPLES as f32).powf(1.0 / extent.len() as f32) as usize;
    let middle = scene.middle(side);
    let (frames, noises) = normalise(stack.survey((SAMPLES / middle.values.len()).max(2), side)?, &middle);
    let (model, judgement, losses) = learn(frames, settings, context)?;

    // A PSF sums to 1, and any other pulse peaks at 1. A given one stays as it is.
    let unit = match &settings.common {
        Some(given) => 1.0 / stats::dot(&given.values, &given.values).sqrt() as f32,
        None if extent.len() > 1 && model.kind == Events::Positive => model.pulse.values.iter().sum(),
        None => model.pulse.at(&model.pulse.clone().map(f32::abs).peak()),
    };
    let unit = if unit.is_normal() { unit } else { 1.0 };
    let common = Array::stack(&[model.pulse.clone().map(|value| value / unit)]);
    let details = serde_json::json!({
        "events": model.kind,
        "noise": stats::median(noises),
        "background": { "static_median": stats::median(scene.values.iter().copied()), "drift": "each frame's own, and smooth" },
        "response": if model.supralinear { "supralinear: pulse ⊛ sparse is k·asinh(trace / k), with k twice the trace's deviation" } else { "linear" },
    });
    let scales = Scales::new(Grid::new(&extent, &model.pulse.shape, &context.device), &model.reach);
    let pulse = scales.grid.fourier.kernel(&model.pulse);
    let sparse = move |take: &mut dyn FnMut(Array) -> Result<()>| {
        let apply = |part: &Range<usize>| {
            let (frames, noises) = normalise(stack.read_grey(part.clone())?, &scene);
            let (fit, _) = model.apply(&scales, &pulse, scales.grid.place(&frames) * model.sign, model.supralinear);
            let units = tensor(
                noises.iter().map(|noise| noise * model.sign * unit).collect(),
                [noises.len(), 1],
                scales.grid.device(),
            );
            Ok(scales.grid.crop(fit.events * units))
        };
        stream(scales.grid.device(), &scales.grid.parts(stack.count()), apply, take)
    };
    Ok(Solution {
        kind: Kind::Pulses,
        chosen_because: None,
        alignment: None,
        judgement,
        common,
        picture: false,
        sparse_extent: stack.extent(),
        losses,
        details,
        sparse: Box::new(sparse),
    })
}
