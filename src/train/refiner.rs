//! Training a refiner to find noise that we have added ourselves.

use std::convert::Infallible;
use std::ops::Range;

use burn::optim::decay::WeightDecayConfig;
use burn::optim::{AdjustLrFn, MuonConfig, Optimizer};
use rand::RngExt;
use rayon::prelude::*;

use super::fit::{Examples, Loss, Schedule, Scored, Task};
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
use crate::prior::{Architecture, Generator, Prior, UNet, brightness};
use crate::simulate::{gaussian, log_uniform};

/// The schedules of the built-in priors: beside a generator, and on pictures from nothing. And a short, gentle
/// one that adapts a refiner to other pictures.
const GUIDED: Schedule = Schedule { epochs: 5, steps: 500, batch: 32, share: 1, rate: 2.5e-3 };
const FROM_SCRATCH: Schedule = Schedule { epochs: 20, steps: 500, batch: 8, share: 1, rate: 2e-3 };
const FINE_TUNING: Schedule = Schedule { epochs: 3, steps: 100, batch: 8, share: 1, rate: 1e-4 };
const WEIGHT_DECAY: f32 = 0.1;

/// Noise levels, with white at 1. Most of the time goes to the first range, at which denoising matters, and
/// this share of it to the second.
const SAMPLE_LEVELS: [Range<f32>; 2] = [0.04..1.1, 0.005..0.05];
const PHOTO_LEVELS: [Range<f32>; 2] = [0.035..0.27, 0.004..0.4];
const RARE: f64 = 0.15;

/// In units of the noise, the error that remains falls as about this power of its level. Weighting by the
/// inverse, against a typical level, evens it out.
const EMPHASIS: f32 = 0.75;
const TYPICAL_LEVEL: f32 = 0.1;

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
        let sized = |guided, steps: &[usize], blocks: &[usize]| Architecture {
            guided,
            widths: steps.iter().map(|steps| steps * CHANNEL_STEP).collect(),
            blocks: blocks.into(),
        };
        let architecture = match &subject {
            Subject::Photos(_, Some(start)) => start.architecture.clone(),
            Subject::Photos(..) => sized(false, &[3, 5, 7], &[1, 2, 2]),
            Subject::Samples(..) => sized(true, &[2, 4], &[1, 3]),
        };
        Self { subject, settings, architecture }
    }

    /// The summed loss of these clean pictures `[count, height, width]`; example `i` draws its noise from the
    /// context's stream `numbers[i]`.
    fn loss(&self, clean: Array, numbers: Range<usize>, context: &Context) -> Result<Scored<UNet>> {
        let (shape, device) = ([0, 1, 2].map(|axis| clean.shape()[axis]), &context.device);
        let (count, size, seen, clean) = (shape[0], shape[1] * shape[2], clean.seen(), filled(clean, 2));
        let levels = if self.architecture.guided { SAMPLE_LEVELS } else { PHOTO_LEVELS };
        let draw = |(index, number): (usize, usize)| {
            let mut random = context.inner(1).random(number);
            let Range { start, end } = levels[usize::from(random.random_bool(RARE))];
            let sigma = log_uniform(start, end, &mut random);
            (sigma, Noise::white(sigma).draw(clean.part(index), &mut random))
        };
        let (sigmas, noisy): (Vec<f32>, Vec<Array>) = numbers.clone().into_par_iter().enumerate().map(draw).unzip();
        let (noisy, sigmas) = (Array::stack(&noisy), tensor(sigmas, [count, 1], device));

        let guide = match self.subject {
            Subject::Samples(_, generator, search) => {
                let context = &context.inner(numbers.start);
                Projection { generator, search, context }.step(rows(noisy.clone(), device), TYPICAL_LEVEL)?
            }
            Subject::Photos(..) => rows(brightness(&noisy), device),
        };
        let noise = rows(&noisy - clean, device) / sigmas.clone();
        let emphasis = (sigmas.clone() / TYPICAL_LEVEL).powf_scalar(EMPHASIS) / size as f32 * rows(seen, device);
        let features =
            self.architecture.view(rows(noisy, device).reshape(shape), sigmas.unsqueeze_dim(2), guide.reshape(shape));
        let baseline = (noise.clone().square() * emphasis.clone()).sum();
        let loss: Loss<UNet> = Box::new(move |network| {
            ((network.forward(&features).reshape([count, size]) - noise.clone()).square() * emphasis.clone()).sum()
        });
        Ok(Scored { loss, baseline })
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
            Subject::Samples(set, ..) => {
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
                    Ok(self.loss(Array::stack(&samples), range, &context)?.loss)
                })
            }
            Subject::Photos(photos, _) => {
                let crops = photos.crops(steps * batch, batch, context.inner(0));
                Box::new(move |range| Ok(self.loss(crops(range.clone()), range, &context)?.loss))
            }
        }
    }

    fn validation(&self, context: &Context) -> Result<Scored<UNet>> {
        let clean = match &self.subject {
            Subject::Samples(set, ..) => set.read(&set.held_out[..set.held_out.len().min(VALIDATED)])?,
            Subject::Photos(photos, _) => photos.held_out(),
        };
        let count = clean.shape()[0];
        let Scored { loss, baseline } = self.loss(clean, 0..count, &context.inner(0))?;
        Ok(Scored { loss: Box::new(move |network| loss(network) / count as f32), baseline: baseline / count as f32 })
    }
}
