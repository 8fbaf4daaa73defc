//! The kernel step: least squares over kernels that are not negative.

use burn::tensor::Tensor;
use burn::tensor::activation::relu;

use crate::compute::{Spectra, Spectrum, combine, extrapolate, row_dots, rows};
use crate::frames::{Array, ArrayExt};
use crate::operator::Grid;

/// A kernel spreads by at most this many pixels a round, which keeps specks from appearing far off.
const GROWTH: usize = 3;

/// Passes of Michelot's projection: from nothing, and from the last step's threshold.
const PASSES: [usize; 2] = [6, 2];

/// What is taken off a tap that is out of reach. No step adds more than a kernel's whole sum to one.
const BARRED: f32 = 9.0;

/// How kernels are fitted.
#[derive(Clone, Copy)]
pub struct Constraints {
    /// Whether they sum to 1 while they are. They cannot if the picture has only some of its edges.
    pub simplex: bool,
    /// Accelerated gradient steps. Stopping early smooths noisy kernels.
    pub steps: usize,
    /// They lose what is under this share of their typical tap.
    pub pruning: f32,
    /// How strongly their light is drawn to their centroid, in typical taps at their typical distance from it.
    pub compactness: f32,
    /// How strongly they stay as they are, in noise variances.
    pub damping: f32,
}

/// The misfit's Hessian in the kernel is the autocorrelation of the picture's gradients, so a step
/// costs a convolution on a grid of twice the kernel's size, whatever the picture's.
pub struct KernelStep<'a> {
    grid: &'a Grid,
    /// Has a kernel as both its frame and its support.
    small: Grid,
    /// 1 between the rows, or columns, that lie within [`GROWTH`] of each other: `[1, side, side]`.
    near: Tensor<3>,
    /// Each tap's row and column, `[1, taps]`.
    places: [Tensor<2>; 2],
}

/// The equations `hessian` ⊛ new = correlation + `inertia` ⊛ old for one picture, scaled by the step's `size`.
pub struct Normal {
    hessian: Spectrum,
    inertia: Spectrum,
    size: Tensor<1>,
}

impl<'a> KernelStep<'a> {
    pub fn new(grid: &'a Grid) -> Self {
        let near = Array::from_fn(&grid.support, |at| f32::from(at[0].abs_diff(at[1]) <= GROWTH));
        let small = Grid::new(&grid.support, &grid.support, grid.device());
        let places = [1, 2]
            .map(|axis| rows(Array::from_fn(&[&[1], &grid.support[..]].concat(), |at| at[axis] as f32), grid.device()));
        Self { grid, small, places, near: rows(near, grid.device()).unsqueeze() }
    }

    /// From two spectra on the picture's grid: the `hessian`, and that of the part of the correlation that is `known`. The
    /// `damping` holds a kernel to the old one.
    pub fn normal(&self, hessian: Tensor<1>, known: &Spectra, damping: Tensor<1>) -> Normal {
        let (large, small, lags) = (&self.grid.fourier, &self.small.fourier, [2 * self.grid.support[0] - 1; 2]);
        let toeplitz = |correlation: Tensor<2>| {
            small.spectrum(small.at_origin(large.around_origin(correlation, &lags), &lags).flatten(0, 1))
        };
        let hessian = toeplitz(large.signal(&Spectrum::real(hessian)).unsqueeze()).re + damping.clone();
        let (known, size) = (toeplitz(large.frames(known, None)), hessian.clone().max().clamp_min(1e-20).recip());
        Normal {
            hessian: Spectrum::real(hessian * size.clone()),
            inertia: Spectrum { re: damping - known.re, im: -known.im }.scaled(size.clone()),
            size,
        }
    }

    /// Improves `kernels` `[count, taps]`, given each frame's `correlation` with the picture's edges.
    pub fn apply(
        &self,
        normal: &Normal,
        kernels: Tensor<2>,
        correlation: Tensor<2>,
        constraints: Constraints,
    ) -> Tensor<2> {
        let ([count, taps], side, device) = (kernels.dims(), self.grid.support[0], self.grid.device());
        let length = self.small.fourier.shape()[0];
        let curve = |filter: &Spectrum, kernels: Tensor<2>| {
            let padded =
                kernels.reshape([count, side, side]).pad([(0, 0), (0, length - side), (0, length - side)], 0.0);
            let curved = self
                .small
                .fourier
                .filter(padded.reshape([count, length * length]), filter)
                .reshape([count, length, length]);
            curved.narrow(1, 0, side).narrow(2, 0, side).reshape([count, taps])
        };
        let within_reach =
            self.near.clone().matmul(kernels.clone().reshape([count, side, side])).matmul(self.near.clone());
        let barred = within_reach.reshape([count, taps]).lower_equal_elem(0.0).float() * BARRED;
        let [down, across] = self.places.clone().map(|places| (places.clone() - row_dots(&kernels, &places)).square());
        let distances = down + across;
        let pull = typical(&kernels) * (normal.hessian.re.clone().mean() * constraints.compactness).unsqueeze()
            / (row_dots(&kernels, &distances) + 1.0);
        let target = correlation * normal.size.clone().unsqueeze() - barred - distances * pull
            + curve(&normal.inertia, kernels.clone());
        let mut current = kernels.clone();
        let (mut ahead, mut floor) = (current.clone(), Tensor::<2>::full([count, 1], -1.0, device));
        for step in 0..constraints.steps {
            let mut moved = combine([(1.0, &ahead), (-1.0, &curve(&normal.hessian, ahead.clone())), (1.0, &target)]);
            if constraints.simplex {
                // Michelot's projection, from the last step's threshold.
                floor = floor.min_pair(moved.clone().max_dim(1) - 1e-6);
                for _ in 0..PASSES[step.min(1)] {
                    let above = relu(moved.clone() - floor.clone());
                    floor = floor + (above.clone().sum_dim(1) - 1.0) / above.sign().sum_dim(1).clamp_min(1.0);
                }
                moved = moved - floor.clone();
            }
            let next = relu(moved);
            ahead = extrapolate(&next, &current, step as f32 / (step + 3) as f32);
            current = next;
        }
        // A trace of the old kernel remains where nothing else does.
        let normalised = |kernels: Tensor<2>| kernels.clone() / kernels.sum_dim(1).clamp_min(f32::MIN_POSITIVE);
        let found = normalised(current + kernels * 1e-9);
        let faint = (found.clone() - typical(&found) * constraints.pruning).lower_elem(0.0);
        normalised(found.mask_fill(faint, 0.0))
    }
}

/// Each kernel's typical tap, `[count, 1]`: their geometric mean by light, which a spot where the camera rested does not rule.
fn typical(kernels: &Tensor<2>) -> Tensor<2> {
    row_dots(&kernels.clone().clamp_min(f32::MIN_POSITIVE).log(), kernels).exp()
}
