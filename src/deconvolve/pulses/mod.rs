//! One short pulse, sparse events, noise and a background, in one to three dimensions.
//!
//! The pulse is learnt from a part of the recording, and then applied to all of it, frame by frame.
//! Each frame is divided by its own noise level, so every threshold here is in units of the noise.

mod background;
mod events;
mod fit;
mod judge;
mod shape;
mod start;

use std::ops::Range;

use background::{Scales, normalise, static_scene};
use burn::tensor::Tensor;
pub use events::{Event, events};
use fit::{Events, Fit, Moments};

use super::grid::Grid;
use super::{Judgement, Kind, Settings, Solution, Verdict};
use crate::Context;
use crate::compute::{map_parts, scalar, stream, tensor};
use crate::error::{Result, require};
use crate::frames::{Array, Stack, describe, stats};

/// Samples that the pulse is learnt from. Half as many changed a PSF's match by only 1e-5, but a
/// sparse movie needs the events.
const SAMPLES: usize = 1 << 19;

/// The pulse's half-length in reaches, by rank: wavelets have long tails, and volumes are costly.
const RADIUS: [f32; 3] = [3.0, 2.0, 1.5];

/// Rounds of events and then pulse. A PSF's match passes 0.9999 at about 8.
const ROUNDS: usize = 10;

/// Events stand this many noise levels high, which noise does 3 times in 100,000 samples.
const LEVEL: f32 = 4.0;

/// A neuron's single spikes are faint. Levels from 1 to 2.2 did alike.
const ONE_SIDED_LEVEL: f32 = 1.5;

/// Where an indicator's response bends upwards, in standard deviations of its trace.
const KNEE: f32 = 2.0;

/// The response is taken to bend unless that costs this factor in misfit. Linear traces gave 1.11 and
/// more, and GCaMP6f from 0.96 to 1.02.
const SUPRALINEAR: f32 = 1.05;

/// What was learnt.
struct Model {
    /// Of unit length.
    pulse: Array,
    kind: Events,
    /// −1 if the events are dips.
    sign: f32,
    reach: Vec<f32>,
    level: f32,
    /// Whether large responses are more than the sum of their spikes.
    supralinear: bool,
}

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
    let sparse = move |take: &mut dyn FnMut(Array) -> Result<()>| {
        let apply = |part: &Range<usize>| {
            let (frames, noises) = normalise(stack.read_grey(part.clone())?, &scene);
            let (fit, _) = model.apply(&scales, scales.grid.place(&frames) * model.sign, model.supralinear);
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
        judgement,
        common,
        picture: false,
        sparse_extent: stack.extent(),
        losses,
        details,
        sparse: Box::new(sparse),
    })
}

/// Learns from normalised frames `[count, ...extent]`.
fn learn(frames: Array, settings: &Settings, context: &Context) -> Result<(Model, Judgement, Vec<f32>)> {
    let (extent, device) = (frames.shape[1..].to_vec(), &context.device);
    let given = settings.common.as_ref().map(|given| fitting(given, &extent)).transpose()?;
    let scales_for = |reach: &[f32], reaches: f32| {
        let side = |axis: usize| {
            let wanted = settings.size.map_or((reaches * reach[axis]).ceil() as usize, |size| size / 2);
            given.as_ref().map_or(wanted.min((extent[axis] - 1) / 2) * 2 + 1, |given| given.shape[axis])
        };
        Scales::new(Grid::new(&extent, &(0..extent.len()).map(side).collect::<Vec<_>>(), device), reach)
    };

    let mut reach = start::reach(&frames, device);
    let mut scales = scales_for(&reach, RADIUS[extent.len() - 1]);
    let flat = scales.grid.crop(scales.flat(scales.grid.place(&frames)));
    let skew = stats::skew(&flat.values);
    let sign = if skew <= -start::SKEW { -1.0 } else { 1.0 };
    let (frames, flat) = (frames.map(|value| value * sign), flat.map(|value| value * sign));
    let kind = match extent.len() {
        _ if skew.abs() < start::SKEW => Events::Signed,
        1 if start::rises_abruptly(&flat, reach[0]) => Events::OneSided,
        _ => Events::Positive,
    };
    let (mut pulse, kurtosis) = start::on_sphere(&scales.grid, &flat, kind == Events::Signed);
    pulse = given.clone().unwrap_or(pulse);
    let (level, first_level) = if kind == Events::OneSided {
        // Bursts of spikes stretch the autocorrelation, so the scales come from the decay instead.
        let peak = pulse.peak()[0];
        let onset = (0..peak).rev().find(|&i| pulse.values[i] < pulse.values[peak] / 2.0).map_or(peak, |i| i + 1);
        let (fitted, decay) = shape::rise_and_decay(&[1.0], &pulse.values[onset..]);
        reach = vec![3.0 * decay];
        scales = scales_for(&reach, 8.0 / 3.0);
        pulse =
            given.clone().unwrap_or_else(|| shape::boxed(&fitted, &[fitted.shape[0] / 2], &scales.grid.support).unit());
        (ONE_SIDED_LEVEL, ONE_SIDED_LEVEL)
    } else {
        // The threshold comes down from the matched filter's own size; on clean data, not all the way.
        let matched = scales.grid.filter(scales.grid.place(&flat), &scales.grid.fourier.kernel(&pulse).conj());
        let strength = stats::rms(&scales.grid.crop(matched).values);
        (LEVEL.max(0.15 * strength), LEVEL.max(strength))
    };

    let (grid, placed) = (&scales.grid, scales.grid.place(&frames));
    let mut fits = map_parts(device, &grid.parts(frames.shape[0]), |part| {
        Fit::new(&scales, placed.clone().narrow(0, part.start, part.len()))
    });
    let (mut losses, mut refitted) = (vec![stats::rms(&flat.values).powi(2)], pulse.clone());
    context.progress.begin("learning the pulse", ROUNDS);
    for round in 0..ROUNDS {
        let threshold = first_level * (level / first_level).powf(round as f32 / (ROUNDS - 1) as f32);
        pulse = given.clone().unwrap_or(refitted);
        let blur = grid.fourier.kernel(&pulse);
        let moments: Vec<(Moments, Tensor<1>)>;
        (fits, moments) = (map_parts(device, &fits, |fit| {
            let fit = fit.run(&scales, &blur, kind, threshold, 2);
            let moments = Moments::new(&scales, fit.events.clone(), &grid.fourier.spectra(fit.residual.clone()));
            let misfit = (fit.residual.clone().square() * grid.seen.clone()).sum();
            (fit, (moments, misfit))
        }))
        .into_iter()
        .unzip();
        let (moments, misfit) =
            moments.into_iter().reduce(|a, b| (a.0.plus(b.0), a.1 + b.1)).expect("there are frames");
        refitted = moments.pulse(&scales, &blur, kind);
        losses.push(scalar(misfit) / frames.values.len() as f32);
        context.progress.advance(1);
    }

    let mut judgement = judge::judge(&scales, &Fit::joined(&fits), &flat, &pulse, kind, kurtosis);
    if given.is_some() {
        let fit = stats::cosine(&pulse.values, &refitted.values);
        judgement = judgement.test(
            "fit_of_given_pulse",
            fit,
            fit > 0.98,
            Verdict::Doubtful,
            "the given pulse is not this recording's; leave out --common to find its own",
        );
    }
    let pulse = given.unwrap_or(if kind == Events::OneSided { refitted } else { shape::centred(&refitted).unit() });
    let mut model = Model { pulse, kind, sign, reach, level, supralinear: false };
    if kind == Events::OneSided {
        let misfits = map_parts(device, &[false, true], |&supralinear| {
            scalar(model.apply(&scales, placed.clone(), supralinear).1)
        });
        model.supralinear = misfits[1] < SUPRALINEAR * misfits[0];
        judgement.evidence.insert("supralinear_misfit", misfits[1] / misfits[0]);
    }
    Ok((model, judgement, losses))
}

/// A given pulse `[1, ...]`, with odd sides and unit length.
fn fitting(given: &Array, extent: &[usize]) -> Result<Array> {
    let pulse = given.mean_part();
    let fits = pulse.shape.len() == extent.len() && pulse.shape.iter().zip(extent).all(|(side, length)| side <= length);
    require!(fits, "the given pulse of {} does not fit in frames of {}", describe(&pulse.shape), describe(extent));
    require!(stats::rms(&pulse.values) > 0.0, "the given pulse is zero");
    Ok(pulse.padded(&pulse.shape.iter().map(|side| side | 1).collect::<Vec<_>>()).unit())
}

impl Model {
    /// The events of normalised frames on the grid, and their squared misfit.
    ///
    /// An indicator may answer a burst with more than the sum of its spikes. If so, the peaks above
    /// the baseline are compressed first.
    fn apply(&self, scales: &Scales, frames: Tensor<2>, supralinear: bool) -> (Fit, Tensor<1>) {
        let (seen, pulse) = (scales.grid.seen.clone(), scales.grid.fourier.kernel(&self.pulse));
        let run = |frames: Tensor<2>| Fit::new(scales, frames).run(scales, &pulse, self.kind, self.level, 5);
        if !supralinear {
            let fit = run(frames);
            return (fit.clone(), (fit.residual.square() * seen).sum());
        }
        let below = |baseline: Tensor<2>| scales.smooth(frames.clone().min_pair(baseline + 1.0) * seen.clone());
        let above =
            (frames.clone() - (0..3).fold(scales.smooth(frames.clone()), |baseline, _| below(baseline))) * seen.clone();
        let mean = |values: Tensor<2>| values.sum_dim(1) / scales.grid.area() as f32;
        let knee = (mean(above.clone().square()) - mean(above.clone()).square()).clamp_min(1e-12).sqrt() * KNEE;
        let relative = above / knee.clone();
        let fit = run(relative.clone().asinh() * knee);
        // Compressing shrinks any residual, so the mean of what it shrank by is put back (Box and Cox).
        let shrunk = mean((relative.square() + 1.0).log()).exp();
        (fit.clone(), (fit.residual.square() * shrunk * seen).sum())
    }
}
