//! Shi and Chi, *Manifold Gradient Descent Solves Multi-Channel Sparse Blind Deconvolution Provably and
//! Efficiently*: Algorithm 1.
//!
//! Each of p observations of n samples is yᵢ = g ⊛ xᵢ, with xᵢ sparse (eq. 1). If h undoes g, then every
//! yᵢ ⊛ h is sparse; so the algorithm looks for the h of unit length that makes them sparsest.

use std::f32::consts::LN_2;

use burn::tensor::Tensor;

use super::observations::{Chunk, Observations};
use crate::compute::{Fourier, Penalty, Spectra, Spectrum, scalar, value_and_gradient, values, vector};
use crate::context::{Context, Random};
use crate::error::Result;
use crate::frames::{ArrayExt, Stack};
use crate::simulate::gaussian;
use crate::solve::sphere::{Backtracking, project, retract};

/// Power below this share of the mean is the rounding of `f32`, and is not amplified further.
const FAINTEST: f32 = 1e-13;

/// Reads the observations as R yᵢ, where R = [Σᵢ C(yᵢ)ᵀ C(yᵢ) / θnp]^−½ (eq. 18). Every C(y) is circulant, so
/// R is a gain for each frequency. With `centred`, which is not in the paper, a constant is taken off first.
pub fn precondition<'a>(
    stack: &'a Stack<'a>,
    theta: f32,
    centred: bool,
    context: &Context,
) -> Result<Observations<'a>> {
    let gains = |power: Tensor<1>, p: usize| {
        let floor = (power.clone().mean() * FAINTEST).clamp_min(f32::MIN_POSITIVE.sqrt());
        (power.max_pair(floor) / (theta * (stack.size() * p) as f32)).sqrt().recip()
    };
    Observations::read(stack, centred, gains, context)
}

/// Σᵢ ψ(C(yᵢ) R h) over some of the preconditioned observations.
pub fn loss(fourier: &Fourier, observations: &Spectra, penalty: Penalty, h: Tensor<1>) -> Tensor<1> {
    let z = fourier.convolve(observations, h);
    match penalty {
        // Eq. 5: μ log cosh(z/μ), in a form that cannot overflow.
        Penalty::LogCosh { mu } => (z.clone().abs() + ((z.abs() * (-2.0 / mu)).exp().log1p() - LN_2) * mu).sum(),
        // The rival of §4.
        Penalty::Quartic => z.square().square().sum() * -0.25,
    }
}

/// The settings of Algorithm 1.
#[derive(Clone, Copy, Debug)]
pub struct Algorithm {
    /// ψ.
    pub penalty: Penalty,
    /// η.
    pub step: f32,
    /// Whether η is only the longest step of a backtracking line search, as in §4.1.
    pub line_search: bool,
    /// T.
    pub iterations: usize,
    /// Whether [`loss`] is differentiated as it is written, even where a fused kernel computes the same.
    pub plain: bool,
}

/// A point h with f(h) and ∂f(h).
struct Iterate {
    h: Tensor<1>,
    loss: Tensor<1>,
    gradient: Tensor<1>,
}

/// Where a descent ended.
pub struct Descent {
    /// h, of unit length.
    pub point: Tensor<1>,
    /// f at the start and after each iteration.
    pub losses: Vec<f32>,
    pub stop: Stop,
}

/// Why a descent on the sphere ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Stop {
    /// Steps no longer moved the point.
    Converged,
    /// It used all its iterations.
    Exhausted,
    /// Its gradient was not finite, so the point means nothing.
    Diverged,
}

impl Algorithm {
    /// Manifold gradient descent from h⁽⁰⁾. `visit` sees each later point.
    pub fn descend(
        &self,
        observations: &Observations,
        start: Tensor<1>,
        mut visit: impl FnMut(&Tensor<1>),
        context: &Context,
    ) -> Result<Descent> {
        let mut now = self.evaluate(observations, retract(start.clone()))?;
        let (mut losses, mut search) =
            (now.loss.clone().pad([(0, self.iterations)], 0.0), Backtracking::new(self.step));
        let length = |now: &Iterate| scalar(now.gradient.clone().square().sum()).sqrt();
        let mut taken = 0;
        while taken < self.iterations {
            // Eq. 23: h ← (h − η ∂f(h)) / ‖h − η ∂f(h)‖.
            let step = |eta: f32| self.evaluate(observations, retract(now.h.clone() - now.gradient.clone() * eta));
            let trial = |eta: f32| step(eta).map(|next| (scalar(now.loss.clone() - next.loss.clone()), next));
            let next = if self.line_search { search.search(length(&now), trial)? } else { Some(step(self.step)?) };
            let Some(next) = next else { break };
            (now, taken) = (next, taken + 1);
            losses = losses.slice_assign(taken..taken + 1, now.loss.clone());
            visit(&now.h);
            context.advance(1)?;
        }
        let losses = values(losses.narrow(0, 0, taken + 1));
        if !(length(&now) + losses[taken]).is_finite() {
            return Ok(Descent { point: retract(start), losses, stop: Stop::Diverged });
        }
        Ok(Descent {
            point: now.h,
            losses,
            stop: if taken < self.iterations { Stop::Converged } else { Stop::Exhausted },
        })
    }

    /// f(h), and the Riemannian gradient ∂f(h) = (I − hhᵀ) ∇f(h).
    fn evaluate(&self, observations: &Observations, h: Tensor<1>) -> Result<Iterate> {
        let (loss, gradient) = objective(observations, self.penalty, self.plain, &h)?;
        Ok(Iterate { gradient: project(&h, gradient), loss, h })
    }
}

/// f(h) = (1/p) Σᵢ ψ(C(yᵢ) R h) (eq. 7) and ∇f(h), by autodiff, a chunk of the observations at a time.
pub fn objective(y: &Observations, penalty: Penalty, plain: bool, h: &Tensor<1>) -> Result<(Tensor<1>, Tensor<1>)> {
    let fourier = &y.whitener.fourier;
    let of_chunk = |Chunk { spectra, .. }: &Chunk| {
        let fused = |h: Tensor<1>| if plain { None } else { fourier.fused_penalty(spectra, h, penalty) };
        Ok(value_and_gradient(h, |h| fused(h.clone()).unwrap_or_else(|| loss(fourier, spectra, penalty, h))))
    };
    let (value, gradient) = y.sum(y.chunks(), of_chunk, |(a, of_a), (b, of_b)| (a + b, of_a + of_b))?;
    Ok((value / y.count() as f32, gradient / y.count() as f32))
}

/// Corollary 1: a direction that is uniform on the sphere.
pub fn random_start(observations: &Observations, random: &mut Random) -> Tensor<1> {
    let fourier = &observations.whitener.fourier;
    vector(gaussian(&[fourier.size()], random).into_values(), fourier.device())
}

/// Corollary 1: of descents from several starts, the one that ends lowest.
pub fn best(descents: Vec<Descent>) -> Descent {
    let end = |descent: &Descent| match descent.stop {
        Stop::Diverged => f32::INFINITY,
        _ => descent.losses[descent.losses.len() - 1],
    };
    descents.into_iter().min_by(|a, b| end(a).total_cmp(&end(b))).expect("there is at least one start")
}

/// Algorithm 1's output: the spectrum of the inverse filter R h.
pub fn inverse_filter(observations: &Observations, h: Tensor<1>) -> Spectrum {
    observations.whitener.fourier.spectrum(h).scaled(observations.whitener.gains.clone())
}

/// §4.2: the spectrum of the filter itself, 1 / F(R h).
pub fn read_out(observations: &Observations, h: Tensor<1>) -> Spectrum {
    let inverse = inverse_filter(observations, h);
    inverse.inverse(inverse.re.zeros_like())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compute::rows;
    use crate::compute::testing::{Trips, assert_close, assert_gradient, devices, gpus, launches, noise};

    const FIXED: Algorithm = Algorithm {
        penalty: Penalty::LogCosh { mu: 0.1 },
        step: 0.01,
        line_search: false,
        iterations: 5,
        plain: false,
    };

    #[test]
    fn the_loss_matches_its_fused_kernel_and_finite_differences() {
        for device in devices() {
            for (count, shape) in [(1, &[7][..]), (131, &[67]), (3, &[12, 15]), (4, &[3, 4, 5])] {
                let fourier = Fourier::new(shape, &device);
                let frames = fourier.spectra(rows(noise(&[count, fourier.size()], 1), &device));
                let h = vector(noise(shape, 2).into_values(), &device) / (fourier.size() as f32).sqrt();
                for penalty in [Penalty::LogCosh { mu: 0.3 }, Penalty::LogCosh { mu: 1e-4 }, Penalty::Quartic] {
                    let plain = |h| loss(&fourier, &frames, penalty, h) * 3.0;
                    assert_gradient(&h, plain);
                    if crate::compute::on_cpu(&device) {
                        let fused =
                            value_and_gradient(&h, |h| fourier.fused_penalty(&frames, h, penalty).unwrap() * 3.0);
                        let plain = value_and_gradient(&h, plain);
                        assert_close(&values(fused.0), &values(plain.0), 1e-5);
                        assert_close(&values(fused.1), &values(plain.1), 1e-3);
                    }
                }
            }
        }
    }

    #[test]
    fn a_gradient_that_is_not_a_number_is_no_convergence() {
        let (frames, context) = (noise(&[20, 16], 1), Context::default());
        let stack = Stack::new(&frames).unwrap();
        let observations = precondition(&stack, 0.3, false, &context).unwrap();
        for line_search in [false, true] {
            let algorithm = Algorithm { penalty: Penalty::LogCosh { mu: f32::NAN }, line_search, ..FIXED };
            let start = vector(noise(&[16], 2).into_values(), &context.device);
            assert_eq!(algorithm.descend(&observations, start, |_| (), &context).unwrap().stop, Stop::Diverged);
        }
    }

    #[test]
    fn on_a_gpu_a_fixed_step_never_visits_the_host_and_takes_few_launches_for_any_number_of_frames() {
        for (device, count) in gpus().flat_map(|device| [(device.clone(), 20), (device, 2000)]) {
            let (frames, context) = (noise(&[count, 16], 1), Context::on(device));
            let stack = Stack::new(&frames).unwrap();
            let observations = precondition(&stack, 0.3, false, &context).unwrap();
            let descend = |iterations| {
                let start = vector(noise(&[16], 2).into_values(), &context.device);
                Algorithm { iterations, ..FIXED }.descend(&observations, start, |_| (), &context)
            };
            assert_eq!(Trips::of_an_iteration(descend), Trips::default());
            let each = launches(|| descend(3)) - launches(|| descend(2));
            assert!((1..=80).contains(&each), "{each} for {count} frames");
        }
    }
}
