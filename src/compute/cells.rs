//! Between a volume on the device and its cells in host memory.

use burn::tensor::{Device, Tensor};
use rayon::prelude::*;

use super::host::{lend, tensor};
use crate::frames::{Array, ArrayExt};

/// The voxels of a cell along each axis. It is about as deep as it is wide in a stack's own units, and divides every
/// [`fast_length`](super::fourier::fast_length) but 1.
pub const CELL: [usize; 3] = [2, 4, 4];

/// The mean in each cell of a `volume` `[1, size]` of this `shape`.
pub fn cell_means(volume: &Tensor<2>, shape: [usize; 3]) -> Array {
    let cells = [0, 1, 2].map(|axis| shape[axis] / CELL[axis]);
    let (volume, mut means, share) =
        (lend(volume), Array::zeros(&cells[..]), (CELL.iter().product::<usize>() as f32).recip());
    let layers = volume.par_chunks(CELL[0] * shape[1] * shape[2]);
    means.values_mut().par_chunks_mut(cells[1] * cells[2]).zip(layers).for_each(|(means, layer)| {
        for (i, row) in layer.chunks(shape[2]).enumerate() {
            let means = &mut means[i % shape[1] / CELL[1] * cells[2]..];
            for (mean, run) in means.iter_mut().zip(row.as_chunks::<{ CELL[2] }>().0) {
                *mean += share * run.iter().sum::<f32>();
            }
        }
    });
    means
}

/// The volume `[1, size]` in which each voxel has its cell's value.
pub fn of_cells(cells: &Array, device: &Device) -> Tensor<2> {
    let (height, width, values) = (cells.shape()[1], cells.shape()[2], cells.values());
    let mut volume = vec![[0.0; CELL[2]]; cells.len() * CELL[0] * CELL[1]];
    volume.par_chunks_mut(height * CELL[1] * width).enumerate().for_each(|(slice, plane)| {
        for (i, row) in plane.chunks_mut(width).enumerate() {
            let line = &values[(slice / CELL[0] * height + i / CELL[1]) * width..];
            row.iter_mut().zip(line).for_each(|(run, &value)| *run = [value; CELL[2]]);
        }
    });
    let volume = volume.into_flattened();
    let size = volume.len();
    tensor(volume, [1, size], device)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compute::testing::{assert_close, noise};
    use crate::compute::values;

    #[test]
    fn a_cell_s_voxels_get_its_value_and_give_it_back() {
        let cells = noise(&[2, 3, 5], 1);
        let volume = of_cells(&cells, &Device::flex());
        assert_eq!(values(volume.clone()), cells.resampled(&[4, 12, 20], |axis, i| i / CELL[axis]).into_values());
        assert_close(&cell_means(&volume, [4, 12, 20]).values(), &cells.values(), 1e-6);
    }
}
