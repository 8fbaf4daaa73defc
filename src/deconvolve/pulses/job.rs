//! Choosing a model of pulses, and learning it.

use super::cells::Population;
use super::events::Events;
use super::found::{Model, Pulses};
use super::lasso::{Learner, Normalised, Sighting};
use super::{molecules, scene};
use crate::context::Context;
use crate::deconvolve::choose::SMALLEST_FRAME;
use crate::deconvolve::estimate::Estimate;
use crate::deconvolve::settings::Settings;
use crate::error::{Result, require};
use crate::frames::{Array, ArrayExt, Stack, describe, stats};
use crate::noise::without_blanks;
use crate::outcome::{Outcome, Verdict};

/// Samples that the pulse is learnt from. Half as many changed a PSF's match by only 1e-5, but a
/// sparse movie needs the events.
const SAMPLES: usize = 1 << 19;

/// The most cells that what they share is learnt from.
const CELLS: usize = 16;

/// A cell's pulse is written out for this many decay times.
const DECAYS: f32 = 8.0;

/// Traces oscillate if their correlation falls below this within so many samples. A Ricker wavelet's falls to −0.6, and
/// a decay's never below 0.
const SWING: f32 = -0.25;
const LONGEST_SWING: usize = 32;

type Learnt = Outcome<Estimate<Pulses>>;

struct Job<'a> {
    stack: &'a Stack<'a>,
    size: Option<usize>,
    given: Option<Array>,
    /// The side of the part of each frame that is learnt from.
    side: usize,
    context: &'a Context,
}

pub fn solve(stack: &Stack, settings: &Settings, context: &Context) -> Result<Learnt> {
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
    let given = settings.common.as_ref().map(|given| fitting(given, &extent)).transpose()?;
    let side = (SAMPLES as f32).powf(1.0 / extent.len() as f32) as usize;
    let job = Job { stack, size: settings.size, given, side, context };
    let size: usize = extent.iter().map(|&length| length.min(side)).product();
    let frames = stack.survey((SAMPLES / size).max(2), side)?;
    let frames = Array::stack(&frames.parts().map(without_blanks).collect::<Vec<_>>());
    if extent.len() == 1 { job.traces(frames) } else { job.movie(&frames) }
}

impl Job<'_> {
    /// The likelier of the two models of traces is tried first. If neither holds up, traces that run one way in time are cells'.
    fn traces(&self, traces: Array) -> Result<Learnt> {
        let lasso = |traces: Array| {
            let frames = Normalised::new(traces, &Array::zeros(vec![self.stack.size().min(self.side)]));
            self.lasso(&frames, Sighting::of(&frames, self.context), Array::zeros(self.stack.extent()))
        };
        if let Some(given) = &self.given {
            let cells = if Population::may_have(given) { self.cells()? } else { None };
            return cells.map_or_else(|| lasso(traces), Ok);
        }
        let is_recovered = |learnt: &Learnt| learnt.judgement.verdict == Verdict::Recovered;
        if oscillate(&traces) {
            let first = lasso(traces)?;
            return Ok(if is_recovered(&first) { first } else { self.cells()?.filter(is_recovered).unwrap_or(first) });
        }
        match self.cells()? {
            Some(cells) if is_recovered(&cells) => Ok(cells),
            cells => Ok(match (lasso(traces)?, cells) {
                (second, Some(cells)) if !is_recovered(&second) => cells,
                (second, _) => second,
            }),
        }
    }

    fn cells(&self) -> Result<Option<Learnt>> {
        let traces = self.stack.survey(CELLS, self.side)?;
        let learnt = Population::learn(&traces, self.given.as_ref(), self.context)?;
        Ok(learnt.map(|learnt| {
            learnt.map(|population| {
                let losses = population.losses.clone();
                let radius = self.size.map_or((DECAYS * population.indicator.decay) as usize, |size| size / 2);
                let own = || population.indicator.pulse(2 * radius.min((self.stack.size() - 1) / 2) + 1);
                let pulse = self.given.clone().unwrap_or_else(own);
                let (noise, unit) = (population.noise, stats::extremes(&pulse.values()).1.recip());
                let details =
                    Pulses { noise, scene: Array::zeros(self.stack.extent()), model: Model::Cells(population), unit };
                Estimate { common: Array::stack(&[pulse]), losses, details }
            })
        }))
    }

    fn movie(&self, frames: &Array) -> Result<Learnt> {
        let sample = |side: usize| -> Result<Vec<Array>> {
            Ok(scene::sampled(self.stack, 0..self.stack.count(), side)?.into_iter().map(without_blanks).collect())
        };
        let sampled = sample(self.side)?;
        let scene = scene::static_scene(&sampled);
        let normalised = Normalised::new(frames.clone(), &scene);
        let sighting = Sighting::of(&normalised, self.context);
        let is_spot = |given: &Array| given.sum() > given.abs().sum() / 2.0;
        if !self.given.as_ref().map_or(sighting.kind == Events::Positive, is_spot) {
            return self.lasso(&normalised, sighting, scene::static_scene(&sample(usize::MAX)?));
        }
        let noise = stats::median(normalised.noises.iter().copied());
        let learnt = molecules::learn(frames, &sampled, sighting, self.size, self.given.as_ref(), self.context)?;
        Ok(learnt.map(|(molecules, losses)| {
            let pulse = self.given.clone().unwrap_or_else(|| molecules.psf().clone());
            let details =
                Pulses { noise, scene, model: Model::Molecules(Box::new(molecules)), unit: pulse.sum().recip() };
            Estimate { common: Array::stack(&[pulse]), losses, details }
        }))
    }

    fn lasso(&self, frames: &Normalised, sighting: Sighting, scene: Array) -> Result<Learnt> {
        let noise = stats::median(frames.noises.iter().copied());
        let learner = Learner::new(frames, sighting, self.size, self.given.as_ref(), self.context);
        Ok(learner.learn(self.context)?.map(|(model, losses)| {
            // The pulse peaks at 1. A given one stays as it is.
            let unit = match &self.given {
                Some(given) => 1.0 / stats::dot(&given.values(), &given.values()).sqrt() as f32,
                None => model.pulse[&model.pulse.abs().peak()[..]],
            };
            let unit = if unit.is_normal() { unit } else { 1.0 };
            let common = Array::stack(&[&model.pulse / unit]);
            Estimate { common, losses, details: Pulses { noise, scene, model: Model::Lasso(Box::new(model)), unit } }
        }))
    }
}

/// Whether the `traces` swing back, as wavelets do. Their mean squared change is then larger over some lag than over any long one.
fn oscillate(traces: &Array) -> bool {
    let (length, values) = (traces.shape()[1], traces.values());
    let change = |lag: usize| {
        let changes =
            values.chunks(length).take(CELLS).flat_map(|trace| trace[lag..].iter().zip(trace).map(|(a, b)| a - b));
        stats::rms(&changes.collect::<Vec<_>>()).powi(2)
    };
    let longest = LONGEST_SWING.min(length / 4);
    let settled = stats::median((longest..2 * longest).step_by(3).map(change));
    // The first change is mostly noise, which has no part in the swing.
    let signal = (settled - change(1)).max(settled / 4.0);
    (1..longest).any(|lag| change(lag) > settled - SWING * signal)
}

/// A given pulse `[1, ...]`, with odd sides.
fn fitting(given: &Array, extent: &[usize]) -> Result<Array> {
    require!(given.ndim() > 1 && !given.is_empty(), "the given pulse needs an axis of channels, and then its own");
    let pulse = given.mean_part();
    require!(pulse.iter().all(|value| value.is_finite()), "the given pulse holds NaN or infinity");
    let fits = pulse.ndim() == extent.len() && pulse.shape().iter().zip(extent).all(|(side, length)| side <= length);
    require!(fits, "the given pulse of {} does not fit in frames of {}", describe(pulse.shape()), describe(extent));
    require!(stats::rms(&pulse.values()) > 0.0, "the given pulse is zero");
    Ok(pulse.padded(&pulse.shape().iter().map(|side| side | 1).collect::<Vec<_>>()))
}
