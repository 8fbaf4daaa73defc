//! Circular convolutions, whose least-squares step is a division of spectra.

use burn::tensor::Tensor;

use super::grid::Grid;
use super::linear::{Damping, LeastSquares, Operator};
use crate::compute::{Fourier, Spectra, Spectrum, map_parts};

/// Keeps a frequency that neither the blur nor the damping sees from being divided by zero.
const LEAST_POWER: f32 = 1e-12;

type Filter<'a> = Box<dyn Fn(Tensor<2>) -> Tensor<2> + 'a>;

/// Every signal through one filter.
#[derive(Clone)]
pub struct Convolution {
    fourier: Fourier,
    filter: Spectrum,
    reversed: Spectrum,
    power: Tensor<1>,
}

impl Convolution {
    pub fn new(fourier: &Fourier, filter: Spectrum) -> Self {
        Self { fourier: fourier.clone(), reversed: filter.conj(), power: filter.power(), filter }
    }

    /// The filter that gives the residual of a least-squares step from this many rows of measurements; and about its mean gain.
    pub(super) fn residual(&self, damping: &Damping, count: usize) -> (Filter<'_>, Tensor<1>) {
        let gain = |damped: Tensor<1>| damped.clone() / (self.power.clone() + damped).clamp_min(LEAST_POWER);
        (damped_filter(&self.fourier, damping, count, gain), gain(damping.coupling.clone()).mean())
    }
}

impl Operator for Convolution {
    fn apply(&self, signals: Tensor<2>) -> Tensor<2> {
        self.fourier.filter(signals, &self.filter)
    }

    fn adjoint(&self, measured: Tensor<2>) -> Tensor<2> {
        self.fourier.filter(measured, &self.reversed)
    }

    fn least_squares<'a>(&'a self, backprojection: Tensor<2>, damping: &'a Damping) -> LeastSquares<'a> {
        by_division(&self.fourier, &self.power, backprojection, damping)
    }
}

/// Every signal through each frame's own blur: `[signals, size]` to `[signals · frames, size]`. The
/// frames come in parts, which are worked on side by side.
pub struct FrameBlurs {
    fourier: Fourier,
    parts: Vec<Spectra>,
    /// Σ |K|² over the frames.
    pub power: Tensor<1>,
}

impl FrameBlurs {
    /// Of each part's `kernels` `[frames, taps]`.
    pub fn new(grid: &Grid, kernels: &[Tensor<2>]) -> Self {
        let transformed = map_parts(grid.device(), kernels, |kernels| {
            let spectra = grid.kernels(kernels.clone());
            (grid.fourier.correlation(&spectra, &spectra), spectra)
        });
        let (powers, parts): (Vec<_>, Vec<_>) = transformed.into_iter().unzip();
        let power = grid.fourier.single(powers.into_iter().reduce(|a, b| a + b).expect("there are frames")).re;
        Self { fourier: grid.fourier.clone(), parts, power }
    }

    /// What `work` makes of each part of the frames of each of the `signals`, given the signal's number,
    /// the part's, and those frames. They are never all held.
    pub fn map_frames<T: Send>(
        &self,
        signals: Tensor<2>,
        work: impl Fn(usize, usize, Tensor<2>) -> T + Sync + Send,
    ) -> Vec<T> {
        let (fourier, device) = (&self.fourier, self.fourier.device());
        let sharp = map_parts(device, &signals.split(1, 0), |signal| fourier.spectrum(signal.clone().flatten(0, 1)));
        map_parts(device, &self.places(sharp.len()), |&(signal, part)| {
            work(signal, part, fourier.frames(&self.parts[part], Some(&sharp[signal])))
        })
    }

    /// The spectrum of the adjoint of one part's `frames`.
    pub fn correlate(&self, part: usize, frames: &Spectra) -> Spectra {
        self.fourier.correlation(&self.parts[part], frames)
    }

    /// The adjoint `[signals, size]`, from what [`correlate`](Self::correlate) gives for each part of each signal.
    pub fn gather(&self, correlations: &[Spectra]) -> Tensor<2> {
        let sum = |own: &&[Spectra]| {
            self.fourier.frames(&own.iter().cloned().reduce(|a, b| a + b).expect("there are frames"), None)
        };
        Tensor::cat(
            map_parts(self.fourier.device(), &correlations.chunks(self.parts.len()).collect::<Vec<_>>(), sum),
            0,
        )
    }

    /// Each part of each of this many signals.
    fn places(&self, signals: usize) -> Vec<(usize, usize)> {
        (0..signals).flat_map(|signal| (0..self.parts.len()).map(move |part| (signal, part))).collect()
    }
}

impl Operator for FrameBlurs {
    fn apply(&self, signals: Tensor<2>) -> Tensor<2> {
        Tensor::cat(self.map_frames(signals, |_, _, frames| frames), 0)
    }

    fn adjoint(&self, measured: Tensor<2>) -> Tensor<2> {
        let counts: Vec<usize> = self.parts.iter().map(Spectra::count).collect();
        let signals = measured.dims()[0] / counts.iter().sum::<usize>();
        let parts = self.places(signals).into_iter().zip(measured.split_with_sizes(counts.repeat(signals), 0));
        self.gather(
            &parts.map(|((_, part), frames)| self.correlate(part, &self.fourier.spectra(frames))).collect::<Vec<_>>(),
        )
    }

    fn least_squares<'a>(&'a self, backprojection: Tensor<2>, damping: &'a Damping) -> LeastSquares<'a> {
        by_division(&self.fourier, &self.power, backprojection, damping)
    }
}

/// The step of an operator whose AᵀA has this `power` at each frequency.
fn by_division<'a>(
    fourier: &'a Fourier,
    power: &Tensor<1>,
    backprojection: Tensor<2>,
    damping: &Damping,
) -> LeastSquares<'a> {
    let gain = |damped: Tensor<1>| damping.coupling.clone() / (power.clone() + damped).clamp_min(LEAST_POWER);
    let filter = damped_filter(fourier, damping, backprojection.dims()[0], gain);
    let data = backprojection * damping.coupling.clone().recip().unsqueeze();
    Box::new(move |pull, _| filter(pull + data.clone()))
}

/// The filter of `count` rows that has this `gain` for the spectrum of each one's ρ DᵀD.
fn damped_filter<'a>(
    fourier: &'a Fourier,
    Damping { coupling, gradient }: &Damping,
    count: usize,
    gain: impl Fn(Tensor<1>) -> Tensor<1>,
) -> Filter<'a> {
    let runs = gradient.map_or_else(|| vec![(count, coupling.ones_like())], |gradient| gradient.spectra(count));
    let (counts, filters): (Vec<usize>, Vec<Spectrum>) =
        runs.into_iter().map(|(count, damped)| (count, Spectrum::real(gain(damped * coupling.clone())))).unzip();
    Box::new(move |rows| match &filters[..] {
        [filter] => fourier.filter(rows, filter),
        _ => {
            let runs = rows.split_with_sizes(counts.clone(), 0).into_iter().zip(&filters);
            Tensor::cat(runs.map(|(run, filter)| fourier.filter(run, filter)).collect(), 0)
        }
    })
}
