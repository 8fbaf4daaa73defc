//! Fitting the curves and the grain of channels that are denoised together: one grey channel, or three colours.
//!
//! White noise is measured in the fast coefficients, which pictures leave nearly empty. Correlated noise has lost
//! those, and is measured in the middle ones at several scales, in the blocks that show the least structure.

use super::blocks::{Block, SIDE, blocks, of_shape};
use super::curve::{Curve, Knot};
use super::grain::{BANDS, Grain};
use super::quiet::{LENIENT, by_brightness, common_variance, have_noise, level, mean_of, quiet};
use crate::frames::colour::{OPPONENT, to_opponent};
use crate::frames::filter::binned;
use crate::frames::{Array, ArrayExt, stats};

/// Noise is correlated if its middle band is this many times its fast one. Texture under white noise gave less,
/// and bare demosaicing gives 1.4 or more.
const CORRELATED: f32 = 1.22;

/// The shortest side of a picture whose coarser scales can be measured.
const SMALLEST: usize = 64;

/// The share of blocks, at each brightness, in which correlated noise is measured.
const QUIET: [f32; 2] = [0.0, 0.2];

/// What structure in colour counts for in that choice. With more, the blocks whose colour JPEG has wiped are chosen.
const COLOUR_STRUCTURE: f32 = 0.3;

/// Noise is taken to change with brightness if its variance does by more than this factor. Texture alone moved it
/// by less on photographs with even noise.
const UNEVEN: f32 = 1.6;

/// A block with under this share of the variance that is common at its brightness has no part in the noise.
const PASTED_IN: f32 = 1.0 / 8.0;

/// Filters are local, so the spectrum that they leave flattens: from each band to the next, the level's growth
/// falls to a power of itself. That is a quarter behind a Gaussian blur, and up to the second behind several.
const FLATTENING: [f32; 2] = [0.25, 0.5];

/// Colour noise grows by at most this much over the last two bands, and stays within this factor of brightness's.
const COLOUR_GROWTH: [f32; 2] = [3.0, 2.0];
const COLOUR_OVER_BRIGHTNESS: f32 = 1.25;

/// Texture can pass for correlated noise. But it is stronger wherever there is more structure, and does not
/// flatten; both together are `Bands::texture`, which is 1 for pure noise. Up to the first limit the estimate
/// stands. Up to the second it stands as far as there is coarse colour noise beside it, which texture lacks.
const TEXTURE: [f32; 2] = [1.6, 2.8];

/// Beyond that, no more is taken for noise in the middle band than this share of the range of values: removing
/// so much of a clean picture leaves it above 40 dB.
const HARMLESS: f32 = 0.012;

/// The noise of one channel or three.
#[derive(Clone, Debug)]
pub struct Fit {
    pub curves: Vec<Curve>,
    pub grain: Grain,
    /// How many times more there might be, which could not be told from texture.
    pub uncertainty: f32,
}

impl Fit {
    pub fn white(level: f32) -> Self {
        Self { curves: vec![Curve::even(level)], grain: Grain::WHITE, uncertainty: 1.0 }
    }

    /// Of some `parts` `[1 or 3, height, width]` of one picture, in which all channels miss the same samples.
    pub fn new(parts: &[Array]) -> Self {
        let own = blocks_of(parts, |plane, shape| blocks(plane, shape, parts.len()));
        let grey: Vec<Array> = parts.iter().map(|part| part.mean_part().insert_axis(ndarray::Axis(0))).collect();
        let brightness = if own.len() == 1 {
            own[0].clone()
        } else {
            blocks_of(&grey, |plane, shape| blocks(plane, shape, parts.len())).remove(0)
        };
        let noisy = have_noise(&brightness);
        let kept = |all: &[Block]| -> Vec<Block> {
            all.iter().zip(&noisy).filter_map(|(&block, &noisy)| (noisy && block.fast > 0.0).then_some(block)).collect()
        };
        let large = parts[0].shape()[1..].iter().all(|&length| length >= SMALLEST)
            && brightness.first().is_some_and(|block| block.area == (SIDE * SIDE) as f32);
        let correlated = large && growth(&kept(&brightness)) > CORRELATED;
        let curves: Vec<Curve> = own.iter().map(|blocks| curve(&kept(blocks), correlated)).collect();
        let typical: Vec<f32> = own
            .iter()
            .zip(&curves)
            .map(|(blocks, curve)| mean_of(kept(blocks), |block| curve.level_at(block.mean)))
            .collect();
        if !large || !(correlated || own.len() == 3) || typical.contains(&0.0) {
            return Self { curves, grain: Grain::WHITE, uncertainty: 1.0 };
        }

        let bands = Bands::measure(parts, &curves, &typical);
        let levels = bands.flattened(correlated);
        if !correlated && levels[1].iter().all(|level| (1.0 / CORRELATED..CORRELATED).contains(&(level / levels[0][0])))
        {
            return Self { curves, grain: Grain::WHITE, uncertainty: 1.0 };
        }
        let (low, high) = stats::extremes(&brightness.iter().map(|block| block.mean).collect::<Vec<_>>());
        let harmless = HARMLESS * (high - low) / stats::mean(&typical);
        let vouched = match bands.texture() {
            texture if !correlated || texture < TEXTURE[0] => f32::INFINITY,
            texture if own.len() == 3 && texture < TEXTURE[1] => levels[1][3].max(harmless),
            _ => harmless,
        };
        let (uncertainty, (grain, deviation)) = ((levels[0][1] / vouched).max(1.0), Grain::with_variance_one(levels));
        Self { curves: curves.iter().map(|curve| curve.scaled(deviation / uncertainty)).collect(), grain, uncertainty }
    }
}

/// Each channel's blocks, in the same places.
fn blocks_of(parts: &[Array], of_plane: impl Fn(&[f32], [usize; 2]) -> Vec<Block>) -> Vec<Vec<Block>> {
    let of_channel = |channel: usize| {
        let of_part = |part: &Array| {
            let shape = [part.shape()[1], part.shape()[2]];
            of_plane(&part.values()[channel * shape[0] * shape[1]..][..shape[0] * shape[1]], shape)
        };
        parts.iter().flat_map(of_part).collect()
    };
    (0..parts[0].shape()[0]).map(of_channel).collect()
}

/// The `share` of a `bin` that ranks so in structure.
fn ranked<T: Copy>(bin: &[T], share: [f32; 2], structure: impl Fn(&T) -> f32) -> Vec<T> {
    let [low, high] = share.map(|share| stats::quantile(bin.iter().map(&structure), share));
    bin.iter().copied().filter(|block| (low..=high).contains(&structure(block))).collect()
}

fn without_pasted(bin: &[Block]) -> Vec<Block> {
    let least = PASTED_IN * common_variance(bin);
    bin.iter().copied().filter(|block| block.fast >= least).collect()
}

/// The middle band's level over the fast one's.
fn growth(blocks: &[Block]) -> f32 {
    let of_bin = |bin: &Vec<Block>| {
        let quiet = ranked(&without_pasted(bin), QUIET, |block| block.structure);
        (mean_of(quiet.clone(), |block| block.even) / mean_of(quiet, |block| block.fast)).sqrt()
    };
    // Texture only raises it, and leaves some brightnesses alone.
    stats::quantile(by_brightness(blocks.to_vec(), |block| block.mean).iter().map(of_bin), 0.25)
}

/// The variance against brightness: of the fast band, or of the middle one for `correlated` noise.
fn curve(blocks: &[Block], correlated: bool) -> Curve {
    let bins: Vec<Vec<Block>> =
        by_brightness(blocks.to_vec(), |block| block.mean).iter().map(|bin| without_pasted(bin)).collect();
    let knot = |bin: &Vec<Block>| {
        let (quiet, variance): (_, fn(Block) -> f32) = if correlated {
            (ranked(bin, QUIET, |block| block.structure), |block| block.even)
        } else {
            (quiet(bin, LENIENT), |block| block.fast)
        };
        Knot { value: mean_of(quiet.clone(), |block| block.mean), variance: mean_of(quiet, variance) }
    };
    let found = Curve { knots: bins.iter().map(knot).collect() };
    if found.knots.is_empty() {
        return Curve::even(0.0);
    }
    let curve = found.without_peaks();
    let (low, high) = stats::extremes(&curve.knots.iter().map(|knot| knot.variance).collect::<Vec<_>>());
    if correlated || high > UNEVEN * low { curve } else { Curve::even(level(&bins.concat())) }
}

/// What the quiet blocks hold at each scale, over what the curves say.
struct Bands {
    levels: [[f32; BANDS]; 2],
    /// The middle band's level in blocks with some structure, over that in those with the least.
    rise: f32,
}

/// One place in brightness and in colour, with its powers divided by the variance that the curves give it.
#[derive(Clone, Copy)]
struct Place {
    brightness: f32,
    structure: f32,
    /// Of the fast band and the middle one; of brightness and of colour.
    powers: [[f32; 2]; 2],
}

impl Bands {
    fn measure(parts: &[Array], curves: &[Curve], typical: &[f32]) -> Self {
        let even = |part: &Array| {
            let mut part = part.clone();
            part.outer_iter_mut().zip(typical).for_each(|(mut channel, &level)| channel /= level);
            to_opponent(part)
        };
        let (mut planes, mut bands): (Vec<Array>, _) =
            (parts.iter().map(even).collect(), Self { levels: [[f32::NAN; BANDS]; 2], rise: 1.0 });
        for band in 1..BANDS {
            let bins = by_brightness(places(&planes, 1 << (band - 1), curves, typical), |place| place.brightness);
            let level = |share: [f32; 2], set: usize, plane: usize| {
                let power = |bin: &Vec<Place>| {
                    let quiet = ranked(bin, share, |place| place.structure);
                    stats::mean(&quiet.iter().map(|place| place.powers[set][plane]).collect::<Vec<_>>())
                };
                stats::median(bins.iter().map(power)).sqrt()
            };
            (0..2).for_each(|plane| bands.levels[plane][band] = level(QUIET, 1, plane));
            if band == 1 {
                (0..2).for_each(|plane| bands.levels[plane][0] = level(QUIET, 0, plane));
                bands.rise = level([0.15, 0.3], 1, 0) / level([0.0, 0.05], 1, 0);
            }
            planes = planes.into_iter().map(|part| binned(part, 2)).collect();
        }
        bands
    }

    /// The levels that noise could have.
    fn flattened(&self, correlated: bool) -> [[f32; BANDS]; 2] {
        let [mut brightness, mut colour] = self.levels;
        for band in 2..BANDS {
            let growth = (brightness[band - 1] / brightness[band - 2]).max(1.0);
            let [least, most] = FLATTENING.map(|power| brightness[band - 1] * growth.powf(power));
            brightness[band] = brightness[band].min(most).max(least);
        }
        if !correlated {
            brightness = [brightness[0]; BANDS];
        }
        for band in 2..BANDS {
            let grown = band.checked_sub(3).map_or(f32::INFINITY, |last| colour[band - 1] * COLOUR_GROWTH[last]);
            colour[band] = colour[band].min(grown).min(COLOUR_OVER_BRIGHTNESS * brightness[band]).max(colour[band - 1]);
        }
        if colour[1] < CORRELATED * colour[0] && !correlated {
            colour = [colour[0]; BANDS];
        }
        [brightness, if self.levels[0] == self.levels[1] { brightness } else { colour }]
    }

    fn texture(&self) -> f32 {
        self.rise * (self.levels[0][2] / self.flattened(true)[0][2]).max(1.0)
    }
}

/// The places that have noise in `planes` of opponent colours, which were divided by the channels' `typical` levels
/// and binned `by` so many pixels.
fn places(planes: &[Array], by: usize, curves: &[Curve], typical: &[f32]) -> Vec<Place> {
    let all = blocks_of(planes, |plane, shape| {
        if shape[0].min(shape[1]) < SIDE { Vec::new() } else { of_shape(plane, shape, [SIDE; 2], planes.len()) }
    });
    let whole: Vec<usize> = (0..all[0].len()).filter(|&i| !all[0][i].mean.is_nan()).collect();
    let place = |i: usize| {
        let variance = |channel: usize| {
            let value: f32 = if all.len() == 1 {
                all[0][i].mean
            } else {
                (0..3).map(|plane| OPPONENT[plane][channel] * all[plane][i].mean).sum()
            };
            (curves[channel].level_at(value * typical[channel]) / typical[channel]).powi(2)
        };
        let scale = (by * by * all.len()) as f32 / (0..all.len()).map(variance).sum::<f32>();
        let colours = [1, 2].map(|plane| all[plane % all.len()][i]);
        let both = |of: fn(&Block) -> f32| {
            [of(&all[0][i]), of(&colours[0]).midpoint(of(&colours[1]))].map(|power| power * scale)
        };
        let structure = both(|block| block.structure);
        Place {
            brightness: all[0][i].mean,
            structure: structure[0] + COLOUR_STRUCTURE * structure[1],
            powers: [both(|block| block.fast), both(|block| block.even)],
        }
    };
    let noisy = have_noise(&whole.iter().map(|&i| all[0][i]).collect::<Vec<_>>());
    whole.into_iter().zip(noisy).filter(|&(_, noisy)| noisy).map(|(i, _)| place(i)).collect()
}
