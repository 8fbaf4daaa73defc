//! Teaching a refiner to find noise that we have added ourselves.

use std::ops::Range;

use burn::optim::decay::WeightDecayConfig;
use burn::optim::{AdjustLrFn, ModuleOptimizer, MuonConfig};
use rand::RngExt;
use rayon::prelude::*;

use super::Settings;
use super::fit::{Examples, Lesson, Loss, Schedule};
use super::photos::Photos;
use super::set::Set;
use crate::compute::{CHANNEL_STEP, rows, tensor, values};
use crate::denoise::{Descent, Operator, Problem};
use crate::error::Result;
use crate::frames::Array;
use crate::prior::{Generator, Hourglass, Refiner, brightness};
use crate::simulate::{gaussian, log_uniform};
use crate::{Context, Random};

/// What the refiner learns to clean.
pub enum Subject<'a> {
    /// A generator's samples, beside the generator's fit to them.
    Samples(&'a Set<'a>, &'a Generator),
    /// Any picture. With a refiner to start from, a short run adapts it to these.
    Photos(Photos, Option<Refiner>),
}

pub struct Refining<'a> {
    pub subject: Subject<'a>,
    pub settings: &'a Settings,
}

impl Refining<'_> {
    /// As large as the speed that is asked of `denoise` allows.
    pub fn hourglass(&self) -> Hourglass {
        let (guided, steps, blocks) = match &self.subject {
            Subject::Photos(_, Some(start)) => return start.hourglass.clone(),
            Subject::Photos(..) => (false, vec![3, 5, 7], vec![1, 2, 2]),
            Subject::Samples(..) => (true, vec![2, 4], vec![1, 3]),
        };
        Hourglass { guided, widths: steps.iter().map(|steps| steps * CHANNEL_STEP).collect(), blocks }
    }

    /// The loss of these clean pictures `[count, height, width]`; example `i` draws its noise from
    /// the context's stream `numbers[i]`.
    fn loss(&self, clean: Array, numbers: Range<usize>, context: &Context) -> Loss {
        let (count, hourglass, device) = (numbers.len(), self.hourglass(), &context.device);
        let draw = |number: usize| {
            let mut random = context.inner(1).random(number);
            // Most of the time goes to the levels at which denoising matters.
            let (low, high) = match (&self.subject, random.random_bool(0.15)) {
                (Subject::Samples(..), true) => (0.005, 0.05),
                (Subject::Samples(..), false) => (0.04, 1.1),
                (Subject::Photos(..), true) => (0.004, 0.4),
                (Subject::Photos(..), false) => (0.035, 0.27),
            };
            (log_uniform(low, high, &mut random), gaussian(&clean.shape[1..], &mut random))
        };
        let (sigmas, noise): (Vec<f32>, Vec<Array>) = numbers.clone().into_par_iter().map(draw).unzip();
        let (noise, size) = (Array::stack(&noise), clean.values.len() / count);
        let mut noisy = clean;
        noisy
            .values
            .iter_mut()
            .zip(&noise.values)
            .enumerate()
            .for_each(|(i, (value, noise))| *value += sigmas[i / size] * noise);

        let shape = [count, noisy.shape[1], noisy.shape[2]];
        let pictures = |array: Array| tensor(array.values, shape, device);
        let guide = match self.subject {
            Subject::Samples(_, generator) => {
                let problem = Problem::new(generator, Operator::Identity, rows(noisy.clone(), device));
                generator.generate(problem.solve(&Descent::default(), numbers.start, context)).reshape(shape)
            }
            Subject::Photos(..) => pictures(brightness(&noisy)),
        };
        let views = hourglass.view(pictures(noisy), tensor(sigmas.clone(), [count, 1, 1], device), guide);
        // In units of the noise, the error that remains falls as about σ^−0.75; this evens it out.
        let emphasis =
            tensor(sigmas.iter().map(|sigma| (sigma * 10.0).powf(0.75) / size as f32).collect(), [count, 1], device);
        let noise = rows(noise, device);
        Box::new(move |weights| {
            let missed = hourglass.noise(weights, &views).reshape([count, size]) - noise.clone();
            (missed.square() * emphasis.clone()).sum()
        })
    }
}

impl Lesson for Refining<'_> {
    fn name(&self) -> &'static str {
        "refiner"
    }

    fn schedule(&self) -> Schedule {
        let (epochs, steps, batch, rate) = match self.subject {
            Subject::Samples(..) => (5, 500, 32, 2.5e-3),
            Subject::Photos(_, Some(_)) => (3, 100, 8, 1e-4),
            Subject::Photos(_, None) => (20, 500, 8, 2e-3),
        };
        Schedule {
            epochs: self.settings.epochs.unwrap_or(epochs),
            steps,
            batch: self.settings.batch.unwrap_or(batch),
            share: 1,
            rate,
        }
    }

    /// Muon's orthogonalised steps cost a tenth of a batch, and get much further than Adam's.
    fn optimiser(&self) -> ModuleOptimizer {
        MuonConfig::new()
            .with_weight_decay(Some(WeightDecayConfig::new(0.1)))
            .with_adjust_lr_fn(AdjustLrFn::MatchRmsAdamW)
            .init()
    }

    fn initial_weights(&self, random: &mut Random) -> Vec<Array> {
        if let Subject::Photos(_, Some(start)) = &self.subject {
            return start.weights.iter().map(|weight| Array::new(&weight.dims(), values(weight.clone()))).collect();
        }
        // Branches start small, so that the network starts near a plain linear filter.
        let initial = |(shape, ends_branch): ([usize; 2], bool)| {
            let size = if ends_branch { 0.2 } else { 1.0 } / (shape[0] as f32).sqrt();
            gaussian(&shape, random).map(|value| value * size)
        };
        self.hourglass().shapes().into_iter().map(initial).collect()
    }

    fn examples(&self, context: Context) -> Examples<'_> {
        let Schedule { steps, batch, .. } = self.schedule();
        match &self.subject {
            Subject::Samples(set, _) => {
                let order = set.shuffled(steps * batch, &mut context.random(0));
                Box::new(move |range| {
                    let samples =
                        set.read(&order[range.clone()])?.reshaped(&[&[range.len()], &set.samples.shape[..]].concat());
                    // Some are turned over, to teach the refiner that the generator can be wrong.
                    let turn = |(sample, number): (Array, usize)| match number % 16 {
                        0 => sample
                            .resampled(&sample.shape, |axis, i| if axis == 0 { sample.shape[0] - 1 - i } else { i }),
                        _ => sample,
                    };
                    Ok(self.loss(
                        Array::stack(&samples.parts().zip(range.clone()).map(turn).collect::<Vec<_>>()),
                        range,
                        &context,
                    ))
                })
            }
            Subject::Photos(photos, _) => {
                let crops = photos.crops(steps * batch, batch, context.inner(0));
                Box::new(move |range| Ok(self.loss(crops(range.clone()), range, &context)))
            }
        }
    }

    fn validation(&self, context: &Context) -> Result<Loss> {
        let clean = match &self.subject {
            Subject::Samples(set, _) => {
                let held_out = &set.held_out[..set.held_out.len().min(256)];
                set.read(held_out)?.reshaped(&[&[held_out.len()], &set.samples.shape[..]].concat())
            }
            Subject::Photos(photos, _) => photos.held_out(),
        };
        let count = clean.shape[0];
        let loss = self.loss(clean, 0..count, &context.inner(0));
        Ok(Box::new(move |weights| loss(weights) / count as f32))
    }
}
