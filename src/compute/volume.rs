//! Circular convolution of one real volume, on all cores.
//!
//! [`Fourier`](super::fourier::Fourier) gives each thread its own frames, two to a complex transform. A volume has no
//! partner, so its rows get real transforms, and the threads share its planes and then its columns.

use std::f32::consts::TAU;
use std::sync::{Arc, Mutex, PoisonError};

use ndarray::{ArrayViewMut2, Axis};
use rayon::prelude::*;
use realfft::{ComplexToReal, RealFftPlanner, RealToComplex};
use rustfft::num_complex::Complex32;
use rustfft::{Fft, FftPlanner};

use super::fft::transpose;
use super::simd::vectorised;

/// The columns that are transformed along the depth together.
const COLUMNS: usize = 256;

/// A filter on a grid. Spectra are `[depth, columns]`, and a column is one frequency across and one down, in that order.
pub struct VolumeFilter {
    shape: [usize; 3],
    across: (Arc<dyn RealToComplex<f32>>, Arc<dyn ComplexToReal<f32>>),
    /// Forward and inverse.
    down: [Arc<dyn Fft<f32>>; 2],
    deep: [Arc<dyn Fft<f32>>; 2],
    /// `[columns, depth]`, over the grid's size.
    transfer: Vec<Complex32>,
    spectrum: Mutex<Vec<Complex32>>,
}

/// What a thread keeps from one plane or block of columns to the next.
#[derive(Default)]
struct Buffers {
    values: Vec<Complex32>,
    turned: Vec<Complex32>,
    scratch: Vec<Complex32>,
}

fn turn(from: &[Complex32], to: &mut [Complex32], width: usize) {
    transpose(bytemuck::cast_slice(from), bytemuck::cast_slice_mut(to), width);
}

impl VolumeFilter {
    /// With these `taps` on a grid of this `shape`, whose width is even.
    pub fn new(mut taps: Vec<f32>, shape: [usize; 3]) -> Self {
        let (mut real, mut complex) = (RealFftPlanner::new(), FftPlanner::new());
        let [deep, down] =
            [0, 1].map(|axis| [complex.plan_fft_forward(shape[axis]), complex.plan_fft_inverse(shape[axis])]);
        let across = (real.plan_fft_forward(shape[2]), real.plan_fft_inverse(shape[2]));
        let mut filter = Self { shape, across, down, deep, transfer: Vec::new(), spectrum: Mutex::default() };
        let mut spectrum = vec![Complex32::ZERO; shape[0] * filter.columns()];
        filter.forward(&mut taps, [shape[0], shape[1]], &mut spectrum);
        let mut transfer = spectrum.clone();
        turn(&spectrum, &mut transfer, filter.columns());
        transfer.par_chunks_mut(COLUMNS * shape[0]).for_each(|block| {
            filter.deep[0].process(block);
            block.iter_mut().for_each(|value| *value /= taps.len() as f32);
        });
        (filter.transfer, filter.spectrum) = (transfer, Mutex::new(spectrum));
        filter
    }

    fn columns(&self) -> usize {
        (self.shape[2] / 2 + 1) * self.shape[1]
    }

    fn buffers(&self) -> Buffers {
        let complex = self.down.iter().chain(&self.deep).map(|fft| fft.get_inplace_scratch_len());
        let scratch =
            complex.chain([self.across.0.get_scratch_len(), self.across.1.get_scratch_len()]).max().unwrap_or(0);
        Buffers { scratch: vec![Complex32::ZERO; scratch], ..Buffers::default() }
    }

    /// About this many frequencies, spread over them all: their radians per voxel along each axis, and the power passed.
    pub fn samples(&self, count: usize) -> impl Iterator<Item = ([f32; 3], f32)> {
        /// A prime that no grid's length is a multiple of.
        const STRIDE: usize = 1_000_003;
        let ([depth, height, _], size) = (self.shape, self.shape.iter().product::<usize>() as f32);
        (0..count.min(self.transfer.len())).map(move |i| {
            let i = (i + 1) * STRIDE % self.transfer.len();
            let at = [i % depth, i / depth % height, i / depth / height];
            (
                [0, 1, 2].map(|axis| TAU * at[axis] as f32 / self.shape[axis] as f32),
                (self.transfer[i] * size).norm_sqr(),
            )
        })
    }

    /// Passes the `volume` through the filter, or through its mirror image if `reversed`. Of the volume only so many planes and
    /// rows are `given`, and of the result only so many are `wanted`; the rest are zero.
    pub fn apply(&self, volume: &mut [f32], reversed: bool, given: [usize; 2], wanted: [usize; 2]) {
        let mut spectrum = self.spectrum.lock().unwrap_or_else(PoisonError::into_inner);
        self.forward(volume, given, &mut spectrum);
        self.multiply(&mut spectrum, reversed, given[0], wanted[0]);
        self.inverse(&mut spectrum, wanted, volume);
    }

    /// Spoils the `volume`.
    fn forward(&self, volume: &mut [f32], [planes, rows]: [usize; 2], spectrum: &mut [Complex32]) {
        let ([_, height, width], half) = (self.shape, self.shape[2] / 2 + 1);
        let each = spectrum.par_chunks_mut(self.columns()).zip(volume.par_chunks_mut(height * width)).take(planes);
        each.for_each_init(
            || self.buffers(),
            |Buffers { values, turned, scratch }, (spectrum, plane)| {
                values.resize(self.columns(), Complex32::ZERO);
                for (line, row) in values.chunks_mut(half).zip(plane.chunks_mut(width)).take(rows) {
                    self.across.0.process_with_scratch(row, line, scratch).expect("the lengths are the plan's");
                }
                // Turned straight into the spectrum, they would wait for memory at every row.
                turned.resize(self.columns(), Complex32::ZERO);
                turn(values, turned, half);
                self.down[0].process_with_scratch(turned, scratch);
                spectrum.copy_from_slice(turned);
            },
        );
    }

    /// Along the depth: transforms, multiplies, and transforms back.
    fn multiply(&self, spectrum: &mut [Complex32], reversed: bool, given: usize, wanted: usize) {
        let (depth, sign) = (self.shape[0], if reversed { -1.0 } else { 1.0 });
        let mut planes = ArrayViewMut2::from_shape((depth, self.columns()), spectrum).expect("it has this shape");
        let blocks: Vec<_> = planes.axis_chunks_iter_mut(Axis(1), COLUMNS).collect();
        blocks.into_par_iter().zip(self.transfer.par_chunks(COLUMNS * depth)).for_each_init(
            || self.buffers(),
            |Buffers { values, turned, scratch }, (mut block, transfer)| {
                let width = block.ncols();
                values.clear();
                block
                    .outer_iter()
                    .take(given)
                    .for_each(|line| values.extend_from_slice(line.as_slice().expect("a row is whole")));
                values.resize(transfer.len(), Complex32::ZERO);
                turned.resize(transfer.len(), Complex32::ZERO);
                turn(values, turned, width);
                self.deep[0].process_with_scratch(turned, scratch);
                vectorised(
                    #[inline(always)]
                    || {
                        turned
                            .iter_mut()
                            .zip(transfer)
                            .for_each(|(value, by)| *value *= Complex32::new(by.re, sign * by.im))
                    },
                );
                self.deep[1].process_with_scratch(turned, scratch);
                turn(turned, values, depth);
                for (mut line, new) in block.outer_iter_mut().zip(values.chunks(width)).take(wanted) {
                    line.as_slice_mut().expect("a row is whole").copy_from_slice(new);
                }
            },
        );
    }

    fn inverse(&self, spectrum: &mut [Complex32], [planes, rows]: [usize; 2], volume: &mut [f32]) {
        let ([_, height, width], half) = (self.shape, self.shape[2] / 2 + 1);
        volume[planes * height * width..].fill(0.0);
        let each = spectrum.par_chunks_mut(self.columns()).zip(volume.par_chunks_mut(height * width)).take(planes);
        each.for_each_init(
            || self.buffers(),
            |Buffers { values, scratch, .. }, (spectrum, plane)| {
                values.resize(self.columns(), Complex32::ZERO);
                self.down[1].process_with_scratch(spectrum, scratch);
                turn(spectrum, values, height);
                for (line, row) in values.chunks_mut(half).zip(plane.chunks_mut(width)).take(rows) {
                    // These are zero but for rounding.
                    (line[0].im, line[half - 1].im) = (0.0, 0.0);
                    self.across.1.process_with_scratch(line, row, scratch).expect("the lengths are the plan's");
                }
                plane[rows * width..].fill(0.0);
            },
        );
    }
}
