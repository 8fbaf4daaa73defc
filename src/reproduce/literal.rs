//! What Heckel et al.'s experiments share: Algorithm 1 to the letter, and their measure of error.

use burn::tensor::Tensor;

use crate::compute::{rows, scalar};
use crate::denoise::{Descent, Operator, Problem, SignFlip};
use crate::error::{Error, Result};
use crate::frames::Array;
use crate::io::mnist::test_digits;
use crate::prior::{Generator, Prior};
use crate::simulate::gaussian;
use crate::{Context, Random};

/// The paper gives no step size. This share of one over the mean curvature is stable on all its
/// generators.
const STEP: f32 = 0.4;

/// The latents that Algorithm 1 finds from random starts of the size of `spread`, after `measured`
/// `[count, m]` has got noise of covariance `variance`/m; and the noisy measurements.
pub fn algorithm_1(
    (generator, operator): (&Generator, Operator),
    (measured, variance): (Tensor<2>, f32),
    (spread, iterations): (f32, usize),
    random: &mut Random,
) -> (Tensor<2>, Tensor<2>) {
    let ([count, m], device) = (measured.dims(), measured.device());
    let measured = measured + rows(gaussian(&[count, m], random), &device) * (variance / m as f32).sqrt();
    let start = rows(gaussian(&[count, generator.latent()], random), &device) * spread;
    let problem = Problem { generator, operator, measured };
    let descent = Descent {
        sign_flip: SignFlip::Always,
        iterations: Some(iterations),
        fixed_step: Some(STEP * problem.step(&start)),
        ..Descent::default()
    };
    (problem.descend(start, &descent), problem.measured)
}

/// The mean over rows of ‖a − b‖².
pub fn squared_distance(a: Tensor<2>, b: Tensor<2>) -> f32 {
    scalar((a - b).square().sum_dim(1).mean())
}

/// The size of a learned generator's latents when its digits have unit length.
pub const DIGIT_SPREAD: f32 = 0.1;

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
