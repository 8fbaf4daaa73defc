//! The spectrum of one real signal, and those of many.

use std::ops::{Add, Mul, Sub};

use burn::tensor::{Int, Tensor};

use super::device::on_cpu;
use super::host::{interleaved, lend, vector};

/// The spectrum of one real signal: a complex value per frequency, in its
/// [`Fourier`](super::fourier::Fourier)'s order.
#[derive(Clone, Debug)]
pub struct Spectrum {
    pub re: Tensor<1>,
    pub im: Tensor<1>,
}

impl Spectrum {
    /// A filter with these gains and no phase.
    pub fn real(gains: Tensor<1>) -> Self {
        Self { im: gains.zeros_like(), re: gains }
    }

    /// The spectrum of the signal reversed.
    pub fn conj(&self) -> Self {
        Self { re: self.re.clone(), im: -self.im.clone() }
    }

    pub fn power(&self) -> Tensor<1> {
        self.re.clone().square() + self.im.clone().square()
    }

    pub fn scaled(&self, gains: Tensor<1>) -> Self {
        Self { re: self.re.clone() * gains.clone(), im: self.im.clone() * gains }
    }

    /// The values at these positions.
    pub fn picked(&self, positions: &Tensor<1, Int>) -> Self {
        // flex selects from a matrix far faster than from a tensor of any other rank.
        let [re, im] =
            [&self.re, &self.im].map(|part| part.clone().unsqueeze::<2>().select(1, positions.clone()).flatten(0, 1));
        Self { re, im }
    }

    /// `conj / (power + damping)`: the inverse filter, or Wiener's where the damping matters.
    pub fn inverse(&self, damping: Tensor<1>) -> Self {
        self.conj().scaled((self.power() + damping).clamp_min(1e-30).recip())
    }

    /// As `[1, size, 2]`.
    pub(super) fn interleaved(&self) -> Tensor<3> {
        interleaved([self.re.clone(), self.im.clone()]).unsqueeze()
    }

    /// From `[1, size, 2]`.
    pub(super) fn split(interleaved: Tensor<3>) -> Self {
        let size = interleaved.dims()[1];
        let [re, im] = if on_cpu(&interleaved.device()) {
            // The CPU backends split so short an axis one value at a time.
            let pairs = lend(&interleaved);
            [0, 1].map(|part| {
                vector(pairs.as_chunks::<2>().0.iter().map(|pair| pair[part]).collect(), &interleaved.device())
            })
        } else {
            parts(interleaved).map(|part| part.reshape([size]))
        };
        Self { re, im }
    }
}

impl Add for Spectrum {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { re: self.re + other.re, im: self.im + other.im }
    }
}

impl Sub for Spectrum {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self { re: self.re - other.re, im: self.im - other.im }
    }
}

impl Mul for &Spectrum {
    type Output = Spectrum;

    fn mul(self, other: Self) -> Spectrum {
        let (a, b) = (self.clone(), other.clone());
        Spectrum { re: a.re.clone() * b.re.clone() - a.im.clone() * b.im.clone(), im: a.re * b.im + a.im * b.re }
    }
}

/// The spectra of `count` real frames.
///
/// Two frames share one complex transform, as its real and imaginary part. A real filter keeps the
/// parts apart, so convolution never has to unpack them, and costs half as much.
#[derive(Clone, Debug)]
pub struct Spectra {
    /// `[count / 2 rounded up, size, 2]`.
    pub(super) pairs: Tensor<3>,
    pub(super) count: usize,
}

impl Spectra {
    pub fn count(&self) -> usize {
        self.count
    }

    /// The sum of all samples of all frames.
    pub fn total(&self) -> Tensor<1> {
        self.pairs.clone().narrow(1, 0, 1).sum()
    }
}

impl Add for Spectra {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { pairs: self.pairs + other.pairs, count: self.count }
    }
}

impl Sub for Spectra {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self { pairs: self.pairs - other.pairs, count: self.count }
    }
}

/// The real and imaginary parts of `[count, size, 2]`.
pub(super) fn parts(complex: Tensor<3>) -> [Tensor<3>; 2] {
    [complex.clone().narrow(2, 0, 1), complex.narrow(2, 1, 1)]
}
