//! How each frame is exposed: its values are gain · light + offset.

use std::ops::Range;

use burn::tensor::{Device, Tensor};

use crate::compute::{row_dots, values};

/// Exposures may differ by two stops each way.
const LARGEST_GAIN: f32 = 4.0;

/// One frame's exposure.
#[derive(Clone, Copy)]
pub struct Exposure {
    pub gain: f32,
    pub offset: f32,
}

/// Those of several frames, on the device: each `[count, 1]`.
pub struct Exposures {
    gains: Tensor<2>,
    offsets: Tensor<2>,
}

impl Exposures {
    pub fn neutral(count: usize, device: &Device) -> Self {
        Self { gains: Tensor::ones([count, 1], device), offsets: Tensor::zeros([count, 1], device) }
    }

    /// The regression of `frames` on their `model`, with each pixel weighted by its `trust`; all
    /// `[count, size]`.
    pub fn fit(frames: &Tensor<2>, model: &Tensor<2>, trust: &Tensor<2>) -> Self {
        let area = trust.clone().sum_dim(1).clamp_min(1.0);
        let [mean, centre] = [frames, model].map(|values| row_dots(values, trust) / area.clone());
        let weighted = (model.clone() - centre.clone()) * trust.clone();
        let gains = (row_dots(&weighted, frames) / row_dots(&weighted, model).clamp_min(1e-20))
            .clamp(LARGEST_GAIN.recip(), LARGEST_GAIN);
        Self { offsets: mean - gains.clone() * centre, gains }
    }

    pub fn joined(parts: Vec<Self>) -> Self {
        let (gains, offsets) = parts.into_iter().map(|part| (part.gains, part.offsets)).unzip();
        Self { gains: Tensor::cat(gains, 0), offsets: Tensor::cat(offsets, 0) }
    }

    /// The exposures against one of them.
    pub fn against(self, reference: usize) -> Self {
        let gains = self.gains.clone() / self.gains.narrow(0, reference, 1);
        Self { offsets: self.offsets.clone() - gains.clone() * self.offsets.narrow(0, reference, 1), gains }
    }

    /// The same exposures once frames and light are both multiplied by `unit` and raised by `level`.
    pub fn in_units(self, unit: f32, level: f32) -> Self {
        Self { offsets: self.offsets * unit + (1f32 - self.gains.clone()) * level, gains: self.gains }
    }

    /// The light behind the `values` `[frames, size]` of some of the frames.
    pub fn undo(&self, frames: &Range<usize>, values: Tensor<2>) -> Tensor<2> {
        let own = |all: &Tensor<2>| all.clone().narrow(0, frames.start, frames.len());
        (values - own(&self.offsets)) * own(&self.gains).recip()
    }

    /// In host memory.
    pub fn each(self) -> Vec<Exposure> {
        values(self.gains)
            .into_iter()
            .zip(values(self.offsets))
            .map(|(gain, offset)| Exposure { gain, offset })
            .collect()
    }
}
