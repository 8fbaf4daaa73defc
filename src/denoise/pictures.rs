//! Denoising traces, pictures and movies of any size with a refiner.

use super::movie::{Sequence, denoise_movie};
use super::refine::Denoiser;
use super::settings::{Report, Settings};
use super::traces::as_traces;
use crate::compute::map_parts;
use crate::context::Context;
use crate::error::{Error, Result};
use crate::frames::{Array, Sink, Source, Stack, describe, stats};
use crate::noise::Noise;
use crate::outcome::{Judgement, Limit, Measure, Outcome};
use crate::prior::{Checkpoint, Frozen, Refiner};
use crate::solve::Tiling;

/// The result is in doubt if there may be this many times the noise that was removed.
const UNCERTAIN: f32 = 4.0;

pub fn denoise_pictures(
    input: &dyn Source,
    output: &mut dyn Sink,
    prior: &Checkpoint,
    settings: &Settings,
    context: &Context,
) -> Result<Outcome<Report>> {
    settings.without_generator(&format!("the prior {} has no generator", prior.name))?;
    let network = prior.refiner.as_ref().ok_or_else(|| Error::Usage(format!("the prior {} is empty", prior.name)))?;
    let stack = as_traces(input)?.map_or_else(|| Stack::planes(input, 2), Ok)?;
    let denoiser = Denoiser { network: &Frozen::new(network), white: stack.layout.depth.white(), context };
    let (noises, across) = match Sequence::of(&stack) {
        Some(sequence) => denoise_movie(&stack, &sequence, settings.sigma, denoiser, output)?,
        None => (frame_by_frame(&stack, settings.sigma, denoiser, output)?, None),
    };

    let unexplained = noises.iter().filter(|noise| noise.featureless).count();
    let judgement = Judgement::new("the noise was told from the signal")
        .expect(
            Measure::Unexplained,
            unexplained as f32 / noises.len() as f32,
            Limit::Below(0.5_f32.next_up()),
            "nothing in it looks like a picture, so all of it was taken for noise; if it holds samples of another kind, train a prior on them",
        )
        .expect(
            Measure::NoiseOrTexture,
            stats::median(noises.iter().map(Noise::uncertainty)),
            Limit::Below(UNCERTAIN),
            "no part of it is plain enough to tell noise from texture, so little was removed; if it is noisy, give `sigma`",
        );
    let sigma = stats::median(noises.iter().map(|noise| noise.sigma));
    let noise = noises
        .iter()
        .find(|noise| noise.sigma >= sigma && settings.sigma.is_none() && sigma > 0.0)
        .map(|noise| noise.character);
    let result = Report {
        prior: prior.name.clone(),
        read_as: read_as(&stack),
        sigma: Some(sigma),
        noise,
        across,
        unexplained,
        latents: None,
    };
    Ok(Outcome { result, judgement })
}

/// Returns each frame's noise.
fn frame_by_frame(stack: &Stack, sigma: Option<f32>, denoiser: Denoiser, output: &mut dyn Sink) -> Result<Vec<Noise>> {
    let context = denoiser.context;
    let noise = |&frame: &usize| {
        context.proceed()?;
        sigma.map_or_else(|| Noise::of_frame(stack, frame), |sigma| Ok(Noise::white(sigma)))
    };
    let noises = map_parts(&context.device, &(0..stack.count()).collect::<Vec<_>>(), noise);
    let noises = noises.into_iter().collect::<Result<Vec<Noise>>>()?;
    let clean = |frame: usize, noisy: &Array| Ok((denoiser.denoise(noisy, &noises[frame])?, ()));
    let tiling = Tiling::of_frames(stack, denoiser.cut(stack.extent().len())).holding(Refiner::HELD);
    tiling.rewrite("denoising", stack, clean, output, context)?;
    Ok(noises)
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
