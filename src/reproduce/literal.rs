//! What Heckel et al.'s experiments share: Algorithm 1 to the letter, and their measure of error.

use burn::tensor::Tensor;

use crate::compute::{rows, scalar};
use crate::context::Context;
use crate::denoise::{Descent, Search, SignFlip, Start};
use crate::error::Result;
use crate::frames::{Array, ArrayExt};
use crate::io::mnist::test_digits;
use crate::operator::{Masked, Matrix, Operator};
use crate::papers::heckel::Problem;
use crate::prior::{Checkpoint, Generator};
use crate::simulate::gaussian;

/// One of their experiments.
pub struct Trial<'a> {
    pub generator: &'a Generator,
    /// A, for compressed sensing.
    pub matrix: Option<Matrix>,
    /// The samples, `[count, n]`.
    pub clean: Tensor<2>,
    /// σ²: the noise on m measurements has covariance σ²/m.
    pub variance: f32,
    pub iterations: usize,
}

/// What came of it.
pub struct Found {
    pub noisy: Tensor<2>,
    pub latents: Tensor<2>,
    pub samples: Tensor<2>,
}

impl Trial<'_> {
    /// Adds the noise, and runs Algorithm 1 from one random start for each sample.
    pub fn run(self, context: &Context) -> Result<Found> {
        let Self { generator, matrix, clean, variance, iterations } = self;
        let gain = matrix.as_ref().map_or(1.0, Matrix::gain);
        let operator = matrix.map_or_else(|| Masked::samples(None), Masked::whole);
        let measured = operator.apply(clean);
        let [count, m] = measured.dims();
        let noise = rows(gaussian(&[count, m], &mut context.random(0)), &context.device) * (variance / m as f32).sqrt();
        let (start, sign_flip) = (Start::Random, SignFlip::Always);
        let descent =
            Descent { start, sign_flip, restarts: Some(1), iterations: Some(iterations), fixed_step: true, step: None };
        let search = Search::new(descent, generator, &operator, gain);
        let problem = Problem { generator, operator, measured: measured + noise };
        let latents = search.run(&problem, 0, &context.inner(1))?;
        Ok(Found { samples: problem.read_out(latents.clone()), latents, noisy: problem.measured })
    }
}

/// The mean over rows of ‖a − b‖².
pub fn squared_distance(a: Tensor<2>, b: Tensor<2>) -> f32 {
    scalar((a - b).square().sum_dim(1).mean())
}

/// A built-in generator, and test digits `[count, 784]` scaled to unit length.
pub fn digits(name: &str, count: usize, context: &Context) -> Result<(Generator, Tensor<2>)> {
    let generator = Checkpoint::built_in(name, &context.device)?.generator.expect("the digit priors have generators");
    Ok((
        generator,
        rows(Array::stack(&test_digits(count).parts().map(Array::unit).collect::<Vec<_>>()), &context.device),
    ))
}
