//! Restoring batches of samples of a generator's shape.

use std::ops::Range;

use burn::tensor::Tensor;

use super::loosen::{agree, loosen};
use super::suits::{STRANGE_BATCH, STRANGE_SAMPLE, suits};
use super::{Method, Operator, Problem, Settings, curvature, noise};
use crate::Context;
use crate::compute::{lanes, map_parts, on_cpu, ranges, rows, tensor, values};
use crate::error::{Error, Result, require};
use crate::frames::{Array, Depth, stats};
use crate::prior::{Generator, Refiner};

/// Samples that are looked at first, to learn what is typical.
const FIRST_LOOK: usize = 64;

/// Reads some samples' measurements `[count, m]`, in the data's units, with their operator.
pub type Reader<'a> = &'a (dyn Fn(Range<usize>) -> Result<(Array, Operator)> + Sync);

/// A generator, and what a first look at the data has shown.
pub struct Restorer<'a> {
    generator: &'a Generator,
    refiner: Option<&'a Refiner>,
    settings: &'a Settings,
    read: Reader<'a>,
    /// The data's units per unit of the generator.
    scale: f32,
    /// Of every batch's [`Problem`].
    typical_step: f32,
    /// The ranges to restore, and the fits that the first look made of the first few.
    pub batches: Vec<Range<usize>>,
    seen: Vec<Fitted<'a>>,
    /// The typical noise variance and the generator's error, in the generator's units.
    typical: (f32, f32),
    /// Whether the generator explains the typical sample.
    pub suits: bool,
}

/// Restored samples, in the data's units.
pub struct Restored {
    /// `[count, n]`.
    pub samples: Array,
    /// `[count, k]`.
    pub latents: Vec<f32>,
    pub sigmas: Vec<f32>,
    pub unexplained: usize,
}

/// A batch after Algorithm 1.
#[derive(Clone)]
pub struct Fitted<'a> {
    pub problem: Problem<'a>,
    latents: Tensor<2>,
    pub samples: Tensor<2>,
    /// Each sample's squared residual per degree of freedom.
    pub residuals: Vec<f32>,
}

impl<'a> Restorer<'a> {
    /// Looks at the first of `count` samples, stored at this `depth`.
    pub fn new(
        (generator, refiner): (&'a Generator, Option<&'a Refiner>),
        (read, count, depth): (Reader<'a>, usize, Depth),
        settings: &'a Settings,
        context: &Context,
    ) -> Result<Self> {
        let looked_at = count.min(FIRST_LOOK);
        let first = read(0..looked_at)?;
        let scale = generator.samples.scale * white(generator, depth, &first);
        let [early, late] = [0..looked_at, looked_at..count].map(|samples| batches(samples, generator));
        let mut restorer = Self {
            generator,
            refiner,
            settings,
            read,
            scale,
            typical_step: curvature::typical_step(generator, &first.1),
            batches: [early.clone(), late].concat(),
            seen: Vec::new(),
            typical: (0.0, 0.0),
            suits: true,
        };
        if settings.method == Method::Auto {
            let seen = map_parts(&context.device, &early, |range| restorer.fit(range.clone(), context));
            let seen = seen.into_iter().collect::<Result<Vec<_>>>()?;
            let (gain, residual) = (first.1.gain(), stats::median(seen.iter().flat_map(|fit| fit.residuals.clone())));
            let known = generator.samples.error.as_ref().map(|error| error.mean_square);
            let variance = match seen.iter().map(|fitted| restorer.own_variances(fitted)).collect::<Option<Vec<_>>>() {
                Some(variances) => stats::median(variances.concat()),
                // With no whole sample to look at, only what the generator cannot account for is noise.
                None => (residual - STRANGE_BATCH * gain * known.unwrap_or(0.0)).max(0.0),
            };
            let excess = (residual - variance) / gain;
            restorer.suits = suits(generator, &seen, variance / gain, excess);
            restorer.typical = (variance, known.unwrap_or(excess).max(1e-10));
            restorer.seen = seen;
        }
        Ok(restorer)
    }

    /// Restores one of the [`batches`](Self::batches).
    pub fn restore(&self, batch: usize, context: &Context) -> Result<Restored> {
        let (range, mut sigmas, mut unexplained) = (self.batches[batch].clone(), Vec::new(), 0);
        let (latents, samples) = if self.settings.method == Method::Autoencoder {
            let encoder = self.generator.encoder.as_ref();
            let encoder =
                encoder.ok_or_else(|| Error::Usage("this prior has no encoder; use --method descent".into()))?;
            let latents = encoder.forward(self.problem(range, context)?.measured);
            (latents.clone(), self.generator.generate(latents))
        } else {
            let fitted = self.seen.get(batch).cloned().map_or_else(|| self.fit(range, context), Ok)?;
            let samples = if self.settings.method == Method::Auto {
                let variances = self.variances(&fitted);
                sigmas = variances.iter().map(|variance| variance.sqrt() * self.scale).collect();
                self.guard(&fitted, self.improve(&fitted, &variances), &variances, &mut unexplained)
            } else {
                fitted.samples
            };
            (fitted.latents, samples)
        };
        let samples = Array::new(&samples.dims(), values(samples * self.scale + self.generator.samples.offset));
        require!(samples.values.iter().all(|value| value.is_finite()), "the descent diverged; try a smaller --step");
        Ok(Restored { samples, latents: values(latents), sigmas, unexplained })
    }

    fn problem(&self, range: Range<usize>, context: &Context) -> Result<Problem<'a>> {
        let (measured, operator) = (self.read)(range)?;
        let (offset, mut measured) = (self.generator.samples.offset, rows(measured, &context.device));
        if offset != 0.0 {
            measured =
                measured.clone() - operator.apply(Tensor::full([1, self.generator.size()], offset, &context.device));
        }
        Ok(Problem {
            generator: self.generator,
            operator,
            measured: measured / self.scale,
            typical_step: self.typical_step,
        })
    }

    fn fit(&self, range: Range<usize>, context: &Context) -> Result<Fitted<'a>> {
        let problem = self.problem(range.clone(), context)?;
        let colours = problem.measured.dims()[0] / range.len();
        let latents = problem.solve(&self.settings.descent, range.start * colours, context);
        let samples = self.generator.generate(latents.clone());
        let freedom = (problem.operator.counts(&problem.measured) - self.generator.latent() as f32).clamp_min(1.0);
        let residuals = values(problem.misfit(samples.clone()) * 2.0 / freedom.flatten::<1>(0, 1));
        Ok(Fitted { problem, latents, samples, residuals })
    }

    /// Each sample's noise variance, where it is given or the whole sample is there to measure.
    fn own_variances(&self, fitted: &Fitted) -> Option<Vec<f32>> {
        if let Some(sigma) = self.settings.sigma {
            return Some(vec![(sigma / self.scale).powi(2); fitted.residuals.len()]);
        }
        matches!(fitted.problem.operator, Operator::Identity).then(|| {
            // Rough samples fool the first estimate, and strange ones the second; both only upwards.
            let noisy = values(fitted.problem.measured.clone());
            let rough = noisy
                .chunks(self.generator.size())
                .map(|sample| noise::of_sample(sample, &self.generator.samples.shape));
            let short = self.generator.size() < 16;
            rough
                .zip(&fitted.residuals)
                .map(|(level, &residual)| if short { residual } else { residual.min(level * level) })
                .collect()
        })
    }

    /// The same, but the batch's far surer figure wherever a sample's own agrees with it.
    fn variances(&self, fitted: &Fitted) -> Vec<f32> {
        let typical = self.typical.0;
        let spread = (4.0 * (8.0 / self.generator.size() as f32).sqrt()).exp();
        let own = self.own_variances(fitted).unwrap_or_else(|| vec![typical; fitted.residuals.len()]);
        own.into_iter()
            .map(|own| if (typical / spread..typical * spread).contains(&own) { typical } else { own })
            .collect()
    }

    /// Gives back the detail that the generator lacks.
    fn improve(&self, fitted: &Fitted, variances: &[f32]) -> Tensor<2> {
        let Fitted { problem, latents, samples, .. } = fitted;
        match (self.refiner, &problem.operator) {
            (Some(refiner), Operator::Identity) => {
                let shape = [variances.len(), self.generator.samples.shape[0], self.generator.samples.shape[1]];
                let [noisy, guide] = [&problem.measured, samples].map(|part| part.clone().reshape(shape));
                let sigmas = variances.iter().map(|variance| variance.sqrt().max(1e-6)).collect();
                let sigmas = tensor(sigmas, [shape[0], 1, 1], &samples.device());
                problem.measured.clone() - refiner.noise(noisy, sigmas, guide).flatten(1, 2)
            }
            _ => loosen(problem, latents.clone(), variances, self.typical.1),
        }
    }

    /// Keeps the prior from doing harm. Noiseless measurements are met exactly; and from a sample
    /// that the generator does not explain, only the share of the residual that noise can account
    /// for is taken away (James and Stein's estimate), so it stays what it is.
    fn guard(&self, fitted: &Fitted, improved: Tensor<2>, variances: &[f32], unexplained: &mut usize) -> Tensor<2> {
        let Fitted { problem, samples, residuals, .. } = fitted;
        let column = |values: Vec<f32>| tensor(values, [variances.len(), 1], &samples.device());
        // Four standard deviations of the noise's own power, and a fifth for its level's error.
        let scatter = 0.2 + 4.0 * (2.0 / problem.measured.dims()[1] as f32).sqrt();
        let usual = self.typical.1 * problem.operator.gain();
        let strange: Vec<bool> = (residuals.iter().zip(variances))
            .map(|(residual, variance)| {
                !self.suits || residual - variance > STRANGE_SAMPLE * usual + scatter * variance
            })
            .collect();
        *unexplained = strange.iter().filter(|&&strange| strange).count();
        if !matches!(problem.operator, Operator::Identity) {
            return if self.typical.0 == 0.0 { agree(problem, improved) } else { improved };
        }
        let shares =
            residuals.iter().zip(variances).map(|(residual, variance)| (variance / residual.max(1e-30)).min(1.0));
        let shrunk = problem.measured.clone() - (problem.measured.clone() - samples.clone()) * column(shares.collect());
        let plain = strange.iter().zip(variances).map(|(&strange, &variance)| f32::from(strange || variance < 1e-10));
        improved.mask_where(column(plain.collect()).greater_elem(0.5).expand(samples.dims()), shrunk)
    }
}

/// Splits samples into batches that stay in a core's cache and give every thread one, or that fill a GPU.
fn batches(samples: Range<usize>, generator: &Generator) -> Vec<Range<usize>> {
    let device = generator.device();
    let values = if on_cpu(&device) { 200_000 } else { 8_000_000 };
    let most = (values / generator.size()).min(samples.len().div_ceil(lanes(&device))).max(16);
    ranges(samples.len(), most).iter().map(|part| samples.start + part.start..samples.start + part.end).collect()
}

/// The value of white in the data, for a generator of pictures; otherwise 1.
fn white(generator: &Generator, depth: Depth, (measured, operator): &(Array, Operator)) -> f32 {
    if !generator.samples.pixels {
        return 1.0;
    }
    // Pictures often reach us as floating-point numbers that still run to 255 or 65535.
    let size = stats::rms(&measured.values) / operator.gain().sqrt();
    let by_size = if size > 2000.0 {
        65535.0
    } else if size > 8.0 {
        255.0
    } else {
        1.0
    };
    if generator.samples.error.is_some() { by_size } else { depth.white().unwrap_or(1.0) }
}
