//! Shi & Chi's model: one invertible filter, sparse inputs, and borders that wrap around.

mod judge;
pub(crate) mod mgd;
mod present;
mod refit;
pub(crate) mod start;
pub(crate) mod whiten;

use judge::judge;
use mgd::Mgd;
use refit::{Model, Moments};
use whiten::Whitened;

use super::{Judgement, Kind, Method, Settings, Solution, Verdict};
use crate::Context;
use crate::compute::{Penalty, Spectra, Spectrum, rows, scalar, stream, values, vector};
use crate::error::Result;
use crate::frames::{Array, Stack};
use crate::optim::sphere::Descent;

/// Frames enough to make a filter exact, and to judge it, when there is no noise.
const TRIAL_FRAMES: usize = 32;

/// Up to this many samples a frame, the paper's random starts leave their plateau.
const SMALL_FRAME: usize = 2048;

pub fn solve<'a>(stack: &'a Stack<'a>, settings: &Settings, context: &Context) -> Result<Solution<'a>> {
    let data = Whitened::new(stack, settings.mgd.theta, settings.method == Method::Auto, context)?;
    let trial = data.chunks_for(TRIAL_FRAMES);
    let (descent, model) = match settings.method {
        Method::Auto => {
            let (descent, model, judgement) = search(&data, trial, context)?;
            let worth_more = model.noise.is_some() && trial < data.chunks.len() && judgement.verdict != Verdict::Failed;
            (descent, if worth_more { model.refit(&data, data.chunks.len())? } else { model })
        }
        Method::Mgd | Method::L4 => {
            let penalty =
                if settings.method == Method::L4 { Penalty::Quartic } else { settings.mgd.log_cosh(stack.size()) };
            let descent = settings.mgd.solve(&data, penalty, context)?;
            let model = Model::new(&data, descent.point.clone(), false);
            (descent, model)
        }
    };
    let judgement = judge(&data, &model, trial)?;
    finish(data, model, descent, judgement)
}

/// The default method: descends from ever costlier starts, and refits, until a result holds up.
fn search(data: &Whitened, trial: usize, context: &Context) -> Result<(Descent, Model, Judgement)> {
    let small = data.fourier.size() <= SMALL_FRAME;
    let attempts = if small { 8 } else { 4 };
    context.progress.begin("searching", attempts);
    let mut best: Option<(Descent, Model, Judgement)> = None;
    let mut lags = start::Lags::default();
    for attempt in 0..attempts {
        let random = &mut context.random(attempt);
        let descent = match attempt {
            0 => start::from_frame(data, 0)?,
            _ if !small => start::newton(data, lags.extend(data, random)?, None)?,
            // Log-cosh needs fewer frames than ℓ4, and a wide one has fewer false minima.
            _ => Mgd::default().descend(data, Penalty::LogCosh { mu: 0.1 }, start::random(data, random), |_| ())?,
        };
        let model = Model::new(data, descent.point.clone(), true);
        // On the plateau the inputs are Gaussian, and no refit will change that.
        let promising = small || judge(data, &model, trial)?.evidence["sparsity_gain"] > 1.1;
        let model = if promising { model.refit(data, trial)? } else { model };
        let judgement = judge(data, &model, trial)?;
        let merit = |judgement: &Judgement| (judgement.verdict, judgement.evidence["sparsity_gain"]);
        let done = judgement.verdict == Verdict::Recovered || judgement.evidence["distinct_frames"] < 1.1;
        if best.as_ref().is_none_or(|best| merit(&judgement) > merit(&best.2)) {
            best = Some((descent, model, judgement));
        }
        context.progress.advance(1);
        if done {
            break;
        }
    }
    Ok(best.expect("there is at least one attempt"))
}

/// Fits each channel's filter to the shared inputs over all frames, and fixes shift, sign and scale.
fn finish(data: Whitened<'_>, mut model: Model, descent: Descent, judgement: Judgement) -> Result<Solution<'_>> {
    let (stack, fourier, device) = (data.stack, data.fourier.clone(), data.fourier.device().clone());
    let moments = |index: usize, frames: &Spectra| {
        let spikes = fourier.spectra(model.spikes(&data, frames));
        if stack.channels() == 1 {
            return Ok(vec![Moments::new(
                &fourier,
                &spikes,
                &fourier.filtered(frames, &Spectrum::real(data.gains.clone().recip())),
            )]);
        }
        let channels = stack.read(data.chunks[index].clone())?.moved(1, 0);
        let spectra = |(channel, offset): (Array, &f32)| {
            fourier.spectra(rows(channel.map(|value| (value - offset) / data.scale), &device))
        };
        Ok(channels
            .parts()
            .zip(&data.offsets)
            .map(|channel| Moments::new(&fourier, &spikes, &spectra(channel)))
            .collect())
    };
    let channels =
        data.sum(data.chunks.len(), moments, |a, b| a.into_iter().zip(b).map(|(a, b)| a.plus(b)).collect())?;
    let solve = |(moments, offset): (Moments, &f32)| {
        let (filter, constant, _) = moments.solve(&fourier);
        (fourier.array(&filter), offset + scalar(constant) * data.scale)
    };
    let (common, background): (Vec<Array>, Vec<f32>) = channels.into_iter().zip(&data.offsets).map(solve).unzip();
    let common = Array::stack(&common);

    // The spikes get unit variance, as in the paper's model, so a simulated picture keeps its units.
    let spikes = model.spikes(&data, &data.chunk(0)?);
    let share = if model.sparse { scalar(spikes.clone().not_equal_elem(0.0).float().mean()) } else { data.theta };
    let height = (scalar(spikes.square().mean()) / share.max(1e-9)).sqrt().max(1e-12);
    let (corner, sign) = present::corner_and_sign(&common.mean_part());
    let common =
        common.window(&[&[0], &corner[..]].concat(), &common.shape).map(|value| value * sign * height * data.scale);
    let filter = fourier.array(&model.filter).window(&corner, fourier.shape());
    model.filter = fourier.spectrum(vector(filter.values, &device));

    let sparse = move |take: &mut dyn FnMut(Array) -> Result<()>| {
        let inputs = |&index: &usize| {
            let shape = [&[data.chunks[index].len()], fourier.shape()].concat();
            Ok(Array::new(&shape, values(model.spikes(&data, &data.chunk(index)?) * (sign / height))))
        };
        stream(&device, &(0..data.chunks.len()).collect::<Vec<_>>(), inputs, take)
    };
    Ok(Solution {
        kind: Kind::Periodic,
        judgement,
        picture: present::is_picture(&common.mean_part()),
        common,
        sparse_extent: stack.extent(),
        sparse: Box::new(sparse),
        losses: descent.losses,
        details: serde_json::json!({ "background": background, "descent": descent.stop }),
        chosen_because: None,
        alignment: None,
    })
}
