//! Taking the noise out of one trace or picture in memory.

use ndarray::{ArrayViewD, Axis, Slice, Zip};

use crate::context::Context;
use crate::error::Result;
use crate::frames::colour::{to_light, to_srgb};
use crate::frames::filter::{box_mean, filled};
use crate::frames::{Array, ArrayExt, stats};
use crate::noise::{Grain, Noise, NoiseMap};
use crate::prior::{Frozen, Refiner};
use crate::solve::{Cut, Tile, Tiling};

/// Steps where more than a few samples are missing or outliers: each puts the last result in their place.
const STEPS_WITH_GAPS: usize = 3;
const FEW: f32 = 0.005;

/// Noise below this share of the values is the rounding of `f32`.
const ROUNDING: f32 = 1e-6;

/// A camera's noise darkens its shadows by about its variance over their brightness. From this share of white on, that
/// is more than the removed noise leaves of error.
const STRONG: f32 = 0.04;

/// A bar or padding that stands this many noise levels beyond the picture's range is hidden from the network, which
/// would ring around it. So is lettering of the same value.
const DETACHED: f32 = 8.0;

/// The blotches that the network makes of pure noise, as a share of its level; and their radius.
const GHOSTS: f32 = 0.06;
const GHOST_RADIUS: usize = 12;

/// The radius over which light is kept: wide enough that little noise comes back with it.
const LIGHT_RADIUS: usize = 24;

/// A network at work on one recording.
#[derive(Clone, Copy)]
pub struct Denoiser<'a> {
    pub network: &'a Frozen<'a>,
    /// The value of white, if the recording may be a camera's in sRGB.
    pub white: Option<f32>,
    pub context: &'a Context,
}

impl Denoiser<'_> {
    /// How a spatial axis is cut. Tiles begin on the network's cells, so that all see the same grid.
    pub fn cut(self, rank: usize) -> Cut {
        Cut {
            longest: Refiner::longest(self.network, rank),
            halo: Refiner::CONTEXT,
            step: self.network.architecture().cell(),
        }
    }

    /// The channels `[channels, ...extent]` without their `noise`. Blank samples stay as they are.
    pub fn denoise(self, noisy: &Array, noise: &Noise) -> Result<Array> {
        let mut lively =
            Array::new(noisy.shape(), noise.blanks(noisy).into_iter().map(|blank| f32::from(!blank)).collect());
        let mut tamed = noisy.clone();
        for ((mut tamed, mut lively), channel) in tamed.outer_iter_mut().zip(lively.outer_iter_mut()).zip(0..) {
            let [low, high] = own_range(&tamed.view(), &lively.view());
            let margin = DETACHED * noise.level(channel, low).max(noise.level(channel, high));
            Zip::from(&mut tamed).and(&mut lively).for_each(|value, lively| {
                if low <= high && (*value < low - margin || *value > high + margin) {
                    (*value, *lively) = (value.clamp(low, high), 0.0);
                }
            });
        }
        noise.outliers(&tamed).into_iter().for_each(|(at, _)| tamed.values_mut()[at] = f32::NAN);
        let mut clean = self.with_levels(&tamed, noise, &lively)?;
        Zip::from(&mut clean)
            .and(&lively)
            .and(noisy)
            .for_each(|clean, &lively, &value| *clean = if lively > 0.0 { *clean } else { value });
        Ok(clean)
    }

    /// The same where each sample has this `share` of the noise's level, as a mean of several frames has.
    pub fn with_levels(self, noisy: &Array, noise: &Noise, share: &Array) -> Result<Array> {
        let mut clean = filled(noisy.clone(), noisy.ndim() - 1);
        for (channels, mut map) in noise.maps(&clean) {
            let (own, guess) = (noisy.parts_in(&channels), clean.parts_in(&channels));
            map.levels *= &share.parts_in(&channels);
            // A grey picture is often stored as three equal colours.
            let repeated = channels.start > 0 && own == noisy.parts_in(&(0..1));
            let result = if repeated {
                clean.parts_in(&(0..1))
            } else if stats::rms(&map.levels.values()) <= ROUNDING * stats::rms(&guess.values()) {
                guess
            } else {
                let result = self.with_gaps(&own, guess, &map)?;
                match self
                    .white
                    .filter(|white| channels.len() == 3 && map.grain.is_unprocessed() && noise.sigma > STRONG * white)
                {
                    Some(white) => with_light_kept(&result, &own, &map, white),
                    None => with_mean_kept(without_ghosts(result, &map), &own, &map),
                }
            };
            clean.slice_axis_mut(Axis(0), Slice::from(channels)).assign(&result);
        }
        Ok(clean)
    }

    fn with_gaps(self, noisy: &Array, guess: Array, map: &NoiseMap) -> Result<Array> {
        let missing = noisy.iter().filter(|value| value.is_nan()).count();
        let steps = if missing as f32 > FEW * noisy.len() as f32 { STEPS_WITH_GAPS } else { 1 };
        (0..steps).try_fold(guess, |last, _| {
            self.in_tiles(&last.zip(noisy, |last, value| if value.is_nan() { last } else { value }), map)
        })
    }

    /// The mean of what the network makes of a tile in one or two looks.
    fn looks(self, noisy: &Array, map: &NoiseMap) -> Array {
        let look = |turns: &[usize], map: &NoiseMap| {
            Refiner { network: self.network, extent: &noisy.shape()[1..], turns }.denoise(
                noisy,
                map,
                &self.context.device,
            )
        };
        match noisy.shape()[0].min(self.network.architecture().planes()) {
            // One plane gains most from being turned.
            1 => look(&[0, 1], map),
            _ if map.grain == Grain::WHITE => look(&[0], map),
            // The grain was measured in plain parts, but at edges a camera leaves fine noise in, and JPEG adds more.
            _ => (look(&[0], map) + look(&[1], &map.unsmoothed())) / 2.0,
        }
    }

    /// The same for any size.
    pub fn in_tiles(self, noisy: &Array, map: &NoiseMap) -> Result<Array> {
        let cut = self.cut(noisy.ndim() - 1);
        if noisy.shape()[1..].iter().all(|&length| length <= cut.longest + 2 * cut.halo) {
            return self.context.proceed().map(|()| self.looks(noisy, map));
        }
        let cuts =
            noisy.shape().iter().enumerate().map(|(axis, &length)| (length, if axis == 0 { Cut::WHOLE } else { cut }));
        let of_tile = |tile: &Tile| {
            let seen = |all: &Array| all.slice_each_axis(|axis| Slice::from(tile.seen[axis.axis.0].clone())).to_owned();
            Ok((tile.crop(self.looks(&seen(noisy), &NoiseMap { levels: seen(&map.levels), grain: map.grain })), ()))
        };
        let mut values = Vec::with_capacity(noisy.len());
        let append = |slab: Array| {
            values.extend(slab.into_values());
            Ok(())
        };
        Tiling::new(cuts).holding(Refiner::HELD).run("", of_tile, append, &self.context.inner(0))?;
        Ok(Array::new(noisy.shape(), values))
    }
}

/// The extremes of the `values` that are `lively`, and not as extreme as a blank one.
fn own_range(values: &ArrayViewD<f32>, lively: &ArrayViewD<f32>) -> [f32; 2] {
    let extremes = |counts: &dyn Fn(f32, f32) -> bool| {
        Zip::from(values).and(lively).fold([f32::INFINITY, f32::NEG_INFINITY], |[low, high], &value, &lively| {
            if counts(value, lively) { [low.min(value), high.max(value)] } else { [low, high] }
        })
    };
    let blank = extremes(&|_, lively| lively == 0.0);
    extremes(&|value, lively| lively > 0.0 && !blank.contains(&value))
}

/// The `values` where `noisy` has a sample, and otherwise 0.
fn where_seen(values: Array, noisy: &Array) -> Array {
    values.zip(noisy, |value, noisy| if noisy.is_nan() { 0.0 } else { value })
}

/// On a flat field the network still finds faint blotches. So detail fades out where it is no stronger than those.
fn without_ghosts(clean: Array, map: &NoiseMap) -> Array {
    if clean.shape()[0] > 1 {
        return clean;
    }
    let (rank, strength) = (clean.ndim() - 1, GHOSTS * map.grain.as_white(1));
    let detail = &clean - box_mean(&box_mean(&clean, rank, GHOST_RADIUS), rank, GHOST_RADIUS);
    let [power, noise] = [&detail, &map.levels].map(|values| box_mean(&values.pow2(), rank, GHOST_RADIUS));
    // What is blank has no level, and stays.
    let share = (noise * strength.powi(2))
        .zip(&power, |ghosts, power| (power / ghosts.max(f32::MIN_POSITIVE)).powi(2))
        .zip(&map.levels, |ratio, level| if level > 0.0 { (1.0 + ratio).recip() } else { 0.0 });
    clean - detail * share
}

/// Noise has no mean, so the brightness must not change. What was lost goes back where the noise was.
fn with_mean_kept(mut clean: Array, noisy: &Array, map: &NoiseMap) -> Array {
    let [removed, levels] = [noisy - &clean, map.levels.clone()].map(|values| where_seen(values, noisy));
    for ((mut clean, removed), levels) in clean.outer_iter_mut().zip(removed.parts()).zip(levels.parts()) {
        clean
            .scaled_add(stats::mean(&removed.values()) / stats::mean(&levels.values()).max(f32::MIN_POSITIVE), &levels);
    }
    clean
}

/// A camera's noise had no mean before the tone curve, so in sRGB with this `white` it is the light that is kept.
fn with_light_kept(clean: &Array, noisy: &Array, map: &NoiseMap, white: f32) -> Array {
    let [light, all] = [clean, noisy].map(|values| values.mapv(|value| to_light(value / white)));
    let [lost, variance] = [all - &light, map.levels.pow2()].map(|values| where_seen(values, noisy));
    let wide = |values: &Array| box_mean(&box_mean(values, 2, LIGHT_RADIUS), 2, LIGHT_RADIUS);
    let share = wide(&lost).zip(&wide(&variance), |lost, variance| lost / variance.max(f32::MIN_POSITIVE));
    (share * variance).zip(&light, |lost, light| to_srgb(light + lost) * white)
}
