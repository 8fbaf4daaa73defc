//! Heckel et al.'s Algorithm 1: the latent x whose sample G(x) best explains what was measured.

use burn::tensor::{IndexingUpdateOp, Int, Tensor};

use super::{Operator, curvature};
use crate::Context;
use crate::compute::{indices, rows, value_and_gradient, values};
use crate::frames::Array;
use crate::optim::lbfgs::{self, Limits, Rows};
use crate::prior::Generator;
use crate::simulate::gaussian;

/// A sample is finished when a step promises less than this share of its loss. On digits that ends
/// within 0.2% of the minimum.
const TOLERANCE: f32 = 3e-4;

/// Where the descent begins.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Start {
    /// The encoder's guess if there is an encoder, and at random after that
    #[default]
    Auto,
    /// At random
    Random,
}

/// When x is replaced by −x, if that has the lower loss.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum SignFlip {
    /// As `converged`
    #[default]
    Auto,
    /// Before every step, as in Algorithm 1
    Always,
    /// After converging, and then descend again (the paper's variant)
    Converged,
    /// Never
    Never,
}

/// How to descend. The default is the quick way to the same minimum as the paper's.
#[derive(Clone, Copy, Debug, Default, serde::Serialize)]
pub struct Descent {
    /// Where to begin.
    pub start: Start,
    /// When to try −x.
    pub sign_flip: SignFlip,
    /// The number of starts, of which the best is kept: by default 1 when the encoder sees the whole
    /// sample, and otherwise 4.
    pub restarts: Option<usize>,
    /// The most steps from each start; 300 by default.
    pub iterations: Option<usize>,
    /// Whether to take exactly `iterations` plain gradient steps instead of L-BFGS steps.
    pub fixed_step: bool,
    /// α, the size of those; by default one over the loss's largest curvature.
    pub step: Option<f32>,
}

/// f(x) = ½‖A G(x) − y‖², for a batch of samples.
#[derive(Clone)]
pub struct Problem<'a> {
    /// G.
    pub generator: &'a Generator,
    /// A.
    pub operator: Operator,
    /// y, `[count, m]`, in the generator's units.
    pub measured: Tensor<2>,
    /// One over f's mean curvature, which does not depend on y.
    pub(super) typical_step: f32,
}

impl<'a> Problem<'a> {
    /// The problem of these measurements.
    pub fn new(generator: &'a Generator, operator: Operator, measured: Tensor<2>) -> Self {
        Self { generator, typical_step: curvature::typical_step(generator, &operator), operator, measured }
    }

    /// ½‖A s − y‖² `[count]` of samples s `[count, n]`.
    pub fn misfit(&self, samples: Tensor<2>) -> Tensor<1> {
        (self.operator.apply(samples) - self.measured.clone()).square().sum_dim(1).flatten::<1>(0, 1) * 0.5
    }

    /// f `[count]` of latents `[count, k]`.
    pub fn loss(&self, latents: Tensor<2>) -> Tensor<1> {
        self.misfit(self.generator.generate(latents))
    }

    /// One pass of Algorithm 1's loop, steps 3 to 9.
    pub fn iterate(&self, latents: Tensor<2>, step: f32, flip: bool) -> Tensor<2> {
        let latents = if flip { self.better(latents.clone(), -latents) } else { latents };
        let (_, gradient) = value_and_gradient(&latents, |latents| self.loss(latents));
        latents - gradient * step
    }

    /// The best latents `[count, k]` found from all starts. `first` numbers the first sample, so that
    /// a sample's random starts do not depend on its batch.
    pub fn solve(&self, descent: &Descent, first: usize, context: &Context) -> Tensor<2> {
        let encoder = self.generator.encoder.as_ref().filter(|_| descent.start == Start::Auto);
        let sees_all = encoder.is_some() && matches!(self.operator, Operator::Identity);
        let (count, k) = (self.measured.dims()[0], self.generator.latent());
        let start = |attempt: usize| match encoder {
            Some(encoder) if attempt == 0 => encoder.forward(self.operator.invert(self.measured.clone())),
            _ => {
                let draws: Vec<_> =
                    (first..first + count).map(|i| gaussian(&[k], &mut context.inner(attempt).random(i))).collect();
                let draws = rows(Array::stack(&draws), &context.device);
                // Where G ends in a ReLU, a start that is brighter than the sample is dimmed until G is
                // zero, and has no gradient to come back by. So it begins at a twentieth of its size.
                let size = (self.measured.clone().square().sum_dim(1) * (self.typical_step / k as f32)).sqrt() * 0.05;
                if self.generator.samples.rectified { draws * size } else { draws }
            }
        };
        let safe = || curvature::safe_step(self.generator, &self.operator);
        let step = descent.fixed_step.then(|| descent.step.unwrap_or_else(safe));
        let descend = |attempt: usize| self.descend(start(attempt), descent, step);
        let attempts = 1..descent.restarts.unwrap_or(if sees_all { 1 } else { 4 });
        attempts.fold(descend(0), |best, attempt| self.better(best, descend(attempt)))
    }

    /// Descends from `start` with the chosen variant of the sign flip, by a `fixed` step if one is given.
    fn descend(&self, start: Tensor<2>, descent: &Descent, fixed: Option<f32>) -> Tensor<2> {
        let limits = Limits { iterations: descent.iterations.unwrap_or(300), tolerance: TOLERANCE };
        let always = descent.sign_flip == SignFlip::Always;
        let converge = |problem: &Self, start: Tensor<2>| match fixed {
            Some(step) => (0..limits.iterations).fold(start, |latents, _| problem.iterate(latents, step, always)),
            None if always => {
                let found = lbfgs::minimise(&EitherSign(problem.clone()), start, self.typical_step, limits);
                problem.better(found.clone(), -found)
            }
            None => lbfgs::minimise(problem, start, self.typical_step, limits),
        };
        let latents = converge(self, start);
        if always || descent.sign_flip == SignFlip::Never {
            return latents;
        }
        let gains = values(self.loss(latents.clone()) - self.loss(-latents.clone()));
        let flipped: Vec<usize> = (0..gains.len()).filter(|&row| gains[row] > 0.0).collect();
        if flipped.is_empty() {
            return latents;
        }
        let rows = indices(flipped, &latents.device());
        let before = latents.clone().select(0, rows.clone());
        let after = converge(&self.only(&rows), -before.clone());
        latents.select_assign(0, rows, after - before, IndexingUpdateOp::Add)
    }

    /// Of two latents for each sample, the one with the lower loss.
    fn better(&self, one: Tensor<2>, other: Tensor<2>) -> Tensor<2> {
        let lower = self.loss(other.clone()).lower(self.loss(one.clone())).unsqueeze_dim::<2>(1);
        one.clone().mask_where(lower.expand(one.dims()), other)
    }
}

impl Rows for Problem<'_> {
    fn loss(&self, latents: Tensor<2>) -> Tensor<1> {
        Problem::loss(self, latents)
    }

    fn only(&self, rows: &Tensor<1, Int>) -> Self {
        Self { operator: self.operator.only(rows), measured: self.measured.clone().select(0, rows.clone()), ..*self }
    }
}

/// min(f(x), f(−x)). Descending on it is flipping before every step, but for the sign of the iterate.
#[derive(Clone)]
struct EitherSign<'a>(Problem<'a>);

impl Rows for EitherSign<'_> {
    fn loss(&self, latents: Tensor<2>) -> Tensor<1> {
        self.0.loss(latents.clone()).min_pair(self.0.loss(-latents))
    }

    fn only(&self, rows: &Tensor<1, Int>) -> Self {
        Self(self.0.only(rows))
    }
}
