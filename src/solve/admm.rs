//! The one proximal solver: the alternating direction method of multipliers (Boyd et al., 2011).
//!
//! It minimises ‖A x − y‖² / 2σ² + g(D x) by splitting z = D x. The operator takes a least-squares
//! step in x and the prior a denoising step in z, and neither knows the other. With a network for g that
//! is plug-and-play (Venkatakrishnan et al., 2013).

use burn::tensor::Tensor;

use crate::compute::combine;
use crate::context::Context;
use crate::error::Result;
use crate::operator::{Damping, Gradient, LeastSquares, Operator};
use crate::prior::Prior;

/// What to minimise. It may change from one run to the next, as a blur is learnt or a margin filled in.
pub struct Problem<'a> {
    /// A.
    pub operator: &'a dyn Operator,
    /// Aᵀ y, `[count, n]`.
    pub backprojection: Tensor<2>,
    /// σ², `[1]`.
    pub variance: Tensor<1>,
    /// g and D.
    pub prior: &'a dyn Prior,
    /// The noise level that the prior is told. It sets the coupling ρ = σ² / level².
    pub level: f32,
}

/// The solver's state.
#[derive(Clone)]
pub struct Admm {
    /// x, which suits the data.
    pub fitted: Tensor<2>,
    /// z, which suits the prior.
    pub clean: Tensor<2>,
    /// z + u, with u the scaled multiplier: what the prior was last given.
    noisy: Tensor<2>,
    /// α. From 1 to 2 it speeds up a convex problem.
    relaxation: f32,
}

impl Admm {
    /// Begins at these signals `[count, n]`, which the prior is taken to agree with. If it judges their
    /// `gradient`, that is given.
    pub fn new(signals: Tensor<2>, gradient: Option<&Gradient>) -> Self {
        let clean = gradient.map_or_else(|| signals.clone(), |gradient| gradient.apply(signals.clone()));
        Self { fitted: signals, noisy: clean.clone(), clean, relaxation: 1.0 }
    }

    /// The same with over-relaxed steps.
    pub fn relaxed(self, relaxation: f32) -> Self {
        Self { relaxation, ..self }
    }

    /// Sets u to zero, which makes the next step one of half-quadratic splitting.
    pub fn drop_multiplier(&mut self) {
        self.noisy = self.clean.clone();
    }

    /// Takes some `steps`, each for the data and then for the prior.
    pub fn run(&mut self, problem: &Problem, steps: usize, context: &Context) -> Result<()> {
        let damping = problem.damping();
        let least_squares = problem.operator.least_squares(problem.backprojection.clone(), &damping);
        (0..steps).try_for_each(|_| {
            self.fit(&least_squares, &damping);
            self.denoise(problem, &damping, context)
        })
    }

    /// Takes some `steps` from new `signals`, each for the prior and then for the data.
    pub fn run_from(&mut self, signals: Tensor<2>, problem: &Problem, steps: usize, context: &Context) -> Result<()> {
        let damping = problem.damping();
        let least_squares = problem.operator.least_squares(problem.backprojection.clone(), &damping);
        self.fitted = signals;
        (0..steps)
            .try_for_each(|_| self.denoise(problem, &damping, context).map(|()| self.fit(&least_squares, &damping)))
    }

    /// One step of half-quadratic splitting, which has no multiplier: for the prior and then for the data.
    pub fn split(&mut self, problem: &Problem, context: &Context) -> Result<()> {
        let damping = problem.damping();
        self.clean = problem.prior.step(damping.analyse(self.fitted.clone()), problem.level)?;
        self.drop_multiplier();
        let least_squares = problem.operator.least_squares(problem.backprojection.clone(), &damping);
        self.fitted = least_squares(damping.synthesise(self.clean.clone()), &self.fitted);
        context.proceed()
    }

    /// x ← argmin ‖A x − y‖² + ρ ‖D x − (z − u)‖².
    fn fit(&mut self, least_squares: &LeastSquares, damping: &Damping) {
        let target = combine([(2.0, &self.clean), (-1.0, &self.noisy)]);
        self.fitted = least_squares(damping.synthesise(target), &self.fitted);
    }

    /// z ← prox(D x + u), and u takes up the difference.
    fn denoise(&mut self, problem: &Problem, damping: &Damping, context: &Context) -> Result<()> {
        let analysed = damping.analyse(self.fitted.clone());
        self.noisy = combine([(1.0, &self.noisy), (self.relaxation, &analysed), (-self.relaxation, &self.clean)]);
        self.clean = problem.prior.step(self.noisy.clone(), problem.level)?;
        context.proceed()
    }
}

impl Problem<'_> {
    fn damping(&self) -> Damping<'_> {
        Damping { coupling: self.variance.clone() / self.level.powi(2), gradient: self.prior.gradient() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compute::testing::{assert_close, devices};
    use crate::compute::{Fourier, Spectrum, tensor, values};
    use crate::operator::{Convolution, Masked};
    use crate::prior::{Sparsity, TotalVariation};

    #[test]
    fn it_reaches_the_known_minima_of_the_lasso_and_of_total_variation() {
        for device in devices() {
            let (context, fourier) = (Context::on(device.clone()), Fourier::new(&[8], &device));
            let measured = tensor(vec![4., 4., 4., 4., -1., -1., -1., -1.], [1, 8], &device);
            let sparsity = Sparsity { weights: Tensor::full([1, 1], 3.0, &device), signed: true };
            let variation = TotalVariation { gradient: &Gradient::new(&fourier), concavity: 0.0, pooled: false };
            let nothing = Convolution::new(&fourier, Spectrum::real(Tensor::ones([8], &device)));
            // A soft threshold at σ² times the weight; and two jumps that each cost σ², shared by four samples.
            let cases: [(&dyn Operator, &dyn Prior, [f32; 2]); 2] =
                [(&Masked::samples(None), &sparsity, [2.5, 0.0]), (&nothing, &variation, [3.75, -0.75])];
            for (operator, prior, [high, low]) in cases {
                let (backprojection, variance) = (measured.clone(), Tensor::full([1], 0.5, &device));
                let problem = Problem { operator, backprojection, variance, prior, level: 0.7 };
                let mut admm = Admm::new(measured.zeros_like(), prior.gradient()).relaxed(1.5);
                admm.run(&problem, 40, &context).unwrap();
                assert_close(&values(admm.fitted), &[high, high, high, high, low, low, low, low], 1e-3);
            }
        }
    }
}
