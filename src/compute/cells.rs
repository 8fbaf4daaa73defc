//! Between a volume on the device and its cells in host memory.

use burn::tensor::Tensor;
use rayon::prelude::*;

use super::device::on_cpu;
use super::fused::{Formula, fused, overwrite};
use super::host::{lend, taken, tensor};
use crate::frames::{Array, ArrayExt};

/// The voxels of a cell along each axis. It is about as deep as it is wide in a stack's own units, and divides every
/// [`fast_length`](super::fourier::fast_length) but 1.
pub const CELL: [usize; 3] = [2, 4, 4];

/// The mean in each cell of a `volume` `[1, size]` of this `shape`.
pub fn cell_means(volume: &Tensor<2>, shape: [usize; 3]) -> Array {
    means(shape, &lend(volume), |_, _| ())
}

/// The same of what [`fused`] would give, which the CPU then never holds.
pub fn cell_means_of<const N: usize>(
    formula: &impl Formula<N>,
    own: &Tensor<2>,
    inputs: [&Tensor<2>; N],
    shape: [usize; 3],
) -> Array {
    if !on_cpu(&own.device()) {
        return cell_means(&fused(formula, own.clone(), inputs), shape);
    }
    let lent = inputs.map(lend);
    means(shape, &lend(own), |start, own| overwrite(formula, start, own, lent.each_ref().map(|values| &**values)))
}

/// Each plane of the `volume` is changed first, given where it starts.
fn means(shape: [usize; 3], volume: &[f32], change: impl Fn(usize, &mut [f32]) + Sync) -> Array {
    let (cells, size) = ([0, 1, 2].map(|axis| shape[axis] / CELL[axis]), shape[1] * shape[2]);
    let (mut means, share) = (Array::zeros(&cells[..]), (CELL.iter().product::<usize>() as f32).recip());
    let layers = means.values_mut().chunks_mut(cells[1] * cells[2]).zip(volume.chunks(CELL[0] * size));
    layers.enumerate().par_bridge().for_each_init(Vec::new, |plane, (layer, (means, planes))| {
        let mut sums = vec![0.0; cells[1] * shape[2]];
        for (i, own) in (layer * CELL[0]..).zip(planes.chunks(size)) {
            own.clone_into(plane);
            change(i * size, plane);
            for (sums, rows) in sums.chunks_mut(shape[2]).zip(plane.chunks(CELL[1] * shape[2])) {
                rows.chunks(shape[2]).for_each(|row| sums.iter_mut().zip(row).for_each(|(sum, own)| *sum += own));
            }
        }
        for (mean, run) in means.iter_mut().zip(sums.as_chunks::<{ CELL[2] }>().0) {
            *mean = share * run.iter().sum::<f32>();
        }
    });
    means
}

/// The volume `[1, size]` in which each voxel has its cell's value. It takes the place of an `old` one.
pub fn of_cells(cells: &Array, old: Tensor<2>) -> Tensor<2> {
    let (height, width, device, size) = (cells.shape()[1], cells.shape()[2], old.device(), old.dims()[1]);
    let (cells, mut volume) = (cells.values(), if on_cpu(&device) { taken(old) } else { vec![0.0; size] });
    volume.par_chunks_mut(height * CELL[1] * width * CELL[2]).enumerate().for_each(|(slice, plane)| {
        let lines = cells[slice / CELL[0] * height * width..].chunks(width);
        for (rows, line) in plane.chunks_mut(CELL[1] * width * CELL[2]).zip(lines) {
            let (first, rest) = rows.split_at_mut(width * CELL[2]);
            first.as_chunks_mut().0.iter_mut().zip(line).for_each(|(run, &value)| *run = [value; CELL[2]]);
            rest.chunks_mut(first.len()).for_each(|row| row.copy_from_slice(first));
        }
    });
    tensor(volume, [1, size], &device)
}

#[cfg(test)]
mod tests {
    use burn::tensor::Device;

    use super::*;
    use crate::compute::testing::{assert_close, devices, noise};
    use crate::compute::{Operand, rows, values};

    struct Rise;

    impl Formula<1> for Rise {
        fn value<I: Operand>(&self, own: I::Value, [other]: [I; 1]) -> I::Value {
            other.at(7) * own
        }

        fn reach(&self) -> usize {
            7
        }
    }

    #[test]
    fn a_formula_s_means_are_those_of_its_values() {
        for device in devices() {
            let shape = [4, 36, 60];
            let [a, b] = [1, 2].map(|stream| rows(noise(&[1, shape.iter().product()], stream), &device));
            let expected = cell_means(&Rise.value(a.clone(), [&b]), shape);
            assert_close(&cell_means_of(&Rise, &a, [&b], shape).values(), &expected.values(), 1e-6);
        }
    }

    #[test]
    fn a_cell_s_voxels_get_its_value_and_give_it_back() {
        let cells = noise(&[2, 3, 5], 1);
        let volume = of_cells(&cells, Tensor::ones([1, 960], &Device::flex()));
        assert_eq!(values(volume.clone()), cells.resampled(&[4, 12, 20], |axis, i| i / CELL[axis]).into_values());
        assert_close(&cell_means(&volume, [4, 12, 20]).values(), &cells.values(), 1e-6);
    }
}
