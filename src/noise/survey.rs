//! What the blocks of a picture say of its noise at each brightness.

use super::bands::{CORRELATED, PLATEAU, QUIET};
use super::blocks::{Block, by_channel};
use super::curve::{Curve, Knot};
use super::quiet::{
    LENIENT, by_brightness, common_variance, have_noise, level, mean_of, quiet, ranked, without_points,
};
use crate::frames::{Array, ArrayExt, stats};

/// Noise is taken to change with brightness if its variance does by more than this factor. Texture alone moved it
/// by less on photographs with even noise.
const UNEVEN: f32 = 1.6;

/// The share by which a knot's variance may be off.
const KNOT_ERROR: f32 = 0.1;

/// A block with under this share of the variance that is common at its brightness has no part in the noise.
const PASTED_IN: f32 = 1.0 / 8.0;

/// Sharp edges and textures have this many times the power in the middle band that they have in the fast one.
const OF_EDGES: f32 = 4.5;

/// The quiet blocks of pages were skewed by 0.58 and more, and those of photographs and micrographs mostly by under 0.25.
const SKEWED: f32 = 0.45;

/// Spots have more than this many times the middle band's power in the slow one, and thin strokes have less.
const ROUND: f32 = 1.8;

/// Dark marks or thin ones, whose edges fill the fast band; or bright and round ones, which leave it to their photons.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Marks {
    Lettering,
    Spots,
}

/// The blocks that have noise, of brightness and of each channel.
pub struct Survey {
    pub brightness: Vec<Block>,
    pub channels: Vec<Vec<Block>>,
}

impl Survey {
    pub fn new(parts: &[Array], of_plane: impl Fn(&[f32], [usize; 2]) -> Vec<Block> + Copy) -> Self {
        let channels = by_channel(parts, of_plane);
        let grey = || parts.iter().map(|part| part.mean_part().insert_axis(ndarray::Axis(0))).collect::<Vec<_>>();
        let brightness =
            if channels.len() == 1 { channels[0].clone() } else { by_channel(&grey(), of_plane).remove(0) };
        let noisy = have_noise(&brightness);
        let kept = |all: &Vec<Block>| -> Vec<Block> {
            all.iter().zip(&noisy).filter_map(|(&block, &noisy)| (noisy && block.fast > 0.0).then_some(block)).collect()
        };
        Self { brightness: kept(&brightness), channels: channels.iter().map(kept).collect() }
    }

    pub fn curves(&self, correlated: bool) -> Vec<Curve> {
        self.channels.iter().map(|blocks| curve(blocks, correlated)).collect()
    }

    /// The middle band's level over the fast one's.
    pub fn growth(&self) -> f32 {
        let of_bin = |bin: &[Block]| {
            let quiet = ranked(&without_pasted(bin), QUIET, |block| block.structure);
            (mean_of(quiet.clone(), |block| block.even) / mean_of(quiet, |block| block.fast)).sqrt()
        };
        // Texture only raises it, and leaves some brightnesses alone.
        stats::quantile(self.each_brightness(of_bin), 0.25)
    }

    /// The fast band's level in blocks with some structure, over that in those with the least.
    pub fn rise(&self) -> f32 {
        stats::median(self.each_brightness(|bin| {
            let [least, some] =
                PLATEAU.map(|share| mean_of(ranked(bin, share, |block| block.slow), |block| block.fast));
            (some / least).sqrt()
        }))
    }

    /// What fills even the quiet blocks, if anything does. Marks cover the lesser part of their ground, so they are skewed.
    /// So are photons, but those are white.
    pub fn marks(&self) -> Option<Marks> {
        let skew = |counts: fn([f32; 3]) -> bool| {
            stats::mean(&self.each_brightness(|bin| {
                let quiet = ranked(bin, QUIET, |block| block.slow);
                let bands: [fn(Block) -> f32; 3] = [|block| block.slow, |block| block.middle, |block| block.fast];
                f32::from(counts(bands.map(|of| mean_of(quiet.clone(), of)))) * mean_of(quiet, |block| block.skew)
            }))
        };
        let any = skew(|[slow, _, fast]| slow > CORRELATED.powi(2) * fast);
        let strokes = || skew(|[slow, middle, fast]| middle > CORRELATED.powi(2) * fast && slow < ROUND * middle);
        (any.abs() > SKEWED).then(|| if any < 0.0 || strokes() > SKEWED { Marks::Lettering } else { Marks::Spots })
    }

    /// The [evenness](Block::evenness) of the quiet blocks.
    pub fn evenness(&self) -> f32 {
        mean_of(ranked(&self.brightness, QUIET, |block| block.structure), |block| block.evenness)
    }

    fn each_brightness(&self, of_bin: impl Fn(&[Block]) -> f32) -> Vec<f32> {
        by_brightness(self.brightness.clone(), |block| block.mean).iter().map(|bin| of_bin(bin)).collect()
    }
}

fn without_pasted(bin: &[Block]) -> Vec<Block> {
    let least = PASTED_IN * common_variance(bin);
    bin.iter().copied().filter(|block| block.fast >= least).collect()
}

/// The variance against brightness: of the fast band, or of the middle one for `correlated` noise.
fn curve(blocks: &[Block], correlated: bool) -> Curve {
    let bins: Vec<Vec<Block>> =
        by_brightness(without_points(blocks), |block| block.mean).iter().map(|bin| without_pasted(bin)).collect();
    let choose =
        |bin: &Vec<Block>| if correlated { ranked(bin, QUIET, |block| block.structure) } else { quiet(bin, LENIENT) };
    let chosen: Vec<Vec<Block>> = bins.iter().map(choose).collect();
    let least = chosen.iter().map(|quiet| mean_of(quiet.clone(), |block| block.fast)).fold(f32::INFINITY, f32::min);
    let knot = |quiet: &Vec<Block>| {
        let of: [fn(Block) -> f32; 3] = [|block| block.mean, |block| block.even, |block| block.fast];
        let [value, middle, fast] = of.map(|of| mean_of(quiet.clone(), of));
        // At a brightness that only edges have, their share of the fast band shows in the middle one.
        let edges = (middle - CORRELATED.powi(2) * fast).max(0.0) / (OF_EDGES - CORRELATED.powi(2));
        Knot { value, variance: if correlated { middle } else { (fast - edges).max(least) } }
    };
    let found = Curve { knots: chosen.iter().map(knot).collect() };
    if found.knots.is_empty() {
        return Curve::even(0.0);
    }
    let curve =
        if correlated { found.without_peaks() } else { found.without_peaks().no_steeper_than_photons(KNOT_ERROR) };
    let (low, high) = stats::extremes(&curve.knots.iter().map(|knot| knot.variance).collect::<Vec<_>>());
    if correlated || high > UNEVEN * low { curve } else { Curve::even(level(&bins.concat())) }
}
