//! Restoring batches of samples with a generator, from a recording of them or from measurements.

use std::ops::Range;
use std::sync::Arc;

use burn::tensor::Tensor;

use super::batch::Batch;
use super::descent::Search;
use super::in_distribution::{STRANGE_BATCH, STRANGE_SAMPLE, in_distribution};
use super::map_refinement::{map_refinement, meet_measurements};
use super::settings::{Method, Report, Settings};
use crate::compute::{array, lanes, map_parts, on_cpu, ranges, rows, stream, tensor, values};
use crate::context::Context;
use crate::error::{Error, Result};
use crate::frames::{Array, ArrayExt, Axes, AxisKind, Depth, stats};
use crate::noise::Noise;
use crate::operator::{Identity, Masked, Matrix, Operator};
use crate::outcome::{Judgement, Limit, Measure, Outcome};
use crate::papers::heckel::Problem;
use crate::prior::{Checkpoint, Generator, refined};

/// Samples that are looked at first, to learn what is typical.
const FIRST_LOOK: usize = 64;

/// The share of samples that may go unexplained before the whole result is in doubt.
const STRAYS: f32 = 0.05;

/// The values of a batch that stays in a core's cache, and of one that fills a GPU; and its fewest samples.
const BATCH: [usize; 2] = [200_000, 8_000_000];
const SMALLEST_BATCH: usize = 16;

/// A sample of fewer values is too short to show its own noise.
const SHORTEST_SAMPLE: usize = 16;

/// Standard deviations that are put down to chance, which passes them 3 times in 100,000.
const BY_CHANCE: f32 = 4.0;

/// The noise's variance is known to about this share.
const VARIANCE_TOLERANCE: f32 = 0.2;

/// A variance below this, in a generator's units, is the rounding of `f32`.
const NOISELESS: f32 = 1e-10;

/// What there is of the samples.
pub struct Recording<'a> {
    /// Reads some samples' measurements `[count, m]` in the data's units, with NaN for the missing ones.
    pub read: Box<dyn Fn(Range<usize>) -> Result<Array> + Sync + 'a>,
    pub count: usize,
    pub depth: Depth,
    pub sensing: Sensing,
}

/// How the samples were measured.
pub enum Sensing {
    /// Nearly all of each, so that it shows its own noise.
    Whole,
    /// Some of its values.
    Masked,
    Matrix(Arc<Matrix>),
}

/// A generator, and what a first look at the data has shown.
pub struct Restorer<'a> {
    prior: &'a Checkpoint,
    generator: &'a Generator,
    settings: &'a Settings,
    recording: Recording<'a>,
    operator: Arc<dyn Operator>,
    search: Search,
    /// The data's units per unit of the generator.
    scale: f32,
    /// The samples of each batch, and the first few batches as the first look solved them.
    batches: Vec<Range<usize>>,
    solved: Vec<Batch<'a>>,
    /// The typical noise variance and the generator's error, in the generator's units.
    variance: f32,
    error: f32,
    /// Whether the generator explains the typical sample.
    pub in_distribution: bool,
}

/// One batch's results, in the data's units.
struct Restored {
    /// `[count, n]`.
    samples: Array,
    latents: Vec<f32>,
    sigmas: Vec<f32>,
    unexplained: usize,
}

impl<'a> Restorer<'a> {
    /// Looks at the first samples.
    pub fn new(
        prior: &'a Checkpoint,
        recording: Recording<'a>,
        settings: &'a Settings,
        context: &Context,
    ) -> Result<Self> {
        let generator = generator_of(prior)?;
        if settings.method == Method::Autoencoder && generator.encoder.is_none() {
            return Err(Error::Usage("this prior has no encoder; use `method=descent`".into()));
        }
        let (operator, gain): (Arc<dyn Operator>, f32) = match &recording.sensing {
            Sensing::Matrix(matrix) => (matrix.clone(), matrix.gain()),
            Sensing::Whole | Sensing::Masked => (Arc::new(Identity), 1.0),
        };
        let looked_at = recording.count.min(FIRST_LOOK);
        let size = stats::rms(&(recording.read)(0..looked_at)?.values()) / gain.sqrt();
        let [early, late] = [0..looked_at, looked_at..recording.count].map(|samples| batches(samples, generator));
        let mut restorer = Self {
            prior,
            generator,
            settings,
            search: Search::new(settings.descent, generator, &*operator, gain),
            scale: generator.samples.scale * white(generator, recording.depth, size),
            recording,
            operator,
            batches: [early.clone(), late].concat(),
            solved: Vec::new(),
            variance: 0.0,
            error: 0.0,
            in_distribution: true,
        };
        if settings.method == Method::Auto {
            let solved = map_parts(&context.device, &early, |range| restorer.solve(range.clone(), context));
            restorer.learn_from(solved.into_iter().collect::<Result<_>>()?);
        }
        Ok(restorer)
    }

    /// The typical noise level, in the data's units.
    pub fn sigma(&self) -> f32 {
        self.variance.sqrt() * self.scale
    }

    fn learn_from(&mut self, solved: Vec<Batch<'a>>) {
        let (gain, residual) =
            (self.search.gain, stats::median(solved.iter().flat_map(|batch| batch.residuals.clone())));
        let known = self.generator.samples.error.as_ref().map(|error| error.mean_square);
        self.variance = match solved.iter().map(|batch| self.own_variances(batch)).collect::<Option<Vec<_>>>() {
            Some(variances) => stats::median(variances.concat()),
            // With no whole sample to look at, only what the generator cannot account for is noise.
            None => (residual - STRANGE_BATCH * gain * known.unwrap_or(0.0)).max(0.0),
        };
        let excess = (residual - self.variance) / gain;
        self.in_distribution = in_distribution(self.generator, &solved, self.variance / gain, excess, self.is_whole());
        (self.error, self.solved) = (known.unwrap_or(excess).max(NOISELESS), solved);
    }

    /// Restores the samples batch by batch, and hands each batch's numbers and values to `write`.
    pub fn run(
        &self,
        mut write: impl FnMut(Range<usize>, Array) -> Result<()>,
        context: &Context,
    ) -> Result<Outcome<Report>> {
        let (mut sigmas, mut latents, mut unexplained, mut total) = (Vec::new(), Vec::new(), 0, 0);
        context.progress.begin("restoring", self.recording.count);
        let restore = |&index: &usize| Ok((self.batches[index].clone(), self.restore(index, context)?));
        let numbers: Vec<usize> = (0..self.batches.len()).collect();
        stream(&context.device, &numbers, batch_size(self.generator), restore, |(range, restored)| {
            context.advance(range.len())?;
            sigmas.extend(restored.sigmas);
            latents.extend(restored.latents.into_iter().filter(|_| self.settings.keep_latents));
            (unexplained, total) = (unexplained + restored.unexplained, total + restored.samples.shape()[0]);
            write(range, restored.samples)
        })?;
        let strange =
            format!("the prior does not explain {unexplained} of {total} samples; train one on data of this kind");
        let share = unexplained as f32 / total as f32;
        let judgement = Judgement::new("the prior explains the samples").expect(
            Measure::Unexplained,
            share,
            Limit::Below(STRAYS.next_up()),
            &strange,
        );
        let result = Report {
            prior: self.prior.name.clone(),
            sigma: (!sigmas.is_empty()).then(|| stats::median(sigmas)),
            unexplained,
            latents: self.settings.keep_latents.then(|| Array::new(&[total, self.generator.latent()], latents)),
            ..Report::default()
        };
        Ok(Outcome { result, judgement })
    }

    fn restore(&self, index: usize, context: &Context) -> Result<Restored> {
        let (range, mut sigmas, mut unexplained) = (self.batches[index].clone(), Vec::new(), 0);
        let (latents, samples) = match (self.settings.method, &self.generator.encoder) {
            (Method::Autoencoder, Some(encoder)) => {
                let latents = encoder.forward(self.problem(range, context)?.measured);
                (latents.clone(), self.generator.generate(latents))
            }
            (Method::Auto, _) => {
                let batch = self.solved.get(index).cloned().map_or_else(|| self.solve(range, context), Ok)?;
                let variances = self.variances(&batch);
                let strange = self.strange(&batch, &variances);
                sigmas = variances.iter().map(|variance| variance.sqrt() * self.scale).collect();
                unexplained = strange.iter().filter(|&&strange| strange).count();
                (batch.latents.clone(), self.refine(&batch, &variances, &strange, context)?)
            }
            _ => self.solve(range, context).map(|batch| (batch.latents, batch.samples))?,
        };
        let samples = array(samples * self.scale + self.generator.samples.offset);
        Ok(Restored { samples, latents: values(latents), sigmas, unexplained })
    }

    fn is_whole(&self) -> bool {
        matches!(self.recording.sensing, Sensing::Whole)
    }

    fn problem(&self, range: Range<usize>, context: &Context) -> Result<Problem<'a>> {
        let (mut measured, device) = ((self.recording.read)(range)?, &context.device);
        let seen = measured.has_gaps().then(|| rows(measured.seen(), device));
        if seen.is_some() {
            measured.mapv_inplace(|value| if value.is_nan() { 0.0 } else { value });
        }
        let (operator, mut measured) = (Masked { operator: self.operator.clone(), seen }, rows(measured, device));
        if self.generator.samples.offset != 0.0 {
            measured = measured
                - operator.apply(Tensor::full([1, self.generator.size()], self.generator.samples.offset, device));
        }
        Ok(Problem { generator: self.generator, operator, measured: measured / self.scale })
    }

    fn solve(&self, range: Range<usize>, context: &Context) -> Result<Batch<'a>> {
        let problem = self.problem(range.clone(), context)?;
        let colours = problem.measured.dims()[0] / range.len();
        Batch::solve(problem, &self.search, range.start * colours, context)
    }

    /// Each sample's noise variance, where it is given or the whole sample is there to measure.
    fn own_variances(&self, batch: &Batch) -> Option<Vec<f32>> {
        if let Some(sigma) = self.settings.sigma {
            return Some(vec![(sigma / self.scale).powi(2); batch.residuals.len()]);
        }
        self.is_whole().then(|| {
            let Problem { operator, measured, .. } = batch.problem.clone();
            // Missing values are zero, and 0/0 marks them again.
            let noisy = values(operator.seen.map_or(measured.clone(), |seen| measured / seen));
            let shape = &self.generator.samples.shape;
            let colours = Axes::guess(shape, 2).ends_with(&[AxisKind::C]);
            let variance = |sample: &[f32]| {
                let sample = Array::new(shape, sample.to_vec());
                let planes = if colours { sample.moved(shape.len() - 1, 0) } else { sample };
                Noise::of_sample(&planes.values(), planes.shape()).sigma.powi(2)
            };
            // Rough samples fool the first estimate, and strange ones the second; both only upwards.
            let least = |(sample, &residual): (&[f32], &f32)| {
                if sample.len() < SHORTEST_SAMPLE { residual } else { residual.min(variance(sample)) }
            };
            noisy.chunks(self.generator.size()).zip(&batch.residuals).map(least).collect()
        })
    }

    /// The same, but the first look's far surer figure wherever a sample's own agrees with it. That rests
    /// on about a quarter of its values.
    fn variances(&self, batch: &Batch) -> Vec<f32> {
        let spread = (BY_CHANCE * (2.0 / (self.generator.size() as f32 / 4.0)).sqrt()).exp();
        let usual = self.variance / spread..self.variance * spread;
        let own = self.own_variances(batch).unwrap_or_else(|| vec![self.variance; batch.residuals.len()]);
        own.into_iter().map(|own| if usual.contains(&own) { self.variance } else { own }).collect()
    }

    /// Whether the generator fails to explain each sample.
    fn strange(&self, batch: &Batch, variances: &[f32]) -> Vec<bool> {
        let scatter = VARIANCE_TOLERANCE + BY_CHANCE * (2.0 / batch.problem.measured.dims()[1] as f32).sqrt();
        let allowed = |variance: f32| STRANGE_SAMPLE * self.error * self.search.gain + (1.0 + scatter) * variance;
        (batch.residuals.iter().zip(variances))
            .map(|(&residual, &variance)| !self.in_distribution || residual > allowed(variance))
            .collect()
    }

    /// Gives back the detail that the generator lacks, and keeps the prior from doing harm. Noiseless
    /// measurements are met exactly; and from a `strange` sample, only the share of the residual that noise
    /// can account for is taken away (James and Stein's estimate), so it stays what it is.
    fn refine(&self, batch: &Batch, variances: &[f32], strange: &[bool], context: &Context) -> Result<Tensor<2>> {
        let likeliest = || map_refinement(batch, &self.search, variances, self.error, context);
        if !self.is_whole() {
            let exact = |samples| meet_measurements(&batch.problem, &self.search, samples, context);
            return if self.variance == 0.0 { exact(likeliest()?) } else { likeliest() };
        }
        let column = |values: Vec<f32>| tensor(values, [variances.len(), 1], &context.device);
        // The fit stands in for what is missing.
        let (residual, fit) = (batch.residual(), batch.samples.clone());
        let noisy = if batch.problem.operator.seen.is_some() {
            fit.clone() + residual.clone()
        } else {
            batch.problem.measured.clone()
        };
        let refined = match (&self.prior.refiner, &self.generator.samples.shape[..]) {
            (Some(refiner), &[height, width]) => {
                let [pictures, guide] =
                    [&noisy, &fit].map(|part| part.clone().reshape([variances.len(), height, width]));
                let sigmas = column(variances.to_vec()).clamp_min(NOISELESS).sqrt().unsqueeze_dim(2);
                refined(refiner, pictures, sigmas, guide).flatten(1, 2)
            }
            _ => likeliest()?,
        };
        let shares = batch
            .residuals
            .iter()
            .zip(variances)
            .map(|(residual, variance)| (variance / residual.max(f32::MIN_POSITIVE)).min(1.0));
        let shrunk = noisy - residual * column(shares.collect());
        let plain =
            strange.iter().zip(variances).map(|(&strange, &variance)| f32::from(strange || variance < NOISELESS));
        Ok(refined.mask_where(column(plain.collect()).greater_elem(0.5).expand(fit.dims()), shrunk))
    }
}

/// # Errors
/// If the prior has no generator.
pub fn generator_of(prior: &Checkpoint) -> Result<&Generator> {
    let missing =
        || Error::Usage(format!("the prior {} has no generator, which recovery needs; train one", prior.name));
    prior.generator.as_ref().ok_or_else(missing)
}

fn batch_size(generator: &Generator) -> usize {
    BATCH[usize::from(!on_cpu(&generator.device()))]
}

/// Splits samples into batches, so that every thread has one.
fn batches(samples: Range<usize>, generator: &Generator) -> Vec<Range<usize>> {
    let most = (batch_size(generator) / generator.size()).min(samples.len().div_ceil(lanes(&generator.device())));
    let parts = ranges(samples.len(), most.max(SMALLEST_BATCH));
    parts.iter().map(|part| samples.start + part.start..samples.start + part.end).collect()
}

/// The value of white in data whose values have this root mean square, for a generator of pictures; otherwise 1.
fn white(generator: &Generator, depth: Depth, size: f32) -> f32 {
    /// Pictures often reach us as floating-point numbers that still run to 255 or 65535. Under any noise
    /// that leaves something to see, their size is below this many whites.
    const NOISIEST: f32 = 8.0;
    match &generator.samples {
        samples if !samples.pixels => 1.0,
        samples if samples.error.is_none() => depth.white().unwrap_or(1.0),
        _ => Depth::WHITES.into_iter().find(|white| size <= NOISIEST * white).unwrap_or(Depth::WHITES[2]),
    }
}
