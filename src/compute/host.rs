//! Moving values between tensors and host memory.

use burn::backend::Flex;
use burn::backend::flex::FlexTensor;
use burn::tensor::{Device, Int, Tensor, TensorData};
use rayon::prelude::*;

use super::device::{fail, largest_tensor, on_cpu};
use crate::frames::{Array, ArrayExt};

pub fn tensor<const D: usize>(values: Vec<f32>, shape: [usize; D], device: &Device) -> Tensor<D> {
    #[cfg(test)]
    super::testing::Trips::count(device, 1, 0);
    if values.len() > largest_tensor(device) {
        fail();
    }
    Tensor::from_data(TensorData::new(values, shape), device)
}

pub fn vector(values: Vec<f32>, device: &Device) -> Tensor<1> {
    let length = values.len();
    tensor(values, [length], device)
}

/// An array as `[first axis, all other axes]`.
pub fn rows(array: Array, device: &Device) -> Tensor<2> {
    let shape = [array.shape()[0], array.shape()[1..].iter().product()];
    tensor(array.into_values(), shape, device)
}

/// A tensor in host memory, in its own shape.
pub fn array<const D: usize>(tensor: Tensor<D>) -> Array {
    Array::new(&tensor.dims(), values(tensor))
}

pub fn indices(indices: impl IntoIterator<Item = usize>, device: &Device) -> Tensor<1, Int> {
    #[cfg(test)]
    super::testing::Trips::count(device, 1, 0);
    let indices: Vec<i32> = indices.into_iter().map(|index| index as i32).collect();
    let length = indices.len();
    Tensor::from_data(TensorData::new(indices, [length]), device)
}

pub fn values<const D: usize>(tensor: Tensor<D>) -> Vec<f32> {
    #[cfg(test)]
    super::testing::Trips::count(&tensor.device(), 0, 1);
    tensor.try_into_data().unwrap_or_else(|_| fail()).try_into_vec().expect("every tensor here holds f32")
}

/// The values of a large tensor on the CPU, to be overwritten. If it is shared, all threads copy it.
pub(super) fn taken(tensor: Tensor<2>) -> Vec<f32> {
    let Ok(flex) = tensor.clone().without_autodiff().try_into_primitive::<Flex>() else { return values(tensor) };
    drop(tensor);
    match flex.as_slice::<f32>() {
        Some(shared) if !flex.is_unique() => shared.par_iter().copied().collect(),
        _ => values(Tensor::<2>::from_primitive::<Flex>(flex)),
    }
}

pub fn scalar(tensor: Tensor<1>) -> f32 {
    values(tensor)[0]
}

/// The `rows`, each changed in host memory. A tensor that is not shared is overwritten.
pub fn map_rows(rows: Tensor<2>, change: impl Fn(&mut [f32])) -> Tensor<2> {
    let (shape, device, mut values) = (rows.dims(), rows.device(), taken(rows));
    values.chunks_mut(shape[1]).for_each(change);
    tensor(values, shape, &device)
}

/// Tensors `[size]` as the columns of one, `[size, N]`.
pub fn interleaved<const N: usize>(columns: [Tensor<1>; N]) -> Tensor<2> {
    let ([size], device) = (columns[0].dims(), columns[0].device());
    if !on_cpu(&device) {
        return Tensor::stack(columns.into(), 1);
    }
    // The CPU backends join so short an axis one value at a time.
    let lent = columns.each_ref().map(lend);
    let columns = lent.each_ref().map(|column| &column[..size]);
    let rows: Vec<[f32; N]> = (0..size).map(|i| std::array::from_fn(|column| columns[column][i])).collect();
    tensor(rows.into_flattened(), [size, N], &device)
}

/// The tensor with its two middle axes swapped.
pub fn swapped(all: Tensor<4>) -> Tensor<4> {
    let ([count, rows, columns, run], device) = (all.dims(), all.device());
    if !on_cpu(&device) || all.is_tracked() {
        return all.swap_dims(1, 2);
    }
    // The CPU backends move the last axis one value at a time.
    let (lent, mut values) = (lend(&all), Vec::with_capacity(count * rows * columns * run));
    for block in lent.chunks(rows * columns * run) {
        for (column, row) in (0..columns).flat_map(|column| (0..rows).map(move |row| (column, row))) {
            values.extend_from_slice(&block[(row * columns + column) * run..][..run]);
        }
    }
    tensor(values, [count, columns, rows, run], &device)
}

/// A tensor's values in C order, without a copy where the backend allows it.
pub(super) enum Lent {
    Shared(FlexTensor),
    Copied(Vec<f32>),
}

pub(super) fn lend<const D: usize>(tensor: &Tensor<D>) -> Lent {
    let tensor = tensor.clone().without_autodiff();
    match tensor.clone().try_into_primitive::<Flex>() {
        Ok(flex) if flex.as_slice::<f32>().is_some() => Lent::Shared(flex),
        _ => Lent::Copied(values(tensor)),
    }
}

impl std::ops::Deref for Lent {
    type Target = [f32];

    fn deref(&self) -> &[f32] {
        match self {
            Self::Shared(flex) => flex.as_slice().expect("checked when it was lent"),
            Self::Copied(values) => values,
        }
    }
}
