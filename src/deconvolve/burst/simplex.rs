//! The kernel step: least squares over kernels that are non-negative and sum to 1.

use burn::tensor::Tensor;
use burn::tensor::activation::relu;

use super::slopes::softened;
use crate::compute::{Spectrum, rows, values};
use crate::deconvolve::grid::Grid;
use crate::frames::{Array, stats};

/// Accelerated gradient steps. 45 and 60 were no better: stopping early smooths noisy kernels.
const STEPS: usize = 30;

/// A kernel spreads by at most this many pixels a round, which keeps specks from appearing far off.
const GROWTH: usize = 3;

/// The misfit's Hessian in the kernel is the autocorrelation of the picture's slopes, so a step
/// costs a convolution on a grid of twice the kernel's size, whatever the picture's.
pub struct KernelStep<'a> {
    small: &'a Grid,
    /// Both are scaled by the step size.
    exact: Spectrum,
    cautious: Spectrum,
    size: f32,
}

impl<'a> KernelStep<'a> {
    /// `power` is the spectrum of the picture's slopes on its own `grid`, and `doubt` what their
    /// uncertainty adds to it. `small` has a kernel as both its frame and its support.
    pub fn new(grid: &Grid, small: &'a Grid, power: Tensor<1>, doubt: Tensor<1>) -> Self {
        let lags = [2 * small.extent[0] - 1; 2];
        let toeplitz = |power: Tensor<1>| {
            small.fourier.kernel(&grid.fourier.array(&Spectrum::real(power)).around_origin(&lags)).re
        };
        let (exact, cautious) = (toeplitz(power.clone()), toeplitz(power + doubt));
        let size = 1.0 / crate::compute::scalar(cautious.clone().max()).max(1e-20);
        Self { small, exact: Spectrum::real(exact * size), cautious: Spectrum::real(cautious * size), size }
    }

    /// Improves `kernels` `[count, side, side]`, given the misfit's downhill gradient `pull`, and cuts
    /// off what is under a share `prune` of each one's peak.
    pub fn apply(&self, kernels: &Array, pull: Array, prune: f32) -> Array {
        let ([count, side], device) = ([kernels.shape[0], kernels.shape[1]], self.small.device());
        let length = self.small.fourier.shape()[0];
        let curve = |hessian: &Spectrum, kernels: Tensor<2>| {
            let padded =
                kernels.reshape([count, side, side]).pad([(0, 0), (0, length - side), (0, length - side)], 0.0);
            let curved =
                self.small.filter(padded.reshape([count, length * length]), hessian).reshape([count, length, length]);
            curved.narrow(1, 0, side).narrow(2, 0, side).reshape([count, side * side])
        };
        let barred = softened(kernels, GROWTH).map(|near| if near > 0.0 { 0.0 } else { -9.0 });
        let mut current = rows(kernels.clone(), device);
        let target = rows(pull.zip(&barred, |pull, barred| pull * self.size + barred), device)
            + curve(&self.exact, current.clone());
        let (mut ahead, mut floor) = (current.clone(), Tensor::<2>::full([count, 1], -1.0, device));
        for step in 0..STEPS {
            let moved = ahead.clone() - curve(&self.cautious, ahead) + target.clone();
            // Michelot's projection onto the simplex, from the last step's threshold.
            floor = floor.min_pair(moved.clone().max_dim(1) - 1e-6);
            for _ in 0..if step == 0 { 6 } else { 2 } {
                let above = relu(moved.clone() - floor.clone());
                floor = floor + (above.clone().sum_dim(1) - 1.0) / above.sign().sum_dim(1).clamp_min(1.0);
            }
            let next = relu(moved - floor.clone());
            ahead = next.clone() + (next.clone() - current) * (step as f32 / (step + 3) as f32);
            current = next;
        }
        let pruned = |kernel: Array| {
            let least = prune * stats::extremes(&kernel.values).1;
            summing_to_one(kernel.map(|value| if value >= least { value } else { 0.0 }))
        };
        Array::stack(&Array::new(&kernels.shape, values(current)).parts().map(pruned).collect::<Vec<_>>())
    }
}

pub fn summing_to_one(kernel: Array) -> Array {
    let sum = kernel.values.iter().sum::<f32>().max(f32::MIN_POSITIVE);
    kernel.map(|value| value / sum)
}
