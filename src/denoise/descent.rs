//! Running Heckel et al.'s Algorithm 1: where it starts, how it steps, and how often it tries.

use burn::tensor::{Int, Tensor};
use serde::{Deserialize, Serialize};
use strum::{Display, EnumMessage, IntoStaticStr, VariantArray};

use super::curvature;
use crate::compute::rows;
use crate::context::Context;
use crate::error::{Result, refuse_unused, within};
use crate::frames::{Array, ArrayExt};
use crate::operator::{Damping, Masked, Operator};
use crate::papers::heckel::Problem;
use crate::prior::{Generator, Prior};
use crate::simulate::gaussian;
use crate::solve::lbfgs::{self, Limits, Rows};

/// A sample is finished when a step promises less than this share of its loss. On digits that ends
/// within 0.2% of the minimum.
const TOLERANCE: f32 = 3e-4;

/// The default limit on steps. L-BFGS takes tens on digits, and plain steps a few hundred.
const ITERATIONS: usize = 300;

/// The default number of starts where the encoder cannot be relied on.
const RESTARTS: usize = 4;

/// Where G ends in a ReLU, a start that is brighter than the sample is dimmed until G is zero, and has no
/// gradient to come back by. So a random one begins at this share of the sample's size.
const DIM_START: f32 = 0.05;

/// Where the descent begins.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Display,
    EnumMessage,
    IntoStaticStr,
    VariantArray,
    Deserialize,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Start {
    /// The encoder's guess if there is an encoder, and at random after that
    #[default]
    Auto,
    /// At random
    Random,
}

/// When x is replaced by −x, if that has the lower loss.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Display,
    EnumMessage,
    IntoStaticStr,
    VariantArray,
    Deserialize,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum SignFlip {
    /// The same as converged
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
#[derive(Clone, Copy, Debug, Default, Serialize, serde::Deserialize)]
#[serde(default)]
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

impl Descent {
    pub(super) fn validate(&self) -> Result<()> {
        within("restarts", self.restarts, 1..=1000)?;
        within("iterations", self.iterations, 1..=10_000_000)?;
        within("step", self.step, 1e-9..=1e9)?;
        refuse_unused(&[("step", self.step.is_some() && !self.fixed_step)], "it goes with `fixed_step`")
    }

    /// Each setting's name, and whether it was given.
    pub(super) fn given(&self) -> [(&'static str, bool); 5] {
        [
            ("start", self.start != Start::Auto),
            ("sign_flip", self.sign_flip != SignFlip::Auto),
            ("restarts", self.restarts.is_some()),
            ("iterations", self.iterations.is_some()),
            ("fixed_step", self.fixed_step),
        ]
    }
}

/// A descent, with the step sizes of one generator behind one operator.
#[derive(Clone, Copy)]
pub struct Search {
    descent: Descent,
    /// One over the loss's mean curvature.
    pub typical_step: f32,
    fixed_step: Option<f32>,
    /// The variance of a measurement of white noise with variance 1.
    pub gain: f32,
}

impl Search {
    /// A mask only lowers the curvature, so `operator` is without any.
    pub fn new(descent: Descent, generator: &Generator, operator: &dyn Operator, gain: f32) -> Self {
        let safe = || curvature::safe_step(generator, operator);
        let fixed_step = descent.fixed_step.then(|| descent.step.unwrap_or_else(safe));
        Self { descent, typical_step: curvature::typical_step(generator, operator), fixed_step, gain }
    }

    /// The best latents `[count, k]` found from all starts. `first` numbers the first sample, so that
    /// a sample's random starts do not depend on its batch.
    pub fn run(&self, problem: &Problem, first: usize, context: &Context) -> Result<Tensor<2>> {
        let encoder = problem.generator.encoder.as_ref().filter(|_| self.descent.start == Start::Auto);
        let sees_all = encoder.is_some() && problem.operator.is_pointwise() && problem.operator.seen.is_none();
        let descend = |attempt: usize| {
            let start = match encoder {
                Some(encoder) if attempt == 0 => encoder.forward(self.least_norm(problem)),
                _ => self.random_start(problem, first, &context.inner(attempt)),
            };
            self.descend(problem, start, context)
        };
        let mut attempts = 1..self.descent.restarts.unwrap_or(if sees_all { 1 } else { RESTARTS });
        attempts.try_fold(descend(0)?, |best, attempt| Ok(problem.better(best, descend(attempt)?)))
    }

    /// A coupling so weak that a least-squares step meets the measurements, to about this share of its move.
    pub fn weak_coupling(&self, like: &Tensor<2>) -> Tensor<1> {
        Tensor::full([1], 1e-4 * self.gain, &like.device())
    }

    /// The shortest samples that have the measurements.
    fn least_norm(&self, Problem { operator, measured, .. }: &Problem) -> Tensor<2> {
        if operator.is_pointwise() {
            return measured.clone();
        }
        let (backprojection, damping) =
            (operator.adjoint(measured.clone()), Damping::plain(self.weak_coupling(measured)));
        let zeros = backprojection.zeros_like();
        operator.least_squares(backprojection, &damping)(zeros.clone(), &zeros)
    }

    fn random_start(
        &self,
        Problem { generator, measured, .. }: &Problem,
        first: usize,
        context: &Context,
    ) -> Tensor<2> {
        let (count, k) = (measured.dims()[0], generator.latent());
        let draws: Vec<_> = (first..first + count).map(|i| gaussian(&[k], &mut context.random(i))).collect();
        let draws = rows(Array::stack(&draws), &context.device);
        let size = (measured.clone().square().sum_dim(1) * (self.typical_step / k as f32)).sqrt();
        if generator.samples.rectified { draws * size * DIM_START } else { draws }
    }

    /// Descends from `start` with the chosen variant of the sign flip.
    fn descend(&self, problem: &Problem, start: Tensor<2>, context: &Context) -> Result<Tensor<2>> {
        let limits = Limits { iterations: self.descent.iterations.unwrap_or(ITERATIONS), tolerance: TOLERANCE };
        let always = self.descent.sign_flip == SignFlip::Always;
        let converge = |problem: &Problem, start: Tensor<2>| match self.fixed_step {
            Some(step) => problem.descend(start, step, limits.iterations, always, context),
            None if always => {
                let found = lbfgs::minimise(&EitherSign(problem.clone()), start, self.typical_step, limits, context)?;
                Ok(problem.better(found.clone(), -found))
            }
            None => lbfgs::minimise(problem, start, self.typical_step, limits, context),
        };
        let latents = converge(problem, start)?;
        match self.descent.sign_flip {
            SignFlip::Always | SignFlip::Never => Ok(latents),
            SignFlip::Auto | SignFlip::Converged => problem.flip_converged(latents, converge),
        }
    }
}

/// A generator as a prior: its step is to the nearest sample in its range, at any level of noise.
pub struct Projection<'a> {
    pub generator: &'a Generator,
    pub search: Search,
    pub context: &'a Context,
}

impl Prior for Projection<'_> {
    fn step(&self, noisy: Tensor<2>, _: f32) -> Result<Tensor<2>> {
        let problem = Problem { generator: self.generator, operator: Masked::samples(None), measured: noisy };
        Ok(problem.read_out(self.search.run(&problem, 0, self.context)?))
    }
}

impl Rows for Problem<'_> {
    fn loss(&self, latents: Tensor<2>) -> Tensor<1> {
        Problem::loss(self, latents)
    }

    fn only(&self, rows: &Tensor<1, Int>) -> Self {
        Problem::only(self, rows)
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
