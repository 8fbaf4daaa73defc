//! Frames with real borders, on a grid where convolution may still wrap around.

use std::ops::Range;

use burn::tensor::{Device, Tensor};

use crate::compute::{Fourier, Spectra, Spectrum, aligned_ranges, fast_length, frames_at_once, rows, values};
use crate::frames::filter::box_mean;
use crate::frames::{Array, ArrayExt};

/// A frame in the corner of a larger grid. The rest is a margin that was never seen: wide enough
/// that a kernel cannot reach across it, and filled with whatever the model predicts there.
#[derive(Clone)]
pub struct Grid {
    pub fourier: Fourier,
    /// A frame's length along each axis.
    pub extent: Vec<usize>,
    /// A kernel's odd length along each axis.
    pub support: Vec<usize>,
    /// 1 in the frame and 0 in the margin, `[1, size]`.
    pub seen: Tensor<2>,
}

impl Grid {
    pub fn new(extent: &[usize], support: &[usize], device: &Device) -> Self {
        let shape: Vec<usize> =
            extent.iter().zip(support).map(|(length, side)| fast_length(length + side - 1)).collect();
        let inside = Array::ones([&[1], extent].concat());
        let seen = rows(inside.padded(&[&[1], &shape[..]].concat()), device);
        Self { fourier: Fourier::new(&shape, device), extent: extent.to_vec(), support: support.to_vec(), seen }
    }

    pub fn device(&self) -> &Device {
        self.fourier.device()
    }

    /// The number of samples in a frame.
    pub fn area(&self) -> usize {
        self.extent.iter().product()
    }

    /// The parts in which to work on this many frames; in pairs, as they are transformed.
    pub fn parts(&self, count: usize) -> Vec<Range<usize>> {
        aligned_ranges(count, frames_at_once(self.fourier.size(), self.device()), 2)
    }

    /// Where the grid's `i`-th sample along an axis lies: the margin's far half is before the frame.
    pub fn position(&self, axis: usize, i: usize) -> isize {
        let length = self.fourier.shape()[axis];
        if 2 * i < length + self.extent[axis] { i as isize } else { i as isize - length as isize }
    }

    /// Local means of `values` of the grid's shape, in which the margin lies on both sides of the frame.
    pub fn box_mean(&self, values: &Array, radius: usize) -> Array {
        let ahead: Vec<isize> =
            values.shape().iter().zip(&self.extent).map(|(grid, own)| (grid - own) as isize / 2).collect();
        let back: Vec<isize> = ahead.iter().map(|by| -by).collect();
        box_mean(&values.window(&back, values.shape()), values.ndim(), radius).window(&ahead, values.shape())
    }

    /// Frames `[count, ...extent]` on the grid, `[count, size]`, with zeros in the margin.
    pub fn place(&self, frames: &Array) -> Tensor<2> {
        rows(frames.padded(&[&frames.shape()[..1], self.fourier.shape()].concat()), self.device())
    }

    /// Undoes [`place`](Self::place).
    pub fn crop(&self, frames: Tensor<2>) -> Array {
        let count = [frames.dims()[0]];
        Array::new(&[&count, self.fourier.shape()].concat(), values(frames))
            .resampled(&[&count, &self.extent[..]].concat(), |_, i| i)
    }

    /// The spectra of kernels `[count, taps]`.
    pub fn kernels(&self, kernels: Tensor<2>) -> Spectra {
        self.fourier.spectra(self.fourier.at_origin(kernels, &self.support))
    }

    /// The spectrum of one kernel `[1, taps]`.
    pub fn kernel(&self, taps: Tensor<2>) -> Spectrum {
        self.fourier.spectrum(self.fourier.at_origin(taps, &self.support).flatten(0, 1))
    }

    /// The part of a signal that a kernel covers, centred on the origin: `[1, taps]`.
    pub fn taps(&self, spectrum: &Spectrum) -> Tensor<2> {
        self.fourier.around_origin(self.fourier.signal(spectrum).unsqueeze(), &self.support)
    }

    /// As [`taps`](Self::taps), in host memory and in its shape.
    pub fn near_origin(&self, spectrum: &Spectrum) -> Array {
        Array::new(&self.support, values(self.taps(spectrum)))
    }

    /// The signal without what a kernel does not cover.
    pub fn shortened(&self, spectrum: &Spectrum) -> Spectrum {
        self.kernel(self.taps(spectrum))
    }
}
