//! Circular convolution of real frames, on any device.

use std::f32::consts::TAU;
use std::sync::Arc;

use burn::tensor::{Device, Int, Tensor};
use rustfft::num_complex::Complex32;

use super::custom::attach;
use super::device::on_cpu;
use super::fft::{Plan, Work, positions};
use super::host::{indices, lend, tensor, vector};
use super::products::{Cross, Product};
use super::simd::vectorised;
use super::spectrum::{Spectra, Spectrum};
use super::stockham::Stockham;
use crate::frames::{Array, ArrayExt, for_each_index};

/// Transforms between real frames of one shape and their spectra. Frames are flat: `[count, size]`.
#[derive(Clone)]
pub struct Fourier {
    shape: Vec<usize>,
    pub(super) plan: Arc<Plan>,
    /// Present where the transforms run on a GPU instead of on rustfft.
    pub(super) gpu: Option<Arc<Stockham>>,
    /// A GPU keeps the [`mirror`](Self::mirror), which the CPU seldom needs.
    mirror: Option<Tensor<1, Int>>,
    device: Device,
}

/// The shortest length of at least `length` that transforms quickly.
pub fn fast_length(length: usize) -> usize {
    let lengths = [1, 3, 5, 9, 15, 27, 45].map(|odd| odd * length.div_ceil(odd).next_power_of_two().max(4));
    if length <= 1 { 1 } else { lengths.into_iter().min().unwrap_or(length) }
}

impl std::fmt::Debug for Fourier {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_tuple("Fourier").field(&self.shape).finish()
    }
}

impl Fourier {
    pub fn new(shape: &[usize], device: &Device) -> Self {
        let fourier = Self {
            shape: shape.to_vec(),
            plan: Arc::new(Plan::new(shape)),
            gpu: (!on_cpu(device)).then(|| Stockham::new(shape, device)).flatten().map(Arc::new),
            mirror: None,
            device: device.clone(),
        };
        Self { mirror: (!on_cpu(device)).then(|| fourier.mirror()), ..fourier }
    }

    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    pub fn size(&self) -> usize {
        self.shape.iter().product()
    }

    pub fn device(&self) -> &Device {
        &self.device
    }

    /// The position of each frequency's negative.
    fn mirror(&self) -> Tensor<1, Int> {
        let fresh = || indices(positions(&self.shape, &vec![0; self.shape.len()], true), &self.device);
        self.mirror.clone().unwrap_or_else(fresh)
    }

    /// A value for each frequency, from its radians per sample along each axis, in `-π..=π`.
    pub fn per_frequency(&self, value: impl Fn(&[f32]) -> f32) -> Tensor<1> {
        let (rank, mut radians) = (self.shape.len(), vec![0.0; self.shape.len()]);
        let along =
            |axis: usize, i: usize| TAU * (i as f32 / self.shape[axis] as f32 - f32::from(2 * i > self.shape[axis]));
        let (line, mut values) =
            ((0..self.shape[0]).map(|i| along(0, i)).collect::<Vec<_>>(), Vec::with_capacity(self.size()));
        for_each_index(&self.shape[1..], |at| {
            (1..rank).for_each(|axis| radians[axis] = along(axis, at[axis - 1]));
            values.extend(line.iter().map(|&first| {
                radians[0] = first;
                value(&radians)
            }));
        });
        vector(values, &self.device)
    }

    /// The filter that moves a signal forward by `shift` samples along each axis, whole or not.
    pub fn delay(&self, shift: &[f32]) -> Spectrum {
        let phase = self.per_frequency(|radians| -radians.iter().zip(shift).map(|(w, shift)| w * shift).sum::<f32>());
        // The highest frequency of an even length is its own negative, so only its real part can stay.
        self.single(Spectra { pairs: Spectrum { re: phase.clone().cos(), im: phase.sin() }.interleaved(), count: 1 })
    }

    /// For each frequency, the position of the one that is `steps` further along each axis.
    pub fn stepped(&self, steps: &[usize]) -> Tensor<1, Int> {
        indices(positions(&self.shape, steps, false), &self.device)
    }

    /// Of each two frequencies a and −a − `steps`, the position of one; and for every frequency, the
    /// place of its own pair in that list.
    pub fn halved(&self, steps: &[usize]) -> (Tensor<1, Int>, Tensor<1, Int>) {
        let partners: Vec<usize> = positions(&self.shape, steps, true);
        let half: Vec<usize> = (0..self.size()).filter(|&i| i <= partners[i]).collect();
        let places = partners.iter().enumerate().map(|(i, &partner)| half.partition_point(|&own| own < i.min(partner)));
        (indices(half.iter().copied(), &self.device), indices(places, &self.device))
    }

    /// The spectra of frames `[count, size]`.
    pub fn spectra(&self, frames: Tensor<2>) -> Spectra {
        let [count, size] = frames.dims();
        let shape = [count.div_ceil(2), size, 2];
        let pairs = if let Some(gpu) = &self.gpu {
            let even = if count % 2 == 0 { frames } else { frames.pad([(0, 1), (0, 0)], 0.0) };
            gpu.forward(even.reshape([shape[0], 2, size]).swap_dims(1, 2))
        } else {
            let (frames, mut pairs) = (lend(&frames), Vec::with_capacity(shape.iter().product()));
            self.plan.with_work(
                #[inline(always)]
                |work| {
                    let (paired, alone) = frames.split_at(count / 2 * 2 * size);
                    for block in paired.chunks(2 * self.plan.block()) {
                        pack(block, size, &mut work.data);
                        self.plan.forward(work);
                        pairs.extend_from_slice(bytemuck::cast_slice(&work.data));
                    }
                    if !alone.is_empty() {
                        self.plan.forward_real(alone, work);
                        pairs.extend_from_slice(bytemuck::cast_slice(&work.data));
                    }
                },
            );
            tensor(pairs, shape, &self.device)
        };
        Spectra { pairs, count }
    }

    /// The frames `[count, size]` that have these spectra, each convolved with `filter` if given.
    pub fn frames(&self, spectra: &Spectra, filter: Option<&Spectrum>) -> Tensor<2> {
        let ([pairs, size, _], count) = (spectra.pairs.dims(), spectra.count);
        if let Some(gpu) = &self.gpu {
            let filtered = filter.map_or_else(|| spectra.clone(), |filter| self.filtered(spectra, filter));
            let frames = gpu.inverse(filtered.pairs).swap_dims(1, 2).reshape([2 * pairs, size]);
            return frames.narrow(0, 0, count) / size as f32;
        }
        let (input, filter) = (lend(&spectra.pairs), filter.map(|filter| [lend(&filter.re), lend(&filter.im)]));
        let mut frames = Vec::with_capacity(count * size);
        self.plan.with_work(
            #[inline(always)]
            |work| {
                let (paired, alone) = complex(&input).split_at(count / 2 * size);
                let blocks = paired.chunks(self.plan.block()).map(|block| (block, true));
                for (block, paired) in blocks.chain(alone.chunks(size).map(|block| (block, false))) {
                    work.data.clear();
                    match &filter {
                        Some([re, im]) => extend_filtered(&mut work.data, block, re, im),
                        None => work.data.extend_from_slice(block),
                    }
                    if paired {
                        self.plan.inverse(work);
                        unpack(work, size, &mut frames);
                    } else {
                        self.plan.inverse_real(work, &mut frames);
                    }
                }
            },
        );
        tensor(frames, [count, size], &self.device)
    }

    /// The spectra of the frames, each convolved with `filter`.
    pub fn filtered(&self, spectra: &Spectra, filter: &Spectrum) -> Spectra {
        let pairs = if let Some(gpu) = &self.gpu {
            gpu.multiply(spectra.pairs.clone(), filter.interleaved(), false)
        } else {
            let (input, re, im) = (lend(&spectra.pairs), lend(&filter.re), lend(&filter.im));
            let mut output = Vec::with_capacity(input.len() / 2);
            vectorised(
                #[inline(always)]
                || extend_filtered(&mut output, complex(&input), &re, &im),
            );
            tensor(bytemuck::cast_vec(output), spectra.pairs.dims(), &self.device)
        };
        Spectra { pairs, count: spectra.count }
    }

    /// Σᵢ conj(aᵢ) bᵢ: the spectrum of the frames' summed cross-correlations.
    pub fn cross(&self, a: &Spectra, b: &Spectra) -> Spectrum {
        self.single(self.correlation(a, b))
    }

    /// The same as the spectra of one frame, which is quicker if it is only added to others and transformed back.
    pub fn correlation(&self, a: &Spectra, b: &Spectra) -> Spectra {
        let pairs = if let Some(gpu) = &self.gpu {
            gpu.multiply(a.pairs.clone(), b.pairs.clone(), true).sum_dim(0)
        } else {
            let (a, b, mut sum) = (lend(&a.pairs), lend(&b.pairs), vec![0.0; 2 * self.size()]);
            add_cross(bytemuck::cast_slice_mut(&mut sum), complex(&a), complex(&b));
            tensor(sum, [1, self.size(), 2], &self.device)
        };
        // Terms that mix the two frames of a pair are imaginary in space, where a second frame would be.
        Spectra { pairs, count: 1 }
    }

    /// The spectrum of the only frame.
    pub fn single(&self, spectra: Spectra) -> Spectrum {
        if self.gpu.is_some() {
            let spectrum = Spectrum::split(spectra.pairs);
            let mirrored = spectrum.picked(&self.mirror());
            return Spectrum { re: (mirrored.re + spectrum.re) * 0.5, im: (mirrored.im - spectrum.im) * -0.5 };
        }
        let (pairs, mut own) = (lend(&spectra.pairs), vec![0.0; 2 * self.size()]);
        vectorised(
            #[inline(always)]
            || self.plan.real_part(complex(&pairs), 1.0, bytemuck::cast_slice_mut(&mut own)),
        );
        Spectrum::split(tensor(own, [1, self.size(), 2], &self.device))
    }

    /// Each frame's own spectrum, as real and imaginary parts `[count, size]`.
    pub fn unpaired(&self, spectra: &Spectra) -> [Tensor<2>; 2] {
        let ([pairs, size, _], mirror) = (spectra.pairs.dims(), self.mirror());
        let [re, im] = super::spectrum::parts(spectra.pairs.clone()).map(|part| part.reshape([pairs, size]) * 0.5);
        let [re_mirror, im_mirror] = [&re, &im].map(|part| part.clone().select(1, mirror.clone()));
        let real = vec![re.clone() + re_mirror.clone(), im.clone() + im_mirror.clone()];
        [real, vec![im - im_mirror, re_mirror - re]]
            .map(|both| Tensor::cat(both, 1).reshape([2 * pairs, size]).narrow(0, 0, spectra.count))
    }

    /// Frames `[count, size]` through a filter.
    pub fn filter(&self, frames: Tensor<2>, filter: &Spectrum) -> Tensor<2> {
        self.frames(&self.spectra(frames), Some(filter))
    }

    /// The spectrum of one signal `[size]`.
    pub fn spectrum(&self, signal: Tensor<1>) -> Spectrum {
        Spectrum::split(self.spectra(signal.unsqueeze()).pairs)
    }

    /// The spectrum of a short kernel whose origin is its centre.
    pub fn kernel(&self, kernel: &Array) -> Spectrum {
        self.spectrum(vector(kernel.at_origin(&self.shape).into_values(), &self.device))
    }

    /// The signal `[size]` that has this spectrum.
    pub fn signal(&self, spectrum: &Spectrum) -> Tensor<1> {
        self.frames(&Spectra { pairs: spectrum.interleaved(), count: 1 }, None).reshape([self.size()])
    }

    /// As [`signal`](Self::signal), in host memory and in its shape.
    pub fn array(&self, spectrum: &Spectrum) -> Array {
        Array::new(&self.shape, super::host::values(self.signal(spectrum)))
    }

    /// Each frame convolved with `kernel` `[size]`, as `[count, size]`; differentiable in the kernel.
    pub fn convolve(&self, spectra: &Spectra, kernel: Tensor<1>) -> Tensor<2> {
        let output = self.frames(spectra, Some(&self.spectrum(kernel.clone().without_autodiff())));
        let (fourier, spectra) = (self.clone(), spectra.clone());
        attach([kernel], output, move |_, upstream| {
            fourier.signal(&fourier.cross(&spectra, &fourier.spectra(upstream)))
        })
    }
}

pub(super) fn complex(values: &[f32]) -> &[Complex32] {
    bytemuck::cast_slice(values)
}

/// Makes each two frames one complex signal.
#[inline(always)]
fn pack(frames: &[f32], size: usize, data: &mut Vec<Complex32>) {
    data.clear();
    for pair in frames.chunks(2 * size) {
        let (first, second) = pair.split_at(size);
        data.extend(first.iter().zip(second).map(|(&re, &im)| Complex32::new(re, im)));
    }
}

/// Undoes [`pack`], and normalises the inverse transform.
#[inline(always)]
fn unpack(work: &Work, size: usize, frames: &mut Vec<f32>) {
    let scale = 1.0 / size as f32;
    for pair in work.data.chunks_exact(size) {
        frames.extend(pair.iter().map(|value| value.re * scale));
        frames.extend(pair.iter().map(|value| value.im * scale));
    }
}

#[inline(always)]
fn extend_filtered(output: &mut Vec<Complex32>, spectra: &[Complex32], re: &[f32], im: &[f32]) {
    for spectrum in spectra.chunks_exact(re.len()) {
        output.extend(spectrum.iter().zip(re.iter().zip(im)).map(|(value, (&re, &im))| value * Complex32::new(re, im)));
    }
}

/// Adds conj(a) b of each signal to `sum`.
pub(super) fn add_cross(sum: &mut [Complex32], a: &[Complex32], b: &[Complex32]) {
    a.chunks_exact(sum.len()).zip(b.chunks_exact(sum.len())).for_each(|(a, b)| Cross.overwrite(sum, a, b));
}

#[cfg(test)]
mod tests;
