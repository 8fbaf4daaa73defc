//! A recording's noise.

use std::ops::Range;

use rand::RngExt;
use rand_distr::StandardNormal;

use super::blank::{in_runs, shortest_run};
use super::blocks::{Block, blocks};
use super::character::Character;
use super::clipping::Levels;
use super::curve::Curve;
use super::fit::Fit;
use super::grain::BANDS;
use super::grain::Grain;
use super::map::NoiseMap;
use super::outliers::Outliers;
use super::quiet::{by_brightness, is_featureless, level, mean_of, with_noise};
use crate::context::Random;
use crate::error::Result;
use crate::frames::{Array, ArrayExt, Stack, stats};

/// The most samples that are read to measure one frame's noise, and the rows of each strip of them.
const SURVEYED: usize = 1 << 21;
const STRIP: usize = 64;

/// A camera's colours differ in noise by less than this factor. Channels that differ by more are denoised apart,
/// so that the noise of one cannot leak into another.
const UNLIKE: f32 = 3.0;

/// Noise whose variance changes with brightness and from channel to channel, which may be correlated between
/// neighbours and between colours, and has outliers.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Noise {
    /// The typical standard deviation, in the data's units.
    pub sigma: f32,
    /// Whether nothing but noise could be found, so that any signal was taken for noise too.
    pub featureless: bool,
    /// What kind it is.
    pub character: Character,
    /// One for each channel, or one for them all.
    fits: Vec<Fit>,
    outliers: Outliers,
    /// Runs of one value from this length on have no noise.
    blank_from: usize,
    /// The median of the parts that have noise.
    brightness: f32,
}

impl Noise {
    /// Gaussian noise of this standard deviation.
    pub fn white(sigma: f32) -> Self {
        Self {
            sigma,
            featureless: false,
            character: Character::default(),
            fits: vec![Fit::white(vec![Curve::even(sigma)])],
            outliers: Outliers::default(),
            blank_from: usize::MAX,
            brightness: 0.0,
        }
    }

    /// The noise of one frame of a stack of traces or pictures.
    ///
    /// # Errors
    /// If the frame cannot be read.
    pub fn of_frame(stack: &Stack, frame: usize) -> Result<Self> {
        let (extent, whole) = (stack.extent(), stack.size() <= SURVEYED);
        let rows = if whole { extent[0] } else { (STRIP * STRIP * extent[0] / stack.size()).max(STRIP) };
        let strip = |top: usize| {
            let mut region: Vec<_> = extent.iter().map(|&length| 0..length).collect();
            region[0] = top.min(extent[0].saturating_sub(rows))..extent[0].min(top + rows);
            Ok(stack.read_part(frame..frame + 1, &region)?.part(0))
        };
        let tops = (0..extent[0]).step_by(rows * stack.size().div_ceil(SURVEYED));
        Ok(Self::estimate(&tops.map(strip).collect::<Result<Vec<_>>>()?))
    }

    /// The noise in some parts `[channels, ...extent]` of one trace or picture, or in frames that share it.
    pub fn estimate(parts: &[Array]) -> Self {
        let (channels, pictures) = (parts[0].shape()[0], parts[0].ndim() == 3);
        let as_picture = |part: &Array| {
            let width = part.shape()[part.ndim() - 1];
            part.clone().reshaped(&[channels, part.len() / channels / width, width])
        };
        let mut parts: Vec<Array> = parts.iter().map(as_picture).collect();
        let range = parts.iter().map(|part| Levels::of(&part.values())).reduce(|a, b| a + b).expect("there is a part");
        if pictures && range.is_drawing() {
            return Self::white(0.0);
        }
        let specks = Outliers::specks(&parts, [range.low, range.high]);
        for part in &mut parts {
            specks.locate(part, |_, _| 0.0).into_iter().for_each(|(at, median)| part.values_mut()[at] = median);
        }
        let of_channel = |channel: usize| -> Vec<Array> {
            parts.iter().map(|part| part.parts_in(&(channel..channel + 1))).collect()
        };
        let own: Vec<Vec<Block>> = (0..channels)
            .map(|channel| {
                with_noise(
                    &of_channel(channel)
                        .iter()
                        .flat_map(|plane| blocks_of(&plane.values(), plane.shape(), parts.len()))
                        .collect::<Vec<_>>(),
                )
            })
            .collect();
        let fits = if pictures && are_colours(&parts, &own) {
            // A pixel is missing if any of its colours is, since they are mixed.
            let whole = |part: &Array| {
                part.clone().zip(&part.mean_part(), |value, mean| if mean.is_nan() { mean } else { value })
            };
            vec![Fit::new(&parts.iter().map(whole).collect::<Vec<_>>())]
        } else {
            (0..channels).map(|channel| Fit::new(&of_channel(channel))).collect()
        };

        let bins = own.iter().flat_map(|blocks| by_brightness(blocks.clone(), |block| block.mean));
        let equal = bins.map(|bin| mean_of(bin, |block| block.equal)).fold(0.0, f32::max);
        let featureless = own.iter().all(|blocks| blocks.is_empty() || is_featureless(blocks))
            && own.iter().any(|blocks| !blocks.is_empty());
        let mut noise = Self {
            featureless,
            fits,
            brightness: stats::median(own.iter().flatten().map(|block| block.mean)),
            blank_from: shortest_run(equal),
            ..Self::white(0.0)
        };
        let typical = |(channel, blocks): (usize, &Vec<Block>)| {
            stats::median(blocks.iter().map(|block| noise.level(channel, block.mean)))
        };
        let levels: Vec<f32> = own.iter().enumerate().map(typical).collect();
        noise.sigma = stats::rms(&levels);
        // Without noise it is a drawing, whose single pixels are meant.
        noise.outliers = match noise.sigma > 0.0 {
            true if noise.fits.iter().any(|fit| fit.lettering) => specks,
            true => specks.with_hot(&parts, |channel, value| noise.level(channel, value)),
            false => Outliers::default(),
        };
        noise.character = Character::new(&noise.fits, &levels, range, noise.outliers.share);
        noise
    }

    /// The white noise that best describes the `values` of a recording of this `shape`, for a fit that
    /// weighs all samples alike.
    pub fn estimate_white(values: &[f32], shape: &[usize]) -> Self {
        Self::white(level(&with_noise(&blocks_of(values, shape, 1))))
    }

    /// As [`estimate_white`](Self::estimate_white), for a generator's sample. There a constant part is
    /// a background, and shows that there is no noise.
    pub fn of_sample(values: &[f32], shape: &[usize]) -> Self {
        Self::white(level(&blocks_of(values, shape, 1)))
    }

    /// The standard deviation of a sample of this brightness in one channel.
    pub fn level(&self, channel: usize, value: f32) -> f32 {
        let curves = &self.fits[channel % self.fits.len()].curves;
        curves[channel % curves.len()].level_at(value)
    }

    /// The root mean square of the channels' levels at this brightness.
    pub fn level_at(&self, value: f32) -> f32 {
        let curves = || self.fits.iter().flat_map(|fit| &fit.curves);
        (curves().map(|curve| curve.level_at(value).powi(2)).sum::<f32>() / curves().count() as f32).sqrt()
    }

    /// The value whose noisy samples have this `mean` once they are cut off at 0 and at `white` (Foi, 2009).
    pub(crate) fn unclipped(&self, mean: f32, white: f32) -> f32 {
        /// Gaussian noise that is cut off at its middle has this mean. Further out the bias falls at about this rate.
        const BIAS: f32 = 0.4;
        const FALL: f32 = 2.35;
        let level = self.level_at(mean).max(f32::MIN_POSITIVE);
        let bias = |room: f32| {
            if room > 4.0 * level {
                0.0
            } else {
                (BIAS * level * (FALL * (BIAS - room / level)).exp()).min(room.max(0.0))
            }
        };
        mean - bias(mean) + bias(white - mean)
    }

    /// The white noise with the same finest grain, where that is strongest. It is what deblurring amplifies.
    #[must_use]
    pub fn finest(&self) -> Self {
        let of_fit = |fit: &Fit| {
            // It is NaN where compression has left no fine grain at all.
            let strongest = (fit.grain.levels[0][0].max(fit.grain.levels[1][0]) / fit.grain.of_a_channel()[0]).max(1.0);
            Fit::white(fit.finest.iter().map(|curve| curve.scaled(strongest)).collect())
        };
        let finest = Self { fits: self.fits.iter().map(of_fit).collect(), ..self.clone() };
        Self { sigma: finest.level_at(self.brightness), ..finest }
    }

    /// The spectrum in the first channel, or in all three colours.
    pub(crate) fn grain(&self) -> Grain {
        self.fits[0].grain
    }

    /// Whether some of what was measured was left, because it may be texture.
    pub(crate) fn withholds(&self) -> bool {
        self.fits.iter().any(|fit| fit.withheld > 1.0)
    }

    /// The level of one channel's noise in each band of its grain, over its standard deviation.
    pub(crate) fn bands(&self, channel: usize) -> [f32; BANDS] {
        self.fits[channel % self.fits.len()].grain.of_a_channel()
    }

    /// How many times more noise there might be, which could not be told from texture.
    pub fn uncertainty(&self) -> f32 {
        self.fits.iter().filter(|fit| fit.ambiguous).map(|fit| fit.withheld).fold(1.0, f32::max)
    }

    /// The channels of `noisy` `[channels, ...extent]` that are denoised together, and the map of their noise.
    pub(crate) fn maps(&self, noisy: &Array) -> Vec<(Range<usize>, NoiseMap)> {
        let (channels, rank) = (noisy.shape()[0], noisy.ndim() - 1);
        let together = if self.fits.len() == 1 && channels == 3 && rank == 2 { 3 } else { 1 };
        let of_group = |first: usize| {
            let (own, fit) = (noisy.parts_in(&(first..first + together)), &self.fits[first % self.fits.len()]);
            (first..first + together, NoiseMap::new(&own, &fit.curves, fit.grain))
        };
        (0..channels).step_by(together).map(of_group).collect()
    }

    /// Each outlier's place in the values of `noisy` `[channels, ...extent]`, and a first guess at it.
    pub(crate) fn outliers(&self, noisy: &Array) -> Vec<(usize, f32)> {
        if noisy.ndim() == 3 {
            self.outliers.locate(noisy, |channel, value| self.level(channel, value))
        } else {
            Vec::new()
        }
    }

    /// The same for the `mean` of this many frames, in which single photons are no excuse.
    pub(crate) fn outliers_in_mean(&self, mean: &Array, frames: usize) -> Vec<(usize, f32)> {
        Outliers { hot: true, ..Outliers::default() }
            .locate(mean, |channel, value| self.level(channel, value) / (frames as f32).sqrt())
    }

    /// Whether each value of `noisy` `[channels, ...extent]` is padding, blanked or burnt out.
    pub(crate) fn blanks(&self, noisy: &Array) -> Vec<bool> {
        noisy.parts().map(|channel| in_runs(&channel, self.blank_from)).collect::<Vec<_>>().concat()
    }

    /// The `clean` values with white noise of the first channel's levels.
    pub fn draw(&self, mut clean: Array, random: &mut Random) -> Array {
        if self.sigma > 0.0 {
            for value in clean.values_mut() {
                *value += self.level(0, *value) * random.sample::<f32, _>(StandardNormal);
            }
        }
        clean
    }
}

/// Whether `parts` whose channels have these noisy `blocks` are in a camera's colours, and not grey thrice over.
fn are_colours(parts: &[Array], blocks: &[Vec<Block>]) -> bool {
    // A high quantile passes over the parts in which one colour is clipped.
    let level = |blocks: &Vec<Block>| stats::quantile(blocks.iter().map(|block| block.fast), 0.75).sqrt();
    let (quietest, noisiest) = stats::extremes(&blocks.iter().map(level).collect::<Vec<_>>());
    let differ = |part: &Array| part.outer_iter().any(|channel| channel != part.index_axis(ndarray::Axis(0), 0));
    blocks.len() == 3 && noisiest < UNLIKE * quietest && parts.iter().any(differ)
}

/// The blocks of an array of any rank, whose lines are taken as the rows of one picture.
fn blocks_of(values: &[f32], shape: &[usize], parts: usize) -> Vec<Block> {
    let width = shape[shape.len() - 1];
    blocks(values, [values.len() / width, width], parts)
}
