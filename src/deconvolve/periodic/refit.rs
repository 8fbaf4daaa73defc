//! From a rough inverse filter to an exact one: zero what is small in the inputs, and solve for the
//! filter again.

use burn::tensor::Tensor;

use super::whiten::Whitened;
use crate::compute::{Fourier, Spectra, Spectrum, scalar, values};
use crate::error::Result;
use crate::frames::stats;

/// Spikes are what exceeds the noise by this factor. Noise does so once in 2,000 samples.
const THRESHOLD: f32 = 3.5;

/// Noise below this share of the inputs' size is not worth filtering, nor are such spikes worth keeping.
const CLEAN: f32 = 1e-3;

/// In noise, the inputs are filled in this many times, and are taken to be this many times less sure
/// than their noise level says. Trusting them more makes the filter converge slowly.
const FILLS: usize = 2;
const DOUBT: f32 = 5.0;

/// In the first rounds, spikes below this share of the inputs' size are dropped however clean they are.
/// A faint echo of every spike is sparse too, and would otherwise stay in the filter for good.
const COARSE: f32 = 0.2;
const COARSE_ROUNDS: usize = 2;

const MOST_ROUNDS: usize = 40;

/// An estimate of the whitened filter R g.
#[derive(Clone)]
pub struct Model {
    pub filter: Spectrum,
    /// The variance of the frames' noise, before whitening.
    noise: f32,
    /// Whether there is any to speak of.
    pub noisy: bool,
    /// Whether what is small in the inputs is zeroed.
    pub sparse: bool,
    /// What the spikes stand on, which a constant background puts there. Until it has been fitted,
    /// it is the inputs' median.
    baseline: Option<f32>,
    /// Refits so far.
    rounds: usize,
}

/// Sums over frames, from which frames = filter ⊛ spikes + a constant is solved.
pub struct Moments {
    cross: Spectrum,
    power: Tensor<1>,
    /// Of the spikes' and of the frames' samples.
    totals: [Tensor<1>; 2],
    count: usize,
}

impl Moments {
    pub fn new(fourier: &Fourier, spikes: &Spectra, frames: &Spectra) -> Self {
        let totals = [spikes.total(), frames.total()];
        Self {
            cross: fourier.cross(spikes, frames),
            power: fourier.cross(spikes, spikes).re,
            totals,
            count: frames.count(),
        }
    }

    pub fn plus(self, other: Self) -> Self {
        let ([a, b], [c, d]) = (self.totals, other.totals);
        Self {
            cross: self.cross + other.cross,
            power: self.power + other.power,
            totals: [a + c, b + d],
            count: self.count + other.count,
        }
    }

    /// The least-squares filter and constant, and the frames' power that the filter explains.
    pub fn solve(self, fourier: &Fourier) -> (Spectrum, f32, Tensor<1>) {
        let ([spikes, frames], count) = (self.totals.map(scalar), self.count as f32);
        // The constant only touches frequency zero, where it takes the means over frames.
        let zero = fourier.per_frequency(|radians| f32::from(radians.iter().all(|&w| w == 0.0)));
        let power = (self.power - zero.clone() * (spikes * spikes / count)).clamp_min(1e-20);
        let filter = Spectrum { re: self.cross.re - zero * (spikes * frames / count), im: self.cross.im }
            .scaled(power.clone().recip());
        let constant = (frames - scalar(filter.re.clone().narrow(0, 0, 1)) * spikes) / count / fourier.size() as f32;
        (filter.clone(), constant, filter.power() * power)
    }
}

/// Some frames' inputs.
pub struct Inputs {
    /// `[count, size]`.
    pub spikes: Tensor<2>,
    baseline: f32,
    /// The noise level, and the share of samples that are spikes.
    level: f32,
    share: f32,
}

impl Model {
    /// The model whose inverse filter is `h`.
    pub fn new(data: &Whitened, h: Tensor<1>, sparse: bool) -> Self {
        Self {
            filter: data.fourier.spectrum(h).inverse(data.gains.zeros_like()),
            noise: 0.0,
            noisy: false,
            sparse,
            baseline: None,
            rounds: 0,
        }
    }

    /// Wiener's filter for inputs that are still uncertain by this `variance`, and the share of the
    /// frequencies that it passes.
    fn wiener(&self, data: &Whitened, variance: f32) -> (Spectrum, Tensor<1>) {
        let inverse = self.filter.inverse(data.gains.clone().square() * (self.noise / variance.max(1e-20)));
        let passed = (&inverse * &self.filter).re.mean();
        // Scaled towards keeping a spike's height, but never so far that a correction overshoots.
        (inverse.scaled(passed.clone().clamp_min(0.67).recip()), passed)
    }

    /// The frames through the inverse filter. Once most of each input is known, the frequencies that
    /// the filter nearly lacks are better filled in from it than divided out of the noise. That is done
    /// as long as a share of at least `measured` of them still comes from the frames.
    pub fn unfiltered(&self, data: &Whitened, frames: &Spectra, measured: f32) -> Tensor<2> {
        let fourier = &data.fourier;
        let mut rough = fourier.frames(frames, Some(&self.wiener(data, data.theta).0));
        for _ in 0..if self.noisy { FILLS } else { 0 } {
            let inputs = self.threshold(rough.clone());
            let (wiener, passed) = self.wiener(data, DOUBT * inputs.share * inputs.level.powi(2));
            if scalar(passed) < measured {
                break;
            }
            let known = inputs.spikes + inputs.baseline;
            let missing = frames.clone() - fourier.filtered(&fourier.spectra(known.clone()), &self.filter);
            rough = known + fourier.frames(&missing, Some(&wiener));
        }
        rough
    }

    pub fn inputs(&self, data: &Whitened, frames: &Spectra) -> Inputs {
        let rough = self.unfiltered(data, frames, 0.0);
        if self.sparse {
            self.threshold(rough)
        } else {
            Inputs { spikes: rough, baseline: 0.0, level: 0.0, share: 1.0 }
        }
    }

    /// Refits the filter to the first `chunks` chunks until the inputs grow no cleaner.
    pub fn refit(mut self, data: &Whitened, chunks: usize) -> Result<Self> {
        let (fourier, count) = (&data.fourier, data.chunks[chunks - 1].end);
        let energy = data.sum(chunks, |_, frames| Ok(fourier.cross(frames, frames).re), |a, b| a + b)?;
        let mut last_level = f32::INFINITY;
        for _ in 0..MOST_ROUNDS {
            let moments = |_, frames: &Spectra| {
                let inputs = self.inputs(data, frames);
                Ok((Moments::new(fourier, &fourier.spectra(inputs.spikes), frames), inputs.level, inputs.share))
            };
            let (moments, level, share) = data.sum(chunks, moments, |a, b| (a.0.plus(b.0), a.1, a.2))?;
            let (filter, constant, explained) = moments.solve(fourier);
            self.baseline =
                Some(constant / scalar(filter.re.clone().narrow(0, 0, 1))).filter(|baseline| baseline.is_finite());
            let residual = (energy.clone() - explained) / data.gains.clone().square();
            let noise =
                stats::median(values(residual)) / ((count.max(2) - 1) * fourier.size()) as f32 / (1.0 - share.min(0.5));
            // The spikes carry their share of the old filter's error along, so the step is lengthened.
            let step = (filter - self.filter.clone()).scaled(Tensor::full(
                [1],
                1.0 / (1.0 - share.min(0.5)),
                fourier.device(),
            ));
            // A coarse round need not lower the level, but where it raises it, there is noise.
            let settled = level > last_level * if self.rounds > COARSE_ROUNDS { 0.85 } else { 1.2 };
            self.rounds += 1;
            self.filter = self.filter + step;
            if settled && (self.noisy || level < CLEAN * data.theta.sqrt()) {
                break;
            }
            // Until the level settles, the residual is the filter's own error and not noise.
            self.noisy |= settled;
            self.noise = if self.noisy { noise.max(0.0) } else { 0.0 };
            last_level = if settled { f32::INFINITY } else { level };
        }
        Ok(self)
    }

    /// Zeroes what is small.
    fn threshold(&self, rough: Tensor<2>) -> Inputs {
        let sample = values(rough.clone().flatten::<1>(0, 1).narrow(0, 0, rough.shape().num_elements().min(1 << 14)));
        let baseline = self.baseline.unwrap_or_else(|| stats::median(sample.iter().copied()));
        let sizes: Vec<f32> = sample.iter().map(|value| (value - baseline).abs()).collect();
        // The lowest third is all noise; from there, so is whatever lies within 2.5 times its level.
        let clipped = |level: f32| {
            stats::rms(&sizes.iter().copied().filter(|&size| size <= 2.5 * level).collect::<Vec<_>>()) / 0.955
        };
        let level = clipped(clipped(stats::quantile(sizes.iter().copied(), 0.33) / 0.43));
        let least = if self.rounds < COARSE_ROUNDS { COARSE } else { CLEAN };
        let cut = (THRESHOLD * level).clamp(least * stats::rms(&sizes), stats::rms(&sizes));
        let share = sizes.iter().filter(|&&size| size > cut).count() as f32 / sizes.len() as f32;
        let centred = rough - baseline;
        Inputs { spikes: centred.clone().mask_fill(centred.abs().lower_equal_elem(cut), 0.0), baseline, level, share }
    }
}
