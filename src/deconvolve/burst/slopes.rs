//! A picture's slopes, and the total-variation steps that keep them sparse.

use burn::tensor::{Tensor, s};

use crate::compute::{Spectrum, rows, values};
use crate::deconvolve::grid::Grid;
use crate::frames::Array;

/// ADMM's shrinkage threshold, in units of the frames' typical slope. From 0.4 to 2 did alike.
pub const KNEE: f32 = 0.8;

/// ADMM steps between two refills of what is unseen.
const STEPS: usize = 3;

/// Colour differences are this much smoother than brightness. From 2 to 3 did alike.
const CHROMA: f32 = 2.0;

/// Pictures `[count, size]` of this shape, each pixel replaced by its next or last along an axis.
fn moved(pictures: Tensor<2>, shape: [usize; 2], axis: usize, next: bool) -> Tensor<2> {
    let (dims, flat) = (pictures.dims(), pictures.flatten::<1>(0, 1));
    let (all, step, last) = (dims[0] * dims[1], [shape[1], 1][axis], shape[axis] - 1);
    let (cut, from, to) = if next { (step, 0, last) } else { (all - step, last, 0) };
    // Rolling all values as one run is a plain copy, and leaves only one edge to put right.
    let rolled = Tensor::cat(vec![flat.clone().narrow(0, cut, all - cut), flat.clone().narrow(0, 0, cut)], 0);
    let [rolled, lines] = [rolled, flat].map(|values| values.reshape([all / (step * shape[axis]), shape[axis], step]));
    rolled.slice_assign(s![.., to..to + 1, ..], lines.narrow(1, from, 1)).reshape(dims)
}

/// The differences to the next row and to the next column, wrapping around.
pub fn slopes(pictures: Tensor<2>, shape: [usize; 2]) -> [Tensor<2>; 2] {
    [0, 1].map(|axis| moved(pictures.clone(), shape, axis, true) - pictures.clone())
}

/// The adjoint of [`slopes`].
pub fn slopes_adjoint([down, across]: [Tensor<2>; 2], shape: [usize; 2]) -> Tensor<2> {
    moved(down.clone(), shape, 0, false) - down + moved(across.clone(), shape, 1, false) - across
}

/// The squared slope at each pixel of a picture, or of each of several.
pub fn energy(pictures: &Array) -> Array {
    let shape = *pictures.shape.last_chunk().expect("pictures have two axes");
    let flat = pictures.clone().reshaped(&[pictures.values.len() / (shape[0] * shape[1]), shape[0] * shape[1]]);
    let [down, across] = slopes(rows(flat, &burn::tensor::Device::flex()), shape);
    Array::new(&pictures.shape, values(down.square() + across.square()))
}

/// Means over squares of this radius in the last two axes.
pub fn softened(pictures: &Array, radius: usize) -> Array {
    pictures.box_blurred(pictures.shape.len() - 2, radius).box_blurred(pictures.shape.len() - 1, radius)
}

pub fn shape(grid: &Grid) -> [usize; 2] {
    [0, 1].map(|axis| grid.fourier.shape()[axis])
}

/// ADMM on ½ Σᵢ ‖kᵢ ⊛ x − yᵢ‖² + weight · TV(x), for a picture x `[planes, size]`: its brightness, and
/// then any colour differences.
pub struct Sharpener<'a> {
    grid: &'a Grid,
    /// The power spectrum of the slopes.
    pub roughness: Tensor<1>,
    duals: [Tensor<2>; 2],
}

/// How slopes are penalised.
pub struct Smoothness {
    /// `[1]`.
    pub weight: Tensor<1>,
    /// Above 0, strong slopes are spared, as by a logarithm.
    pub sparing: f32,
    /// Whether a slope's size is pooled with its neighbours', which keeps fine texture.
    pub pooled: bool,
}

impl<'a> Sharpener<'a> {
    pub fn new(grid: &'a Grid, picture: &Tensor<2>) -> Self {
        let roughness = grid.fourier.per_frequency(|radians| radians.iter().map(|w| 2.0 - 2.0 * w.cos()).sum());
        Self { grid, roughness, duals: [picture.zeros_like(), picture.zeros_like()] }
    }

    /// A few steps from `picture`, given each plane's Σᵢ conj(Kᵢ) Yᵢ and the kernels' Σᵢ |Kᵢ|².
    pub fn run(
        &mut self,
        mut picture: Tensor<2>,
        data: &[Spectrum],
        power: &Tensor<1>,
        smoothness: Smoothness,
    ) -> Tensor<2> {
        let (grid, shape) = (self.grid, shape(self.grid));
        // Brightness, and then the colour differences together.
        let groups =
            [(0..1, 1.0), (1..data.len(), CHROMA * CHROMA)].into_iter().filter(|(planes, _)| !planes.is_empty());
        let solvers: Vec<_> = groups
            .map(|(planes, stiffness)| {
                let coupling = smoothness.weight.clone() * (stiffness / KNEE);
                let inverse = (power.clone() + self.roughness.clone() * coupling.clone()).clamp_min(1e-12).recip();
                let fitted = data[planes.clone()].iter().map(|data| grid.fourier.signal(&data.scaled(inverse.clone())));
                (planes, stiffness, Tensor::stack::<2>(fitted.collect(), 0), Spectrum::real(inverse * coupling))
            })
            .collect();
        for _ in 0..STEPS {
            let [down, across] = slopes(picture, shape);
            let steep = [down + self.duals[0].clone(), across + self.duals[1].clone()];
            let squares = steep[0].clone().square() + steep[1].clone().square();
            let weighted = solvers.iter().flat_map(|(planes, stiffness, ..)| {
                planes.clone().map(|plane| squares.clone().narrow(0, plane, 1) * *stiffness)
            });
            let mut squares = weighted.reduce(|a, b| a + b).expect("there is a plane");
            for axis in (0..2).filter(|_| smoothness.pooled) {
                squares =
                    (moved(squares.clone(), shape, axis, true) + moved(squares.clone(), shape, axis, false) + squares)
                        * (1.0 / 3.0);
            }
            let share = ((squares.clone().sqrt() + squares * smoothness.sparing) * (1.0 / KNEE)).clamp_min(1.0).recip();
            self.duals = steep.clone().map(|steep| steep * share.clone());
            let kept = share * -2.0 + 1.0;
            let pull = slopes_adjoint(steep.map(|steep| steep * kept.clone()), shape);
            let solved = solvers.iter().map(|(planes, _, fitted, filter)| {
                grid.filter(pull.clone().narrow(0, planes.start, planes.len()), filter) + fitted.clone()
            });
            picture = Tensor::cat(solved.collect(), 0);
        }
        picture
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compute::testing::{assert_close, devices, noise};
    use crate::compute::value_and_gradient;

    #[test]
    fn slopes_wrap_around_within_each_picture() {
        let pictures = noise(&[2, 5, 7], 1);
        for device in devices() {
            for (found, next) in slopes(rows(pictures.clone(), &device), [5, 7]).into_iter().zip([[0, 1, 0], [0, 0, 1]])
            {
                assert_eq!(values(found), pictures.window(&next, &pictures.shape).zip(&pictures, |a, b| a - b).values);
            }
        }
    }

    #[test]
    fn the_adjoint_of_the_slopes_is_their_gradient() {
        for device in devices() {
            let [picture, down, across] = [1, 2, 3].map(|stream| rows(noise(&[2, 35], stream), &device));
            let against = |[a, b]: [Tensor<2>; 2]| (a * down.clone() + b * across.clone()).sum();
            let gradient = value_and_gradient(&picture, |picture| against(slopes(picture, [5, 7]))).1;
            assert_close(&values(slopes_adjoint([down.clone(), across.clone()], [5, 7])), &values(gradient), 1e-6);
        }
    }
}
