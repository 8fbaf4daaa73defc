//! The colour picture of one tile, given the kernels: first under total variation, which is cheap enough to settle what
//! is unseen, and then under the photo prior.

use std::f32::consts::PI;
use std::ops::Range;

use burn::tensor::Tensor;
use burn::tensor::activation::relu;
use ndarray::Axis;

use super::frames::Windows;
use super::highlights::Highlights;
use super::patch::sharpest;
use super::refine::{KNEE, MOMENTUM, STEPS};
use super::tone::Tone;
use crate::compute::{array, extrapolate, rows, tensor, values};
use crate::context::Context;
use crate::error::Result;
use crate::frames::colour::OPPONENT;
use crate::frames::filter::{box_mean, filled};
use crate::frames::{Array, ArrayExt, stats};
use crate::noise::{BANDS, Grain, Noise, NoiseMap};
use crate::operator::{FrameBlurs, Gradient, Grid};
use crate::prior::{Frozen, Prior, Refiner, TotalVariation};
use crate::solve::{Admm, Problem};

/// Colour differences are this much smoother than brightness. From 2 to 3 did alike.
const CHROMA: f32 = 2.0;

/// With next to no noise, the weight comes down gradually to that of this level, in typical gradients;
/// or the margin would never settle.
const LEAST_NOISE: f32 = 0.003;

/// One photograph's kernel is wrong by about this share of its typical gradient, which no residual shows.
const KERNEL_ERROR: f32 = 0.1;

/// In a burst, this share of what the kernels left unexplained counts as noise.
const MISFIT: f32 = 0.6;

/// The total variation's weight in noise variances, and how far it lets go of strong edges.
const WEIGHT: f32 = 1.9;
const CONCAVITY: f32 = 0.5;

/// Refills of what is unseen: where that is only a burst's margin, and otherwise.
const REFILLS: [usize; 2] = [3, 5];

/// The radius over which the residual gives a noise level.
const NEARBY: usize = 12;

/// The photo prior's noise levels, in that of the frames' mean; and its weight in a frame's noise variances.
const LEVELS: [f32; 2] = [3.23, 1.9];
const PHOTO_WEIGHT: f32 = 0.43;

/// Without blur the frames' mean is denoised once, at its own level. This weight only fills in what none of them shows.
const SLIGHT: f32 = 0.02;

/// Each of those steps is shown this share of a camera's coarse grain. All of it takes faint texture too.
const GRAIN_REMOVED: f32 = 0.65;

/// What is known of a tile besides its frames.
pub struct Conditions<'a> {
    pub kernels: &'a Array,
    /// Whether they are more than shifts.
    pub blurred: bool,
    /// The size of what the kernels left unexplained where they were found, in light.
    pub misfit: f32,
    /// Of the stored values, and their scale.
    pub noise: &'a Noise,
    /// The levels of its bands, over that of its finest.
    pub grain: Grain,
    pub scale: f32,
    pub network: &'a Frozen,
}

/// A tile's picture `[channels, ...grid]`, and each frame's residual brightness `[frames, ...grid]`, as they would be stored.
pub struct Restored {
    pub picture: Array,
    pub residual: Array,
    /// The noise level of their brightness.
    pub noise: f32,
}

/// Some frames of one channel, `[frames, size]`, and what is known of each pixel.
struct Observed {
    values: Tensor<2>,
    seen: Tensor<2>,
    clipped: Option<Tensor<2>>,
}

impl Observed {
    /// What the model leaves unexplained. A clipped pixel only says that the light was at least that.
    fn misfit(&self, model: Tensor<2>) -> Tensor<2> {
        let mut misfit = self.values.clone() - model;
        if let Some(clipped) = &self.clipped {
            misfit = relu(-misfit.clone()) * clipped.clone() + misfit;
        }
        misfit * self.seen.clone()
    }
}

/// One tile's frames, as an inverse problem.
struct Inverse<'a> {
    windows: &'a Windows,
    grid: &'a Grid,
    blurs: &'a FrameBlurs,
    conditions: &'a Conditions<'a>,
    /// The sharpest frame's typical gradient, and the mean light.
    unit: f32,
    level: f32,
}

/// A picture and the backprojection of the frames as they were filled in from it, `[channels, size]`; and the residual
/// `[channels, frames, ...grid]`. All are in light.
struct Settled {
    picture: Tensor<2>,
    backprojection: Tensor<2>,
    residual: Array,
}

/// The `windows` have equal exposure.
pub fn restore(windows: &mut Windows, grid: &Grid, conditions: &Conditions, context: &Context) -> Result<Restored> {
    let (parts, tone) = (grid.parts(windows.light.shape()[1]), windows.tone);
    let kernels: Vec<_> = parts.iter().map(|part| rows(conditions.kernels.parts_in(part), grid.device())).collect();
    let blurs = &FrameBlurs::new(grid, &kernels);
    let highlights = Highlights::find(windows, grid, conditions.kernels, blurs);
    let painted =
        |picture: Array| if let Some(highlights) = &highlights { highlights.painted(picture) } else { picture };
    let grey = windows.light.mean_part();
    let (best, unit) =
        sharpest(&grey, &grid.box_mean(&windows.seen.mean_part(), 2).mapv_into(|share| f32::from(share > 0.9)));
    let inverse =
        Inverse { windows, grid, blurs, conditions, unit: unit.max(f32::EPSILON), level: stats::mean(&grey.values()) };

    let Settled { picture, backprojection, residual } =
        inverse.total_variation(painted(start(windows, grid, best)), context)?;
    let residual = residual.zip(&grey.mapv_into(|light| tone.slope(light)), |residual, slope| residual * slope);
    let levels = inverse.noise_levels(&picture, &residual);
    let picture = painted(inverse.photo(picture, backprojection, levels, context)?);
    let noise = inverse.noise_at(tone.stored(inverse.level));
    Ok(Restored { picture: picture.mapv_into(|light| tone.stored(light)), residual: residual.mean_part(), noise })
}

impl Inverse<'_> {
    fn count(&self) -> usize {
        self.windows.light.shape()[1]
    }

    /// `[channels, ...grid]`.
    fn array(&self, picture: Tensor<2>) -> Array {
        Array::new(&[&[picture.dims()[0]], self.grid.fourier.shape()].concat(), values(picture))
    }

    fn noise_at(&self, stored: f32) -> f32 {
        self.conditions.noise.level_at(stored * self.conditions.scale) / self.conditions.scale
    }

    /// Each channel's frames, in the grid's parts.
    fn observed(&self) -> Vec<Vec<Observed>> {
        let (Windows { light, seen, clipped, .. }, device) = (self.windows, self.grid.device());
        let parts = self.grid.parts(self.count());
        let seen: Vec<Tensor<2>> = parts.iter().map(|part| rows(seen.parts_in(part), device)).collect();
        let of_channel = |channel: usize| {
            let own = |all: &Array, part: &Range<usize>| {
                all.index_axis(Axis(0), channel).slice_axis(Axis(0), part.clone().into()).to_owned()
            };
            let each = parts.iter().zip(&seen).map(|(part, seen)| Observed {
                values: rows(own(light, part), device),
                seen: seen.clone(),
                clipped: clipped
                    .as_ref()
                    .map(|all| own(all, part))
                    .filter(|own| own.sum() > 0.0)
                    .map(|own| rows(own, device)),
            });
            each.collect()
        };
        (0..light.shape()[0]).map(of_channel).collect()
    }

    /// From a `start` `[channels, ...grid]`.
    fn total_variation(&self, start: Array, context: &Context) -> Result<Settled> {
        let &Self { windows, grid, blurs, unit, level, .. } = self;
        let (channels, device, observed) = (start.shape()[0], grid.device(), self.observed());
        // Brightness and two colour differences, each with a third of one channel's noise variance.
        let mixture = if channels == 3 { OPPONENT.concat() } else { vec![1.0] };
        let to_planes = tensor(mixture, [channels, channels], device) / ((channels as f32).sqrt() * unit);
        let to_channels = to_planes.clone().transpose() * (channels as f32 * unit * unit);
        let gradient = Gradient::new(&grid.fourier).weighted(&[1.0, CHROMA, CHROMA][..channels]);
        let prior = &TotalVariation { gradient: &gradient, concavity: CONCAVITY, pooled: true };

        let floor = self.noise_at(windows.tone.stored(level)) / windows.tone.slope(level);
        let alone = self.count() == 1;
        let noise = if alone { floor.hypot(KERNEL_ERROR * unit) } else { floor.max(MISFIT * self.conditions.misfit) };
        let whole = windows.clipped.is_none()
            && windows.inside.values().iter().all(|&inside| inside == 1.0)
            && windows.seen.mean_part().sum() == grid.area() as f32;
        let refills = REFILLS[usize::from(alone || !whole)];

        let mut picture = to_planes.clone().matmul(rows(start, device));
        let (mut ahead, mut admm) = (picture.clone(), Admm::new(picture.clone(), Some(&gradient)));
        let (mut backprojection, mut residual) = (picture.clone(), Vec::new());
        for refill in 0..refills {
            let each = blurs.map_frames(to_channels.clone().matmul(ahead.clone()), |channel, part, model| {
                let misfit = observed[channel][part].misfit(model.clone());
                let correlation = blurs.correlate(part, &grid.fourier.spectra(misfit.clone() + model));
                (correlation, if refill + 1 == refills { values(misfit) } else { Vec::new() })
            });
            let correlations: Vec<_>;
            (correlations, residual) = each.into_iter().unzip();
            backprojection = blurs.gather(&correlations);
            let sigma = (noise / unit).max(LEAST_NOISE.powf((refill + 1) as f32 / refills as f32));
            let (variance, planes) =
                (Tensor::full([1], WEIGHT * sigma * sigma, device), to_planes.clone().matmul(backprojection.clone()));
            let problem = Problem { operator: blurs, backprojection: planes, variance, prior, level: KNEE.sqrt() };
            admm.run_from(ahead, &problem, STEPS, context)?;
            let momentum = if (1..refills - 2).contains(&refill) { MOMENTUM } else { 0.0 };
            (ahead, picture) = (extrapolate(&admm.fitted, &picture, momentum), admm.fitted.clone());
        }
        let residual = Array::new(windows.light.shape(), residual.concat());
        Ok(Settled { picture: to_channels.matmul(picture), backprojection, residual })
    }

    /// What the frames' noise and the kernels' errors amount to in each place, `[channels, ...grid]`, as stored.
    fn noise_levels(&self, picture: &Tensor<2>, residual: &Array) -> Array {
        /// Keeps the levels, and the share of the frames that is seen, from zero.
        const LEAST: [f32; 2] = [1e-4, 0.05];
        let tone = self.windows.tone;
        let stored = box_mean(&self.array(picture.clone()), 2, 2).mapv_into(|light| tone.stored(light));
        let [squares, seen] =
            [residual.pow2().moved(1, 0), self.windows.seen.clone()].map(|each| box_mean(&each.mean_part(), 2, NEARBY));
        let left = squares.zip(&seen, |square, share| square / share.max(LEAST[1]));
        let hidden = if self.count() == 1 { KERNEL_ERROR * self.unit * tone.slope(self.level) } else { 0.0 };
        stored.zip(&left, |stored, left| self.noise_at(stored).max(left.sqrt()).hypot(hidden).max(LEAST[0]))
    }

    /// The level in each band of the noise that least squares passes from the frames to the picture.
    fn passed_grain(&self) -> Grain {
        /// The side of the block whose cosines stand for the frequencies.
        const BLOCK: usize = 64;
        /// What the priors add to the frames' power.
        const DAMPING: f32 = 0.2;
        let bands = values(self.grid.fourier.per_frequency(|radians| {
            Grain::band_of([0, 1].map(|axis| (radians[axis].abs() / PI * BLOCK as f32) as usize), BLOCK) as f32
        }));
        let mut sums = [[0.0f32; 2]; BANDS];
        for (&band, power) in bands.iter().zip(values(self.blurs.power.clone())) {
            let [variance, count] = &mut sums[band as usize];
            (*variance, *count) = (*variance + power / (power + DAMPING).powi(2), *count + 1.0);
        }
        let level = GRAIN_REMOVED * self.noise_at(self.windows.tone.stored(self.level));
        let gains = sums.map(|[variance, count]| level * (variance / count.max(1.0)).sqrt());
        Grain {
            levels: self.conditions.grain.levels.map(|bands| std::array::from_fn(|band| bands[band] * gains[band])),
        }
    }

    /// Half-quadratic splitting with the photo prior, given the noise's `levels`.
    fn photo(&self, picture: Tensor<2>, backprojection: Tensor<2>, levels: Array, context: &Context) -> Result<Array> {
        let sigma = stats::rms(&levels.values());
        let (relative, mut admm) = (&(levels / sigma), Admm::new(picture, None));
        let least = self.passed_grain();
        let (steps, weight) = if self.conditions.blurred { (&LEVELS[..], PHOTO_WEIGHT) } else { (&[1.0][..], SLIGHT) };
        for (step, level) in steps.iter().enumerate() {
            let refiner =
                Refiner { network: self.conditions.network, extent: self.grid.fourier.shape(), turns: &[step] };
            let prior = &Photo { refiner, relative, least, tone: self.windows.tone };
            let variance = Tensor::full([1], weight * sigma * sigma, self.grid.device());
            let (backprojection, level) = (backprojection.clone(), level * sigma / (self.count() as f32).sqrt());
            admm.run(&Problem { operator: self.blurs, backprojection, variance, prior, level }, 1, context)?;
            admm.drop_multiplier();
        }
        Ok(self.array(admm.clean))
    }
}

/// The `best` frame, completed by the others where only they see, and by its surroundings where none does.
fn start(windows: &Windows, grid: &Grid, best: usize) -> Array {
    let mut weights = windows.seen.mapv(|seen| seen.max(1e-4));
    weights.index_axis_mut(Axis(0), best).mapv_inplace(|weight| weight * 1e3);
    let total = weights.mean_part();
    let view = Array::ones(&grid.extent[..]).padded(grid.fourier.shape()) * windows.inside.part(0);
    let holes =
        windows.seen.mean_part().zip(&view, |share, view| if share == 0.0 && view > 0.0 { f32::NAN } else { 0.0 });
    filled(
        Array::stack(
            &windows.light.parts().map(|light| (light * &weights).mean_part() / &total + &holes).collect::<Vec<_>>(),
        ),
        2,
    )
}

/// The photo prior on light, which it sees as that would be stored, with a noise level that differs from place to place.
struct Photo<'a> {
    refiner: Refiner<'a>,
    /// `[channels, ...grid]`.
    relative: &'a Array,
    /// The noise that the frames leave in each band, whatever the level.
    least: Grain,
    tone: Tone,
}

impl Prior for Photo<'_> {
    fn step(&self, noisy: Tensor<2>, level: f32) -> Result<Tensor<2>> {
        let (device, stored) = (noisy.device(), array(noisy).mapv_into(|light| self.tone.stored(light)));
        let (grain, level) =
            Grain::with_variance_one(self.least.levels.map(|bands| bands.map(|least| least.max(level))));
        let clean = self.refiner.denoise(&stored, &NoiseMap { levels: self.relative * level, grain }, &device);
        Ok(rows(clean.mapv_into(|stored| self.tone.light(stored)), &device))
    }
}
