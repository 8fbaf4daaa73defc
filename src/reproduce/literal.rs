//! What Heckel et al.'s experiments share: Algorithm 1 to the letter, and their measure of error.

use burn::tensor::Tensor;

use crate::Context;
use crate::compute::{rows, scalar};
use crate::denoise::{Descent, Operator, Problem, SignFlip, Start};
use crate::error::{Error, Result};
use crate::frames::Array;
use crate::io::mnist::test_digits;
use crate::prior::{Generator, Prior};
use crate::simulate::gaussian;

/// The latents that Algorithm 1 finds from one random start each, after `measured` `[count, m]` has
/// got noise of covariance `variance`/m; and the noisy measurements.
pub fn algorithm_1(
    (generator, operator): (&Generator, Operator),
    (measured, variance): (Tensor<2>, f32),
    iterations: usize,
    context: &Context,
) -> (Tensor<2>, Tensor<2>) {
    let [count, m] = measured.dims();
    let noise = rows(gaussian(&[count, m], &mut context.random(0)), &context.device) * (variance / m as f32).sqrt();
    let problem = Problem::new(generator, operator, measured + noise);
    let (start, sign_flip) = (Start::Random, SignFlip::Always);
    let descent =
        Descent { start, sign_flip, restarts: Some(1), iterations: Some(iterations), fixed_step: true, step: None };
    (problem.solve(&descent, 0, &context.inner(1)), problem.measured)
}

/// The mean over rows of ‖a − b‖².
pub fn squared_distance(a: Tensor<2>, b: Tensor<2>) -> f32 {
    scalar((a - b).square().sum_dim(1).mean())
}

/// A built-in generator, and test digits `[count, 784]` scaled to unit length.
pub fn digits(name: &str, count: usize, context: &Context) -> Result<(Generator, Tensor<2>)> {
    let generator = Prior::built_in(name, &context.device)?
        .generator
        .ok_or_else(|| Error::Usage(format!("{name} has no generator")))?;
    Ok((
        generator,
        rows(Array::stack(&test_digits(count).parts().map(Array::unit).collect::<Vec<_>>()), &context.device),
    ))
}
