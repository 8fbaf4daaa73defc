//! Heckel, Huang, Hand and Voroninski, *Deep Denoising*: Algorithm 1.
//!
//! A clean sample is taken to be G(x) for some latent x. The algorithm finds the x that best explains
//! the observation y, and its estimate is G(x). A is the identity for denoising, and a matrix in §6.

use burn::tensor::{IndexingUpdateOp, Int, Tensor};

use crate::compute::{indices, scalar, value_and_gradient, values};
use crate::context::Context;
use crate::error::{Result, require};
use crate::operator::{Masked, Operator};
use crate::prior::Generator;

/// A batch of observations, each with a latent of its own.
#[derive(Clone)]
pub struct Problem<'a> {
    /// G.
    pub generator: &'a Generator,
    /// A.
    pub operator: Masked,
    /// y, `[count, m]`, in the generator's units, and zero where nothing was measured.
    pub measured: Tensor<2>,
}

impl Problem<'_> {
    /// f(x) = ½‖A G(x) − y‖² (§4.1 and §6), `[count]` of latents `[count, k]`.
    pub fn loss(&self, latents: Tensor<2>) -> Tensor<1> {
        self.misfit(self.generator.generate(latents))
    }

    /// ½‖A s − y‖² `[count]` of samples s `[count, n]`.
    pub fn misfit(&self, samples: Tensor<2>) -> Tensor<1> {
        (self.operator.apply(samples) - self.measured.clone()).square().sum_dim(1).flatten::<1>(0, 1) * 0.5
    }

    /// Algorithm 1, from an initial point x₀ (step 1), with the step size α.
    ///
    /// # Errors
    /// If the descent diverges, or is cancelled.
    pub fn descend(
        &self,
        start: Tensor<2>,
        step: f32,
        iterations: usize,
        flip: bool,
        context: &Context,
    ) -> Result<Tensor<2>> {
        let mut latents = start;
        for _ in 0..iterations {
            latents = self.iterate(latents, step, flip);
            context.proceed()?;
        }
        let diverged = !scalar(self.loss(latents.clone()).sum() + latents.clone().sum()).is_finite();
        require!(!diverged, "the descent diverged; try a smaller `step`");
        Ok(latents)
    }

    /// One pass of the loop. Without the `flip` it is plain gradient descent.
    pub fn iterate(&self, latents: Tensor<2>, step: f32, flip: bool) -> Tensor<2> {
        // Steps 3 to 7: x̃ is −x if f(−x) < f(x), and otherwise x.
        let latents = if flip { self.better(latents.clone(), -latents) } else { latents };
        // Step 8: v is the gradient of f at x̃.
        let (_, gradient) = value_and_gradient(&latents, |latents| self.loss(latents));
        // Step 9.
        latents - gradient * step
    }

    /// The variant that follows Algorithm 1: check the negation once the `latents` have converged, and
    /// where it is better, `converge` again from there.
    ///
    /// # Errors
    /// Those of `converge`.
    pub fn flip_converged(
        &self,
        latents: Tensor<2>,
        converge: impl FnOnce(&Self, Tensor<2>) -> Result<Tensor<2>>,
    ) -> Result<Tensor<2>> {
        let gains = values(self.loss(latents.clone()) - self.loss(-latents.clone()));
        let flipped: Vec<usize> = (0..gains.len()).filter(|&row| gains[row] > 0.0).collect();
        if flipped.is_empty() {
            return Ok(latents);
        }
        let rows = indices(flipped, &latents.device());
        let before = latents.clone().select(0, rows.clone());
        let after = converge(&self.only(&rows), -before.clone())?;
        Ok(latents.select_assign(0, rows, after - before, IndexingUpdateOp::Add))
    }

    /// The estimate G(x) `[count, n]`.
    pub fn read_out(&self, latents: Tensor<2>) -> Tensor<2> {
        self.generator.generate(latents)
    }

    /// Of two latents for each sample, the one with the lower loss.
    pub fn better(&self, one: Tensor<2>, other: Tensor<2>) -> Tensor<2> {
        let lower = self.loss(other.clone()).lower(self.loss(one.clone())).unsqueeze_dim::<2>(1);
        one.clone().mask_where(lower.expand(one.dims()), other)
    }

    /// The problems of some of the observations.
    #[must_use]
    pub fn only(&self, rows: &Tensor<1, Int>) -> Self {
        Self { operator: self.operator.only(rows), measured: self.measured.clone().select(0, rows.clone()), ..*self }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compute::rows;
    use crate::compute::testing::{assert_gradient, noise};
    use crate::operator::Matrix;

    #[test]
    fn the_gradient_matches_finite_differences_and_a_wild_step_is_a_failure() {
        let context = Context::default();
        let draw = |shape: &[usize], stream| rows(noise(shape, stream), &context.device);
        let generator = Generator::random(&[4, 40, 60], &mut context.random(0), &context.device);
        let mask = Masked::samples(Some(draw(&[3, 60], 1).greater_elem(0.0).float()));
        for operator in [Masked::samples(None), mask, Masked::whole(Matrix::new(draw(&[25, 60], 2)))] {
            let problem = Problem { generator: &generator, measured: operator.apply(draw(&[3, 60], 3)), operator };
            assert_gradient(&draw(&[3, 4], 4), |latents| problem.loss(latents));
            let wild = problem.descend(draw(&[3, 4], 4), 1e4, 50, true, &context);
            assert!(wild.unwrap_err().to_string().contains("diverged"));
        }
    }
}
