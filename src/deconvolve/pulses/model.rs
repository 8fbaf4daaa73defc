//! A pulse that has been learnt, and finding its events in any frames.

use burn::tensor::Tensor;

use super::background::Scales;
use super::fit::{Events, Fit};
use crate::compute::Spectrum;
use crate::frames::Array;

/// Where an indicator's response bends upwards, in standard deviations of its trace.
const KNEE: f32 = 2.0;

/// What was learnt.
pub struct Model {
    /// Of unit length.
    pub pulse: Array,
    pub kind: Events,
    /// −1 if the events are dips.
    pub sign: f32,
    pub reach: Vec<f32>,
    pub level: f32,
    /// Whether large responses are more than the sum of their spikes.
    pub supralinear: bool,
}

impl Model {
    /// The events of normalised frames on the grid, and their squared misfit, given the spectrum of
    /// the `pulse` there.
    ///
    /// An indicator may answer a burst with more than the sum of its spikes. If so, the peaks above
    /// the baseline are compressed first.
    pub fn apply(&self, scales: &Scales, pulse: &Spectrum, frames: Tensor<2>, supralinear: bool) -> (Fit, Tensor<1>) {
        let seen = scales.grid.seen.clone();
        let run = |frames: Tensor<2>| Fit::new(scales, frames).run(scales, pulse, self.kind, self.level, 5);
        if !supralinear {
            let fit = run(frames);
            return (fit.clone(), (fit.residual.square() * seen).sum());
        }
        let below = |baseline: Tensor<2>| scales.smooth(frames.clone().min_pair(baseline + 1.0) * seen.clone());
        let above =
            (frames.clone() - (0..3).fold(scales.smooth(frames.clone()), |baseline, _| below(baseline))) * seen.clone();
        let mean = |values: Tensor<2>| values.sum_dim(1) / scales.grid.area() as f32;
        let knee = (mean(above.clone().square()) - mean(above.clone()).square()).clamp_min(1e-12).sqrt() * KNEE;
        let relative = above / knee.clone();
        let fit = run(relative.clone().asinh() * knee);
        // Compressing shrinks any residual, so the mean of what it shrank by is put back (Box and Cox).
        let shrunk = mean((relative.square() + 1.0).log()).exp();
        (fit.clone(), (fit.residual.square() * shrunk * seen).sum())
    }
}
