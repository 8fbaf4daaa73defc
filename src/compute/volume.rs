//! Circular convolution of one real volume, on all cores.
//!
//! Its planes are transformed, and each frequency is then convolved along the depth tap by tap. For the depth of a tile, that
//! takes less than transposing the volume for a third transform.

use std::f32::consts::TAU;
use std::sync::{Mutex, PoisonError};

use ndarray::{ArrayViewMut2, Axis};
use pulp::Simd;
use rayon::prelude::*;
use rustfft::num_complex::Complex32;

use super::fft::transforms;
use super::planes::{Buffers, Planes};

/// The frequencies that are convolved together.
const COLUMNS: usize = 256;

/// The planes that are summed together: with two sums each, they fill AVX2's 16 registers.
const TOGETHER: usize = 6;

/// A filter on a grid. Spectra are `[planes, frequencies]`.
pub struct VolumeFilter {
    shape: [usize; 3],
    planes: Planes,
    /// The spectra of the filter's planes, over the gain of a transform and its inverse.
    taps: Vec<Complex32>,
    spectrum: Mutex<Vec<Complex32>>,
}

impl VolumeFilter {
    /// On a grid of this `shape`, whose width is even. The `taps` are an odd number of its planes, around the first.
    pub fn new(mut taps: Vec<f32>, shape: [usize; 3]) -> Self {
        let (planes, size) = (Planes::new([shape[1], shape[2] / 2].map(transforms)), shape[1] * shape[2]);
        let [mut spectra, spectrum] =
            [taps.len() / size, shape[0]].map(|count| vec![Complex32::ZERO; count * planes.frequencies()]);
        let mut filter = Self { shape, planes, taps: Vec::new(), spectrum: Mutex::new(spectrum) };
        taps.iter_mut().for_each(|tap| *tap *= 2.0 / size as f32);
        filter.forward(&taps, shape[1], &mut spectra);
        filter.taps = spectra;
        filter
    }

    /// About this many frequencies, spread over them all: their radians per voxel along each axis, and the power passed.
    pub fn samples(&self, count: usize) -> impl Iterator<Item = ([f32; 3], f32)> {
        /// A prime that no grid's length is a multiple of.
        const STRIDE: usize = 1_000_003;
        let ([depth, height, width], frequencies) = (self.shape, self.planes.frequencies());
        (0..count.min(depth * frequencies)).map(move |i| {
            let i = (i + 1) * STRIDE % (depth * frequencies);
            let at = [i % depth, i / depth % height, i / depth / height];
            let radians = [0, 1, 2].map(|axis| TAU * at[axis] as f32 / self.shape[axis] as f32);
            let (taps, turn) = (self.taps[i / depth..].iter().step_by(frequencies), Complex32::cis(radians[0]));
            let passed = taps.fold(Complex32::ZERO, |sum, tap| sum * turn + tap);
            (radians, (passed * (height * width / 2) as f32).norm_sqr())
        })
    }

    /// Passes the `volume` through the filter, or through its mirror image if `reversed`. Of the volume only so many planes and
    /// rows are `given`, and of the result only so many are `wanted`; the rest are zero.
    pub fn apply(&self, volume: &mut [f32], reversed: bool, given: [usize; 2], wanted: [usize; 2]) {
        let [_, height, width] = self.shape;
        let mut spectrum = self.spectrum.lock().unwrap_or_else(PoisonError::into_inner);
        self.forward(&volume[..given[0] * height * width], given[1], &mut spectrum);
        self.convolve(&mut spectrum, reversed, given[0], wanted[0]);
        let each = spectrum.chunks_mut(self.planes.frequencies()).zip(volume.chunks_mut(height * width));
        each.enumerate().par_bridge().for_each_init(Buffers::default, |buffers, (i, (spectrum, plane))| {
            let (rows, rest) = plane.split_at_mut(if i < wanted[0] { wanted[1] * width } else { 0 });
            if !rows.is_empty() {
                self.planes.inverse(spectrum, rows, buffers);
            }
            rest.fill(0.0);
        });
    }

    /// Of so many `rows` of each of some `planes`.
    fn forward(&self, planes: &[f32], rows: usize, spectra: &mut [Complex32]) {
        let [_, height, width] = self.shape;
        spectra
            .chunks_mut(self.planes.frequencies())
            .zip(planes.chunks(height * width))
            .par_bridge()
            .for_each_init(Buffers::default, |buffers, (spectrum, plane)| {
                self.planes.forward(&plane[..rows * width], spectrum, buffers)
            });
    }

    /// Along the depth.
    fn convolve(&self, spectrum: &mut [Complex32], reversed: bool, given: usize, wanted: usize) {
        let frequencies = self.planes.frequencies();
        let mut planes = ArrayViewMut2::from_shape((self.shape[0], frequencies), spectrum).expect("it has this shape");
        planes.axis_chunks_iter_mut(Axis(1), COLUMNS).enumerate().par_bridge().for_each_init(
            Vec::new,
            |buffer, (i, mut block)| {
                let planes = block.outer_iter_mut().map(|line| line.into_slice().expect("a row is whole")).collect();
                let mut taps: Vec<_> = self.taps.chunks(frequencies).map(|plane| &plane[i * COLUMNS..]).collect();
                if !reversed {
                    taps.reverse();
                }
                pulp::Arch::new().dispatch(Columns { planes, taps, conjugated: reversed, given, wanted, buffer });
            },
        );
    }
}

/// The circular correlation of some frequencies' first `given` planes with their taps, in the first `wanted`.
struct Columns<'a> {
    planes: Vec<&'a mut [Complex32]>,
    taps: Vec<&'a [Complex32]>,
    conjugated: bool,
    given: usize,
    wanted: usize,
    buffer: &'a mut Vec<Complex32>,
}

impl pulp::WithSimd for Columns<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        // A vector must hold both parts of a value.
        if S::F32_LANES == 1 {
            return self.with_simd(pulp::Scalar128b);
        }
        let Self { mut planes, taps, conjugated, given, wanted, buffer } = self;
        let (depth, width, reach) = (planes.len() as isize, planes[0].len(), taps.len() as isize / 2);
        // For each vector of frequencies in turn: the planes between zeros, the taps, and the sums.
        let parts = [given + 2 * TOGETHER, taps.len(), wanted.next_multiple_of(TOGETHER)];
        let pitch = parts.iter().sum::<usize>();
        buffer.resize(pitch * COLUMNS, Complex32::ZERO);
        let buffer = S::as_mut_simd_c32s(buffer).0;
        let lines = (TOGETHER..).zip(planes[..given].iter().map(|line| &**line)).chain((parts[0]..).zip(taps));
        for (place, line) in lines {
            let (vectors, rest) = S::as_simd_c32s(&line[..width]);
            for (i, &vector) in vectors.iter().enumerate() {
                buffer[i * pitch + place] = vector;
            }
            if !rest.is_empty() {
                buffer[vectors.len() * pitch + place] = simd.partial_load_c32s(rest);
            }
        }

        let mut halves = Vec::with_capacity(parts[1]);
        for column in buffer.chunks_mut(pitch).take(width.div_ceil(S::C32_LANES)) {
            let (values, rest) = column.split_at_mut(parts[0]);
            let (taps, results) = rest.split_at_mut(parts[1]);
            halves.clear();
            for &tap in &*taps {
                halves.push(spread(simd, if conjugated { simd.conj_c32s(tap) } else { tap }));
            }
            for (first, results) in (0..).step_by(TOGETHER).zip(results.as_chunks_mut::<TOGETHER>().0) {
                let mut sums = [[simd.splat_f32s(0.0); 2]; TOGETHER];
                for period in [-depth, 0, depth] {
                    // The first sum's place in the values, under the first tap.
                    let start = first + period - reach + TOGETHER as isize;
                    let Some(values) = values.get(start.max(0) as usize..) else { continue };
                    let halves = halves.get((-start).max(0) as usize..).unwrap_or_default();
                    for (window, halves) in values.array_windows::<TOGETHER>().zip(halves) {
                        for (sums, &value) in sums.iter_mut().zip(window) {
                            for (sum, &half) in sums.iter_mut().zip(halves) {
                                *sum = simd.mul_add_e_f32s(bytemuck::cast(value), half, *sum);
                            }
                        }
                    }
                }
                for (result, [real, imaginary]) in results.iter_mut().zip(sums) {
                    *result = simd.add_c32s(bytemuck::cast(real), simd.swap_re_im_c32s(bytemuck::cast(imaginary)));
                }
            }
        }

        for (place, line) in (parts[0] + parts[1]..).zip(&mut planes[..wanted]) {
            let (vectors, rest) = S::as_mut_simd_c32s(line);
            for (i, vector) in vectors.iter_mut().enumerate() {
                *vector = buffer[i * pitch + place];
            }
            if !rest.is_empty() {
                simd.partial_store_c32s(rest, buffer[vectors.len() * pitch + place]);
            }
        }
    }
}

/// Each a + ib as (a, a) and (b, −b). Then (x, y) times it is (xa, ya), plus (xb, −yb) with its parts swapped.
#[inline(always)]
fn spread<S: Simd>(simd: S, value: S::c32s) -> [S::f32s; 2] {
    let real = simd.mul_f32s(bytemuck::cast(value), bytemuck::cast(simd.splat_c32s(Complex32::ONE)));
    let imaginary = simd.sub_c32s(value, bytemuck::cast(real));
    let real = simd.add_c32s(bytemuck::cast(real), simd.swap_re_im_c32s(bytemuck::cast(real)));
    [bytemuck::cast(real), bytemuck::cast(simd.sub_c32s(simd.swap_re_im_c32s(imaginary), imaginary))]
}

#[cfg(test)]
mod tests {
    use pulp::WithSimd;

    use super::*;
    use crate::compute::fourier::complex;
    use crate::compute::testing::{assert_close, noise};
    use crate::frames::ArrayExt;

    #[test]
    fn columns_are_correlated_with_vector_instructions_and_without() {
        let (depth, width, given) = (14, 11, 9);
        let [values, taps] = [depth, 13].map(|count| noise(&[count, width, 2], count).into_values());
        let (values, taps) = (complex(&values), complex(&taps));
        let sum = |at: usize| -> Complex32 {
            let places =
                (0..13).map(|tap| (tap, (at / width + depth + tap - 6) % depth)).filter(|place| place.1 < given);
            places.map(|(tap, plane)| taps[tap * width + at % width].conj() * values[plane * width + at % width]).sum()
        };
        let expected: Vec<_> = (0..values.len()).map(sum).collect();
        for vectors in [false, true] {
            let (mut found, buffer) = (values.to_vec(), &mut Vec::new());
            let (planes, taps) = (found.chunks_mut(width).collect(), taps.chunks(width).collect());
            let columns = Columns { planes, taps, conjugated: true, given, wanted: depth, buffer };
            if vectors {
                pulp::Arch::new().dispatch(columns)
            } else {
                columns.with_simd(pulp::Scalar::new())
            }
            assert_close(bytemuck::cast_slice(&found), bytemuck::cast_slice(&expected), 1e-5);
        }
    }
}
