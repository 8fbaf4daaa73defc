//! Learning the pulse, and applying it.

use serde::ser::SerializeStruct;
use serde::{Serialize, Serializer};

use super::background::{Normalised, Scales, static_scene};
use super::fit::Events;
use super::learn::learn;
use super::model::Model;
use crate::compute::{frames_at_once, tensor};
use crate::context::Context;
use crate::deconvolve::choose::SMALLEST_FRAME;
use crate::deconvolve::estimate::Estimate;
use crate::deconvolve::settings::Settings;
use crate::error::{Result, require};
use crate::frames::{Array, ArrayExt, Stack, describe, stats};
use crate::operator::Grid;
use crate::outcome::Outcome;
use crate::solve::{Cut, Tile, Tiling};

/// Samples that the pulse is learnt from. Half as many changed a PSF's match by only 1e-5, but a
/// sparse movie needs the events.
const SAMPLES: usize = 1 << 19;

/// What explains a recording of pulses, besides the pulse and each frame's own smooth drift.
#[derive(Clone, Debug)]
pub struct Pulses {
    /// The median frame's noise level, in the recording's units.
    pub noise: f32,
    /// What every frame shows.
    pub scene: Array,
    model: Box<Model>,
    /// What the model's events are multiplied by.
    unit: f32,
}

pub fn solve(stack: &Stack, settings: &Settings, context: &Context) -> Result<Outcome<Estimate<Pulses>>> {
    let extent = stack.extent();
    require!(
        extent.iter().all(|&length| length >= SMALLEST_FRAME),
        "frames of {} are too small to hold pulses; they need {SMALLEST_FRAME} samples along each axis",
        describe(&extent)
    );
    require!(
        stack.is_grey_or_colour(),
        "its {} channels each have their own pulse; choose one with `channel`",
        stack.channels()
    );
    let scene = static_scene(stack)?;
    let side = (SAMPLES as f32).powf(1.0 / extent.len() as f32) as usize;
    let middle = scene.middle(side);
    let frames = Normalised::new(stack.survey((SAMPLES / middle.len()).max(2), side)?, &middle);
    let noise = stats::median(frames.noises.iter().copied());
    Ok(learn(frames, settings, context)?.map(|(model, losses)| {
        // A PSF sums to 1, and any other pulse peaks at 1. A given one stays as it is.
        let unit = match &settings.common {
            Some(given) => 1.0 / stats::dot(&given.values(), &given.values()).sqrt() as f32,
            None if extent.len() > 1 && model.kind == Events::Positive => model.pulse.sum(),
            None => model.pulse[&model.pulse.abs().peak()[..]],
        };
        let unit = if unit.is_normal() { unit } else { 1.0 };
        let common = Array::stack(&[&model.pulse / unit]);
        Estimate { common, losses, details: Pulses { noise, scene, model: Box::new(model), unit } }
    }))
}

impl Pulses {
    /// What the events are like.
    pub fn events(&self) -> Events {
        self.model.kind
    }

    /// Whether large responses are more than the sum of their spikes. If so, pulse ⊛ sparse is
    /// k·asinh(trace / k), with k twice the trace's deviation.
    pub fn is_supralinear(&self) -> bool {
        self.model.supralinear
    }

    /// Hands the events of these frames to `take`, a few frames at a time.
    pub(crate) fn find_events(
        &self,
        stack: &Stack,
        take: &mut dyn FnMut(Array) -> Result<()>,
        context: &Context,
    ) -> Result<()> {
        let (model, device) = (&self.model, &context.device);
        let scales = Scales::new(Grid::new(&stack.extent(), model.pulse.shape(), device), &model.reach);
        let pulse = scales.grid.fourier.kernel(&model.pulse);
        let find = |tile: &Tile| {
            let frames = Normalised::new(stack.read_grey(tile.own[0].clone())?, &self.scene);
            let observed = frames.on(&scales.grid, model.sign);
            let (fit, _) = model.apply(&scales, &pulse, &observed, model.supralinear, context)?;
            let units = tensor(frames.noises.clone(), [frames.noises.len(), 1], device) * (model.sign * self.unit);
            Ok((scales.grid.crop(fit.events() * units * observed.seen), ()))
        };
        let time = Cut { longest: frames_at_once(scales.grid.fourier.size(), device), halo: 0, step: 2 };
        Tiling::in_time(stack, time).run("finding the events", find, take, context).map(drop)
    }
}

impl Serialize for Pulses {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Background {
            static_median: f32,
            drift: &'static str,
        }
        let background = Background {
            static_median: stats::median(self.scene.iter().copied()),
            drift: "each frame's own, and smooth",
        };
        let bent = "supralinear: pulse ⊛ sparse is k·asinh(trace / k), with k twice the trace's deviation";
        let mut fields = serializer.serialize_struct("Pulses", 4)?;
        fields.serialize_field("events", &self.events())?;
        fields.serialize_field("noise", &self.noise)?;
        fields.serialize_field("background", &background)?;
        fields.serialize_field("response", if self.is_supralinear() { bent } else { "linear" })?;
        fields.end()
    }
}
