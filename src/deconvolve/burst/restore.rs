//! The colour picture of one tile, given the kernels: first under total variation, which is cheap enough to settle what
//! is unseen, and then under the photo prior.

use burn::tensor::Tensor;
use burn::tensor::activation::relu;

use super::frames::{Windows};
use super::tone::Tone;
use super::highlights::Highlights;
use super::knob::knob;
use super::patch::sharpest;
use super::refine::{KNEE, MOMENTUM, STEPS};
use crate::compute::{array, extrapolate, rows, tensor, values};
use crate::context::Context;
use crate::error::Result;
use crate::frames::colour::OPPONENT;
use crate::frames::filter::{box_mean, filled};
use crate::frames::{Array, ArrayExt, stats};
use crate::noise::{Grain, Noise, NoiseMap};
use crate::operator::{FrameBlurs, Gradient, Grid};
use crate::prior::{Frozen, Prior, Refiner, TotalVariation};
use crate::solve::{Admm, Problem};

/// Colour differences are this much smoother than brightness. From 2 to 3 did alike.
const CHROMA: f32 = 2.0;

/// With next to no noise, the weight comes down gradually to that of this level, in typical gradients;
/// or the margin would never settle.
const LEAST_NOISE: f32 = 0.003;

/// What is known of a tile besides its frames.
pub struct Conditions<'a> {
    pub kernels: &'a Array,
    /// The size of what the kernels left unexplained where they were found, in light.
    pub misfit: f32,
    /// Of the stored values, and their scale.
    pub noise: &'a Noise,
    pub scale: f32,
    pub network: &'a Frozen<'a>,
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

/// The `windows` have equal exposure.
pub fn restore(windows: &mut Windows, grid: &Grid, conditions: &Conditions, context: &Context) -> Result<Restored> {
    let (device, channels, count) = (grid.device(), windows.light.shape()[0], windows.light.shape()[1]);
    let (parts, shape, tone) = (grid.parts(count), [&[channels], grid.fourier.shape()].concat(), windows.tone);
    let blurs = FrameBlurs::new(grid, &parts.iter().map(|part| rows(conditions.kernels.parts_in(part), device)).collect::<Vec<_>>());
    let highlights = Highlights::find(windows, grid, &blurs);
    let painted = |picture: Array| if let Some(highlights) = &highlights { highlights.painted(picture) } else { picture };
    let grey = windows.light.mean_part();
    let seen_by = windows.seen.mean_part();
    let (best, unit) = sharpest(&grey, &grid.box_mean(&seen_by, 2).mapv_into(|share| f32::from(share > 0.9)));
    let unit = unit.max(f32::EPSILON);

    let seen: Vec<Tensor<2>> = parts.iter().map(|part| rows(windows.seen.parts_in(part), device)).collect();
    let observed = |channel: usize| -> Vec<Observed> {
        let own = |all: &Array, part: &std::ops::Range<usize>| all.slice_axis(ndarray::Axis(0), (channel..=channel).into()).index_axis_move(ndarray::Axis(0), 0).slice_axis(ndarray::Axis(0), part.clone().into()).to_owned();
        let each = parts.iter().zip(&seen).map(|(part, seen)| Observed {
            values: rows(own(&windows.light, part), device),
            seen: seen.clone(),
            clipped: windows.clipped.as_ref().map(|clipped| own(clipped, part)).filter(|own| own.sum() > 0.0).map(|own| rows(own, device)),
        });
        each.collect()
    };
    let observed: Vec<_> = (0..channels).map(observed).collect();

    // Brightness and two colour differences, each with a third of one channel's noise variance.
    let mixture = if channels == 3 { OPPONENT.concat() } else { vec![1.0] };
    let to_planes = tensor(mixture, [channels, channels], device) / ((channels as f32).sqrt() * unit);
    let to_channels = to_planes.clone().transpose() * (channels as f32 * unit * unit);
    let gradient = Gradient::new(&grid.fourier).weighted(&[1.0, CHROMA, CHROMA][..channels]);
    let prior = &TotalVariation { gradient: &gradient, concavity: knob("rconc", 0.5), pooled: true };

    let level = stats::mean(&grey.values());
    let floor = conditions.noise.level_at(tone.stored(level) * conditions.scale) / conditions.scale / tone.slope(level);
    let noise = if count == 1 { floor.hypot(knob("one", 0.1) * unit) } else { floor.max(knob("smoothed", 0.6) * conditions.misfit) };
    let mut picture = to_planes.clone().matmul(rows(painted(start(windows, grid, best)), device));
    let (mut ahead, mut admm) = (picture.clone(), Admm::new(picture.clone(), Some(&gradient)));
    let whole = windows.clipped.is_none() && windows.inside.values().iter().all(|&inside| inside == 1.0) && seen_by.sum() == grid.area() as f32;
    let refills = if whole && count > 1 { knob("refills0", 3.0) } else { knob("refills", 5.0) } as usize;
    let (mut backprojection, mut residual) = (picture.clone(), Vec::new());
    for refill in 0..refills {
        let last = refill + 1 == refills;
        let each = blurs.map_frames(to_channels.clone().matmul(ahead.clone()), |channel, part, model| {
            let misfit = observed[channel][part].misfit(model.clone());
            (blurs.correlate(part, &grid.fourier.spectra(misfit.clone() + model)), if last { values(misfit) } else { Vec::new() })
        });
        let correlations: Vec<_>;
        (correlations, residual) = each.into_iter().unzip();
        backprojection = blurs.gather(&correlations);
        let sigma = (noise / unit).max(LEAST_NOISE.powf((refill + 1) as f32 / refills as f32));
        let variance = Tensor::full([1], knob("tvw", 1.9) * sigma * sigma, device);
        let problem = Problem { operator: &blurs, backprojection: to_planes.clone().matmul(backprojection.clone()), variance, prior, level: KNEE.sqrt() };
        admm.run_from(ahead, &problem, STEPS, context)?;
        let momentum = if (1..refills.saturating_sub(2)).contains(&refill) { MOMENTUM } else { 0.0 };
        (ahead, picture) = (extrapolate(&admm.fitted, &picture, momentum), admm.fitted.clone());
    }
    let mut picture = to_channels.matmul(picture);
    let slope = grey.mapv_into(|light| tone.slope(light));
    let residual = Array::new(windows.light.shape(), residual.concat()).zip(&slope, |residual, slope| residual * slope);

    // What the frames' noise and the kernels' errors amount to in each place.
    let stored = box_mean(&Array::new(&shape, values(picture.clone())), 2, 2).mapv_into(|light| tone.stored(light));
    let squares = residual.pow2().moved(1, 0).mean_part();
    let radius = knob("lrad", 12.0) as usize;
    let left = box_mean(&squares, 2, radius).zip(&box_mean(&seen_by, 2, radius), |square, share| square / share.max(0.05));
    let (a, b, c) = (knob("res", 1.0), knob(if count == 1 {"err1"} else {"err"}, if count == 1 {0.1} else {0.0}) * unit * tone.slope(level), knob("nzs", 1.0));
    let levels = stored.zip(&left, |stored, left| (c * conditions.noise.level_at(stored * conditions.scale) / conditions.scale).max(a * left.sqrt()).hypot(b).max(1e-4));
    let sigma = stats::rms(&levels.values());
    let (steps, relative) = (knob("steps", 2.0) as usize, levels / sigma);
    let mut admm = Admm::new(picture.clone(), None);
    for step in 0..steps {
        let level = sigma / (count as f32).powf(knob("np", 0.5)) * knob("last", 1.9) * knob("fall", 1.7).powi((steps - 1 - step) as i32);
        let prior = &Photo { refiner: Refiner { network: conditions.network, extent: grid.fourier.shape(), turns: &[step % 4] }, relative: &relative, tone };
        let variance = Tensor::full([1], knob("pnp", 0.43) * sigma * sigma, device);
        admm.run(&Problem { operator: &blurs, backprojection: backprojection.clone(), variance, prior, level }, 1, context)?;
        admm.drop_multiplier();
        picture = admm.clean.clone();
    }
    if knob("v", 0.0) > 2.0 { eprintln!("tile noise {:.4} floor {floor:.4} sigma {sigma:.4} unit {unit:.4} seen {:.3} refills {refills}", noise, seen_by.sum() / grid.area() as f32); }
    let picture = painted(Array::new(&shape, values(picture))).mapv_into(|light| tone.stored(light));
    Ok(Restored { picture, residual: residual.mean_part(), noise: floor * tone.slope(level) })
}

/// The `best` frame, completed by the others where only they see, and by its surroundings where none does.
fn start(windows: &Windows, grid: &Grid, best: usize) -> Array {
    let mut weights = windows.seen.mapv(|seen| seen.max(1e-4));
    weights.index_axis_mut(ndarray::Axis(0), best).mapv_inplace(|weight| weight * 1e3);
    let total = weights.mean_part();
    let view = Array::ones(&grid.extent[..]).padded(grid.fourier.shape()) * windows.inside.part(0);
    let holes = windows.seen.mean_part().zip(&view, |share, view| if share == 0.0 && view > 0.0 { f32::NAN } else { 0.0 });
    filled(Array::stack(&windows.light.parts().map(|light| (light * &weights).mean_part() / &total + &holes).collect::<Vec<_>>()), 2)
}

/// The photo prior on light, which it sees as that would be stored, with a noise level that differs from place to place.
struct Photo<'a> {
    refiner: Refiner<'a>,
    /// `[channels, ...grid]`.
    relative: &'a Array,
    tone: Tone,
}

impl Prior for Photo<'_> {
    fn step(&self, noisy: Tensor<2>, level: f32) -> Result<Tensor<2>> {
        let (device, stored) = (noisy.device(), array(noisy).mapv_into(|light| self.tone.stored(light)));
        let clean = self.refiner.denoise(&stored, &NoiseMap { levels: self.relative * level, grain: Grain::WHITE }, &device);
        Ok(rows(clean.mapv_into(|stored| self.tone.light(stored)), &device))
    }
}
