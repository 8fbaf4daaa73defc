//! The fast Fourier transform on a GPU, in Stockham's arrangement, which needs no reordering between its passes.

use std::f64::consts::TAU;

use burn::tensor::{Device, Tensor};
use burn_cubecl::cubecl::{self, calculate_cube_count_elemwise};
use burn_cubecl::kernel::into_contiguous;
use burn_wgpu::{CubeTensor, Wgpu};
use cubecl::prelude::*;

use super::host::vector;

/// A pass reads and writes all values once, so it pays to join many transforms in each.
const RADIX: usize = 16;

/// A prime factor is one pass, which costs that many products for each value.
const LARGEST_PRIME: usize = 2048;

/// Unnormalised transforms of one shape, with axes in the same order as [`super::fft::Plan`].
pub struct Stockham {
    axes: Vec<Axis>,
}

struct Axis {
    length: usize,
    /// The values from one of its samples to the next.
    stride: usize,
    radices: Vec<usize>,
    /// The cosine and the sine of each whole share of a turn.
    roots: Tensor<1>,
}

/// Joins `radix` transforms of length `done` into each new one.
#[derive(CubeType, CubeLaunch)]
struct Pass {
    length: usize,
    stride: usize,
    done: usize,
    radix: usize,
    sign: f32,
    /// The steps along the axis and across it: where it reads, and where it writes.
    from_along: usize,
    from_across: usize,
    to_along: usize,
    to_across: usize,
}

#[cube(launch)]
fn butterflies(input: &[f32], roots: &[f32], output: &mut [f32], pass: &Pass) {
    if 2 * ABSOLUTE_POS < output.len() {
        let start = ABSOLUTE_POS - ABSOLUTE_POS % (pass.length * pass.stride);
        let (frequency, lane) = (ABSOLUTE_POS / pass.stride % pass.length, ABSOLUTE_POS % pass.stride);
        let joined = pass.done * pass.radix;
        let first = frequency / joined * pass.done + frequency % pass.done;
        let turn = frequency % joined * (pass.length / joined);
        let mut re = 0.0f32;
        let mut im = 0.0f32;
        for term in 0..pass.radix {
            let sample = first + term * (pass.length / pass.radix);
            let from = 2 * (start + sample * pass.from_along + lane * pass.from_across);
            let root = 2 * (term * turn % pass.length);
            let (cos, sin) = (roots[root], roots[root + 1] * pass.sign);
            re += input[from] * cos - input[from + 1] * sin;
            im += input[from] * sin + input[from + 1] * cos;
        }
        let to = 2 * (start + frequency * pass.to_along + lane * pass.to_across);
        output[to] = re;
        output[to + 1] = im;
    }
}

#[cube(launch)]
fn products(a: &[f32], b: &[f32], output: &mut [f32], sign: f32) {
    let at = 2 * ABSOLUTE_POS;
    if at < output.len() {
        let (re, im, other) = (a[at], a[at + 1] * sign, at % b.len());
        output[at] = re * b[other] - im * b[other + 1];
        output[at + 1] = re * b[other + 1] + im * b[other];
    }
}

/// The result of a kernel of two inputs, which has a thread for each of the first one's complex values.
fn launch<const D: usize>(
    data: Tensor<3>,
    other: Tensor<D>,
    kernel: impl FnOnce(&Client, CubeCount, CubeDim, [BufferArg; 3]),
) -> Tensor<3> {
    let flat = |own: Tensor<1>| into_contiguous(own.try_into_primitive::<Wgpu>().expect("it is on the GPU"));
    let (shape, values) = (data.dims(), data.shape().num_elements());
    let output = flat(Tensor::empty([values], &data.device()));
    let (client, dim) = (&output.client, CubeDim::new(&output.client, values / 2));
    let buffers = [flat(data.flatten(0, 2)), flat(other.flatten(0, D - 1)), output.clone()];
    kernel(
        client,
        calculate_cube_count_elemwise(client, values / 2, dim),
        dim,
        buffers.map(CubeTensor::into_buffer_arg),
    );
    Tensor::<1>::from_primitive::<Wgpu>(output).reshape(shape)
}

/// The factors of a `length`, as large as the [`RADIX`] allows.
fn radices(mut length: usize) -> Option<Vec<usize>> {
    let mut radices = Vec::new();
    while length > 1 {
        radices.push((2..=RADIX).rev().chain(RADIX..=LARGEST_PRIME).find(|&radix| length.is_multiple_of(radix))?);
        length /= radices[radices.len() - 1];
    }
    Some(radices)
}

impl Stockham {
    /// `None` if a length has too large a prime factor, or the kernel's 32 bits could not count its roots.
    pub fn new(shape: &[usize], device: &Device) -> Option<Self> {
        let axis = |(axis, &length): (usize, &usize)| {
            let root = |i: usize| [f64::cos, f64::sin].map(|of| of(TAU * i as f64 / length as f64) as f32);
            let fits = |radices: &Vec<usize>| radices.iter().all(|radix| u32::try_from(radix * length).is_ok());
            let (radices, stride) = (radices(length).filter(fits)?, shape[axis + 1..].iter().product());
            Some(Axis { length, stride, radices, roots: vector((0..length).flat_map(root).collect(), device) })
        };
        Some(Self { axes: shape.iter().enumerate().map(axis).collect::<Option<_>>()? })
    }

    /// Transforms complex signals `[count, size, 2]`.
    pub fn forward(&self, data: Tensor<3>) -> Tensor<3> {
        self.axes.iter().enumerate().rev().fold(data, |data, (i, axis)| axis.transform(data, -1.0, [false, i == 0]))
    }

    /// Undoes [`forward`](Self::forward), but for a factor of the signal's size.
    pub fn inverse(&self, data: Tensor<3>) -> Tensor<3> {
        self.axes.iter().enumerate().fold(data, |data, (i, axis)| axis.transform(data, 1.0, [i == 0, false]))
    }

    /// The product of spectra `[count, size, 2]` and `[count or 1, size, 2]`, with the first `conjugated` or not.
    pub fn multiply(&self, a: Tensor<3>, b: Tensor<3>, conjugated: bool) -> Tensor<3> {
        launch(a, b, |client, count, dim, [a, b, output]| {
            products::launch(client, count, dim, a, b, output, if conjugated { -1.0 } else { 1.0 });
        })
    }
}

impl Axis {
    /// Before and after, the axis is in its own place, or else `last`.
    fn transform(&self, mut data: Tensor<3>, sign: f32, last: [bool; 2]) -> Tensor<3> {
        let (&Self { length, stride, .. }, mut done) = (self, 1);
        for &radix in &self.radices {
            let [from, to] = [last[0] && done == 1, last[1] && done * radix == length]
                .map(|last| if last { [1, length] } else { [stride, 1] });
            data = launch(data, self.roots.clone(), |client, count, dim, [input, roots, output]| {
                let pass = PassLaunch::new(length, stride, done, radix, sign, from[0], from[1], to[0], to[1]);
                butterflies::launch(client, count, dim, input, roots, output, pass);
            });
            done *= radix;
        }
        data
    }
}
