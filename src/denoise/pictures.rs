//! Denoising traces and pictures of any size with a refiner.

use burn::tensor::Tensor;
use ndarray::Axis;

use super::settings::{Report, Settings};
use crate::compute::{map_parts, rows, values};
use crate::context::Context;
use crate::error::{Error, Result};
use crate::frames::filter::filled;
use crate::frames::{Array, ArrayExt, Sink, Source, Stack, describe, stats};
use crate::noise::Noise;
use crate::operator::{Masked, Operator};
use crate::outcome::{Judgement, Limit, Measure, Outcome};
use crate::prior::{Checkpoint, Refiner, UNet};
use crate::solve::{Admm, Cut, Problem, Tiling};

/// Steps where samples are missing: each puts the last result in the gaps. Without gaps one is exact.
const STEPS_WITH_GAPS: usize = 3;

/// Noise below this share of a plane's values is the rounding of `f32`.
const ROUNDING: f32 = 1e-6;

pub fn denoise_pictures(
    input: &dyn Source,
    output: &mut dyn Sink,
    prior: &Checkpoint,
    settings: &Settings,
    context: &Context,
) -> Result<Outcome<Report>> {
    settings.without_generator(&format!("the prior {} has no generator", prior.name))?;
    let network = prior.refiner.as_ref().ok_or_else(|| Error::Usage(format!("the prior {} is empty", prior.name)))?;
    let stack = Stack::planes(input, 2)?;
    let noise = |&frame: &usize| {
        context.proceed()?;
        settings.sigma.map_or_else(|| Noise::of_frame(&stack, frame), |sigma| Ok(Noise::white(sigma)))
    };
    let noises = map_parts(&context.device, &(0..stack.count()).collect::<Vec<_>>(), noise);
    let noises = noises.into_iter().collect::<Result<Vec<Noise>>>()?;

    // Tiles begin on the network's cells, so that all see the same grid.
    let longest = Refiner::longest(network, stack.extent().len());
    let cut = Cut { longest, halo: Refiner::CONTEXT, step: network.architecture.cell() };
    let clean = |frame: usize, noisy: &Array| Ok((denoise_tile(noisy, &noises[frame], network, context)?, ()));
    Tiling::of_frames(&stack, cut).holding(Refiner::HELD).rewrite("denoising", &stack, clean, output, context)?;

    let unexplained = noises.iter().filter(|noise| noise.featureless).count();
    let judgement = Judgement::new("the noise was told from the signal").expect(
        Measure::Unexplained,
        unexplained as f32 / stack.count() as f32,
        Limit::Below(0.5_f32.next_up()),
        "nothing in it looks like a picture, so all of it was taken for noise; if it holds samples of another kind, train a prior on them",
    );
    let sigma = Some(stats::median(noises.iter().map(|noise| noise.sigma)));
    let result = Report { prior: prior.name.clone(), read_as: read_as(&stack), sigma, unexplained, latents: None };
    Ok(Outcome { result, judgement })
}

/// Takes the noise out of channels `[channels, ...extent]`.
fn denoise_tile(noisy: &Array, noise: &Noise, network: &UNet, context: &Context) -> Result<Array> {
    let (extent, device) = (&noisy.shape()[1..], &context.device);
    let prior = &Refiner { network, extent, turns: &[0, 1] };
    let (steps, planes) =
        (if noisy.has_gaps() { STEPS_WITH_GAPS } else { 1 }, noise.stabilise(filled(noisy.clone(), extent.len())));
    // A sample is missing if any of its colours is, since they are mixed.
    let seen =
        (steps > 1).then(|| rows(noisy.mean_part().seen().reshaped(&[1, noisy.len() / noisy.shape()[0]]), device));
    let operator = &Masked::samples(seen);
    let clean = |(index, plane): (usize, Array)| {
        let level = noise.level(index);
        if level <= ROUNDING * stats::rms(&plane.values()) {
            return Ok(plane);
        }
        let plane = rows(plane.insert_axis(Axis(0)), device);
        let (backprojection, variance) = (operator.adjoint(plane.clone()), Tensor::full([1], level * level, device));
        let mut admm = Admm::new(plane, None);
        admm.run(&Problem { operator, backprojection, variance, prior, level }, steps, context)?;
        Ok(Array::new(extent, values(admm.clean)))
    };
    let mut clean =
        noise.unstabilise(Array::stack(&planes.parts().enumerate().map(clean).collect::<Result<Vec<_>>>()?));
    // Noise has no mean, so the brightness must not change.
    for (mut clean, noisy) in clean.outer_iter_mut().zip(noisy.outer_iter()) {
        let removed = &noisy - &clean;
        clean += stats::mean(&removed.values());
    }
    Ok(clean)
}

fn read_as(stack: &Stack) -> String {
    let thing = match (stack.extent().len(), stack.channels()) {
        (1, _) => "trace",
        (_, 3) => "colour picture",
        _ => "picture",
    };
    let (layout, plural) = (&stack.layout, if stack.count() == 1 { "" } else { "s" });
    let (shape, extent) = (describe(&layout.shape), describe(&stack.extent()));
    format!("{shape} ({}): {} {thing}{plural} of {extent}", layout.picture_axes(), stack.count())
}
