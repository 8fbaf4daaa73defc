//! The kernel step: least squares over kernels that are non-negative and sum to 1.

use burn::tensor::Tensor;
use burn::tensor::activation::relu;

use crate::compute::{Spectrum, combine, extrapolate, rows};
use crate::frames::{Array, ArrayExt};
use crate::operator::Grid;

/// Accelerated gradient steps. 45 and 60 were no better: stopping early smooths noisy kernels.
const STEPS: usize = 30;

/// A kernel spreads by at most this many pixels a round, which keeps specks from appearing far off.
const GROWTH: usize = 3;

/// Passes of Michelot's projection: from nothing, and from the last step's threshold.
const PASSES: [usize; 2] = [6, 2];

/// What is taken off a tap that is out of reach. No step adds more than a kernel's whole sum to one.
const BARRED: f32 = 9.0;

/// The misfit's Hessian in the kernel is the autocorrelation of the picture's gradients, so a step
/// costs a convolution on a grid of twice the kernel's size, whatever the picture's.
pub struct KernelStep<'a> {
    grid: &'a Grid,
    /// Has a kernel as both its frame and its support.
    small: Grid,
    /// 1 between the rows, or columns, that lie within [`GROWTH`] of each other: `[1, side, side]`.
    near: Tensor<3>,
}

/// The Hessian for one picture, without and with its uncertainty. Both are scaled by the step's size.
pub struct Hessian {
    exact: Spectrum,
    cautious: Spectrum,
    size: Tensor<1>,
}

impl<'a> KernelStep<'a> {
    pub fn new(grid: &'a Grid) -> Self {
        let near = Array::from_fn(&grid.support, |at| f32::from(at[0].abs_diff(at[1]) <= GROWTH));
        let small = Grid::new(&grid.support, &grid.support, grid.device());
        Self { grid, small, near: rows(near, grid.device()).unsqueeze() }
    }

    /// `power` is the spectrum of the picture's gradients, and `uncertainty` what their uncertainty adds to it.
    pub fn hessian(&self, power: Tensor<1>, uncertainty: Tensor<1>) -> Hessian {
        let (large, small, lags) = (&self.grid.fourier, &self.small.fourier, [2 * self.grid.support[0] - 1; 2]);
        let toeplitz = |power: Tensor<1>| {
            let correlation = large.around_origin(large.signal(&Spectrum::real(power)).unsqueeze(), &lags);
            small.spectrum(small.at_origin(correlation, &lags).flatten(0, 1)).re
        };
        let (exact, cautious) = (toeplitz(power.clone()), toeplitz(power + uncertainty));
        let size = cautious.clone().max().clamp_min(1e-20).recip();
        Hessian { exact: Spectrum::real(exact * size.clone()), cautious: Spectrum::real(cautious * size.clone()), size }
    }

    /// Improves `kernels` `[count, taps]`, given the misfit's downhill gradient `pull`, and cuts off
    /// what is under a share `prune` `[1]` of each one's peak.
    pub fn apply(&self, hessian: &Hessian, kernels: Tensor<2>, pull: Tensor<2>, prune: Tensor<1>) -> Tensor<2> {
        let ([count, taps], side, device) = (kernels.dims(), self.grid.support[0], self.grid.device());
        let length = self.small.fourier.shape()[0];
        let curve = |hessian: &Spectrum, kernels: Tensor<2>| {
            let padded =
                kernels.reshape([count, side, side]).pad([(0, 0), (0, length - side), (0, length - side)], 0.0);
            let curved = self
                .small
                .fourier
                .filter(padded.reshape([count, length * length]), hessian)
                .reshape([count, length, length]);
            curved.narrow(1, 0, side).narrow(2, 0, side).reshape([count, taps])
        };
        let within_reach =
            self.near.clone().matmul(kernels.clone().reshape([count, side, side])).matmul(self.near.clone());
        let barred = within_reach.reshape([count, taps]).lower_equal_elem(0.0).float() * BARRED;
        let target = pull * hessian.size.clone().unsqueeze() - barred + curve(&hessian.exact, kernels.clone());
        let mut current = kernels;
        let (mut ahead, mut floor) = (current.clone(), Tensor::<2>::full([count, 1], -1.0, device));
        for step in 0..STEPS {
            let moved = combine([(1.0, &ahead), (-1.0, &curve(&hessian.cautious, ahead.clone())), (1.0, &target)]);
            // Michelot's projection onto the simplex, from the last step's threshold.
            floor = floor.min_pair(moved.clone().max_dim(1) - 1e-6);
            for _ in 0..PASSES[step.min(1)] {
                let above = relu(moved.clone() - floor.clone());
                floor = floor + (above.clone().sum_dim(1) - 1.0) / above.sign().sum_dim(1).clamp_min(1.0);
            }
            let next = relu(moved - floor.clone());
            ahead = extrapolate(&next, &current, step as f32 / (step + 3) as f32);
            current = next;
        }
        let faint = (current.clone() - current.clone().max_dim(1) * prune.unsqueeze()).lower_elem(0.0);
        let pruned = current.mask_fill(faint, 0.0);
        pruned.clone() / pruned.sum_dim(1).clamp_min(f32::MIN_POSITIVE)
    }
}
