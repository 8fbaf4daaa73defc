//! Shi & Chi's Algorithm 1: manifold gradient descent for the inverse filter.
//!
//! If h undoes the common filter, then every yᵢ ⊛ h is sparse. So minimise, over the unit sphere,
//! f(h) = (1/p) Σᵢ ψ(yᵢ ⊛ R h) (eq. 7), where R whitens the frames (eq. 18, [`Whitened`]).

use burn::tensor::Tensor;

use super::start;
use super::whiten::Whitened;
use crate::Context;
use crate::compute::{Fourier, Penalty, Spectra, map_parts, value_and_gradient};
use crate::error::Result;
use crate::optim::sphere::{Descent, Step, descend};

/// Where the descent begins.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Start {
    /// Uniformly on the sphere, as in the paper
    #[default]
    Random,
    /// From one whitened frame, improved by Newton's steps on the others
    Frame,
}

/// The settings of Algorithm 1. The defaults are those of the paper's §4.1.
#[derive(Clone, Copy, Debug, serde::Serialize)]
pub struct Mgd {
    /// Where to begin.
    pub start: Start,
    /// θ in eq. 18. It only sets the scale of R.
    pub theta: f32,
    /// μ in eq. 5; by default min(10 n^−5/4, 0.05).
    pub mu: Option<f32>,
    /// η, the longest step.
    pub step: f32,
    /// Whether every step is η, with no line search and no early stop.
    pub fixed_step: bool,
    /// T, the most steps from each start.
    pub iterations: usize,
    /// The number of starts; by default ln n (Corollary 1).
    pub restarts: Option<usize>,
}

impl Default for Mgd {
    fn default() -> Self {
        Self {
            start: Start::Random,
            theta: 0.3,
            mu: None,
            step: 0.1,
            fixed_step: false,
            iterations: 200,
            restarts: None,
        }
    }
}

impl Mgd {
    /// The log-cosh penalty for frames of `size` samples.
    pub fn log_cosh(&self, size: usize) -> Penalty {
        Penalty::LogCosh { mu: self.mu.unwrap_or((10.0 * (size as f32).powf(-1.25)).min(0.05)) }
    }

    /// Algorithm 1 from one start.
    pub(crate) fn descend(
        &self,
        data: &Whitened,
        penalty: Penalty,
        start: Tensor<1>,
        visit: impl FnMut(&Tensor<1>),
    ) -> Result<Descent> {
        let step = if self.fixed_step { Step::Fixed(self.step) } else { Step::Backtracking(self.step) };
        descend(start, |h| loss_and_gradient(data, penalty, h), step, self.iterations, visit)
    }

    /// Algorithm 1 from every start; the descent that ends lowest.
    pub(crate) fn solve(&self, data: &Whitened, penalty: Penalty, context: &Context) -> Result<Descent> {
        let restarts = self.restarts.unwrap_or((data.fourier.size() as f32).ln().ceil() as usize).max(1);
        context.progress.begin("descending", restarts * self.iterations);
        let attempt = |&attempt: &usize| {
            let start = match self.start {
                Start::Random => start::random(data, &mut context.random(attempt)),
                Start::Frame => start::from_frame(data, attempt)?.point,
            };
            self.descend(data, penalty, start, |_| context.progress.advance(1))
        };
        let descents = map_parts(&context.device, &(0..restarts).collect::<Vec<_>>(), attempt)
            .into_iter()
            .collect::<Result<Vec<_>>>()?;
        let last = |descent: &Descent| descent.losses[descent.losses.len() - 1];
        Ok(descents.into_iter().min_by(|a, b| last(a).total_cmp(&last(b))).expect("there is at least one start"))
    }
}

/// f(h) and its Euclidean gradient, by autodiff, chunk by chunk.
pub(crate) fn loss_and_gradient(data: &Whitened, penalty: Penalty, h: &Tensor<1>) -> Result<(Tensor<1>, Tensor<1>)> {
    let of_chunk = |_, frames: &Spectra| Ok(value_and_gradient(h, |h| loss(&data.fourier, frames, penalty, h)));
    let (value, gradient) = data.sum(data.chunks.len(), of_chunk, |a, b| (a.0 + b.0, a.1 + b.1))?;
    Ok((value / data.stack.count() as f32, gradient / data.stack.count() as f32))
}

/// Σᵢ ψ(yᵢ ⊛ h): fused where the device has a kernel for it, and otherwise as it is defined.
pub(crate) fn loss(fourier: &Fourier, frames: &Spectra, penalty: Penalty, h: Tensor<1>) -> Tensor<1> {
    fourier.fused_penalty(frames, h.clone(), penalty).unwrap_or_else(|| plain_loss(fourier, frames, penalty, h))
}

/// The definition of the loss.
fn plain_loss(fourier: &Fourier, frames: &Spectra, penalty: Penalty, h: Tensor<1>) -> Tensor<1> {
    let z = fourier.convolve(frames, h);
    match penalty {
        // μ log cosh(z/μ), in a form that cannot overflow.
        Penalty::LogCosh { mu } => (z.clone().abs() + ((z.abs() * (-2.0 / mu)).exp().log1p() - 2f32.ln()) * mu).sum(),
        Penalty::Quartic => z.square().square().sum() * -0.25,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compute::testing::{assert_close, assert_gradient, devices, noise};
    use crate::compute::{rows, values, vector};

    #[test]
    fn the_loss_matches_its_definition_and_finite_differences() {
        for device in devices() {
            for (count, shape) in [(1, &[7][..]), (131, &[67]), (3, &[12, 15]), (4, &[3, 4, 5])] {
                let fourier = Fourier::new(shape, &device);
                let frames = fourier.spectra(rows(noise(&[count, fourier.size()], 1), &device));
                let h = vector(noise(shape, 2).values, &device) / (fourier.size() as f32).sqrt();
                for penalty in [Penalty::LogCosh { mu: 0.3 }, Penalty::LogCosh { mu: 1e-4 }, Penalty::Quartic] {
                    let [used, plain] = [loss, plain_loss]
                        .map(|loss| value_and_gradient(&h, |h| loss(&fourier, &frames, penalty, h) * 3.0));
                    assert_close(&values(used.0), &values(plain.0), 1e-5);
                    assert_close(&values(used.1), &values(plain.1), 1e-3);
                    assert_gradient(&h, |h| loss(&fourier, &frames, penalty, h));
                }
            }
        }
    }
}
