//! Fourier transforms of one real plane at a time, within a core's own cache.
//!
//! [`Fourier`](super::fourier::Fourier) gives two frames one complex transform. Here a row's even and odd samples share one of
//! half the length. They are told apart once the plane is transposed, where a whole line needs the same factor.

use std::f64::consts::TAU;
use std::sync::Arc;

use rustfft::Fft;
use rustfft::num_complex::{Complex32, Complex64};

use super::products::{Blend, Product};
use super::transpose::{BAND, transpose};

/// The values between two lines of a transposed plane, which keep them from falling into the same cache sets.
const GAP: usize = 8;

/// Unnormalised transforms of planes `[height, width]`, whose width is even, and their spectra `[width / 2 + 1, height]`.
pub struct Planes {
    /// Forward and inverse.
    across: [Arc<dyn Fft<f32>>; 2],
    down: [Arc<dyn Fft<f32>>; 2],
    /// For each frequency across, the share of it that the shared transform has in its own place, and not in its negative's.
    shares: Vec<Complex32>,
}

/// What a thread keeps from one plane to the next.
#[derive(Default)]
pub struct Buffers {
    band: Vec<Complex32>,
    turned: Vec<Complex32>,
    lines: [Vec<Complex32>; 2],
    scratch: Vec<Complex32>,
}

impl Planes {
    /// From the transforms of the height, and of half the width.
    pub fn new([down, across]: [[Arc<dyn Fft<f32>>; 2]; 2]) -> Self {
        let width = 2 * across[0].len();
        let share = |frequency: usize| {
            let share = 0.5 - 0.5 * Complex64::I * Complex64::cis(-TAU * frequency as f64 / width as f64);
            Complex32::new(share.re as f32, share.im as f32)
        };
        Self { across, down, shares: (0..=width / 2).map(share).collect() }
    }

    /// The height, and half the width.
    fn shape(&self) -> [usize; 2] {
        [self.down[0].len(), self.across[0].len()]
    }

    /// The values of a spectrum.
    pub fn frequencies(&self) -> usize {
        self.shares.len() * self.down[0].len()
    }

    fn sized<'a>(&self, buffers: &'a mut Buffers) -> &'a mut Buffers {
        let ([height, half], Buffers { band, turned, lines: [first, second], scratch }) = (self.shape(), &mut *buffers);
        let needs = |fft: &Arc<dyn Fft<f32>>| fft.get_outofplace_scratch_len().max(fft.get_immutable_scratch_len());
        let most = self.across.iter().chain(&self.down).map(needs).max().unwrap_or(0);
        let lengths = [BAND * half, (half + 1) * (height + GAP), height, height, most];
        for (buffer, length) in [band, turned, first, second, scratch].into_iter().zip(lengths) {
            buffer.resize(length, Complex32::ZERO);
        }
        buffers
    }

    /// The `spectrum` of a plane that is zero below its first `rows`.
    pub fn forward(&self, rows: &[f32], spectrum: &mut [Complex32], buffers: &mut Buffers) {
        let ([height, half], Buffers { band, turned, lines: [line, _], scratch }) = (self.shape(), self.sized(buffers));
        let (given, pitch) = (rows.len() / (2 * half), height + GAP);
        for (i, rows) in bytemuck::cast_slice(rows).chunks(BAND * half).enumerate() {
            let band = &mut band[..rows.len()];
            self.across[0].process_immutable_with_scratch(rows, band, scratch);
            transpose([band.len() / half, half], (band, half), (&mut turned[i * BAND..], pitch));
        }
        for (i, (spectrum, &share)) in spectrum.chunks_mut(height).zip(&self.shares).enumerate() {
            let [own, mirrored] = [i, half - i].map(|i| &turned[i % half * pitch..]);
            Blend(share).overwrite(&mut line[..given], own, mirrored);
            line[given..].fill(Complex32::ZERO);
            self.down[0].process_outofplace_with_scratch(line, spectrum, scratch);
        }
    }

    /// The first `rows` of the plane that has this `spectrum`, which is spoilt; times half its size.
    pub fn inverse(&self, spectrum: &mut [Complex32], rows: &mut [f32], buffers: &mut Buffers) {
        let ([height, half], Buffers { band, turned, lines, scratch }) = (self.shape(), self.sized(buffers));
        let (wanted, pitch) = (rows.len() / (2 * half), height + GAP);
        for pair in (0..=half / 2).map(|i| [i, half - i]) {
            // The middle frequency is its own partner.
            let count = 1 + usize::from(pair[0] != pair[1]);
            for (i, line) in pair.iter().zip(&mut lines[..count]) {
                self.down[1].process_outofplace_with_scratch(&mut spectrum[i * height..][..height], line, scratch);
            }
            for (which, i) in pair.into_iter().enumerate().take(count) {
                let (own, mirrored) = (&lines[which], &lines[count - 1 - which]);
                Blend(self.shares[i].conj()).overwrite(&mut turned[i * pitch..][..wanted], own, mirrored);
            }
        }
        for (i, rows) in bytemuck::cast_slice_mut(rows).chunks_mut(BAND * half).enumerate() {
            let band = &mut band[..rows.len()];
            transpose([half, band.len() / half], (&turned[i * BAND..], pitch), (band, half));
            self.across[1].process_outofplace_with_scratch(band, rows, scratch);
        }
    }
}
