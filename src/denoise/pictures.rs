//! Denoising traces, pictures and movies of any size with a refiner.

use super::movie::{Sequence, denoise_movie};
use super::refine::Denoiser;
use super::settings::{Report, Settings};
use super::traces::as_traces;
use crate::compute::{both, map_parts};
use crate::context::Context;
use crate::error::{Error, Result};
use crate::frames::{Array, Sink, Source, Stack, describe, stats};
use crate::noise::Noise;
use crate::outcome::{Judgement, Limit, Measure, Outcome};
use crate::prior::{Checkpoint, Frozen, Refiner};
use crate::solve::Tiling;

/// The result is in doubt if there may be this many times the noise that was removed.
const UNCERTAIN: f32 = 4.0;

/// The pictures or traces of an `input`, and the network of a `prior` that has no generator.
pub fn pictures_of<'a>(
    input: &'a dyn Source,
    prior: &'a Checkpoint,
    settings: &Settings,
) -> Result<(Stack<'a>, &'a Frozen)> {
    settings.without_generator(&format!("the prior {} has no generator", prior.name))?;
    let network = prior.refiner.as_ref().ok_or_else(|| Error::Usage(format!("the prior {} is empty", prior.name)))?;
    Ok((as_traces(input)?.map_or_else(|| Stack::planes(input, 2), Ok)?, network))
}

/// Frames, and what is known of them.
pub struct Pictures<'a> {
    pub stack: Stack<'a>,
    /// If they follow each other.
    pub sequence: Option<Sequence>,
    pub sigma: Option<f32>,
    /// Each one's noise, if it was measured in a larger picture.
    pub noises: &'a [Noise],
}

impl Pictures<'_> {
    pub fn denoiser<'a>(stack: &Stack, network: &'a Frozen, context: &'a Context) -> Denoiser<'a> {
        Denoiser { network, white: stack.layout.depth.white(), context }
    }

    /// With the `network` of the `prior` of this name.
    pub fn denoise(
        &self,
        prior: &str,
        network: &Frozen,
        output: &mut dyn Sink,
        context: &Context,
    ) -> Result<Outcome<Report>> {
        let stack = &self.stack;
        let denoiser = Self::denoiser(stack, network, context);
        let (noises, across) = match &self.sequence {
            Some(sequence) => denoise_movie(stack, sequence, self.sigma, denoiser, output)?,
            None => (self.frame_by_frame(denoiser, output)?, None),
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
            .find(|noise| noise.sigma >= sigma && self.sigma.is_none() && sigma > 0.0)
            .map(|noise| noise.character);
        let result = Report {
            prior: prior.into(),
            read_as: read_as(stack),
            sigma: Some(sigma),
            noise,
            across,
            unexplained,
            latents: None,
        };
        Ok(Outcome { result, judgement })
    }

    /// Returns each frame's noise.
    fn frame_by_frame(&self, denoiser: Denoiser, output: &mut dyn Sink) -> Result<Vec<Noise>> {
        let (stack, context) = (&self.stack, denoiser.context);
        let noise = |&frame: &usize| {
            context.proceed()?;
            let known = self.sigma.map(Noise::white).or_else(|| self.noises.get(frame).cloned());
            known.map_or_else(|| Noise::of_frame(stack, frame), Ok)
        };
        let noises = || map_parts(&context.device, &(0..stack.count()).collect::<Vec<_>>(), noise);
        let (noises, ()) = both(&context.device, noises, || denoiser.network.prepare());
        let noises = noises.into_iter().collect::<Result<Vec<Noise>>>()?;
        let clean = |frame: usize, noisy: &Array| Ok((denoiser.denoise(noisy, &noises[frame])?, ()));
        let tiling = Tiling::of_frames(stack, denoiser.cut(stack.extent().len())).holding(Refiner::HELD);
        tiling.rewrite("denoising", stack, clean, output, context)?;
        Ok(noises)
    }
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
