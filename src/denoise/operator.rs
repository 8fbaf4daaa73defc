//! How a sample is measured: A in Heckel et al., §6.

use burn::tensor::{Int, Tensor};

use crate::compute::linalg::matrix_power;

/// Directions that a matrix measures with less than this share of its best power are left alone
/// when a sample is made to agree with it: in `f32` they hold mostly rounding.
const WEAKEST: f32 = 1e-5;

/// A linear map from samples `[count, n]` to measurements `[count, m]`.
#[derive(Clone, Debug)]
#[allow(clippy::large_enum_variant, reason = "there is one for each batch")]
pub enum Operator {
    /// Denoising: every value is seen.
    Identity,
    /// Compressed sensing; see [`Operator::matrix`].
    Matrix {
        /// Aᵀ, `[n, m]`.
        forward: Tensor<2>,
        /// The transposed pseudo-inverse, `[m, n]`.
        backward: Tensor<2>,
    },
    /// Missing values: 1 where a value is seen and 0 elsewhere, `[count, n]`.
    Mask(Tensor<2>),
}

impl Operator {
    /// The operator of a matrix `[m, n]`.
    pub fn matrix(matrix: Tensor<2>) -> Self {
        let ([m, n], forward) = (matrix.dims(), matrix.clone().transpose());
        let backward = if m <= n {
            matrix_power(matrix.clone().matmul(forward.clone()), -1.0, WEAKEST).matmul(matrix)
        } else {
            matrix.clone().matmul(matrix_power(forward.clone().matmul(matrix), -1.0, WEAKEST))
        };
        Self::Matrix { forward, backward }
    }

    /// The measurements of these samples.
    pub fn apply(&self, samples: Tensor<2>) -> Tensor<2> {
        match self {
            Self::Identity => samples,
            Self::Matrix { forward, .. } => samples.matmul(forward.clone()),
            Self::Mask(seen) => samples * seen.clone(),
        }
    }

    /// The shortest samples that have these measurements.
    pub fn invert(&self, measurements: Tensor<2>) -> Tensor<2> {
        match self {
            Self::Matrix { backward, .. } => measurements.matmul(backward.clone()),
            _ => self.apply(measurements),
        }
    }

    /// The number of measurements of each sample in `like`, `[count, 1]`.
    pub(super) fn counts(&self, like: &Tensor<2>) -> Tensor<2> {
        match self {
            Self::Mask(seen) => seen.clone().sum_dim(1).clamp_min(1.0),
            _ => Tensor::full([like.dims()[0], 1], like.dims()[1] as f32, &like.device()),
        }
    }

    /// The variance of a measurement of white noise with variance 1.
    pub(super) fn gain(&self) -> f32 {
        match self {
            Self::Matrix { forward, .. } => {
                crate::compute::scalar(forward.clone().square().sum()) / forward.dims()[1] as f32
            }
            _ => 1.0,
        }
    }

    /// The operator of some of the samples.
    pub(super) fn only(&self, rows: &Tensor<1, Int>) -> Self {
        match self {
            Self::Mask(seen) => Self::Mask(seen.clone().select(0, rows.clone())),
            other => other.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use burn::tensor::Device;

    use super::*;
    use crate::compute::testing::{assert_close, assert_gradient, noise};
    use crate::compute::{rows, values};

    #[test]
    fn every_operator_is_differentiable_and_undone_on_its_range() {
        let draw = |shape: &[usize], stream| rows(noise(shape, stream), &Device::flex());
        let seen = draw(&[3, 12], 1).greater_elem(0.0).float();
        for operator in [
            Operator::Identity,
            Operator::Mask(seen),
            Operator::matrix(draw(&[5, 12], 2)),
            Operator::matrix(draw(&[30, 12], 3)),
        ] {
            let measured = operator.apply(draw(&[3, 12], 4));
            assert_close(&values(operator.apply(operator.invert(measured.clone()))), &values(measured), 1e-4);
            assert_gradient(&draw(&[3, 12], 5), |samples| operator.apply(samples).square().sum());
        }
    }
}
