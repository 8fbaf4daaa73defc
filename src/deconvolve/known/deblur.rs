//! The signal that, through a known blur with an unseen margin and with this noise, explains a tile, and that
//! the photo prior believes.
//!
//! The prior is told ever lower noise levels, with no multiplier between them: half-quadratic splitting, as in
//! Zhang et al.'s plug-and-play restoration (2021). `benches/known_blur.py` measures these settings.

use std::sync::Arc;

use burn::tensor::Tensor;

use super::psf::Psf;
use crate::compute::{rows, values};
use crate::context::Context;
use crate::error::Result;
use crate::frames::filter::{box_mean, filled};
use crate::frames::{Array, ArrayExt, stats};
use crate::noise::{Levels, Noise};
use crate::operator::{Convolution, Grid, Masked, Operator};
use crate::prior::{InOpponentColours, Refiner, UNet};
use crate::solve::{Admm, Problem};

/// The prior's weight. A least-squares step passes at most 1 / 2√weight of a level as noise, so with a quarter
/// the prior never meets more than it is told of.
const WEIGHT: f32 = 0.25;

/// The first level, as a share of the values' range, hides all ringing. The last is this many times the noise.
const FIRST_LEVEL: f32 = 0.15;
const LAST_LEVEL: f32 = 1.5;

/// From one level to the next. Finer steps gained nothing.
pub const DECAY: f32 = 1.35;

/// Noise counts as at least this share of the range. With less, the first step amplifies the rounding of `f32`
/// beyond the first level.
const LEAST_NOISE: f32 = 5e-4;

/// What is known of a frame's values.
#[derive(Clone, Debug)]
pub struct Conditions {
    pub noise: Noise,
    /// The white noise that the PSF's own error amounts to.
    pub model_error: f32,
    pub levels: Levels,
}

impl Conditions {
    /// The level of all that the blur does not explain, in a sample of this brightness.
    pub fn level_at(&self, value: f32) -> f32 {
        self.noise.strongest_at(value).hypot(self.model_error).max(LEAST_NOISE * (self.levels.high - self.levels.low))
    }
}

/// The sharp channels `[channels, ...extent]`, with levels that fall by a factor of `decay`.
pub fn deblur(
    blurred: &Array,
    psf: &Psf,
    conditions: &Conditions,
    network: &UNet,
    decay: f32,
    context: &Context,
) -> Result<Array> {
    let (extent, device, Levels { low, high, .. }) = (&blurred.shape()[1..], &context.device, conditions.levels);
    let guess = filled(blurred.clone(), extent.len());
    if low >= high {
        return Ok(guess);
    }
    // The tile lies in the middle of its grid, and all is in units of the range, about the mean.
    let (fourier, mean, range) =
        (Grid::new(extent, psf.taps().shape(), device).fourier, stats::mean(&guess.values()), high - low);
    let shape = [&blurred.shape()[..1], fourier.shape()].concat();
    let corner: Vec<isize> = shape.iter().zip(blurred.shape()).map(|(grid, own)| (grid - own) as isize / 2).collect();
    let back: Vec<isize> = corner.iter().map(|start| -start).collect();
    let placed = |values: Array| rows(values.padded(&shape).window(&back, &shape), device);
    let nearest = |axis: usize, i: usize| i.saturating_add_signed(back[axis]).min(blurred.shape()[axis] - 1);
    let measured = rows((guess.resampled(&shape, nearest) - mean) / range, device);

    // Each sample counts by one over its noise level.
    let levels = box_mean(&guess, extent.len(), 1).mapv_into(|value| conditions.level_at(value) / range);
    let (quietest, typical) = (stats::extremes(&levels.values()).0, conditions.level_at(low.midpoint(high)) / range);
    let weights = placed(blurred.seen() * quietest / levels);
    let clipped = Some(blurred.mapv(|value| f32::from(value >= conditions.levels.ceiling())))
        .filter(|all| all.sum() > 0.0)
        .map(placed);

    let blur = Arc::new(Convolution::new(&fourier, fourier.kernel(psf.taps())));
    let last = (LAST_LEVEL * conditions.level_at(low) / range).max(typical);
    let steps = ((FIRST_LEVEL / last).ln() / decay.ln()).ceil().max(1.0) as usize;
    let mut admm = Admm::new(measured.clone(), None);
    for step in 0..=steps {
        // A clipped sample only says that the light was at least that, so it counts only while the model has less.
        let seen = clipped.clone().map_or(weights.clone(), |clipped| {
            let enough = (blur.apply(admm.fitted.clone()) - measured.clone()).greater_elem(if step == 0 {
                f32::MIN
            } else {
                0.0
            });
            weights.clone() * (1f32 - clipped * enough.float())
        });
        let operator = &Masked { operator: blur.clone(), seen: Some(seen) };
        let problem = Problem {
            operator,
            backprojection: operator.adjoint(operator.mask(measured.clone())),
            variance: Tensor::full([1], WEIGHT * quietest * quietest, device),
            // Each step turns the picture another way, so that the network's errors do not add up.
            prior: &InOpponentColours(Refiner { network, extent: fourier.shape(), turns: &[step % 4] }),
            level: last * (FIRST_LEVEL / last).max(1.0).powf(1.0 - step as f32 / steps as f32),
        };
        admm.run(&problem, 1, context)?;
        admm.drop_multiplier();
    }
    Ok(Array::new(&shape, values(admm.clean * range + mean)).window(&corner, blurred.shape()))
}
