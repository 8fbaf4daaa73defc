//! A batch of samples after Algorithm 1.

use burn::tensor::Tensor;

use super::descent::Search;
use crate::compute::values;
use crate::context::Context;
use crate::error::Result;
use crate::papers::heckel::Problem;

/// A problem with its solution.
#[derive(Clone)]
pub struct Batch<'a> {
    pub problem: Problem<'a>,
    /// `[count, k]`.
    pub latents: Tensor<2>,
    /// G of them, `[count, n]`.
    pub samples: Tensor<2>,
    /// Each sample's squared residual per degree of freedom.
    pub residuals: Vec<f32>,
}

impl<'a> Batch<'a> {
    /// See [`Search::run`].
    pub fn solve(problem: Problem<'a>, search: &Search, first: usize, context: &Context) -> Result<Self> {
        let latents = search.run(&problem, first, context)?;
        let samples = problem.read_out(latents.clone());
        let [count, m] = problem.measured.dims();
        let all = || Tensor::full([count, 1], m as f32, &samples.device());
        let measurements = problem.operator.seen.clone().map_or_else(all, |seen| seen.sum_dim(1));
        let freedom = (measurements - problem.generator.latent() as f32).clamp_min(1.0).flatten::<1>(0, 1);
        let residuals = values(problem.misfit(samples.clone()) * 2.0 / freedom);
        Ok(Self { problem, latents, samples, residuals })
    }

    /// What the fit leaves of samples that were measured one by one; zero where they are missing.
    pub fn residual(&self) -> Tensor<2> {
        self.problem.operator.mask(self.problem.measured.clone() - self.samples.clone())
    }
}
