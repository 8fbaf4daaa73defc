//! From a rough inverse filter to an exact one: zero what is small in the inputs, and solve for the
//! filter again.

use burn::tensor::activation::relu;
use burn::tensor::{Tensor, s};

use super::moments::{Moments, Regression};
use crate::compute::{Spectra, Spectrum, quantile, scalar};
use crate::context::Context;
use crate::error::Result;
use crate::papers::observations::{Chunk, Observations, Whitener};

/// Spikes are what exceeds the noise by this factor. Noise does so once in 2,000 samples.
const THRESHOLD: f32 = 3.5;

/// The lowest third of the samples is all noise, and a Gaussian's lies within 0.43 of its level.
const QUIET_SHARE: f32 = 0.33;
const GAUSSIAN_QUIET: f32 = 0.43;

/// From there, so is what lies within 2.5 levels, where a Gaussian has 0.955 of its standard deviation.
const CLIP: f32 = 2.5;
const GAUSSIAN_CLIPPED: f32 = 0.955;

/// Noise below this share of the inputs' size is not worth filtering, nor are such spikes worth keeping.
const CLEAN: f32 = 1e-3;

/// In noise, the inputs are filled in this many times, and their variance is taken to be this many times
/// what their noise level says. Trusting them more makes the filter converge slowly.
const FILLS: usize = 2;
const CAUTION: f32 = 5.0;

/// Wiener's filter is raised by up to one over this, to keep a spike's height. A correction of under twice
/// the error still converges.
const LEAST_PASSED: f32 = 0.67;

/// Times that missing samples are guessed again from the spikes. Each leaves about θ of their error.
const IMPUTATIONS: usize = 4;

/// In the first rounds, spikes below this share of the inputs' size are dropped however clean they are.
/// A faint echo of every spike is sparse too, and would otherwise stay in the filter for good.
const COARSE: f32 = 0.2;
const COARSE_ROUNDS: usize = 2;

/// The level has settled once a round leaves more than this share of it. A coarse round need not lower it,
/// but where it raises it by the second factor, there is noise.
const SETTLED: f32 = 0.85;
const SETTLED_COARSE: f32 = 1.2;

/// At that rate, these rounds take the level down by 56 dB.
const MOST_ROUNDS: usize = 40;

/// Samples enough to measure a level on, to under 1%.
const SAMPLES: usize = 1 << 14;

/// An estimate of the whitened filter R g.
#[derive(Clone, Debug)]
pub struct Model {
    pub whitener: Whitener,
    pub filter: Spectrum,
    /// The variance of a whitened frame.
    pub theta: f32,
    /// Whether what is small in the inputs is zeroed.
    pub sparse: bool,
    /// The variance `[1]` of the frames' noise before whitening, if there is any to speak of. The filter may
    /// be as white as the noise, so only the residual can tell them apart.
    noise: Option<Tensor<1>>,
    /// What the spikes stand on, which a constant background puts there. Until it has been fitted,
    /// it is the inputs' median.
    baseline: Option<Tensor<1>>,
    /// Refits so far.
    rounds: usize,
}

/// Some frames' inputs, with what is small in them zeroed.
struct Inputs {
    /// `[count, size]`.
    spikes: Tensor<2>,
    /// What they stand on, the noise level, and the share of samples that are spikes; each `[1]`.
    baseline: Tensor<1>,
    level: Tensor<1>,
    share: Tensor<1>,
}

impl Model {
    /// The model whose inverse filter is `h`.
    pub fn new(whitener: &Whitener, h: Tensor<1>, theta: f32, sparse: bool) -> Self {
        let filter = whitener.fourier.spectrum(h).inverse(whitener.gains.zeros_like());
        Self { whitener: whitener.clone(), filter, theta, sparse, noise: None, baseline: None, rounds: 0 }
    }

    pub fn is_noisy(&self) -> bool {
        self.noise.is_some()
    }

    /// The chunk's spectra, with its missing samples where the spikes put them.
    pub fn completed(&self, chunk: &Chunk) -> Spectra {
        let imputations = if chunk.gaps.is_some() { IMPUTATIONS } else { 0 };
        (0..imputations).fold(chunk.spectra.clone(), |frames, _| {
            let inputs = self.threshold(self.unfiltered(&frames, None));
            let residual = self.residual(&frames, inputs.spikes + inputs.baseline.unsqueeze());
            self.whitener.impute(&Chunk { spectra: frames, ..chunk.clone() }, residual)
        })
    }

    /// The frames through the inverse filter. Once most of each input is known, the frequencies that
    /// the filter nearly lacks are better filled in from it than divided out of the noise. That is done
    /// as long as a share of at least `measured` of them still comes from the frames.
    pub fn unfiltered(&self, frames: &Spectra, measured: Option<f32>) -> Tensor<2> {
        let fourier = &self.whitener.fourier;
        let mut rough = fourier.frames(frames, Some(&self.wiener(Tensor::full([1], self.theta, fourier.device())).0));
        for _ in 0..if self.is_noisy() { FILLS } else { 0 } {
            let inputs = self.threshold(rough.clone());
            let (wiener, passed) = self.wiener(inputs.share * inputs.level.square() * CAUTION);
            if measured.is_some_and(|measured| scalar(passed) < measured) {
                break;
            }
            let known = inputs.spikes + inputs.baseline.unsqueeze();
            rough = fourier.frames(&self.residual(frames, known.clone()), Some(&wiener)) + known;
        }
        rough
    }

    /// The frames' inputs `[count, size]`.
    pub fn inputs(&self, frames: &Spectra) -> Tensor<2> {
        let rough = self.unfiltered(frames, None);
        if self.sparse { self.threshold(rough).spikes } else { rough }
    }

    /// Refits the filter to the first `chunks` chunks until the inputs grow no cleaner.
    pub fn refit(mut self, observations: &Observations, chunks: usize, context: &Context) -> Result<Self> {
        let (Whitener { fourier, gains, .. }, count) = (&observations.whitener, observations.count_in(chunks));
        let mut last_level = f32::INFINITY;
        for _ in 0..MOST_ROUNDS {
            context.proceed()?;
            let of_chunk = |chunk: &Chunk| {
                let frames = self.completed(chunk);
                let Inputs { spikes, level, share, .. } = self.threshold(self.unfiltered(&frames, None));
                let moments = Moments::new(fourier, &fourier.spectra(spikes), &frames);
                Ok(Round { moments, energy: fourier.cross(&frames, &frames).re, level, share })
            };
            let Round { moments, energy, level, share } = observations.sum(chunks, of_chunk, Round::then)?;
            let Regression { filter, constant, explained } = moments.solve(fourier);
            let sum = filter.re.clone().narrow(0, 0, 1);
            self.baseline = Some(constant * sum.clone() / sum.square().clamp_min(f32::MIN_POSITIVE));
            // The spikes carry their share of the old filter's error along, so the step is lengthened, at
            // most twofold.
            let quiet = 1f32 - share.clamp_max(0.5);
            self.filter = self.filter.clone() + (filter - self.filter).scaled(quiet.clone().recip());
            let level = scalar(level);
            let settled = level > last_level * if self.rounds > COARSE_ROUNDS { SETTLED } else { SETTLED_COARSE };
            self.rounds += 1;
            if settled && (self.is_noisy() || level < CLEAN * self.theta.sqrt()) {
                break;
            }
            // Until the level settles, the residual is the filter's own error and not noise.
            if settled || self.is_noisy() {
                let residual = (energy - explained) / gains.clone().square();
                let typical = quantile(residual.slice(s![..; (fourier.size() / SAMPLES) as isize | 1]), 0.5);
                self.noise = Some(relu(typical) / quiet / ((count.max(2) - 1) * fourier.size()) as f32);
            }
            last_level = if settled { f32::INFINITY } else { level };
        }
        Ok(self)
    }

    /// What these `inputs` leave of the frames.
    fn residual(&self, frames: &Spectra, inputs: Tensor<2>) -> Spectra {
        let fourier = &self.whitener.fourier;
        frames.clone() - fourier.filtered(&fourier.spectra(inputs), &self.filter)
    }

    /// Wiener's filter for inputs that are still uncertain by this `variance`, and the share of the
    /// frequencies that it passes.
    fn wiener(&self, variance: Tensor<1>) -> (Spectrum, Tensor<1>) {
        let noise = self.noise.clone().unwrap_or_else(|| variance.zeros_like());
        let damping = self.whitener.gains.clone().square() * (noise / variance.clamp_min(f32::MIN_POSITIVE.sqrt()));
        let inverse = self.filter.inverse(damping);
        let passed = (&inverse * &self.filter).re.mean();
        (inverse.scaled(passed.clone().clamp_min(LEAST_PASSED).recip()), passed)
    }

    /// Zeroes what is small.
    fn threshold(&self, rough: Tensor<2>) -> Inputs {
        let sample = rough.clone().flatten::<1>(0, 1).narrow(0, 0, rough.shape().num_elements().min(SAMPLES));
        let baseline = self.baseline.clone().unwrap_or_else(|| quantile(sample.clone(), 0.5));
        let sizes = (sample - baseline.clone()).abs();
        let (squares, within) =
            (sizes.clone().square(), |limit: Tensor<1>| (sizes.clone() - limit).lower_equal_elem(0.0).float());
        let clipped = |level: Tensor<1>| {
            let noise = within(level * CLIP);
            (squares.clone().dot(noise.clone()) / noise.sum().clamp_min(1.0)).sqrt() / GAUSSIAN_CLIPPED
        };
        let level = clipped(clipped(quantile(sizes.clone(), QUIET_SHARE) / GAUSSIAN_QUIET));
        let (least, size) = (if self.rounds < COARSE_ROUNDS { COARSE } else { CLEAN }, squares.mean().sqrt());
        let cut = (level.clone() * THRESHOLD).max_pair(size.clone() * least).min_pair(size);
        let share = 1f32 - within(cut.clone()).mean();
        let centred = rough - baseline.clone().unsqueeze();
        let large = (centred.clone().abs() - cut.unsqueeze()).greater_elem(0.0).float();
        // A product is several times quicker than a mask, and adding zero turns −0 into 0.
        Inputs { spikes: centred * large + 0.0, baseline, level, share }
    }
}

/// What one round of the refit finds in some chunks.
struct Round {
    moments: Moments,
    /// The frames' power at each frequency.
    energy: Tensor<1>,
    /// The first chunk's noise level and share of spikes.
    level: Tensor<1>,
    share: Tensor<1>,
}

impl Round {
    fn then(self, next: Self) -> Self {
        Self { moments: self.moments + next.moments, energy: self.energy + next.energy, ..self }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compute::testing::{Trips, gpus};
    use crate::deconvolve::periodic::start;
    use crate::frames::{Array, ArrayExt, Stack};
    use crate::papers::shi_chi::precondition;
    use crate::simulate;

    #[test]
    fn on_a_gpu_only_the_stopping_tests_come_back() {
        for device in gpus() {
            let (mut random, context) = (Context::default().random(0), Context::on(device));
            let filter = Array::stack(&[simulate::random_filter(&[16], 4.0, &mut random)]);
            let frames = simulate::periodic(filter, 100, 0.1, &mut random).noisy(0.02, &mut random).frames;
            let stack = Stack::new(&frames).unwrap();
            let observations = precondition(&stack, 0.3, true, &context).unwrap();
            let start = start::from_frame(&observations, 0.3, 0, &context).unwrap().point;
            let mut model = Model::new(&observations.whitener, start, 0.3, true);
            let trips = Trips::of(|| model = model.clone().refit(&observations, 1, &context).unwrap());
            assert!(model.is_noisy());
            assert_eq!(trips, Trips { uploads: 0, reads: model.rounds });
        }
    }
}
