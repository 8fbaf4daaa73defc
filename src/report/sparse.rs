//! The first few sparse signals, kept to be shown.

use super::plot::sheet;
use crate::frames::{Array, ArrayExt, stats};

/// The most samples and the most signals that are kept.
const SAMPLES: usize = 1 << 18;
const SIGNALS: usize = 16;

#[derive(Default)]
pub struct Shown(Vec<Array>);

impl Shown {
    /// Offers the next signals `[frames, ...extent]`.
    pub fn offer(&mut self, sparse: &Array) {
        let most = (SAMPLES * sparse.shape()[0] / sparse.len()).clamp(1, SIGNALS);
        self.0.extend(sparse.parts().take(most - self.0.len()));
    }

    /// `[count, ...extent]`.
    pub fn signals(&self) -> Array {
        Array::stack(&self.0)
    }

    /// Pictures side by side, stretched to 0..255.
    pub fn sheet(&self) -> Array {
        let signals = self.signals();
        let (low, high) = stats::extremes(&signals.values());
        (sheet(&signals, (self.0.len() as f32).sqrt().ceil() as usize, high) - low) * (255.0 / (high - low))
    }
}
