//! A pulse that has been learnt, and finding its events in any frames.

use burn::tensor::Tensor;

use super::background::{Observed, Scales};
use super::fit::{Events, Fit, Lasso};
use crate::compute::Spectrum;
use crate::context::Context;
use crate::error::Result;
use crate::frames::Array;

/// Where an indicator's response bends upwards, in standard deviations of its trace.
const KNEE: f32 = 2.0;

/// Refills of the margin for frames that begin with no events.
const REFILLS: usize = 5;

/// The baseline is the smooth part of what lies within one noise level above it, found in this many passes.
const BASELINE_PASSES: usize = 3;

/// What was learnt.
#[derive(Clone, Debug)]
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
    /// The events of normalised frames, and their squared misfit, given the spectrum of
    /// the `pulse` there.
    ///
    /// An indicator may answer a burst with more than the sum of its spikes. If so, the peaks above
    /// the baseline are compressed first.
    pub fn apply(
        &self,
        scales: &Scales,
        pulse: &Spectrum,
        Observed { frames, seen }: &Observed,
        supralinear: bool,
        context: &Context,
    ) -> Result<(Fit, Tensor<1>)> {
        let (lasso, inside) = (Lasso::new(scales, pulse, self.kind, self.level), &scales.grid.seen);
        let run = |frames| lasso.improve(Fit::new(scales, Observed { frames, seen: seen.clone() }), REFILLS, context);
        if !supralinear {
            return run(frames.clone()).map(|fit| (fit.clone(), (fit.residual.square() * seen.clone()).sum()));
        }
        let below = |baseline: Tensor<2>, _| scales.smooth(frames.clone().min_pair(baseline + 1.0) * inside.clone());
        let above = (frames.clone() - (0..BASELINE_PASSES).fold(scales.smooth(frames.clone()), below)) * inside.clone();
        let mean = |values: Tensor<2>| values.sum_dim(1) / scales.grid.area() as f32;
        let knee = (mean(above.clone().square()) - mean(above.clone()).square()).clamp_min(f32::EPSILON).sqrt() * KNEE;
        let relative = above / knee.clone();
        // Compressing shrinks any residual, so the mean of what it shrank by is put back (Box and Cox).
        let shrunk = mean((relative.clone().square() + 1.0).log()).exp();
        run(relative.asinh() * knee).map(|fit| (fit.clone(), (fit.residual.square() * shrunk * seen.clone()).sum()))
    }
}
