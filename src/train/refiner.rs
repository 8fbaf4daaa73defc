//! Training a refiner to find noise that we have added ourselves.

use std::convert::Infallible;
use std::ops::Range;

use burn::optim::decay::WeightDecayConfig;
use burn::optim::{AdjustLrFn, MuonConfig, Optimizer};
use burn::tensor::Tensor;
use rand::RngExt;
use rayon::prelude::*;

use super::example::Example;
use super::exposure::{Exposure, Instrument};
use super::fit::{Examples, Loss, Schedule, Scored, Task};
use super::noisy::Pair;
use super::photos::Photos;
use super::set::Set;
use super::settings::Settings;
use crate::compute::{CHANNEL_STEP, rows, tensor};
use crate::context::{Context, Random};
use crate::denoise::{Descent, Projection, Search};
use crate::error::Result;
use crate::frames::filter::filled;
use crate::frames::{Array, ArrayExt};
use crate::noise::Noise;
use crate::operator::Identity;
use crate::prior::{Architecture, Generator, Prior, UNet, view};
use crate::simulate::{gaussian, log_uniform};

/// The schedules of the built-in priors: beside a generator, and on pictures from nothing. And a short, gentle
/// one that adapts a refiner to other pictures.
const GUIDED: Schedule = Schedule { epochs: 5, steps: 500, batch: 32, share: 1, rate: 2.5e-3 };
const FROM_SCRATCH: Schedule = Schedule { epochs: 66, steps: 300, batch: 16, share: 1, rate: 2e-3 };
const FINE_TUNING: Schedule = Schedule { epochs: 3, steps: 100, batch: 8, share: 1, rate: 1e-4 };
const WEIGHT_DECAY: f32 = 0.1;

/// The noise levels of a generator's samples, with white at 1. Most of the time goes to the first range, at which denoising matters, and
/// this share of it to the second.
const SAMPLE_LEVELS: [Range<f32>; 2] = [0.04..1.1, 0.005..0.05];
const RARE: f64 = 0.15;

/// In units of the noise, the error that remains falls as about this power of its level. Weighting by the
/// inverse, against a typical level, evens it out.
const EMPHASIS: f32 = 0.75;
const TYPICAL_LEVEL: f32 = 0.1;

/// A picture's squared error counts as at least this share of its noise's, so that blank ones do not take over.
const LEAST_ERROR: f32 = 0.004;

/// The share of the examples from noisy pictures that have those pictures' own noise.
const OWN_NOISE: f64 = 0.5;

/// Residual branches start this much smaller, so that the network starts near a plain linear filter.
const BRANCH: f32 = 0.2;

/// One sample in this many is turned over, to teach the refiner that the generator can be wrong.
const TURNED: usize = 16;

/// The most samples that are validated on; each needs a descent.
const VALIDATED: usize = 256;

/// What the refiner learns to clean.
pub enum Subject<'a> {
    /// A generator's samples, beside the generator's fit to them.
    Samples(&'a Set<'a>, &'a Generator, Search),
    /// Any picture. With a refiner to start from, a short run adapts it to these.
    Photos(Photos, Option<&'a UNet>),
}

impl<'a> Subject<'a> {
    pub fn samples(set: &'a Set<'a>, generator: &'a Generator) -> Self {
        Self::Samples(set, generator, Search::new(Descent::default(), generator, &Identity, 1.0))
    }
}

pub struct Denoising<'a> {
    subject: Subject<'a>,
    settings: &'a Settings,
    architecture: Architecture,
}

impl<'a> Denoising<'a> {
    pub fn new(subject: Subject<'a>, settings: &'a Settings) -> Self {
        // Each is as large as the speed that is asked of `denoise` allows.
        let sized = |guided: bool, steps: &[usize], blocks: &[usize]| Architecture {
            guided,
            colours: !guided,
            widths: steps.iter().map(|steps| steps * CHANNEL_STEP).collect(),
            blocks: blocks.into(),
        };
        let architecture = match &subject {
            Subject::Photos(_, Some(start)) => start.architecture.clone(),
            Subject::Photos(..) => sized(false, &[3, 6, 8], &[1, 2, 2]),
            Subject::Samples(..) => sized(true, &[2, 4], &[1, 3]),
        };
        Self { subject, settings, architecture }
    }

    /// The summed loss of these clean samples `[count, height, width]`; example `i` draws its noise from the
    /// context's stream `numbers[i]`.
    fn of_samples(
        &self,
        clean: Array,
        generator: &Generator,
        search: Search,
        numbers: Range<usize>,
        context: &Context,
    ) -> Result<Scored<UNet>> {
        let (shape, device) = ([0, 1, 2].map(|axis| clean.shape()[axis]), &context.device);
        let (count, size, seen, clean) = (shape[0], shape[1] * shape[2], clean.seen(), filled(clean, 2));
        let draw = |(index, number): (usize, usize)| {
            let mut random = context.inner(1).random(number);
            let Range { start, end } = SAMPLE_LEVELS[usize::from(random.random_bool(RARE))];
            let sigma = log_uniform(start, end, &mut random);
            (sigma, Noise::white(sigma).draw(clean.part(index), &mut random))
        };
        let (sigmas, noisy): (Vec<f32>, Vec<Array>) = numbers.clone().into_par_iter().enumerate().map(draw).unzip();
        let (noisy, sigmas) = (Array::stack(&noisy), tensor(sigmas, [count, 1], device));

        let fit = Projection { generator, search, context: &context.inner(numbers.start) };
        let guide = fit.step(rows(noisy.clone(), device), TYPICAL_LEVEL)?;
        let noise = rows(&noisy - clean, device) / sigmas.clone();
        let emphasis = (sigmas.clone() / TYPICAL_LEVEL).powf_scalar(EMPHASIS) / size as f32 * rows(seen, device);
        let features = view::guided(
            &self.architecture,
            rows(noisy, device).reshape(shape),
            sigmas.unsqueeze_dim(2),
            guide.reshape(shape),
        );
        let baseline = (noise.clone().square() * emphasis.clone()).sum();
        let loss: Loss<UNet> = Box::new(move |network| {
            ((network.forward(&features).reshape([count, size]) - noise.clone()).square() * emphasis.clone()).sum()
        });
        Ok(Scored { loss, baseline })
    }

    /// The summed loss of the scenes with these `numbers`: each one's root mean square error, over its noise's.
    /// The root keeps the easy ones from being drowned by the hard.
    fn of_scenes(
        &self,
        scene: &(dyn Fn(usize) -> (Array, Instrument) + Sync),
        pairs: &[Pair],
        numbers: Range<usize>,
        context: &Context,
    ) -> Scored<UNet> {
        let (planes, device) = (self.architecture.planes(), &context.device);
        let example = |number: usize| {
            let (scene, instrument) = scene(number);
            let (random, seen) = (&mut context.inner(1).random(number), scene.mean_part().seen());
            if !pairs.is_empty() && random.random_bool(OWN_NOISE) {
                let crop =
                    pairs[random.random_range(0..pairs.len())].crop([0, 1].map(|axis| seen.shape()[axis]), random);
                return Example::new(crop, &Array::ones(seen.shape()), planes);
            }
            Example::new(Exposure::new(&filled(scene, 2), instrument, random), &seen, planes)
        };
        let examples: Vec<Example> = numbers.into_par_iter().map(example).collect();
        let shown: Vec<_> = examples.iter().map(|example| (&example.noisy, &example.shown)).collect();
        let features = view::pictures(&self.architecture, &shown, device);
        let [noise, weights] = [|example: &Example| example.noise.clone(), |example: &Example| example.weights.clone()]
            .map(|part| rows(Array::stack(&examples.iter().map(part).collect::<Vec<_>>()), device));
        let error = move |found: Tensor<2>| {
            (((found - noise.clone()).square() * weights.clone()).sum_dim(1) + LEAST_ERROR).sqrt().sum()
        };
        let baseline = error(Tensor::zeros([examples.len(), examples[0].noise.len()], device));
        Scored { loss: Box::new(move |network| error(network.forward(&features).flatten(1, 3))), baseline }
    }
}

impl Task for Denoising<'_> {
    const NAME: &'static str = "refiner";
    type Network = UNet;

    fn schedule(&self) -> Schedule {
        let usual = match self.subject {
            Subject::Samples(..) => GUIDED,
            Subject::Photos(_, Some(_)) => FINE_TUNING,
            Subject::Photos(_, None) => FROM_SCRATCH,
        };
        let Settings { epochs, batch, .. } = self.settings;
        Schedule { epochs: epochs.unwrap_or(usual.epochs), batch: batch.unwrap_or(usual.batch), ..usual }
    }

    /// Muon's orthogonalised steps cost a tenth of a batch, and get much further than Adam's.
    fn optimiser(&self) -> impl Optimizer {
        MuonConfig::new()
            .with_weight_decay(Some(WeightDecayConfig::new(WEIGHT_DECAY)))
            .with_adjust_lr_fn(AdjustLrFn::MatchRmsAdamW)
            .build()
    }

    fn network(&self, random: &mut Random, context: &Context) -> UNet {
        if let Subject::Photos(_, Some(start)) = self.subject {
            return start.clone();
        }
        let Ok(network) = self.architecture.clone().build(|shape, ends_branch| {
            let size = if ends_branch { BRANCH } else { 1.0 } / (shape[0] as f32).sqrt();
            Ok::<_, Infallible>(rows(gaussian(&shape, random) * size, &context.device))
        });
        network
    }

    fn examples(&self, context: Context) -> Examples<'_, UNet> {
        let Schedule { steps, batch, .. } = self.schedule();
        match &self.subject {
            &Subject::Samples(set, generator, search) => {
                let order = set.shuffled(steps * batch, &mut context.random(0));
                Box::new(move |range| {
                    let turn = |(mut sample, number): (Array, usize)| {
                        if number.is_multiple_of(TURNED) {
                            sample.invert_axis(ndarray::Axis(0));
                        }
                        sample
                    };
                    let samples: Vec<Array> =
                        set.read(&order[range.clone()])?.parts().zip(range.clone()).map(turn).collect();
                    Ok(self.of_samples(Array::stack(&samples), generator, search, range, &context)?.loss)
                })
            }
            Subject::Photos(photos, _) => {
                let scene = photos.scenes(steps * batch, batch, context.inner(0));
                Box::new(move |range| Ok(self.of_scenes(&scene, &photos.pairs, range, &context).loss))
            }
        }
    }

    fn validation(&self, context: &Context) -> Result<Scored<UNet>> {
        let context = &context.inner(0);
        let (count, Scored { loss, baseline }) = match self.subject {
            Subject::Samples(set, generator, search) => {
                let count = set.held_out.len().min(VALIDATED);
                (count, self.of_samples(set.read(&set.held_out[..count])?, generator, search, 0..count, context)?)
            }
            Subject::Photos(ref photos, _) => {
                let (scenes, instruments) = (photos.held_out(), Instrument::TURNS);
                let scene = |i: usize| (scenes[i % scenes.len()].clone(), instruments[i % instruments.len()]);
                let count = scenes.len().max(instruments.len());
                (count, self.of_scenes(&scene, &[], 0..count, context))
            }
        };
        Ok(Scored { loss: Box::new(move |network| loss(network) / count as f32), baseline: baseline / count as f32 })
    }
}
