//! A microscope's blur of a volume that is cut out of a larger specimen.

use burn::tensor::{Device, Tensor};

use super::convolution::Convolution;
use super::linear::Operator;
use crate::compute::{Fourier, VolumeFilter, fast_length, map_rows, on_cpu, rows};
use crate::frames::{Array, ArrayExt};

/// The margin is a PSF's reach, so that light from one face never reaches the other, plus up to this. Then what lies just
/// outside one face cannot light the other either; without that, a bright border rings.
const OUTSIDE: [usize; 3] = [8, 16, 16];

/// From a specimen on a grid to the light in the stack, which lies in the grid's first corner. In the grid's other planes
/// and rows that is left at zero.
pub struct VolumeBlur {
    pub shape: [usize; 3],
    pub filter: VolumeFilter,
    /// The sum of the PSF's squares.
    pub energy: f32,
    /// The stack's planes and rows.
    recorded: [usize; 2],
    /// On a GPU: the convolution, and 1 in those.
    plain: Option<(Convolution, Tensor<2>)>,
}

impl VolumeBlur {
    /// The margin that a centred PSF of this shape needs.
    pub fn margin(psf: &[usize]) -> [usize; 3] {
        [0, 1, 2].map(|axis| psf[axis] / 2 + OUTSIDE[axis].min(psf[axis] / 2))
    }

    /// For a stack of this `extent`, which the `psf` does not reach beyond.
    pub fn new(psf: &Array, extent: [usize; 3], device: &Device) -> Self {
        let margin = Self::margin(psf.shape());
        let shape = [0, 1, 2].map(|axis| fast_length((extent[axis] + margin[axis]).max(2)));
        let plain = (!on_cpu(device)).then(|| {
            let (fourier, recorded) =
                (Fourier::new(&shape, device), Array::ones(vec![1, extent[0], extent[1], shape[2]]));
            (
                Convolution::new(&fourier, fourier.kernel(psf)),
                rows(recorded.padded(&[&[1], &shape[..]].concat()), device),
            )
        });
        Self {
            shape,
            filter: VolumeFilter::new(
                psf.parts().flat_map(|plane| plane.at_origin(&shape[1..]).into_values()).collect(),
                shape,
            ),
            energy: psf.pow2().sum(),
            recorded: [extent[0], extent[1]],
            plain,
        }
    }

    /// A stack, or a corner of it, on the grid: `[1, size]`.
    pub fn place(&self, stack: &Array, device: &Device) -> Tensor<2> {
        rows(stack.padded(&self.shape).insert_axis(ndarray::Axis(0)), device)
    }
}

impl Operator for VolumeBlur {
    fn apply(&self, specimens: Tensor<2>) -> Tensor<2> {
        match &self.plain {
            Some((blur, recorded)) => blur.apply(specimens) * recorded.clone(),
            None => {
                map_rows(specimens, |own| self.filter.apply(own, false, [self.shape[0], self.shape[1]], self.recorded))
            }
        }
    }

    fn adjoint(&self, stacks: Tensor<2>) -> Tensor<2> {
        match &self.plain {
            Some((blur, recorded)) => blur.adjoint(stacks * recorded.clone()),
            None => map_rows(stacks, |own| self.filter.apply(own, true, self.recorded, [self.shape[0], self.shape[1]])),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compute::testing::{assert_close, devices, noise};
    use crate::compute::values;
    use crate::frames::stats;

    #[test]
    fn it_is_the_sum_over_the_psf_on_every_device() {
        for (device, depth) in devices().into_iter().flat_map(|device| [1, 3, 9].map(|depth| (device.clone(), depth))) {
            let psf = noise(&[depth, 5, 3], 1);
            let blur = VolumeBlur::new(&psf, [5, 14, 9], &device);
            let specimen = noise(&blur.shape, 2);
            let shifted = psf.indexed_iter().map(|(at, tap)| {
                specimen.window(
                    &[0, 1, 2].map(|axis| (psf.shape()[axis] / 2) as isize - at[axis] as isize),
                    &[5, 14, blur.shape[2]],
                ) * *tap
            });
            let expected = shifted.reduce(|a, b| a + b).unwrap().padded(&blur.shape);
            assert_close(&values(blur.apply(blur.place(&specimen, &device))), &expected.values(), 1e-5);
            let back = values(blur.adjoint(blur.place(&expected, &device)));
            let (there, again) =
                (stats::dot(&expected.values(), &expected.values()), stats::dot(&back, &specimen.values()));
            assert!((again / there - 1.0).abs() < 1e-5, "the adjoint gives {again} for {there}");
        }
    }
}
