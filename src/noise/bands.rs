//! Measuring a grain in a picture: at several scales, in the blocks that show the least structure, and within what
//! filtered noise can be.

use super::blocks::{Block, SIDE, by_channel, of_shape};
use super::curve::Curve;
use super::grain::BANDS;
use super::quiet::{by_brightness, have_noise, ranked};
use crate::frames::colour::{OPPONENT, to_opponent};
use crate::frames::filter::binned;
use crate::frames::{Array, stats};

/// Noise is correlated if its middle band is this many times its fast one. Texture under white noise gave less,
/// and bare demosaicing gives 1.4 or more.
pub const CORRELATED: f32 = 1.22;

/// The share of blocks, at each brightness, in which correlated noise is measured.
pub const QUIET: [f32; 2] = [0.0, 0.2];

/// The blocks with the least structure, and those with some. Noise alone is the same in both.
pub const PLATEAU: [[f32; 2]; 2] = [[0.0, 0.05], [0.15, 0.3]];

/// What structure in colour counts for in that choice. With more, the blocks whose colour JPEG has wiped are chosen.
const COLOUR_STRUCTURE: f32 = 0.3;

/// Filters are local, so the spectrum that they leave flattens: from each band to the next, the level's growth
/// falls to a power of itself. That is a quarter behind a Gaussian blur, and up to the second behind several.
const FLATTENING: [f32; 2] = [0.25, 0.5];

/// Colour noise grows by at most this much over the last two bands, and stays within this factor of brightness's.
const COLOUR_GROWTH: [f32; 2] = [3.0, 2.0];
const COLOUR_OVER_BRIGHTNESS: f32 = 1.25;

/// No growth counts as steeper than this, which is the most that cameras showed.
const STEEPEST: f32 = 4.5;

/// What the quiet blocks hold at each scale, over what the curves say.
pub struct Bands {
    levels: [[f32; BANDS]; 2],
    /// The middle band's level in blocks with some structure, over that in those with the least.
    pub rise: f32,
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
    pub fn measure(parts: &[Array], curves: &[Curve], typical: &[f32]) -> Self {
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
                bands.rise = level(PLATEAU[1], 1, 0) / level(PLATEAU[0], 1, 0);
            }
            planes = planes.into_iter().map(|part| binned(part, 2)).collect();
        }
        bands
    }

    /// The levels that noise could have.
    pub fn flattened(&self, correlated: bool) -> [[f32; BANDS]; 2] {
        let [mut brightness, mut colour] = self.levels;
        for band in 2..BANDS {
            let growth = (brightness[band - 1] / brightness[band - 2]).clamp(1.0, STEEPEST);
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

    /// 1 for pure noise. Texture is stronger wherever there is more structure, and its spectrum does not flatten.
    pub fn texture(&self) -> f32 {
        self.rise * (self.levels[0][2] / self.flattened(true)[0][2]).max(1.0)
    }
}

/// The places that have noise in `planes` of opponent colours, which were divided by the channels' `typical` levels
/// and binned `by` so many pixels.
fn places(planes: &[Array], by: usize, curves: &[Curve], typical: &[f32]) -> Vec<Place> {
    let all = by_channel(planes, |plane, shape| {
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
