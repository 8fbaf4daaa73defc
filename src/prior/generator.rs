//! The generator G of Heckel et al., with its encoder if it has one.

use burn::module::Module;
use burn::tensor::activation::relu;
use burn::tensor::{Device, Tensor};
use serde::{Deserialize, Serialize};

use super::dense::{Dense, linear};
use crate::compute::rows;
use crate::context::Random;
use crate::frames::{Array, ArrayExt, stats};
use crate::simulate::gaussian;

/// A decoder from `k` latent numbers to `n` values.
#[derive(Module, Debug)]
pub struct Generator {
    /// G, but for its last ReLU.
    pub decoder: Dense,
    /// Guesses a sample's latent.
    pub encoder: Option<Dense>,
    /// What the decoder's output stands for.
    #[module(skip)]
    pub samples: Samples,
}

/// What a generator was trained on. A value `v` in the data's units is `(v − offset) / scale` to
/// the networks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Samples {
    /// The shape of one sample.
    pub shape: Vec<usize>,
    /// Whether the decoder ends in a ReLU.
    pub rectified: bool,
    /// Whether samples are pictures with 0 for black and 1 for white, whatever their bit depth.
    pub pixels: bool,
    /// In the data's units.
    pub offset: f32,
    /// In the data's units.
    pub scale: f32,
    /// Known for the generators that we trained, whose latents then have unit second moment.
    pub error: Option<Misfit>,
}

/// How a generator misses held-out samples.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Misfit {
    /// In the networks' units.
    pub mean_square: f32,
    /// Between neighbouring errors, along each of a sample's axes.
    pub correlations: Vec<f32>,
}

impl Misfit {
    /// Of the differences `[count, ...shape]` between samples and their fits.
    pub(crate) fn of(residuals: &Array) -> Self {
        let rank = residuals.ndim();
        let correlation = |axis: usize| {
            let next: Vec<isize> = (0..rank).map(|own| isize::from(own == axis)).collect();
            stats::cosine(&residuals.values(), &residuals.window(&next, residuals.shape()).values())
        };
        Self {
            mean_square: stats::rms(&residuals.values()).powi(2),
            correlations: (1..rank).map(correlation).collect(),
        }
    }
}

impl Samples {
    /// What is assumed of weights that come with no description: the paper's model, on `size` values.
    pub fn undescribed(size: usize) -> Self {
        Self { shape: vec![size], rectified: true, pixels: true, offset: 0.0, scale: 1.0, error: None }
    }
}

impl Generator {
    /// Heckel et al., §7.1: layers of these widths with Gaussian weights, scaled so that G keeps lengths.
    pub fn random(widths: &[usize], random: &mut Random, device: &Device) -> Self {
        let layer = |pair: &[usize]| linear(rows(gaussian(pair, random), device) * (2.0 / pair[1] as f32).sqrt(), None);
        let decoder = Dense { layers: widths.windows(2).map(layer).collect() };
        Self { decoder, encoder: None, samples: Samples::undescribed(widths[widths.len() - 1]) }
    }

    /// k, the length of a latent.
    pub fn latent(&self) -> usize {
        self.decoder.widths()[0]
    }

    /// n, the number of values in a sample.
    pub fn size(&self) -> usize {
        self.samples.shape.iter().product()
    }

    /// Where the weights are.
    pub fn device(&self) -> Device {
        self.decoder.layers[0].weight.device()
    }

    /// G: latents `[count, k]` to samples `[count, n]`.
    pub fn generate(&self, latents: Tensor<2>) -> Tensor<2> {
        self.finish(self.decoder.forward(latents))
    }

    /// Latents `[count, k]` from the region that real samples come from, as far as that is known.
    pub(crate) fn typical(&self, draws: Tensor<2>) -> Tensor<2> {
        match &self.encoder {
            Some(encoder) => encoder.forward(self.generate(draws)),
            None => draws,
        }
    }

    /// The decoder's last activation.
    pub fn finish(&self, output: Tensor<2>) -> Tensor<2> {
        if self.samples.rectified { relu(output) } else { output }
    }

    /// The autoencoder H = G ∘ E of Heckel et al., §3, on `[count, n]`; `None` without an encoder.
    pub fn reconstruct(&self, samples: Tensor<2>) -> Option<Tensor<2>> {
        self.encoder.as_ref().map(|encoder| self.generate(encoder.forward(samples)))
    }
}
