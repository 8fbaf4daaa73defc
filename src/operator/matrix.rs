//! A dense matrix: compressed sensing.

use burn::tensor::Tensor;

use super::linear::{Damping, LeastSquares, Operator, conjugate_gradients};
use crate::compute::linalg::eigen;
use crate::compute::tensor;

/// Directions that a matrix measures with less than this share of its best power count as unmeasured:
/// in `f32` they hold mostly rounding.
const WEAKEST: f32 = 1e-5;

/// A matrix A, with its singular value decomposition.
#[derive(Clone, Debug)]
pub struct Matrix {
    /// Aᵀ, `[n, m]`.
    transposed: Tensor<2>,
    /// The right singular vectors that count, `[n, rank]`.
    directions: Tensor<2>,
    /// Their squared singular values, `[1, rank]`.
    powers: Tensor<2>,
    gain: f32,
}

impl Matrix {
    /// Of a matrix `[m, n]`.
    pub fn new(matrix: Tensor<2>) -> Self {
        let ([m, n], transposed) = (matrix.dims(), matrix.clone().transpose());
        let gram = if m < n { matrix.matmul(transposed.clone()) } else { transposed.clone().matmul(matrix) };
        let (mut powers, vectors) = eigen(gram);
        let gain = powers.iter().sum::<f32>() / m as f32;
        let rank = powers.partition_point(|&power| power > WEAKEST * powers[0]).max(1);
        powers.truncate(rank);
        let powers = tensor(powers, [1, rank], &vectors.device()).clamp_min(f32::MIN_POSITIVE);
        let vectors = vectors.narrow(1, 0, rank);
        let directions = if m < n { transposed.clone().matmul(vectors) / powers.clone().sqrt() } else { vectors };
        Self { transposed, directions, powers, gain }
    }

    /// How many independent measurements it makes.
    pub fn rank(&self) -> usize {
        self.powers.dims()[1]
    }

    /// The variance of a measurement of white noise with variance 1.
    pub fn gain(&self) -> f32 {
        self.gain
    }
}

impl Operator for Matrix {
    fn apply(&self, signals: Tensor<2>) -> Tensor<2> {
        signals.matmul(self.transposed.clone())
    }

    fn adjoint(&self, measured: Tensor<2>) -> Tensor<2> {
        measured.matmul(self.transposed.clone().transpose())
    }

    fn least_squares<'a>(&'a self, backprojection: Tensor<2>, damping: &'a Damping) -> LeastSquares<'a> {
        if damping.gradient.is_some() {
            return conjugate_gradients(self, backprojection, damping, |residual| residual);
        }
        let damped = self.powers.clone() + damping.coupling.clone().unsqueeze();
        let (data, taken) =
            (backprojection.matmul(self.directions.clone()) / damped.clone(), self.powers.clone() / damped);
        Box::new(move |target, _| {
            let change = data.clone() - target.clone().matmul(self.directions.clone()) * taken.clone();
            target + change.matmul(self.directions.clone().transpose())
        })
    }
}
