//! Signals that are mostly zero, and pictures whose gradients are.

use burn::tensor::Tensor;
use burn::tensor::activation::relu;

use super::proximal::Prior;
use crate::compute::stencil;
use crate::error::Result;
use crate::operator::Gradient;

/// The weighted ℓ1 norm, whose step is a soft threshold.
pub struct Sparsity {
    /// Each sample's weight, `[count, size]` or `[1, 1]`.
    pub weights: Tensor<2>,
    /// Whether values may be negative.
    pub signed: bool,
}

impl Prior for Sparsity {
    fn step(&self, noisy: Tensor<2>, level: f32) -> Result<Tensor<2>> {
        let threshold = self.weights.clone() * level.powi(2);
        let positive = relu(noisy.clone() - threshold.clone());
        Ok(if self.signed { positive - relu(-(noisy + threshold)) } else { positive })
    }
}

/// The length of the gradient, taken over all axes and planes together, summed over the picture.
pub struct TotalVariation<'a> {
    pub gradient: &'a Gradient,
    /// Above 0, the penalty is concave like a logarithm, which spares strong edges.
    pub concavity: f32,
    /// Whether a length is pooled with those of its neighbours, which keeps fine texture.
    pub pooled: bool,
}

impl Prior for TotalVariation<'_> {
    fn step(&self, gradients: Tensor<2>, level: f32) -> Result<Tensor<2>> {
        let (shape, mut squares) = (self.gradient.shape(), gradients.clone().square().sum_dim(0));
        for axis in (0..shape.len()).filter(|_| self.pooled) {
            squares = stencil(&squares, shape, axis, [1.0 / 3.0; 3]);
        }
        let lengths = squares.clone().sqrt() + squares * self.concavity;
        Ok(gradients * (lengths.clamp_min(level.powi(2)).recip() * -level.powi(2) + 1.0))
    }

    fn gradient(&self) -> Option<&Gradient> {
        Some(self.gradient)
    }
}

/// The number of places where the gradient is not zero: the ℓ0 norm of Xu et al. (2013). Its step is a hard threshold.
pub struct FewEdges<'a> {
    pub gradient: &'a Gradient,
    /// The share of each neighbour in a gradient's power, which keeps an edge in one piece.
    pub pooling: f32,
}

impl Prior for FewEdges<'_> {
    fn step(&self, gradients: Tensor<2>, level: f32) -> Result<Tensor<2>> {
        let (shape, taps) = (self.gradient.shape(), [self.pooling, 1.0 - 2.0 * self.pooling, self.pooling]);
        let power = (0..shape.len())
            .fold(gradients.clone().square().sum_dim(0), |power, axis| stencil(&power, shape, axis, taps));
        Ok(gradients * relu(power - level.powi(2)).sign())
    }

    fn gradient(&self) -> Option<&Gradient> {
        Some(self.gradient)
    }
}

#[cfg(test)]
mod tests {
    use burn::tensor::Device;

    use super::*;
    use crate::compute::testing::assert_close;
    use crate::compute::{Fourier, tensor, values};

    #[test]
    fn each_step_shrinks_by_the_weight_times_the_variance() {
        let device = Device::flex();
        let noisy = tensor(vec![3.0, 0.1, -4.0, -0.1], [2, 2], &device);
        for (signed, expected) in [(true, [2.5, 0.0, -3.5, 0.0]), (false, [2.5, 0.0, 0.0, 0.0])] {
            let sparsity = Sparsity { weights: Tensor::full([1, 1], 2.0, &device), signed };
            assert_eq!(values(sparsity.step(noisy.clone(), 0.5).unwrap()), expected);
        }
        let gradient = Gradient::new(&Fourier::new(&[1, 2], &device));
        let shrunk = TotalVariation { gradient: &gradient, concavity: 0.0, pooled: false }.step(noisy, 1.0).unwrap();
        assert_close(&values(shrunk), &[2.4, 0.0, -3.2, 0.0], 1e-6);
    }

    #[test]
    fn few_edges_keeps_the_long_gradients_whole() {
        let (device, pooling) = (Device::flex(), 0.0);
        let prior = FewEdges { gradient: &Gradient::new(&Fourier::new(&[1, 2], &device)), pooling };
        let kept = prior.step(tensor(vec![3.0, 2.0, -4.0, 4.0], [2, 2], &device), 4.7).unwrap();
        assert_eq!(values(kept), [3.0, 0.0, -4.0, 0.0]);
    }
}
