//! From a rough inverse filter to an exact one: zero what is small in the inputs, and solve for the
//! filter again.

use burn::tensor::activation::relu;
use burn::tensor::{Tensor, s};

use super::whiten::Whitened;
use crate::compute::{Fourier, Spectra, Spectrum, quantile, scalar};
use crate::error::Result;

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

/// Samples enough to measure a level on.
const SAMPLES: usize = 1 << 14;

/// An estimate of the whitened filter R g.
#[derive(Clone)]
pub struct Model {
    pub filter: Spectrum,
    /// The variance `[1]` of the frames' noise before whitening, if there is any to speak of.
    pub noise: Option<Tensor<1>>,
    /// Whether what is small in the inputs is zeroed.
    pub sparse: bool,
    /// What the spikes stand on, which a constant background puts there. Until it has been fitted,
    /// it is the inputs' median.
    baseline: Option<Tensor<1>>,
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
    pub fn solve(self, fourier: &Fourier) -> (Spectrum, Tensor<1>, Tensor<1>) {
        let ([spikes, frames], count) = (self.totals, self.count as f32);
        // The constant only touches frequency zero, where it takes the means over frames.
        let at_zero = |total: &Tensor<1>| (spikes.clone() * total.clone() / count).pad([(0, fourier.size() - 1)], 0.0);
        let power = (self.power - at_zero(&spikes)).clamp_min(1e-20);
        let filter = Spectrum { re: self.cross.re - at_zero(&frames), im: self.cross.im }.scaled(power.clone().recip());
        let constant = (frames - filter.re.clone().narrow(0, 0, 1) * spikes) / (count * fourier.size() as f32);
        (filter.clone(), constant, filter.power() * power)
    }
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
    pub fn new(data: &Whitened, h: Tensor<1>, sparse: bool) -> Self {
        Self {
            filter: data.fourier.spectrum(h).inverse(data.gains.zeros_like()),
            noise: None,
            sparse,
            baseline: None,
            rounds: 0,
        }
    }

    /// Wiener's filter for inputs that are still uncertain by this `variance`, and the share of the
    /// frequencies that it passes.
    fn wiener(&self, data: &Whitened, variance: Tensor<1>) -> (Spectrum, Tensor<1>) {
        let noise = self.noise.clone().unwrap_or_else(|| variance.zeros_like());
        let inverse = self.filter.inverse(data.gains.clone().square() * (noise / variance.clamp_min(1e-20)));
        let passed = (&inverse * &self.filter).re.mean();
        // Scaled towards keeping a spike's height, but never so far that a correction overshoots.
        (inverse.scaled(passed.clone().clamp_min(0.67).recip()), passed)
    }

    /// The frames through the inverse filter. Once most of each input is known, the frequencies that
    /// the filter nearly lacks are better filled in from it than divided out of the noise. That is done
    /// as long as a share of at least `measured` of them still comes from the frames.
    pub fn unfiltered(&self, data: &Whitened, frames: &Spectra, measured: Option<f32>) -> Tensor<2> {
        let fourier = &data.fourier;
        let unknown = Tensor::full([1], data.theta, fourier.device());
        let mut rough = fourier.frames(frames, Some(&self.wiener(data, unknown).0));
        for _ in 0..if self.noise.is_some() { FILLS } else { 0 } {
            let inputs = self.threshold(rough.clone());
            let (wiener, passed) = self.wiener(data, inputs.share * inputs.level.square() * DOUBT);
            if measured.is_some_and(|measured| scalar(passed) < measured) {
                break;
            }
            let known = inputs.spikes + inputs.baseline.unsqueeze();
            let missing = frames.clone() - fourier.filtered(&fourier.spectra(known.clone()), &self.filter);
            rough = known + fourier.frames(&missing, Some(&wiener));
        }
        rough
    }

    /// The frames' inputs `[count, size]`.
    pub fn spikes(&self, data: &Whitened, frames: &Spectra) -> Tensor<2> {
        let rough = self.unfiltered(data, frames, None);
        if self.sparse { self.threshold(rough).spikes } else { rough }
    }

    /// Refits the filter to the first `chunks` chunks until the inputs grow no cleaner.
    pub fn refit(mut self, data: &Whitened, chunks: usize) -> Result<Self> {
        let (fourier, count) = (&data.fourier, data.chunks[chunks - 1].end);
        let energy = data.sum(chunks, |_, frames| Ok(fourier.cross(frames, frames).re), |a, b| a + b)?;
        let mut last_level = f32::INFINITY;
        for _ in 0..MOST_ROUNDS {
            let moments = |_, frames: &Spectra| {
                let inputs = self.threshold(self.unfiltered(data, frames, None));
                Ok((Moments::new(fourier, &fourier.spectra(inputs.spikes), frames), inputs.level, inputs.share))
            };
            let (moments, level, share) = data.sum(chunks, moments, |a, b| (a.0.plus(b.0), a.1, a.2))?;
            let (filter, constant, explained) = moments.solve(fourier);
            let sum = filter.re.clone().narrow(0, 0, 1);
            self.baseline = Some(constant * sum.clone() / sum.square().clamp_min(1e-30));
            let quiet = 1f32 - share.clamp_max(0.5);
            // The spikes carry their share of the old filter's error along, so the step is lengthened.
            let step = (filter - self.filter.clone()).scaled(quiet.clone().recip());
            let level = scalar(level);
            // A coarse round need not lower the level, but where it raises it, there is noise.
            let settled = level > last_level * if self.rounds > COARSE_ROUNDS { 0.85 } else { 1.2 };
            self.rounds += 1;
            self.filter = self.filter + step;
            if settled && (self.noise.is_some() || level < CLEAN * data.theta.sqrt()) {
                break;
            }
            // Until the level settles, the residual is the filter's own error and not noise.
            if settled || self.noise.is_some() {
                let residual = (energy.clone() - explained) / data.gains.clone().square();
                let typical = quantile(residual.slice(s![..; (fourier.size() / SAMPLES) as isize | 1]), 0.5);
                self.noise = Some(relu(typical) / quiet / ((count.max(2) - 1) * fourier.size()) as f32);
            }
            last_level = if settled { f32::INFINITY } else { level };
        }
        Ok(self)
    }

    /// Zeroes what is small.
    fn threshold(&self, rough: Tensor<2>) -> Inputs {
        let sample = rough.clone().flatten::<1>(0, 1).narrow(0, 0, rough.shape().num_elements().min(SAMPLES));
        let baseline = self.baseline.clone().unwrap_or_else(|| quantile(sample.clone(), 0.5));
        let sizes = (sample - baseline.clone()).abs();
        let (squares, within) =
            (sizes.clone().square(), |limit: Tensor<1>| (sizes.clone() - limit).lower_equal_elem(0.0).float());
        // The lowest third is all noise; from there, so is whatever lies within 2.5 times its level.
        let clipped = |level: Tensor<1>| {
            let noise = within(level * 2.5);
            (squares.clone().dot(noise.clone()) / noise.sum().clamp_min(1.0)).sqrt() / 0.955
        };
        let level = clipped(clipped(quantile(sizes.clone(), 0.33) / 0.43));
        let (least, size) = (if self.rounds < COARSE_ROUNDS { COARSE } else { CLEAN }, squares.mean().sqrt());
        let cut = (level.clone() * THRESHOLD).max_pair(size.clone() * least).min_pair(size);
        let share = 1f32 - within(cut.clone()).mean();
        let centred = rough - baseline.clone().unsqueeze();
        let large = (centred.clone().abs() - cut.unsqueeze()).greater_elem(0.0).float();
        // A product is several times quicker than a mask, and adding zero turns −0 into 0.
        Inputs { spikes: centred * large + 0.0, baseline, level, share }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compute::testing::{Trips, gpus};
    use crate::deconvolve::Mgd;
    use crate::deconvolve::periodic::start;
    use crate::frames::{Array, Stack};
    use crate::{Context, simulate};

    #[test]
    fn on_a_gpu_only_the_stopping_tests_come_back() {
        for device in gpus() {
            let (mut random, context) = (Context::default().random(0), Context::on(device));
            let filter = Array::stack(&[simulate::random_filter(&[16], 4.0, &mut random)]);
            let frames = simulate::periodic(filter, 100, 0.1, &mut random).noisy(0.02, &mut random).frames;
            let stack = Stack::new(&frames).unwrap();
            let data = Whitened::new(&stack, 0.3, true, &context).unwrap();
            let fixed = |iterations| Mgd { fixed_step: true, iterations, restarts: Some(1), ..Mgd::default() };
            let descend = |iterations| fixed(iterations).solve(&data, fixed(0).log_cosh(16), &context);
            assert_eq!(Trips::of_an_iteration(descend), Trips::default());

            let mut model = Model::new(&data, start::from_frame(&data, 0).unwrap().point, true);
            let trips = Trips::of(|| model = model.clone().refit(&data, 1).unwrap());
            assert!(model.noise.is_some());
            assert_eq!(trips, Trips { uploads: 0, reads: model.rounds });
        }
    }
}
