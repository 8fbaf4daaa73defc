//! The least-squares filter for known inputs.

use std::ops::Add;

use burn::tensor::Tensor;

use crate::compute::{Fourier, Spectra, Spectrum};

/// Keeps a frequency that the inputs lack from being divided by zero.
const LEAST_POWER: f32 = 1e-20;

/// Sums over frames, from which frames = filter ⊛ inputs + a constant is solved.
pub struct Moments {
    cross: Spectrum,
    power: Tensor<1>,
    /// The sums of all the inputs' samples and of all the frames'.
    inputs: Tensor<1>,
    frames: Tensor<1>,
    count: usize,
}

/// The solution.
pub struct Regression {
    pub filter: Spectrum,
    /// `[1]`.
    pub constant: Tensor<1>,
    /// The frames' power that the filter explains, at each frequency.
    pub explained: Tensor<1>,
}

impl Moments {
    pub fn new(fourier: &Fourier, inputs: &Spectra, frames: &Spectra) -> Self {
        let (cross, power) = (fourier.cross(inputs, frames), fourier.cross(inputs, inputs).re);
        Self { cross, power, inputs: inputs.total(), frames: frames.total(), count: frames.count() }
    }

    /// The same with the constant held at zero. A free one cannot be told from the filter's mean where all
    /// inputs have one sum, as blurs do.
    pub fn without_constant(self) -> Self {
        Self { inputs: self.inputs.zeros_like(), frames: self.frames.zeros_like(), ..self }
    }

    pub fn solve(self, fourier: &Fourier) -> Regression {
        let Self { cross, power, inputs, frames, count } = self;
        // The constant only touches frequency zero, where it takes the means over frames.
        let at_zero =
            |total: &Tensor<1>| (inputs.clone() * total.clone() / count as f32).pad([(0, fourier.size() - 1)], 0.0);
        let power = (power - at_zero(&inputs)).clamp_min(LEAST_POWER);
        let filter = Spectrum { re: cross.re - at_zero(&frames), im: cross.im }.scaled(power.clone().recip());
        let constant = (frames - filter.re.clone().narrow(0, 0, 1) * inputs) / (count * fourier.size()) as f32;
        Regression { explained: filter.power() * power, filter, constant }
    }
}

impl Add for Moments {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            cross: self.cross + other.cross,
            power: self.power + other.power,
            inputs: self.inputs + other.inputs,
            frames: self.frames + other.frames,
            count: self.count + other.count,
        }
    }
}
