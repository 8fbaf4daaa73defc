//! A pulse that has been learnt, and finding its events in any frames.

use super::background::{Normalised, Scales};
use super::fit::{Fit, Lasso};
use crate::compute::tensor;
use crate::context::Context;
use crate::deconvolve::pulses::events::Events;
use crate::error::Result;
use crate::frames::Array;
use crate::operator::Grid;

/// Refills of the margin for frames that begin with no events.
const REFILLS: usize = 5;

/// What was learnt.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Model {
    /// Of unit length.
    #[serde(with = "crate::frames::packed")]
    pub pulse: Array,
    pub kind: Events,
    /// −1 if the events are dips.
    pub sign: f32,
    pub reach: Vec<f32>,
    pub level: f32,
}

impl Model {
    /// What finds the events of frames of this `extent`, in their own units.
    pub fn finder(&self, extent: &[usize], context: &Context) -> impl Fn(&Normalised) -> Result<Array> + Sync {
        let scales = Scales::new(Grid::new(extent, self.pulse.shape(), &context.device), &self.reach);
        let pulse = scales.grid.fourier.kernel(&self.pulse);
        move |frames| {
            let start = Fit::new(&scales, frames.on(&scales.grid, self.sign));
            let fit = Lasso::new(&scales, &pulse, self.kind, self.level).improve(start, REFILLS, context)?;
            let units = tensor(frames.noises.clone(), [frames.noises.len(), 1], &context.device) * self.sign;
            Ok(scales.grid.crop(fit.events() * units * fit.seen))
        }
    }
}
