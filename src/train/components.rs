//! Principal components, by subspace iteration.

use burn::tensor::Tensor;

use crate::compute::linalg::{eigen, matrix_power};
use crate::compute::rows;
use crate::context::Random;
use crate::simulate::gaussian;

const ITERATIONS: usize = 4;

/// A latent or a component with less than this share of the largest variance holds only rounding.
pub const FAINTEST: f32 = 1e-5;

/// The variances of the leading principal components of `samples` `[_, n]`, and their axes `[n, count]`.
pub fn principal_components(samples: Tensor<2>, count: usize, random: &mut Random) -> (Vec<f32>, Tensor<2>) {
    let ([surveyed, size], device) = (samples.dims(), samples.device());
    let gram = |matrix: Tensor<2>| matrix.clone().transpose().matmul(matrix);
    let mut basis = rows(gaussian(&[size, count.min(size)], random), &device);
    for _ in 0..ITERATIONS {
        let pulled = samples.clone().transpose().matmul(samples.clone().matmul(basis));
        // Twice, since one pass in `f32` leaves the weakest directions short.
        basis = (0..2).fold(pulled, |basis, _| basis.clone().matmul(matrix_power(gram(basis), -0.5, FAINTEST / 10.0)));
    }
    let (variances, axes) = eigen(gram(samples.matmul(basis.clone())) / surveyed as f32);
    (variances, basis.matmul(axes))
}
