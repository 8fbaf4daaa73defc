//! Fourier transforms as matrix products, which any device can run.

use std::f64::consts::TAU;

use burn::tensor::{Device, Tensor};

use super::host::tensor;
use super::spectrum::multiply;

/// The longest axis done as one product; longer ones are split into two factors.
const DIRECT: usize = 256;

/// The largest prime factor whose matrix, at 16 bytes an entry, is worth holding.
const LARGEST_PRIME: usize = 2048;

/// Unnormalised transforms of one shape, with axes in the same order as [`super::fft::Plan`].
pub struct Products {
    /// Each axis's length, and its forward and inverse transform.
    axes: Vec<(usize, [Axis; 2])>,
}

enum Axis {
    /// A real matrix `[2 length, 2 length]` that acts on interleaved complex values.
    Direct(Tensor<2>),
    /// Cooley and Tukey's split of the length into `rows × columns`.
    Split { rows: usize, columns: usize, down: Box<Axis>, twiddles: Tensor<3>, across: Box<Axis> },
}

impl Products {
    /// `None` if a length has too large a prime factor.
    pub fn new(shape: &[usize], device: &Device) -> Option<Self> {
        let axis =
            |&length: &usize| Some((length, [Axis::new(length, -1.0, device)?, Axis::new(length, 1.0, device)?]));
        Some(Self { axes: shape.iter().map(axis).collect::<Option<_>>()? })
    }

    /// Transforms complex signals `[count, size, 2]`.
    pub fn forward(&self, mut data: Tensor<3>) -> Tensor<3> {
        for (axis, (length, [forward, _])) in self.axes.iter().enumerate().rev() {
            data = forward.apply(data);
            if axis > 0 {
                data = transpose(data, *length);
            }
        }
        data
    }

    /// Undoes [`forward`](Self::forward), but for a factor of the signal's size.
    pub fn inverse(&self, mut data: Tensor<3>) -> Tensor<3> {
        let size = data.dims()[1];
        for (axis, (length, [_, inverse])) in self.axes.iter().enumerate() {
            if axis > 0 {
                data = transpose(data, size / length);
            }
            data = inverse.apply(data);
        }
        data
    }
}

impl Axis {
    fn new(length: usize, sign: f64, device: &Device) -> Option<Self> {
        let root = |power: usize| {
            let (sin, cos) = (sign * TAU * (power % length) as f64 / length as f64).sin_cos();
            [cos as f32, sin as f32]
        };
        match (2..=length.isqrt()).rev().find(|&factor| length.is_multiple_of(factor)) {
            Some(rows) if length > DIRECT => {
                let columns = length / rows;
                let twiddles = (0..length).flat_map(|i| root(i / rows * (i % rows))).collect();
                Some(Self::Split {
                    rows,
                    columns,
                    down: Box::new(Self::new(rows, sign, device)?),
                    twiddles: tensor(twiddles, [1, length, 2], device),
                    across: Box::new(Self::new(columns, sign, device)?),
                })
            }
            _ if length > LARGEST_PRIME => None,
            _ => {
                let entries = (0..2 * length * length).flat_map(|i| {
                    let (row, column) = (i / length, i % length);
                    let [re, im] = root(row / 2 * column);
                    if row % 2 == 0 { [re, im] } else { [-im, re] }
                });
                Some(Self::Direct(tensor(entries.collect(), [2 * length, 2 * length], device)))
            }
        }
    }

    /// Transforms every run of this axis's length in `[count, size, 2]`.
    fn apply(&self, data: Tensor<3>) -> Tensor<3> {
        let shape = data.dims();
        let values = shape[0] * shape[1];
        match self {
            Self::Direct(matrix) => {
                let width = matrix.dims()[0];
                data.reshape([2 * values / width, width]).matmul(matrix.clone()).reshape(shape)
            }
            Self::Split { rows, columns, down, twiddles, across } => {
                let runs = data.reshape([values / (rows * columns), rows * columns, 2]);
                let turned = multiply(down.apply(transpose(runs, *columns)), twiddles.clone());
                transpose(across.apply(transpose(turned, *rows)), *columns).reshape(shape)
            }
        }
    }
}

/// Transposes each signal of `[count, size, 2]`, seen as a matrix of this `width`.
fn transpose(data: Tensor<3>, width: usize) -> Tensor<3> {
    let [count, size, _] = data.dims();
    data.reshape([count, size / width, width, 2]).swap_dims(1, 2).reshape([count, size, 2])
}
