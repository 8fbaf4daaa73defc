//! The signal that, through a known blur with an unseen margin and with this noise, explains a tile, and that
//! the photo prior believes.
//!
//! The prior is told ever lower noise levels, with no multiplier between them: half-quadratic splitting, as in
//! Zhang et al.'s plug-and-play restoration (2021). `benches/known_blur.py` measures these settings.

use burn::tensor::Tensor;
use burn::tensor::activation::relu;

use super::psf::Psf;
use crate::compute::{extrapolate, rows, scalar, values};
use crate::context::Context;
use crate::error::Result;
use crate::frames::colour::{to_light, to_srgb};
use crate::frames::filter::{box_mean, filled};
use crate::frames::{Array, ArrayExt, stats};
use crate::noise::{Levels, Noise};
use crate::operator::{Convolution, Grid, Operator, WeightedBlur};
use crate::prior::{Bounds, Frozen, Refiner};
use crate::solve::{Admm, Problem};

/// The prior's weight. A least-squares step passes at most 1 / 2√weight of a level as noise, so with a quarter
/// the prior never meets more than it is told of.
const WEIGHT: f32 = 0.25;

/// The first level, as a share of the values' range, hides all ringing. The last is this many times the noise.
const FIRST_LEVEL: f32 = 0.4;
const LAST_LEVEL: f32 = 1.5;

/// From one level to the next. The levels can lie so far apart because each picture is carried on by a share of its last change.
pub const DECAY: f32 = 2.1;
const MOMENTUM: f32 = 0.6;

/// The decay of a restoration that is only compared with another.
pub const ROUGH: f32 = DECAY * DECAY;

/// Noise counts as at least this share of the range. With less, the first step amplifies the rounding of `f32`
/// beyond the first level.
const LEAST_NOISE: f32 = 5e-4;

/// No sample counts as quieter than this share of a mid-grey one. The prior's one level could not use that, and
/// conjugate gradients would leave stripes.
const QUIETEST: f32 = 0.25;

/// Light that was clipped is unknown. Within the PSF's reach it counts as noise of this share of the height at
/// which the clipped samples stand above their surroundings. With half as much, bright lamps ring.
const CLIPPED_AS_NOISE: f32 = 0.5;

/// Values that go no more than this many noise levels below zero are taken for light, which is never negative.
const BY_CHANCE: f32 = 5.0;

/// What is known of a frame's values.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Conditions {
    /// Of the values as they were stored.
    pub noise: Noise,
    /// Their white, if they were stored in sRGB and are now light.
    pub srgb: Option<f32>,
    /// The white noise that the PSF's own error amounts to.
    pub model_error: f32,
    pub levels: Levels,
}

impl Conditions {
    /// The level of all that the blur does not explain, in a sample of this brightness.
    pub fn level_at(&self, value: f32) -> f32 {
        let noise = self.srgb.map_or_else(
            || self.noise.level_at(value),
            |white| {
                let stored = to_srgb(value / white);
                let half = self.noise.level_at(stored * white) / white / 2.0;
                (to_light(stored + half) - to_light(stored - half)) * white
            },
        );
        noise.hypot(self.model_error).max(LEAST_NOISE * (self.levels.high - self.levels.low))
    }

    /// The least that a sharp value can be.
    fn floor(&self) -> f32 {
        let low = self.levels.low;
        if low >= -BY_CHANCE * self.level_at(low) { low.min(0.0) } else { f32::NEG_INFINITY }
    }
}

/// The sharp channels `[channels, ...extent]`, with levels that fall by a factor of `decay`; and what the last
/// fit leaves of the `blurred` ones without negative light, in noise levels.
pub fn deblur(
    blurred: &Array,
    psf: &Psf,
    conditions: &Conditions,
    network: &Frozen,
    decay: f32,
    context: &Context,
) -> Result<(Array, f32)> {
    let (extent, device, Levels { low, high, .. }) = (&blurred.shape()[1..], &context.device, conditions.levels);
    let guess = filled(blurred.clone(), extent.len());
    if low >= high {
        return Ok((guess, 0.0));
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
    let blur = Convolution::new(&fourier, fourier.kernel(psf.taps()));

    // Each sample counts by one over its noise level, and a clipped one not at all.
    let typical = conditions.level_at(low.midpoint(high)) / range;
    let level_at = |value: f32| (conditions.level_at(value) / range).max(QUIETEST * typical);
    let levels = box_mean(&guess, extent.len(), 1).mapv_into(level_at);
    let quietest = stats::extremes(&levels.values()).0;
    let clipped = blurred.mapv(|value| f32::from(value >= conditions.levels.ceiling()));
    // JPEG can leave a white lamp's other colours far below the top, so one that is clipped puts all in doubt.
    let doubted = clipped.clone().zip(&clipped.mean_part(), |_, share| f32::from(share > 0.0));
    let (seen, spread) = (placed(blurred.seen() - clipped), |values| blur.adjoint(blur.apply(values)));
    let height = relu(measured.clone() - spread(measured.clone())) * placed(doubted) * CLIPPED_AS_NOISE;
    let variance = placed(levels).square() + relu(spread(height.square()));
    let weights = seen.clone() * variance.sqrt().clamp_min(quietest).recip() * quietest;
    let (weighted, operator) = (measured.clone() * weights.clone(), &WeightedBlur { blur, weights });
    let backprojection = operator.adjoint(weighted.clone());

    let last = (LAST_LEVEL * level_at(low)).max(typical);
    let steps = ((FIRST_LEVEL / last).ln() / decay.ln()).ceil().max(1.0) as usize;
    let (mut admm, floor) = (Admm::new(measured, None), (conditions.floor() - mean) / range);
    for step in 0..=steps {
        // Each step turns the picture another way, so that the network's errors do not add up.
        let photo = Refiner { network, extent: fourier.shape(), turns: &[step % 4] };
        let problem = Problem {
            operator,
            backprojection: backprojection.clone(),
            variance: Tensor::full([1], WEIGHT * quietest * quietest, device),
            prior: &(photo, Bounds(floor, f32::INFINITY)),
            level: last * (FIRST_LEVEL / last).max(1.0).powf(1.0 - step as f32 / steps as f32),
        };
        let before = admm.clean.clone();
        admm.run(&problem, 1, context)?;
        if (1..steps).contains(&step) {
            admm.clean = extrapolate(&admm.clean, &before, MOMENTUM);
        }
        admm.drop_multiplier();
    }
    let residual = operator.apply(admm.fitted.clamp_min(floor)) - weighted;
    let residual = scalar(residual.square().sum() / seen.sum().clamp_min(1.0)).sqrt() / quietest;
    Ok((Array::new(&shape, values(admm.clean * range + mean)).window(&corner, blurred.shape()), residual))
}
