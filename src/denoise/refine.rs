//! Taking the noise out of one trace or picture in memory.

use ndarray::{Axis, Slice, Zip};

use super::blanks::with_blanks_hidden;
use super::finish::{with_light_kept, with_mean_kept, without_ghosts};
use crate::context::Context;
use crate::error::Result;
use crate::frames::filter::filled;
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

/// A network at work on one recording.
#[derive(Clone, Copy)]
pub struct Denoiser<'a> {
    pub network: &'a Frozen,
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
        let (mut tamed, lively) = with_blanks_hidden(noisy, noise);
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
