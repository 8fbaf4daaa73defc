//! Denoising an array in pieces: the prior is chosen once, and so is the noise of a picture that is cut.

use serde::{Deserialize, Serialize};

use super::descent::Descent;
use super::job::{Model, denoise, with_model};
use super::movie::{Sequence, division_in_time};
use super::pictures::{Pictures, pictures_of};
use super::settings::{Method, Settings};
use crate::context::Context;
use crate::error::Result;
use crate::frames::{Axes, Sink, Source, coordinates};
use crate::noise::Noise;
use crate::outcome::Judgement;
use crate::prior::Checkpoint;
use crate::solve::Division;

/// What all pieces share.
#[derive(Serialize, Deserialize)]
pub struct Shared {
    /// Its name, and its bytes unless it is built in.
    prior: Option<(String, Option<Vec<u8>>)>,
    sigma: Option<f32>,
    method: Method,
    descent: Descent,
    /// Of pictures or traces: the axis of a movie's moments, and the noise of each frame of a piece that is part of one.
    pictures: Option<(Option<usize>, Vec<Noise>)>,
}

impl Shared {
    /// Also returns how the `input` is cut, and its axes if they were found from its values.
    pub fn learn(input: &dyn Source, settings: &Settings, context: &Context) -> Result<(Self, Division, Option<Axes>)> {
        let (&Settings { sigma, method, descent, .. }, shape) = (settings, input.layout().shape);
        let shared = |prior: Option<&Checkpoint>, pictures| {
            let prior = prior.map(|prior| (prior.name.clone(), settings.prior.as_ref().map(Checkpoint::to_bytes)));
            Self { prior, sigma, method, descent, pictures }
        };
        let groups = |leading| Division::in_groups(&shape, leading, Division::budget(context));
        with_model(input, settings, context, |model| match model {
            Model::None => Ok((shared(None, None), groups(1), None)),
            Model::Samples(prior, samples, _) => Ok((shared(Some(prior), None), groups(samples.leading()), None)),
            Model::Pictures(prior) => {
                let (stack, network) = pictures_of(input, prior, settings)?;
                let axes = stack.layout.axes.clone();
                if let Some(sequence) = Sequence::of(&stack) {
                    let division = division_in_time(&stack, &sequence, context);
                    return Ok((shared(Some(prior), Some((Some(sequence.axis), Vec::new()))), division, axes));
                }
                let cut = Pictures::denoiser(&stack, network, context).cut(stack.extent().len());
                let division = Division::of_frames(&stack, cut, context);
                let (middle, leading) = (division.samples().swap_remove(0).own, &shape[..stack.space()[0]]);
                let in_middle =
                    |frame: &usize| coordinates(*frame, leading).iter().zip(&middle).all(|(at, own)| own.contains(at));
                let surveyed = (0..stack.count()).filter(|_| division.overlaps() && sigma.is_none()).filter(in_middle);
                let noises = surveyed.map(|frame| Noise::of_frame(&stack, frame)).collect::<Result<_>>()?;
                Ok((shared(Some(prior), Some((None, noises))), division, axes))
            }
        })
    }

    /// Writes one `piece` without its noise.
    pub fn apply(&self, piece: &dyn Source, output: &mut dyn Sink, context: &Context) -> Result<Judgement> {
        let load = |(name, bytes): &(String, Option<Vec<u8>>)| match bytes {
            Some(bytes) => Checkpoint::from_bytes(name, bytes, &context.device),
            None => Checkpoint::built_in(name, &context.device),
        };
        let (&Self { sigma, method, descent, .. }, prior) = (self, self.prior.as_ref().map(load).transpose()?);
        let settings = Settings { prior, sigma, method, descent, keep_latents: false };
        let (Some((moments, noises)), Some(prior)) = (&self.pictures, &settings.prior) else {
            return Ok(denoise(piece, output, &settings, context)?.judgement);
        };
        let (stack, network) = pictures_of(piece, prior, &settings)?;
        let sequence = moments.map(|axis| Sequence::along(&stack, axis));
        Ok(Pictures { stack, sequence, sigma, noises }.denoise(&prior.name, network, output, context)?.judgement)
    }
}
