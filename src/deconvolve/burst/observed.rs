//! What a few frames say of the light.

use burn::tensor::Tensor;
use burn::tensor::activation::relu;

use crate::compute::rows;
use crate::frames::{Array, ArrayExt};

/// Frames `[count, size]`, and what is known of each pixel.
#[derive(Clone)]
pub struct Observed {
    pub values: Tensor<2>,
    pub seen: Tensor<2>,
    pub clipped: Option<Tensor<2>>,
}

impl Observed {
    pub fn new(values: Array, seen: Tensor<2>, clipped: Array) -> Self {
        let clipped = clipped.values().contains(&1.0).then(|| rows(clipped, &seen.device()));
        Self { values: rows(values, &seen.device()), seen, clipped }
    }

    /// What the model leaves unexplained. A clipped pixel only says that the light was at least that.
    pub fn misfit(&self, model: Tensor<2>) -> Tensor<2> {
        let mut misfit = self.values.clone() - model;
        if let Some(clipped) = &self.clipped {
            misfit = relu(-misfit.clone()) * clipped.clone() + misfit;
        }
        misfit * self.seen.clone()
    }
}

/// One of the `frames` `[count, ...]`, completed by the mean of the others where only they see.
pub fn patched(frames: &Array, seen: &Array, first: usize) -> Array {
    let (sum, share, mut patched) = ((frames * seen).mean_part(), seen.mean_part(), frames.part(first));
    ndarray::azip!((value in &mut patched, &own in &seen.part(first), &sum in &sum, &share in &share) {
        if own == 0.0 && share > 0.0 {
            *value = sum / share;
        }
    });
    patched
}
